//! The aggregator in global memory. Behind the table of keys lie arrays with a word
//! for each slot: one for each term of each value column, and last the group numbers.

use super::terms::{Term, Terms};
use crate::atomic::{Atomic, Relaxed, Scope::Device};
use crate::kernel::Region;
use crate::map::slot::Format;
use crate::map::table::GlobalTable;
use crate::map::{InsertError, Shape};
use crate::{AtomicView, KernelArg, arch};

/// The table of keys, each as its bits, zero-extended.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Keys<'a> {
    pub(super) table: GlobalTable<'a>,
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
        let table = GlobalTable::new(words, shape);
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
        Column { keys: self, first: earlier, terms }
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn claim(self, key: u64) -> Result<usize, InsertError> {
        Ok(self.table.claim(Format::Key, key, 0)?.index)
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
        self.arrays.at(self.arrays.len() - self.indices() + index)
    }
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
    /// Combines `part` of each term into the totals of a slot. Each part is asked
    /// for even if there is no slot, so a whole warp can work it out together.
    #[inline(always)]
    #[track_caller]
    pub(super) fn update(self, index: Option<usize>, part: impl Fn(Term) -> u64) {
        let mut word = self.first * self.keys.indices() + index.unwrap_or(0);
        self.terms.each(
            #[inline(always)]
            |term| {
                let part = part(term);
                if index.is_some() {
                    self.keys.arrays.reduce(word, term.op(self.terms.kind), part);
                }
                word += self.keys.indices();
            },
        );
    }

    /// Starts to fetch the key and the first total of a slot, if there is such a one.
    #[inline(always)]
    pub(super) fn prefetch(self, index: usize) {
        let Keys { table, arrays } = self.keys;
        if index < self.keys.indices() {
            arch::prefetch(table.words.as_ptr().wrapping_add(table.word(Format::Key, index)));
            arch::prefetch(arrays.as_ptr().wrapping_add(self.first * self.keys.indices() + index));
        }
    }

    /// Counts one value in a slot.
    #[inline(always)]
    #[track_caller]
    pub(super) fn add(self, index: usize, value: u64) {
        self.update(
            Some(index),
            #[inline(always)]
            |term| term.of(self.terms.kind, value),
        );
    }

    /// Whether a record with this count stands for no rows. Without counts, every record has zero.
    #[inline(always)]
    pub(super) fn skips(self, count: u64) -> bool {
        count == 0 && self.terms.has(Term::Count)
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
