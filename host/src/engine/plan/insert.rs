//! Plans an insert. Its rows go to the table directly, or are sorted so that each block can build
//! a *window* of the table's lines in shared memory.

use interwarp_gpu::__private::map::{Backlog, Format, Mode};
use interwarp_kernels::map::{DEPTH, eighths_of_a_block};

use super::sorting::{Notes, Sorting};
use super::workload::{KeySample, LINE_BYTES, Workload, least_rows};
use crate::runtime::{BulkPath, LaunchOptions, Tuning};

#[derive(Clone, Copy)]
pub(crate) struct Insert {
    pub rows: usize,
    /// The lines of the table.
    pub lines: usize,
    pub format: Format,
    /// The bytes of a key and of a value.
    pub sizes: [usize; 2],
    pub mode: Mode,
    /// Whether each row gets a result, which it could not from a window.
    pub has_results: bool,
    /// Whether rows that go directly should take the slots of removed keys.
    pub reuses: bool,
    /// An estimate of the distinct keys, if there is one.
    pub distinct: Option<usize>,
}

/// A launch in which each row goes to the table by itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowLaunch {
    pub options: LaunchOptions,
    /// How many rows a lane takes at a time.
    pub run: u32,
    /// Whether any lane may take any row, which lets the faster kernel run.
    pub is_plain: bool,
}

#[derive(Debug)]
pub(crate) struct InsertLaunches {
    pub direct: RowLaunch,
    pub sample: KeySample,
    /// The launch with a block for each window.
    pub windows: LaunchOptions,
    pub windows_per_bin: u32,
    /// The launch for the rows that spill from their windows.
    pub spills: RowLaunch,
    bins: usize,
    window_bytes: usize,
}

impl InsertLaunches {
    /// The most of a chunk's `rows` that the windows of one bin take. The rest spill, so that
    /// all blocks share the rows of a hot key.
    pub fn most_rows_of_a_bin(&self, rows: usize) -> u32 {
        (4 * rows / self.bins).max(self.window_bytes / 4).min(rows) as u32
    }
}

impl Insert {
    fn windows_per_bin(&self, tuning: &Tuning, bins: usize) -> usize {
        self.lines.div_ceil(bins * (tuning.window_bytes / LINE_BYTES))
    }

    /// The launch for all rows, or for those that have spilled.
    fn by_rows(&self, tuning: &Tuning, are_spills: bool) -> RowLaunch {
        let Self { rows, format, .. } = *self;
        let is_plain = !are_spills && !self.has_results && !self.reuses && format != Format::Tagged;
        let (narrow, multiprocessors) = (tuning.narrow_block, tuning.multiprocessors);
        // The rows of each thread, with one wide block on each multiprocessor.
        let each = rows.div_ceil(4 * narrow * multiprocessors);
        let run = if are_spills { 32 } else { each.clamp(1, DEPTH) };
        let launch = |options| RowLaunch { options, run: run as u32, is_plain };

        let options = LaunchOptions::new().lean();
        if !are_spills && rows <= narrow * multiprocessors {
            // Guarding so few rows against hot keys would cost more than it saves.
            let blocks = rows.div_ceil(narrow / 2).max(1);
            return launch(options.block_threads(narrow as u32 / 2).blocks(blocks as u32));
        }
        let room = tuning.shared_bytes - 1024;
        let backlog =
            |threads| usize::from(is_plain) * 8 * Backlog::words(format, threads as u32) as usize;
        let threads = match each {
            0 | 1 => narrow,
            _ if backlog(4 * narrow) > room / 3 * 2 => 2 * narrow,
            _ if is_plain => eighths_of_a_block(format) as usize * narrow / 2,
            _ => 4 * narrow,
        };
        let recent = match (self.mode, format) {
            (Mode::Fetch, _) | (_, Format::Tagged) => 0,
            // A byte for each row of the block.
            _ => each.clamp(8, 64) * threads,
        };
        let options = options.block_threads(threads as u32).items(rows.div_ceil(run));
        launch(options.shared_bytes(room.min(recent + backlog(threads))))
    }
}

impl Workload for Insert {
    type Launches = InsertLaunches;

    fn row_bytes(&self) -> [usize; 2] {
        self.sizes
    }

    fn sorting(&self, tuning: &Tuning, one_bin: Sorting) -> Option<Sorting> {
        if self.has_results || self.format == Format::Tagged {
            return None;
        }
        let lines = self.lines;
        let least = least_rows(tuning, self.rows, lines, tuning.least_build_bytes, 2)?;
        // In lines. Two blocks to a multiprocessor are best, as one inserts while the other
        // copies, but that gains less than reading a bin once more costs.
        let whole = tuning.window_bytes / LINE_BYTES;
        let (best, one_pass) = (whole / 2 - whole / 128, one_bin.most_bins_in_one_pass());
        let sorting = one_bin.into_bins(match tuning.forced_path {
            Some(BulkPath::PartitionedTwice) => lines.div_ceil(best).max(one_pass + 1),
            Some(BulkPath::Partitioned) => lines.div_ceil(2 * whole).min(one_pass),
            _ if lines <= one_pass * whole => lines.div_ceil(best).min(one_pass),
            _ => lines.div_ceil(best),
        });
        // Each window reads its whole bin.
        let is_cheap = self.windows_per_bin(tuning, sorting.bins as usize) <= 4;
        let may_have_few_keys = self.distinct.is_none_or(|distinct| distinct < self.rows / 2);
        (is_cheap || tuning.forced_path.is_some())
            .then(|| sorting.with_notes(Notes::Flags).at_least(least).surveyed(may_have_few_keys))
    }

    fn launches(&self, tuning: &Tuning, sorting: Option<Sorting>) -> InsertLaunches {
        let bins = sorting.map_or(1, |sorting| sorting.bins as usize);
        let per_bin = self.windows_per_bin(tuning, bins);
        let window_bytes = self.lines.div_ceil(bins * per_bin) * LINE_BYTES;
        let is_alone = 2 * window_bytes > tuning.shared_bytes - 4096;
        let threads = tuning.block(if is_alone { 1024 } else { 512 });
        let windows = LaunchOptions::new().block_threads(threads as u32).shared_bytes(window_bytes);
        InsertLaunches {
            direct: self.by_rows(tuning, false),
            sample: KeySample::new(tuning),
            windows: windows.blocks((bins * per_bin) as u32),
            windows_per_bin: per_bin as u32,
            spills: self.by_rows(tuning, true),
            bins,
            window_bytes,
        }
    }
}
