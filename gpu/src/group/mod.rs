//! Statistics by key. Keys are claimed alone, and each statistic is a column
//! whose zero is its identity, so no update can be lost to a slot's first write.

use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use crate::atomic::{Addable, Atomic, Relaxed, Scope::Device};
use crate::item::{from_bits, to_bits};
use crate::kernel::Region;
use crate::map::slot::Format;
use crate::map::table::{Shape, Table};
use crate::map::{InsertError, check_size};
use crate::number::Wide;
use crate::{AtomicView, KernelArg, Number};

/// The statistics of some values.
///
/// Integer sums wrap at 64 bits. A NaN makes both sums NaN; `min` and `max` skip
/// it unless there is nothing else, and put negative zero below zero.
///
/// ```
/// use interwarp_gpu::group::Stats;
/// let stats = Stats::of(3u32).merged(Stats::of(4));
/// assert_eq!(stats, Stats { count: 2, sum: 7, sum_sq: 25, min: 3, max: 4 });
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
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

#[derive(Clone, Copy)]
enum Column {
    Count,
    Sum,
    SumSq,
    MinScore,
    MaxScore,
}

const COLUMNS: usize = Column::MaxScore as usize + 1;

/// A kernel's handle on the host's `Aggregator`, which keeps [`Stats`] by key.
///
/// Any thread may call it, converged or not. Every call is wait-free and
/// relaxed. A key's five statistics change one by one, so they agree with each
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
    table: Table<'a>,
    _entries: PhantomData<(K, V)>,
}

// SAFETY: the table is `repr(C)`, and its words are all that it reaches.
unsafe impl<K: Pod, V: Number> KernelArg for AggregatorView<'_, K, V> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.table.words.regions(visit);
    }
}

impl<'a, K: Pod, V: Number> AggregatorView<'a, K, V> {
    /// The shape with at least `slots` slots, or `None` if that is too large.
    #[doc(hidden)]
    pub fn shape(slots: usize) -> Option<Shape> {
        check_size::<K>();
        Shape::new(slots, Format::Key, 64 * COLUMNS)
    }

    /// # Safety
    ///
    /// `words` is aligned to 128 bytes, and as long as `shape` says.
    #[doc(hidden)]
    pub unsafe fn new(words: AtomicView<'a, u64>, shape: Shape) -> Self {
        Self { table: Table::new(words, shape), _entries: PhantomData }
    }

    #[inline(always)]
    fn cell<T: Addable>(self, column: Column, index: usize) -> Atomic<'a, T> {
        self.table.extra().cast().at(column as usize * self.indices() + index)
    }

    /// Counts one value under `key`.
    #[inline(always)]
    #[track_caller]
    pub fn add(self, key: K, value: V) -> Result<(), InsertError> {
        self.merge(key, Stats::of(value))
    }

    /// Counts a partial record under `key`. One with a count of zero is ignored.
    #[inline(always)]
    #[track_caller]
    pub fn merge(self, key: K, stats: Stats<V>) -> Result<(), InsertError> {
        if stats.count == 0 {
            return Ok(());
        }
        let index = self.table.claim(Format::Key, to_bits(key), 0)?.index;
        self.cell(Column::Count, index).fetch_add(stats.count, Relaxed, Device);
        self.cell(Column::Sum, index).fetch_add(stats.sum, Relaxed, Device);
        self.cell(Column::SumSq, index).fetch_add(stats.sum_sq, Relaxed, Device);
        self.cell(Column::MinScore, index).fetch_max(stats.min.min_score(), Relaxed, Device);
        self.cell(Column::MaxScore, index).fetch_max(stats.max.max_score(), Relaxed, Device);
        Ok(())
    }

    /// The statistics of `key` so far.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, key: K) -> Option<Stats<V>> {
        let (index, _) = self.table.find(Format::Key, to_bits(key))?;
        Some(self.stats_at(index))
    }

    #[inline(always)]
    fn stats_at(self, index: usize) -> Stats<V> {
        Stats {
            count: self.cell(Column::Count, index).load(Relaxed, Device),
            sum: self.cell(Column::Sum, index).load(Relaxed, Device),
            sum_sq: self.cell(Column::SumSq, index).load(Relaxed, Device),
            min: V::from_min_score(self.cell(Column::MinScore, index).load(Relaxed, Device)),
            max: V::from_max_score(self.cell(Column::MaxScore, index).load(Relaxed, Device)),
        }
    }

    /// One more than the highest index that [`Self::entry_at`] takes.
    #[doc(hidden)]
    #[inline(always)]
    pub fn indices(self) -> usize {
        self.table.indices(Format::Key)
    }

    /// The entry in one slot.
    #[doc(hidden)]
    #[inline(always)]
    pub fn entry_at(self, index: usize) -> Option<(K, Stats<V>)> {
        let (key, _) = self.table.entry_at(Format::Key, index)?;
        Some((from_bits(key), self.stats_at(index)))
    }
}
