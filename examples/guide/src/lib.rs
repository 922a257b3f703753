//! The kernel. This file is built for both the GPU and the CPU.

#![no_std]

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::queue::QueueView;
use interwarp_gpu::{AtomicView, View, block, grid, kernel};

interwarp_gpu::kernel_module!(env!("OUT_DIR"));

/// How many Collatz steps take `start` down to 1.
pub fn steps(start: u32) -> u32 {
    let (mut n, mut steps) = (u64::from(start), 0);
    while n > 1 {
        n = if n % 2 == 0 { n / 2 } else { 3 * n + 1 };
        steps += 1;
    }
    steps
}

/// Queues the starts that take over `limit` steps, and finds the most steps of any.
#[kernel]
pub fn find_slow(
    starts: View<'_, u32>,
    limit: u32,
    slow: QueueView<'_, u32>,
    most: AtomicView<'_, u32>,
) {
    let mut my_most = 0;
    for start in grid::indices(starts.len()).map(|i| starts.get(i)) {
        let steps = steps(start);
        my_most = my_most.max(steps);
        if steps > limit {
            slow.try_push(start).expect("the queue has room for every start");
        }
    }
    // Every thread of the block makes this call, even one that had no start.
    let block_most = block::reduce(my_most, u32::max);
    if block::rank() == 0 {
        most.at(0).fetch_max(block_most, Relaxed, Scope::Device);
    }
}
