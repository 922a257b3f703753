//! The partition behind a selection, which the bulk calls use too.

use bytemuck::Pod;

use super::ScannerView;
use super::chain::Chain;
use crate::arch;
use crate::unroll::unrolled;

/// Where a partition puts one value.
#[derive(Clone, Copy)]
pub struct Placed<T> {
    /// Its index in the input.
    pub index: usize,
    /// The value.
    pub value: T,
    /// Whether it is kept.
    pub is_kept: bool,
    /// How many values at lower indices go to the same side.
    pub place: usize,
}

/// Does a [`ScannerView::select`]. If it `wants_others`, `store` gets the values that are not kept too.
#[inline(always)]
#[track_caller]
pub fn partition<T: Pod>(
    scanner: ScannerView<'_, T>,
    len: usize,
    wants_others: bool,
    load: impl Fn(usize) -> T,
    keep: impl Fn(usize, T) -> bool,
    mut store: impl FnMut(Placed<T>),
) -> Option<usize> {
    let each = ScannerView::<T>::HELD;
    let count_of = |index| usize::from(keep(index, load(index)));
    let mut tiles = scanner.chain.tiles(len, each, 0, usize::wrapping_add, count_of);
    while let Some(share) = tiles.next() {
        // A bit for each row in which this thread's value goes to the present side.
        let (lanes, held, mut chosen) = (share.lanes, share.load(&load), 0u32);
        unrolled(
            each,
            #[inline(always)]
            |nth| {
                chosen |= u32::from(keep(share.index_or_last(nth), held[nth])) << nth;
            },
        );
        chosen &= share.present();
        let count = lanes.of_last(lanes.inclusive(chosen.count_ones(), u32::wrapping_add));
        let (mut before_warp, mut is_kept) = (tiles.before_warp(count as usize), true);
        loop {
            let (mut before_row, lower_lanes) = (0, (1 << lanes.lane) - 1);
            unrolled(
                each,
                #[inline(always)]
                |nth| {
                    let is_chosen = chosen & 1 << nth != 0;
                    let row = lanes.members.ballot(is_chosen).bits();
                    let place =
                        before_warp + (before_row + (row & lower_lanes).count_ones()) as usize;
                    if is_chosen {
                        store(Placed { index: share.index(nth), value: held[nth], is_kept, place });
                    }
                    before_row += row.count_ones();
                },
            );
            if !(is_kept && wants_others) {
                break;
            }
            before_warp = share.index(0) - lanes.lane as usize - before_warp;
            (chosen, is_kept) = (arch::rolled(chosen ^ share.present()), false);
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
