//! The side of a join that is built once.

use interwarp_gpu::View;
use interwarp_kernels::join::join_starts;

use super::probe::Probe;
use super::{JoinOptions, JoinRows};
use crate::column::{KeyColumns, Keys, RowNumber};
use crate::ops::keys::{Index, over, written};
use crate::ops::sort::SortOrder;
use crate::runtime::{Buffer, Device, Result, absent};

/// The right side of many joins, which is built once. It keeps its own copy of the keys.
///
/// Each call is a whole [`join`](crate::join), with the errors of that. It numbers its left rows from
/// 0, and a full join gives the right rows that this call has not matched.
///
/// ```
/// use interwarp::{Device, JoinKind, JoinTable};
///
/// let table = JoinTable::new(&Device::simulated(), &[7, 8, 7])?;
/// assert_eq!(table.join::<u32>(&[8, 9], JoinKind::Inner)?.to_vec()?, [(Some(0), Some(1))]);
///
/// let mut sizes = Vec::new();
/// table.join_in_pieces::<u32, interwarp::Error>(&[7, 7], JoinKind::Inner, 3, |piece| {
///     sizes.push(piece.len());
///     Ok(())
/// })?;
/// assert_eq!(sizes, [3, 1]);
/// # Ok::<(), interwarp::Error>(())
/// ```
#[derive(Debug)]
pub struct JoinTable {
    pub(super) index: Index,
    rows: usize,
    /// Where each key's rows start, and all rows in the order of their keys' ids. If no key comes
    /// twice, each id is its key's row.
    runs: Option<[Buffer<u64>; 2]>,
}

impl JoinTable {
    /// Builds it from the right side's keys.
    pub fn new<'a>(device: &Device, right: impl Keys<'a>) -> Result<Self> {
        Self::of(device, &KeyColumns::new(right)?)
    }

    pub(super) fn of(device: &Device, keys: &KeyColumns<'_>) -> Result<Self> {
        let (mut index, rows) = (Index::new(device)?, keys.rows());
        let ids = index.insert_columns(keys)?;
        if index.len() == rows {
            return Ok(Self { index, rows, runs: None });
        }
        let mut sorted = written(device, rows, |_| Ok(()))?;
        let runs = written(device, rows, |runs| {
            device
                .stream
                .number_in_order(ids.view(), SortOrder::Ascending, Some(sorted.output()), runs)?
                .wait()
        })?;
        let starts = written(device, index.len() + 1, |out| {
            device.stream.run(over(rows), join_starts, (sorted.view(), out))?.wait()
        })?;
        Ok(Self { index, rows, runs: Some([starts, runs]) })
    }

    pub(super) fn runs(&self) -> [View<'_, u64>; 2] {
        self.runs.as_ref().map_or([absent(); 2], |runs| runs.each_ref().map(Buffer::view))
    }

    /// The number of its rows.
    pub fn len(&self) -> usize {
        self.rows
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    fn probe<'a>(&'a self, keys: &'a KeyColumns<'a>, options: JoinOptions) -> Result<Probe<'a>> {
        self.index.check_types("the left keys", keys)?;
        Ok(Probe { table: self, keys, options, is_swapped: false })
    }

    /// The rows of the join of `left` with it.
    pub fn join<'a, R: RowNumber>(
        &self,
        left: impl Keys<'a>,
        options: impl Into<JoinOptions>,
    ) -> Result<JoinRows<R>> {
        let left = KeyColumns::new(left)?;
        R::check_rows(left.rows().max(self.rows))?;
        self.probe(&left, options.into())?.all_rows()
    }

    /// The number of rows that [`Self::join`] would give.
    pub fn join_count<'a>(
        &self,
        left: impl Keys<'a>,
        options: impl Into<JoinOptions>,
    ) -> Result<usize> {
        self.probe(&KeyColumns::new(left)?, options.into())?.count()
    }

    /// Gives the rows of [`Self::join`] to `take` in pieces, each of from one to `most_rows` rows.
    /// It stops at the first error.
    ///
    /// # Panics
    ///
    /// If `most_rows` is zero.
    pub fn join_in_pieces<'a, R: RowNumber, E: From<crate::runtime::Error>>(
        &self,
        left: impl Keys<'a>,
        options: impl Into<JoinOptions>,
        most_rows: usize,
        take: impl FnMut(JoinRows<R>) -> Result<(), E>,
    ) -> Result<(), E> {
        assert!(most_rows > 0, "a piece of a join has at least one row");
        let left = KeyColumns::new(left)?;
        R::check_rows(left.rows().max(self.rows))?;
        self.probe(&left, options.into())?.in_pieces(most_rows, take)
    }
}
