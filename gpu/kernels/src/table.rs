//! What the bulk calls on the map and on the aggregator share.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::map::InsertError;
use interwarp_gpu::warp::{self, Lanes};
use interwarp_gpu::{AtomicView, Item, Output, grid};

/// Calls `visit` on this thread's share of `0..len`. The warp meets after each
/// round, so that its accesses to input and output stay side by side.
#[inline(always)]
pub(crate) fn in_step(len: usize, mut visit: impl FnMut(usize)) {
    let lane = warp::lane() as usize;
    let mut first = grid::rank() - lane;
    while first < len {
        if first + lane < len {
            visit(first + lane);
        }
        Lanes::FULL.sync();
        first += grid::threads();
    }
}

/// Runs `insert` on each row. Reports how many were new and how many were
/// refused, and flags the refused ones.
#[inline(always)]
pub(crate) fn insert_rows(
    rows: usize,
    refusals: Output<'_, u8>,
    report: AtomicView<'_, u64>,
    insert: impl Fn(usize) -> Result<bool, InsertError>,
) {
    let (mut new, mut refused) = (0, 0);
    in_step(rows, |row| {
        let outcome = insert(row);
        new += u32::from(outcome == Ok(true));
        refused += u32::from(outcome.is_err());
        if !refusals.is_empty() {
            // SAFETY: `in_step` gives each row to one thread.
            unsafe { refusals.write(row, outcome.is_err().into()) };
        }
    });
    // A grid of resident blocks leaves a warp far fewer than 2^32 rows.
    let (new, refused) = (Lanes::FULL.sum(new), Lanes::FULL.sum(refused));
    if warp::lane() == 0 {
        report.at(0).fetch_add(new.into(), Relaxed, Device);
        report.at(1).fetch_add(refused.into(), Relaxed, Device);
    }
}

/// Packs the entries into `keys` and `values` while they fit. Reports their
/// number, and the room.
#[inline(always)]
pub(crate) fn export<K: Item, V: Item>(
    indices: usize,
    keys: Output<'_, K>,
    values: Output<'_, V>,
    report: AtomicView<'_, u64>,
    entry_at: impl Fn(usize) -> Option<(K, V)>,
) {
    if grid::rank() == 0 {
        report.at(1).store(keys.len() as u64, Relaxed, Device);
    }
    in_step(indices, |index| {
        let Some((key, value)) = entry_at(index) else {
            return;
        };
        let row = Lanes::converged(0).tickets(report.at(0)) as usize;
        if row < keys.len() {
            // SAFETY: no other thread gets this ticket.
            unsafe {
                keys.write(row, key);
                values.write(row, value);
            }
        }
    });
}
