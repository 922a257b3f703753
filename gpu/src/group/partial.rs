//! Statistics that can be merged with no loss.

use core::fmt;
use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable, cast};

use super::Stats;
use super::terms::Kind;
use super::totals::Totals;
use crate::Number;
use crate::item::to_bits;

/// The statistics of some values, or by default of none, in a form that merges with no loss.
///
/// The sums of a [`Stats`] wrap or round, and then no longer tell the mean or the variance.
/// A `Partial` carries enough for both. Use it to merge one table into another, or to gather
/// values in a thread before they go to a table. Its bytes may change from release to release,
/// so do not store them.
///
/// ```
/// use interwarp_gpu::group::Partial;
///
/// let seconds = [1e9 + 1.0, 1e9 + 2.0, 1e9 + 3.0].map(Partial::<f64>::of);
/// let all = seconds.into_iter().fold(Partial::default(), Partial::merged);
/// assert_eq!((all.stats().count, all.mean(), all.variance()), (3, 1e9 + 2.0, 1.0));
/// ```
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Partial<V: Number> {
    pub(super) totals: Totals,
    _values: PhantomData<V>,
}

// SAFETY: it is only its totals, which are integers.
unsafe impl<V: Number> Zeroable for Partial<V> {}
// SAFETY: as above.
unsafe impl<V: Number> Pod for Partial<V> {}

impl<V: Number> Partial<V> {
    const KIND: Kind = Kind::of::<V>();

    #[inline(always)]
    pub(super) fn new(totals: Totals) -> Self {
        Self { totals, _values: PhantomData }
    }

    /// The statistics of one value.
    #[inline(always)]
    pub fn of(value: V) -> Self {
        Self::new(Totals::of(Self::KIND, to_bits(value)))
    }

    /// The statistics of both sets of values.
    #[inline(always)]
    #[must_use]
    pub fn merged(self, other: Self) -> Self {
        Self::new(self.totals.merged(other.totals, Self::KIND))
    }

    /// The count, the two sums and the extremes. If it comes from a table, only those among
    /// the table's measures mean anything.
    #[inline(always)]
    pub fn stats(self) -> Stats<V> {
        let Totals { count, sum, sum_sq, min, max, .. } = self.totals;
        let (min, max) = (V::from_min_score(min), V::from_max_score(max));
        Stats { count, sum: cast(sum), sum_sq: cast(sum_sq), min, max }
    }

    /// The mean of the values. It is NaN if there are none, or if it cannot be vouched for.
    #[inline(always)]
    pub fn mean(self) -> f64 {
        self.totals.mean(Self::KIND)
    }

    /// The sample variance, which divides by one less than the count. It is NaN for fewer
    /// than two values, or if it cannot be vouched for to a millionth.
    #[inline(always)]
    pub fn variance(self) -> f64 {
        self.totals.variance(Self::KIND)
    }
}

impl<V: Number> fmt::Debug for Partial<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Partial")
            .field("stats", &self.stats())
            .field("mean", &self.mean())
            .field("variance", &self.variance())
            .finish()
    }
}
