//! Keys and values whose size is known only at run time.

use core::array::from_fn;
use core::ops::Range;

use interwarp_gpu::__private::Region;
use interwarp_gpu::__private::map::Format;
use interwarp_gpu::{Item, KernelArg, Output, Pod, View};

use super::Slots;

/// Elements of one size, as words. `B` is a view of their bytes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ByteColumn<B> {
    bytes: B,
    rows: usize,
    size: u32,
    /// The bytes of an access: 8, 4 for elements of that size, or else 1.
    grain: u32,
}

/// A column to read.
pub type InputColumn<'a> = ByteColumn<View<'a, u8>>;
/// A column to write.
pub type OutputColumn<'a> = ByteColumn<Output<'a, u8>>;

// SAFETY: it is `repr(C)`, and reaches only its bytes.
unsafe impl<B: KernelArg> KernelArg for ByteColumn<B> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.bytes.regions(visit);
    }
}

impl<B: Copy> ByteColumn<B> {
    fn new<T>(start: *mut T, rows: usize, view: impl FnOnce(*mut u8, usize) -> B) -> Self {
        const { assert!(size_of::<T>() < 1 << 24, "a key or a value is under 16 MiB") };
        let size = size_of::<T>();
        let grain = match size {
            4 if start.addr().is_multiple_of(4) => 4,
            1.. if (start.addr() | size).is_multiple_of(8) => 8,
            _ => 1,
        };
        Self { bytes: view(start.cast(), rows * size), rows, size: size as u32, grain }
    }

    /// The number of elements.
    #[inline(always)]
    pub fn rows(self) -> usize {
        self.rows
    }

    /// The bytes of an element.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.size as usize
    }

    /// Whether the column is aligned well enough for a table whose slots hold their entries.
    pub fn is_aligned(self) -> bool {
        self.size == 0 || self.grain != 1
    }

    /// The grain, as far as the kind of slot settles it.
    #[inline(always)]
    fn grain<S: Slots>(self) -> u32 {
        match S::FORMAT {
            Format::Tagged => self.grain,
            Format::Key | Format::Wide if self.grain != 4 => 8,
            _ => 4,
        }
    }

    /// How many grains of type `T` its `bytes` make. Where a slot holds its entry that is the
    /// rows, and saying so lets the compiler drop most checks of an index.
    #[inline(always)]
    fn len<S: Slots, T>(self, bytes: usize) -> usize {
        if S::FORMAT == Format::Tagged { bytes / size_of::<T>() } else { self.rows }
    }

    /// The first byte of one word of an element, and how many it has.
    #[inline(always)]
    fn piece(self, row: usize, word: usize) -> (usize, u32) {
        (row * self.size() + 8 * word, (self.size - 8 * word as u32).min(8))
    }
}

impl<'a, T: Pod> From<View<'a, T>> for InputColumn<'a> {
    fn from(view: View<'a, T>) -> Self {
        // SAFETY: they are the same bytes.
        Self::new(view.as_ptr(), view.len(), |start, len| unsafe {
            View::from_raw_parts(start, len)
        })
    }
}

impl<'a, T: Pod> From<Output<'a, T>> for OutputColumn<'a> {
    fn from(view: Output<'a, T>) -> Self {
        // SAFETY: they are the same bytes, and any bytes are a `T`.
        Self::new(view.as_ptr(), view.len(), |start, len| unsafe {
            Output::from_raw_parts(start, len)
        })
    }
}

impl<'a> InputColumn<'a> {
    /// The part of the column that has these rows.
    #[must_use]
    pub fn slice(self, rows: Range<usize>) -> Self {
        let bytes = self.bytes.slice(rows.start * self.size()..rows.end * self.size());
        Self { bytes, rows: rows.len(), ..self }
    }

