//! The mean and the variance, from a group's totals.
//!
//! An integer total wraps, so it gives the low 64 bits of the true one. Its rough
//! twin settles the others, as long as that is off by less than 2^63.

use super::column::Column;
use super::terms::Term;

const TWO_TO_64: f64 = (1u128 << 64) as f64;

/// The number nearest to `rough` whose low 64 bits are `low`, as a multiple of 2^64 and a rest.
#[inline(always)]
fn unwrapped(low: u64, rough: f64) -> (i64, i64) {
    let wraps = (rough - low as i64 as f64) / TWO_TO_64;
    ((wraps + if wraps < 0.0 { -0.5 } else { 0.5 }) as i64, low as i64)
}

#[inline(always)]
fn as_float((high, low): (i64, i64)) -> f64 {
    high as f64 * TWO_TO_64 + low as f64
}

/// The mean and the sample variance of the group in a slot.
#[inline(always)]
pub(super) fn moments(column: Column<'_>, index: usize) -> (f64, f64) {
    let (total, kind) = (|term| column.total(term, index), column.terms.kind);
    let (count, sum, sum_sq) = (total(Term::Count), total(Term::Sum), total(Term::SumSq));
    let rows = count as f64;
    let (mean, deviations) = if kind.is_float() {
        let sum = f64::from_bits(sum);
        (sum / rows, f64::from_bits(sum_sq) - sum * (sum / rows))
    } else {
        let true_sum = match column.terms.has(Term::RoughSum) {
            true => as_float(unwrapped(sum, f64::from_bits(total(Term::RoughSum)))),
            false => kind.rounded(sum),
        };
        let mean = true_sum / rows;
        // The squares about a whole number near the mean are small, and exact in wrapping arithmetic.
        let centre = if kind.is_signed() { mean as i64 as u64 } else { mean as u64 };
        let excess = sum.wrapping_sub(centre.wrapping_mul(count));
        let low = sum_sq.wrapping_sub(centre.wrapping_mul(sum.wrapping_add(excess)));
        let excess = excess as i64 as f64;
        let correction = excess * (excess / rows);
        let rough_sum_sq = f64::from_bits(total(Term::RoughSumSq));
        let rough = rough_sum_sq - true_sum * mean;
        // What is lost in the rounding errors most likely has not wrapped. They grow with the root
        // of the rows, or with the rows if these are nearly equal, which leaves `low` small.
        let roundings = if low < 1 << 56 { count } else { 2 << ((count | 1).ilog2() / 2) };
        let is_noise = rough < rough_sum_sq * (roundings as f64 + 64.0) / (1u64 << 51) as f64;
        let near = if is_noise { low as f64 } else { rough + correction };
        let is_huge = near > TWO_TO_64 * (1u64 << 52) as f64;
        let exact = as_float(unwrapped(low, near)) - correction;
        (mean, if is_huge { rough } else { exact })
    };
    // Rounding can make it negative. A NaN stays.
    let deviations = if deviations < 0.0 { 0.0 } else { deviations };
    (mean, if count < 2 { f64::NAN } else { deviations / (rows - 1.0) })
}
