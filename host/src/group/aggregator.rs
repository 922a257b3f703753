//! The typed face of an aggregator.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use interwarp_gpu::{Output, View};

use super::batches::Rows;
use super::groups::cast;
use super::store::{Store, before_scratch};
use super::update::Batch;
use super::{Columns, Groups, Measures, Partial, Stats, Value, Values};
use crate::buffer::optional;
use crate::error::check_len;
use crate::partition::{BulkPath, Payload};
use crate::{Buffer, Completion, Device, Error, Input, Result, Stream};

/// Statistics by key in device memory, gathered from any number of batches.
///
/// Keys are `Pod` types of 4 or 8 bytes, compared by their bits. `V` is the type
/// of the value column, a tuple of several, or `()` to count the rows alone. Calls that
/// wait grow the table as needed. For `_async` calls and inside a kernel, its slots are fixed.
///
/// ```
/// use interwarp::{Aggregator, Device, Measures};
///
/// let mut table = Aggregator::<u64, u32>::new(&Device::simulated(), Measures::SUM)?;
/// table.add(&[5, 9], &[10, 20])?;
/// table.add(&[9], &[30])?;
/// let number = table.numbers(&[9])?.to_vec()?[0] as usize;
/// let (key, stats) = table.groups()?.to_vec()?[number];
/// assert_eq!((key, stats.sum), (9, 50));
/// # Ok::<(), interwarp::Error>(())
/// ```
pub struct Aggregator<K, V> {
    store: Store,
    measures: Vec<Measures>,
    _entries: PhantomData<(K, V)>,
}

impl<K: Pod, V: Columns> Aggregator<K, V> {
    /// An empty table that keeps `measures`: one set, an array with a set for each column,
    /// or `()` if there is none.
    pub fn new(device: &Device, measures: V::Measures) -> Result<Self> {
        Self::with_capacity(device, 0, measures)
    }

    /// The same, with so many slots that `capacity` keys fill half of them.
    pub fn with_capacity(device: &Device, capacity: usize, measures: V::Measures) -> Result<Self> {
        const { assert!(matches!(size_of::<K>(), 4 | 8), "keys are 4 or 8 bytes") };
        let columns = V::describe(measures);
        let store = Store::new(device, capacity, size_of::<K>(), &columns)?;
        let measures = columns.into_iter().map(|(_, measures)| measures).collect();
        Ok(Self { store, measures, _entries: PhantomData })
    }

    /// The number of slots, every one of which can be filled.
    pub fn slots(&self) -> usize {
        self.store.slots()
    }

    /// Three quarters of the slots. A waiting call grows it if, by its estimate, the keys might
    /// pass that.
    pub fn capacity(&self) -> usize {
        self.store.capacity()
    }

    /// What picks its hash function. It starts random, or as 0 on the simulator.
    pub fn seed(&self) -> u64 {
        self.store.seed
    }

    /// Picks its hash function, and moves the groups to suit. They keep their numbers.
    /// For a moment it takes twice the memory, and if there is none, it stays as it was.
    pub fn set_seed(&mut self, seed: u64) -> Result<()> {
        self.store.set_seed(seed)
    }

    /// The device memory that it takes.
    pub fn bytes(&self) -> usize {
        self.store.bytes()
    }

