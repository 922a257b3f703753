//! Plans the adding of one value column by key. A few rows go to the table directly. More are
//! gathered in a *cache* in each block's shared memory, after sorting if the groups are too
//! many for one cache.

use interwarp_gpu::__private::group::{CacheShape, FloatMoments, LEAST_STREAK, Moments, Terms};

use super::sorting::Sorting;
use super::workload::{KeySample, Workload};
use crate::runtime::{BulkPath, LaunchOptions, Tuning};

#[derive(Clone, Copy)]
pub(crate) struct Gather {
    pub rows: usize,
    /// An estimate of at least one, on which only the speed depends.
    pub groups: usize,
    pub key_bytes: usize,
    /// Zero if the rows are only counted.
    pub value_bytes: usize,
    pub terms: Terms,
}

#[derive(Debug)]
pub(crate) struct GatherLaunches {
    /// The launch that takes rows straight to the table.
    pub direct: LaunchOptions,
    /// How to gather the rows as they lie, unless they should go directly.
    pub unsorted: Option<Gathering>,
    pub sorted: Gathering,
    /// The launch that looks for streaks of equal keys, and for a few hot ones.
    pub survey: LaunchOptions,
    /// How to gather the rows if it finds either.
    pub surveyed: Gathering,
}

/// A launch that gathers rows in shared memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gathering {
    pub cache: CacheShape,
    pub(super) shared_bytes: usize,
    pub(super) threads: usize,
    most_blocks: usize,
}

impl Gathering {
    pub fn options(self, rows: usize) -> LaunchOptions {
        let blocks = rows.div_ceil(self.threads).clamp(1, self.most_blocks);
        let options = LaunchOptions::new().block_threads(self.threads as u32).blocks(blocks as u32);
        options.shared_bytes(self.shared_bytes).lean()
    }
}

impl Gather {
    fn is_direct(&self, tuning: &Tuning) -> bool {
        let [few, any] = tuning.gather_rows;
        let is_small = self.rows < self.groups.saturating_mul(128).clamp(few, any);
        tuning.forced_path.map_or(is_small, |path| path == BulkPath::Direct)
    }

    pub(super) fn bytes(&self, slots: u32, copy_bits: u32) -> usize {
        let cache = CacheShape { slots, copy_bits, probes: 1, cell_rows: 0 };
        cache.bytes(self.key_bytes, self.terms) as usize
    }

    /// The most slots that each of `blocks` blocks on a multiprocessor can have.
    pub(super) fn most_slots(&self, tuning: &Tuning, blocks: usize) -> usize {
        let (fixed, sixteen) = (self.bytes(0, 0), self.bytes(16, 0));
        (room(tuning, blocks).saturating_sub(fixed) / (sixteen - fixed) * 16).max(16)
    }

    /// The launch for rows that are sorted into `bins` bins.
    fn gathering(&self, tuning: &Tuning, bins: usize) -> Gathering {
        let multiprocessors = tuning.multiprocessors;
        // The rows and the groups that a cache meets at a time.
        let (rows, groups) =
            (self.rows.div_ceil(bins.max(multiprocessors)), self.groups.div_ceil(bins));
        // With several bins for each, blocks overlap their waits. Fewer have larger caches,
        // which matters less if most of the time goes to the table.
        let fits = |blocks, halves: usize| groups * halves / 2 <= self.most_slots(tuning, blocks);
        let blocks = match bins / multiprocessors {
            8.. if rows <= 5 * groups && fits(4, 3) => 4,
            8.. if rows <= 5 * groups && fits(2, 3) => 2,
            _ if bins > 2 * multiprocessors && fits(2, 5) => 2,
            _ => 1,
        };
        let (most, threads) = (self.most_slots(tuning, blocks), tuning.gather_threads);
        // A sparse cache finds its keys sooner, but takes longer to clear and to drain. Threads
        // queue longest for a float variance, so that keeps more room for copies.
        let sparseness = if self.terms.moments() == FloatMoments::ID { 6 } else { 32 };
        // `per_copy` is how many rows of a slot repay one more copy of its cells.
        let (slots, probes, per_copy) = match groups * 100 / most {
            ..75 => ((sparseness * groups).min(rows.max(3 * groups)).clamp(16, most), 20, 1),
            75..400 => (most, 12, 1),
            // It only keeps hot keys from queueing at the table, whose misses cost more as it grows.
            _ => ((groups / 128).clamp(2 * threads, 4 * threads).min(most), 2, 8),
        };
        let copy_bits = 0..=(rows / (slots * per_copy)).clamp(1, 32).ilog2();
        let (slots, probes) = (slots as u32, probes.min(slots.isqrt() * 3 / 4) as u32);
        // One copy always goes. The least cache can exceed the simulator's room, but no card's.
        let copy_bits =
            copy_bits.rev().find(|&bits| self.bytes(slots, bits) <= room(tuning, blocks));
        let copy_bits = copy_bits.unwrap_or(0);

        Gathering {
            cache: CacheShape { slots, copy_bits, probes, cell_rows: tuning.cell_rows },
            shared_bytes: self.bytes(slots, copy_bits),
            threads: threads / blocks,
            most_blocks: blocks * multiprocessors,
        }
    }
}

