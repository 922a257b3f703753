//! The side of a join that is built once.

use interwarp_gpu::View;
use interwarp_kernels::join::join_starts;

use super::finder::Finder;
use crate::column::{FullType, KeyColumns, Keys};
use crate::ops::keys::{Index, over, unwritten, written};
use crate::ops::sort::SortOrder;
use crate::runtime::{Buffer, Device, Result, absent};

/// The right side of many joins, which is built once. It keeps its own copy of the keys.
///
/// Each call is a whole [`join`](crate::join), with the errors of that. It numbers its left rows from
/// 0, and a right or a full join gives the right rows that this call has not matched.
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
    pub(super) device: Device,
    pub(super) types: Vec<FullType>,
    pub(super) finder: Finder,
    rows: usize,
    /// Where each key's rows start, and all rows in the order of their keys' ids. If no key comes
    /// twice, each id is its key's row.
    pub(super) runs: Option<[Buffer<u64>; 2]>,
}

impl JoinTable {
    /// Builds it from the right side's keys.
    pub fn new<'a>(device: &Device, right: impl Keys<'a>) -> Result<Self> {
        let keys = KeyColumns::new(right)?;
        Self::of_distinct_words(device, &keys)?.map_or_else(|| Self::of_any_keys(device, &keys), Ok)
    }

    fn with(
        device: &Device,
        keys: &KeyColumns<'_>,
        finder: Finder,
        runs: Option<[Buffer<u64>; 2]>,
    ) -> Self {
        Self { device: device.clone(), types: keys.types(), finder, rows: keys.rows(), runs }
    }

    /// A table of keys that are words, unless they are not or one comes twice.
    pub(super) fn of_distinct_words(
        device: &Device,
        keys: &KeyColumns<'_>,
    ) -> Result<Option<Self>> {
        Ok(Finder::of_distinct_words(device, keys)?
            .map(|finder| Self::with(device, keys, finder, None)))
    }

    pub(super) fn of_any_keys(device: &Device, keys: &KeyColumns<'_>) -> Result<Self> {
        let (mut index, rows) = (Index::new(device)?, keys.rows());
        let ids = index.insert_columns(keys)?;
        if index.len() == rows {
            return Ok(Self::with(device, keys, Finder::Index(index), None));
        }
        let mut sorted = unwritten(device, rows)?;
        let runs = written(device, rows, |runs| {
            device
                .stream
                .number_in_order(ids.view(), SortOrder::Ascending, Some(sorted.output()), runs)?
                .wait()
        })?;
        let starts = written(device, index.len() + 1, |out| {
            device.stream.run(over(rows), join_starts, (sorted.view(), out))?.wait()
        })?;
        Ok(Self::with(device, keys, Finder::Index(index), Some([starts, runs])))
    }

    /// The number of distinct keys.
    pub(super) fn keys(&self) -> usize {
        self.runs.as_ref().map_or(self.rows, |[starts, _]| starts.len() - 1)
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
}
