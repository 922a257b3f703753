//! The places where a table's words can lie. Every access is relaxed.

use crate::atomic::{FenceOrdering, Relaxed, Scope, fence};
use crate::view::Packet;
use crate::{AtomicView, Shared, View};

/// A constant wherever it is used, so that each test of it folds away.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// Global memory that any thread may change.
    Global,
    /// Global memory that nobody changes during the launch.
    Frozen,
    /// One block's shared memory.
    Block,
}

/// A table's words.
pub trait Memory: Copy {
    /// Where the words lie.
    const PLACE: Place;

    /// The number of words.
    fn words(self) -> usize;
    /// The `len` words from `first` on.
    fn part(self, first: usize, len: usize) -> Self;
    /// Reads one word.
    fn load(self, word: usize) -> u64;
    /// Reads words `2 * pair` and `2 * pair + 1`, each atomically by itself.
    fn load_pair(self, pair: usize) -> [u64; 2];
    /// Writes one word.
    fn store(self, word: usize, value: u64);
    /// Writes `new` if the word is `expected`, and returns what it held.
    fn cas(self, word: usize, expected: u64, new: u64) -> u64;
    /// The words as an atomic view, for what only a table in global memory does.
    fn global(&self) -> AtomicView<'_, u64>;

    /// Orders accesses for all the threads that can change the words.
    #[inline(always)]
    fn fence(self, order: impl FenceOrdering) {
        match Self::PLACE {
            Place::Global => fence(order, Scope::Device),
            Place::Block => fence(order, Scope::Block),
            Place::Frozen => {}
        }
    }
}

/// The words of a table that may change.
pub trait Writable: Memory {}

impl Writable for AtomicView<'_, u64> {}
impl Writable for Shared<u64> {}

impl Memory for AtomicView<'_, u64> {
    const PLACE: Place = Place::Global;

    #[inline(always)]
    fn words(self) -> usize {
        self.len()
    }

    #[inline(always)]
    #[track_caller]
    fn part(self, first: usize, len: usize) -> Self {
        self.slice(first..first + len)
    }

    #[inline(always)]
    #[track_caller]
    fn load(self, word: usize) -> u64 {
        self.at(word).load(Relaxed, Scope::Device)
    }

    #[inline(always)]
    #[track_caller]
    fn load_pair(self, pair: usize) -> [u64; 2] {
        AtomicView::load_pair(self, pair)
    }

    #[inline(always)]
    #[track_caller]
    fn store(self, word: usize, value: u64) {
        self.at(word).store(value, Relaxed, Scope::Device);
    }

    #[inline(always)]
    #[track_caller]
    fn cas(self, word: usize, expected: u64, new: u64) -> u64 {
        let (Ok(old) | Err(old)) =
            self.at(word).compare_exchange(expected, new, Relaxed, Scope::Device);
        old
    }

    #[inline(always)]
    fn global(&self) -> AtomicView<'_, u64> {
        *self
    }
}

/// A table that nobody changes. The view is aligned to 16 bytes.
impl Memory for View<'_, u64> {
    const PLACE: Place = Place::Frozen;

    #[inline(always)]
    fn words(self) -> usize {
        self.len()
    }

    #[inline(always)]
    #[track_caller]
    fn part(self, first: usize, len: usize) -> Self {
        // This is one test, where `slice` has two.
        if first >= (self.len() + 1).saturating_sub(len) {
            crate::arch::out_of_bounds(first.saturating_add(len), self.len());
        }
        // SAFETY: the part lies inside the view.
        unsafe { Self::from_raw_parts(self.as_ptr().add(first), len) }
    }

    #[inline(always)]
    #[track_caller]
    fn load(self, word: usize) -> u64 {
        self.get(word)
    }

    #[inline(always)]
    #[track_caller]
    fn load_pair(self, pair: usize) -> [u64; 2] {
        let pairs = crate::view::Span::new(self.as_ptr().cast::<Packet>(), self.len() / 2);
        let mut words = [0; 2];
        // SAFETY: the pair lies inside the view, and containers align their storage.
        unsafe { Packet::read(pairs.at(pair)) }.visit(|both| words = both);
        words
    }

    #[inline(always)]
    fn store(self, _: usize, _: u64) {
        unreachable!("a frozen table is only read")
    }

    #[inline(always)]
    fn cas(self, _: usize, _: u64, _: u64) -> u64 {
        unreachable!("a frozen table is only read")
    }

    #[inline(always)]
    fn global(&self) -> AtomicView<'_, u64> {
        unreachable!("a frozen table is only read")
    }
}

/// A store is a swap. The card has no other atomic store to shared memory, so
/// racecheck would take one for a plain write.
impl Memory for Shared<u64> {
    const PLACE: Place = Place::Block;

    #[inline(always)]
    fn words(self) -> usize {
        self.len()
    }

    #[inline(always)]
    #[track_caller]
    fn part(self, first: usize, len: usize) -> Self {
        self.slice(first..first + len)
    }

    #[inline(always)]
    #[track_caller]
    fn load(self, word: usize) -> u64 {
        self.at(word).load(Relaxed, Scope::Block)
    }

    #[inline(always)]
    #[track_caller]
    fn load_pair(self, pair: usize) -> [u64; 2] {
        [self.load(2 * pair), self.load(2 * pair + 1)]
    }

    #[inline(always)]
    #[track_caller]
    fn store(self, word: usize, value: u64) {
        self.at(word).swap(value, Relaxed, Scope::Block);
    }

    #[inline(always)]
    #[track_caller]
    fn cas(self, word: usize, expected: u64, new: u64) -> u64 {
        let (Ok(old) | Err(old)) =
            self.at(word).compare_exchange(expected, new, Relaxed, Scope::Block);
        old
    }

    #[inline(always)]
    fn global(&self) -> AtomicView<'_, u64> {
        unreachable!("a block's table has no tallies, marks, reaches or wide slots")
    }
}
