//! The owner of a map whose keys are compared by their bits.

use std::marker::PhantomData;
use std::time::Duration;

use bytemuck::Pod;
use interwarp_gpu::__private::FromParts;
use interwarp_gpu::__private::map::Mode;
use interwarp_gpu::map::{Bitwise, MapView, Outcome, ReadOnlyMapView};
use interwarp_gpu::{Output, View};

use super::insert::{InsertRequest, Insertions};
use super::kernels::kernels;
use super::results::{download_flags, download_zipped};
use super::untyped::UntypedMap;
use crate::column::{Column, Input, no_output};
use crate::engine::slots_for;
use crate::runtime::{Buffer, Compilation, Completion, Device, Result, Stream, check_len};

/// A hash map in device memory.
///
/// Keys and values are `Pod` types, and any bits are legal. Keys are compared by
/// their bits. An insert that waits grows and compacts the table as it goes. If that finds
/// no memory, the map keeps all that it had and some first rows, and the call can be
/// repeated. In a kernel, and in an `_async` call, the slots are fixed.
///
/// Among the rows of one batch that share a key, one wins, and which is not defined.
///
/// ```
/// use interwarp::{Device, HashMap};
///
/// let mut map = HashMap::<u32, f32>::with_capacity(&Device::simulated(), 0)?;
/// assert_eq!(map.insert(&[1, 2, 1], &[0.5, 1.5, 0.5])?.new_keys(), 2);
/// map.insert_or_assign(&[2], &[2.5])?;
/// assert_eq!(map.remove(&[1, 3])?, 1);
/// assert_eq!(map.get(&[1, 2])?, [None, Some(2.5)]);
/// # Ok::<(), interwarp::Error>(())
/// ```
#[derive(Debug)]
pub struct HashMap<K, V> {
    pub(super) untyped: UntypedMap,
    _entries: PhantomData<(K, V)>,
}

impl<K: Pod, V: Pod> HashMap<K, V> {
    /// An empty map that is half full, and so fast, with `capacity` keys.
    pub fn with_capacity(device: &Device, capacity: usize) -> Result<Self> {
        Self::with_slots(device, slots_for(capacity)?)
    }

    /// An empty map with at least `slots` slots. A kernel, or an `_async` call, can fill
    /// every one.
    pub fn with_slots(device: &Device, slots: usize) -> Result<Self> {
        const { assert!(size_of::<K>() != 0, "a key has at least one byte") };
        let untyped = UntypedMap::new(device, [size_of::<K>(), size_of::<V>()], true, slots)?;
        Ok(Self { untyped, _entries: PhantomData })
    }

    /// Starts to compile the kernels of all calls on such a map. [`Compilation`] has an example.
    pub fn precompile(device: &Device) -> Compilation {
        Compilation::start(device, kernels(device, [size_of::<K>(), size_of::<V>()]))
    }

    /// The number of slots. Two keys, the highest bit patterns, may be kept beside them.
    pub fn slots(&self) -> usize {
        self.untyped.table.slots()
    }

    /// The device memory that it takes.
    pub fn bytes(&self) -> usize {
        self.untyped.table.bytes()
    }

    /// The number of keys, once the queued work on it is done.
    pub fn len(&self) -> Result<usize> {
        Ok(self.untyped.table.census()?.len)
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// The slots that hold a key, or did before a removal. An insert is refused when all do.
    pub fn used_slots(&self) -> Result<usize> {
        Ok(self.untyped.table.census()?.used)
    }

    /// Removes all keys, frees the slots of removed ones, and ends any poisoning.
    pub fn clear(&mut self) -> Result<()> {
        self.untyped.clear()
    }

    /// Queues a [`Self::clear`] of a map that is not poisoned.
    pub fn clear_async(&mut self, stream: &Stream) -> Result<Completion<()>> {
        self.untyped.table.clear_async(stream)
    }

    /// What picks its hash function. It starts random, or as 0 on the simulator.
    pub fn seed(&self) -> u64 {
        self.untyped.table.seed()
    }

    /// Sets how long an insert may wait for another writer of its key in later launches. `None`
    /// is for ever. [`Watchdog`](crate::Watchdog) gives the default, and what happens past it.
    pub fn set_deadline(&mut self, deadline: Option<Duration>) {
        self.untyped.table.entries.watchdog.set_deadline(deadline);
    }

    /// Fails with [`Error::Deadline`](crate::Error::Deadline) if an insert has given up waiting.
    pub fn check(&self) -> Result<()> {
        self.untyped.table.entries.watchdog.check()
    }

    /// The argument for a kernel. Copies of it may be in use on several streams at once.
    pub fn view(&mut self) -> MapView<'_, K, V> {
        // SAFETY: the table was laid out for these types.
        unsafe { MapView::from_parts((self.untyped.raw(), Bitwise)) }
    }

