//! The result of a join.

use interwarp_gpu::Output;
use interwarp_kernels::column::OutputColumn;

use super::JoinKind;
use crate::column::{RowNumber, no_output};
use crate::ops::keys::written;
use crate::runtime::{Buffer, Device, Error, Result, unwanted};

/// The rows of a [`join`](crate::join), which has an example, as row numbers on the device.
///
/// Where a side has no row, its number has all bits set, and its validity flag is 0.
/// [`Device::gather`] fetches the other columns of a side that is never missing.
#[derive(Debug)]
pub struct JoinRows<R> {
    pub(super) sides: [Side<R>; 2],
}

/// The rows of one side, if the kind of join has them, and their flags, if any can be missing.
#[derive(Debug)]
pub(super) struct Side<R>(Option<Buffer<R>>, Option<Buffer<u8>>);

impl<R: RowNumber> Side<R> {
    /// The room for `len` rows from `start` on.
    pub fn room(&mut self, start: usize, len: usize) -> (OutputColumn<'_>, Output<'_, u8>) {
        let rows = self
            .0
            .as_mut()
            .map_or(no_output(), |rows| rows.output_slice(start..start + len).into());
        (rows, self.1.as_mut().map_or(unwanted(), |flags| flags.output_slice(start..start + len)))
    }

    fn to_vec(&self, len: usize) -> Result<Vec<Option<R>>> {
        let Some(rows) = &self.0 else { return Ok(vec![None; len]) };
        let flags = self.1.as_ref().map(Buffer::to_vec).transpose()?;
        let present = |(place, row)| {
            flags.as_ref().is_none_or(|flags: &Vec<u8>| flags[place] != 0).then_some(row)
        };
        Ok(rows.to_vec()?.into_iter().enumerate().map(present).collect())
    }
}

impl<R: RowNumber> JoinRows<R> {
    /// Room for `len` rows, which the caller writes.
    pub(super) fn blank(device: &Device, kind: JoinKind, len: usize) -> Result<Self> {
        let side = |has_rows: bool, can_miss: bool| {
            let rows = has_rows.then(|| written(device, len, |_| Ok(()))).transpose()?;
            Ok(Side(rows, can_miss.then(|| written(device, len, |_| Ok(()))).transpose()?))
        };
        let is_outer = matches!(kind, JoinKind::Left | JoinKind::Full);
        let sides = || {
            Ok([
                side(true, kind == JoinKind::Full)?,
                side(is_outer || kind == JoinKind::Inner, is_outer)?,
            ])
        };
        sides().map(|sides| Self { sides }).map_err(|error| match error {
            Error::OutOfMemory { .. } | Error::TooLarge { .. } => Error::OutOfMemory {
                what: format!("the {len} rows of a join, which a `JoinTable` can give in pieces"),
            },
            other => other,
        })
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.left().len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The rows of the left side.
    pub fn left(&self) -> &Buffer<R> {
        self.sides[0].0.as_ref().expect("every kind of join has them")
    }

    /// The rows of the right side, except in a semi or an anti join.
    pub fn right(&self) -> Option<&Buffer<R>> {
        self.sides[1].0.as_ref()
    }

    /// In a full join, a 1 where there is a left row and a 0 where there is none.
    pub fn left_validity(&self) -> Option<&Buffer<u8>> {
        self.sides[0].1.as_ref()
    }

    /// In a left or a full join, a 1 where there is a right row and a 0 where there is none.
    pub fn right_validity(&self) -> Option<&Buffer<u8>> {
        self.sides[1].1.as_ref()
    }

    /// Copies the pairs of a left and a right row to the host.
    pub fn to_vec(&self) -> Result<Vec<(Option<R>, Option<R>)>> {
        let [left, right] = &self.sides;
        Ok(left.to_vec(self.len())?.into_iter().zip(right.to_vec(self.len())?).collect())
    }
}
