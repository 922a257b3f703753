//! The variance of floats, from sums of their offsets from a *pivot*.
//!
//! The pivot is one of the values, or lies among them, so it is no further from the mean than
//! the root of the squared deviations. The squared offsets of `n` values therefore add up to at
//! most `n + 1` times the squared deviations, however large the mean. That is all that cancels,
//! and sums with twice the digits of a float can afford it.

use bytemuck::{Pod, Zeroable};

use crate::arch::multiply_add;

/// The greatest relative error of one rounding.
const ROUNDING: f64 = f64::EPSILON / 2.0;

/// A number as a float and what that leaves out, which gives about 32 digits.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Double {
    pub high: f64,
    pub low: f64,
}

impl Double {
    #[inline(always)]
    pub fn of(high: f64) -> Self {
        Self { high, low: 0.0 }
    }

    /// The sum of two floats, with its rounding error.
    #[inline(always)]
    pub fn sum(a: f64, b: f64) -> Self {
        let high = a + b;
        let taken = high - a;
        Self { high, low: (a - (high - taken)) + (b - taken) }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        let Self { high, low } = Self::sum(self.high, other.high);
        Self::sum(high, low + (self.low + other.low))
    }

    #[inline(always)]
    fn times(self, factor: f64) -> Self {
        // A compiler may fuse a plain product into a later sum, whose error would then be wrong.
        let high = multiply_add(self.high, factor, 0.0);
        Self { high, low: multiply_add(self.low, factor, multiply_add(self.high, factor, -high)) }
    }
}

/// How some values lie about a pivot.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Spread {
    pub pivot: f64,
    /// The sum of each value less the pivot.
    pub offsets: Double,
    /// The sum of the squares of those offsets.
    pub squares: Double,
}

// SAFETY: it is five floats.
unsafe impl Zeroable for Spread {}
// SAFETY: as above.
unsafe impl Pod for Spread {}

impl Spread {
    /// The spread of any number of copies of `value`.
    #[inline(always)]
    pub fn of(value: f64) -> Self {
        Self { pivot: value, ..Self::default() }
    }

    /// The spread that the fields of a `Stats` give, and a bound on the error of its squared
    /// deviations, which the roundings of those sums have caused.
    #[inline(always)]
    pub fn from_sums(count: u64, sum: f64, sum_sq: f64, min: f64, max: f64) -> (Self, f64) {
        // Extremes that were not measured are both zero, and those that were skip NaN.
        let is_constant = min == max && (min != 0.0 || sum_sq == 0.0) && !sum.is_nan();
        if count == 1 {
            return (Self::of(sum), 0.0);
        } else if is_constant && (min != 0.0 || sum == 0.0) {
            return (Self::of(min), 0.0);
        }
        let (rows, pivot) = (count as f64, sum / count as f64);
        let offsets = multiply_add(-rows, pivot, sum);
        let squares = multiply_add(-pivot, sum + offsets, sum_sq);
        let error = (3.0 * rows + 8.0) * ROUNDING * sum_sq;
        let spread = Self { pivot, offsets: Double::of(offsets), squares: Double::of(squares) };
        // No values have such sums, so the squares were not measured.
        let is_impossible = squares < -error || sum_sq < (min * min + max * max) / 2.0;
        (spread, if is_impossible { f64::INFINITY } else { error })
    }

    /// The spread of the same `count` values about another pivot.
    #[inline(always)]
    pub fn about(self, pivot: f64, count: u64) -> Self {
        Self { pivot, ..self.moved(self.pivot - pivot, count) }
    }

    /// Adds `step` to each of the `count` offsets.
    #[inline(always)]
    fn moved(self, step: f64, count: u64) -> Self {
        let rows = Double::sum((count >> 32 << 32) as f64, (count as u32).into());
        let offsets = self.offsets.plus(rows.times(step));
        let squares = self.squares.plus(self.offsets.plus(offsets).times(step));
        Self { offsets, squares, ..self }
    }

    /// Takes in the `count` values of `other`, and keeps its own pivot.
    #[inline(always)]
    pub fn plus(self, other: Self, count: u64) -> Self {
        let other = other.about(self.pivot, count);
        let (offsets, squares) =
            (self.offsets.plus(other.offsets), self.squares.plus(other.squares));
        Self { offsets, squares, ..self }
    }

    /// The sum of the squared deviations of the `count` values from their mean.
    #[inline(always)]
    pub fn squared_deviations(self, count: u64) -> f64 {
        let to_mean = -(self.offsets.high + self.offsets.low) / count as f64;
        let squares = self.moved(to_mean, count).squares.high;
        // An infinite pivot alone leaves the offsets at zero. Rounding can go just below it.
        (if squares < 0.0 { 0.0 } else { squares }) + 0.0 * self.pivot
    }
}