    /// The argument for a kernel that only reads the map. Any number of launches and lookups may
    /// share it, and its lookups are faster.
    pub fn read_only_view(&self) -> ReadOnlyMapView<'_, K, V> {
        // SAFETY: the table was laid out for these types.
        unsafe { ReadOnlyMapView::from_parts((self.untyped.raw_frozen(), Bitwise)) }
    }

    /// Adds each key that is not there yet, with its value.
    pub fn insert(&mut self, keys: impl Input<K>, values: impl Input<V>) -> Result<Insertions> {
        self.untyped.insert(
            Column::of(&keys),
            Column::of(&values),
            InsertRequest::new(Mode::Insert),
        )
    }

    /// Adds each key that is not there yet, and says what became of each row. The one row of
    /// a key that is `New` gives the value.
    pub fn insert_each(
        &mut self,
        keys: impl Input<K>,
        values: impl Input<V>,
    ) -> Result<Vec<Outcome>> {
        self.insert_each_on_device(keys, values)?.to_vec()
    }

    /// Does an [`Self::insert_each`], and leaves the outcomes on the device.
    ///
    /// ```
    /// let device = interwarp::Device::simulated();
    /// let mut map = interwarp::HashMap::<u32, u32>::with_capacity(&device, 0)?;
    /// let outcomes = map.insert_each_on_device(&[1], &[10])?;
    /// assert_eq!(outcomes.to_vec()?, [interwarp::Outcome::New]);
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    pub fn insert_each_on_device(
        &mut self,
        keys: impl Input<K>,
        values: impl Input<V>,
    ) -> Result<Buffer<Outcome>> {
        self.untyped.insert_each(Column::of(&keys), Column::of(&values))
    }

    /// Queues a [`Self::insert`]. `outcomes` gets what became of each row, and the
    /// value of the one row that is `New` wins. If the slots run out, it completes
    /// with [`Error::TableFull`](crate::Error::TableFull), and the other rows are in.
    pub fn insert_async(
        &mut self,
        stream: &Stream,
        keys: View<'_, K>,
        values: View<'_, V>,
        outcomes: Option<Output<'_, Outcome>>,
    ) -> Result<Completion<Insertions>> {
        let columns = [keys.into(), values.into()];
        self.untyped.insert_async(stream, columns, InsertRequest::new(Mode::Insert), outcomes)
    }

    /// Gives each key its value, whether or not it is there.
    pub fn insert_or_assign(
        &mut self,
        keys: impl Input<K>,
        values: impl Input<V>,
    ) -> Result<Insertions> {
        self.untyped.insert(
            Column::of(&keys),
            Column::of(&values),
            InsertRequest::new(Mode::Assign),
        )
    }

    /// Queues a [`Self::insert_or_assign`], which reports as [`Self::insert_async`] does.
    /// Any row of a key may give the value, whichever is `New`.
    pub fn insert_or_assign_async(
        &mut self,
        stream: &Stream,
        keys: View<'_, K>,
        values: View<'_, V>,
        outcomes: Option<Output<'_, Outcome>>,
    ) -> Result<Completion<Insertions>> {
        let columns = [keys.into(), values.into()];
        self.untyped.insert_async(stream, columns, InsertRequest::new(Mode::Assign), outcomes)
    }

    /// Adds each key that is not there yet, and returns the value that each key then has.
    pub fn get_or_insert(&mut self, keys: impl Input<K>, values: impl Input<V>) -> Result<Vec<V>> {
        self.get_or_insert_on_device(keys, values)?.to_vec()
    }

    /// Does a [`Self::get_or_insert`], and leaves the values on the device.
    ///
    /// ```
    /// let device = interwarp::Device::simulated();
    /// let mut map = interwarp::HashMap::<u32, u32>::with_capacity(&device, 0)?;
    /// map.insert(&[1], &[10])?;
    /// assert_eq!(device.sum(&map.get_or_insert_on_device(&[1, 2], &[0, 20])?)?, 30);
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    pub fn get_or_insert_on_device(
        &mut self,
        keys: impl Input<K>,
        values: impl Input<V>,
    ) -> Result<Buffer<V>> {
        let (keys, values) = (Column::of(&keys), Column::of(&values));
        // SAFETY: they are returned only if the kernels have written them all.
        let mut stored = unsafe { Buffer::<V>::uninit(self.untyped.table.device(), keys.rows())? };
        let request =
            InsertRequest { stored: stored.output().into(), ..InsertRequest::new(Mode::Fetch) };
        self.untyped.insert(keys, values, request)?;
        Ok(stored)
    }

    /// Queues a [`Self::get_or_insert`], which reports as [`Self::insert_async`] does.
    /// A refused row leaves its element of `stored` as it was.
    pub fn get_or_insert_async(
        &mut self,
        stream: &Stream,
        keys: View<'_, K>,
        values: View<'_, V>,
        stored: Output<'_, V>,
        outcomes: Option<Output<'_, Outcome>>,
    ) -> Result<Completion<Insertions>> {
        check_len("`values`", keys.len(), values.len())?;
        check_len("`stored`", keys.len(), stored.len())?;
        let request = InsertRequest { stored: stored.into(), ..InsertRequest::new(Mode::Fetch) };
        self.untyped.insert_async(stream, [keys.into(), values.into()], request, outcomes)
    }

    /// The value of each key, in the keys' order.
    pub fn get(&self, keys: impl Input<K>) -> Result<Vec<Option<V>>> {
        let (values, found) = self.get_on_device(keys)?;
        download_zipped(&values, &found, |value, found| (found != 0).then_some(value))
    }

    /// Does a [`Self::get`], and leaves on the device a value and a flag for each key. The flag
    /// is 1 if the key is there. For an absent key it is 0, and so are all bits of the value.
    ///
    /// ```
    /// let device = interwarp::Device::simulated();
    /// let mut map = interwarp::HashMap::<u32, u32>::with_capacity(&device, 0)?;
    /// map.insert(&[1, 2], &[10, 20])?;
    /// let (values, found) = map.get_on_device(&[2, 3, 1])?;
    /// assert_eq!(device.sum(&values)?, 30);
    /// assert_eq!(found.to_vec()?, [1, 0, 1]);
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    pub fn get_on_device(&self, keys: impl Input<K>) -> Result<(Buffer<V>, Buffer<u8>)> {
        let keys = Column::of(&keys);
        // SAFETY: they are returned only if the kernels have written them all.
        let mut values = unsafe { Buffer::<V>::uninit(self.untyped.table.device(), keys.rows())? };
        let found = self.untyped.get(keys, values.output().into())?;
        Ok((values, found))
    }

    /// Queues a [`Self::get`]. An absent key leaves its element of `values` as it
    /// was. `found` gets 1 for each key that is present, else 0.
    pub fn get_async(
        &self,
        stream: &Stream,
        keys: View<'_, K>,
        values: Output<'_, V>,
        found: Option<Output<'_, u8>>,
    ) -> Result<Completion<()>> {
        check_len("`values`", keys.len(), values.len())?;
        self.untyped.get_async(stream, keys.into(), values.into(), found)
    }

    /// How many keys it takes before an insert that waits makes it grow: three quarters of the
    /// slots. Removed keys count, until it is compacted.
    pub fn capacity(&self) -> usize {
        self.untyped.table.capacity()
    }

    /// Grows or compacts it, unless `additional` new keys fit its capacity. If there is no
    /// memory for that, it stays as it was.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        self.untyped.table.reserve(additional)
    }

    /// Frees the slots of removed keys, and keeps the number of slots. For a moment it takes
    /// twice the memory.
    pub fn compact(&mut self) -> Result<()> {
        self.set_seed(self.seed())
    }

    /// Compacts it, and gives up slots until it is half full.
    pub fn shrink_to_fit(&mut self) -> Result<()> {
        self.untyped.table.shrink_to_fit()
    }

    /// Picks its hash function, and moves the keys to suit. It also compacts.
    pub fn set_seed(&mut self, seed: u64) -> Result<()> {
        self.untyped.table.set_seed(seed)
    }

    /// Whether each key is there, in the keys' order.
    pub fn contains(&self, keys: impl Input<K>) -> Result<Vec<bool>> {
        download_flags(&self.contains_on_device(keys)?)
    }

    /// Does a [`Self::contains`], and leaves on the device 1 for each key that is there, else 0.
    ///
    /// ```
    /// let device = interwarp::Device::simulated();
    /// let mut map = interwarp::HashMap::<u32, u32>::with_capacity(&device, 0)?;
    /// map.insert(&[1], &[10])?;
    /// assert_eq!(map.contains_on_device(&[1, 2])?.to_vec()?, [1, 0]);
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    pub fn contains_on_device(&self, keys: impl Input<K>) -> Result<Buffer<u8>> {
        self.untyped.get(Column::of(&keys), no_output())
    }

    /// Queues a [`Self::contains`]. `found` gets 1 for each key that is there, else 0.
    pub fn contains_async(
        &self,
        stream: &Stream,
        keys: View<'_, K>,
        found: Output<'_, u8>,
    ) -> Result<Completion<()>> {
        self.untyped.get_async(stream, keys.into(), no_output(), Some(found))
    }

    /// Removes the keys, and returns how many were there.
    pub fn remove(&mut self, keys: impl Input<K>) -> Result<usize> {
        self.untyped.remove(Column::of(&keys))
    }

    /// Queues a [`Self::remove`]. `removed` gets 1 for each row that removed its key, else 0.
    /// Of the rows with one key, at most one does.
    pub fn remove_async(
        &mut self,
        stream: &Stream,
        keys: View<'_, K>,
        removed: Option<Output<'_, u8>>,
    ) -> Result<Completion<usize>> {
        self.untyped.remove_async(stream, keys.into(), removed)
    }

    /// All entries, in no particular order.
    pub fn entries(&self) -> Result<Vec<(K, V)>> {
        let (keys, values) = self.entries_on_device()?;
        download_zipped(&keys, &values, |key, value| (key, value))
    }

    /// Does an [`Self::entries`], and leaves the keys and their values on the device.
    ///
    /// ```
    /// let device = interwarp::Device::simulated();
    /// let mut map = interwarp::HashMap::<u32, u32>::with_capacity(&device, 0)?;
    /// map.insert(&[1, 2], &[10, 20])?;
    /// let (keys, values) = map.entries_on_device()?;
    /// assert_eq!((device.sum(&keys)?, device.sum(&values)?), (3, 30));
    /// # Ok::<(), interwarp::Error>(())
    /// ```
    pub fn entries_on_device(&self) -> Result<(Buffer<K>, Buffer<V>)> {
        self.untyped.entries()
    }

    /// Queues a copy of all entries into the start of `keys` and `values`. It completes with
    /// their number, or with an error if they do not fit.
    pub fn entries_async(
        &self,
        stream: &Stream,
        keys: Output<'_, K>,
        values: Output<'_, V>,
    ) -> Result<Completion<usize>> {
        check_len("`values`", keys.len(), values.len())?;
        self.untyped.export(stream, keys.into(), values.into())
    }
}
