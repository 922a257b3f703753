//! The calls that the three owners share.

/// Defines the calls of every owner whose field `storage` has keys `K` and values `$value`.
macro_rules! table_calls {
    ($value:ty, by_bits: $by_bits:literal) => {
        /// An empty table that is half full, and so fast, with `capacity` keys.
        pub fn with_capacity(device: &$crate::Device, capacity: usize) -> $crate::Result<Self> {
            Self::with_slots(device, $crate::table::Table::slots_for(capacity)?)
        }

        /// An empty table with at least `slots` slots. A kernel, or an `_async` call,
        /// can fill every one.
        pub fn with_slots(device: &$crate::Device, slots: usize) -> $crate::Result<Self> {
            let storage = Storage::new::<K, $value>(device, slots, $by_bits)?;
            Ok(Self { storage, _entries: PhantomData })
        }

        /// The number of slots. Two keys, the highest bit patterns, may be kept beside them.
        pub fn slots(&self) -> usize {
            self.storage.slots()
        }

        /// The device memory that it takes.
        pub fn bytes(&self) -> usize {
            8 * self.storage.table.words.len()
        }

        /// The number of keys, once the queued work on it is done.
        pub fn len(&self) -> $crate::Result<usize> {
            Ok(self.storage.census()?.len)
        }

        /// Whether there are no keys.
        pub fn is_empty(&self) -> $crate::Result<bool> {
            Ok(self.len()? == 0)
        }

        /// The slots that hold a key, or did before a removal. An insert is refused when
        /// all do.
        pub fn used_slots(&self) -> $crate::Result<usize> {
            Ok(self.storage.census()?.used)
        }

        /// Queues a [`Self::clear`] of a table that is not poisoned.
        pub fn clear_async(
            &mut self,
            stream: &$crate::Stream,
        ) -> $crate::Result<$crate::Completion<()>> {
            self.storage.clear_async(stream)
        }

        /// Removes all keys, frees the slots of removed ones, and ends any poisoning.
        pub fn clear(&mut self) -> $crate::Result<()> {
            self.storage.clear()
        }

        /// What picks its hash function. It starts random, or as 0 on the simulator.
        pub fn seed(&self) -> u64 {
            self.storage.seed
        }

        $crate::sync::watched! {
            /// An insert waits for another writer of its key.
            storage.watchdog
        }
    };
}

/// Defines the calls of the owners that compare keys by their bits, and so can
/// look them up and move them. One that finds no memory leaves the table as it was.
macro_rules! bitwise_calls {
    () => {
        /// How many keys it takes before a waiting insert makes it grow: three quarters
        /// of the slots. Removed keys count, until it is compacted.
        pub fn capacity(&self) -> usize {
            self.storage.capacity()
        }

        /// Grows or compacts it, unless `additional` new keys fit its capacity. If there
        /// is no memory for that, it stays as it was.
        pub fn reserve(&mut self, additional: usize) -> $crate::Result<()> {
            self.storage.make_room(self.storage.census()?, additional)
        }

        /// Frees the slots of removed keys, and keeps the number of slots. For a moment
        /// it takes twice the memory.
        pub fn compact(&mut self) -> $crate::Result<()> {
            self.set_seed(self.seed())
        }

        /// Compacts it, and gives up slots until it is half full.
        pub fn shrink_to_fit(&mut self) -> $crate::Result<()> {
            self.storage.shrink_to_fit()
        }

        /// Picks its hash function, and moves the keys to suit. It also compacts.
        pub fn set_seed(&mut self, seed: u64) -> $crate::Result<()> {
            self.storage.rehash(self.slots(), seed)
        }

        /// Whether each key is there, in the keys' order.
        pub fn contains(&self, keys: impl $crate::Input<K>) -> $crate::Result<Vec<bool>> {
            self.storage.contains(keys)
        }

        /// Queues a [`Self::contains`]. `found` gets 1 for each key that is there, else 0.
        pub fn contains_async(
            &self,
            stream: &$crate::Stream,
            keys: View<'_, K>,
            found: Output<'_, u8>,
        ) -> $crate::Result<$crate::Completion<()>> {
            self.storage.get(stream, keys.into(), no_values(), Some(found))
        }

        /// Removes the keys, and returns how many were there.
        pub fn remove(&mut self, keys: impl $crate::Input<K>) -> $crate::Result<usize> {
            let device = self.storage.device().clone();
            keys.locate().on(&device, |keys| self.remove_async(&device.stream, keys, None)?.wait())
        }

        /// Queues a [`Self::remove`]. `removed` gets 1 for each row that removed its key,
        /// else 0. Of the rows with one key, at most one does.
        pub fn remove_async(
            &mut self,
            stream: &$crate::Stream,
            keys: View<'_, K>,
            removed: Option<Output<'_, u8>>,
        ) -> $crate::Result<$crate::Completion<usize>> {
            self.storage.remove(stream, keys.into(), removed)
        }
    };
}

/// Defines the export of every owner with keys `K` and values `V`.
macro_rules! entry_calls {
    () => {
        /// All entries, in no particular order.
        pub fn entries(&self) -> $crate::Result<Vec<(K, V)>> {
            self.storage.entries()
        }

        /// Queues a copy of all entries into the start of `keys` and `values`. It
        /// completes with their number, or with an error if they do not fit.
        pub fn entries_async(
            &self,
            stream: &$crate::Stream,
            keys: Output<'_, K>,
            values: Output<'_, V>,
        ) -> $crate::Result<$crate::Completion<usize>> {
            $crate::error::check_len("`values`", keys.len(), values.len())?;
            self.storage.export(stream, keys.into(), values.into())
        }
    };
}

pub(super) use {bitwise_calls, entry_calls, table_calls};
