//! The rows of `keys.*`, which peers/keys.cu makes too, and the check of `join.*`.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::{AtomicView, Output, ScatterView, View, grid, kernel};

use crate::scatter::{scatter32, scatter64};

/// The number of distinct keys.
pub const GROUPS: u32 = 1 << 20;

/// The group of a row.
#[inline(always)]
pub fn group_of(row: usize) -> u32 {
    scatter32(row as u32 + 1) % GROUPS
}

/// Fills one value column.
#[kernel]
pub fn make_values(column: u32, values: Output<'_, f64>) {
    values.mine().for_each(|value| value.set((value.index() as u32 % 1000 + column).into()));
}

/// Fills the keys of one word, the three columns of the composite keys, and the lengths of the strings.
#[kernel]
pub fn make_keys(
    words: ScatterView<'_, u64>,
    first: ScatterView<'_, u64>,
    second: ScatterView<'_, u32>,
    third: ScatterView<'_, u16>,
    lengths: ScatterView<'_, u32>,
) {
    for row in grid::indices(words.len()) {
        let group = group_of(row);
        words.set(row, scatter64(u64::from(group) + 1));
        first.set(row, scatter64(u64::from(group >> 8) + 1));
        second.set(row, scatter32((group >> 4 & 15) + 1));
        third.set(row, group as u16 & 15);
        lengths.set(row, 4 + scatter32(group + 1) % 21);
    }
}

/// Fills the strings. The first four letters tell the groups apart.
#[kernel]
pub fn make_strings(offsets: View<'_, u32>, bytes: ScatterView<'_, u8>) {
    for row in grid::indices(offsets.len() - 1) {
        let (group, start) = (group_of(row), offsets.get(row));
        for at in 0..offsets.get(row + 1) - start {
            let letter = if at < 4 { group >> (5 * at) } else { scatter32(group + at) } % 32;
            bytes.set((start + at) as usize, b'A' + letter as u8);
        }
    }
}

/// Adds to `sums` the pairs whose keys differ, the left rows, and for each right row the number of
/// earlier ones with its key, which comes again after `distinct` rows.
#[kernel]
pub fn check_pairs(
    left: View<'_, u32>,
    right: View<'_, u32>,
    left_keys: View<'_, u32>,
    right_keys: View<'_, u32>,
    distinct: u32,
    sums: AtomicView<'_, u64>,
) {
    let (mut wrong, mut lefts, mut repeats) = (0, 0, 0);
    for (left, right) in grid::indices(left.len()).map(|pair| (left.get(pair), right.get(pair))) {
        wrong += u64::from(left_keys.get(left as usize) != right_keys.get(right as usize));
        lefts += u64::from(left);
        repeats += u64::from(right / distinct);
    }
    sums.at(0).fetch_add(wrong, Relaxed, Device);
    sums.at(1).fetch_add(lefts, Relaxed, Device);
    sums.at(2).fetch_add(repeats, Relaxed, Device);
}

/// Fills the right side of a join, with the keys of `group::make_rows` in turn.
#[kernel]
pub fn make_right_keys(distinct: u32, keys: Output<'_, u32>) {
    keys.mine().for_each(|key| key.set(scatter32(key.index() as u32 % distinct + 1)));
}
