//! Plans the adding of rows to tallies, which are words in the order of the groups' ids. A few rows
//! go to them directly. More are gathered in shared memory, after sorting by ranges of ids if the
//! groups are too many for that.

use interwarp_gpu::__private::partition::ROWS;
use interwarp_kernels::tally::{BATCH_ROWS, CellShape, Ranges};

use super::sorting::Sorting;
use crate::runtime::{BulkPath, LaunchOptions, Tuning};

#[derive(Clone, Copy)]
pub(crate) struct Tallying {
    pub rows: usize,
    pub groups: usize,
    /// The launches that take the rows directly, and how many of them read references.
    pub direct_launches: [usize; 2],
    /// The columns that would be sorted, and the launches that would gather them.
    pub sorted_columns: usize,
    pub jobs: usize,
    /// The most arrays of cells that one of those has.
    pub arrays: usize,
}

/// A way to gather the rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Binning {
    pub ranges: Ranges,
    hot_ids: u32,
    /// The passes over the ids, unless one range has them all.
    pub sorting: Option<Sorting>,
    /// The rows that a block of such a pass takes.
    pub tile_rows: usize,
    /// Whether the direct way is faster, provided that no group is hot.
    pub is_only_for_skew: bool,
}

impl Tallying {
    /// How to gather the rows, unless they should go directly.
    pub fn plan(self, tuning: &Tuning) -> Option<Binning> {
        let Self { rows, groups, direct_launches: [pairs, referring], .. } = self;
        let one_bin = Sorting::new(tuning, 4, 0)?;
        let cells = tuning.gather_bytes / (8 * self.arrays);
        let hot_ids = 1 << (cells / 128).clamp(1, 32).ilog2();
        let most_ids = (cells - 33 * hot_ids).min(u16::MAX.into());
        let ids = match tuning.forced_path {
            Some(BulkPath::Direct) => return None,
            Some(BulkPath::Partitioned) => groups / 5,
            Some(BulkPath::PartitionedTwice) => 2,
            // Each bin that has a row costs as much as its ids.
            None if rows <= tuning.tally_rows || rows < groups / 16 => return None,
            _ => groups,
        };
        let ranges = Ranges::new(ids.clamp(2, most_ids) as u32);
        let bins = ranges.bin(groups as u32 - 1) as usize + 1;
        // Tenths of a millisecond for 10^8 rows on an H100.
        let (direct, sorted) =
            (13 * pairs + 9 * referring, 8 + 8 * self.sorted_columns + 5 * self.jobs);
        let mut threads = tuning.wide_block;
        while 2 * 8 * ROWS * threads > tuning.shared_bytes {
            threads /= 2;
        }
        Some(Binning {
            ranges,
            hot_ids: hot_ids as u32,
            sorting: (bins > 1).then(|| one_bin.into_exactly(bins)),
            tile_rows: ROWS * threads,
            is_only_for_skew: tuning.forced_path.is_none()
                && bins > 1
                && 16 * groups <= tuning.cached_bytes
                && direct <= sorted,
        })
    }
}

impl Binning {
    /// The launch that gathers `rows` rows in so many `arrays` of cells.
    pub fn gathering(
        self,
        tuning: &Tuning,
        rows: usize,
        arrays: usize,
    ) -> (LaunchOptions, CellShape) {
        let threads = tuning.gather_threads;
        let blocks = rows.div_ceil(BATCH_ROWS * threads).min(tuning.multiprocessors);
        let bins = self.sorting.map_or(1, |sorting| sorting.bins as usize);
        let with =
            |copy_bits| CellShape { ids: self.ranges.size, copy_bits, hot_ids: self.hot_ids };
        let bytes = |shape: CellShape| shape.bytes(arrays as u32) as usize;
        // Each copy must be zeroed and drained, which some rows must repay.
        let is_good = |&shape: &CellShape| {
            bytes(shape) <= tuning.gather_bytes
                && (8 * shape.ids as usize) << shape.copy_bits <= rows / bins.max(blocks)
        };
        let shape = (1..=5).rev().map(with).find(is_good).unwrap_or(with(0));
        let options = LaunchOptions::new().block_threads(threads as u32).blocks(blocks as u32);
        (options.shared_bytes(bytes(shape)).lean(), shape)
    }
}
