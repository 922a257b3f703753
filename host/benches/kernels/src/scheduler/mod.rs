//! The kernels of the `sched.*` cases.

pub mod graphs;
pub mod search;
pub mod tree;

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::queue::{BatchQueueView, QueueView, WholeBlock};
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

/// Does what [`churn_in_batches`] does, with batches that move as units.
#[kernel]
pub fn churn_whole_batches(
    queue: BatchQueueView<'_, u32>,
    items: Output<'_, [u32; 4]>,
    rounds: u32,
    stalls: AtomicView<'_, u32>,
) {
    for mine in items.mine() {
        let mut held = mine.get();
        for _ in 0..rounds {
            let pushed = queue.try_push(WholeBlock, held, queue.batch_len());
            let popped = queue.try_pop(WholeBlock).unwrap_or([None; 4]);
            if pushed.is_err() || popped[3].is_none() {
                stalls.at(0).fetch_add(1, Relaxed, Scope::Device);
            }
            held = popped.map(Option::unwrap_or_default);
        }
        mine.set(held);
    }
}

/// Each thread pushes its item and pops another, `rounds` times, and orders no other memory.
#[kernel]
pub fn churn_relaxed(
    queue: QueueView<'_, u32>,
    items: Output<'_, u32>,
    rounds: u32,
    stalls: AtomicView<'_, u32>,
) {
    for mine in items.mine() {
        let swap =
            |item, _| queue.try_push_relaxed(item).ok().and_then(|()| queue.try_pop_relaxed());
        match (0..rounds).try_fold(mine.get(), swap) {
            Some(item) => mine.set(item),
            None => _ = stalls.at(0).fetch_add(1, Relaxed, Scope::Device),
        }
    }
}
