//! The open-addressing table of the maps and the aggregator, and its general search.
//! All zero is the empty table.
//!
//! A key takes the first empty slot of its [sequence](super::probe). No slot outside
//! the side line ever becomes empty again, so no key is there twice.
//!
//! An erased slot passes to another key only in a launch that does nothing but insert. There a
//! key that is found to be absent takes the first slot that is empty, or erased and in its near
//! lines. Such slots only get fewer, so all threads with that key meet at the same one.
//!
//! In global memory two hints end the search for an absent key early. A key that
//! passes its first eight slots sets a *mark* of its home line. One that passes
//! [`NEAR`] lines raises that line's *reach*. A mark needs no fence: every search
//! that finds a key behind it has seen it or set it.

use super::InsertError;
use super::memory::{Memory, Place};
use super::probe::{NEAR, Probe, scale};
pub(crate) use super::shape::Shape;
use super::shape::{self, LINES_PER_REACH, TALLIES, TALLY_SPACING};
use super::slot::{Format, LINE_WORDS, Slot, is_key_code};
use crate::atomic::{Acquire, Relaxed, Release, Scope::Device};
use crate::warp::{self, Lanes};
use crate::{AtomicView, arch, block, grid};

/// The slot that holds a key.
pub(crate) struct Claim {
    pub index: usize,
    pub code: u64,
    /// Whether this call filled it.
    pub is_new: bool,
    /// The value that it had before.
    pub value: u64,
}

/// The two words of a tally.
#[derive(Clone, Copy)]
pub(crate) enum Tally {
    /// The slots outside the side line that are not empty.
    Used,
    /// The number of keys, less that.
    Balance,
}

/// A table of `lines` lines in the memory `M`. Each call takes the format of its slots.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Table<M> {
    pub words: M,
    pub lines: usize,
    pub salt: u64,
}

/// A table in global memory.
pub(crate) type GlobalTable<'a> = Table<AtomicView<'a, u64>>;

impl<'a> GlobalTable<'a> {
    /// The owner's extra bits.
    #[inline(always)]
    pub fn extra(self) -> AtomicView<'a, u64> {
        self.words.slice(self.extra_start()..)
    }

    /// Adds the slots that the lanes have filled to the tally, and says whether this lane made
    /// the add. A whole warp calls it.
    #[inline(always)]
    #[track_caller]
    pub fn tally_filled(self, has_filled: bool) -> bool {
        let filled = Lanes::FULL.ballot(has_filled).count();
        let adds = filled != 0 && warp::lane() == 0;
        if adds {
            self.add(Tally::Used, filled.into());
        }
        adds
    }
}

impl<M: Memory> Table<M> {
    const HAS_HINTS: bool = !matches!(M::PLACE, Place::Block);

    pub fn new(words: M, Shape { lines, salt, .. }: Shape) -> Self {
        Self { words, lines, salt }
    }

    /// The first word of the owner's extra bits.
    #[inline(always)]
    pub fn extra_start(self) -> usize {
        shape::extra_start(M::PLACE, self.lines)
    }

    /// The number of slots, without the side line.
    #[inline(always)]
    pub fn slots(self, format: Format) -> usize {
        self.lines * format.slots_per_line()
    }

    /// The number of slots, with the side line.
    #[inline(always)]
    pub fn indices(self, format: Format) -> usize {
        (self.lines + 1) * format.slots_per_line()
    }

    /// The first word of a slot.
    #[inline(always)]
    pub fn word(self, format: Format, index: usize) -> usize {
        shape::lines_start(M::PLACE) + format.word(index)
    }

    /// The words of one line. An index into them needs no check.
    #[inline(always)]
    #[track_caller]
    fn line(self, line: usize) -> M {
        self.words.part(shape::lines_start(M::PLACE) + line * LINE_WORDS, LINE_WORDS)
    }

    #[inline(always)]
    pub fn probe(self, format: Format, key: u64) -> Probe {
        Probe::of_key(format, key, self.salt, self.lines)
    }

    /// The probe of `key` with no branch, for a shortcut. See [`Probe::of_plain_key`].
    #[inline(always)]
    pub fn plain_probe(self, format: Format, key: u64) -> Probe {
        Probe::of_plain_key(format, key, self.salt, self.lines)
    }

    /// The word that holds a distance that no key with this probe's home has gone past.
    #[inline(always)]
    fn reach(self, probe: Probe) -> usize {
        shape::reach_start(self.lines) + scale(probe.hash, self.lines) / LINES_PER_REACH
    }

    #[inline(always)]
    fn is_marked(self, probe: Probe) -> bool {
        let (word, bit) = probe.mark(self.lines);
        self.words.load(shape::marks_start(self.lines) + word) & bit != 0
    }

    #[inline(always)]
    pub fn set_mark(self, probe: Probe) {
        let (word, bit) = probe.mark(self.lines);
        let word = shape::marks_start(self.lines) + word;
        self.words.global().at(word).fetch_or(bit, Relaxed, Device);
    }

