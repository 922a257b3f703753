//! The one table under maps, sets and aggregators: its memory, its seed and its growth.
//!
//! It knows sizes and no types. All zero words are an empty table. Growing copies the entries
//! into new memory, and only then lets go of the old, so a failure loses nothing.

mod room;

use std::hash::{BuildHasher, RandomState};
use std::mem;
use std::ops::Range;

use interwarp_gpu::__private::map::{Shape, SlotOrder};
use interwarp_gpu::{AtomicView, Output};
use interwarp_kernels::column::InputColumn;
use interwarp_kernels::table::table_census;

pub(crate) use self::room::Room;
use super::sketch::Sketch;
use crate::runtime::{
    Buffer, Completion, Device, Error, LaunchOptions, Report, ReportWords, Result, Stream,
};

/// What is particular to the entries of one kind of table.
pub(crate) trait Entries {
    /// The shape with at least `slots` slots, or `None` if that is too large.
    fn shape(&self, slots: usize) -> Option<Shape>;

    /// Copies every entry to a table with room for it, and waits.
    fn copy(&self, from: &TableMemory, to: &TableMemory) -> Result<()>;

    /// Queues a sketch of the `keys` that are not in the table, among one of each `stride` rows.
    fn sketch_absent(
        &self,
        memory: &TableMemory,
        options: LaunchOptions,
        args: (InputColumn<'_>, usize, AtomicView<'_, u32>),
    ) -> Result<()>;

    /// Fails if something besides the table's memory keeps it from being used.
    fn check(&self, _stream: &Stream) -> Result<()> {
        Ok(())
    }
}

/// The words of a table, and where each part lies among them.
#[derive(Debug)]
pub(crate) struct TableMemory {
    pub words: Buffer<u64>,
    pub shape: Shape,
}

impl TableMemory {
    /// Allocates it, and queues its zeroing.
    fn new(device: &Device, entries: &impl Entries, slots: usize, seed: u64) -> Result<Self> {
        let memory = Self::unwritten(device, entries, slots, seed)?;
        memory.queue_zeroing(0..memory.words.len()).map(|()| memory)
    }

    /// Allocates it. Each word must be written before any is read.
    fn unwritten(device: &Device, entries: &impl Entries, slots: usize, seed: u64) -> Result<Self> {
        let limit = Shape::MAX_SLOTS;
        let too_large = Error::TooLarge { what: "a slot count", requested: slots, limit };
        let shape = entries.shape(slots).ok_or(too_large)?.seeded(seed);
        // SAFETY: the callers see to the writing.
        let words = unsafe { Buffer::uninit(device, shape.words())? };
        words.allocation.make_fragile();
        Ok(Self { words, shape })
    }

    /// Queues the zeroing of some words, on the device's stream.
    pub fn queue_zeroing(&self, words: Range<usize>) -> Result<()> {
        let part = self.words.view().slice(words);
        // SAFETY: they lie in the buffer, and the stream orders this among their other uses.
        self.stream().queue_zeroing(unsafe { Output::from_raw_parts(part.as_ptr(), part.len()) })
    }

    pub fn stream(&self) -> &Stream {
        &self.words.device().stream
    }
}

/// How full a table is.
#[derive(Clone, Copy)]
pub(crate) struct Census {
    /// The number of keys.
    pub len: usize,
    /// The slots that hold a key, or did before a removal.
    pub used: usize,
}

/// What the host knows of a table without asking the device.
#[derive(Clone, Copy, Debug)]
struct Knowledge {
    /// The slots that are used up are about this many at most. Zero is exact.
    most_used: Option<usize>,
    /// Whether some slots are known to have lost their keys, or may have to a bulk removal.
    has_erased: bool,
}

impl Knowledge {
    const BLANK: Self = Self { most_used: Some(0), has_erased: false };

    fn of(Census { len, used }: Census) -> Self {
        // Two keys lie beside the slots, and use none up.
        Self { most_used: Some(used.max(len)), has_erased: used > len }
    }
}

#[derive(Debug)]
pub(crate) struct RawTable<E> {
    memory: TableMemory,
    seed: u64,
    sketch: Sketch,
    known: Knowledge,
    /// How many calls may have changed it.
    changes: u64,
    pub entries: E,
}

impl<E> RawTable<E> {
    pub fn memory(&self) -> &TableMemory {
        &self.memory
    }

    pub fn device(&self) -> &Device {
        self.memory.words.device()
    }

    pub fn slots(&self) -> usize {
        self.memory.shape.slots()
    }

    /// How many slots may be used up before a call that waits makes room.
    pub fn capacity(&self) -> usize {
        self.slots() / 4 * 3
    }

