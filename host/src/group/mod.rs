//! Statistics by key.

use std::marker::PhantomData;

use bytemuck::Pod;
use interwarp_gpu::__private::Access;
use interwarp_gpu::group::AggregatorView;
pub use interwarp_gpu::group::Stats;
use interwarp_gpu::{Number, Output, View};
use interwarp_kernels::group::{aggregate, groups};

use crate::buffer::{absent, optional};
use crate::completion::Report;
use crate::error::check_len;
use crate::table::{self, Table};
use crate::{Buffer, Completion, Device, Input, Result, Stream};

/// The statistics of `values` for each distinct key. Keys are `Pod` types of 4
/// or 8 bytes, compared by their bits. Memory follows the number of groups.
///
/// ```
/// let device = interwarp::Device::simulated();
/// let groups = interwarp::group_by(&device, &[7u32, 7, 7], &[1i32, 2, -6])?;
/// assert_eq!(groups.keys(), [7]);
/// assert_eq!((groups.stats()[0].sum, groups.stats()[0].min), (-3, -6));
/// # Ok::<(), interwarp::Error>(())
/// ```
pub fn group_by<K: Pod, V: Number>(
    device: &Device,
    keys: impl Input<K>,
    values: impl Input<V>,
) -> Result<Groups<K, V>> {
    let (keys, values) = (keys.locate(), values.locate());
    check_len("`values`", keys.len(), values.len())?;
    // A batch has no more rows than the table has room, so none is refused.
    let least_batch = if device.is_simulated() { 1 << 8 } else { 1 << 20 };
    let mut capacity = keys.len().min(2 * least_batch);
    let mut table = Aggregator::with_capacity(device, capacity)?;
    let mut done = 0;
    while done < keys.len() {
        let (known, left) = (table.len()?, keys.len() - done);
        if capacity - known < left.min(capacity / 2) {
            capacity = (2 * capacity).min(known + left);
            let (old_keys, old_stats) = table.export()?;
            drop(table);
            table = Aggregator::with_capacity(device, capacity)?;
            table.merge(&old_keys, &old_stats)?;
        }
        let batch = done..done + left.min(capacity - known);
        done = batch.end;
        table.add(keys.slice(batch.clone()), values.slice(batch))?;
    }
    table.groups()
}

/// Keys with their statistics, in no particular order. [`group_by`] has an example.
#[derive(Clone, Debug)]
pub struct Groups<K, V: Number> {
    keys: Vec<K>,
    stats: Vec<Stats<V>>,
}

impl<K: Pod, V: Number> Groups<K, V> {
    /// The distinct keys.
    pub fn keys(&self) -> &[K] {
        &self.keys
    }

    /// The statistics of each key, in the same order.
    pub fn stats(&self) -> &[Stats<V>] {
        &self.stats
    }

    /// Each key with its statistics.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (K, Stats<V>)> {
        self.keys.iter().copied().zip(self.stats.iter().copied())
    }
}

/// A table of [`Stats`] by key in device memory, with a fixed number of slots.
///
/// ```
/// use interwarp::{Aggregator, Device, Stats};
///
/// let mut table = Aggregator::<u32, u32>::with_capacity(&Device::simulated(), 10)?;
/// table.add(&[1, 1], &[10, 20])?;
/// table.merge(&[1], &[Stats::of(30)])?;
/// assert_eq!(table.groups()?.stats()[0].sum, 60);
/// # Ok::<(), interwarp::Error>(())
/// ```
#[derive(Debug)]
pub struct Aggregator<K, V> {
    table: Table,
    _entries: PhantomData<(K, V)>,
}

impl<K: Pod, V: Number> Aggregator<K, V> {
    /// An empty table that is half full, and so fast, with `capacity` keys.
    pub fn with_capacity(device: &Device, capacity: usize) -> Result<Self> {
        Self::with_slots(device, Table::slots_for(capacity)?)
    }

    /// An empty table with at least `slots` slots of 48 bytes.
    pub fn with_slots(device: &Device, slots: usize) -> Result<Self> {
        let table = Table::new(device, slots, AggregatorView::<K, V>::shape)?;
        Ok(Self { table, _entries: PhantomData })
    }

