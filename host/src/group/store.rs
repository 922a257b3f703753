//! An aggregator's memory, its growth and its results, with the types left to run time.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use interwarp_gpu::__private::Access;
use interwarp_gpu::__private::group::{
    Column, FloatMoments, IntegerMoments, Keys, Kind, Moments, NoMoments, Results, Terms, Totals,
};
use interwarp_gpu::{Kernel, KernelArg, KernelArgs, Output};
use interwarp_kernels::group::{
    Words, group_export, group_export_totals, group_grow, group_lookup, group_number,
};

use super::Measures;
use super::sketch::Sketch;
use crate::completion::Report;
use crate::partition::Payload;
use crate::table::{Table, exported};
use crate::{Buffer, Completion, Device, Error, LaunchOptions, Result, Stream};

/// Runs `$body` with `$column` as the argument of the kernel that is compiled for its moments.
macro_rules! with_moments {
    ($column:ident => $body:expr) => {
        match $column.terms.moments() {
            NoMoments::ID => with_moments!($column, NoMoments, $body),
            IntegerMoments::ID => with_moments!($column, IntegerMoments, $body),
            _ => with_moments!($column, FloatMoments, $body),
        }
    };
    ($column:ident, $moments:ty, $body:expr) => {{
        let $column = $column.with::<$moments>();
        $body
    }};
}
pub(super) use with_moments;

pub(super) struct Store {
    table: Table,
    pub seed: u64,
    /// How many groups have a number.
    numbered: Buffer<u64>,
    /// Whether any may have one.
    has_numbers: AtomicBool,
    /// Whether some may have none.
    has_new_keys: AtomicBool,
    pub sketch: Sketch,
    /// Whether an error ends its use, and so need not say which rows went in.
    pub is_disposable: bool,
    pub key_bytes: usize,
    /// Of each value column.
    pub terms: Vec<Terms>,
}

impl Store {
    pub fn new(
        device: &Device,
        capacity: usize,
        key_bytes: usize,
        columns: &[(Kind, Measures)],
    ) -> Result<Self> {
        let terms =
            Vec::from_iter(columns.iter().map(|&(kind, measures)| Terms::new(kind, measures)));
        let seed = if device.is_simulated() { 0 } else { RandomState::new().hash_one(()) };
        let table = allocate(device, capacity, &terms, seed)?;
        let (numbered, sketch) = (Buffer::for_container(device, 1)?, Sketch::default());
        let (has_numbers, has_new_keys, is_disposable) = Default::default();
        Ok(Self {
            table,
            seed,
            numbered,
            has_numbers,
            has_new_keys,
            sketch,
            is_disposable,
            key_bytes,
            terms,
        })
    }

    pub fn device(&self) -> &Device {
        self.table.words.device()
    }

    pub fn slots(&self) -> usize {
        self.table.shape.slots()
    }

    pub fn bytes(&self) -> usize {
        8 * self.table.words.len()
    }

    pub fn capacity(&self) -> usize {
        self.slots() / 4 * 3
    }

