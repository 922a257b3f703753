//! The kernel of docs/rust-cuda.md, with an entry that stands in for the page's `cuda_std` one.

#![allow(missing_docs, reason = "the page explains its code")]

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::map::MapView;
use interwarp_gpu::queue::QueueView;
use interwarp_gpu::{AtomicView, KernelArg, View, block, grid, shared};

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Job<'a> {
    pub keys: View<'a, u64>,
    pub seen: MapView<'a, u64, u32>,
    pub fresh: QueueView<'a, u64>,
    pub rises: AtomicView<'a, u32>,
}

shared! {
    fn tile() -> [u64; 1024];
}

/// One thread for each key. Queues each distinct key once, and counts for each
/// block the keys that are greater than their left neighbour.
pub fn survey(job: Job<'_>) {
    let (row, me) = (grid::rank(), block::rank() as usize);
    let key = if row < job.keys.len() { job.keys.get(row) } else { 0 };
    if row < job.keys.len() && job.seen.insert(key, row as u32) == Ok(true) {
        job.fresh.try_push(key).expect("the queue is as large as the input");
    }
    tile().at(me).store(key, Relaxed, Scope::Block);
    block::sync();
    let rises = block::count(me > 0 && key > tile().at(me - 1).load(Relaxed, Scope::Block));
    job.rises.at(grid::block_rank()).store(rises, Relaxed, Scope::Device);
}

#[interwarp_gpu::kernel]
pub fn survey_entry(job: Job<'_>) {
    survey(job);
}
