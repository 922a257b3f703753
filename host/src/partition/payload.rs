//! A column whose type is known only by its size.

use std::ops::Range;

use bytemuck::Pod;
use interwarp_gpu::View;

use crate::buffer::absent;

/// A column of whole words a row, or the rows' numbers. Up to 16 bytes can travel with each key.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Payload<'a> {
    words: View<'a, u32>,
    width: usize,
}

impl<'a> Payload<'a> {
    pub fn none() -> Self {
        Self::from_words(absent(), 0)
    }

    /// Each row's number in its chunk, as a `u32`.
    pub fn row_numbers() -> Self {
        Self::from_words(absent(), 4)
    }

    pub fn of<P: Pod>(column: View<'a, P>) -> Self {
        const { assert!(size_of::<P>().is_multiple_of(4)) };
        let len = column.len() * size_of::<P>() / 4;
        // SAFETY: they are the same bytes, and buffers are aligned to 8.
        let words = unsafe { View::from_raw_parts(column.as_ptr().cast(), len) };
        Self::from_words(words, size_of::<P>())
    }

    /// `bytes` is the whole of one of the library's buffers.
    pub(crate) fn from_bytes(bytes: View<'a, u8>, width: usize) -> Self {
        // SAFETY: they are the same bytes, and buffers are aligned to 8.
        let words = unsafe { View::from_raw_parts(bytes.as_ptr().cast(), bytes.len() / 4) };
        Self::from_words(words, width)
    }

    pub(crate) fn from_words(words: View<'a, u32>, width: usize) -> Self {
        Self { words, width }
    }

    /// `other`, if this has no bytes.
    pub(crate) fn or(self, other: Self) -> Self {
        if self.width == 0 { other } else { self }
    }

    /// The bytes of a row.
    pub fn width(self) -> usize {
        self.width
    }

    /// The rows of a column that has bytes.
    pub(crate) fn rows(self) -> usize {
        self.words.len() * 4 / self.width
    }

    pub fn words(self) -> View<'a, u32> {
        self.words
    }

    /// The column as `rows` elements of a type of its width.
    pub fn typed<P: Pod>(self, rows: usize) -> View<'a, P> {
        assert_eq!((size_of::<P>(), rows * self.width), (self.width, 4 * self.words.len()));
        assert!(self.words.as_ptr().cast::<P>().is_aligned());
        // SAFETY: they are the same bytes, and aligned.
        unsafe { View::from_raw_parts(self.words.as_ptr().cast(), rows) }
    }

    #[must_use]
    pub fn slice(self, rows: Range<usize>) -> Self {
        let per_row = if self.words.is_empty() { 0 } else { self.width / 4 };
        Self { words: self.words.slice(rows.start * per_row..rows.end * per_row), ..self }
    }
}
