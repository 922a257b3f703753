//! A shortcut for the aggregator's bulk calls: a warp claims a slot for each lane's key.
//!
//! The lanes try their near lines in step, and share one tally. In the general search they
//! drift apart, and then run one after another. The slowest lane sets the pace, so the loops
//! are short. Each key still takes the first empty slot of its sequence.
//!
//! It pays where most rows start a group. In the sweep of sums on an H100, 10^8 distinct keys run
//! at 0.95 to 1.02 of cuCollections' speed. They ran at 0.74 to 0.82 before these loops and the
//! smaller changes that came with them.

use super::column::Keys;
use crate::map::probe::{LineOrder, needs_mark};
use crate::map::slot::{Format, LINE_WORDS, Slot};
use crate::map::table::GlobalTable;
use crate::partition::each_row;
use crate::warp::Lanes;
use crate::{AtomicView, arch};

const FORMAT: Format = Format::Key;

/// How many slots a lane loads at a time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// Four slots, which spares the memory's bandwidth.
    Thrifty,
    /// None before it has tried two, and then whole lines, for half as many trips at worst.
    Hasty,
}

/// One lane's way through one line.
struct LineSearch<'a> {
    line: AtomicView<'a, u64>,
    code: u64,
    order: LineOrder,
    /// How many slots of the line the lane has passed.
    nth: u32,
    is_found: bool,
    is_new: bool,
}

impl LineSearch<'_> {
    #[inline(always)]
    fn slot(&self, nth: u32) -> usize {
        self.order.slot(nth) as usize
    }

    /// Loads the two slots that come after `nth` others, an even number.
    #[inline(always)]
    fn load(&self, nth: u32) -> [Slot; 2] {
        FORMAT.load(self.line, self.slot(nth) / 2)
    }

    /// Tries to fill the slot that the lane is at.
    #[inline(always)]
    fn try_slot(&mut self) {
        let slot = Slot { code: self.code, value: 0 };
        let old = FORMAT.fill(self.line, self.slot(self.nth), slot);
        self.is_new = old.is_empty();
        self.is_found = self.is_new | old.holds(self.code);
    }

    /// Loads four slots, and tries them from the first that was empty on.
    #[inline(always)]
    fn try_four(&mut self) {
        const HAS_KEY: u32 = 8;
        let ([a, b], [c, d], end) = (self.load(self.nth), self.load(self.nth + 2), self.nth + 4);
        let pick = |nth: u32, slot: Slot, later: u32| match () {
            _ if slot.holds(self.code) => nth | HAS_KEY,
            _ if slot.is_empty() => nth,
            _ => later,
        };
        let picked = pick(0, a, pick(1, b, pick(2, c, pick(3, d, 4))));
        (self.nth, self.is_found) = (self.nth + picked % HAS_KEY, picked >= HAS_KEY);
        while !self.is_found & (self.nth != end) {
            self.try_slot();
            self.nth = arch::rolled(self.nth + u32::from(!self.is_found));
        }
    }

    /// A bit for each slot of the line that is empty or has the key.
    #[inline(always)]
    fn open_slots(&self) -> u32 {
        let pairs = each_row!(|pair| self.load(2 * pair as u32));
        let bit = |slot: Slot| u32::from(!slot.is_passed_by(self.code));
        let [a, b, c, d, e, f, g, h] =
            each_row!(|pair| (bit(pairs[pair][0]) | bit(pairs[pair][1]) << 1) << (2 * pair));
        a | b | c | d | e | f | g | h
    }

    /// Tries the slots that have a bit in `open`, in order, until one has the key.
    #[inline(always)]
    fn try_each(&mut self, mut open: u32) {
        while !self.is_found & (open != 0) {
            self.nth = open.trailing_zeros();
            self.try_slot();
            open = arch::rolled(open & (open - 1));
        }
    }
}

impl Keys<'_> {
    /// The slot of each lane's key, or `None` if it has none or the table is full.
    /// The whole warp calls it.
    #[inline(always)]
    #[track_caller]
    pub(super) fn claim_together(self, key: Option<u64>, pace: Pace) -> Option<usize> {
        self.claim_noting_new(key, pace).map(|(index, _)| index)
    }

    /// Does a [`Self::claim_together`], and also gives true for most keys that it has added.
    #[inline(always)]
    #[track_caller]
    pub(super) fn claim_noting_new(self, key: Option<u64>, pace: Pace) -> Option<(usize, bool)> {
        let table = self.table;
        let mut probe = table.probe(FORMAT, key.unwrap_or(0));
        let line_at = |line: usize| {
            table.words.slice(table.word(FORMAT, line * LINE_WORDS)..).slice(..LINE_WORDS)
        };
        let (line, code, order) = (line_at(probe.line), probe.code, probe.line_order(FORMAT));
        let mut search = LineSearch { line, code, order, nth: 0, is_found: false, is_new: false };
        let mut is_searching = key.is_some() && probe.line != table.lines;
        if pace == Pace::Hasty {
            arch::count("group.hasty");
            search.try_each(if is_searching { 0b11 } else { 0 });
            is_searching &= !search.is_found;
        }
        while Lanes::FULL.any(is_searching) {
            if is_searching {
                arch::count("map.probe");
                match pace {
                    Pace::Thrifty => search.try_four(),
                    Pace::Hasty => search.try_each(search.open_slots()),
                }
                is_searching = !search.is_found;
                if is_searching & (pace == Pace::Hasty || search.nth == LINE_WORDS as u32) {
                    probe.hide_hash();
                    probe.next_line(table.lines, true);
                    (search.line, search.nth) = (line_at(probe.line), 0);
                    is_searching = !probe.is_far();
                }
            }
        }
        if search.is_found & ((probe.distance != 0) | needs_mark(search.nth)) {
            table.set_mark(probe);
        }
        table.tally_filled(search.is_new);
        let mut found = search.is_found.then(|| probe.line * LINE_WORDS + search.slot(search.nth));
        if let (Some(key), None) = (key, found) {
            found = claim_further(table.words.as_ptr(), table.lines, key, key ^ table.salt)
                .checked_sub(1);
        }
        Lanes::FULL.sync();
        found.map(|index| (index, search.is_new))
    }
}

/// Claims a slot by the general search, and returns one more than its index, or zero if the
/// table is full. It is seldom needed, and inlined it would take registers from the loops
/// around it. So does each argument that is the same for all keys.
#[inline(never)]
fn claim_further(words: *mut u64, lines: usize, key: u64, salted: u64) -> usize {
    // SAFETY: these are the words of a table with that many lines, up to its arrays.
    let view = |len| unsafe { AtomicView::from_raw_parts(words, len) };
    let empty = GlobalTable { words: view(0), lines, salt: key ^ salted };
    let table = GlobalTable { words: view(empty.extra_start()), ..empty };
    let claim = table.claim_if::<1>(FORMAT, table.probe(FORMAT, key), 0, |_, old| Ok(Some(old)));
    claim.map_or(0, |claim| claim.index + 1)
}
