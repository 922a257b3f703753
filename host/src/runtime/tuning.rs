//! The numbers from which bulk calls are planned.
//!
//! A GPU's follow from its attributes, by rules that were measured on an H100. The simulator
//! is a card so small that tests of a few thousand rows meet every threshold. Nothing else
//! differs, so it runs the same planner and the same kernels.

use std::time::Duration;

use super::backend::Properties;

/// The attributes of a GPU on which the plans depend.
#[derive(Clone, Copy, Debug)]
pub struct Card {
    pub multiprocessors: usize,
    /// The most shared memory that a block can have.
    pub shared_bytes: usize,
    /// The size of the L2 cache.
    pub l2_bytes: usize,
}

/// A way to run a bulk call. If a test forces one that a call lacks, the call chooses for itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BulkPath {
    /// Each row goes to the table by itself.
    Direct,
    /// Blocks gather rows in shared memory.
    Shared,
    /// The rows are first sorted into bins, in one pass.
    Partitioned,
    /// The rows are first sorted into bins, in two passes.
    PartitionedTwice,
}

/// The sizes and thresholds of one device.
#[derive(Clone, Debug)]
pub struct Tuning {
    pub multiprocessors: usize,
    /// The most shared memory that a block can have.
    pub shared_bytes: usize,
    /// The threads of an ordinary block.
    pub narrow_block: usize,
    /// The threads of the largest block that is worth launching.
    pub wide_block: usize,

    /// The threads with which a multiprocessor gathers rows in shared memory.
    pub gather_threads: usize,
    /// The shared memory that those threads have together.
    pub gather_bytes: usize,
    /// How much of it the card keeps for each block after the first.
    pub reserved_bytes: usize,
    /// The rows from which gathering pays with few groups, and with any number.
    pub gather_rows: [usize; 2],
    /// The rows from which it pays to sort first, or twice that with few rows in each group.
    pub sort_rows: usize,
    /// Half the rows that one sum in shared memory may round into a float variance. With `n`
    /// rows, that is off by at most `1.5 * n * n / 2^53`.
    pub cell_rows: u32,
    /// The most rows that one block groups by itself, with no table.
    pub one_block_rows: usize,

    /// The most bytes of a table that a block can build in shared memory.
    pub window_bytes: usize,
    /// The size of table from which it pays to sort the rows of an insert.
    pub least_build_bytes: usize,
    /// The size of table from which it pays to sort the rows of a lookup.
    pub least_lookup_bytes: usize,
    /// The size of table beyond which one pass cannot cut it finely enough for that.
    pub most_lookup_bytes: usize,
    /// The part of a table that one bin of a lookup reads, which should stay in the L2 cache.
    pub lookup_bin_bytes: usize,

    /// How often a block of a scan or a sort polls for an earlier tile, before it works that out itself.
    pub tile_patience: u32,

    /// The most input in one batch from the host. The next goes up while kernels work on it.
    pub upload_bytes: usize,
    /// The fewest and the most rows of keys that an index or a join takes at a time.
    pub key_piece_rows: [usize; 2],
    /// The rows of a piece from which an index builds a directory of its keys.
    pub directory_rows: usize,
    /// The most rows from which an insert learns its keys, before it looks up the others.
    pub head_rows: usize,
    /// The most rows that are added to their groups' tallies one by one, whatever the groups.
    pub tally_rows: usize,
    /// The size of table that stays in the L2 cache while rows stream through that.
    pub cached_bytes: usize,
    /// The largest column from the host that kernels read from pinned memory, with no upload.
    pub pinned_bytes: usize,
    /// The rows that are drawn from a large batch, to see whether it has any new keys.
    pub sample_rows: usize,
    /// How long a call listens for the verdict of its survey, before it queues both ways.
    pub survey_patience: Duration,
    /// The rows from which the first call of a kind compiles all its kernels side by side.
    pub compile_ahead_rows: usize,
    /// The fewest cells of a queue. Many keep its 30-bit laps from coming round while a warp
    /// is stalled, and few let tests wrap the ring.
    pub least_queue_cells: usize,
    /// The waiting tasks for which a scheduler has room at first.
    pub first_tasks: usize,
    /// The seed of every hash function, where a run must replay exactly. Otherwise each is random.
    pub fixed_seed: Option<u64>,
    /// The path that a test has asked for.
    pub forced_path: Option<BulkPath>,
    /// Whether a test has asked for estimates of distinct keys that are far too low.
    pub underestimates: bool,
    /// The bits of an index's first hash function, which are all 64 unless a test wants collisions.
    pub fingerprint_bits: u32,
}

