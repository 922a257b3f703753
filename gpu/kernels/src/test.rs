//! A comparison with one operand, in two instructions.
//!
//! Put the ranks of a type on a circle, so that the NaNs at both ends meet. The
//! values that pass any comparison then form one arc, and so do those that fail.

use core::cmp::Ordering;
use core::ops::RangeInclusive;

use interwarp_gpu::{KernelArg, Number};

/// The ranks from `start` to `start + span`, wrapping.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C)]
pub struct Test {
    start: u64,
    span: u64,
    /// 0 if no value passes, else 1.
    is_live: u32,
}

impl Test {
    const NEVER: Self = Self { start: 0, span: 0, is_live: 0 };

    /// Passes the values whose order against `operand` is one of `orders`.
    pub fn new<T: Number>(operand: T, orders: RangeInclusive<Ordering>) -> Self {
        if operand.partial_cmp(&operand).is_none() {
            return Self::NEVER;
        }
        // A float zero equals its neighbour, the other zero.
        let equal = |step: i64| {
            let neighbour = T::from_rank(operand.rank().wrapping_add_signed(step));
            i128::from(if neighbour == operand { neighbour } else { operand }.rank())
        };
        let [least, greatest] = T::ENDS.map(|end| i128::from(end.rank()));
        // Where the less, the equal and the greater values start, and where they end.
        let edges = [least, equal(-1), equal(1) + 1, greatest + 1];
        let edge = |order: Ordering, past: i8| edges[(order as i8 + 1 + past) as usize];
        let (start, end) = (edge(*orders.start(), 0), edge(*orders.end(), 1));
        if start == end {
            return Self::NEVER;
        }
        Self { start: start as u64, span: (end - start - 1) as u64, is_live: 1 }
    }

    /// Passes the values of `T` that this fails.
    #[must_use]
    pub fn inverse<T: Number>(self) -> Self {
        if self.is_live == 0 {
            Self { start: 0, span: T::RANKS, is_live: 1 }
        } else if self.span == T::RANKS {
            Self::NEVER
        } else {
            let start = self.start.wrapping_add(self.span + 1);
            Self { start, span: T::RANKS - self.span - 1, is_live: 1 }
        }
    }

    /// How far round the circle `value` lies from the start.
    #[inline(always)]
    pub(crate) fn distance<T: Number>(self, value: T) -> u64 {
        value.rank().wrapping_sub(self.start) & T::RANKS
    }

    /// The lesser of `distance` and that of `value`, in arithmetic as narrow as `T`.
    #[inline(always)]
    pub(crate) fn nearer<T: Number>(self, distance: u64, value: T) -> u64 {
        if size_of::<T>() == 4 {
            return (value.rank() as u32)
                .wrapping_sub(self.start as u32)
                .min(distance as u32)
                .into();
        }
        self.distance(value).min(distance)
    }

    /// Whether `value` passes, in arithmetic as narrow as `T`.
    #[inline(always)]
    pub(crate) fn accepts<T: Number>(self, value: T) -> bool {
        if size_of::<T>() == 4 {
            return (self.is_live != 0) & (self.nearer(u64::MAX, value) as u32 <= self.span as u32);
        }
        self.passes(self.distance(value))
    }

    /// Whether the value at `distance` passes.
    #[inline(always)]
    pub(crate) fn passes(self, distance: u64) -> bool {
        (self.is_live != 0) & (distance <= self.span)
    }
}

#[cfg(test)]
mod tests {
    use core::cmp::Ordering::{Equal, Greater, Less};

    use super::*;

    fn agrees_with_the_operators<T: Number>(values: &[T]) {
        let all = [Less..=Less, Less..=Equal, Equal..=Equal, Equal..=Greater, Greater..=Greater];
        for (&operand, orders) in values.iter().flat_map(|v| all.iter().map(move |o| (v, o))) {
            let test = Test::new(operand, orders.clone());
            let inverse = test.inverse::<T>();
            let twice = inverse.inverse::<T>();
            for &value in values {
                let wanted =
                    value.partial_cmp(&operand).is_some_and(|order| orders.contains(&order));
                let got = [test, inverse, twice].map(|test| test.passes(test.distance(value)));
                assert_eq!(got, [wanted, !wanted, wanted], "{value:?} {orders:?} {operand:?}");
            }
        }
    }

    #[test]
    fn every_comparison_of_edge_values_is_right() {
        agrees_with_the_operators(&[0, 1, 7, u32::MAX - 1, u32::MAX]);
        agrees_with_the_operators(&[0, 1, 7, u64::MAX - 1, u64::MAX]);
        agrees_with_the_operators(&[i32::MIN, i32::MIN + 1, -1, 0, 1, i32::MAX]);
        agrees_with_the_operators(&[i64::MIN, i64::MIN + 1, -1, 0, 1, i64::MAX]);
        let positive = [0.0, f32::from_bits(1), 1.0, f32::MAX, f32::INFINITY, f32::NAN];
        let floats = [positive, positive.map(|x| -x)];
        agrees_with_the_operators(floats.as_flattened());
        agrees_with_the_operators(floats.map(|row| row.map(f64::from)).as_flattened());
    }
}
