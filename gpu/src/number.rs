//! The numbers that can be summed and ranked.

use bytemuck::Pod;

use crate::atomic::Addable;

/// `u32`, `i32`, `u64`, `i64`, `f32` or `f64`.
///
/// ```
/// use interwarp_gpu::Number;
/// let total: <u32 as Number>::Sum = u64::from(u32::MAX) + 1;
/// ```
pub trait Number: Pod + PartialOrd + Default + core::fmt::Debug + Send + Sync + Ranked {
    /// The 64-bit type of the same kind, in which sums are kept. Integer sums wrap.
    type Sum: Number + Wide + From<Self>;
}

/// Seals [`Number`], and orders its values as unsigned integers.
pub trait Ranked: Pod + PartialOrd + Default + core::fmt::Debug {
    /// Tells the six types apart.
    const KIND: usize;
    /// Whether it is `f32` or `f64`.
    const IS_FLOAT: bool = Self::KIND % 3 == 2;
    /// The least and the greatest value. The ranks beyond theirs are NaNs.
    const ENDS: [Self; 2];
    /// The bits that a rank has.
    const RANKS: u64 = u64::MAX >> (64 - 8 * size_of::<Self>());

    /// The sum, which wraps for an integer.
    fn wrapping_plus(self, other: Self) -> Self;
    /// Grows with the value. Negative zero ranks below zero.
    fn rank(self) -> u64;
    /// The inverse of `rank`, on as many bits as the type has.
    fn from_rank(rank: u64) -> Self;

    /// A score whose largest over some values stands for their maximum. The
    /// score of no value is zero, as is that of NaN.
    #[inline(always)]
    fn max_score(self) -> u64 {
        if self.partial_cmp(&self).is_some() { self.rank() } else { 0 }
    }

    /// A score whose largest over some values stands for their minimum. The
    /// score of no value is zero, as is that of NaN.
    #[inline(always)]
    fn min_score(self) -> u64 {
        if self.partial_cmp(&self).is_some() { self.rank() ^ Self::RANKS } else { 0 }
    }

    /// The value that has this `max_score`.
    #[inline(always)]
    fn from_max_score(score: u64) -> Self {
        Self::from_rank(score)
    }

    /// The value that has this `min_score`.
    #[inline(always)]
    fn from_min_score(score: u64) -> Self {
        Self::from_rank(!score)
    }
}

/// Arithmetic on sums, which never panics.
pub trait Wide: Addable {
    /// The sum.
    fn plus(self, other: Self) -> Self;
    /// The square.
    fn squared(self) -> Self;
}

macro_rules! numbers {
    ($($kind:literal $type:ty => $sum:ty, $bits:ty, $plus:path, $least:ident..$greatest:ident, $flip:expr, $unflip:expr;)*) => {$(
        impl Number for $type {
            type Sum = $sum;
        }

        impl Ranked for $type {
            const KIND: usize = $kind;
            const ENDS: [Self; 2] = [Self::$least, Self::$greatest];

            #[inline(always)]
            fn wrapping_plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn rank(self) -> u64 {
                let flip: fn($bits) -> $bits = $flip;
                let bits: $bits = bytemuck::cast(self);
                (bits ^ flip(bits)).into()
            }

            #[inline(always)]
            fn from_rank(rank: u64) -> Self {
                let unflip: fn($bits) -> $bits = $unflip;
                bytemuck::cast(rank as $bits ^ unflip(rank as $bits))
            }
        }
    )*};
}

// Signed integers flip the sign bit. So do floats, and negative ones all other bits too.
numbers! {
    0 u32 => u64, u32, u32::wrapping_add, MIN..MAX, |_| 0, |_| 0;
    1 i32 => i64, u32, i32::wrapping_add, MIN..MAX, |_| 1 << 31, |_| 1 << 31;
    2 f32 => f64, u32, core::ops::Add::add, NEG_INFINITY..INFINITY,
        |x| 1 << 31 | (x >> 31).wrapping_neg(), |x| 1 << 31 | (!x >> 31).wrapping_neg();
    3 u64 => u64, u64, u64::wrapping_add, MIN..MAX, |_| 0, |_| 0;
    4 i64 => i64, u64, i64::wrapping_add, MIN..MAX, |_| 1 << 63, |_| 1 << 63;
    5 f64 => f64, u64, core::ops::Add::add, NEG_INFINITY..INFINITY,
        |x| 1 << 63 | (x >> 63).wrapping_neg(), |x| 1 << 63 | (!x >> 63).wrapping_neg();
}

macro_rules! wide {
    ($($type:ty: $plus:path, $times:path;)*) => {$(
        impl Wide for $type {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn squared(self) -> Self {
                $times(self, self)
            }
        }
    )*};
}

wide! {
    u64: u64::wrapping_add, u64::wrapping_mul;
    i64: i64::wrapping_add, i64::wrapping_mul;
    f64: core::ops::Add::add, core::ops::Mul::mul;
}
