//! A borrowed column of keys, in Arrow's layout.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use bytemuck::NoUninit;
use interwarp_gpu::View;

use super::input::{Input, Source};
use super::row_number::RowNumber;
use super::types::{ColumnType, FullType};
use crate::runtime::{Error, Result};

/// Bytes on the host or on the device.
#[derive(Clone)]
pub enum Bytes<'a> {
    Host(Cow<'a, [u8]>),
    Device(View<'a, u8>),
}

impl<'a> Bytes<'a> {
    pub(crate) fn of<T: NoUninit>(input: impl Input<T> + 'a) -> Self {
        let bytes = match input.locate() {
            Source::Host(elements) => Bytes::Host(bytemuck::cast_slice(elements).into()),
            Source::Device(view) => {
                // SAFETY: they are the same bytes, and none is padding.
                Bytes::Device(unsafe {
                    View::from_raw_parts(view.as_ptr().cast(), view.len() * size_of::<T>())
                })
            }
        };
        // SAFETY: every input is a reference or a view, so its elements live as long as its type may.
        unsafe { std::mem::transmute::<Bytes<'_>, Bytes<'a>>(bytes) }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Host(bytes) => bytes.len(),
            Self::Device(view) => view.len(),
        }
    }
}

/// A flag for each row.
#[derive(Clone)]
pub struct FlagBytes<'a> {
    pub bytes: Bytes<'a>,
    /// The bit of row 0 if they are bits, or else each is a byte.
    pub first_bit: Option<usize>,
}

impl<'a> FlagBytes<'a> {
    /// Fails unless the `bitmap` has a bit for each of `rows`.
    fn bits(
        what: &'static str,
        bitmap: impl Input<u8> + 'a,
        first_bit: usize,
        rows: usize,
    ) -> Result<Self> {
        let (bytes, expected) = (Bytes::of(bitmap), first_bit.saturating_add(rows).div_ceil(8));
        if bytes.len() < expected {
            return Err(Error::LengthMismatch { what, expected, found: bytes.len() });
        }
        Ok(Self { bytes, first_bit: Some(first_bit) })
    }
}

/// Where each string starts, and then where the last one ends.
#[derive(Clone)]
pub struct Offsets<'a> {
    pub bytes: Bytes<'a>,
    /// The bytes of one.
    pub size: usize,
    /// The greatest that is not negative.
    pub greatest: usize,
}

/// One column of keys, which it borrows from the host or from the device. A row may be null.
///
/// The calls that take [`Keys`](crate::Keys) make these themselves from slices and buffers. Make one
/// yourself to pass data in Arrow's layout with no copy.
///
/// ```
/// use interwarp::{ColumnRef, Device, is_in};
///
/// // The strings "ab", null and "c".
/// let names = ColumnRef::strings(&[0, 2, 2, 3], b"abc")?.with_validity(&[0b101], 0)?;
/// assert_eq!(is_in(&Device::simulated(), names, &["c", ""])?, [false, false, true]);
/// # Ok::<(), interwarp::Error>(())
/// ```
#[derive(Clone)]
pub struct ColumnRef<'a> {
    pub(crate) full_type: FullType,
    /// Which of the rows that the buffers hold are its own.
    pub(crate) rows: Range<usize>,
    /// Only booleans can be bits.
    pub(crate) data: FlagBytes<'a>,
    pub(crate) offsets: Option<Offsets<'a>>,
    /// The flags, and the row of the buffers to which the first belongs.
    pub(crate) validity: Option<(FlagBytes<'a>, usize)>,
}

impl<'a> ColumnRef<'a> {
    pub(crate) fn of_bytes(column_type: ColumnType, rows: usize, bytes: Bytes<'a>) -> Self {
        let data = FlagBytes { bytes, first_bit: None };
        Self { full_type: column_type.into(), rows: 0..rows, data, offsets: None, validity: None }
    }

    /// Strings that lie end to end in `bytes`. String `n` goes from `offsets[n]` to `offsets[n + 1]`.
    ///
    /// # Errors
    ///
    /// [`Error::LengthMismatch`] if there is no offset at all. A call that meets offsets which go
    /// backwards or past the bytes gives [`Error::InvalidData`].
    pub fn strings<O: RowNumber>(
        offsets: impl Input<O> + 'a,
        bytes: impl Input<u8> + 'a,
    ) -> Result<Self> {
        let Some(rows) = offsets.locate().len().checked_sub(1) else {
            return Err(Error::LengthMismatch { what: "`offsets`", expected: 1, found: 0 });
        };
        let offsets =
            Offsets { bytes: Bytes::of(offsets), size: size_of::<O>(), greatest: O::ROWS - 1 };
        Ok(Self {
            offsets: Some(offsets),
            ..Self::of_bytes(ColumnType::String, rows, Bytes::of(bytes))
        })
    }

    /// So many `rows` of booleans, which are the bits of `bitmap` from `first_bit` on. The lowest bit of
    /// a byte comes first.
    ///
    /// # Errors
    ///
    /// [`Error::LengthMismatch`] if the bitmap is too short.
    pub fn bits(bitmap: impl Input<u8> + 'a, first_bit: usize, rows: usize) -> Result<Self> {
        let data = FlagBytes::bits("the bitmap", bitmap, first_bit, rows)?;
        Ok(Self {
            full_type: ColumnType::Bool.into(),
            rows: 0..rows,
            data,
            offsets: None,
            validity: None,
        })
    }

    /// Values of one size that lie end to end, little-endian. This serves types that Rust lacks, such as
    /// float16. A `bool` is a byte, and true unless that is zero.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidData`] if there is no such type, or its size does not divide the number of bytes.
    pub fn from_bytes(column_type: ColumnType, bytes: impl Input<u8> + 'a) -> Result<Self> {
        let bytes = Bytes::of(bytes);
        let reason = match column_type.size().filter(|_| column_type.is_fixed()) {
            Some(size) if bytes.len().is_multiple_of(size) => {
                return Ok(Self::of_bytes(column_type, bytes.len() / size, bytes));
            }
            Some(size) => format!("{} bytes are not whole values of {size}", bytes.len()),
            None => format!("{column_type:?} is no type of a fixed size"),
        };
        Err(Error::InvalidData { what: "a column", reason })
    }

    /// Makes those rows null whose bit is zero, among the bits of `bitmap` from `first_bit` on.
    ///
    /// # Errors
    ///
    /// [`Error::LengthMismatch`] if the bitmap is too short.
    pub fn with_validity(self, bitmap: impl Input<u8> + 'a, first_bit: usize) -> Result<Self> {
        let flags = FlagBytes::bits("the validity bitmap", bitmap, first_bit, self.len())?;
        Ok(Self { validity: Some((flags, self.rows.start)), ..self })
    }

    /// Some of its rows.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds.
    #[must_use]
    #[track_caller]
    pub fn slice(self, rows: Range<usize>) -> Self {
        assert!(
            rows.start <= rows.end && rows.end <= self.len(),
            "{rows:?} is outside {} rows",
            self.len()
        );
        Self { rows: self.rows.start + rows.start..self.rows.start + rows.end, ..self }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The type of its values.
    pub fn column_type(&self) -> ColumnType {
        self.full_type.layout
    }
}

impl fmt::Debug for ColumnRef<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ColumnRef")
            .field("type", &self.full_type.layout)
            .field("len", &self.len())
            .finish()
    }
}
