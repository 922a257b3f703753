//! An aggregator that knows its types only at run time. `Aggregator` is a typed skin on it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use interwarp_gpu::__private::group::{Keys, Kind, Results, Terms, Totals, ValueColumn};
use interwarp_gpu::__private::map::SlotOrder;
use interwarp_gpu::Output;
use interwarp_gpu::group::Measures;
use interwarp_kernels::Exclusive;
use interwarp_kernels::group::{group_export, group_export_totals, group_lookup, group_number};

use super::entries::{GroupEntries, GroupTable, keys_in, with_moments};
use super::kernels::compile_ahead;
use super::update::{Content, update};
use crate::column::{Column, InputColumn, check_aligned, each_batch};
use crate::engine::{Adding, Piece, RawTable, Stop, exported, fill, slots_for};
use crate::runtime::{
    Buffer, Completion, Device, Error, LaunchOptions, Report, Result, Stream, optional, unwanted,
};

pub(super) struct UntypedAggregator {
    pub table: GroupTable,
    /// How many groups have a number.
    numbered: Buffer<u64>,
    /// Whether any group may have one.
    has_numbers: AtomicBool,
    /// Whether some group may have none.
    has_new_keys: AtomicBool,
    /// Whether the library alone has it, and so no other table will get its seed.
    pub is_private: bool,
}

impl UntypedAggregator {
    /// An empty one. Its zeroing is queued on the device's stream.
    pub fn new(
        device: &Device,
        capacity: usize,
        seed: u64,
        key_bytes: usize,
        columns: &[(Kind, Measures)],
    ) -> Result<Self> {
        let terms = columns.iter().map(|&(kind, measures)| Terms::new(kind, measures)).collect();
        let entries = GroupEntries { key_bytes, terms };
        let table = RawTable::new(device, entries, slots_for(capacity)?, seed)?;
        let numbered = Buffer::zeroed_in_order(device, 1)?;
        numbered.allocation.make_fragile();
        let (has_numbers, has_new_keys) = Default::default();
        Ok(Self { table, numbered, has_numbers, has_new_keys, is_private: false })
    }

    /// Makes the groups' numbers start at `first`. None has one yet.
    pub fn number_from(&mut self, first: usize) -> Result<()> {
        self.numbered.copy_from(&[first as u64])
    }

    /// The order in which the groups get their numbers.
    fn order(&self) -> SlotOrder {
        let (indices, salt) = (self.keys().indices(), self.keys().seed());
        if self.is_private {
            SlotOrder::straight(indices)
        } else {
            SlotOrder::shuffled(indices, salt)
        }
    }

