//! The result of a join.

use std::ops::Range;

use interwarp_gpu::{Output, View};
use interwarp_kernels::column::OutputColumn;
use interwarp_kernels::join::{Flagged, PICK_TILE, Pairs, join_count_bits, join_pick};

use super::JoinKind::{self, Anti, Full, Left, Right, Semi};
use crate::column::{RowNumber, no_output};
use crate::ops::keys::{over, unwritten};
use crate::runtime::{Buffer, Device, Error, Report, Result, unwanted};

/// The rows of a [`join`](crate::join), which has an example, as row numbers on the device.
///
/// Where a side has no row, its number has all bits set, and its validity flag is 0.
/// [`Device::gather`] fetches the other columns of a side that is never missing.
#[derive(Debug)]
pub struct JoinRows<R> {
    sides: [Side<R>; 2],
}

/// The rows of one side, if the kind of join has them, and their flags, if any can be missing.
#[derive(Debug)]
struct Side<R>(Option<Buffer<R>>, Option<Buffer<u8>>);

impl<R: RowNumber> Side<R> {
    fn room(&mut self, places: Range<usize>) -> (OutputColumn<'_>, Output<'_, u8>) {
        let rows =
            self.0.as_mut().map_or(no_output(), |rows| rows.output_slice(places.clone()).into());
        (rows, self.1.as_mut().map_or(unwanted(), |flags| flags.output_slice(places)))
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

/// The number of bits that are set.
pub(super) fn count_bits(device: &Device, bytes: View<'_, u8>) -> Result<usize> {
    let mut report = Report::new(&device.stream)?;
    device.stream.queue(over(bytes.len().div_ceil(64)), join_count_bits, (bytes, report.view()))?;
    report.read()
}

/// How many rows of a result come from the `flagged` ones, of which so many are `matched`.
pub(super) fn picks(flagged: Flagged<'_>, matched: usize) -> usize {
    usize::from(flagged.gives_matched) * matched
        + usize::from(flagged.gives_alone) * (flagged.rows - matched)
}

impl<R: RowNumber> JoinRows<R> {
    /// Room for `len` rows, which the caller writes.
    pub(super) fn blank(device: &Device, kind: JoinKind, len: usize) -> Result<Self> {
        let side = |has_rows: bool, can_miss: bool| {
            let rows = has_rows.then(|| unwritten(device, len)).transpose()?;
            Ok(Side(rows, can_miss.then(|| unwritten(device, len)).transpose()?))
        };
        let sides = || {
            Ok([
                side(true, matches!(kind, Right | Full))?,
                side(!matches!(kind, Semi | Anti), matches!(kind, Left | Full))?,
            ])
        };
        sides().map(|sides| Self { sides }).map_err(|error| match error {
            Error::OutOfMemory { .. } | Error::TooLarge { .. } => Error::OutOfMemory {
                what: format!("the {len} rows of a join, which a `JoinTable` can give in pieces"),
            },
            other => other,
        })
    }

    /// An inner join's rows, once the work on them is over.
    pub(super) fn inner(probe: Buffer<R>, build: Buffer<R>, is_swapped: bool) -> Result<Self> {
        probe.device().stream.synchronize()?;
        let sides = if is_swapped { [build, probe] } else { [probe, build] };
        Ok(Self { sides: sides.map(|rows| Side(Some(rows), None)) })
    }

    /// Some of its `places`, for a kernel to write. If it `is_swapped`, the probing side is the right one.
    pub(super) fn room(&mut self, places: Range<usize>, is_swapped: bool) -> Pairs<'_> {
        let [left, right] = self.sides.each_mut().map(|side| side.room(places.clone()));
        let ((probe, has_probe), (build, has_build)) =
            if is_swapped { (right, left) } else { (left, right) };
        Pairs { first: 0, len: places.len(), first_row: 0, probe, build, has_probe, has_build }
    }

    /// Queues the writing of the `flagged` rows from `start` on. If it `is_swapped`, they are right rows.
    pub(super) fn pick(
        &mut self,
        start: usize,
        flagged: Flagged<'_>,
        is_swapped: bool,
    ) -> Result<()> {
        let stream = self.left().device().stream.clone();
        let (mut next, pairs) = (Report::new(&stream)?, self.room(start..self.len(), is_swapped));
        let options = over(32 * flagged.rows.div_ceil(PICK_TILE));
        stream.queue(options, join_pick, (flagged, pairs, next.view()))
    }

    /// Says that both sides have a row in every place.
    pub(super) fn assume_pairs(&mut self) -> Result<()> {
        self.sides.iter_mut().flat_map(|side| &mut side.1).try_for_each(|flags| flags.fill(1))
    }

    /// Keeps the first `len` rows of an inner join.
    pub(super) fn truncate(&mut self, len: usize) {
        self.sides.iter_mut().flat_map(|side| &mut side.0).for_each(|rows| rows.truncate(len));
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

    /// In a right or a full join, a 1 where there is a left row and a 0 where there is none.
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
