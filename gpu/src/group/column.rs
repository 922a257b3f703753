//! The aggregator in global memory. Behind the table of keys lie arrays with a word
//! for each slot: first the group numbers, then each term of each value column.

use super::terms::{Term, Terms};
use crate::atomic::{Atomic, Relaxed, Scope::Device};
use crate::kernel::Region;
use crate::map::slot::{EMPTY, Format, LINE_PAIRS, LINE_WORDS, Slot};
use crate::map::table::{Table, Tally};
use crate::map::{InsertError, Shape};
use crate::warp::{self, Lanes};
use crate::{AtomicView, KernelArg};

/// How many of a key's slots lie before its mark. The `n`th is the first `^ n`.
const FIRST_SLOTS: u32 = 8;

/// The table of keys, each as its bits, zero-extended.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Keys<'a> {
    table: Table<'a>,
    arrays: AtomicView<'a, u64>,
}

// SAFETY: the table is `repr(C)`, and the arrays lie within its words.
unsafe impl KernelArg for Keys<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.table.words.regions(visit);
    }
}

impl<'a> Keys<'a> {
    /// The shape with at least `slots` slots and this many terms, or `None` if that is too large.
    pub fn shape(slots: usize, terms: usize) -> Option<Shape> {
        Shape::new(slots, Format::Key, 64 * (1 + terms))
    }

    /// # Safety
    ///
    /// `words` is aligned to 128 bytes, and as long as `shape` says.
    pub unsafe fn new(words: AtomicView<'a, u64>, shape: Shape) -> Self {
        let table = Table::new(words, shape);
        Self { table, arrays: table.extra() }
    }

    /// What its hash mixes into a key.
    #[inline(always)]
    pub fn seed(self) -> u64 {
        self.table.salt
    }

    /// One more than the highest index of a slot.
    #[inline(always)]
    pub fn indices(self) -> usize {
        self.table.indices(Format::Key)
    }

    /// The value column whose terms follow `earlier` others.
    pub fn column(self, earlier: usize, terms: Terms) -> Column<'a> {
        Column { keys: self, first: 1 + earlier, terms }
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn claim(self, key: u64) -> Result<usize, InsertError> {
        Ok(self.table.claim(Format::Key, key, 0)?.index)
    }

    /// The slot of each lane's key, or `None` if it has none or the table is full.
    /// The whole warp calls it.
    ///
    /// The lanes try their first slots in step, and share one tally. With `claim`
    /// they drift apart, and then run one after another.
    #[inline(always)]
    #[track_caller]
    pub fn claim_together(self, key: Option<u64>) -> Option<usize> {
        let (table, format) = (self.table, Format::Key);
        let probe = table.probe(format, key.unwrap_or(0));
        let start = probe.line * LINE_WORDS;
        let line = table.words.slice(table.word(format, start)..).slice(..LINE_WORDS);
        let first = 2 * (probe.pair(0) % LINE_PAIRS) as u32;
        let slot_at = |nth: u32| (first ^ nth) as usize % LINE_WORDS;
        // `passed` ends as the number of the key's slot among its first ones, or beyond them.
        let mut is_searching = key.is_some() && probe.line != table.lines;
        let (mut passed, mut is_new) = (if is_searching { 0 } else { FIRST_SLOTS }, false);
        while Lanes::FULL.any(is_searching) {
            if is_searching {
                let load = |nth| format.load(line, slot_at(passed + nth) / 2);
                let ([a, b], [c, d]) = (load(0), load(2));
                let pick = |nth: u32, slot: Slot, later: u32| {
                    if (slot.code == EMPTY) | (slot.code == probe.code) { nth } else { later }
                };
                let nth = pick(0, a, pick(1, b, pick(2, c, pick(3, d, 4))));
                let is = |slot: Slot| slot.code == probe.code;
                let mut is_found = (nth == 0) & is(a)
                    | (nth == 1) & is(b)
                    | (nth == 2) & is(c)
                    | (nth == 3) & is(d);
                if nth != 4 && !is_found {
                    let slot = Slot { code: probe.code, value: 0 };
                    let old = format.fill(line, slot_at(passed + nth), slot);
                    is_new = old.code == EMPTY;
                    is_found = is_new | is(old);
                }
                // A lane that lost its slot to another key looks at the same four again.
                passed += if is_found | (nth == 4) { nth } else { 0 };
                is_searching = !is_found && passed < FIRST_SLOTS;
            }
            Lanes::FULL.sync();
        }
        let mut found = (passed < FIRST_SLOTS).then(|| start + slot_at(passed));
        let new = Lanes::FULL.ballot(is_new).count();
        if new != 0 && warp::lane() == 0 {
            table.add(Tally::Used, new.into());
        }
        if let (Some(key), None) = (key, found) {
            found = claim_further(
                table.words.as_ptr(),
                table.words.len(),
                table.lines,
                table.salt,
                key,
            )
            .checked_sub(1);
        }
        Lanes::FULL.sync();
        found
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn find(self, key: u64) -> Option<usize> {
        self.table.find(Format::Key, key).map(|(index, _)| index)
    }

    #[inline(always)]
    pub(super) fn key_at(self, index: usize) -> Option<u64> {
        self.table.entry_at(Format::Key, index).map(|(key, _)| key)
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn cell(self, array: usize, index: usize) -> Atomic<'a, u64> {
        self.arrays.at(array * self.indices() + index)
    }

    /// One more than the number of the slot's group, or zero if it has none yet.
    #[inline(always)]
    pub(super) fn number(self, index: usize) -> Atomic<'a, u64> {
        self.cell(0, index)
    }
}