    fn keys(&self) -> Exclusive<Keys<'_>> {
        Exclusive(keys_in(self.table.memory()))
    }

    fn columns(&self) -> Vec<ValueColumn<'_>> {
        self.table.entries.columns(self.table.memory())
    }

    /// The columns for a launch that may add keys, and is queued while they are borrowed.
    pub fn columns_to_change(&mut self) -> Vec<ValueColumn<'_>> {
        self.has_new_keys = true.into();
        self.table.expect_anything();
        self.columns()
    }

    pub fn clear(&mut self) -> Result<()> {
        // The numbers come last. Zeroing them for nothing would push the keys out of the L2 cache.
        self.table.clear(if self.has_numbers.load(SeqCst) { 0 } else { self.keys().indices() })?;
        self.numbered.zero()?;
        self.has_numbers = false.into();
        Ok(())
    }

    /// Adds equally long `columns`, of which the first has the keys. It grows as it goes, and waits.
    pub fn fill(&mut self, columns: &[Column<'_>], content: Content) -> Result<(), Stop> {
        self.has_new_keys = true.into();
        compile_ahead(self.table.device(), columns, self.table.entries.terms.iter().copied());
        fill(&mut self.table, columns, Adding::Updates, |table, piece| {
            let (Piece { columns, room, .. }, stream) = (piece, table.memory().stream());
            let distinct = Some(room.distinct.unwrap_or(piece.rows.len()));
            update(table, stream, columns, content, distinct, unwanted())?.wait().map(|()| None)
        })
    }

    /// Queues the adding of equally long `columns` of values, with about `distinct` keys, on the
    /// device's stream. It does not grow.
    pub fn queue(
        &mut self,
        columns: &[InputColumn<'_>],
        distinct: usize,
    ) -> Result<Completion<()>> {
        self.has_new_keys = true.into();
        self.table.expect_anything();
        let stream = self.table.memory().stream();
        update(&self.table, stream, columns, Content::Values, Some(distinct), unwanted())
    }

    /// Does a [`Self::fill`]. Once some rows are in, its error tells which are not.
    pub fn add(&mut self, columns: &[Column<'_>], content: Content) -> Result<()> {
        let Err(Stop { error, rows, refused }) = self.fill(columns, content) else { return Ok(()) };
        let (refused, left) = match (refused, error) {
            // Most of the batch is in, and no other error may hide that.
            (Some(refused), _) => {
                let numbers = self.numbers(columns[0].slice(rows.clone()));
                let numbers = numbers.and_then(|numbers| numbers.to_vec()).unwrap_or_default();
                let absent = rows.clone().zip(numbers).filter(|&(_, number)| number == u32::MAX);
                (refused, Vec::from_iter(absent.map(|(row, _)| row)))
            }
            (None, Error::OutOfMemory { .. }) if rows.start > 0 => {
                (rows.len(), Vec::from_iter(rows.clone()))
            }
            (None, error) => return Err(error),
        };
        let later = rows.end..columns[0].rows();
        let refused = refused + later.len();
        Err(Error::TableFull { refused, rows: left.into_iter().chain(later).collect() })
    }

    /// Queues the adding of equally long `columns`, of which the first has the keys.
    pub fn add_async(
        &mut self,
        stream: &Stream,
        columns: &[InputColumn<'_>],
        content: Content,
        refused: Option<Output<'_, u8>>,
    ) -> Result<Completion<()>> {
        let flags = optional("`refused`", columns[0].rows(), refused)?;
        self.has_new_keys = true.into();
        self.table.expect_inserts(columns[0].rows());
        update(&self.table, stream, columns, content, None, flags)
    }

    fn number_groups(&self, stream: &Stream) -> Result<()> {
        if !self.has_new_keys.load(SeqCst) {
            return Ok(());
        }
        // SAFETY: this launch has no other view of the count.
        let args = (self.keys(), self.order(), unsafe { self.numbered.shared_atomic_view() });
        let threads = self.table.device().tuning().wide_block as u32;
        self.has_numbers.store(true, SeqCst);
        stream.queue(self.over_slots().block_threads(threads), group_number, args)?;
        self.has_new_keys.store(false, SeqCst);
        Ok(())
    }

    fn over_slots(&self) -> LaunchOptions {
        LaunchOptions::new().items(self.table.slots())
    }

    /// Queues a copy of the groups into the `results` of each column, which have `room` rows.
    pub fn export(
        &self,
        stream: &Stream,
        results: &[Results<'_>],
        room: usize,
    ) -> Result<Completion<usize>> {
        let (mut report, key_bytes) = (Report::new(stream)?, self.table.entries.key_bytes);
        self.number_groups(stream)?;
        for (column, &results) in self.columns().into_iter().zip(results) {
            with_moments!(column => {
                let (order, numbered) = (self.order(), self.numbered.view());
                let args = (column, order, results, key_bytes, room, numbered, report.view());
                stream.queue(self.over_slots(), group_export, args)
            })?;
        }
        Ok(report.complete(exported))
    }

    /// Copies the keys, and the totals of the first column, to the rows of their numbers.
    pub fn export_totals(&self, keys: Output<'_, u32>, totals: Output<'_, Totals>) -> Result<()> {
        let stream = self.table.memory().stream();
        self.number_groups(stream)?;
        let (column, key_bytes) = (Exclusive(self.columns()[0]), self.table.entries.key_bytes);
        let args = (column, self.order(), keys, key_bytes, totals);
        stream.queue(self.over_slots(), group_export_totals, args)?;
        stream.synchronize()
    }

    /// The number of each key's group, or all ones.
    pub fn numbers(&self, keys: Column<'_>) -> Result<Buffer<u32>> {
        let device = self.table.device();
        // SAFETY: they are returned only if the kernel has written them all.
        let mut numbers = unsafe { Buffer::uninit(device, keys.rows())? };
        each_batch(device, keys, |rows, keys| {
            self.numbers_async(&device.stream, keys, numbers.output_slice(rows))?.wait()
        })?;
        Ok(numbers)
    }

    pub fn numbers_async(
        &self,
        stream: &Stream,
        keys: InputColumn<'_>,
        numbers: Output<'_, u32>,
    ) -> Result<Completion<()>> {
        let (requested, limit) = (self.keys().indices(), u32::MAX as usize);
        if requested > limit {
            let what = "for group numbers, a slot count";
            return Err(Error::TooLarge { what, requested, limit });
        }
        check_aligned([keys.is_aligned()])?;
        self.number_groups(stream)?;
        let options = LaunchOptions::new().items(numbers.len());
        stream.run(options, group_lookup, (self.keys(), keys, numbers))
    }
}
