//! The results of grouping, as columns in device memory.

use std::fmt;

use bytemuck::{Pod, Zeroable};
use interwarp_gpu::__private::group::Results;
use interwarp_gpu::Output;

use super::{Columns, Measures, Stats, Value};
use crate::buffer::unwanted;
use crate::{Buffer, Device, Result};

/// The distinct keys and their statistics, in device columns. Row `n` of each is
/// the group with [number](super::Aggregator::numbers) `n`.
/// [`group_by`](super::group_by) has an example.
pub struct Groups<K, V: Columns> {
    keys: Buffer<K>,
    columns: V::Results,
    pub(super) measures: Vec<Measures>,
}

impl<K: Pod, V: Columns> Groups<K, V> {
    /// No element may be read before it is written.
    pub(super) unsafe fn uninit(
        device: &Device,
        measures: &[Measures],
        room: usize,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the reads.
        let (keys, columns) =
            unsafe { (Buffer::uninit(device, room)?, V::results(device, measures, room)?) };
        Ok(Self { keys, columns, measures: measures.to_vec() })
    }

    /// Those of each value column. The first has the keys.
    pub(super) fn outputs(&mut self) -> Vec<Results<'_>> {
        let mut outputs = V::outputs(&mut self.columns);
        outputs[0].keys = cast(Some(&mut self.keys));
        outputs
    }

    /// The length of each column.
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// Whether there are no groups.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// The distinct keys.
    pub fn keys(&self) -> &Buffer<K> {
        &self.keys
    }

    /// The [`Measured`] of the value column, a tuple with that of each, or with no
    /// column the counts.
    pub fn columns(&self) -> &V::Results {
        &self.columns
    }
}

impl<K: Pod, V: Value> Groups<K, V> {
    /// Copies each key and its [`Stats`] to the host. A field that was not measured is zero.
    pub fn to_vec(&self) -> Result<Vec<(K, Stats<V>)>> {
        fn fill<K, V: Value, T: Pod>(
            rows: &mut [(K, Stats<V>)],
            column: &Option<Buffer<T>>,
            field: fn(&mut Stats<V>) -> &mut T,
        ) -> Result<()> {
            let values = column.as_ref().map(Buffer::to_vec).transpose()?.unwrap_or_default();
            rows.iter_mut().zip(values).for_each(|((_, stats), value)| *field(stats) = value);
            Ok(())
        }
        let mut rows =
            Vec::from_iter(self.keys.to_vec()?.into_iter().map(|key| (key, Stats::zeroed())));
        fill(&mut rows, &self.columns.count, |stats| &mut stats.count)?;
        fill(&mut rows, &self.columns.sum, |stats| &mut stats.sum)?;
        fill(&mut rows, &self.columns.sum_sq, |stats| &mut stats.sum_sq)?;
        fill(&mut rows, &self.columns.min, |stats| &mut stats.min)?;
        fill(&mut rows, &self.columns.max, |stats| &mut stats.max)?;
        Ok(rows)
    }
}

impl<K: Pod> Groups<K, ()> {
    /// Copies each key and its count to the host.
    pub fn to_vec(&self) -> Result<Vec<(K, u64)>> {
        Ok(self.keys.to_vec()?.into_iter().zip(self.columns.to_vec()?).collect())
    }
}

impl<K, V: Columns> fmt::Debug for Groups<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Groups").field("keys", &self.keys).field("columns", &self.columns).finish()
    }
}

macro_rules! measured {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $measure:ident;)*) => {
        /// The statistics of one value column, with a row for each group. Each is `None`
        /// unless it is among the [`Measures`]. [`group_by`](super::group_by) has an example.
        #[derive(Debug)]
        pub struct Measured<V: Value> {
            $($name: Option<Buffer<$type>>,)*
        }

        pub(super) fn counts_only(counts: &mut Buffer<u64>) -> Results<'_> {
            Results { count: counts.output(), ..Results { keys: unwanted(), $($name: unwanted(),)* } }
        }

        impl<V: Value> Measured<V> {
            /// No element may be read before it is written.
            pub(super) unsafe fn uninit(device: &Device, measures: Measures, room: usize) -> Result<Self> {
                Ok(Self {$(
                    // SAFETY: the caller vouches for the reads.
                    $name: measures.contains(Measures::$measure).then(|| unsafe { Buffer::uninit(device, room) }).transpose()?,
                )*})
            }

            pub(super) fn outputs(&mut self) -> Results<'_> {
                Results { keys: unwanted(), $($name: cast(self.$name.as_mut()),)* }
            }

            $(
                $(#[$doc])*
                pub fn $name(&self) -> Option<&Buffer<$type>> {
                    self.$name.as_ref()
                }
            )*
        }
    };
}

measured! {
    /// The number of rows.
    count: u64 = COUNT;
    /// The sum. Integers wrap at 64 bits, and a NaN makes it NaN.
    sum: V::Sum = SUM;
    /// The sum of squares, likewise.
    sum_sq: V::Sum = SUM_SQ;
    /// The least value. It skips NaN unless there is nothing else, and `-0.0` is below `0.0`.
    min: V = MIN;
    /// The greatest value, likewise.
    max: V = MAX;
    /// The mean. That of integers is right even if their sum wraps. It is NaN if a merged
    /// [`Stats`] has left it unsure.
    mean: f64 = MEAN;
    /// The sample variance, which divides by one less than the count, to within a millionth.
    /// It is NaN for one row, or if a merged [`Stats`] has left it unsure.
    variance: f64 = VARIANCE;
}

/// The same bytes as words that are no larger than the elements.
pub(super) fn cast<T: Pod, Word: Pod>(buffer: Option<&mut Buffer<T>>) -> Output<'_, Word> {
    buffer.map_or(unwanted(), |buffer| {
        let len = buffer.len() * size_of::<T>() / size_of::<Word>();
        // SAFETY: they are the same bytes, and the library's buffers are aligned to 256.
        unsafe { Output::from_raw_parts(buffer.output().as_ptr().cast(), len) }
    })
}