    pub fn keys(&self) -> Keys<'_> {
        keys(&self.table)
    }

    /// For a launch that may add keys, and is queued before the owner is borrowed again.
    pub fn columns_to_change(&self) -> Vec<Column<'_>> {
        self.has_new_keys.store(true, SeqCst);
        self.columns()
    }

    fn columns(&self) -> Vec<Column<'_>> {
        let column = |index| self.keys().column(count(&self.terms[..index]), self.terms[index]);
        (0..self.terms.len()).map(column).collect()
    }

    pub fn len(&self) -> Result<usize> {
        self.table.len()
    }

    /// Refuses all use of it until it is cleared.
    pub fn poison(&self) {
        self.table.words.allocation.poison();
    }

    pub fn clear(&mut self) -> Result<()> {
        self.sketch.clear();
        // The numbers come last. Zeroing them for nothing would push the keys out of the L2 cache.
        let untouched = if *self.has_numbers.get_mut() { 0 } else { self.keys().indices() };
        self.table.words.allocation.settle_for_overwrite()?;
        let (words, stream) = (&self.table.words, &self.device().stream);
        // SAFETY: all zero is the empty table, and the borrow keeps other uses away.
        unsafe { stream.zero(words.allocation.address, 8 * (words.len() - untouched))? };
        stream.synchronize()?;
        self.numbered.zero()?;
        self.has_numbers = false.into();
        Ok(())
    }

    /// Grows unless `additional` more keys leave it three quarters full at most.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        let needed = self.len()?.saturating_add(additional);
        if needed <= self.capacity() {
            return Ok(());
        }
        self.rehash(needed.max(self.slots()), self.seed)
    }

    pub fn set_seed(&mut self, seed: u64) -> Result<()> {
        self.rehash(self.slots() / 2, seed)?;
        // It knows the keys by their old hashes.
        self.sketch.clear();
        Ok(())
    }

    fn rehash(&mut self, capacity: usize, seed: u64) -> Result<()> {
        let table = allocate(self.device(), capacity, &self.terms, seed)?;
        self.copy_to(&table)?;
        (self.table, self.seed) = (table, seed);
        Ok(())
    }

    /// Overwrites the totals that `larger` has for the keys of this table.
    fn copy_to(&self, larger: &Table) -> Result<()> {
        let stream = &self.device().stream;
        for (index, column) in self.columns().into_iter().enumerate() {
            let args = (keys(larger).column(count(&self.terms[..index]), column.terms), column);
            launch(stream, LaunchOptions::new().items(self.slots()), group_grow, args)?;
        }
        stream.synchronize()
    }

    /// Grows after `add` has filled the table, and left `refused` rows out.
    ///
    /// Each key has all its rows counted, or none. So a new table takes the whole
    /// batch, and then this one's totals replace those of the keys in both.
    pub fn redo(&mut self, refused: usize, add: impl Fn(&Self) -> Result<()>) -> Result<()> {
        let (len, mut slots) = (self.len()?, self.slots());
        loop {
            let table =
                allocate(self.device(), (len + refused).min(2 * slots), &self.terms, self.seed)?;
            slots = table.shape.slots();
            let full = std::mem::replace(&mut self.table, table);
            let outcome = add(self).and_then(|()| self.reserve(len));
            let larger = std::mem::replace(&mut self.table, full);
            if !matches!(outcome, Err(Error::TableFull { .. })) {
                outcome.and_then(|()| self.copy_to(&larger))?;
                self.table = larger;
                return Ok(());
            }
        }
    }

    fn number_groups(&self, stream: &Stream) -> Result<()> {
        if !self.has_new_keys.load(SeqCst) {
            return Ok(());
        }
        // SAFETY: this launch has no other view of the count.
        let args = (self.keys(), unsafe { self.numbered.shared_atomic_view() });
        let threads = if self.device().is_simulated() { 64 } else { 1024 };
        let options = LaunchOptions::new().block_threads(threads).items(self.slots());
        self.has_numbers.store(true, SeqCst);
        launch(stream, options, group_number, args)?;
        self.has_new_keys.store(false, SeqCst);
        Ok(())
    }

    /// Queues a copy of the groups into the `results` of each column, which have `room` rows.
    pub fn export(
        &self,
        stream: &Stream,
        results: &[Results<'_>],
        room: usize,
    ) -> Result<Completion<usize>> {
        let mut report = Report::new(stream)?;
        self.number_groups(stream)?;
        for (column, &results) in self.columns().into_iter().zip(results) {
            with_moments!(column => {
                let args = (column, results, self.key_bytes, room, self.numbered.view(), report.view());
                launch(stream, LaunchOptions::new().items(self.slots()), group_export, args)
            })?;
        }
        Ok(report.complete(exported))
    }

    /// Copies the keys, and the totals of the first column, to the rows of their numbers.
    pub fn export_totals(&self, keys: Output<'_, u32>, totals: Output<'_, Totals>) -> Result<()> {
        let stream = &self.device().stream;
        self.number_groups(stream)?;
        let args = (self.columns()[0], keys, self.key_bytes, totals);
        launch(stream, LaunchOptions::new().items(self.slots()), group_export_totals, args)?;
        stream.synchronize()
    }

    /// Zeroes the fresh buffers of `results`.
    pub fn zero(&self, results: &Results<'_>) -> Result<()> {
        let (stream, mut regions) = (&self.device().stream, Vec::new());
        results.regions(&mut |region| regions.extend((region.bytes > 0).then_some(region)));
        for region in regions {
            // SAFETY: they hold numbers and `Pod` keys, and no work uses them yet.
            unsafe { stream.zero(region.address, region.bytes)? };
        }
        stream.synchronize()
    }

    pub fn look_up(
        &self,
        stream: &Stream,
        keys: Payload<'_>,
        numbers: Output<'_, u32>,
    ) -> Result<Completion<()>> {
        let (requested, limit) = (self.keys().indices(), u32::MAX as usize);
        if requested > limit {
            return Err(Error::TooLarge {
                what: "for group numbers, a slot count",
                requested,
                limit,
            });
        }
        self.number_groups(stream)?;
        let options = LaunchOptions::new().items(numbers.len());
        launch(stream, options, group_lookup, (self.keys(), words(keys), numbers))?;
        Ok(Completion::known(stream, ()))
    }
}

/// Runs `allocate`, for which the scratch memory makes way if need be.
pub(super) fn before_scratch<T>(device: &Device, allocate: impl Fn() -> Result<T>) -> Result<T> {
    match allocate() {
        Err(Error::OutOfMemory { .. }) if device.scratch().bytes() > 0 => {
            device.scratch().release();
            allocate()
        }
        outcome => outcome,
    }
}

fn count(columns: &[Terms]) -> usize {
    columns.iter().map(|terms| terms.count()).sum()
}

fn allocate(device: &Device, capacity: usize, columns: &[Terms], seed: u64) -> Result<Table> {
    let shape = |slots| Some(Keys::shape(slots, count(columns))?.seeded(seed));
    before_scratch(device, || Table::new(device, Table::slots_for(capacity)?, shape))
}

fn keys(table: &Table) -> Keys<'_> {
    // SAFETY: the words fit the shape, and no launch has them by another view.
    unsafe { Keys::new(table.words.shared_atomic_view(), table.shape) }
}

pub(super) fn words(column: Payload<'_>) -> Words<'_> {
    Words { words: column.words(), per_row: column.width() / 4 }
}

/// Queues a kernel whose first argument is a table. Unlike users' kernels, it overlaps nothing on it.
pub(super) fn launch<A: KernelArgs, K: Kernel<A>>(
    stream: &Stream,
    options: LaunchOptions,
    _kernel: K,
    args: A,
) -> Result<()> {
    stream.submit::<A, K>(options, args, |regions| regions[0].access = Access::Exclusive).map(drop)
}
