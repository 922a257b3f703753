//! The owner of a map whose keys are compared by their bits.

use std::marker::PhantomData;

use bytemuck::Pod;
use interwarp_gpu::__private::FromParts;
use interwarp_gpu::__private::map::Mode;
use interwarp_gpu::map::{Bitwise, MapView, Outcome};
use interwarp_gpu::{Output, View};

use super::Insertions;
use super::calls::{Batch, no_values};
use super::owner::{bitwise_calls, entry_calls, table_calls};
use super::storage::Storage;
use crate::error::check_len;
use crate::{Buffer, Completion, Input, Result, Stream};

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
    storage: Storage,
    _entries: PhantomData<(K, V)>,
}

impl<K: Pod, V: Pod> HashMap<K, V> {
    table_calls!(V, by_bits: true);
    bitwise_calls!();
    entry_calls!();

    /// The argument for a kernel. Copies of it may be in use on several streams at once.
    pub fn view(&mut self) -> MapView<'_, K, V> {
        // SAFETY: the storage was laid out for these types.
        unsafe { MapView::from_parts((self.storage.raw(), Bitwise)) }
    }

    /// Runs `work` on the rows in device memory.
    fn with_rows<T>(
        &mut self,
        mode: Mode,
        keys: impl Input<K>,
        values: impl Input<V>,
        work: impl FnOnce(&mut Storage, Batch<'_>) -> Result<T>,
    ) -> Result<T> {
        let (device, keys, values) =
            (self.storage.device().clone(), keys.locate(), values.locate());
        check_len("`values`", keys.len(), values.len())?;
        keys.on(&device, |keys| {
            values.on(&device, |values| work(&mut self.storage, Batch::new(mode, keys, values)))
        })
    }

    /// Adds each key that is not there yet, with its value.
    pub fn insert(&mut self, keys: impl Input<K>, values: impl Input<V>) -> Result<Insertions> {
        self.with_rows(Mode::Insert, keys, values, Storage::put_and_wait)
    }

    /// The same, and says what became of each row. The one row of a key that is `New` gives the value.
    pub fn insert_each(
        &mut self,
        keys: impl Input<K>,
        values: impl Input<V>,
    ) -> Result<Vec<Outcome>> {
        self.with_rows(Mode::Insert, keys, values, |storage, rows| {
            storage.outcomes_of(rows.keys, rows.values)
        })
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
        check_len("`values`", keys.len(), values.len())?;
        self.storage.put(stream, Batch::new(Mode::Insert, keys, values), outcomes)
    }

    /// Gives each key its value, whether or not it is there.
    pub fn insert_or_assign(
        &mut self,
        keys: impl Input<K>,
        values: impl Input<V>,
    ) -> Result<Insertions> {
        self.with_rows(Mode::Assign, keys, values, Storage::put_and_wait)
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
        check_len("`values`", keys.len(), values.len())?;
        self.storage.put(stream, Batch::new(Mode::Assign, keys, values), outcomes)
    }

    /// As [`Self::insert`], and returns the value that each key then has.
    pub fn get_or_insert(&mut self, keys: impl Input<K>, values: impl Input<V>) -> Result<Vec<V>> {
        self.with_rows(Mode::Fetch, keys, values, |storage, batch| {
            let mut stored = Buffer::<V>::zeroed(storage.device(), batch.keys.rows())?;
            storage.put_and_wait(Batch { stored: stored.output().into(), ..batch })?;
            stored.to_vec()
        })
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
        let batch = Batch { stored: stored.into(), ..Batch::new(Mode::Fetch, keys, values) };
        self.storage.put(stream, batch, outcomes)
    }

    /// The value of each key, in the keys' order.
    pub fn get(&self, keys: impl Input<K>) -> Result<Vec<Option<V>>> {
        let device = self.storage.device();
        keys.locate().on(device, |keys| {
            let mut values = Buffer::zeroed(device, keys.len())?;
            let mut found = Buffer::zeroed(device, keys.len())?;
            self.storage.provide_for_lookup(keys.len())?;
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
        self.storage.get(stream, keys.into(), values.into(), found)
    }
}
