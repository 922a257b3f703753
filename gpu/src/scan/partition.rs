//! The partition behind the bulk selections.
//!
//! Unlike a user's selection, it has shared memory. Each warp packs its values there, the kept ones
//! from the front and the others from the back. That frees its registers while it waits for its
//! place, and lets it write whole lines.

use bytemuck::Pod;

use super::ScannerView;
use super::chain::Chain;
use crate::partition::shared_at;
use crate::unroll::unrolled;
use crate::{arch, block};

/// Does a [`ScannerView::select`]. `store` also learns whether a value is kept, and gets those that
/// are not if the call `wants_others`.
///
/// # Safety
///
/// The block is whole warps, and has dynamic shared memory for [`tile_len`] values.
#[inline(always)]
#[track_caller]
pub unsafe fn partition<T: Pod>(
    scanner: ScannerView<'_, T>,
    len: usize,
    wants_others: bool,
    load: impl Fn(usize) -> T,
    keep: impl Fn(usize, T) -> bool,
    store: impl Fn(bool, usize, T),
) -> Option<usize> {
    let (each, warp) = (ScannerView::<T>::HELD, block::rank() / 32);
    let room = 32 * each as u32;
    // SAFETY: the caller gives each warp this room.
    let stage = unsafe { shared_at::<T>(warp * room * size_of::<T>() as u32) };
    let count_of = |index| usize::from(keep(index, load(index)));
    let mut tiles = scanner.chain.tiles(len, each, 0, usize::wrapping_add, count_of);
    while let Some(share) = tiles.next() {
        let (lanes, held, mut kept) = (share.lanes, share.load(&load), 0);
        // Worked out ahead of the loop over the tiles, the places would take a register each.
        let lane = arch::in_place(lanes.lane);
        unrolled(
            each,
            #[inline(always)]
            |nth| {
                let is_kept = share.has(nth) & keep(share.index_or_last(nth), held[nth]);
                let row = lanes.members.ballot(is_kept).bits();
                let kept_before = kept + (row & ((1 << lane) - 1)).count_ones();
                let from_the_back = if is_kept { 0 } else { room - 1 - 32 * nth as u32 - lane };
                // SAFETY: each value has its own place, and barriers part this from the reads.
                unsafe { stage.write((kept_before + from_the_back) as usize, held[nth]) };
                kept += row.count_ones();
            },
        );
        let (kept_before, start) =
            (tiles.before_warp(kept as usize), share.index(0) - lane as usize);
        let mut place = lane;
        while place < kept {
            // SAFETY: as above.
            store(true, kept_before + place as usize, unsafe { stage.read(place as usize) });
            place += 32;
        }
        let others = if wants_others {
            len.saturating_sub(start).min(room as usize) as u32 - kept
        } else {
            0
        };
        let mut place = lane;
        while place < others {
            // SAFETY: as above.
            store(false, start - kept_before + place as usize, unsafe {
                stage.read((room - 1 - place) as usize)
            });
            place = arch::rolled(place + 32);
        }
    }
    tiles.finish()
}

/// The words of a scanner that scans or selects so many tiles.
pub fn words<T>(tiles: usize) -> usize {
    Chain::words::<T>(tiles).max(Chain::words::<usize>(tiles))
}

/// The values that a block of `threads` threads takes at a time.
pub fn tile_len<T: Pod>(threads: usize) -> usize {
    ScannerView::<T>::HELD * threads
}
