//! The kernels of the tour, written as a user would. Their PTX is committed, so that
//! the tour runs on a GPU with no device toolchain.

#![no_std]

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::queue::QueueView;
use interwarp_gpu::{AtomicView, Output, View, block, grid, kernel};

interwarp_gpu::kernel_module!("../ptx");

/// Each thread pushes its item and pops another, `rounds` times. The queue
/// should be neither full nor empty; a thread that finds it so counts in `stalls`.
#[kernel]
pub fn churn(
    queue: QueueView<'_, u32>,
    items: Output<'_, u32>,
    rounds: u32,
    stalls: AtomicView<'_, u32>,
) {
    for mine in items.mine() {
        let swap = |item, _| queue.try_push(item).ok().and_then(|()| queue.try_pop());
        match (0..rounds).try_fold(mine.get(), swap) {
            Some(item) => mine.set(item),
            None => _ = stalls.at(0).fetch_add(1, Relaxed, Scope::Device),
        }
    }
}

/// Gives each run of one block's size a flag: whether all its values are zero.
#[kernel]
pub fn all_zero(values: View<'_, i32>, flags: AtomicView<'_, u32>) {
    for run in (grid::block_rank()..flags.len()).step_by(grid::blocks()) {
        let index = run * block::threads() as usize + block::rank() as usize;
        let flag = block::all(index >= values.len() || values.get(index) == 0);
        if block::rank() == 0 {
            flags.at(run).store(flag.into(), Relaxed, Scope::Device);
        }
    }
}
