//! What the planner asks of a workload, and what those on a map's lines share.

use interwarp_gpu::__private::map::SURVEY_WORDS;

use super::sorting::Sorting;
use crate::runtime::{BulkPath, LaunchOptions, Tuning};

/// The size of a line of slots.
pub(super) const LINE_BYTES: usize = 128;

/// The sizes of a bulk call, and the rules that turn them into launches.
pub(crate) trait Workload {
    /// The shapes of the operation's own launches.
    type Launches;

    /// The bytes of a key, and of what travels with it.
    fn row_bytes(&self) -> [usize; 2];

    /// Refines a sorting into `one_bin`, or gives `None` if sorting would not pay.
    fn sorting(&self, tuning: &Tuning, one_bin: Sorting) -> Option<Sorting>;

    fn launches(&self, tuning: &Tuning, sorting: Option<Sorting>) -> Self::Launches;
}

/// The fewest rows that repay a pass over a table of `lines` lines, which is `per_line` for each.
/// It is `None` if the table is under `least_bytes`, or `rows` are too few.
pub(super) fn least_rows(
    tuning: &Tuning,
    rows: usize,
    lines: usize,
    least_bytes: usize,
    per_line: usize,
) -> Option<usize> {
    let least = match tuning.forced_path {
        Some(_) => 1,
        None if lines * LINE_BYTES < least_bytes => return None,
        None => per_line * lines,
    };
    (rows >= least).then_some(least)
}

/// The launch that samples a call's keys, to see whether they are too few to be worth sorting.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KeySample {
    pub options: LaunchOptions,
    /// The number of distinct keys whose slots stay in the cache by themselves.
    pub few: u64,
}

impl KeySample {
    pub(super) fn new(tuning: &Tuning) -> Self {
        let threads = tuning.wide_block;
        // A million keys on a GPU, whose sectors about fill the L2 cache.
        let few = match tuning.forced_path {
            None | Some(BulkPath::Shared) => threads.pow(2) as u64,
            Some(_) => 0,
        };
        let shared_bytes = (tuning.shared_bytes - 1024).min(4 * SURVEY_WORDS * threads);
        let options = LaunchOptions::new().block_threads(threads as u32).blocks(1);
        Self { options: options.shared_bytes(shared_bytes), few }
    }
}
