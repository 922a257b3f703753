//! The six number types, and the CPU's idea of their statistics.

use std::cmp::Ordering;
use std::fmt::Debug;

use fastrand::Rng;
use interwarp::Stats;
use interwarp::gpu::Number;

pub trait Sample: Number {
    /// Values at which comparisons go wrong.
    const EDGES: &[Self];

    /// Integers use all their bits. Floats have so few that their sums are exact in any order.
    fn random(rng: &mut Rng) -> Self;
    fn small(value: u8) -> Self;
    fn add(a: Self::Sum, b: Self::Sum) -> Self::Sum;
    fn multiply(a: Self::Sum, b: Self::Sum) -> Self::Sum;
    /// Puts negative zero below zero.
    fn order(&self, other: &Self) -> Ordering;

    fn randoms(rng: &mut Rng, len: usize) -> Vec<Self> {
        (0..len).map(|_| Self::random(rng)).collect()
    }
}

macro_rules! integers {
    ($($type:ident),*) => {$(
        impl Sample for $type {
            const EDGES: &[Self] = &[0, 1, !0, Self::MIN, Self::MIN + 1, Self::MAX - 1, Self::MAX];

            fn random(rng: &mut Rng) -> Self {
                rng.$type(..)
            }

            fn small(value: u8) -> Self {
                value.into()
            }

            fn add(a: Self::Sum, b: Self::Sum) -> Self::Sum {
                a.wrapping_add(b)
            }

            fn multiply(a: Self::Sum, b: Self::Sum) -> Self::Sum {
                a.wrapping_mul(b)
            }

            fn order(&self, other: &Self) -> Ordering {
                self.cmp(other)
            }
        }
    )*};
}

macro_rules! floats {
    ($($type:ident),*) => {$(
        impl Sample for $type {
            const EDGES: &[Self] = &[
                0.0, -0.0, Self::from_bits(1), -Self::from_bits(1), Self::MIN, Self::MAX,
                Self::INFINITY, Self::NEG_INFINITY, Self::NAN, -Self::NAN,
            ];

            fn random(rng: &mut Rng) -> Self {
                Self::from(rng.i16(-8000..8000)) / 8.0
            }

            fn small(value: u8) -> Self {
                value.into()
            }

            fn add(a: f64, b: f64) -> f64 {
                a + b
            }

            fn multiply(a: f64, b: f64) -> f64 {
                a * b
            }

            fn order(&self, other: &Self) -> Ordering {
                self.total_cmp(other)
            }
        }
    )*};
}

integers!(u32, i32, u64, i64);
floats!(f32, f64);

/// `None` if there are no values. The extremes skip NaN, unless there is nothing else.
pub fn stats_of<T: Sample>(values: &[T]) -> Option<Stats<T>> {
    let first = *values.first()?;
    let wide = || values.iter().map(|&value| T::Sum::from(value));
    let ordered = || values.iter().copied().filter(|value| value.partial_cmp(value).is_some());
    Some(Stats {
        count: values.len() as u64,
        sum: wide().fold(Default::default(), T::add),
        sum_sq: wide().map(|value| T::multiply(value, value)).fold(Default::default(), T::add),
        min: ordered().min_by(T::order).unwrap_or(first),
        max: ordered().max_by(T::order).unwrap_or(first),
    })
}

/// In this form all NaNs are equal, and the two zeros are not.
pub fn printed(value: impl Debug) -> String {
    format!("{value:?}")
}
