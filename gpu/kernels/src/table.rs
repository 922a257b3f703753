//! What the engine asks of every table: how full it is, and how many keys are coming.

use interwarp_gpu::__private::map::census;
use interwarp_gpu::__private::partition::sketch;
use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::{AtomicView, Pod, View, grid, kernel};

/// Reports the number of keys, and of slots used up, from a table's `tallies`.
#[kernel]
pub fn table_census(tallies: View<'_, u64>, report: AtomicView<'_, u64>) {
    let [len, used] = census(tallies, grid::rank(), grid::threads());
    report.at(0).fetch_add(len, Relaxed, Device);
    report.at(1).fetch_add(used, Relaxed, Device);
}

/// Sketches the number of distinct keys.
#[kernel(instances(table_sketch_4<u32>, table_sketch_8<u64>), unsafe(class = [size_of::<K>()]))]
pub fn table_sketch<K: Pod>(keys: View<'_, K>, seed: u64, registers: AtomicView<'_, u32>) {
    // SAFETY: the host gives the shared memory.
    unsafe { sketch(keys, seed, registers) };
}