    /// The sum of [`Tally::Used`]. It may miss inserts in flight.
    #[inline(always)]
    fn used(self) -> u64 {
        // The compiler cannot see the bound, so it keeps this rare loop rolled up.
        (0..TALLIES.min(self.words.words()))
            .map(|index| self.words.load(index * TALLY_SPACING))
            .sum()
    }

    /// Adds to the tally of this warp.
    #[inline(always)]
    pub fn add(self, tally: Tally, amount: i64) {
        let spread = grid::block_index()[0] as usize * 5 + block::rank() as usize / 32;
        let word = spread % TALLIES * TALLY_SPACING + tally as usize;
        self.words.global().at(word).fetch_add(amount as u64, Relaxed, Device);
    }

    /// Adds 1 or -1, together with the lanes that do the same. A block keeps no tallies.
    #[inline(always)]
    pub fn count(self, tally: Tally, sign: i64) {
        if Self::HAS_HINTS {
            let which = self.words.global().at(tally as usize).id() + u64::from(sign < 0);
            let lanes = Lanes::converged(which);
            if lanes.rank() == 0 {
                self.add(tally, sign * i64::from(lanes.count()));
            }
        }
    }

    /// Steps on, `PAIRS` at a time, to the first slot that is empty or has the probe's code,
    /// or to the end of its run. It passes over `rejected`, and the slot before it in its pair.
    #[inline(always)]
    #[track_caller]
    fn scan<const PAIRS: usize>(
        self,
        format: Format,
        probe: &mut Probe,
        rejected: Option<usize>,
    ) -> Option<(usize, Slot)> {
        let (line, start) = (self.line(probe.line), probe.line * format.slots_per_line());
        let per_pair = format.slots_per_pair();
        let index =
            |probe: Probe, nth| start + probe.pair(nth / per_pair) * per_pair + nth % per_pair;
        let ends = |probe: Probe, slot: Slot, nth| {
            let is_behind = |last| last == index(probe, nth) || last == index(probe, nth) | 1;
            let is_whole = format == Format::Packed && M::PLACE == Place::Global;
            let is_empty = if is_whole { format.is_word_empty(slot) } else { slot.is_empty() };
            let is_free = is_empty | probe.takes_erased & slot.is_erased();
            (is_free | slot.holds(probe.code)) & !rejected.is_some_and(is_behind)
        };
        let mut pairs = [[Slot::EMPTY; 2]; PAIRS];
        loop {
            arch::count("map.probe");
            let mut is_found = false;
            for (ahead, slots) in pairs.iter_mut().enumerate() {
                *slots = format.load(line, probe.pair(ahead));
            }
            for nth in 0..PAIRS * per_pair {
                is_found |= ends(*probe, pairs[nth / per_pair][nth % per_pair], nth);
            }
            if is_found {
                break;
            }
            probe.pass(PAIRS);
            if probe.ends_run(format) {
                probe.hide_hash();
                return None;
            }
        }
        let mut first = (index(*probe, PAIRS * per_pair - 1), pairs[PAIRS - 1][per_pair - 1]);
        for nth in (0..PAIRS * per_pair - 1).rev() {
            let slot = pairs[nth / per_pair][nth % per_pair];
            if ends(*probe, slot, nth) {
                first = (index(*probe, nth), slot);
            }
        }
        Some(first)
    }

    /// Finds the slot of `key`, or fills an empty one with it and `value`. Wait-free.
    #[inline(always)]
    #[track_caller]
    pub fn claim(self, format: Format, key: u64, value: u64) -> Result<Claim, InsertError> {
        self.claim_from(format, self.probe(format, key), value)
    }

    /// Does a [`Self::claim`] for the key of `probe`, which is at its start.
    #[inline(always)]
    #[track_caller]
    pub fn claim_from(
        self,
        format: Format,
        probe: Probe,
        value: u64,
    ) -> Result<Claim, InsertError> {
        // Loading a whole sector at a time pays in an insert, but not in a lookup.
        if Self::HAS_HINTS {
            self.claim_if::<2>(format, probe, value, |_, value| Ok(Some(value)))
        } else {
            self.claim_if::<1>(format, probe, value, |_, value| Ok(Some(value)))
        }
    }

