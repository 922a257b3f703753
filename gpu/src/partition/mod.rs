//! Sorts rows into bins, so that a bulk call can work on one slice of a table at a time.
//!
//! [`count`] sizes the bins, [`offsets`] lays them end to end, and `scatter`
//! moves the rows. A block scatters to as many bins as it has threads. More bins
//! take two passes: the first by runs of bins, the second within each run.
//!
//! Blocks are whole warps along x, and a call has fewer than 2^31 rows.

/// An array with an element for each of a thread's [`ROWS`] rows. Unlike a loop,
/// it is sure to be unrolled, which keeps the arrays in registers.
macro_rules! each_row {
    (|$nth:ident| $body:expr) => {
        each_row!(@ $nth $body; 0 1 2 3 4 5 6 7)
    };
    (@ $nth:ident $body:expr; $($index:literal)*) => {
        [$({
            let $nth: usize = $index;
            $body
        }),*]
    };
}
pub(crate) use each_row;

mod scatter;
mod sketch;

use bytemuck::Pod;

pub use self::scatter::{Move, Pass, Routes, scatter, scatter_shared_bytes};
pub use self::sketch::{SKETCH_BITS, sketch, sketch_some};
use crate::atomic::{Relaxed, Scope};
use crate::{AtomicView, Output, Shared, View, arch, block, grid};

/// The rows that a thread holds at a time.
pub const ROWS: usize = 8;

/// This thread's rows of a tile, which is [`ROWS`] rows for each thread of the
/// block. They are 32 apart, so that a warp reads whole lines.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    first: usize,
    /// How many rows lie from `first` to the end of the tile.
    left: u32,
}

impl Share {
    /// The rows of a tile.
    #[inline(always)]
    pub fn tile() -> usize {
        block::shape()[0] as usize * ROWS
    }

    /// This thread's share of the tile at `start`, which may be cut short by `end`.
    #[inline(always)]
    pub fn new(start: usize, end: usize) -> Self {
        let me = block::thread_index()[0];
        let offset = me / 32 * 32 * ROWS as u32 + me % 32;
        let rows = (end - start).min(Self::tile()) as u32;
        Self { first: start + offset as usize, left: rows.saturating_sub(offset) }
    }

    #[inline(always)]
    pub fn has(self, nth: usize) -> bool {
        (32 * nth as u32) < self.left
    }

    #[inline(always)]
    pub fn row(self, nth: usize) -> usize {
        self.first + 32 * nth
    }

    /// The share's elements of `column`, with zero for the rows that it does not have.
    #[inline(always)]
    #[track_caller]
    pub fn load<T: Pod>(self, column: View<'_, T>) -> [T; ROWS] {
        if self.left != 0 && self.first + self.left as usize > column.len() {
            arch::out_of_bounds(self.first + self.left as usize, column.len());
        }
        let first = column.as_ptr().wrapping_add(self.first);
        // SAFETY: the row is in bounds, as checked above, and nobody writes a view.
        let read = |nth| unsafe { arch::read_constant(first.add(32 * nth)) };
        each_row!(|nth| if self.has(nth) { read(nth) } else { T::zeroed() })
    }
}

/// The dynamic shared memory from byte `offset` on, with no check of its indices.
///
/// # Safety
///
/// The offset is aligned, and the caller stays within the launch's memory.
#[inline(always)]
pub(crate) unsafe fn shared_at<T: Pod>(offset: u32) -> Shared<T> {
    let start = arch::dynamic_shared().0.wrapping_add(offset as usize);
    // SAFETY: the caller vouches for the accesses.
    unsafe { Shared::from_raw_parts(start.cast(), usize::MAX) }
}

/// Calls `visit` on each index below `len` in one thread of the block.
#[inline(always)]
pub(crate) fn across_block(len: u32, mut visit: impl FnMut(usize)) {
    let mut index = block::thread_index()[0];
    while index < len {
        visit(index as usize);
        index += block::shape()[0];
    }
}

/// Calls `visit` with each key and true in one thread of the grid, and with
/// false for the rest of the last tile. A flag costs less than a branch.
#[inline(always)]
pub(crate) fn across_grid<K: Pod>(keys: View<'_, K>, mut visit: impl FnMut(K, bool)) {
    let mut start = grid::block_index()[0] as usize * Share::tile();
    while start < keys.len() {
        let share = Share::new(start, keys.len());
        let held = share.load(keys);
        each_row!(|nth| visit(held[nth], share.has(nth)));
        start += grid::shape()[0] as usize * Share::tile();
    }
}

/// Which of `bins` equal ranges holds `hash`.
#[inline(always)]
pub fn bin(hash: u64, bins: u32) -> u32 {
    // The top of the 96-bit product, in two multiplications.
    let times = |half: u64| u64::from(half as u32) * u64::from(bins);
    ((times(hash >> 32) + (times(hash) >> 32)) >> 32) as u32
}

/// Adds the size of each bin to `counts`. Keys that have no bin are left out.
///
/// # Safety
///
/// `bin_of` stays below their number, and each has 4 bytes of dynamic shared memory.
#[inline(always)]
pub unsafe fn count<K: Pod>(
    keys: View<'_, K>,
    counts: AtomicView<'_, u32>,
    bin_of: impl Fn(K) -> Option<u32>,
) {
    // SAFETY: the caller vouches for the indices.
    let (local, bins) = (unsafe { shared_at::<u32>(0) }, counts.len() as u32);
    across_block(bins, |bin| local.at(bin).store(0, Relaxed, Scope::Block));
    block::sync();
    across_grid(keys, |key, is_row| {
        let bin = bin_of(key);
        let count = local.at(bin.unwrap_or(0) as usize);
        if is_row & bin.is_some() {
            count.fetch_add(1, Relaxed, Scope::Block);
        }
    });
    block::sync();
    across_block(bins, |bin| {
        let count = local.at(bin).load(Relaxed, Scope::Block);
        if count != 0 {
            counts.at(bin).fetch_add(count, Relaxed, Scope::Device);
        }
    });
}

/// In one block, turns `counts` into the start of each bin. `offsets` gets a copy
/// and then the total, and `runs` the start of each run of `1 << shift` bins.
///
/// # Safety
///
/// The grid is one block.
#[inline(always)]
pub unsafe fn offsets(
    counts: Output<'_, u32>,
    offsets: Output<'_, u32>,
    runs: Output<'_, u32>,
    shift: u32,
) {
    let share = offsets.len().div_ceil(block::threads() as usize);
    let first = block::rank() as usize * share;
    let mine = first..offsets.len().min(first + share);
    // SAFETY: each bin belongs to one thread.
    let count = |bin| if bin < counts.len() { unsafe { counts.read(bin) } } else { 0 };
    let total = mine.clone().map(count).sum::<u32>();
    let mut start = block::scan(total, |a, b| a + b).inclusive - total;
    for bin in mine {
        let end = start + count(bin);
        // SAFETY: each bin belongs to one thread, and so does each run's first.
        unsafe {
            offsets.write(bin, start);
            if bin < counts.len() {
                counts.write(bin, start);
                if bin >> shift << shift == bin {
                    runs.write(bin >> shift, start);
                }
            }
        }
        start = end;
    }
}

/// The hash of a table with this seed.
#[inline(always)]
pub fn hash<K: Pod>(key: K, seed: u64) -> u64 {
    crate::map::bulk::hash(key, seed)
}

/// The word that has this [`hash`] under the seed zero.
#[inline(always)]
pub fn unhashed(hash: u64) -> u64 {
    crate::map::probe::unmix(hash)
}
