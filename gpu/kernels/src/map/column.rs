//! Reads and writes the rows of a column as the words of a map's keys and values.

use core::array::from_fn;
use core::ops::Range;

use interwarp_gpu::__private::map::{Format, prefetch};
use interwarp_gpu::warp::lane;
use interwarp_gpu::{Output, Pod, View};

use super::Slots;
use crate::column::{ByteColumn, InputColumn, OutputColumn};

impl<B: Copy> ByteColumn<B> {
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

impl<'a> InputColumn<'a> {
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

    /// Starts to fetch the tile of rows from `first` on, of which each lane has `run`.
    #[inline(always)]
    pub(super) fn prefetch(self, first: usize, run: usize) {
        let byte = (first + run * lane() as usize) * self.size();
        if byte < self.bytes.len() {
            prefetch(self.bytes.as_ptr().wrapping_add(byte).cast());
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
