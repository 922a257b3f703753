//! A shortcut for bulk inserts into slots that hold their entries: one sector at a time.
//!
//! An entry carries its progress with it. So a lane that is done can take another entry while
//! its neighbours go on, rather than wait for the slowest, as it would in the general search.
//!
//! With the [backlog](super::backlog) that this allows, it pays for skewed and small batches. In
//! the map's sweep on an H100, Zipf builds of a million rows or more run 1.7 to 2.1 times as fast
//! as by the general search, and builds of up to 2 million distinct keys 1.1 to 1.4 times.

use super::probe::{hide, is_near, needs_mark};
use super::raw::RawMap;
use super::slot::{Format, Slot};
use super::{Mode, Outcome};
use crate::warp::{self, Lanes};
use crate::{AtomicView, arch};

/// An entry on its way into the table.
#[derive(Clone, Copy, Default)]
pub struct Pending {
    /// The entry's key.
    pub key: u64,
    /// The entry's value.
    pub value: u64,
    /// How many slots of the key's sequence are known to be taken.
    pub passed: u32,
}

/// What became of one try.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SectorResult {
    /// The key was added.
    New,
    /// The key was there already.
    Present,
    /// The entry has moved on, and should try again.
    Again,
    /// The shortcut cannot place the entry, which is for [`RawMap::put_stuck`].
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
            if wants { format.load_words(pair, 0) } else { [0; 2] }
        };
        // The tallies come first, so no slot has a word below four.
        let (mine, neighbour) = (if wants { word } else { 0 }, warp::lane() ^ 1);
        let (theirs, is_even) = (Lanes::FULL.shuffle(mine, neighbour) ^ 2, neighbour % 2 == 1);
        let (even, odd) = if is_even { (mine, theirs) } else { (theirs, mine) };
        let (even, odd) = (load(even >= 4, even), load(odd >= 4, odd));
        let (mine, theirs) = if is_even { (even, odd) } else { (odd, even) };
        [mine, Lanes::FULL.shuffle(theirs, neighbour)]
    }

    /// Inserts or assigns an entry that is [`SectorResult::Stuck`], by the general search.
    #[inline(always)]
    #[track_caller]
    pub fn put_stuck(mut self, format: Format, mode: Mode, entry: Pending) -> Outcome {
        // The compiler would otherwise prepare for this rare case before the caller's loop.
        let words = self.table.words;
        // SAFETY: they are the same words.
        self.table.words = unsafe { AtomicView::from_raw_parts(words.as_ptr(), hide(words.len())) };
        self.table.lines = hide(self.table.lines);
        self.put_inline(format, mode, entry.key, entry.value, false, || false)
            .map(|old| old.is_none())
            .into()
    }

    /// Tries to insert or assign an entry in its next sector, for each lane that `has` one. A whole
    /// warp calls it, in a launch that only inserts. A lane with no entry gets
    /// [`SectorResult::Present`].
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
        let (table, passed) = (self.table, entry.passed);
        let probe = table.plain_probe(format, entry.key);
        let line = probe.line + probe.lines_past_home(format, passed, table.lines) as usize;
        let new = Slot { code: probe.code, value: format.flip_value(entry.value) };
        let is_plain = probe.is_plain() & !format.needs_extra_bit(new.value);
        let tries = has & is_plain & (line < table.lines) & is_near(format, passed);
        let sector = probe.line_order(format).after(passed);
        let word =
            |nth| table.word(format, line * format.slots_per_line() + sector.slot(nth) as usize);

        if tries {
            arch::count("map.probe");
        }
        let [first, second] = self.load_sector(format, tries, word(0));
        let ([a, b], [c, d]) = (format.unpack_pair(first), format.unpack_pair(second));
        // `old` is the last slot that was tried, `at` its place, and `empty` has a bit for each
        // slot that is still to try.
        let (mut old, mut at, mut empty) = (Slot::ERASED, 0, 0u32);
        let mut look = |nth: u32, slot: Slot| {
            empty |= u32::from(format.is_word_empty(slot)) << nth;
            if slot.holds(new.code) {
                (old, at) = (slot, nth);
            }
        };
        if format == Format::Wide {
            look(0, a);
            look(1, c);
        } else {
            look(0, a);
            look(1, b);
            look(2, c);
            look(3, d);
        }
        empty = if tries { empty } else { 0 };
        let replace = |at: u32, expected: Slot| {
            // SAFETY: the line is below the count, which `RawMap::new` promises to fit the words.
            let words = unsafe {
                AtomicView::from_raw_parts(table.words.as_ptr().add(word(at)), format.word(1))
            };
            format.replace(words, 0, expected, new)
        };
        let is_seeking = |old: Slot, empty| (empty != 0) & old.is_passed_by(new.code);
        while Lanes::FULL.any(is_seeking(old, empty)) {
            if is_seeking(old, empty) {
                at = empty.trailing_zeros();
                old = replace(at, Slot::EMPTY);
            }
            empty = arch::rolled(empty & empty.wrapping_sub(1));
        }

        let (is_new, is_there) = (tries & old.is_empty(), tries & old.holds(new.code));
        if table.tally_filled(is_new) {
            arch::count("map.sector");
        }
        // Nothing is looked up until the launch is over, so the mark may come after the key.
        if is_new & needs_mark(passed) {
            table.set_mark(probe);
        }
        if is_there & (mode == Mode::Assign) & (old.value != new.value) {
            // As in `assign`, a lost CAS counts as having come just before the winner.
            replace(at, old);
        }
        entry.passed += 2 * format.slots_per_pair() as u32;
        match () {
            _ if is_new => SectorResult::New,
            _ if is_there | !has => SectorResult::Present,
            _ if tries => SectorResult::Again,
            _ => SectorResult::Stuck,
        }
    }
}
