//! The result of a join, and the rows of it that come from one flag each.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::warp::{Lanes, lane};
use interwarp_gpu::{AtomicView, KernelArg, Output, View, grid, kernel};

use crate::column::OutputColumn;
use crate::key_column::Flags;

/// Some rows of a result. A side that is not wanted has no bytes, and a missing row is all ones.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Pairs<'a> {
    /// The place of the first among those that the probing rows give.
    pub first: usize,
    /// How many there are.
    pub len: usize,
    /// The number of the first probing row.
    pub first_row: usize,
    /// The row numbers of the probing side, and of the build side.
    pub probe: OutputColumn<'a>,
    /// See `probe`.
    pub build: OutputColumn<'a>,
    /// Whether each side has a row, unless it always does.
    pub has_probe: Output<'a, u8>,
    /// See `has_probe`.
    pub has_build: Output<'a, u8>,
}

/// # Safety
///
/// The place is this thread's alone, and the rows are aligned numbers of 4 or 8 bytes.
#[inline(always)]
unsafe fn write_side(
    rows: OutputColumn<'_>,
    flags: Output<'_, u8>,
    place: usize,
    row: Option<u64>,
) {
    // SAFETY: the caller vouches for it.
    unsafe {
        if rows.rows() != 0 {
            rows.write_bits(place, row.unwrap_or(u64::MAX));
        }
        if !flags.is_empty() {
            flags.write(place, row.is_some().into());
        }
    }
}

impl Pairs<'_> {
    /// # Safety
    ///
    /// The place is this thread's alone.
    #[inline(always)]
    pub(super) unsafe fn write(self, place: usize, probe: Option<u64>, build: Option<u64>) {
        // SAFETY: the caller vouches for the place, and the host has allocated the sides.
        unsafe {
            write_side(self.probe, self.has_probe, place, probe);
            write_side(self.build, self.has_build, place, build);
        }
    }
}

/// The first of `count` places, which a whole warp takes from `next`.
#[inline(always)]
pub(super) fn take_places(next: AtomicView<'_, u64>, count: u32) -> usize {
    let take = || next.at(0).fetch_add(count.into(), Relaxed, Device);
    Lanes::FULL.broadcast(if lane() == 0 && count != 0 { take() } else { 0 }) as usize
}

/// Reports how many bits are set.
#[kernel]
pub fn join_count_bits(bytes: View<'_, u8>, report: AtomicView<'_, u64>) {
    let mut count = 0;
    bytes.visit_share(grid::rank(), grid::threads(), |byte| count += u32::from(byte).count_ones());
    take_places(report, Lanes::FULL.sum(count));
}

/// The rows that a warp of `join_pick` takes at a time.
pub const PICK_TILE: usize = 512;

/// Rows of which each is matched or not.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Flagged<'a> {
    /// How many there are.
    pub rows: usize,
    /// Which are matched.
    pub flags: Flags<'a>,
    /// The one match of each, or nothing if that is not wanted.
    pub matches: View<'a, u32>,
    /// Whether those without a match give a row of the result.
    pub gives_alone: bool,
    /// Whether those with a match do.
    pub gives_matched: bool,
}

/// Writes those rows that give one, as the probing side, to places that it takes from `next`.
#[kernel]
pub fn join_pick(flagged: Flagged<'_>, pairs: Pairs<'_>, next: AtomicView<'_, u64>) {
    const TURNS: u32 = PICK_TILE as u32 / 32;
    let Flagged { rows, flags, matches, gives_alone, gives_matched } = flagged;
    let mut start = grid::rank() / 32 * PICK_TILE;
    while start < rows {
        let row = |turn: u32| start + (32 * turn + lane()) as usize;
        let (mut matched, mut picked) = (0u32, 0u32);
        for turn in 0..TURNS {
            let flag = flags.get(row(turn).min(rows - 1));
            let gives = row(turn) < rows && if flag { gives_matched } else { gives_alone };
            (matched, picked) =
                (matched | u32::from(flag) << turn, picked | u32::from(gives) << turn);
        }
        let mut place = take_places(next, Lanes::FULL.sum(picked.count_ones()));
        for turn in 0..TURNS {
            let is_picked = picked >> turn & 1 != 0;
            let lanes = Lanes::FULL.ballot(is_picked);
            if is_picked {
                let has_match = matched >> turn & 1 != 0 && !matches.is_empty();
                let build = has_match.then(|| matches.get(row(turn)).into());
                let mine = place + lanes.below_me().count() as usize;
                // SAFETY: the warp has taken these places, and each lane has its own.
                unsafe { pairs.write(mine, Some(row(turn) as u64), build) };
            }
            place += lanes.count() as usize;
        }
        start += grid::threads() / 32 * PICK_TILE;
    }
}
