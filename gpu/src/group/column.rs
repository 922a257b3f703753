//! The aggregator in global memory. Behind the table of keys lie arrays with a word
//! for each slot: one for each term of each value column, and last the group numbers.
//! The arrays of a float variance are interleaved.

use core::marker::PhantomData;

use super::terms::{Moments, Term, Terms};
use super::totals::Totals;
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
    pub(super) arrays: AtomicView<'a, u64>,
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
    pub fn column(self, earlier: usize, terms: Terms) -> ValueColumn<'a> {
        ValueColumn { keys: self, first: earlier, terms }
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

    /// A word of the arrays that holds a float.
    #[inline(always)]
    #[track_caller]
    pub(super) fn float(self, word: usize) -> Atomic<'a, f64> {
        let (start, len) = (self.arrays.as_ptr().cast(), self.arrays.len());
        // SAFETY: they are the same words, and any bits are a float.
        unsafe { AtomicView::from_raw_parts(start, len) }.at(word)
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
pub struct ValueColumn<'a> {
    /// Its table.
    pub keys: Keys<'a>,
    /// The array of its first term.
    first: usize,
    /// What it keeps.
    pub terms: Terms,
}

// SAFETY: it is `repr(C)`, and reaches memory only through its keys.
unsafe impl KernelArg for ValueColumn<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.keys.regions(visit);
    }
}

/// A column as the argument of a kernel that is compiled for the moments `M`.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct ValueColumnWith<'a, M>(ValueColumn<'a>, PhantomData<M>);

// SAFETY: the column is all that it holds.
unsafe impl<M: Moments> KernelArg for ValueColumnWith<'_, M> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.0.regions(visit);
    }
}

impl<'a, M: Moments> ValueColumnWith<'a, M> {
    /// The column, in a way that tells the compiler which moments it has.
    #[inline(always)]
    pub fn get(self) -> ValueColumn<'a> {
        self.0.assuming::<M>()
    }

    /// This argument, once the compiler knows that a value is as large as a `W`.
    #[inline(always)]
    pub(super) fn sized<W>(mut self) -> Self {
        self.0.terms.kind = self.0.terms.kind.sized::<W>();
        self
    }
}

impl<'a> ValueColumn<'a> {
    /// The argument for a kernel that is compiled for the moments `M`, which it must have.
    pub fn with<M: Moments>(self) -> ValueColumnWith<'a, M> {
        assert_eq!(self.terms.moments(), M::ID);
        ValueColumnWith(self, PhantomData)
    }

    #[inline(always)]
    pub(super) fn assuming<M: Moments>(self) -> Self {
        Self { terms: self.terms.assuming::<M>(), ..self }
    }

    /// Where in the arrays a slot's `term` lies.
    #[inline(always)]
    pub(super) fn word(self, term: Term, index: usize) -> usize {
        self.word_at(self.terms.place(term), index)
    }

    /// Where in the arrays the term in some place lies, for one slot.
    #[inline(always)]
    pub(super) fn word_at(self, place: usize, index: usize) -> usize {
        match self.terms.interleaved() {
            run if place < run => self.first * self.keys.indices() + run * index + place,
            _ => (self.first + place) * self.keys.indices() + index,
        }
    }

    /// Combines `part` of each term into the totals of a slot, in a column with no moments. Each
    /// part is asked for even if there is no slot, so a whole warp can work it out together.
    #[inline(always)]
    #[track_caller]
    pub(super) fn update(self, index: Option<usize>, part: impl Fn(Term) -> u64) {
        self.update_or_set(index, false, part);
    }

    /// Does an [`Self::update`], with stores if the slot `is_blank`: its totals are zero, and no
    /// other thread updates them meanwhile.
    #[inline(always)]
    #[track_caller]
    pub(super) fn update_or_set(
        self,
        index: Option<usize>,
        is_blank: bool,
        part: impl Fn(Term) -> u64,
    ) {
        let mut word = self.first * self.keys.indices() + index.unwrap_or(0);
        self.terms.each(
            #[inline(always)]
            |term| {
                let part = part(term);
                if is_blank {
                    self.keys.arrays.at(word).store(part, Relaxed, Device);
                } else if index.is_some() {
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
            arch::prefetch(arrays.as_ptr().wrapping_add(self.word_at(0, index)));
        }
    }

    /// Counts one value in a slot.
    #[inline(always)]
    #[track_caller]
    pub(super) fn add(self, index: usize, value: u64) {
        if self.terms.has_moments() {
            return self.merge_moments(index, Totals::of(self.terms.kind, value));
        }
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
        self.keys.arrays.at(self.word(term, index)).load(Relaxed, Device)
    }
}
