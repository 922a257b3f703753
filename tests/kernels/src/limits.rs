//! Makes and checks columns that are too long for the host.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::map::MapView;
use interwarp_gpu::{AtomicView, Item, Output, View, grid, kernel};

use crate::soak::seal;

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

/// Writes the numbers from 1 on.
#[kernel]
pub fn count_from_one(out: Output<'_, u64>) {
    out.mine().for_each(|element| element.set(element.index() as u64 + 1));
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

/// Counts the running sums that do not follow from the one before and the pattern.
#[kernel]
pub fn check_sums(
    terms: Pattern,
    is_inclusive: bool,
    sums: View<'_, u32>,
    totals: AtomicView<'_, u64>,
) {
    let is_wrong = |&row: &usize| {
        sums.get(row + 1) != sums.get(row).wrapping_add(terms.at(row + usize::from(is_inclusive)))
    };
    let wrong = grid::indices(sums.len() - 1).filter(is_wrong);
    totals.at(0).fetch_add(wrong.count() as u64, Relaxed, Device);
}

/// Counts the keys that are greater than the one before, and sums a hash of all keys.
#[kernel]
pub fn survey_order(keys: View<'_, u32>, totals: AtomicView<'_, u64>) {
    let (mut ascents, mut checksum) = (0, 0u64);
    for row in grid::indices(keys.len()) {
        ascents += u64::from(keys.get(row) > keys.get(row.saturating_sub(1)));
        checksum = checksum.wrapping_add(seal(keys.get(row), 0));
    }
    totals.at(0).fetch_add(ascents, Relaxed, Device);
    totals.at(1).fetch_add(checksum, Relaxed, Device);
}

/// Does a [`survey_order`] whose hash also covers each key's value, of `width` bytes up to 4.
#[kernel]
pub fn survey_pairs(
    keys: View<'_, u8>,
    values: View<'_, u8>,
    width: usize,
    totals: AtomicView<'_, u64>,
) {
    let (mut ascents, mut checksum) = (0, 0u64);
    for row in grid::indices(keys.len()) {
        let bytes = (row * width..(row + 1) * width).map(|place| u32::from(values.get(place)));
        let value = bytes.fold(0, |value, byte| value << 8 | byte);
        ascents += u64::from(keys.get(row) > keys.get(row.saturating_sub(1)));
        checksum = checksum.wrapping_add(seal(value, keys.get(row).into()));
    }
    totals.at(0).fetch_add(ascents, Relaxed, Device);
    totals.at(1).fetch_add(checksum, Relaxed, Device);
}

/// Counts the `rows` that are out of bounds or out of a stable order, and the `sorted` keys that are
/// not those of the rows. Rows that all pass are a permutation.
#[kernel]
pub fn check_argsort(
    keys: View<'_, u8>,
    rows: View<'_, u64>,
    sorted: View<'_, u8>,
    totals: AtomicView<'_, u64>,
) {
    let rank = |place: usize| u64::from(sorted.get(place)) << 56 | rows.get(place);
    let (mut misplaced, mut wrong) = (0, 0);
    for place in grid::indices(rows.len()) {
        let row = rows.get(place) as usize;
        misplaced += u64::from(row >= keys.len() || place > 0 && rank(place - 1) >= rank(place));
        wrong += u64::from(row < keys.len() && keys.get(row) != sorted.get(place));
    }
    totals.at(0).fetch_add(misplaced, Relaxed, Device);
    totals.at(1).fetch_add(wrong, Relaxed, Device);
}

/// Counts the pairs of rows whose keys differ, and sums the products of all pairs.
#[kernel]
pub fn check_pairs(
    keys: Pattern,
    left: View<'_, u32>,
    right: View<'_, u32>,
    totals: AtomicView<'_, u64>,
) {
    let (mut wrong, mut products) = (0, 0u64);
    for place in grid::indices(left.len()) {
        let (left, right) = (left.get(place), right.get(place));
        wrong += u64::from(keys.at(left as usize) != keys.at(right as usize));
        products = products.wrapping_add(u64::from(left) * u64::from(right));
    }
    totals.at(0).fetch_add(wrong, Relaxed, Device);
    totals.at(1).fetch_add(products, Relaxed, Device);
}
