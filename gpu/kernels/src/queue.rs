//! Ordered pushes and pops of whole batches.

use interwarp_gpu::__private::{Boxes, BulkQueue};
use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::grid::ReducerView;
use interwarp_gpu::{AtomicView, Output, View, kernel};

/// Reports how many of the `count` items went in, and `count`.
#[kernel]
pub fn queue_push(
    queue: BulkQueue<'_>,
    items: View<'_, u8>,
    count: u64,
    reducer: ReducerView<'_>,
    report: AtomicView<'_, u64>,
) {
    // SAFETY: the host's `Queue<T>` passes the bytes of `count` values of `T`.
    if let Some(pushed) = unsafe { queue.push(items, count, reducer) } {
        report.at(0).store(pushed, Relaxed, Device);
        report.at(1).store(count, Relaxed, Device);
    }
}

/// Precedes [`queue_pop`].
#[kernel]
pub fn queue_survey(queue: BulkQueue<'_>, count: u64, tallies: AtomicView<'_, u64>) {
    queue.survey(count, tallies);
}

/// Reports how many of up to `count` items came out.
#[kernel]
pub fn queue_pop(
    queue: BulkQueue<'_>,
    items: Output<'_, u8>,
    count: u64,
    tallies: AtomicView<'_, u64>,
    reducer: ReducerView<'_>,
    report: AtomicView<'_, u64>,
) {
    // SAFETY: the host's `Queue<T>` passes room for `count` values of `T`, and
    // has just launched `queue_survey` on the same grid.
    if let Some(popped) = unsafe { queue.pop(items, count, tallies, reducer) } {
        report.at(0).store(popped, Relaxed, Device);
    }
}

/// Puts `count` items into boxes, ahead of a push of their `labels`.
#[kernel]
pub fn queue_pack(boxes: Boxes<'_>, items: View<'_, u8>, count: u64, labels: Output<'_, u32>) {
    // SAFETY: the host's `BatchQueue<T>` passes the bytes of `count` values of `T`, a label for each
    // batch, and no more batches than there is room for.
    unsafe { boxes.pack(items, count, labels) };
}

/// Empties the boxes of `labels`, which a pop has taken.
#[kernel]
pub fn queue_unpack(
    boxes: Boxes<'_>,
    labels: View<'_, u32>,
    starts: View<'_, u64>,
    items: Output<'_, u8>,
) {
    // SAFETY: the host's `BatchQueue<T>` passes starts that lay the batches end to end in `items`.
    unsafe { boxes.unpack(labels, starts, items) };
}
