//! Makes and checks columns that are too long for the host.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::map::MapView;
use interwarp_gpu::{AtomicView, Item, Output, View, grid, kernel};

/// A column whose rows from `edge` on are unlike all before, so that an index that loses
/// its upper bits shows.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct Pattern {
    /// The rows before it repeat the first `period` numbers, and the rest have the next ones.
    pub edge: usize,
    /// A power of two.
    pub period: usize,
    /// A row holds its number times this, wrapping,
    pub times: u32,
    /// plus this.
    pub plus: u32,
}

impl Pattern {
    /// What the rows with this number hold.
    #[inline(always)]
    pub fn of(self, number: usize) -> u32 {
        (number as u32).wrapping_mul(self.times).wrapping_add(self.plus)
    }

    #[inline(always)]
    fn at(self, row: usize) -> u32 {
        self.of(if row < self.edge {
            row & (self.period - 1)
        } else {
            row - self.edge + self.period
        })
    }
}

/// Writes the pattern.
#[kernel]
pub fn fill_column(pattern: Pattern, out: Output<'_, u32>) {
    out.mine().for_each(|element| element.set(pattern.at(element.index())));
}

/// Counts the rows of `column` that differ from the pattern, and sums `flags`.
#[kernel]
pub fn tally_columns(
    pattern: Pattern,
    column: View<'_, u32>,
    flags: View<'_, u8>,
    totals: AtomicView<'_, u64>,
) {
    let wrong = grid::indices(column.len()).filter(|&row| column.get(row) != pattern.at(row));
    totals.at(0).fetch_add(wrong.count() as u64, Relaxed, Device);
    let set = grid::indices(flags.len()).map(|row| u64::from(flags.get(row)));
    totals.at(1).fetch_add(set.sum(), Relaxed, Device);
}

/// One thread writes 1, the key and the value, if the map's last slot has an entry.
#[kernel]
pub fn visit_last_slot(map: MapView<'_, u32, u32>, out: Output<'_, [u32; 3]>) {
    for element in out.mine() {
        map.visit_share(map.slots() - 1, map.slots(), |key, value| element.set([1, key, value]));
    }
}
