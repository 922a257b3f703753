//! The launches of a radix sort.

use interwarp_gpu::__private::sort::{
    self, Coding, KeyBits, Ledger, Pass, Route, THREADS, blocks_per_sm,
};
use interwarp_gpu::{Output, Pod, View, kernel};

/// Counts the digits of all passes.
#[kernel(
    instances(
        sort_count_1<u8>, sort_count_2<u16>, sort_count_4<u32>, sort_count_8<u64>,
        sort_count_16<u128>,
    ),
    unsafe(class = [size_of::<B>()]),
    max_block_threads = THREADS
)]
pub fn sort_count<B: KeyBits>(keys: View<'_, B>, coding: Coding<B>, ledger: Ledger<'_>) {
    sort::count_digits(keys, coding, ledger);
}

/// Turns the counts into starts, with a block for each pass.
#[kernel(max_block_threads = THREADS)]
pub fn sort_lay_out(rows: usize, ledger: Ledger<'_>) {
    sort::lay_out_digits(rows, ledger);
}

/// Orders the rows by the byte `number` of their keys.
#[kernel(
    instances(
        sort_pass_1<u8, ()>, sort_pass_1_4<u8, u32>, sort_pass_1_8<u8, u64>,
        sort_pass_2<u16, ()>, sort_pass_2_4<u16, u32>, sort_pass_2_8<u16, u64>,
        sort_pass_4<u32, ()>, sort_pass_4_4<u32, u32>, sort_pass_4_8<u32, u64>,
        sort_pass_8<u64, ()>, sort_pass_8_4<u64, u32>, sort_pass_8_8<u64, u64>,
        sort_pass_16<u128, ()>, sort_pass_16_4<u128, u32>, sort_pass_16_8<u128, u64>,
    ),
    unsafe(class = [size_of::<B>(), size_of::<V>()]),
    max_block_threads = THREADS,
    min_blocks_per_sm = blocks_per_sm(size_of::<B>(), size_of::<V>())
)]
#[allow(clippy::too_many_arguments, reason = "a kernel takes each view by itself")]
pub fn sort_pass<B: KeyBits, V: Pod>(
    number: u32,
    coding: Coding<B>,
    keys: View<'_, B>,
    spare_keys: Output<'_, B>,
    sorted_keys: Output<'_, B>,
    values: View<'_, V>,
    spare_values: Output<'_, V>,
    sorted_values: Output<'_, V>,
    ledger: Ledger<'_>,
) {
    let keys = Route { input: keys, spare: spare_keys, output: sorted_keys };
    let values = Route { input: values, spare: spare_values, output: sorted_values };
    // SAFETY: the host queues the passes in order, after the counting, each with its grid.
    unsafe { Pass { number, coding, keys, values, ledger }.run() };
}