    pub fn bytes(&self) -> usize {
        8 * self.memory.words.len()
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Notes a launch that is about to add at most `keys` keys.
    pub fn expect_inserts(&mut self, keys: usize) {
        self.known.most_used = self.known.most_used.and_then(|used| used.checked_add(keys));
        self.changes += 1;
    }

    /// Notes a launch that is about to remove keys.
    pub fn expect_removals(&mut self) {
        self.known.has_erased = true;
        self.changes += 1;
    }

    /// Notes that a user's kernels are about to get it.
    pub fn expect_anything(&mut self) {
        self.known.most_used = None;
        self.changes += 1;
    }

    /// Whether an insert should look for slots that have lost their keys.
    pub fn has_erased(&self) -> bool {
        self.known.has_erased
    }

    /// The order in which to hand out the entries among `indices` slots. Each change gives
    /// another, so that removing the first entries again and again spares no part of the table.
    pub fn order(&self, indices: usize) -> SlotOrder {
        SlotOrder::shuffled(indices, self.memory.shape.salt() ^ self.changes)
    }

    /// Refuses all use of it until it is cleared.
    pub fn poison(&self) {
        self.memory.words.allocation.poison();
    }

    /// Empties it, and ends any poisoning. Its last `untouched` words are zero already.
    pub fn clear(&mut self, untouched: usize) -> Result<()> {
        self.sketch.clear();
        self.memory.words.zero_first(self.memory.words.len() - untouched)?;
        self.known = Knowledge::BLANK;
        Ok(())
    }

    /// Queues the emptying of a table that is not poisoned.
    pub fn clear_async(&mut self, stream: &Stream) -> Result<Completion<()>> {
        self.sketch.clear();
        stream.queue_zeroing(self.memory.words.output())?;
        self.known = Knowledge::BLANK;
        Ok(Completion::known(stream, ()))
    }

    /// Empties it, and picks its hash function.
    pub fn clear_with_seed(&mut self, seed: u64) -> Result<()> {
        self.clear(0)?;
        (self.memory.shape, self.seed) = (self.memory.shape.seeded(seed), seed);
        Ok(())
    }
}

impl<E: Entries> RawTable<E> {
    /// An empty table with at least `slots` slots. Its zeroing is queued on the device's stream.
    pub fn new(device: &Device, entries: E, slots: usize, seed: u64) -> Result<Self> {
        let (memory, sketch) =
            (TableMemory::new(device, &entries, slots, seed)?, Sketch::default());
        Ok(Self { memory, seed, sketch, known: Knowledge::BLANK, changes: 0, entries })
    }

    /// Counts the keys, once the queued work on the table is done.
    pub fn census(&self) -> Result<Census> {
        let TableMemory { words, shape } = &self.memory;
        let stream = self.memory.stream();
        self.entries.check(stream)?;
        let mut report = Report::new(stream)?;
        let args = (words.view().slice(shape.tallies()), report.view());
        stream.queue(LaunchOptions::new().block_threads(32).blocks(1), table_census, args)?;
        report.complete(|[len, used, ..]| Ok(Census { len, used })).wait()
    }

    /// Grows or compacts it, unless `additional` new keys fit its capacity.
    pub fn reserve(&mut self, additional: usize) -> Result<()> {
        self.make_room(self.census()?, additional)
    }

    /// Does a [`Self::reserve`] with a census at hand. A rehash leaves the table at most half
    /// full with the new keys, so many inserts come between two.
    pub(super) fn make_room(&mut self, census: Census, additional: usize) -> Result<()> {
        if census.used.saturating_add(additional) <= self.capacity() {
            return Ok(());
        }
        let slots = slots_for(census.len.saturating_add(additional))?;
        self.rehash(census, slots.max(self.slots()), self.seed)
    }

    /// Picks its hash function, and moves the entries to suit. That also compacts it.
    pub fn set_seed(&mut self, seed: u64) -> Result<()> {
        self.rehash(self.census()?, self.slots(), seed)
    }

    /// Compacts it, and gives up slots until it is half full.
    pub fn shrink_to_fit(&mut self) -> Result<()> {
        let census = self.census()?;
        let fitting = self.entries.shape(2 * census.len).map_or(usize::MAX, Shape::slots);
        self.rehash(census, fitting.min(self.slots()), self.seed)
    }

    /// Moves the entries to new memory. If that fails, the old stays.
    fn rehash(&mut self, census: Census, slots: usize, seed: u64) -> Result<()> {
        if slots == self.slots() && census.len == 0 {
            return self.clear_with_seed(seed);
        }
        let memory = TableMemory::new(self.device(), &self.entries, slots, seed)?;
        self.entries.copy(&self.memory, &memory)?;
        if seed != self.seed {
            // It knows the keys by their old hashes.
            self.sketch.clear();
        }
        (self.memory, self.seed) = (memory, seed);
        self.known = Knowledge::of(Census { used: census.len, ..census });
        Ok(())
    }

    /// Grows after `add` has filled the table, and left `refused` rows out.
    ///
    /// Each key has all its rows in, or none. So new memory takes the whole of `add`, and then
    /// the present entries replace those of the keys in both.
    pub(super) fn retry(
        &mut self,
        refused: usize,
        mut add: impl FnMut(&Self) -> Result<()>,
    ) -> Result<()> {
        let (len, mut slots) = (self.census()?.len, self.slots());
        loop {
            let wanted = slots_for((len + refused).min(2 * slots))?;
            let empty = TableMemory::new(self.device(), &self.entries, wanted, self.seed)?;
            slots = empty.shape.slots();
            let full = mem::replace(&mut self.memory, empty);
            let outcome = add(self).and_then(|()| self.reserve(len));
            let larger = mem::replace(&mut self.memory, full);
            self.known.most_used = None;
            if !matches!(outcome, Err(Error::TableFull { .. })) {
                outcome.and_then(|()| self.entries.copy(&self.memory, &larger))?;
                self.memory = larger;
                return Ok(());
            }
        }
    }
}

/// The seed of a new table.
pub(crate) fn new_seed(device: &Device) -> u64 {
    device.tuning().fixed_seed.unwrap_or_else(|| RandomState::new().hash_one(()))
}

/// The slots that keep `capacity` keys at half load.
pub(crate) fn slots_for(capacity: usize) -> Result<usize> {
    let limit = Shape::MAX_SLOTS / 2;
    if capacity > limit {
        return Err(Error::TooLarge { what: "a table capacity", requested: capacity, limit });
    }
    Ok(2 * capacity)
}

/// Reads an exporting kernel's report, and returns the number of entries.
pub(crate) fn exported([entries, room, ..]: ReportWords) -> Result<usize> {
    if entries > room {
        return Err(Error::LengthMismatch { what: "the output", expected: entries, found: room });
    }
    Ok(entries)
}
