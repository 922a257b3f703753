//! The one column type under every bulk call on keys.

use std::ops::Range;

use bytemuck::Pod;
pub(crate) use interwarp_kernels::column::slice as part_of;
use interwarp_kernels::column::{InputColumn, OutputColumn};

use super::input::{Input, Source};
use crate::runtime::{Error, Result, unwanted};

/// Rows of one size, which it borrows. They need be aligned only as their own type is, and may
/// overlap those of another column.
#[derive(Clone, Copy, Debug)]
pub enum Column<'a> {
    /// Rows that a call must upload.
    Host { bytes: &'a [u8], rows: usize, size: usize },
    /// Rows that kernels can read where they are.
    Device(InputColumn<'a>),
}

impl<'a> Column<'a> {
    pub(crate) fn of<T: Pod>(input: &'a impl Input<T>) -> Self {
        match input.locate() {
            Source::Host(rows) => {
                let bytes = bytemuck::cast_slice(rows);
                Self::Host { bytes, rows: rows.len(), size: size_of::<T>() }
            }
            Source::Device(view) => Self::Device(view.into()),
        }
    }

    pub(crate) fn rows(self) -> usize {
        match self {
            Self::Host { rows, .. } => rows,
            Self::Device(column) => column.rows(),
        }
    }

    /// The bytes of a row.
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Host { size, .. } => size,
            Self::Device(column) => column.size(),
        }
    }

    pub(crate) fn slice(self, rows: Range<usize>) -> Self {
        match self {
            Self::Host { bytes, size, .. } => {
                let bytes = &bytes[rows.start * size..rows.end * size];
                Self::Host { bytes, rows: rows.len(), size }
            }
            Self::Device(column) => Self::Device(column.slice(rows)),
        }
    }

    /// The view of it, if kernels can read it where it is. They load a row of 4 or 8 bytes as
    /// one word, so such a row must be aligned to its size, as every number is.
    pub(super) fn in_place(self) -> Option<InputColumn<'a>> {
        match self {
            Self::Host { rows, size: 0, .. } => Some(InputColumn::without_bytes(rows)),
            Self::Host { .. } => None,
            Self::Device(column) => {
                (column.is_aligned() || !matches!(column.size(), 4 | 8)).then_some(column)
            }
        }
    }
}

/// The output for a column that a call does without.
pub(crate) fn no_output<'a>() -> OutputColumn<'a> {
    unwanted::<()>().into()
}

/// Fails unless each of a queued call's columns is aligned. Only another library's memory can
/// fail it, with a type such as `[u32; 2]`.
pub(crate) fn check_aligned(are_aligned: impl IntoIterator<Item = bool>) -> Result<()> {
    if are_aligned.into_iter().all(|is_aligned| is_aligned) {
        return Ok(());
    }
    let reason =
        "in an `_async` call, keys and values of 4 or 8 bytes must be aligned to their size";
    Err(Error::InvalidLaunch { reason: reason.to_owned() })
}
