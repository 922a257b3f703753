//! The types of value, and the statistics of one column of them.

use bytemuck::Pod;
use interwarp_gpu::__private::group::Results;
use interwarp_gpu::group::Measures;
use interwarp_gpu::{Number, Output};

use crate::runtime::{Buffer, Device, Result, unwanted};

/// The type of one value column: `u32`, `i32`, `u64`, `i64`, `f32` or `f64`. It is sealed.
///
/// ```
/// use interwarp::{Device, Groups, Measures, Result, Value, group_by};
/// fn totals<V: Value>(device: &Device, keys: &[u32], values: &[V]) -> Result<Groups<u32, V>> {
///     group_by(device, keys, values, Measures::SUM)
/// }
/// ```
pub trait Value: Number {}

impl Value for u32 {}
impl Value for i32 {}
impl Value for u64 {}
impl Value for i64 {}
impl Value for f32 {}
impl Value for f64 {}

/// The statistics of one value column, with a row for each group. Each is `None`
/// unless it is among the [`Measures`]. [`group_by`](crate::group_by) has an example.
#[derive(Debug)]
pub struct Measured<V: Value> {
    count: Option<Buffer<u64>>,
    sum: Option<Buffer<V::Sum>>,
    sum_sq: Option<Buffer<V::Sum>>,
    min: Option<Buffer<V>>,
    max: Option<Buffer<V>>,
    mean: Option<Buffer<f64>>,
    variance: Option<Buffer<f64>>,
}

impl<V: Value> Measured<V> {
    /// The number of rows.
    pub fn count(&self) -> Option<&Buffer<u64>> {
        self.count.as_ref()
    }

    /// The sum. Integers wrap at 64 bits, and a NaN makes it NaN.
    pub fn sum(&self) -> Option<&Buffer<V::Sum>> {
        self.sum.as_ref()
    }

    /// The sum of squares. Integers wrap at 64 bits, and a NaN makes it NaN.
    pub fn sum_sq(&self) -> Option<&Buffer<V::Sum>> {
        self.sum_sq.as_ref()
    }

    /// The least value. It skips NaN unless there is nothing else, and `-0.0` is below `0.0`.
    pub fn min(&self) -> Option<&Buffer<V>> {
        self.min.as_ref()
    }

    /// The greatest value. It skips NaN unless there is nothing else, and `0.0` is above `-0.0`.
    pub fn max(&self) -> Option<&Buffer<V>> {
        self.max.as_ref()
    }

    /// The mean. That of integers is right even if their sum wraps. It is NaN if a merged
    /// [`Stats`](crate::Stats) has left it unsure.
    pub fn mean(&self) -> Option<&Buffer<f64>> {
        self.mean.as_ref()
    }

    /// The sample variance, which divides by one less than the count, to within a millionth.
    /// It is NaN for one row, or if a merged [`Stats`](crate::Stats) has left it unsure.
    pub fn variance(&self) -> Option<&Buffer<f64>> {
        self.variance.as_ref()
    }

    /// No element may be read before it is written.
    pub(super) unsafe fn uninit(device: &Device, measures: Measures, room: usize) -> Result<Self> {
        macro_rules! column {
            ($measure:ident) => {
                match measures.contains(Measures::$measure) {
                    // SAFETY: the caller vouches for the reads.
                    true => Some(unsafe { Buffer::uninit(device, room)? }),
                    false => None,
                }
            };
        }
        Ok(Self {
            count: column!(COUNT),
            sum: column!(SUM),
            sum_sq: column!(SUM_SQ),
            min: column!(MIN),
            max: column!(MAX),
            mean: column!(MEAN),
            variance: column!(VARIANCE),
        })
    }

    pub(super) fn truncate(&mut self, len: usize) {
        let Self { count, sum, sum_sq, min, max, mean, variance } = self;
        count.iter_mut().for_each(|column| column.truncate(len));
        sum.iter_mut().chain(sum_sq).for_each(|column| column.truncate(len));
        min.iter_mut().chain(max).for_each(|column| column.truncate(len));
        mean.iter_mut().chain(variance).for_each(|column| column.truncate(len));
    }

    pub(super) fn outputs(&mut self) -> Results<'_> {
        Results {
            keys: unwanted(),
            count: cast(self.count.as_mut()),
            sum: cast(self.sum.as_mut()),
            sum_sq: cast(self.sum_sq.as_mut()),
            min: cast(self.min.as_mut()),
            max: cast(self.max.as_mut()),
            mean: cast(self.mean.as_mut()),
            variance: cast(self.variance.as_mut()),
        }
    }
}

/// Where the results go if they are only `counts`.
pub(super) fn counts_only(counts: &mut Buffer<u64>) -> Results<'_> {
    let (words, totals, floats) = (unwanted(), unwanted(), unwanted());
    Results {
        keys: words,
        count: counts.output(),
        sum: totals,
        sum_sq: totals,
        min: words,
        max: words,
        mean: floats,
        variance: floats,
    }
}

/// A buffer's bytes as elements of another type, or no output if there is no buffer.
pub(super) fn cast<T: Pod, Word: Pod>(buffer: Option<&mut Buffer<T>>) -> Output<'_, Word> {
    buffer.map_or(unwanted(), |buffer| {
        let len = buffer.len() * size_of::<T>() / size_of::<Word>();
        // SAFETY: they are the same bytes, and the library's buffers are aligned to 256.
        unsafe { Output::from_raw_parts(buffer.output().as_ptr().cast(), len) }
    })
}