impl Tuning {
    /// The numbers for a GPU or for the simulator.
    pub(super) fn for_device(properties: &Properties) -> Self {
        let card = Card {
            multiprocessors: properties.multiprocessors as usize,
            shared_bytes: properties.max_shared_bytes as usize,
            l2_bytes: properties.l2_bytes as usize,
        };
        if properties.simulated { Self::small(card) } else { Self::of(card) }
    }

    /// The numbers for a GPU.
    pub fn of(Card { multiprocessors, shared_bytes, l2_bytes }: Card) -> Self {
        Self {
            multiprocessors,
            shared_bytes,
            narrow_block: 256,
            wide_block: 1024,
            gather_threads: 1024,
            gather_bytes: shared_bytes,
            reserved_bytes: 1024,
            gather_rows: [1 << 14, 1 << 19],
            sort_rows: 3 << 20,
            cell_rows: 1 << 15,
            one_block_rows: 1 << 15,
            window_bytes: shared_bytes - 2048,
            least_build_bytes: l2_bytes * 4 / 5,
            least_lookup_bytes: 8 * l2_bytes,
            most_lookup_bytes: l2_bytes * 328,
            lookup_bin_bytes: l2_bytes * 3 / 25,
            tile_patience: 2048,
            upload_bytes: (10 * l2_bytes).clamp(256 << 20, 512 << 20),
            key_piece_rows: [1 << 16, 1 << 27],
            directory_rows: 1 << 22,
            head_rows: 1 << 23,
            tally_rows: 1 << 17,
            cached_bytes: l2_bytes * 2 / 5,
            pinned_bytes: 256 << 10,
            sample_rows: 1 << 16,
            survey_patience: Duration::from_micros(40),
            compile_ahead_rows: 1 << 16,
            least_queue_cells: 4096,
            first_tasks: 1 << 20,
            fixed_seed: None,
            forced_path: None,
            underestimates: false,
            fingerprint_bits: 64,
        }
    }

    /// The numbers for the simulator.
    pub fn small(card: Card) -> Self {
        let mut small = Self {
            narrow_block: 64,
            wide_block: 64,
            gather_threads: 128,
            gather_bytes: 4096,
            reserved_bytes: 0,
            gather_rows: [256, 1024],
            cell_rows: 256,
            one_block_rows: 200,
            window_bytes: 1536,
            least_lookup_bytes: 64 << 10,
            most_lookup_bytes: 1 << 20,
            lookup_bin_bytes: 512,
            tile_patience: 64,
            upload_bytes: 32 << 10,
            key_piece_rows: [250, 2000],
            pinned_bytes: 256,
            sample_rows: 1 << 8,
            survey_patience: Duration::ZERO,
            compile_ahead_rows: usize::MAX,
            least_queue_cells: 0,
            first_tasks: 1 << 12,
            fixed_seed: Some(0),
            ..Self::of(card)
        };
        small.lower_thresholds_for_keys();
        small
    }

    /// Gives it the simulator's thresholds for indices, joins and sketches.
    pub(super) fn lower_thresholds_for_keys(&mut self) {
        (self.sort_rows, self.least_build_bytes) = (1050, 32 << 10);
        (self.directory_rows, self.head_rows, self.tally_rows, self.cached_bytes) =
            (400, 200, 300, 4096);
    }

    /// `threads`, or as many as a block of this device should have at most.
    pub fn block(&self, threads: usize) -> usize {
        threads.min(self.wide_block)
    }
}