    /// The argument for a kernel, or a tuple with one for each column. Copies may
    /// be in use on several streams at once.
    pub fn view(&mut self) -> V::Handles<'_, K> {
        V::handles(&self.store.columns_to_change())
    }

    /// The number of keys, once the queued work on it is done.
    pub fn len(&self) -> Result<usize> {
        self.store.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// Removes all keys, and keeps the slots.
    pub fn clear(&mut self) -> Result<()> {
        self.store.clear()
    }

    /// Grows, if need be, to be fast with `additional` more keys. If there is no
    /// memory for that, the table stays as it was.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        self.store.reserve(additional)
    }

    /// Counts each value under its key. Rows on the host go up in batches of 512 MB.
    ///
    /// # Errors
    ///
    /// If memory runs out when some rows are in already, [`Error::TableFull`] lists the
    /// others. Unequal lengths, or no memory at the start, leave the groups as they were.
    pub fn add(&mut self, keys: impl Input<K>, values: impl Values<V>) -> Result<()> {
        let keys = Rows::of(&keys);
        let values = values.rows();
        values.iter().try_for_each(|column| check_len("`values`", keys.len(), column.len()))?;
        self.store.add(keys, &values, |columns| Batch::Values(columns))
    }

    /// Queues an [`Self::add`] that does not grow the table. If the slots run out,
    /// it completes with [`Error::TableFull`]. `refused` gets 1 for each row left out, else 0.
    pub fn add_async(
        &mut self,
        stream: &Stream,
        keys: View<'_, K>,
        values: V::Views<'_>,
        refused: Option<Output<'_, u8>>,
    ) -> Result<Completion<()>> {
        let columns = V::payloads(values);
        columns.iter().try_for_each(|column| check_len("`values`", keys.len(), column.rows()))?;
        let refused = optional("`refused`", keys.len(), refused)?;
        self.store.update(stream, Payload::of(keys), Batch::Values(&columns), None, refused)
    }

    /// All keys with their statistics.
    pub fn groups(&self) -> Result<Groups<K, V>> {
        let (device, len) = (self.store.device(), self.len()?);
        // SAFETY: they are returned only if the export has filled them.
        let allocate = || unsafe { Groups::uninit(device, &self.measures, len) };
        let mut groups = before_scratch(device, allocate)?;
        check_len("the export", len, self.groups_async(&device.stream, &mut groups)?.wait()?)?;
        Ok(groups)
    }

    /// Columns of `room` zeros, for [`Self::groups_async`] to fill. Rows past the
    /// number of groups are left as they were, and count in [`Groups::len`].
    pub fn blank_groups(&self, room: usize) -> Result<Groups<K, V>> {
        // SAFETY: every element is written at once.
        let mut groups = unsafe { Groups::uninit(self.store.device(), &self.measures, room)? };
        groups.outputs().iter().try_for_each(|outputs| self.store.zero(outputs))?;
        Ok(groups)
    }

    /// Queues a copy of all groups into the start of the columns of `groups`. It
    /// completes with their number, or with an error if they do not fit.
    pub fn groups_async(
        &self,
        stream: &Stream,
        groups: &mut Groups<K, V>,
    ) -> Result<Completion<usize>> {
        if !self.measures.iter().zip(&groups.measures).all(|(kept, &wanted)| kept.contains(wanted))
        {
            let reason = "`groups` has a measure that this aggregator does not keep".to_owned();
            return Err(Error::InvalidLaunch { reason });
        }
        let room = groups.len();
        self.store.export(stream, &groups.outputs(), room)
    }

    /// The number of each key's group, which is its row in [`Self::groups`], or
    /// `u32::MAX` if it has none. A group keeps its number until [`Self::clear`].
    pub fn numbers(&self, keys: impl Input<K>) -> Result<Buffer<u32>> {
        self.store.numbers(Rows::of(&keys))
    }

    /// Queues a [`Self::numbers`].
    pub fn numbers_async(
        &self,
        stream: &Stream,
        keys: View<'_, K>,
        numbers: Output<'_, u32>,
    ) -> Result<Completion<()>> {
        check_len("`numbers`", keys.len(), numbers.len())?;
        self.store.look_up(stream, Payload::of(keys), numbers)
    }
}

impl<K: Pod, V: Columns> Aggregator<K, V> {
    /// A table of these rows. After an error there is none, so it matters not which went in.
    pub(super) fn of(
        device: &Device,
        keys: impl Input<K>,
        values: impl Values<V>,
        measures: V::Measures,
    ) -> Result<Self> {
        let mut table = Self::new(device, measures)?;
        table.store.is_disposable = true;
        table.add(keys, values).map(|()| table)
    }
}

impl<K: Pod, V: Value> Aggregator<K, V> {
    /// Each key and its statistics, for [`Self::merge_partials`] to take into another table.
    /// Row `n` of both is the group with [number](Self::numbers) `n`.
    pub fn partials(&self) -> Result<(Buffer<K>, Buffer<Partial<V>>)> {
        let (device, len) = (self.store.device(), self.len()?);
        // SAFETY: they are returned only if the export has filled them.
        let allocate =
            || unsafe { Ok((Buffer::uninit(device, len)?, Buffer::uninit(device, len)?)) };
        let (mut keys, mut partials) = before_scratch(device, allocate)?;
        self.store.export_totals(cast(Some(&mut keys)), cast(Some(&mut partials)))?;
        Ok((keys, partials))
    }

