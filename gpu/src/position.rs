//! Where a thread is in its block and its grid, counted along x, then y, then z.
//!
//! This lies below the views and the warp, which both need it. [`block`](crate::block) and
//! [`grid`](crate::grid) have the public forms.

use crate::arch;

/// This thread's number in its block.
#[inline(always)]
pub(crate) fn rank_in_block() -> u32 {
    let ([x, y, z], [width, height, _]) = (arch::thread_index(), arch::block_size());
    x + width * (y + height * z)
}

/// The number of threads in a block.
#[inline(always)]
pub(crate) fn block_threads() -> u32 {
    let [width, height, depth] = arch::block_size();
    width * height * depth
}

/// This block's number in the grid.
#[inline(always)]
pub(crate) fn block_rank() -> usize {
    let ([x, y, z], [width, height, _]) = (arch::block_index(), arch::grid_size());
    x as usize + width as usize * (y + height * z) as usize
}

/// The number of blocks in the grid.
#[inline(always)]
pub(crate) fn blocks() -> usize {
    let [width, height, depth] = arch::grid_size();
    width as usize * (height * depth) as usize
}

/// This thread's number in the grid.
#[inline(always)]
pub(crate) fn rank_in_grid() -> usize {
    block_rank() * block_threads() as usize + rank_in_block() as usize
}

/// The number of threads in the grid.
#[inline(always)]
pub(crate) fn grid_threads() -> usize {
    blocks() * block_threads() as usize
}

/// This thread's share of `0..len`: its number in the grid, then steps of the grid's size.
#[inline(always)]
pub(crate) fn share_of(len: usize) -> impl Iterator<Item = usize> {
    let (mut next, step) = (rank_in_grid(), grid_threads());
    core::iter::from_fn(move || {
        let index = next;
        next = next.saturating_add(step);
        (index < len).then_some(index)
    })
}
