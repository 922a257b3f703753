//! Sorts rows into bins by ranges of their ids, and lets each value column follow the ids.

#![allow(clippy::too_many_arguments, reason = "a kernel takes each view by itself")]

use interwarp_gpu::__private::partition::{self, Move, Pass, Routes};
use interwarp_gpu::__private::read_once;
use interwarp_gpu::{AtomicView, Item, Output, Pod, Shared, View, block, grid, kernel};

/// Ranges of ids, which differ in size by at most one.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct Ranges {
    /// The most ids in one.
    pub size: u32,
    /// 2^32 divided by that, and rounded up.
    step: u32,
}

impl Ranges {
    /// Ranges of up to `size` ids, which is at least two.
    pub fn new(size: u32) -> Self {
        Self { size, step: u32::MAX / size + 1 }
    }

    /// The number of the range that holds `id`.
    #[inline(always)]
    pub fn bin(self, id: u32) -> u32 {
        ((u64::from(id) * u64::from(self.step)) >> 32) as u32
    }

    /// The first id of a range.
    #[inline(always)]
    pub(super) fn first(self, bin: u32) -> u32 {
        (u64::from(bin) << 32).div_ceil(self.step.into()) as u32
    }
}

/// Adds the sizes of the bins from `first` on to `counts`, which may be too few for all.
#[kernel]
pub fn tally_count(ids: View<'_, u32>, counts: AtomicView<'_, u32>, ranges: Ranges, first: u32) {
    let place =
        |id| Some(ranges.bin(id).wrapping_sub(first)).filter(|&it| it < counts.len() as u32);
    // SAFETY: the host gives each count its shared memory.
    unsafe { partition::count(ids, counts, place) };
}

/// Moves one tile of ids with each block, and writes their routes.
#[kernel]
pub fn tally_route(
    ids: View<'_, u32>,
    moved: Output<'_, u32>,
    places: Output<'_, u16>,
    destinations: Output<'_, u32>,
    cursors: AtomicView<'_, u32>,
    ranges: Ranges,
    pass: Pass,
) {
    let keys = Move { from: ids, to: moved };
    let payload = Move { from: ids, to: crate::column::slice(moved, 0..0) };
    let (routes, pass) = (Some(Routes { places, destinations }), Pass { width: 0, ..pass });
    // SAFETY: the cursors come from counting these ids.
    unsafe { partition::scatter(keys, payload, routes, cursors, pass, |id| ranges.bin(id)) };
}

/// Moves one tile of a column with each block, along the routes of a pass. The tile is as long as
/// the shared memory.
#[kernel(
    instances(tally_follow_1<u8>, tally_follow_4<u32>, tally_follow_8<u64>),
    unsafe(class = [size_of::<T>()])
)]
pub fn tally_follow<T: Pod>(
    from: View<'_, T>,
    places: View<'_, u16>,
    destinations: View<'_, u32>,
    to: Output<'_, T>,
) {
    assert!(
        places.len() == from.len() && destinations.len() == from.len() && to.len() == from.len()
    );
    let (tile, threads) = (Shared::<T>::dynamic(), block::shape()[0]);
    let start = grid::block_index()[0] as usize * tile.len();
    let rows = (from.len() - start).min(tile.len()) as u32;
    let index = |first: u32, nth: usize| first + threads * nth as u32;
    let row = |first: u32, nth: usize| start + index(first, nth).min(rows - 1) as usize;

    let mut first = block::thread_index()[0];
    while first < rows {
        // SAFETY: the rows are in bounds, and the routes give each its own place in the tile.
        unsafe {
            let values = each!(|nth| read_once(from.as_ptr().add(row(first, nth))));
            let places = each!(|nth| read_once(places.as_ptr().add(row(first, nth))));
            each!(|nth| if index(first, nth) < rows {
                tile.write(places[nth].into(), values[nth]);
            });
        }
        first = index(first, super::BATCH_ROWS);
    }
    block::sync();
    first = block::thread_index()[0];
    while first < rows {
        // SAFETY: a barrier follows the staging, and the routes give each place its own row.
        unsafe {
            let targets = each!(|nth| read_once(destinations.as_ptr().add(row(first, nth))));
            each!(|nth| if index(first, nth) < rows {
                to.write(targets[nth] as usize, tile.read(index(first, nth) as usize));
            });
        }
        first = index(first, super::BATCH_ROWS);
    }
}
