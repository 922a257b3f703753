//! Fills a scheduler's pool between its launches.

use interwarp_gpu::__private::TaskPool;
use interwarp_gpu::{View, kernel};

/// Adds `tasks` after the `chunks` that the pool has.
#[kernel]
pub fn scheduler_seed(pool: TaskPool<'_>, chunks: u32, tasks: View<'_, u8>) {
    // SAFETY: the host's `Scheduler<T>` passes the bytes of values of `T`, and has made room.
    unsafe { pool.seed(chunks, tasks) };
}

/// Copies the chunks that are left in `old`, after the `held` that the pool has.
#[kernel]
pub fn scheduler_inherit(
    pool: TaskPool<'_>,
    held: u32,
    old: TaskPool<'_>,
    first: u32,
    chunks: u32,
) {
    // SAFETY: the host's `Scheduler<T>` passes a pool with room, and what `old` reported.
    unsafe { pool.inherit(held, old, first, chunks) };
}
