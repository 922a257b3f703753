//! Turns what a join's probe has found into pairs of row numbers.
//!
//! The build side's rows are sorted by the ids of their keys, so each key has a *run* of them. Each
//! probing row gives some rows of the result. A scan counts those, and then the warps divide the
//! result among them, not the input, so a key with many rows costs no more than others.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::scan::ScannerView;
use interwarp_gpu::{AtomicView, Item, KernelArg, Output, View, block, grid, kernel, warp};

use super::Pairs;

/// The rows of the result that a warp writes after one search of all probing rows.
pub const TILE: usize = 512;

/// Writes where the run of each of the sorted `ids` starts, and then where the last ends. None is skipped.
#[kernel]
pub fn join_starts(ids: View<'_, u32>, starts: Output<'_, u64>) {
    let id =
        |place: usize| if place < ids.len() { ids.get(place) as usize } else { starts.len() - 1 };
    for place in
        grid::indices(ids.len() + 1).filter(|&place| place == 0 || id(place - 1) != id(place))
    {
        // SAFETY: each id starts in one place.
        unsafe { starts.write(id(place), place as u64) };
    }
}

/// What a row gives.
#[derive(Clone, Copy, PartialEq, Item)]
#[repr(u8)]
pub enum Gives {
    /// No row.
    Nothing,
    /// One row.
    Itself,
    /// One for each row of its key's run.
    Run,
}

/// Rows that have probed a table. With no `ids`, they are the table's own keys.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Probed<'a> {
    /// How many there are.
    pub rows: usize,
    /// The id of each row's key, if that is in the table.
    pub ids: View<'a, u32>,
    /// Whether it is.
    pub found: View<'a, u8>,
    /// Where each run starts, or nothing if each key has one row, which is its id.
    pub starts: View<'a, u64>,
    /// For each key, whether any row has found it, or nothing if that does not matter.
    pub matched: AtomicView<'a, u32>,
    /// What a row gives if it has no match.
    pub if_alone: Gives,
    /// What it gives if it has one.
    pub if_matched: Gives,
}

impl Probed<'_> {
    /// The id of a row's key, and what the row gives.
    #[inline(always)]
    fn outcome(self, row: usize) -> (usize, Gives) {
        let (id, has_match) = match self.ids.is_empty() {
            true => (row, self.matched.at(row).load(Relaxed, Device) != 0),
            false => (self.ids.get(row) as usize, self.found.get(row) != 0),
        };
        (id, if has_match { self.if_matched } else { self.if_alone })
    }

    #[inline(always)]
    fn count(self, row: usize) -> u64 {
        match self.outcome(row) {
            (id, Gives::Run) if !self.starts.is_empty() => {
                self.starts.get(id + 1) - self.starts.get(id)
            }
            (_, gives) => u64::from(gives != Gives::Nothing),
        }
    }
}

/// Counts the rows of the result. Unless `ends` is empty, it gets where those of each probing row end.
#[kernel(max_block_threads = 256, min_blocks_per_sm = 3)]
pub fn join_count(
    probed: Probed<'_>,
    ends: Output<'_, u64>,
    total: Output<'_, u64>,
    scanner: ScannerView<'_, u64>,
) {
    let store = |row, end| {
        if !ends.is_empty() {
            // SAFETY: a scan stores each row once.
            unsafe { ends.write(row, end) };
        }
    };
    let sum = scanner.inclusive(
        probed.rows,
        0,
        u64::wrapping_add,
        #[inline(always)]
        |row| probed.count(row),
        store,
    );
    if let (Some(sum), 0) = (sum, block::rank()) {
        // SAFETY: one thread gets here.
        unsafe { total.write(0, sum) };
    }
}

/// Notes the keys that the rows have found.
#[kernel]
pub fn join_mark(probed: Probed<'_>) {
    let Probed { rows, ids, found, matched, .. } = probed;
    for row in grid::indices(rows).filter(|&row| found.get(row) != 0) {
        let flag = matched.at(ids.get(row) as usize);
        if flag.load(Relaxed, Device) == 0 {
            flag.store(1, Relaxed, Device);
        }
    }
}

/// Writes some rows of the result. `runs` has the build side's rows, unless each is its key's id.
#[kernel]
pub fn join_write(probed: Probed<'_>, ends: View<'_, u64>, runs: View<'_, u64>, pairs: Pairs<'_>) {
    // The probing row that gives the row `place`, which is one of those from `low` to `high`.
    let source = |place: usize, mut low: usize, mut high: usize| {
        while low < high {
            let middle = (low + high) / 2;
            if ends.get(middle) as usize <= pairs.first + place {
                low = middle + 1
            } else {
                high = middle
            }
        }
        low
    };
    for tile in (grid::rank() / 32..pairs.len.div_ceil(TILE)).step_by(grid::threads() / 32) {
        let (start, end) = (tile * TILE, pairs.len.min((tile + 1) * TILE));
        // Half the lanes search for each end of the tile.
        let edge = source(if warp::lane() < 16 { start } else { end - 1 }, 0, ends.len() - 1);
        let (low, high) = (warp::Lanes::FULL.shuffle(edge, 0), warp::Lanes::FULL.shuffle(edge, 16));
        for place in (start + warp::lane() as usize..end).step_by(32) {
            let row = source(place, low, high);
            let (id, gives) = probed.outcome(row);
            let build = (gives == Gives::Run).then(|| match runs.is_empty() {
                true => id as u64,
                false => runs.get(
                    (probed.starts.get(id + 1) - (ends.get(row) - (pairs.first + place) as u64))
                        as usize,
                ),
            });
            let probe = (!probed.ids.is_empty()).then_some((pairs.first_row + row) as u64);
            // SAFETY: the place is this thread's alone.
            unsafe { pairs.write(place, probe, build) };
        }
    }
}
