//! The short way of a bulk insert, for slots that hold their entries.
//!
//! An entry tries one sector at a time, and carries its progress with it. So a lane that is
//! done can take another entry while its neighbours go on, rather than wait for the slowest.

use super::inline::flip;
use super::probe::{NEAR, Probe, UNMARKED_SLOTS, mix};
use super::raw::RawMap;
use super::slot::{EMPTY, ERASED, FIRST_CODE, Format, Slot};
use super::table::{Table, Tally};
use super::{Mode, Outcome};
use crate::warp::{self, Lanes};
use crate::{AtomicView, arch};

/// Returns `number`, but so that the compiler keeps no registers for what follows from it.
#[inline(always)]
pub fn hide(number: usize) -> usize {
    number >> 32 << 32 | arch::rolled(number as u32) as usize
}

/// An entry on its way into the table.
#[derive(Clone, Copy, Default)]
pub struct Pending {
    /// Its key.
    pub key: u64,
    /// Its value.
    pub value: u64,
    /// How many slots of its sequence it knows to be taken.
    pub passed: u32,
}

/// What became of one try.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SectorResult {
    /// The key was added.
    New,
    /// It was there.
    Present,
    /// The entry has moved on, and should try again.
    Again,
    /// It is for [`RawMap::put`].
    Stuck,
}

impl RawMap<'_, AtomicView<'_, u64>> {
    /// The pair at `word` and the other of its sector, for each lane that `wants` them. A whole
    /// warp calls it. Neighbours load each sector together, so the L2 cache gets one request.
    #[inline(always)]
    #[track_caller]
    fn load_sector(self, format: Format, wants: bool, word: usize) -> [[u64; 2]; 2] {
        let load = |wants: bool, word: usize| {
            // SAFETY: it is a pair of the table.
            let pair = unsafe {
                AtomicView::from_raw_parts(self.table.words.as_ptr().wrapping_add(word), 2)
            };
            match format {
                _ if !wants => [0; 2],
                Format::Wide => pair.load_wide(0),
                _ => pair.load_pair(0),
            }
        };
        // The tallies come first, so no slot has a word below four.
        let (mine, neighbour) = (if wants { word } else { 0 }, warp::lane() ^ 1);
        let (theirs, is_even) = (Lanes::FULL.shuffle(mine, neighbour) ^ 2, neighbour % 2 == 1);
        let (even, odd) = if is_even { (mine, theirs) } else { (theirs, mine) };
        let (even, odd) = (load(even >= 4, even), load(odd >= 4, odd));
        let (mine, theirs) = if is_even { (even, odd) } else { (odd, even) };
        [mine, Lanes::FULL.shuffle(theirs, neighbour)]
    }

    /// [`Self::put`] for an entry that is [`SectorResult::Stuck`].
    #[inline(always)]
    #[track_caller]
    pub fn put_stuck(mut self, format: Format, mode: Mode, entry: Pending) -> Outcome {
        // The compiler would otherwise prepare for this rare case before the caller's loop.
        let words = self.table.words;
        // SAFETY: they are the same words.
        self.table.words = unsafe { AtomicView::from_raw_parts(words.as_ptr(), hide(words.len())) };
        self.table.lines = hide(self.table.lines);
        self.put_inline(format, mode, entry.key, entry.value).map(|old| old.is_none()).into()
    }

    /// Tries to insert or assign an entry in its next sector, for each lane that `has` one. A whole
    /// warp calls it, in a launch that only inserts. A lane with no entry gets [`SectorResult::Present`].
    ///
    /// It tries each slot that was empty in turn. Unlike `put` it does not load again after
    /// losing one, which halves the trips of a batch that starts all at once.
    #[inline(always)]
    #[track_caller]
    pub fn try_sector(
        self,
        format: Format,
        mode: Mode,
        has: bool,
        entry: &mut Pending,
    ) -> SectorResult {
        if format.is_split::<AtomicView<'_, u64>>() {
            return if has { SectorResult::Stuck } else { SectorResult::Present };
        }
        let Table { lines, salt, .. } = self.table;
        let (per_line, per_pair) = (format.slots_per_line() as u32, format.slots_per_pair() as u32);
        let probe = Probe::of_hash(mix(entry.key ^ salt), lines);
        let line = probe.line + (entry.passed / per_line * probe.hop(lines) as u32) as usize;
        let new = Slot { code: !entry.key & format.code_mask(), value: flip(format, entry.value) };
        // A low code belongs to the side line, and a wide value word of zero needs its extra bit.
        let is_plain = (new.code >= FIRST_CODE) & (format != Format::Wide || new.value != 0);
        let tries = has & is_plain & (line < lines) & (entry.passed < NEAR as u32 * per_line);
        let first = (probe.index(format) as u32 ^ entry.passed) % per_line;
        let word =
            |nth: u32| self.table.word(format, line * per_line as usize + (first ^ nth) as usize);

        let [[a, b], [c, d]] = self.load_sector(format, tries, word(0));
        let (mut old, mut at, mut empty) = (Slot { code: ERASED, value: 0 }, 0, 0u32);
        let mut look = |nth: u32, slot: Slot| {
            // As a scan does, it tests the whole word for emptiness.
            empty |= u32::from(format.pack(slot) == 0) << nth;
            if slot.code == new.code {
                (old, at) = (slot, nth);
            }
        };
        if format == Format::Wide {
            look(0, Slot { code: a, value: b });
            look(1, Slot { code: c, value: d });
        } else {
            look(0, format.unpack(a));
            look(1, format.unpack(b));
            look(2, format.unpack(c));
            look(3, format.unpack(d));
        }
        empty = if tries { empty } else { 0 };
        let replace = |at: u32, expected: Slot| {
            // SAFETY: the slot is in a line below the count, which `RawMap::new` promises to fit the words.
            let words = unsafe {
                AtomicView::from_raw_parts(self.table.words.as_ptr().add(word(at)), format.word(1))
            };
            format.replace(words, 0, expected, new)
        };
        let is_seeking =
            |old: Slot, empty| (empty != 0) & (old.code != EMPTY) & (old.code != new.code);
        while Lanes::FULL.any(is_seeking(old, empty)) {
            if is_seeking(old, empty) {
                at = empty.trailing_zeros();
                old = replace(at, Slot::default());
            }
            empty = arch::rolled(empty & empty.wrapping_sub(1));
        }

        let (is_new, is_there) = (tries & (old.code == EMPTY), tries & (old.code == new.code));
        let added = Lanes::FULL.ballot(is_new).count();
        if added != 0 && warp::lane() == 0 {
            arch::count("map.sector");
            self.table.add(Tally::Used, added.into());
        }
        // Nothing is looked up until the launch is over, so the mark may come after the key.
        if is_new & (entry.passed >= UNMARKED_SLOTS as u32) {
            self.table.set_mark(probe);
        }
        if is_there & (mode == Mode::Assign) & (old.value != new.value) {
            // As in `assign`, a lost CAS counts as having come just before the winner.
            replace(at, old);
        }
        entry.passed += 2 * per_pair;
        match () {
            _ if is_new => SectorResult::New,
            _ if is_there | !has => SectorResult::Present,
            _ if tries => SectorResult::Again,
            _ => SectorResult::Stuck,
        }
    }
}