    /// Finds or fills a slot as [`Self::claim`] does, where a slot with the right code may hold
    /// another key. `confirm` takes that slot's index and value, and gives a newer value if it is
    /// the right one. It may reject a slot only if `PAIRS` is 1.
    #[inline(always)]
    #[track_caller]
    pub fn claim_if<const PAIRS: usize>(
        self,
        format: Format,
        mut probe: Probe,
        value: u64,
        mut confirm: impl FnMut(usize, u64) -> Result<Option<u64>, InsertError>,
    ) -> Result<Claim, InsertError> {
        let code = probe.code;
        let is_far = |probe: Probe| Self::HAS_HINTS && probe.is_far();
        let mut last = self.lines as u64 + if Self::HAS_HINTS { NEAR } else { 0 };
        let (mut rejected, mut was_erased) = (None, false);
        let (index, old) = loop {
            let (index, mut seen) = loop {
                if let Some(found) = self.scan::<PAIRS>(format, &mut probe, rejected) {
                    break found;
                }
                if Self::HAS_HINTS && probe.is_at_mark(format) && !self.is_marked(probe) {
                    self.set_mark(probe);
                }
                if probe.leave_line(self.lines, Self::HAS_HINTS)
                    && (is_far(probe) || !Self::HAS_HINTS)
                {
                    // A table with no empty slot must take no more far keys.
                    probe.takes_erased = false;
                    let is_due = Self::HAS_HINTS && probe.distance % 256 == NEAR;
                    if is_due && self.used() == self.slots(format) as u64 {
                        // Pairs with the release below: the reach covers every tallied key.
                        self.words.fence(Acquire);
                        last = self.words.load(self.reach(probe));
                    }
                    if probe.distance > last {
                        return Err(InsertError::Full);
                    }
                }
            };
            let is_erased = probe.takes_erased & seen.is_erased();
            if seen.is_empty() | is_erased {
                if is_far(probe) {
                    arch::count("map.far");
                    let reach = self.reach(probe);
                    self.words.global().at(reach).fetch_max(probe.distance, Relaxed, Device);
                    // Pairs with the two acquire fences here.
                    self.words.fence(Release);
                }
                let (word, new) = (self.word(format, index), Slot { code, value });
                if is_erased {
                    seen = format.replace(self.words, word, seen, new);
                    was_erased = seen.is_erased();
                } else {
                    seen = format.fill(self.words, word, new);
                }
            }
            if seen.is_empty() | was_erased {
                break (index, None);
            }
            if seen.holds(code) {
                match confirm(index, seen.value)? {
                    None => rejected = Some(index),
                    old => break (index, old),
                }
            }
            // Otherwise another key took the slot first.
        };
        match (old, is_far(probe)) {
            (None, _) if was_erased => self.count(Tally::Balance, 1),
            // The fence before the fill releases the reach through this add too.
            (None, true) => self.add(Tally::Used, 1),
            (None, false) => {
                let is_beside = probe.line == self.lines;
                self.count(if is_beside { Tally::Balance } else { Tally::Used }, 1);
            }
            // Pairs with the release above, so that later lookups reach this key.
            (Some(_), true) => self.words.fence(Acquire),
            (Some(_), false) => {}
        }
        Ok(Claim { index, code, is_new: old.is_none(), value: old.unwrap_or(0) })
    }

    /// The index and the value of the slot of `key`. Wait-free.
    #[inline(always)]
    #[track_caller]
    pub fn find(self, format: Format, key: u64) -> Option<(usize, u64)> {
        self.find_if(format, self.probe(format, key), |_, _| true)
    }

    /// The index and the value of the first slot with the probe's code that `confirm` accepts.
    #[inline(always)]
    #[track_caller]
    pub fn find_if(
        self,
        format: Format,
        mut probe: Probe,
        mut confirm: impl FnMut(usize, u64) -> bool,
    ) -> Option<(usize, u64)> {
        let mut last = if Self::HAS_HINTS { NEAR } else { self.lines as u64 };
        let mut rejected = None;
        loop {
            if let Some((index, slot)) = self.scan::<1>(format, &mut probe, rejected) {
                if slot.is_empty() || confirm(index, slot.value) {
                    return (!slot.is_empty()).then_some((index, slot.value));
                }
                rejected = Some(index);
                continue;
            }
            if Self::HAS_HINTS && probe.is_at_mark(format) && !self.is_marked(probe) {
                arch::count("map.unmarked");
                return None;
            }
            if probe.leave_line(self.lines, Self::HAS_HINTS) {
                if Self::HAS_HINTS && probe.distance == NEAR {
                    last = self.words.load(self.reach(probe)).max(NEAR - 1);
                }
                if probe.distance > last {
                    return None;
                }
            }
        }
    }

    #[inline(always)]
    pub fn slot_at(self, format: Format, index: usize) -> Slot {
        let per_pair = format.slots_per_pair();
        let [first, second] = format.load(self.words, self.word(format, index) / 2);
        if index.is_multiple_of(per_pair) { first } else { second }
    }

    /// The key and the value in one slot, of a format that holds its key.
    #[inline(always)]
    pub fn entry_at(self, format: Format, index: usize) -> Option<(u64, u64)> {
        let Slot { code, value } = self.slot_at(format, index);
        let beside = index.checked_sub(self.slots(format));
        let key =
            format.flip_key(beside.map_or(code, |nth| (nth / format.slots_per_pair()) as u64));
        is_key_code(code).then_some((key, value))
    }
}
