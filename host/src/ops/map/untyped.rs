//! A map that knows only the sizes of its keys and values. The three owners are typed skins on it.

use bytemuck::Pod;
use interwarp_gpu::__private::map::{Layout, Mode, Place, RawMap};
use interwarp_gpu::map::Outcome;
use interwarp_gpu::{AtomicView, Output, View};
use interwarp_kernels::map::{map_export, map_remove};

use super::entries::{MapEntries, MapTable, with_slots};
use super::insert::{InsertRequest, Insertions, insert_async, insert_piece};
use super::kernels::kernels;
use super::lookup::look_up;
use crate::column::{Column, InputColumn, OutputColumn, each_batch};
use crate::engine::{Adding, RawTable, exported, fill, new_seed};
use crate::ops::sync::Watchdog;
use crate::runtime::{
    Buffer, Completion, Device, LaunchOptions, Report, Result, Stream, check_len, optional,
};

#[derive(Debug)]
pub(super) struct UntypedMap {
    pub table: MapTable,
}

impl UntypedMap {
    /// `sizes` are the bytes of a key and of a value. Keys are compared `by_bits`, or by kernels.
    pub fn new(device: &Device, sizes: [usize; 2], by_bits: bool, slots: usize) -> Result<Self> {
        let layout = Layout::new(sizes[0], sizes[1], by_bits, Place::Global);
        let entries = MapEntries { layout, sizes, watchdog: Watchdog::new(device)? };
        let table = RawTable::new(device, entries, slots, new_seed(device))?;
        device.stream.synchronize().map(|()| Self { table })
    }

    /// What a user's kernel takes.
    pub fn raw(&mut self) -> RawMap<'_, AtomicView<'_, u64>> {
        self.table.expect_anything();
        self.table.entries.raw(self.table.memory())
    }

    /// What a user's kernel that only reads takes.
    pub fn raw_frozen(&self) -> RawMap<'_, View<'_, u64>> {
        self.table.entries.raw_frozen(self.table.memory())
    }

    pub fn clear(&mut self) -> Result<()> {
        self.clear_with_seed(self.table.seed())
    }

    pub fn clear_with_seed(&mut self, seed: u64) -> Result<()> {
        self.table.clear_with_seed(seed)?;
        self.table.entries.watchdog.reset()
    }

    /// Inserts the rows, grows as it goes, and waits.
    pub fn insert(
        &mut self,
        keys: Column<'_>,
        values: Column<'_>,
        request: InsertRequest<'_>,
    ) -> Result<Insertions> {
        check_len("`values`", keys.rows(), values.rows())?;
        let (device, sizes) = (self.table.device(), self.table.entries.sizes);
        device.compile_ahead(keys.rows(), ("map", [sizes[0], sizes[1], 0]), || {
            kernels(device, sizes)
        });
        let mut new_keys = 0;
        let filled = fill(&mut self.table, &[keys, values], Adding::Inserts, |table, piece| {
            insert_piece(table, piece, request, &mut new_keys).map(Some)
        });
        filled.map(|()| Insertions { new_keys }).map_err(|stop| stop.error)
    }

    /// Inserts the rows, and returns what became of each.
    pub fn insert_each(&mut self, keys: Column<'_>, values: Column<'_>) -> Result<Buffer<Outcome>> {
        // SAFETY: they are returned only if the kernels have written them all.
        let mut outcomes = unsafe { Buffer::uninit(self.table.device(), keys.rows())? };
        let request =
            InsertRequest { outcomes: outcomes.output(), ..InsertRequest::new(Mode::Insert) };
        self.insert(keys, values, request)?;
        Ok(outcomes)
    }

    pub fn insert_async(
        &mut self,
        stream: &Stream,
        [keys, values]: [InputColumn<'_>; 2],
        request: InsertRequest<'_>,
        outcomes: Option<Output<'_, Outcome>>,
    ) -> Result<Completion<Insertions>> {
        check_len("`values`", keys.rows(), values.rows())?;
        let outcomes = optional("`outcomes`", keys.rows(), outcomes)?;
        self.table.expect_inserts(keys.rows());
        insert_async(&self.table, stream, [keys, values], InsertRequest { outcomes, ..request })
    }

    /// Writes the value of each key, or zero if it is absent, and returns a 1 or a 0 for each.
    pub fn get(&self, keys: Column<'_>, values: OutputColumn<'_>) -> Result<Buffer<u8>> {
        let device = self.table.device();
        // SAFETY: they are returned only if the kernels have written them all.
        let mut found = unsafe { Buffer::uninit(device, keys.rows())? };
        each_batch(device, keys, |rows, keys| {
            let (values, found) = (values.slice(rows.clone()), found.output_slice(rows));
            look_up(&self.table, &device.stream, keys, values, found, true)?.wait()
        })?;
        Ok(found)
    }

    pub fn get_async(
        &self,
        stream: &Stream,
        keys: InputColumn<'_>,
        values: OutputColumn<'_>,
        found: Option<Output<'_, u8>>,
    ) -> Result<Completion<()>> {
        look_up(&self.table, stream, keys, values, optional("`found`", keys.rows(), found)?, false)
    }

    /// Removes the keys, and returns how many were there.
    pub fn remove(&mut self, keys: Column<'_>) -> Result<usize> {
        let (device, mut removed) = (self.table.device().clone(), 0);
        each_batch(&device, keys, |_, keys| {
            self.remove_async(&device.stream, keys, None)?.wait().map(|count| removed += count)
        })?;
        Ok(removed)
    }

    pub fn remove_async(
        &mut self,
        stream: &Stream,
        keys: InputColumn<'_>,
        removed: Option<Output<'_, u8>>,
    ) -> Result<Completion<usize>> {
        self.table.expect_removals();
        let (entries, memory) = (&self.table.entries, self.table.memory());
        entries.check_aligned([keys.is_aligned()])?;
        let removed = optional("`removed`", keys.rows(), removed)?;
        let mut report = Report::new(stream)?;
        with_slots!(entries.layout.format, S => {
            let args = (entries.live::<S>(memory), keys, removed, report.view());
            stream.queue(LaunchOptions::new().items(keys.rows()), map_remove, args)
        })?;
        Ok(report.complete(|[removed, ..]| Ok(removed)))
    }

    /// Queues a copy of all entries into the start of `keys` and `values`.
    pub fn export(
        &self,
        stream: &Stream,
        keys: OutputColumn<'_>,
        values: OutputColumn<'_>,
    ) -> Result<Completion<usize>> {
        let (entries, memory) = (&self.table.entries, self.table.memory());
        entries.check_aligned([keys.is_aligned(), values.is_aligned()])?;
        let mut report = Report::new(stream)?;
        let order = self.table.order(entries.raw_frozen(memory).indices(entries.layout));
        with_slots!(entries.layout.format, S => {
            let args = (entries.frozen::<S>(memory), order, keys, values, report.view());
            stream.queue(LaunchOptions::new().items(self.table.slots()), map_export, args)
        })?;
        Ok(report.complete(exported))
    }

    /// Copies all entries to new buffers, as types of their sizes.
    pub fn entries<K: Pod, V: Pod>(&self) -> Result<(Buffer<K>, Buffer<V>)> {
        let (device, len) = (self.table.device(), self.table.census()?.len);
        // SAFETY: they are returned only if the export has filled them.
        let (mut keys, mut values) =
            unsafe { (Buffer::<K>::uninit(device, len)?, Buffer::<V>::uninit(device, len)?) };
        let export = self.export(&device.stream, keys.output().into(), values.output().into())?;
        check_len("the export", len, export.wait()?)?;
        Ok((keys, values))
    }
}
