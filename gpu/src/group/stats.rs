//! What can be known of a group.

use core::fmt;
use core::ops::{BitOr, BitOrAssign};

use bytemuck::{Pod, Zeroable};

use crate::Number;
use crate::number::Wide;

/// A set of statistics to compute. Each costs time and memory, so ask for those you need.
///
/// ```
/// use interwarp_gpu::group::Measures;
/// let range = Measures::MIN | Measures::MAX;
/// assert!(Measures::ALL.contains(range) && !range.contains(Measures::MEAN));
/// assert_eq!(format!("{range:?}"), "MIN | MAX");
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Measures(u8);

impl Measures {
    /// None, for the distinct keys or the group numbers alone. It is the default.
    pub const NONE: Self = Self(0);
    /// The number of rows.
    pub const COUNT: Self = Self(1);
    /// The sum.
    pub const SUM: Self = Self(2);
    /// The sum of the squares.
    pub const SUM_SQ: Self = Self(4);
    /// The least value.
    pub const MIN: Self = Self(8);
    /// The greatest value.
    pub const MAX: Self = Self(16);
    /// The mean, with the count and the sum.
    pub const MEAN: Self = Self(32 | Self::COUNT.0 | Self::SUM.0);
    /// The sample variance, with the mean and the sum of squares.
    pub const VARIANCE: Self = Self(64 | Self::MEAN.0 | Self::SUM_SQ.0);
    /// The five fields of [`Stats`].
    pub const STATS: Self = Self(31);
    /// All seven of these. It will not grow.
    pub const ALL: Self = Self(127);

    /// Whether it has all of `other`.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Those of both, like `|`, but also in constants.
    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOr for Measures {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.union(other)
    }
}

impl BitOrAssign for Measures {
    fn bitor_assign(&mut self, other: Self) {
        *self = self.union(other);
    }
}

impl fmt::Debug for Measures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: [&str; 7] = ["COUNT", "SUM", "SUM_SQ", "MIN", "MAX", "MEAN", "VARIANCE"];
        let mut names = NAMES.iter().zip(0..).filter(|(_, bit)| self.0 >> bit & 1 != 0);
        f.write_str(names.next().map_or("NONE", |(name, _)| name))?;
        names.try_for_each(|(name, _)| write!(f, " | {name}"))
    }
}

/// The statistics of some values, or by default of none. Its five fields are final.
///
/// Integer sums wrap at 64 bits. A NaN makes both sums NaN; `min` and `max` skip
/// it unless there is nothing else, and put negative zero below zero. To merge means and
/// variances, use a [`Partial`](super::Partial).
///
/// ```
/// use interwarp_gpu::group::Stats;
/// let stats = Stats::of(3u32).merged(Stats::of(4));
/// assert_eq!(stats, Stats { count: 2, sum: 7, sum_sq: 25, min: 3, max: 4 });
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Stats<V: Number> {
    /// How many values there are.
    pub count: u64,
    /// Their sum.
    pub sum: V::Sum,
    /// The sum of their squares.
    pub sum_sq: V::Sum,
    /// The least.
    pub min: V,
    /// The greatest.
    pub max: V,
}

// SAFETY: every field is a number.
unsafe impl<V: Number> Zeroable for Stats<V> {}
// SAFETY: three 8-byte numbers, then two of 4 or two of 8 bytes, leave no padding.
unsafe impl<V: Number> Pod for Stats<V> {}

impl<V: Number> Stats<V> {
    /// The statistics of one value.
    #[inline(always)]
    pub fn of(value: V) -> Self {
        let sum = V::Sum::from(value);
        Self { count: 1, sum, sum_sq: sum.squared(), min: value, max: value }
    }

    /// The statistics of both sets of values. One with a count of zero is ignored.
    #[inline(always)]
    #[must_use]
    pub fn merged(self, other: Self) -> Self {
        match (self.count, other.count) {
            (_, 0) => self,
            (0, _) => other,
            _ => Self {
                count: self.count.wrapping_add(other.count),
                sum: self.sum.plus(other.sum),
                sum_sq: self.sum_sq.plus(other.sum_sq),
                min: V::from_min_score(self.min.min_score().max(other.min.min_score())),
                max: V::from_max_score(self.max.max_score().max(other.max.max_score())),
            },
        }
    }
}
