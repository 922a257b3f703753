//! Makes the rows of the `group.*` cases, the same as in peers/group.cuh, and checks their groups.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::{AtomicView, Item, Output, View, grid, kernel};

use crate::scatter::{scatter32, scatter64};

/// How the keys are laid out.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u32)]
pub enum Pattern {
    /// Scattered keys, equally common, in random order.
    Shuffled,
    /// The keys 1, 2, 3 and so on, in order.
    Sorted,
    /// Multiples of the largest power of two that fits, in random order.
    Strided,
    /// Scattered keys, drawn by a table of their shares.
    Zipf,
}

/// A permutation of `0..rows`.
#[inline(always)]
fn shuffled(mut row: u32, rows: u32) -> u32 {
    let bits = 32 - rows.leading_zeros();
    loop {
        for _ in 0..3 {
            row = (row + 1).wrapping_mul(0x9E37_79B1) & u32::MAX >> (32 - bits);
            row ^= row >> bits.div_ceil(2);
        }
        if row < rows {
            return row;
        }
    }
}

/// The first group whose share ends after `draw`.
#[inline(always)]
fn drawn(ends: View<'_, u64>, draw: u64) -> usize {
    let (mut low, mut high) = (0, ends.len() - 1);
    while low < high {
        let middle = (low + high) / 2;
        (low, high) = if ends.get(middle) > draw { (low, middle) } else { (middle + 1, high) };
    }
    low
}

/// Fills both columns. For `Zipf`, `ends` has the running shares in 53 bits, and
/// `is_drawn` gets 1 for each group that occurs.
#[kernel]
pub fn make_rows(
    pattern: Pattern,
    groups: u32,
    ends: View<'_, u64>,
    is_drawn: AtomicView<'_, u32>,
    keys: Output<'_, u32>,
    values: Output<'_, u32>,
) {
    let rows = keys.len() as u32;
    for (key, value) in keys.mine().zip(values.mine()) {
        let row = key.index() as u32;
        value.set(scatter32(!row));
        key.set(match pattern {
            Pattern::Shuffled => scatter32(shuffled(row, rows) % groups + 1),
            Pattern::Sorted => (u64::from(row) * u64::from(groups) / u64::from(rows)) as u32 + 1,
            Pattern::Strided => (shuffled(row, rows) % groups + 1) << groups.leading_zeros(),
            Pattern::Zipf => {
                let group = drawn(ends, scatter64(u64::from(row) + 1) >> 11);
                is_drawn.at(group).store(1, Relaxed, Device);
                scatter32(group as u32 + 1)
            }
        });
    }
}

/// Adds to `total` each of `values` to this `power`, or else each of `totals`,
/// weighted by its key. Grouping keeps this sum.
#[kernel]
pub fn checksum(
    keys: View<'_, u32>,
    values: View<'_, u32>,
    power: u32,
    totals: View<'_, u64>,
    total: AtomicView<'_, u64>,
) {
    let terms = grid::indices(keys.len()).map(|row| {
        let term = match values.is_empty() {
            true => totals.get(row),
            false => u64::from(values.get(row)).wrapping_pow(power),
        };
        term.wrapping_mul(scatter64(keys.get(row).into()) | 1)
    });
    total.at(0).fetch_add(terms.fold(0, u64::wrapping_add), Relaxed, Device);
}
