//! The kernels of the `sched.*` cases.

pub mod graphs;
pub mod search;
pub mod tree;

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::queue::{QueueView, WholeBlock};
use interwarp_gpu::{AtomicView, Output, kernel};

/// As [`churn`](crate::churn), but each block pushes and pops four items a thread at once.
#[kernel]
pub fn churn_in_batches(
    queue: QueueView<'_, u32>,
    items: Output<'_, [u32; 4]>,
    rounds: u32,
    stalls: AtomicView<'_, u32>,
) {
    for mine in items.mine() {
        let mut held = mine.get().map(Some);
        for _ in 0..rounds {
            let pushed = queue.try_push_batch(WholeBlock, &mut held);
            held = queue.try_pop_batch(WholeBlock, u32::MAX);
            if pushed.is_err() || held.contains(&None) {
                stalls.at(0).fetch_add(1, Relaxed, Scope::Device);
            }
        }
        mine.set(held.map(Option::unwrap_or_default));
    }
}

/// A bijection that scatters small numbers, the same as in peers/common.cuh.
#[inline(always)]
pub fn scatter(x: u64) -> u64 {
    let x = x.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ x >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    x ^ x >> 32
}
