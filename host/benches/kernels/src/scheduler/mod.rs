//! The kernels of the `sched.*` cases.

pub mod graphs;
pub mod search;
pub mod tree;

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::queue::{QueueView, WholeBlock};
use interwarp_gpu::{AtomicView, Output, kernel};

/// Each block pushes four items a thread at once, and pops as many, `rounds` times. A thread
/// that finds the queue full or empty counts in `stalls`.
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
