//! Statistics by key.

mod aggregator;
mod columns;
mod groups;
mod plan;
mod sketch;
mod store;
mod update;

use bytemuck::Pod;
pub use interwarp_gpu::group::{Measures, Stats};

pub use self::aggregator::Aggregator;
pub use self::columns::{Columns, Value, Values};
pub use self::groups::{Groups, Measured};
use crate::input::Source;
use crate::{Device, Input, Result};

/// The `measures` of `values` for each distinct key, in one call of an [`Aggregator`].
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
    let (keys, values) = (keys.locate(), values.words());
    let mut table = Aggregator::new(device, measures)?;
    table.check_lengths(keys.len(), values.iter().map(|words| words.len()))?;
    // Rows on the host go up in batches, so they need not fit the device.
    let is_on_host = matches!(keys, Source::Host(_))
        || values.iter().any(|words| matches!(words, Source::Host(_)));
    let batch = match (is_on_host, device.is_simulated()) {
        (false, _) => usize::MAX,
        (true, false) => 1 << 26,
        (true, true) => 1 << 12,
    };
    for start in (0..keys.len()).step_by(batch) {
        table.add_rows(keys, &values, start..keys.len().min(start.saturating_add(batch)))?;
    }
    table.groups()
}
