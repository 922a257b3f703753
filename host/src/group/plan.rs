//! Chooses a batch's path and the size of the blocks' caches. All tuning numbers are here.

use bytemuck::Pod;
use interwarp_gpu::__private::group::{CacheShape, Terms};

use crate::partition::{BulkPath, Partition};
use crate::{Device, LaunchOptions};

/// What depends on the device.
#[derive(Clone, Copy)]
struct Scale {
    /// The threads that a multiprocessor runs, and the shared memory that they have.
    threads: usize,
    shared_bytes: usize,
    /// Of a block on the direct path.
    direct_threads: u32,
    /// The rows from which shared memory pays with few groups, and with any number.
    shared_rows: [usize; 2],
    /// The rows from which partitioning pays, or twice that with few rows in each group.
    partitioned_rows: usize,
    /// Half the rows that a cache's cell may round into a float variance. With `n` rows, that
    /// is off by at most `1.5 * n * n / 2^53`.
    cell_rows: u32,
}

/// So small that tests meet every threshold.
const SIMULATOR: Scale = Scale {
    threads: 128,
    shared_bytes: 4096,
    direct_threads: 64,
    shared_rows: [256, 1024],
    partitioned_rows: 1050,
    cell_rows: 256,
};

/// For one value column of one batch.
#[derive(Clone, Copy)]
pub(super) struct Planner<'a> {
    device: &'a Device,
    scale: Scale,
    key_bytes: usize,
    terms: Terms,
    rows: usize,
    /// An estimate, on which only the speed depends.
    groups: usize,
}

/// A launch that aggregates through shared memory.
#[derive(Clone, Copy)]
pub(super) struct Gathering {
    pub cache: CacheShape,
    shared_bytes: usize,
    threads: usize,
    most_blocks: usize,
}

impl Gathering {
    pub fn options(self, rows: usize) -> LaunchOptions {
        let blocks = rows.div_ceil(self.threads).clamp(1, self.most_blocks);
        let options = LaunchOptions::new().block_threads(self.threads as u32).blocks(blocks as u32);
        options.shared_bytes(self.shared_bytes).lean()
    }
}

impl<'a> Planner<'a> {
    pub fn new(
        device: &'a Device,
        key_bytes: usize,
        terms: Terms,
        rows: usize,
        groups: usize,
    ) -> Self {
        let gpu = Scale {
            threads: 1024,
            shared_bytes: device.properties().max_shared_bytes as usize,
            direct_threads: 128,
            shared_rows: [1 << 14, 1 << 19],
            partitioned_rows: 3 << 20,
            cell_rows: 1 << 15,
        };
        let scale = if device.is_simulated() { SIMULATOR } else { gpu };
        Self { device, scale, key_bytes, terms, rows, groups: groups.max(1) }
    }

    /// Of the largest block that is worth launching.
    pub fn threads(&self) -> u32 {
        self.scale.threads as u32
    }

    fn multiprocessors(&self) -> usize {
        self.device.properties().multiprocessors as usize
    }

    /// It does not depend on the column.
    pub fn is_direct(&self) -> bool {
        let [few, any] = self.scale.shared_rows;
        let is_small = self.rows < self.groups.saturating_mul(128).clamp(few, any);
        self.device.forced_path().map_or(is_small, |path| path == BulkPath::Direct)
    }

    /// The launch that takes `rows` rows straight to the table.
    pub fn direct(&self, rows: usize) -> LaunchOptions {
        // Threads that meet a new key at the same time all contend for its slot.
        let is_crowded = rows > self.groups.saturating_mul(32).max(2 * self.scale.shared_rows[0]);
        let items = if is_crowded { rows / 2 } else { rows };
        LaunchOptions::new().lean().block_threads(self.scale.direct_threads).items(items)
    }

    /// The dynamic shared memory of each of `blocks` blocks on a multiprocessor. The
    /// card keeps 1 KB for each further block.
    fn room(&self, blocks: usize) -> usize {
        let reserved = if self.device.is_simulated() { 0 } else { (blocks - 1) * 1024 };
        (self.scale.shared_bytes - reserved) / blocks
    }

    fn cache(&self, slots: u32, copy_bits: u32, probes: u32) -> CacheShape {
        CacheShape { slots, copy_bits, probes, cell_rows: self.scale.cell_rows }
    }

    fn bytes(&self, cache: CacheShape) -> usize {
        cache.bytes(self.key_bytes, self.terms) as usize
    }

    /// The most slots that each of `blocks` blocks on a multiprocessor can have.
    fn most_slots(&self, blocks: usize) -> usize {
        let bytes = |slots| self.bytes(self.cache(slots, 0, 1));
        (self.room(blocks).saturating_sub(bytes(0)) / (bytes(16) - bytes(0)) * 16).max(16)
    }

