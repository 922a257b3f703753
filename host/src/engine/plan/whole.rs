//! Plans the grouping of one value column with no table. A block takes a *whole* bin of sorted
//! rows, or all the rows of a small call, and writes its cache straight to the results.

use interwarp_gpu::__private::group::CacheShape;

use super::gather::{Gather, room};
use super::sorting::Sorting;
use super::workload::Workload;
use crate::runtime::{LaunchOptions, Tuning};

/// How full a cache may get, in percent. Then hardly one key in 10^9 finds no slot.
const MOST_LOAD: usize = 45;

/// The rows of a [`Gather`], all at once.
#[derive(Clone, Copy)]
pub(crate) struct Whole(pub Gather);

#[derive(Clone, Copy, Debug)]
pub(crate) struct WholeLaunch {
    /// The launch with a block for each bin.
    pub options: LaunchOptions,
    pub cache: CacheShape,
    pub bins: u32,
    /// The most rows that a block takes. With more, all the others would wait for it.
    pub most_rows: u32,
}

impl Whole {
    /// The fewest bins whose groups fit the caches, with `blocks` blocks on a multiprocessor.
    fn least_bins(&self, tuning: &Tuning, blocks: usize) -> usize {
        self.0.groups.div_ceil(self.0.most_slots(tuning, blocks) * MOST_LOAD / 100)
    }
}

impl Workload for Whole {
    type Launches = WholeLaunch;

    fn row_bytes(&self) -> [usize; 2] {
        self.0.row_bytes()
    }

    fn sorting(&self, tuning: &Tuning, one_bin: Sorting) -> Option<Sorting> {
        let (by_table, Gather { rows, .. }) = (self.0.sorting(tuning, one_bin)?, self.0);
        let (multiprocessors, least) = (tuning.multiprocessors, self.least_bins(tuning, 1));
        // A table for fewer groups costs next to nothing, and shares the rows more evenly.
        if rows > 1 << 30 || (4 * least < multiprocessors && tuning.forced_path.is_none()) {
            return None;
        }
        let once = least.next_multiple_of(multiprocessors);
        if by_table.passes() == 1 && once <= one_bin.most_bins_in_one_pass() {
            return Some(one_bin.into_bins(once));
        }
        // Small blocks overlap their waits, and many bins end at about the same time.
        let many = (32 * multiprocessors).min(rows / tuning.gather_threads);
        let fitting = [4, 2, 1].into_iter().map(|blocks| self.least_bins(tuning, blocks));
        let bins = fitting.into_iter().find(|&bins| bins <= one_bin.most_bins())?;
        Some(one_bin.into_bins(bins.max(many).max(one_bin.most_bins_in_one_pass() + 1)))
    }

    fn launches(&self, tuning: &Tuning, sorting: Option<Sorting>) -> WholeLaunch {
        let Gather { rows, groups, .. } = self.0;
        let bins = sorting.map_or(1, |sorting| sorting.bins as usize);
        let is_one_pass = sorting.is_none_or(|sorting| sorting.passes() == 1);
        let fits = |&blocks: &usize| !is_one_pass && self.least_bins(tuning, blocks) <= bins;
        let blocks = [4, 2].into_iter().find(fits).unwrap_or(1);
        // One block has no other to hide its waits, so it wants room for copies more.
        let (sparseness, keenness) = if bins == 1 { (2, 4) } else { (4, 1) };
        let slots =
            (sparseness * groups.div_ceil(bins) + 32).min(self.0.most_slots(tuning, blocks)) as u32;
        // Copies of the cells spare the rows of a hot key from queueing, where there is room.
        let copies = 0..=(keenness * rows / bins / slots as usize).clamp(1, 32).ilog2();
        let copy_bits =
            copies.rev().find(|&bits| self.0.bytes(slots, bits) <= room(tuning, blocks));
        let (copy_bits, probes) = (copy_bits.unwrap_or(0), 32.min(slots.isqrt() * 3 / 4));
        let options = LaunchOptions::new().lean().blocks(bins as u32);
        let options = options.block_threads((tuning.gather_threads / blocks) as u32);
        WholeLaunch {
            options: options.shared_bytes(self.0.bytes(slots, copy_bits)),
            cache: CacheShape { slots, copy_bits, probes, cell_rows: tuning.cell_rows },
            bins: bins as u32,
            most_rows: (2 * rows / bins).max(rows / (8 * tuning.multiprocessors)).min(rows) as u32,
        }
    }
}
