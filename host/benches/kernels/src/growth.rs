//! Strings for the keys of `group::make_rows`, and the check of a sort, at any size.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::{AtomicView, Output, ScatterView, View, grid, kernel};

/// Gives each key a length from 8 to 15. Any further `lengths` become zero.
#[kernel]
pub fn measure_keys(keys: View<'_, u32>, lengths: Output<'_, u64>) {
    for length in lengths.mine() {
        let row = length.index();
        length.set(if row < keys.len() { u64::from(8 + keys.get(row) % 8) } else { 0 });
    }
}

/// Writes each key as a string, whose first eight letters tell the keys apart.
#[kernel]
pub fn spell_keys(keys: View<'_, u32>, offsets: View<'_, u64>, bytes: ScatterView<'_, u8>) {
    for row in grid::indices(keys.len()) {
        let (key, start) = (keys.get(row), offsets.get(row) as usize);
        for at in 0..offsets.get(row + 1) as usize - start {
            bytes.set(start + at, b'a' + (key >> (at % 8 * 4) & 15) as u8);
        }
    }
}

/// Adds to `total` the keys that are less than the one before.
#[kernel]
pub fn count_descents(keys: View<'_, u32>, total: AtomicView<'_, u64>) {
    let descends = |&row: &usize| keys.get(row) < keys.get(row.saturating_sub(1));
    let count = grid::indices(keys.len()).filter(descends).count();
    total.at(0).fetch_add(count as u64, Relaxed, Device);
}