    /// The partitioning, if the groups are too many for a cache and the rows are enough.
    pub fn partition<K: Pod>(&self, seed: u64, width: usize) -> Option<Partition<'a, K>> {
        let partition = Partition::new(self.device, seed, width);
        let (most_bins, slots) = (partition.most_bins_in_one_pass(), self.most_slots(1));
        let bins_at = |load_percent: usize| self.groups.div_ceil(slots * load_percent / 100);
        // A pass slows down with its bins, as fewer rows share a sector, and a cache with its load.
        let once = bins_at(25).clamp(most_bins / 16, most_bins / 4).max(bins_at(45));
        let twice = bins_at(16).max(most_bins + 1);
        let least_rows = self.scale.partitioned_rows << u32::from(self.rows < 8 * self.groups);
        let bins = match self.device.forced_path() {
            Some(BulkPath::Direct | BulkPath::Shared) => return None,
            Some(BulkPath::Partitioned) => once.min(most_bins),
            Some(BulkPath::PartitionedTwice) => twice,
            None if bins_at(90) == 1 || self.rows < least_rows => return None,
            // Groups of a bin that two blocks share go to the table twice, which small ones feel.
            None if once <= most_bins * 5 / 8 && self.rows < 32 * self.groups => {
                once.next_multiple_of(self.multiprocessors()).min(most_bins)
            }
            None if once <= most_bins * 5 / 8 => once,
            None => twice,
        };
        Some(partition.into_bins(bins))
    }

    /// The fewest rows that are worth partitioning at a time. Each chunk goes over the whole table.
    pub fn least_chunk(&self) -> usize {
        if self.device.forced_path().is_some() {
            1
        } else {
            self.scale.partitioned_rows.max(self.groups / 4)
        }
    }

    /// For input whose equal keys may come in streaks, which need no partitioning: the
    /// least mean streak that pays, and how to gather them. `None` if a look is not worth it.
    pub fn streaks(&self) -> Option<(u32, Gathering)> {
        const LEAST: usize = 10;
        let is_large = self.rows >= (2 * self.scale.partitioned_rows).max(LEAST / 2 * self.groups);
        let gathering = || Self { groups: self.most_slots(1) / 3, ..*self }.gathering(1);
        (is_large && self.device.forced_path().is_none()).then(|| (LEAST as u32, gathering()))
    }

    /// For rows that are sorted into `bins` bins.
    pub fn gathering(&self, bins: usize) -> Gathering {
        let multiprocessors = self.multiprocessors();
        // The rows and the groups that a cache meets at a time.
        let (rows, groups) =
            (self.rows.div_ceil(bins.max(multiprocessors)), self.groups.div_ceil(bins));
        // With several bins for each, blocks overlap their waits. Fewer have larger caches,
        // which matters less if most of the time goes to the table.
        let blocks = match bins / multiprocessors {
            8.. if rows <= 5 * groups && groups * 3 / 2 <= self.most_slots(4) => 4,
            _ if bins > 2 * multiprocessors && groups * 5 / 2 <= self.most_slots(2) => 2,
            _ => 1,
        };
        let (most, threads) = (self.most_slots(blocks), self.scale.threads);
        // `per_copy` is how many rows of a slot repay one more copy of its cells.
        let (slots, probes, per_copy) = match groups * 100 / most {
            // A sparse cache finds its keys sooner, but takes longer to clear and to drain.
            ..75 => ((32 * groups).min(rows.max(3 * groups)).clamp(16, most), 20, 1),
            75..400 => (most, 12, 1),
            // It only keeps hot keys from queueing at the table, whose misses cost more as it grows.
            _ => ((groups / 128).clamp(2 * threads, 4 * threads).min(most), 2, 8),
        };
        let copy_bits = 0..=(rows / (slots * per_copy)).clamp(1, 32).ilog2();
        let (slots, probes) = (slots as u32, probes.min(slots.isqrt() * 3 / 4) as u32);
        let shapes = copy_bits.map(|copy_bits| self.cache(slots, copy_bits, probes));
        // The least cache can exceed the simulator's room, but no card's.
        let room = self.room(blocks).max(self.bytes(self.cache(16, 0, probes)));
        let fits = |cache: &CacheShape| self.bytes(*cache) <= room;
        let cache = shapes.rev().find(fits).expect("one copy of at most `most` slots fits");

        // More blocks than are resident even out the bins, but each cuts one in two.
        let resident = blocks * multiprocessors;
        let most_blocks = resident * (bins / (8 * resident)).clamp(1, 4);
        Gathering { cache, shared_bytes: self.bytes(cache), threads: threads / blocks, most_blocks }
    }
}
