//! The running sum behind the bulk calls.
//!
//! A scan of users' values goes value by value. This one reads and writes 16 bytes at a time, holds
//! over twice as much, and publishes a tile's total before it scans the rows. It needs addition to commute.

use bytemuck::Pod;

use super::ScannerView;
use crate::unroll::{MOST_TURNS, unrolled};
use crate::view::Packet;
use crate::{Output, View, arch};

/// The packets that a thread holds.
const ROWS: usize = 20;

/// The values that a block of `threads` threads takes at a time.
pub fn sum_tile_len<T>(threads: usize) -> usize {
    threads * ROWS * Packet::len::<T>()
}

/// Gives each element of `out` the sum of `input` before it, or up to it if the sum `is_inclusive`.
/// `T` has 4 or 8 bytes, and zero bits are its zero.
///
/// # Safety
///
/// The two views are equally long.
#[inline(always)]
#[track_caller]
pub unsafe fn running_sum<T: Pod>(
    scanner: ScannerView<'_, T>,
    input: View<'_, T>,
    out: Output<'_, T>,
    is_inclusive: bool,
    add: impl Fn(T, T) -> T + Copy,
) {
    let (len, each, zero) = (input.len(), Packet::len::<T>(), T::zeroed());
    let is_aligned = (input.as_ptr().addr() | out.as_ptr().addr()).is_multiple_of(16);
    // Only whole tiles are ever worked out again.
    let total_of = |index: usize| {
        let from = input.as_ptr().wrapping_add(index * each);
        // SAFETY: the values lie in a whole tile.
        (0..each).map(|place| unsafe { arch::read_constant(from.add(place)) }).fold(zero, add)
    };
    let mut tiles = scanner.chain.tiles(len.div_ceil(each), ROWS, zero, add, total_of);
    while let Some(share) = tiles.next() {
        let (lanes, mut held) = (share.lanes, [Packet::from_fn(|_| zero); MOST_TURNS]);
        // The thread's first value, how many lie from there on, and how far on each of its packets is.
        let first = share.index(0) * each;
        let left = len.saturating_sub(first).min(u32::MAX as usize) as u32;
        let step = |nth: usize| nth * lanes.width as usize * each;
        let is_whole = is_aligned & (left as usize >= step(ROWS - 1) + each);
        let from = input.as_ptr().wrapping_add(first);
        if is_whole {
            unrolled(
                ROWS,
                #[inline(always)]
                |nth| {
                    // SAFETY: the packets are aligned, and lie in the view.
                    held[nth] = unsafe { Packet::read(from.add(step(nth)).cast()) };
                },
            );
        } else {
            let value = |at| {
                // SAFETY: the value lies in the view.
                if (at as u32) < left { unsafe { arch::read_constant(from.add(at)) } } else { zero }
            };
            unrolled(
                ROWS,
                #[inline(always)]
                |nth| held[nth] = Packet::from_fn(|place| value(step(nth) + place)),
            );
        }
        // Each packet becomes its own running sum.
        let mut mine = zero;
        unrolled(
            ROWS,
            #[inline(always)]
            |nth| {
                let (packet, mut running) = (held[nth], zero);
                held[nth] = Packet::from_fn(|place| {
                    running = add(running, packet.get(place));
                    running
                });
                mine = add(mine, running);
            },
        );
        let mut before_row = tiles.before_warp(lanes.of_last(lanes.inclusive(mine, add)));
        let (to, left) = (out.as_ptr().wrapping_add(first), arch::in_place(left));
        unrolled(
            ROWS,
            #[inline(always)]
            |nth| {
                let through_mine = lanes.inclusive(held[nth].get(each - 1), add);
                let before = add(before_row, lanes.previous_or(through_mine, zero));
                before_row = add(before_row, lanes.of_last(through_mine));
                let sums = Packet::from_fn(|place| {
                    let previous = if place == 0 { zero } else { held[nth].get(place - 1) };
                    add(before, if is_inclusive { held[nth].get(place) } else { previous })
                });
                // SAFETY: these elements lie in the view, and are this thread's alone.
                unsafe {
                    if is_whole {
                        return arch::write(to.add(step(nth)).cast(), sums);
                    }
                    unrolled(
                        each,
                        #[inline(always)]
                        |place| {
                            if ((step(nth) + place) as u32) < left {
                                arch::write(to.add(step(nth) + place), sums.get::<T>(place));
                            }
                        },
                    );
                }
            },
        );
    }
    tiles.finish();
}
