//! Turns each key into one word, its *fingerprint*, and checks what a table has found by that.

use interwarp_gpu::__private::index::{KeyHash, scramble};
use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::warp::{Lanes, lane};
use interwarp_gpu::{AtomicView, Item, Output, View, grid, kernel};

use crate::column::InputColumn;
use crate::key_column::{KeyColumn, Span, rows_by_warp, sum_over_words};

/// Reports the complement of the first row whose string does not lie between `base` and `limit`, or
/// ends before it starts.
#[kernel]
pub fn check_offsets(offsets: InputColumn<'_>, base: u64, limit: u64, report: AtomicView<'_, u64>) {
    let is_bad = |&row: &usize| {
        let (start, end) = (offsets.bits(row), offsets.bits(row + 1));
        start < base || end < start || limit < end
    };
    if let Some(row) = grid::indices(offsets.rows() - 1).find(is_bad) {
        report.at(0).fetch_max(!row as u64, Relaxed, Device);
    }
}

/// How a column goes into the fingerprints.
#[derive(Clone, Copy, Item)]
#[repr(C)]
pub struct Fingerprinting {
    /// Picks the hash function.
    pub seed: u64,
    /// The bits of a hash to keep. Only tests drop any.
    pub mask: u64,
    /// Whether it is the key's first column.
    pub is_first: bool,
    /// Whether it is the key's only column, and a value fits a word, which then is its fingerprint.
    pub is_exact: bool,
}

/// Mixes `column` into the fingerprint of each of the `chosen` rows, or of all if none is.
#[kernel]
pub fn fingerprint(
    column: KeyColumn<'_>,
    chosen: View<'_, u32>,
    how: Fingerprinting,
    prints: Output<'_, u64>,
) {
    let hash = KeyHash::new(how.seed, how.mask, how.is_exact);
    for row in rows_by_warp(prints.len()) {
        let value = column.value_among(chosen, row);
        let span @ [_, len] = value.unwrap_or_default();
        let sum =
            sum_over_words(span, len, |span, index| hash.term(index, column.word(span, index)));
        if row >= prints.len() {
            continue;
        }
        // SAFETY: the row is this thread's alone.
        unsafe {
            let before = if how.is_first { hash.start() } else { prints.read(row) };
            prints.write(row, hash.mix(before, value.map(|_| len), sum));
        }
    }
}

/// Clears the flag in `found` of each row whose value differs from the `stored` one with its id, and
/// then reports 1. The rows are the `chosen` ones, or all if none is.
#[kernel]
pub fn compare_keys(
    column: KeyColumn<'_>,
    chosen: View<'_, u32>,
    stored: KeyColumn<'_>,
    ids: View<'_, u32>,
    found: Output<'_, u8>,
    report: AtomicView<'_, u64>,
) {
    let mut has_differed = false;
    for row in rows_by_warp(found.len()) {
        // SAFETY: the row is this thread's alone.
        let is_found = row < found.len() && unsafe { found.read(row) } != 0;
        let values = if is_found {
            [column.value_among(chosen, row), stored.value(ids.get(row) as usize)]
        } else {
            [None; 2]
        };
        let [ours, theirs] = [values[0].unwrap_or_default(), values[1].unwrap_or_default()];
        let are_alike = values[0].is_some() == values[1].is_some() && ours[1] == theirs[1];
        let differs = |[ours, theirs]: [Span; 2], index| {
            u64::from(column.word(ours, index) != stored.word(theirs, index))
        };
        if sum_over_words([ours, theirs], if are_alike { ours[1] } else { 0 }, differs) != 0
            || !are_alike
        {
            // SAFETY: as above.
            unsafe { found.write(row, 0) };
            has_differed = true;
        }
    }
    if has_differed {
        report.at(0).store(1, Relaxed, Device);
    }
}

/// Clears the flag in `found` of each row that is null.
#[kernel]
pub fn forget_nulls(column: KeyColumn<'_>, found: Output<'_, u8>) {
    found.mine().filter(|flag| !column.validity.get(flag.index())).for_each(|flag| flag.set(0));
}

/// Writes the numbers from `first` on, `step` apart.
#[kernel]
pub fn count_up(first: u32, step: u32, numbers: Output<'_, u32>) {
    numbers.mine().for_each(|number| number.set(first + step * number.index() as u32));
}

/// Gives each of the distinct `rows` the id that is `first` plus its place.
#[kernel]
pub fn place_ids(places: View<'_, u32>, first: u32, rows: View<'_, u32>, ids: Output<'_, u32>) {
    for index in grid::indices(rows.len()) {
        // SAFETY: the rows are distinct.
        unsafe { ids.write(rows.get(index) as usize, first + places.get(index)) };
    }
}

/// Writes each of `rows` plus `first`.
#[kernel]
pub fn widen_rows(first: u64, rows: View<'_, u32>, wide: Output<'_, u64>) {
    wide.mine().for_each(|row| row.set(first + u64::from(rows.get(row.index()))));
}

/// Lowers each of `rows` to at most `limit`.
#[kernel]
pub fn limit_rows(rows: View<'_, u64>, limit: u64, limited: Output<'_, u64>) {
    limited.mine().for_each(|row| row.set(rows.get(row.index()).min(limit)));
}

/// Writes for each flag whether it is zero.
#[kernel]
pub fn negate(flags: View<'_, u8>, negated: Output<'_, u8>) {
    negated.mine().for_each(|flag| flag.set(u8::from(flags.get(flag.index()) == 0)));
}

/// Draws a pair of rows with each thread, and reports how many pairs have equal `words`.
#[kernel]
pub fn count_equal_pairs(words: InputColumn<'_>, report: AtomicView<'_, u64>) {
    let draw = |nth: usize| {
        let row = (u128::from(scramble(!nth as u64)) * words.rows() as u128) >> 64;
        words.bits(row as usize)
    };
    let equal = Lanes::FULL.ballot(draw(2 * grid::rank()) == draw(2 * grid::rank() + 1)).count();
    if lane() == 0 && equal != 0 {
        report.at(0).fetch_add(equal.into(), Relaxed, Device);
    }
}