/// One more than the index of a `claim`, or zero. It is seldom needed, and inlined it
/// would take registers from the loops around it.
#[inline(never)]
fn claim_further(words: *mut u64, len: usize, lines: usize, salt: u64, key: u64) -> usize {
    // SAFETY: these are the parts of a table, passed one by one to stay in registers.
    let table = Table { words: unsafe { AtomicView::from_raw_parts(words, len) }, lines, salt };
    table.claim(Format::Key, key, 0).map_or(0, |claim| claim.index + 1)
}

/// One value column, with its keys.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Column<'a> {
    /// Its table.
    pub keys: Keys<'a>,
    /// The array of its first term.
    first: usize,
    /// What it keeps.
    pub terms: Terms,
}

// SAFETY: it is `repr(C)`, and reaches memory only through its keys.
unsafe impl KernelArg for Column<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.keys.regions(visit);
    }
}

impl Column<'_> {
    /// Combines `part` of each term into the totals of a slot.
    #[inline(always)]
    #[track_caller]
    pub(super) fn update(self, index: usize, part: impl Fn(Term) -> u64) {
        let mut word = self.first * self.keys.indices() + index;
        for term in self.terms.iter() {
            self.keys.arrays.reduce(word, term.op(self.terms.kind), part(term));
            word += self.keys.indices();
        }
    }

    /// Counts one value in a slot.
    #[inline(always)]
    #[track_caller]
    pub fn add(self, index: usize, value: u64) {
        self.update(index, |term| term.of(self.terms.kind, value));
    }

    /// Whether a record with this count stands for no rows. Without counts, every record has zero.
    #[inline(always)]
    pub fn skips(self, count: u64) -> bool {
        count == 0 && self.terms.has(Term::Count)
    }

    /// Counts the five fields of a partial record in a slot.
    #[inline(always)]
    #[track_caller]
    pub fn merge(self, index: usize, [count, sum, sum_sq, min, max]: [u64; 5]) {
        let kind = self.terms.kind;
        self.update(index, |term| match term {
            Term::Count => count,
            Term::Sum => sum,
            Term::SumSq => sum_sq,
            Term::Min => Term::Min.of(kind, min),
            Term::Max => Term::Max.of(kind, max),
            Term::RoughSum => kind.rounded(sum).to_bits(),
            Term::RoughSumSq => (sum_sq as f64).to_bits(),
        });
    }

    /// The total of `term` in a slot, or zero if it is not kept.
    #[inline(always)]
    pub(super) fn total(self, term: Term, index: usize) -> u64 {
        if !self.terms.has(term) {
            return 0;
        }
        self.keys.cell(self.first + self.terms.position(term), index).load(Relaxed, Device)
    }
}
