//! The views of a column whose rows have a size that is known only at run time.

use core::ops::Range;

use interwarp_gpu::__private::Region;
use interwarp_gpu::{Item, KernelArg, Output, Pod, View};

/// Rows of one size. `B` is a view of their bytes.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ByteColumn<B> {
    pub(crate) bytes: B,
    pub(crate) rows: usize,
    pub(crate) size: u32,
    /// The bytes of an access: 8, 4 for rows of that size, or else 1.
    pub(crate) grain: u32,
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
    /// Wraps `bytes`, which begin at the address `start`.
    fn new(bytes: B, start: usize, rows: usize, size: usize) -> Self {
        let grain = match size {
            4 if start.is_multiple_of(4) => 4,
            1.. if (start | size).is_multiple_of(8) => 8,
            _ => 1,
        };
        Self { bytes, rows, size: size as u32, grain }
    }

    fn typed_as<T>(start: *mut T, rows: usize, view: impl FnOnce(*mut u8, usize) -> B) -> Self {
        const { assert!(size_of::<T>() < 1 << 24, "a key or a value is under 16 MiB") };
        Self::new(view(start.cast(), rows * size_of::<T>()), start.addr(), rows, size_of::<T>())
    }

    /// The number of rows.
    #[inline(always)]
    pub fn rows(self) -> usize {
        self.rows
    }

    /// The bytes of a row.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.size as usize
    }

    /// The view of all its bytes.
    pub fn bytes(self) -> B {
        self.bytes
    }

    /// Whether a kernel can reach its rows as words of 4 or 8 bytes.
    pub fn is_aligned(self) -> bool {
        self.size == 0 || self.grain != 1
    }
}

impl<'a, T: Pod> From<View<'a, T>> for InputColumn<'a> {
    fn from(view: View<'a, T>) -> Self {
        // SAFETY: they are the same bytes.
        let bytes = |start, len| unsafe { View::from_raw_parts(start, len) };
        Self::typed_as(view.as_ptr(), view.len(), bytes)
    }
}

impl<'a, T: Pod> From<Output<'a, T>> for OutputColumn<'a> {
    fn from(view: Output<'a, T>) -> Self {
        // SAFETY: they are the same bytes, and any bytes are a `T`.
        let bytes = |start, len| unsafe { Output::from_raw_parts(start, len) };
        Self::typed_as(view.as_ptr(), view.len(), bytes)
    }
}

impl<'a> InputColumn<'a> {
    /// Takes `bytes` as rows of `size` bytes each, which is not zero.
    pub fn from_bytes(bytes: View<'a, u8>, size: usize) -> Self {
        Self::new(bytes, bytes.as_ptr().addr(), bytes.len() / size, size)
    }

    /// A column of so many rows that hold nothing.
    pub fn without_bytes(rows: usize) -> Self {
        // SAFETY: it has no bytes.
        Self::new(unsafe { View::from_raw_parts(core::ptr::null_mut(), 0) }, 0, rows, 0)
    }

    /// A payload that gives each row its number in its chunk, as a `u32`, when it is sorted.
    pub fn row_numbers(rows: usize) -> Self {
        Self { size: 4, grain: 4, ..Self::without_bytes(rows) }
    }

    /// The column of as many rows of this size that `words` hold.
    pub fn moved_to<'b>(self, words: View<'b, u32>) -> InputColumn<'b> {
        let InputColumn { bytes, .. } = words.into();
        assert_eq!(bytes.len(), self.rows * self.size());
        ByteColumn::new(bytes, bytes.as_ptr().addr(), self.rows, self.size())
    }

    /// The part of the column that has these rows. A column with no bytes stays without.
    #[must_use]
    pub fn slice(self, rows: Range<usize>) -> Self {
        let size = if self.bytes.is_empty() { 0 } else { self.size() };
        Self {
            bytes: self.bytes.slice(rows.start * size..rows.end * size),
            rows: rows.len(),
            ..self
        }
    }

    /// Views the column as elements of `T`, for which it has the size and the alignment.
    pub fn typed<T: Pod>(self) -> View<'a, T> {
        let start = self.bytes.as_ptr().cast::<T>();
        assert!(size_of::<T>() == self.size() && start.is_aligned());
        assert_eq!(self.bytes.len(), self.rows * self.size());
        // SAFETY: they are the same bytes, and aligned.
        unsafe { View::from_raw_parts(start, self.rows) }
    }

    /// Views the bytes of a column that is aligned to 4 as words.
    pub fn as_words(self) -> View<'a, u32> {
        assert!(self.bytes.as_ptr().addr().is_multiple_of(4));
        // SAFETY: they are aligned.
        unsafe { self.elements() }
    }

    /// Views its bytes as elements of any size.
    ///
    /// # Safety
    ///
    /// They are aligned for `T`.
    #[inline(always)]
    pub(crate) unsafe fn elements<T: Pod>(self) -> View<'a, T> {
        // SAFETY: they are the same bytes, and the caller vouches for their alignment.
        unsafe {
            View::from_raw_parts(self.bytes.as_ptr().cast(), self.bytes.len() / size_of::<T>())
        }
    }

    /// The bits of a row, in an [aligned](Self::is_aligned) column of rows of 4 or 8 bytes.
    #[inline(always)]
    pub fn bits(self, row: usize) -> u64 {
        // SAFETY: the grain divides the address.
        unsafe {
            match self.grain {
                4 => self.elements::<u32>().get(row).into(),
                _ => self.elements().get(row),
            }
        }
    }
}

impl<'a> OutputColumn<'a> {
    /// Rows of `size` bytes, which is not zero.
    pub fn from_bytes(bytes: Output<'a, u8>, size: usize) -> Self {
        Self::new(bytes, bytes.as_ptr().addr(), bytes.len() / size, size)
    }

    /// Writes the low bytes of `bits` to `row`.
    ///
    /// # Safety
    ///
    /// The row is this thread's alone, and the rows are aligned numbers of 4 or 8 bytes.
    #[inline(always)]
    pub unsafe fn write_bits(self, row: usize, bits: u64) {
        let start = self.bytes.as_ptr();
        // SAFETY: the caller vouches for it.
        unsafe {
            match self.size {
                4 => Output::from_raw_parts(start.cast(), self.rows).write(row, bits as u32),
                _ => Output::from_raw_parts(start.cast(), self.rows).write(row, bits),
            }
        }
    }

    /// Views the column as elements of `T`, for which it has the size and the alignment.
    pub fn typed<T: Pod>(self) -> Output<'a, T> {
        let start = self.bytes.as_ptr().cast::<T>();
        assert!(size_of::<T>() == self.size() && start.is_aligned());
        // SAFETY: they are the same bytes, and aligned.
        unsafe { Output::from_raw_parts(start, self.rows) }
    }

    /// The part of the column that has these rows. A column with no bytes stays without.
    #[must_use]
    pub fn slice(self, rows: Range<usize>) -> Self {
        let bytes = slice(self.bytes, rows.start * self.size()..rows.end * self.size());
        Self { bytes, rows: rows.len(), ..self }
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

/// An element that no other thread wants, and so should not stay in the L2 cache.
#[inline(always)]
#[track_caller]
pub fn once<T: Pod>(view: View<'_, T>, index: usize) -> T {
    // SAFETY: the slice is in bounds, and nobody writes a view.
    unsafe { interwarp_gpu::__private::read_once(view.slice(index..index + 1).as_ptr()) }
}
