//! Sorts row numbers by one column, stably.
//!
//! A number becomes unsigned words of the same order, for the radix sort. Bytes are merge-sorted,
//! with the first word of each beside its row number, which settles most comparisons.

use interwarp_gpu::{Output, View, grid, kernel};

use crate::key_column::{KeyColumn, Kind};

/// Gives each of the `rows` a word that sorts as the word `index` of its value does. A null gets zero.
#[kernel]
pub fn order_words(
    column: KeyColumn<'_>,
    index: usize,
    rows: View<'_, u32>,
    words: Output<'_, u64>,
) {
    let sign = 1u64 << ((8 * column.size).wrapping_sub(1) % 64);
    for out in words.mine() {
        let value = column.value(rows.get(out.index()) as usize).filter(|&[_, len]| len != 0);
        out.set(value.map_or(0, |value| match (column.kind, column.word(value, index)) {
            (Kind::Signed, word) if 8 * index + 8 >= column.size => word ^ sign,
            (Kind::Float, word) if word & sign != 0 => word ^ (sign | (sign - 1)),
            (Kind::Float, word) => word ^ sign,
            (Kind::Bytes, word) => word.swap_bytes(),
            (_, word) => word,
        }));
    }
}

/// Gives each of the `rows` a 1 if it is null, and else a 0.
#[kernel]
pub fn order_nulls(column: KeyColumn<'_>, rows: View<'_, u32>, flags: Output<'_, u8>) {
    flags
        .mine()
        .for_each(|flag| flag.set(u8::from(!column.validity.get(rows.get(flag.index()) as usize))));
}

/// Whether the bytes of row `a` sort before those of row `b`, whose first words are equal.
#[inline(always)]
fn is_less(column: KeyColumn<'_>, a: u32, b: u32) -> bool {
    let [a, b] = [
        column.value(a as usize).unwrap_or_default(),
        column.value(b as usize).unwrap_or_default(),
    ];
    for index in 1..a[1].min(b[1]).div_ceil(8) {
        let (ours, theirs) = (column.word(a, index), column.word(b, index));
        if ours != theirs {
            return ours.swap_bytes() < theirs.swap_bytes();
        }
    }
    a[1] < b[1]
}

/// Merges each two sorted runs of `run` rows. A row finds its place by a search of the other run.
#[kernel]
pub fn merge_runs(
    column: KeyColumn<'_>,
    run: usize,
    words: View<'_, u64>,
    rows: View<'_, u32>,
    merged_words: Output<'_, u64>,
    merged_rows: Output<'_, u32>,
) {
    for place in grid::indices(rows.len()) {
        let (word, row, is_left) = (words.get(place), rows.get(place), place & run == 0);
        let others = ((place & !(run - 1)) ^ run).min(rows.len());
        let (mut low, mut high) = (others, rows.len().min(others + run));
        while low < high {
            let middle = (low + high) / 2;
            // Among equal values, those of the left run come first.
            let comes_before = match words.get(middle) {
                theirs if theirs != word => theirs < word,
                _ => {
                    let (a, b) =
                        if is_left { (rows.get(middle), row) } else { (row, rows.get(middle)) };
                    is_less(column, a, b) == is_left
                }
            };
            if comes_before { low = middle + 1 } else { high = middle }
        }
        let to = (place & !run) + (low - others);
        // SAFETY: the order is total, so each row has its own place.
        unsafe {
            merged_words.write(to, word);
            merged_rows.write(to, row);
        }
    }
}
