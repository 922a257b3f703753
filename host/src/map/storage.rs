//! The memory of a map or a set, whatever its types, and how it grows.

use std::hash::{BuildHasher, RandomState};

use interwarp_gpu::__private::map::{Layout, Place, RawMap};
use interwarp_gpu::__private::{Access, Region};
use interwarp_gpu::{AtomicView, KernelArg, View};
use interwarp_kernels::map::{self as kernels, Frozen, Live, Slots, map_census, map_rehash};

use crate::completion::Report;
use crate::table::{self, Table};
use crate::{Completion, Device, Error, Result, Stream, Watchdog};

/// Evaluates `$body` with `$slots` as the type for the storage's kind of slot.
macro_rules! with_slots {
    ($storage:expr, $slots:ident => $body:expr) => {
        $crate::map::storage::with_slots!(@each $storage, $slots, $body, Packed Key Wide Tagged)
    };
    (@each $storage:expr, $slots:ident, $body:expr, $($format:ident)*) => {
        match $storage.layout.format {
            $(interwarp_gpu::__private::map::Format::$format => {
                type $slots = interwarp_kernels::map::$format;
                $body
            })*
        }
    };
}
pub(super) use with_slots;

#[derive(Debug)]
pub(super) struct Storage {
    pub table: Table,
    pub layout: Layout,
    /// The bytes of a key and of a value.
    pub sizes: [usize; 2],
    pub seed: u64,
    pub watchdog: Watchdog,
}

pub(super) struct Census {
    pub len: usize,
    /// The slots that hold a key, or did before a removal.
    pub used: usize,
}

impl Storage {
    pub fn new<K, V>(device: &Device, slots: usize, by_bits: bool) -> Result<Self> {
        const { assert!(size_of::<K>() != 0, "a key has at least one byte") };
        let layout = Layout::new(size_of::<K>(), size_of::<V>(), by_bits, Place::Global);
        // A run on the simulator must replay exactly.
        let seed = if device.is_simulated() { 0 } else { RandomState::new().hash_one(()) };
        let table = empty_table(device, layout, slots, seed)?;
        let sizes = [size_of::<K>(), size_of::<V>()];
        Ok(Self { table, layout, sizes, seed, watchdog: Watchdog::new(device)? })
    }

    pub fn device(&self) -> &Device {
        self.table.words.device()
    }

    pub fn slots(&self) -> usize {
        self.table.shape.slots()
    }

    /// How many slots may be used up before a waiting insert makes room.
    pub fn capacity(&self) -> usize {
        self.slots() / 4 * 3
    }

    pub fn raw(&self) -> RawMap<'_, AtomicView<'_, u64>> {
        raw(&self.table, &self.watchdog)
    }

    pub fn raw_frozen(&self) -> RawMap<'_, View<'_, u64>> {
        // SAFETY: the words fit the shape.
        unsafe { RawMap::new(self.table.words.view(), self.table.shape, self.watchdog.view()) }
    }

    pub fn live<S: Slots>(&self) -> Live<'_, S> {
        kernels::BulkMap::new(self.raw(), self.layout)
    }

    pub fn frozen<S: Slots>(&self) -> Frozen<'_, S> {
        kernels::BulkMap::new(self.raw_frozen(), self.layout)
    }

    /// Makes `completion` fail if an insert's wait has given up.
    pub fn watched<T>(&self, stream: &Stream, completion: Completion<T>) -> Completion<T> {
        let mut alarms = Vec::new();
        self.watchdog.view().regions(&mut |word| alarms.extend(stream.memory().demands(&word).1));
        completion.watching(alarms)
    }

    pub fn census(&self) -> Result<Census> {
        let stream = &self.device().stream;
        let mut report = Report::new(stream)?;
        Table::launch(stream, Access::Read, 1, map_census, (self.raw_frozen(), report.view()))?;
        report.complete(|[len, used, ..]| Ok(Census { len, used })).wait()
    }

    pub fn clear(&mut self) -> Result<()> {
        self.table.words.zero()?;
        self.watchdog.reset()
    }

    pub fn clear_async(&mut self, stream: &Stream) -> Result<Completion<()>> {
        let (address, bytes) = (self.table.words.allocation.address, 8 * self.table.words.len());
        let region = Region { address, bytes, access: Access::Exclusive };
        // SAFETY: all zero is the empty table, and `using` keeps other streams away.
        let zero = || unsafe { stream.zero(address, bytes) };
        stream.memory().using(stream.id(), false, &[region], zero)?;
        Ok(Completion::known(stream, ()))
    }

    pub fn clear_with_seed(&mut self, seed: u64) -> Result<()> {
        self.clear()?;
        (self.table.shape, self.seed) = (self.table.shape.seeded(seed), seed);
        Ok(())
    }

    /// Moves the entries to a new table. If that fails, the old one stays.
    pub fn rehash(&mut self, slots: usize, seed: u64) -> Result<()> {
        if slots == self.slots() && self.census()?.len == 0 {
            return self.clear_with_seed(seed);
        }
        let (stream, table) =
            (&self.device().stream, empty_table(self.device(), self.layout, slots, seed)?);
        let mut report = Report::new(stream)?;
        with_slots!(self, S => {
            let to = kernels::BulkMap::new(raw(&table, &self.watchdog), self.layout);
            let args = (to, self.frozen::<S>(), report.view());
            Table::launch(stream, Access::Exclusive, self.slots(), map_rehash, args)?;
        });
        self.watched(stream, report.complete(table::new_keys)).wait()?;
        (self.table, self.seed) = (table, seed);
        Ok(())
    }

    /// Makes room for `additional` new keys within the capacity. A rehash leaves the
    /// table at most half full with them, so many inserts come between two.
    pub fn make_room(&mut self, Census { len, used }: Census, additional: usize) -> Result<()> {
        if used.saturating_add(additional) <= self.capacity() {
            return Ok(());
        }
        let slots = Table::slots_for(len.saturating_add(additional))?;
        self.rehash(slots.max(self.slots()), self.seed)
    }

    pub fn shrink_to_fit(&mut self) -> Result<()> {
        let fitting =
            self.layout.shape(2 * self.census()?.len).map_or(usize::MAX, |shape| shape.slots());
        self.rehash(fitting.min(self.slots()), self.seed)
    }
}

fn empty_table(device: &Device, layout: Layout, slots: usize, seed: u64) -> Result<Table> {
    let allocate = || Table::new(device, slots, |slots| Some(layout.shape(slots)?.seeded(seed)));
    match allocate() {
        // The scratch memory only saves time.
        Err(Error::OutOfMemory { .. }) if device.scratch().bytes() != 0 => {
            device.scratch().release();
            allocate()
        }
        table => table,
    }
}

fn raw<'a>(table: &'a Table, watchdog: &'a Watchdog) -> RawMap<'a, AtomicView<'a, u64>> {
    // SAFETY: the words fit the shape, and no launch has them by another view.
    unsafe { RawMap::new(table.words.shared_atomic_view(), table.shape, watchdog.view()) }
}