    /// Views the column as elements of `T`, which has their size. The column must be
    /// [aligned](Self::is_aligned).
    pub fn typed<T: Pod>(self) -> View<'a, T> {
        assert!(size_of::<T>() == self.size() && align_of::<T>() <= self.grain as usize);
        // SAFETY: they are the same bytes, and aligned.
        unsafe { View::from_raw_parts(self.bytes.as_ptr().cast(), self.rows) }
    }

    /// Views the column as numbers of the size of one access.
    #[inline(always)]
    fn grains<S: Slots, T: Pod>(self) -> View<'a, T> {
        // SAFETY: they are the same bytes, and the grain divides their address.
        unsafe {
            View::from_raw_parts(self.bytes.as_ptr().cast(), self.len::<S, T>(self.bytes.len()))
        }
    }

    /// The one word of several of the `len` rows from `first` on, with no branch between the
    /// loads. A place past them stands for the last. The slots hold their entries.
    #[inline(always)]
    pub(super) fn words<S: Slots, const N: usize>(
        self,
        first: usize,
        len: u32,
        place: impl Fn(usize) -> u32,
    ) -> [u64; N] {
        #[inline(always)]
        fn load<T: Pod + Into<u64>, const N: usize>(
            rows: View<'_, T>,
            places: [u32; N],
        ) -> [u64; N] {
            // SAFETY: no place is past the last row.
            let only =
                |place: u32| unsafe { View::from_raw_parts(rows.as_ptr().add(place as usize), 1) };
            from_fn(|nth| only(places[nth]).get(0).into())
        }
        assert!(len != 0);
        let (rows, places) = (first..first + len as usize, from_fn(|nth| place(nth).min(len - 1)));
        match self.grain::<S>() {
            4 => load(self.grains::<S, u32>().slice(rows), places),
            _ => load(self.grains::<S, u64>().slice(rows), places),
        }
    }

    /// The bytes of an element from `8 * word` on, extended with zeros.
    #[inline(always)]
    pub(super) fn word<S: Slots>(self, row: usize, word: usize) -> u64 {
        let (first, mut bytes) = self.piece(row, word);
        match self.grain::<S>() {
            4 => self.grains::<S, u32>().get(row).into(),
            8 if S::FORMAT != Format::Tagged => self.grains::<S, _>().get(row),
            8 => self.grains::<S, _>().get(first / 8),
            _ => {
                let mut word = 0;
                while bytes != 0 {
                    bytes -= 1;
                    word = word << 8 | u64::from(self.bytes.get(first + bytes as usize));
                }
                word
            }
        }
    }
}

impl<'a> OutputColumn<'a> {
    /// The part of the column that has these rows. A column with no bytes stays as it is.
    #[must_use]
    pub fn slice(self, rows: Range<usize>) -> Self {
        let bytes = slice(self.bytes, rows.start * self.size()..rows.end * self.size());
        Self { bytes, rows: rows.len(), ..self }
    }

    /// Views the column as numbers of the size of one access.
    #[inline(always)]
    fn grains<S: Slots, T: Pod>(self) -> Output<'a, T> {
        // SAFETY: they are the same bytes, and the grain divides their address.
        unsafe {
            Output::from_raw_parts(self.bytes.as_ptr().cast(), self.len::<S, T>(self.bytes.len()))
        }
    }

    /// Sets the one word of row `first + 32 * nth` for each bit `nth` of `which`. The slots hold
    /// their entries. A column with no bytes ignores it.
    ///
    /// # Safety
    ///
    /// Those rows are among `rows`, and no other thread accesses them.
    #[inline(always)]
    pub(super) unsafe fn set_words<S: Slots, const N: usize>(
        self,
        rows: Range<usize>,
        first: usize,
        which: u32,
        words: [u64; N],
    ) {
        if S::FORMAT == Format::Key || self.bytes.is_empty() {
            return;
        }
        assert!(rows.end <= self.rows);
        let size = self.grain::<S>() as usize;
        from_fn::<_, N, _>(
            #[inline(always)]
            |nth| {
                let start = self.bytes.as_ptr().wrapping_add((first + 32 * nth) * size);
                if which >> nth & 1 != 0 {
                    // SAFETY: the row is in the column, and the caller rules out a race.
                    unsafe {
                        let bytes = Output::from_raw_parts(start, size);
                        Self { bytes, rows: 1, ..self }.set_word::<S>(0, 0, words[nth]);
                    }
                }
            },
        );
    }

    /// Takes a word as [`InputColumn::word`] gives it. A column with no bytes ignores it.
    ///
    /// # Safety
    ///
    /// No other thread accesses the row.
    #[inline(always)]
    pub(super) unsafe fn set_word<S: Slots>(self, row: usize, word: usize, mut bits: u64) {
        if self.bytes.is_empty() {
            return;
        }
        let (first, bytes) = self.piece(row, word);
        // SAFETY: the caller rules out a race.
        unsafe {
            match self.grain::<S>() {
                4 => self.grains::<S, _>().write(row, bits as u32),
                8 if S::FORMAT != Format::Tagged => self.grains::<S, _>().write(row, bits),
                8 => self.grains::<S, _>().write(first / 8, bits),
                _ => (first..first + bytes as usize).for_each(|byte| {
                    self.bytes.write(byte, bits as u8);
                    bits >>= 8;
                }),
            }
        }
    }
}

/// A part of an output. One that the caller does not want stays empty.
pub fn slice<T: Item>(output: Output<'_, T>, range: Range<usize>) -> Output<'_, T> {
    if output.is_empty() {
        return output;
    }
    assert!(range.end <= output.len());
    // SAFETY: the range lies inside the output.
    unsafe { Output::from_raw_parts(output.as_ptr().wrapping_add(range.start), range.len()) }
}
