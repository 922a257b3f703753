//! Statistics by key.

mod aggregator;
mod columns;
mod entries;
mod groups;
mod kernels;
mod measured;
mod once;
mod untyped;
mod update;
mod whole;

use bytemuck::Pod;
pub use interwarp_gpu::group::{Measures, Partial, Stats};

use self::aggregator::joined;
pub use self::aggregator::{Aggregator, Planning};
pub use self::columns::{Columns, Values};
pub use self::groups::Groups;
pub use self::measured::{Measured, Value};
use crate::column::Input;
use crate::runtime::{Buffer, Device, Result};

/// The `measures` of `values` for each distinct key. To add rows in several calls, use an
/// [`Aggregator`].
///
/// `values` is one column, or a tuple of columns with an array of measures.
///
/// ```
/// use interwarp::{Device, Measures, group_by};
///
/// let (shops, prices, amounts) = ([7u32, 7, 7], [1.0f32, 2.0, 6.0], [1i64, 2, -6]);
/// let measures = [Measures::MEAN | Measures::MAX, Measures::SUM];
/// let groups = group_by(&Device::simulated(), &shops, (&prices, &amounts), measures)?;
/// let (prices, amounts) = groups.columns();
/// assert_eq!(groups.keys().to_vec()?, [7]);
/// assert_eq!(prices.mean().unwrap().to_vec()?, [3.0]);
/// assert_eq!(amounts.sum().unwrap().to_vec()?, [-3]);
/// # Ok::<(), interwarp::Error>(())
/// ```
pub fn group_by<K: Pod, V: Columns>(
    device: &Device,
    keys: impl Input<K>,
    values: impl Values<V>,
    measures: V::Measures,
) -> Result<Groups<K, V>> {
    const { assert!(matches!(size_of::<K>(), 4 | 8), "keys are 4 or 8 bytes") };
    once::group(device, &joined("`values`", &keys, values.columns())?, &V::describe(measures))
}

/// Does a [`group_by`], and also gives each row the number of its group, which is that group's
/// row in the results.
///
/// ```
/// use interwarp::{Device, Measures, group_by_numbered};
///
/// let (shops, prices) = ([7u32, 3, 7], [1.0f32, 2.0, 6.0]);
/// let (groups, numbers) = group_by_numbered(&Device::simulated(), &shops, &prices, Measures::MAX)?;
/// let dearest = groups.columns().max().unwrap().to_vec()?;
/// let by_row = numbers.to_vec()?.into_iter().map(|number| dearest[number as usize]);
/// assert!(by_row.eq([6.0, 2.0, 6.0]));
/// # Ok::<(), interwarp::Error>(())
/// ```
pub fn group_by_numbered<K: Pod, V: Columns>(
    device: &Device,
    keys: impl Input<K>,
    values: impl Values<V>,
    measures: V::Measures,
) -> Result<(Groups<K, V>, Buffer<u32>)> {
    let keys = keys.locate();
    let table = Aggregator::of(device, keys, values, measures)?;
    Ok((table.groups()?, table.numbers(keys)?))
}

/// How often each distinct key occurs: [`group_by`] with no value column.
///
/// ```
/// let groups = interwarp::count_by(&interwarp::Device::simulated(), &[7u64, 7, 7])?;
/// assert_eq!(groups.to_vec()?, [(7, 3)]);
/// # Ok::<(), interwarp::Error>(())
/// ```
pub fn count_by<K: Pod>(device: &Device, keys: impl Input<K>) -> Result<Groups<K, ()>> {
    group_by(device, keys, (), ())
}
