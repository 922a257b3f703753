//! Turns tallies into columns in the order of the ids.

use interwarp_gpu::{Output, View, grid, kernel};

use super::settle::{Sliced, Spread};
use super::slices::joined;
use super::terms::{SUM_CUTS, Term};
use super::{Tally, Words};
use crate::column::OutputColumn;
use crate::key_column::Kind;

/// Copies a tally. Those of rows become row numbers, and those of extremes numbers of the size of `out`.
/// A group whose `count` is kept and is zero has no extreme, and gets zero.
#[kernel]
pub fn tally_read(words: Words<'_>, tally: Tally, count: Tally, kind: Kind, out: OutputColumn<'_>) {
    for id in grid::indices(out.rows()) {
        let word = words.get(tally, id as u32);
        let bits = match tally.term {
            Term::Min | Term::Max if count.is_kept() && words.get(count, id as u32) == 0 => 0,
            Term::Min | Term::Max => {
                let bits = kind.scored(if tally.term == Term::Min { !word } else { word });
                let float = if word == 0 { f64::NAN } else { f64::from_bits(bits) };
                match (kind, out.size()) {
                    (Kind::Float, 4) => (float as f32).to_bits().into(),
                    (Kind::Float, _) => float.to_bits(),
                    _ => bits,
                }
            }
            Term::LastRow => word.saturating_sub(1),
            term if term.is_row() && word != 0 => !word,
            _ => word,
        };
        // SAFETY: the row is this thread's alone.
        unsafe { out.write_bits(id, bits) };
    }
}

/// Writes the bits of each reproducible sum, as an `f64`.
#[kernel]
pub fn tally_join(words: Words<'_>, sum: Sliced, out: Output<'_, u64>) {
    for total in out.mine() {
        let (word, [top, middle, bottom]) = (|it| words.get(it, total.index() as u32), sum.slices);
        let slices = [word(top) as i64, word(middle) as i64, word(bottom) as i64];
        total.set(joined(slices, word(sum.level) as u32, sum.width).to_bits());
    }
}

/// Divides the `sums` by the counts. A sum of integers can have wrapped only if its `middle` and `upper`
/// bits are kept. With no row, the mean is zero.
#[kernel]
pub fn tally_means(
    words: Words<'_>,
    sums: View<'_, u64>,
    count: Tally,
    middle: Tally,
    upper: Tally,
    kind: Kind,
    out: Output<'_, f64>,
) {
    let [low_bits, lower_bits] = SUM_CUTS;
    for mean in out.mine() {
        let (sum, word) = (sums.get(mean.index()), |it| words.get(it, mean.index() as u32));
        let total = if kind == Kind::Float {
            f64::from_bits(sum)
        } else if upper.is_kept() {
            let (middle, upper) = (word(middle), word(upper));
            let low = sum.wrapping_sub(middle << low_bits).wrapping_sub(upper << lower_bits);
            let upper = upper.wrapping_add((middle + (low >> low_bits)) >> (lower_bits - low_bits));
            upper as i64 as f64 * (1u64 << lower_bits) as f64
                + (sum & ((1 << lower_bits) - 1)) as f64
        } else {
            sum as i64 as f64
        };
        mean.set(total / word(count).max(1) as f64);
    }
}

/// Writes each sample variance. With no row it is zero.
#[kernel]
pub fn tally_variances(words: Words<'_>, spread: Spread, out: Output<'_, f64>) {
    for variance in out.mine() {
        let id = variance.index() as u32;
        let (count, offsets) =
            (words.get(spread.count, id) as f64, words.float(spread.offsets, id));
        let squares = words.float(spread.squared_offsets, id);
        let deviations = if squares == f64::INFINITY {
            squares
        } else {
            squares - offsets * (offsets / count.max(1.0))
        };
        variance.set(if count == 1.0 { f64::NAN } else { deviations / (count - 1.0).max(1.0) });
    }
}

/// Writes for each `count` whether it is above zero.
#[kernel]
pub fn tally_validity(words: Words<'_>, count: Tally, flags: Output<'_, u8>) {
    flags.mine().for_each(|flag| flag.set((words.get(count, flag.index() as u32) != 0).into()));
}
