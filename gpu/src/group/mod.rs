//! Statistics by key. Keys are claimed alone, and each running total is an array
//! whose zero is its identity, so no update can be lost to a slot's first write.

pub(crate) mod bulk;
mod cache;
mod claim;
mod column;
mod direct;
mod gather;
mod lanes;
mod moments;
mod partial;
mod powers;
mod results;
mod spread;
mod stats;
mod survey;
mod terms;
mod totals;
mod whole;

use core::marker::PhantomData;

use bytemuck::Pod;

use self::column::ValueColumn;
pub use self::partial::Partial;
pub use self::stats::{Measures, Stats};
use self::terms::{Kind, NoMoments, Term};
use self::totals::Totals;
use crate::__private::FromParts;
use crate::item::to_bits;
use crate::kernel::Region;
use crate::map::{InsertError, check_size};
use crate::{KernelArg, Number};

/// A kernel's handle on one value column of the host's `Aggregator`, which keeps
/// the [`Measures`] that the host chose. With `V` as `()`, it only counts.
///
/// Any thread may call it, converged or not. Every call is wait-free and
/// relaxed. A key's statistics change one by one, so they agree with each
/// other once the updates have finished. Float sums depend on their order.
///
/// ```
/// use interwarp_gpu::{group::AggregatorView, map::InsertError};
/// fn record(table: AggregatorView<'_, u32, f32>, station: u32, celsius: f32) -> Result<(), InsertError> {
///     table.add(station, celsius)
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct AggregatorView<'a, K, V> {
    column: ValueColumn<'a>,
    _entries: PhantomData<(K, V)>,
}

// SAFETY: the column is all that it holds.
unsafe impl<K: Pod, V: Pod> KernelArg for AggregatorView<'_, K, V> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.column.regions(visit);
    }
}

impl<'a, K: Pod, V> FromParts for AggregatorView<'a, K, V> {
    /// It holds values of type `V`, or only counts if that is `()`.
    type Parts = ValueColumn<'a>;

    unsafe fn from_parts(column: ValueColumn<'a>) -> Self {
        check_size::<K>();
        Self { column, _entries: PhantomData }
    }
}

impl<K: Pod> AggregatorView<'_, K, ()> {
    /// Counts one row under `key`.
    #[inline(always)]
    #[track_caller]
    #[allow(clippy::should_implement_trait, reason = "it is named as with a value")]
    pub fn add(self, key: K) -> Result<(), InsertError> {
        let index = self.column.keys.claim(to_bits(key))?;
        self.column.assuming::<NoMoments>().update(Some(index), |_| 1);
        Ok(())
    }

    /// The rows of `key` so far.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, key: K) -> Option<u64> {
        Some(self.column.total(Term::Count, self.column.keys.find(to_bits(key))?))
    }
}

impl<'a, K: Pod, V: Number> AggregatorView<'a, K, V> {
    /// The column, with a kind that the compiler can see.
    #[inline(always)]
    fn column(self) -> ValueColumn<'a> {
        let mut column = self.column;
        column.terms.kind = Kind::of::<V>();
        column
    }

    /// Counts one value under `key`.
    #[inline(always)]
    #[track_caller]
    pub fn add(self, key: K, value: V) -> Result<(), InsertError> {
        self.column().add(self.column.keys.claim(to_bits(key))?, to_bits(value));
        Ok(())
    }

    /// Counts the values that `stats` stands for under `key`. If the table keeps counts, a record
    /// with a count of zero is ignored.
    ///
    /// If the record's sums may have wrapped or lost too many digits, the group's mean or
    /// variance becomes NaN. [`Self::merge_partial`] has no such limit.
    #[inline(always)]
    #[track_caller]
    pub fn merge(self, key: K, stats: Stats<V>) -> Result<(), InsertError> {
        let Stats { count, sum, sum_sq, min, max } = stats;
        let fields = [count, to_bits(sum), to_bits(sum_sq), to_bits(min), to_bits(max)];
        self.merge_partial(key, Partial::new(Totals::of_stats(Kind::of::<V>(), fields)))
    }

    /// Counts the values that `partial` stands for under `key`, as if each had been added.
    /// If the table keeps counts, a record with a count of zero is ignored.
    #[inline(always)]
    #[track_caller]
    pub fn merge_partial(self, key: K, partial: Partial<V>) -> Result<(), InsertError> {
        let (column, totals) = (self.column(), partial.totals);
        if !column.skips(totals.count) {
            let index = column.keys.claim(to_bits(key))?;
            if column.terms.has_moments() {
                column.merge_moments(index, totals);
            } else {
                column.update(Some(index), |term| totals.get(term));
            }
        }
        Ok(())
    }

    /// The statistics of `key` so far. Only those among the measures mean anything.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, key: K) -> Option<Stats<V>> {
        let column = self.column();
        let index = column.keys.find(to_bits(key))?;
        Some(Partial::new(Totals::plain(|term| column.total(term, index))).stats())
    }
}
