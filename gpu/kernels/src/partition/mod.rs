//! The three steps of partitioning rows by their keys' hashes.

#![allow(clippy::too_many_arguments, reason = "a kernel takes each view by itself")]

use interwarp_gpu::__private::partition::{self, Move, Pass};
use interwarp_gpu::{AtomicView, Item, Output, Pod, View, kernel};

/// Equal ranges of a table's hashes, in order.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct Bins {
    /// The table's seed.
    pub seed: u64,
    /// How many ranges there are. It need not be a power of two.
    pub count: u32,
}

impl Bins {
    /// The bin of `key`.
    #[inline(always)]
    pub fn of<K: Pod>(self, key: K) -> u32 {
        partition::bin(partition::hash(key, self.seed), self.count)
    }
}

/// Whether an earlier kernel has called the work off. `skip` is one word, or none.
#[inline(always)]
fn is_off(skip: View<'_, u64>) -> bool {
    !skip.is_empty() && skip.get(0) != 0
}

/// Adds the size of each bin to `counts`.
#[kernel(
    instances(partition_count_4<u32>, partition_count_8<u64>, partition_count_16<u128>),
    unsafe(class = [size_of::<K>()])
)]
pub fn partition_count<K: Pod>(
    keys: View<'_, K>,
    counts: AtomicView<'_, u32>,
    bins: Bins,
    skip: View<'_, u64>,
) {
    if is_off(skip) {
        return;
    }
    // SAFETY: the host gives each bin a count, and shared memory for it.
    unsafe { partition::count(keys, counts, |key| Some(bins.of(key))) };
}

/// Turns the sizes of the bins into their starts.
#[kernel]
pub fn partition_offsets(
    counts: Output<'_, u32>,
    offsets: Output<'_, u32>,
    runs: Output<'_, u32>,
    shift: u32,
) {
    // SAFETY: the host launches one block.
    unsafe { partition::offsets(counts, offsets, runs, shift) };
}

/// Moves one tile of rows with each block.
#[kernel(
    instances(partition_scatter_4<u32>, partition_scatter_8<u64>, partition_scatter_16<u128>),
    unsafe(class = [size_of::<K>()])
)]
pub fn partition_scatter<K: Pod>(
    keys: View<'_, K>,
    payload: View<'_, u32>,
    moved_keys: Output<'_, K>,
    moved_payload: Output<'_, u32>,
    cursors: AtomicView<'_, u32>,
    bins: Bins,
    pass: Pass,
    skip: View<'_, u64>,
) {
    if is_off(skip) {
        return;
    }
    let keys = Move { from: keys, to: moved_keys };
    let payload = Move { from: payload, to: moved_payload };
    // SAFETY: the cursors come from counting these keys, and the host aligns its buffers.
    unsafe { partition::scatter(keys, payload, None, cursors, pass, |key| bins.of(key)) };
}