    /// The number of slots.
    pub fn slots(&self) -> usize {
        self.table.shape.slots()
    }

    /// The argument for a kernel. Copies of it may be in use on several streams at once.
    pub fn view(&mut self) -> AggregatorView<'_, K, V> {
        self.shared_view()
    }

    fn shared_view(&self) -> AggregatorView<'_, K, V> {
        // SAFETY: the words fit the shape, and no launch has them by another view.
        unsafe { AggregatorView::new(self.table.words.shared_atomic_view(), self.table.shape) }
    }

    /// The number of keys, once the queued work on it is done.
    pub fn len(&self) -> Result<usize> {
        self.table.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// Removes all keys.
    pub fn clear(&mut self) -> Result<()> {
        self.table.words.zero()
    }

    /// Counts each value under its key. If the slots run out,
    /// [`Error::TableFull`](crate::Error::TableFull) lists the rows left out.
    pub fn add(&mut self, keys: impl Input<K>, values: impl Input<V>) -> Result<()> {
        table::insert_and_wait(
            &self.table.device(),
            keys,
            values,
            |stream, keys, values, refused| self.add_async(stream, keys, values, refused),
        )
    }

    /// Queues an [`Self::add`]. `refused` gets 1 for each row left out, else 0.
    pub fn add_async(
        &mut self,
        stream: &Stream,
        keys: View<'_, K>,
        values: View<'_, V>,
        refused: Option<Output<'_, u8>>,
    ) -> Result<Completion<()>> {
        check_len("`values`", keys.len(), values.len())?;
        self.update(stream, keys, values, absent(), refused)
    }

    /// As [`Self::add`], with a partial record for each key.
    pub fn merge(&mut self, keys: impl Input<K>, partials: impl Input<Stats<V>>) -> Result<()> {
        table::insert_and_wait(
            &self.table.device(),
            keys,
            partials,
            |stream, keys, partials, refused| self.merge_async(stream, keys, partials, refused),
        )
    }

    /// Queues a [`Self::merge`]. `refused` gets 1 for each row left out, else 0.
    pub fn merge_async(
        &mut self,
        stream: &Stream,
        keys: View<'_, K>,
        partials: View<'_, Stats<V>>,
        refused: Option<Output<'_, u8>>,
    ) -> Result<Completion<()>> {
        check_len("`partials`", keys.len(), partials.len())?;
        self.update(stream, keys, absent(), partials, refused)
    }

    fn update(
        &mut self,
        stream: &Stream,
        keys: View<'_, K>,
        values: View<'_, V>,
        partials: View<'_, Stats<V>>,
        refused: Option<Output<'_, u8>>,
    ) -> Result<Completion<()>> {
        let refused = optional("`refused`", keys.len(), refused)?;
        let mut report = Report::new(stream)?;
        let args = (self.shared_view(), keys, values, partials, refused, report.view());
        Table::launch(stream, Access::Exclusive, keys.len(), aggregate, args)?;
        Ok(report.complete(|words| table::new_keys(words).map(drop)))
    }

    /// All keys with their statistics.
    pub fn groups(&self) -> Result<Groups<K, V>> {
        let (keys, stats) = self.export()?;
        Ok(Groups { keys: keys.to_vec()?, stats: stats.to_vec()? })
    }

    fn export(&self) -> Result<(Buffer<K>, Buffer<Stats<V>>)> {
        self.table.export_and_wait(|stream, keys, stats| self.groups_async(stream, keys, stats))
    }

    /// Queues a copy of all groups into the start of `keys` and `stats`. It
    /// completes with their number, or with an error if they do not fit.
    pub fn groups_async(
        &self,
        stream: &Stream,
        keys: Output<'_, K>,
        stats: Output<'_, Stats<V>>,
    ) -> Result<Completion<usize>> {
        check_len("`stats`", keys.len(), stats.len())?;
        let mut report = Report::new(stream)?;
        let args = (self.shared_view(), keys, stats, report.view());
        Table::launch(stream, Access::Read, self.slots(), groups, args)?;
        Ok(report.complete(table::exported))
    }
}