/// The dynamic shared memory of each of `blocks` blocks on a multiprocessor.
pub(super) fn room(tuning: &Tuning, blocks: usize) -> usize {
    (tuning.gather_bytes - (blocks - 1) * tuning.reserved_bytes) / blocks
}

impl Workload for Gather {
    type Launches = GatherLaunches;

    fn row_bytes(&self) -> [usize; 2] {
        [self.key_bytes, self.value_bytes]
    }

    fn sorting(&self, tuning: &Tuning, one_bin: Sorting) -> Option<Sorting> {
        let Self { rows, groups, .. } = *self;
        let (most_bins, slots) = (one_bin.most_bins_in_one_pass(), self.most_slots(tuning, 1));
        let bins_at = |load_percent: usize| groups.div_ceil(slots * load_percent / 100);
        // A pass slows down with its bins, as fewer rows share a sector, and a cache with its load.
        let once = bins_at(25).clamp(most_bins / 16, most_bins / 4).max(bins_at(45));
        // With few rows in each group the table takes most of the time, and fewer bins sort faster.
        let twice = bins_at(if rows <= 5 * groups { 24 } else { 12 }).max(most_bins + 1);
        let least_rows = tuning.sort_rows << u32::from(rows < 8 * groups);
        let bins = match tuning.forced_path {
            Some(BulkPath::Direct | BulkPath::Shared) => return None,
            Some(BulkPath::Partitioned) => return Some(one_bin.into_bins(once.min(most_bins))),
            Some(BulkPath::PartitionedTwice) => return Some(one_bin.into_bins(twice)),
            None if bins_at(90) == 1 || rows < least_rows => return None,
            // Groups of a bin that two blocks share go to the table twice, which small ones feel.
            None if once <= most_bins * 5 / 8 && rows < 32 * groups => {
                once.next_multiple_of(tuning.multiprocessors).min(most_bins)
            }
            None if once <= most_bins * 5 / 8 => once,
            None => twice,
        };
        let is_worth_a_look =
            rows >= (2 * tuning.sort_rows).max(LEAST_STREAK as usize / 2 * groups);
        // Each chunk goes over the whole table.
        let least_chunk = tuning.sort_rows.max(groups / 4);
        Some(one_bin.into_bins(bins).at_least(least_chunk).surveyed(is_worth_a_look))
    }

    fn launches(&self, tuning: &Tuning, sorting: Option<Sorting>) -> GatherLaunches {
        let Self { rows, groups, .. } = *self;
        // Threads that meet a new key at the same time all contend for its slot.
        let is_crowded = rows > groups.saturating_mul(32).max(2 * tuning.gather_rows[0]);
        let direct = LaunchOptions::new().lean().block_threads(tuning.block(128) as u32);
        let a_third_full = Self { groups: self.most_slots(tuning, 1) / 3, ..*self };
        GatherLaunches {
            direct: direct.items(if is_crowded { rows / 2 } else { rows }),
            unsorted: (!self.is_direct(tuning)).then(|| self.gathering(tuning, 1)),
            sorted: self.gathering(tuning, sorting.map_or(1, |sorting| sorting.bins as usize)),
            survey: KeySample::new(tuning).options,
            surveyed: a_third_full.gathering(tuning, 1),
        }
    }
}
