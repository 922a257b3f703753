//! The lookups and removals in which each row goes to the table by itself.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::map::bulk::Format;
use interwarp_gpu::warp::{self, Lanes};
use interwarp_gpu::{AtomicView, Output, block, grid};

use super::{Frozen, In, Key, Live, Out, Packed, Slots, Tagged, Wide};
use crate::family::family;
use crate::table::in_step;

/// The rows that a thread of [`map_get`] takes.
pub const PROBES: usize = 2;

/// The words of the key in `row`. A key of one word is loaded only once.
#[inline(always)]
pub(super) fn key_in<S: Slots>(keys: In<'_>, row: usize) -> impl Fn(usize) -> u64 + Copy {
    let only = if S::FORMAT == Format::Tagged { 0 } else { keys.word::<S>(row, 0) };
    move |word| if S::FORMAT == Format::Tagged { keys.word::<S>(row, word) } else { only }
}

/// Adds the warp's counts to one word of a report. They are far below 2^32.
#[inline(always)]
pub(super) fn report_sum(report: AtomicView<'_, u64>, word: usize, count: u32) {
    let count = Lanes::FULL.sum(count);
    if warp::lane() == 0 && count != 0 {
        report.at(word).fetch_add(count.into(), Relaxed, Device);
    }
}

/// The first of this thread's `run` rows, which are 32 apart.
#[inline(always)]
pub(super) fn first_row(run: usize) -> usize {
    let thread = grid::block_index()[0] as usize * block::shape()[0] as usize
        + block::thread_index()[0] as usize;
    thread / 32 * 32 * run + warp::lane() as usize
}

/// Calls `visit` on each of this thread's `N` rows below `rows`, and its key. The keys are
/// all loaded first. The loop stays rolled, and the warp meets after each row.
#[inline(always)]
pub(super) fn each_key<const N: usize>(
    rows: usize,
    key: impl Fn(usize) -> u64,
    mut visit: impl FnMut(usize, u64),
) {
    let (first, lane) = (first_row(N), warp::lane() as usize);
    let load = |row| if row < rows { key(row) } else { 0 };
    let mut held: [_; N] = core::array::from_fn(|nth| load(first + 32 * nth));
    let (mut row, end) = (first, (first + 32 * N).min(rows + lane));
    while row < end {
        if row < rows {
            visit(row, held[0]);
        }
        held = core::array::from_fn(|nth| held[(nth + 1).min(N - 1)]);
        Lanes::FULL.sync();
        row += 32;
    }
}

family! {
    /// Looks each key up. An absent one leaves its value alone.
    pub fn map_get<S: Slots>(map: Frozen<'_, S>, keys: In<'_>, values: Out<'_>, found: Output<'_, u8>) {
        let first_word = |row| if S::FORMAT == Format::Tagged { 0 } else { keys.word::<S>(row, 0) };
        each_key::<PROBES>(keys.rows(), first_word, |row, only| {
            // SAFETY: each row belongs to one thread.
            let keep = |word, bits| unsafe { values.set_word::<S>(row, word, bits) };
            let key = move |word| if S::FORMAT == Format::Tagged { keys.word::<S>(row, word) } else { only };
            let is_there = map.raw.get(map.layout(), key, keep);
            if !found.is_empty() {
                // SAFETY: as above.
                unsafe { found.write(row, is_there.into()) };
            }
        });
    }
    class [S::FORMAT as usize, 0];
    map_get_packed<Packed> map_get_key<Key> map_get_wide<Wide> map_get_tagged<Tagged>
}

family! {
    /// Removes each key. Reports how many were there.
    pub fn map_remove<S: Slots>(
        map: Live<'_, S>,
        keys: In<'_>,
        removed: Output<'_, u8>,
        report: AtomicView<'_, u64>,
    ) {
        let mut count = 0;
        in_step(keys.rows(), |row| {
            let was_there = map.raw.remove(map.layout(), key_in::<S>(keys, row));
            count += u32::from(was_there);
            if !removed.is_empty() {
                // SAFETY: `in_step` gives each row to one thread.
                unsafe { removed.write(row, was_there.into()) };
            }
        });
        report_sum(report, 0, count);
    }
    class [S::FORMAT as usize, 0];
    map_remove_packed<Packed> map_remove_key<Key> map_remove_wide<Wide> map_remove_tagged<Tagged>
}