    /// Counts the values that each record stands for under its key, as if each had been added.
    /// Records from a table need it to keep this one's measures. If this table keeps counts, a
    /// record with a count of zero is ignored. It fails as [`Self::add`] does.
    ///
    /// ```
    /// use interwarp::{Aggregator, Device, Measures};
    ///
    /// let device = Device::simulated();
    /// let mut monday = Aggregator::<u32, f64>::new(&device, Measures::VARIANCE)?;
    /// let mut week = Aggregator::<u32, f64>::new(&device, Measures::VARIANCE)?;
    /// monday.add(&[7, 7], &[1e9 + 1.0, 1e9 + 2.0])?;
    /// week.add(&[7], &[1e9 + 3.0])?;
    ///
    /// let (keys, partials) = monday.partials()?;
    /// week.merge_partials(&keys, &partials)?;
    /// assert_eq!(week.groups()?.columns().variance().unwrap().to_vec()?, [1.0]);
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    pub fn merge_partials(
        &mut self,
        keys: impl Input<K>,
        partials: impl Input<Partial<V>>,
    ) -> Result<()> {
        self.merge_records(Rows::of(&keys), Rows::of(&partials))
    }

    /// Queues a [`Self::merge_partials`] that does not grow the table. It completes as
    /// [`Self::add_async`] does.
    pub fn merge_partials_async(
        &mut self,
        stream: &Stream,
        keys: View<'_, K>,
        partials: View<'_, Partial<V>>,
        refused: Option<Output<'_, u8>>,
    ) -> Result<Completion<()>> {
        self.merge_records_async(stream, keys, Payload::of(partials), refused)
    }

    /// Counts the values that each [`Stats`] stands for under its key. If the table keeps counts,
    /// a record with a count of zero is ignored. It fails as [`Self::add`] does.
    ///
    /// If a record's sums may have wrapped or lost too many digits, its group's mean or variance
    /// becomes NaN. [`Self::merge_partials`] has no such limit.
    pub fn merge(&mut self, keys: impl Input<K>, partials: impl Input<Stats<V>>) -> Result<()> {
        self.merge_records(Rows::of(&keys), Rows::of(&partials))
    }

    /// Queues a [`Self::merge`] that does not grow the table. It completes as
    /// [`Self::add_async`] does.
    pub fn merge_async(
        &mut self,
        stream: &Stream,
        keys: View<'_, K>,
        partials: View<'_, Stats<V>>,
        refused: Option<Output<'_, u8>>,
    ) -> Result<Completion<()>> {
        self.merge_records_async(stream, keys, Payload::of(partials), refused)
    }

    fn merge_records(&mut self, keys: Rows<'_>, records: Rows<'_>) -> Result<()> {
        check_len("`partials`", keys.len(), records.len())?;
        self.store.add(keys, &[records], |columns| Batch::Records(columns[0]))
    }

    fn merge_records_async(
        &mut self,
        stream: &Stream,
        keys: View<'_, K>,
        records: Payload<'_>,
        refused: Option<Output<'_, u8>>,
    ) -> Result<Completion<()>> {
        check_len("`partials`", keys.len(), records.rows())?;
        let refused = optional("`refused`", keys.len(), refused)?;
        self.store.update(stream, Payload::of(keys), Batch::Records(records), None, refused)
    }
}

/// Lets tests see and mislead an aggregator's plans.
pub trait Planning<K: Pod> {
    /// Makes the next estimates take `keys` for known ones.
    fn overlook(&mut self, keys: impl Input<K>) -> Result<()>;
    /// The way that a batch of `rows` rows in `groups` groups would go.
    fn path_for(&self, rows: usize, groups: usize) -> BulkPath;
}

impl<K: Pod, V> Planning<K> for Aggregator<K, V> {
    fn overlook(&mut self, keys: impl Input<K>) -> Result<()> {
        let (device, seed) = (self.store.device().clone(), self.store.keys().seed());
        let sketch = &mut self.store.sketch;
        keys.locate()
            .on(&device, |keys| sketch.distinct(&device, seed, Payload::of(keys)).map(drop))?;
        sketch.keep();
        Ok(())
    }

    fn path_for(&self, rows: usize, groups: usize) -> BulkPath {
        self.store.path_for(rows, groups)
    }
}

impl<K, V> fmt::Debug for Aggregator<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (slots, measures) = (self.store.slots(), &self.measures);
        f.debug_struct("Aggregator").field("slots", &slots).field("measures", measures).finish()
    }
}
