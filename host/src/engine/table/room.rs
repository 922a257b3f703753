//! Makes room for a batch of keys, with as few looks at the device as will do.
//!
//! If every row could be a new key and still fit, there is no look at all. Otherwise the table
//! grows once, by an estimate of the keys that it does not have. If it has them all, it stays.

use interwarp_kernels::column::InputColumn;

use super::{Census, Entries, Knowledge, RawTable, TableMemory, slots_for};
use crate::runtime::{Error, Result};

/// What was learnt of a batch while room was made for it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Room {
    /// An estimate of its distinct keys, if one was made.
    pub distinct: Option<usize>,
    /// About the most keys that it will add.
    pub new_keys: usize,
    /// Whether the table is new, and its lines are still to be written.
    pub is_unwritten: bool,
}

/// More than the true number of keys, unless the estimate is unusually low.
fn with_margin(estimate: usize, of: usize) -> usize {
    estimate + of / 16 + of.min(16)
}

impl<E: Entries> RawTable<E> {
    /// Whether so many new keys are known to fit its capacity.
    pub(in crate::engine) fn fits(&self, new_keys: usize) -> bool {
        self.known.most_used.is_some_and(|used| used.saturating_add(new_keys) <= self.capacity())
    }

    /// Makes room for those of `keys` that are new. If it `wants_estimate` of the distinct ones,
    /// they have 4 or 8 bytes. If it `may_leave_unwritten` the lines of a new table, the caller
    /// writes all of those before anything reads one.
    pub(in crate::engine) fn make_room_for(
        &mut self,
        keys: InputColumn<'_>,
        wants_estimate: bool,
        may_leave_unwritten: bool,
    ) -> Result<Room> {
        let (rows, is_blank) = (keys.rows(), self.known.most_used == Some(0));
        let mut room = Room { new_keys: rows, ..Room::default() };
        if wants_estimate || (is_blank && !self.fits(rows) && matches!(keys.size(), 4 | 8)) {
            let (device, salt) = (self.memory.words.device(), self.memory.shape.salt());
            let (distinct, new) = self.sketch.estimate(device, salt, keys)?;
            room.new_keys = rows.min(with_margin(if is_blank { distinct } else { new }, distinct));
            room.distinct = Some(distinct);
        }
        let is_large = rows >= self.slots() / 8;
        if !self.fits(room.new_keys) || (is_large && self.known.has_erased) {
            let census = if is_blank { Census { len: 0, used: 0 } } else { self.census()? };
            self.known = Knowledge::of(census);
            let is_short = |new_keys| census.used.saturating_add(new_keys) > self.capacity();
            if is_short(room.new_keys) && !(is_blank && room.distinct.is_some()) {
                room.new_keys = self.count_absent(keys)?;
            }
            if room.new_keys > 0 && census.used.saturating_add(room.new_keys) > self.capacity() {
                room.is_unwritten = self.grow(census, room.new_keys, may_leave_unwritten)?;
            } else if is_large && census.used.saturating_sub(census.len) >= self.slots() / 16 {
                // A large batch may be sorted, and then passes over erased slots.
                unless_out_of_memory(self.rehash(census, self.slots(), self.seed))?;
            }
        }
        self.sketch.keep();
        Ok(room)
    }

    /// For tests: makes the next estimates take `keys` for known ones.
    pub fn overlook(&mut self, keys: InputColumn<'_>) -> Result<()> {
        self.sketch.estimate(self.memory.words.device(), self.memory.shape.salt(), keys)?;
        self.sketch.keep();
        Ok(())
    }

    /// About the most `keys` that it does not have. It is zero if they are none, or so few of a
    /// large batch that they fit the slots beyond its capacity.
    fn count_absent(&mut self, keys: InputColumn<'_>) -> Result<usize> {
        let (rows, slots) = (keys.rows(), self.slots());
        let Self { memory, sketch, entries, known, .. } = self;
        let device = memory.words.device();
        let mut count = |stride: usize| {
            sketch.count(device, rows.div_ceil(stride), |options, registers| {
                entries.sketch_absent(memory, options, (keys, stride, registers))
            })
        };
        // The sample misses `16 * stride` absent rows once in ten million times.
        let stride = (rows / device.tuning().sample_rows).min(slots / 128);
        if stride >= 4 && known.most_used != Some(0) && count(stride)? == 0 {
            return Ok(0);
        }
        count(1).map(|absent| rows.min(with_margin(absent, absent)))
    }

    /// Makes room for `new_keys`, and says whether it has left the lines unwritten.
    fn grow(&mut self, census: Census, new_keys: usize, may_leave_unwritten: bool) -> Result<bool> {
        let slots = slots_for(census.len.saturating_add(new_keys))?;
        if census.len > 0 || slots <= self.slots() {
            return self.make_room(census, new_keys).map(|()| false);
        }
        let memory = TableMemory::unwritten(self.device(), &self.entries, slots, self.seed)?;
        let lines = memory.shape.line_words();
        // One launch less matters more to a small table than the bytes do.
        let is_unwritten =
            may_leave_unwritten && 8 * lines.len() >= self.device().tuning().least_build_bytes;
        if is_unwritten {
            memory.queue_zeroing(0..lines.start)?;
        }
        memory.queue_zeroing(if is_unwritten { lines.end } else { 0 }..memory.words.len())?;
        (self.memory, self.known) = (memory, Knowledge::BLANK);
        Ok(is_unwritten)
    }

    /// Notes that a batch added fewer keys than were `expected`, or more. If an estimate was so low
    /// that the table is past its capacity, it grows now.
    pub(in crate::engine) fn settle(&mut self, expected: usize, added: usize) -> Result<()> {
        self.known.most_used = self.known.most_used.map(|used| used - expected + added);
        if added > expected && !self.fits(0) {
            return self.grow_if_overfull();
        }
        Ok(())
    }

    /// Grows if it is past its capacity, and there is memory for that.
    pub(in crate::engine) fn grow_if_overfull(&mut self) -> Result<()> {
        unless_out_of_memory(self.reserve(0))
    }
}

/// The outcome of some upkeep that the call can do without.
fn unless_out_of_memory(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(Error::OutOfMemory { .. }) => Ok(()),
        outcome => outcome,
    }
}
