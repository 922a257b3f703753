//! Kernels that are generic, unsafe or have launch bounds.

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::{AtomicView, Number, Output, Pod, View, block, grid, kernel};

/// Gives each element of `out` the last of its run of `RUN` values, widened.
#[kernel(instances(last_of_2_u32<u32, 2>, last_of_3_u32<u32, 3>, last_of_3_f32<f32, 3>))]
pub fn last_of_run<T, const RUN: usize>(values: View<'_, T>, out: Output<'_, T::Sum>)
where
    T: Number,
{
    out.mine().for_each(|element| element.set(values.get(RUN * element.index() + RUN - 1).into()));
}

/// Copies `values` in reverse. It only moves bits, so types of one size and alignment share code.
#[kernel(
    instances(reverse_2<u16>, reverse_8<u64>),
    unsafe(class = [size_of::<T>(), align_of::<T>()])
)]
pub fn reverse<T: Pod>(values: View<'_, T>, out: Output<'_, T>) {
    out.mine().for_each(|element| element.set(values.get(values.len() - 1 - element.index())));
}

/// Writes each index to its place in `out`.
///
/// # Safety
///
/// No two places are equal.
#[kernel]
pub unsafe fn invert(places: View<'_, u32>, out: Output<'_, u32>) {
    for index in grid::indices(places.len()) {
        // SAFETY: the caller vouches that no other thread has this place.
        unsafe { out.write(places.get(index) as usize, index as u32) };
    }
}

/// Reports the size of its blocks, which is at most `MOST`.
#[kernel(instances(block_of_48<48>), max_block_threads = MOST, min_blocks_per_sm = 4)]
pub fn bounded_block<const MOST: u32>(threads: AtomicView<'_, u32>) {
    threads.at(0).store(block::threads(), Relaxed, Scope::Device);
}
