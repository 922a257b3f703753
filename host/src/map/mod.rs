//! The owner of a hash map.

use std::marker::PhantomData;

use bytemuck::Pod;
use interwarp_gpu::__private::Access;
use interwarp_gpu::map::MapView;
use interwarp_gpu::{Output, View};
use interwarp_kernels::map::{map_export, map_get, map_insert};

use crate::buffer::optional;
use crate::completion::Report;
use crate::error::check_len;
use crate::table::{self, Table};
use crate::{Buffer, Completion, Device, Input, Result, Stream};

/// A hash map in device memory, with a fixed number of slots.
///
/// Keys and values are `Pod` types of 4 or 8 bytes, and any bits are legal.
/// Keys are compared by their bits. An insert never changes a value: among
/// duplicates in one batch, one wins, and which is not defined.
///
/// ```
/// use interwarp::{Device, HashMap};
///
/// let mut map = HashMap::<u32, f32>::with_capacity(&Device::simulated(), 100)?;
/// assert_eq!(map.insert(&[1, 2, 1], &[0.5, 1.5, 0.5])?.new_keys(), 2);
/// assert_eq!(map.get(&[2, 3])?, [Some(1.5), None]);
/// # Ok::<(), interwarp::Error>(())
/// ```
#[derive(Debug)]
pub struct HashMap<K, V> {
    table: Table,
    _entries: PhantomData<(K, V)>,
}

/// What a bulk insert did. [`HashMap`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Insertions {
    new_keys: usize,
}

impl Insertions {
    /// How many rows added a key. The other rows' keys were there already.
    pub fn new_keys(self) -> usize {
        self.new_keys
    }
}

impl<K: Pod, V: Pod> HashMap<K, V> {
    /// An empty map that is half full, and so fast, with `capacity` entries.
    pub fn with_capacity(device: &Device, capacity: usize) -> Result<Self> {
        Self::with_slots(device, Table::slots_for(capacity)?)
    }

    /// An empty map with at least `slots` slots, every one of which can be filled.
    /// A slot is 8 bytes if key and value are 4 bytes each, and otherwise 16.
    pub fn with_slots(device: &Device, slots: usize) -> Result<Self> {
        let table = Table::new(device, slots, MapView::<K, V>::shape)?;
        Ok(Self { table, _entries: PhantomData })
    }

    /// The number of slots. Two keys, the highest bit patterns, may be kept beside them.
    pub fn slots(&self) -> usize {
        self.table.shape.slots()
    }

    /// The device memory that it takes.
    pub fn bytes(&self) -> usize {
        8 * self.table.words.len()
    }

    /// The argument for a kernel. Copies of it may be in use on several streams at once.
    pub fn view(&mut self) -> MapView<'_, K, V> {
        self.shared_view()
    }

    fn shared_view(&self) -> MapView<'_, K, V> {
        // SAFETY: the words fit the shape, and no launch has them by another view.
        unsafe { MapView::new(self.table.words.shared_atomic_view(), self.table.shape) }
    }

    /// The number of entries, once the queued work on it is done.
    pub fn len(&self) -> Result<usize> {
        self.table.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// Removes all entries.
    pub fn clear(&mut self) -> Result<()> {
        self.table.words.zero()
    }

    /// Adds each key that is not there yet, with its value. If the slots run out,
    /// [`Error::TableFull`](crate::Error::TableFull) lists the rows left out.
    pub fn insert(&mut self, keys: impl Input<K>, values: impl Input<V>) -> Result<Insertions> {
        table::insert_and_wait(
            &self.table.device(),
            keys,
            values,
            |stream, keys, values, refused| self.insert_async(stream, keys, values, refused),
        )
    }

    /// Queues an [`Self::insert`]. `refused` gets 1 for each row left out, else 0.
    pub fn insert_async(
        &mut self,
        stream: &Stream,
        keys: View<'_, K>,
        values: View<'_, V>,
        refused: Option<Output<'_, u8>>,
    ) -> Result<Completion<Insertions>> {
        check_len("`values`", keys.len(), values.len())?;
        let refused = optional("`refused`", keys.len(), refused)?;
        let mut report = Report::new(stream)?;
        let args = (self.shared_view(), keys, values, refused, report.view());
        Table::launch(stream, Access::Exclusive, keys.len(), map_insert, args)?;
        Ok(report.complete(|words| table::new_keys(words).map(|new_keys| Insertions { new_keys })))
    }

    /// The value of each key, in the keys' order.
    pub fn get(&self, keys: impl Input<K>) -> Result<Vec<Option<V>>> {
        let device = self.table.device();
        keys.locate().on(&device, |keys| {
            let mut values = Buffer::zeroed(&device, keys.len())?;
            let mut found = Buffer::zeroed(&device, keys.len())?;
            self.get_async(&device.stream, keys, values.output(), Some(found.output()))?.wait()?;
            let rows = values.to_vec()?.into_iter().zip(found.to_vec()?);
            Ok(rows.map(|(value, found)| (found != 0).then_some(value)).collect())
        })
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
        let found = optional("`found`", keys.len(), found)?;
        let args = (self.shared_view(), keys, values, found);
        Table::launch(stream, Access::Read, keys.len(), map_get, args)?;
        Ok(Completion::known(stream, ()))
    }

    /// All entries, in no particular order.
    pub fn entries(&self) -> Result<Vec<(K, V)>> {
        let (keys, values) = self
            .table
            .export_and_wait(|stream, keys, values| self.entries_async(stream, keys, values))?;
        Ok(keys.to_vec()?.into_iter().zip(values.to_vec()?).collect())
    }

    /// Queues a copy of all entries into the start of `keys` and `values`. It
    /// completes with their number, or with an error if they do not fit.
    pub fn entries_async(
        &self,
        stream: &Stream,
        keys: Output<'_, K>,
        values: Output<'_, V>,
    ) -> Result<Completion<usize>> {
        check_len("`values`", keys.len(), values.len())?;
        let mut report = Report::new(stream)?;
        let args = (self.shared_view(), keys, values, report.view());
        Table::launch(stream, Access::Read, self.slots(), map_export, args)?;
        Ok(report.complete(table::exported))
    }
}
