//! A map whose keys and values are runs of words. Users' kernels know their sizes
//! at compile time, and the bulk calls only at run time.
//!
//! An entry too long for its slot lies among the extra bits: its key, then its value.
//! The slot is the head of a [`Guarded`] value. It keeps its key after a removal, so
//! that key can come back without using up another slot.

use super::InsertError;
use super::guarded::{self, Guarded, KEYED, LOCKED};
use super::memory::{Memory, Place};
use super::probe::{Probe, mix};
use super::shape::{Shape, census};
use super::slot::Format;
use super::table::{Table, Tally};
use crate::atomic::Acquire;
use crate::kernel::Region;
use crate::sync::WatchdogView;
use crate::sync::watch::WaitKind;
use crate::{KernelArg, arch};

/// What an insert does if the key is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Mode {
    /// It keeps the old value.
    Insert,
    /// It replaces the value.
    Assign,
    /// It keeps the old value, and returns it.
    Fetch,
}

// SAFETY: it is one `u32`.
unsafe impl crate::Item for Mode {}

/// How a table holds its entries.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The kind of slot.
    pub format: Format,
    /// The words of a key.
    pub key_words: usize,
    /// The words of a value.
    pub value_words: usize,
    /// Whether the launch may also update values, as a user's may.
    pub meets_updates: bool,
}

impl Layout {
    /// For keys and values of these sizes, which are or are not compared by their bits.
    #[inline(always)]
    pub const fn new(key_bytes: usize, value_bytes: usize, by_bits: bool, place: Place) -> Self {
        let format = match (by_bits, key_bytes, value_bytes) {
            (true, 4 | 8, 0) => Format::Key,
            (true, 4, 4) => Format::Packed,
            (true, 4 | 8, 4 | 8) if !matches!(place, Place::Block) => Format::Wide,
            _ => Format::Tagged,
        };
        let (key_words, value_words) = (key_bytes.div_ceil(8), value_bytes.div_ceil(8));
        Self { format, key_words, value_words, meets_updates: false }
    }

    /// The words that each slot has outside the lines.
    #[inline(always)]
    pub(super) const fn entry_words(self) -> usize {
        match self.format {
            Format::Tagged => self.key_words + guarded::room(self.value_words),
            _ => 0,
        }
    }

    /// The shape with at least `slots` slots, or `None` if that is too large.
    pub fn shape(self, slots: usize) -> Option<Shape> {
        let extra_bits = if self.format == Format::Wide { 1 } else { 64 * self.entry_words() };
        Shape::new(slots, self.format, extra_bits)
    }
}

/// A key to look for. By default it is hashed and compared by its bits.
pub trait Sought: Copy {
    /// The key's bytes from `8 * index` on, extended with zeros.
    fn word(self, index: usize) -> u64;

    /// The key's hash in a table with this salt.
    #[inline(always)]
    fn hash(self, words: usize, salt: u64) -> u64 {
        hash_words(words, salt, |index| self.word(index))
    }

    /// Whether this key equals the one with the words `stored`.
    #[inline(always)]
    fn matches(self, words: usize, stored: impl Fn(usize) -> u64) -> bool {
        (0..words).fold(0, |differs, index| differs | stored(index) ^ self.word(index)) == 0
    }
}

impl<F: Fn(usize) -> u64 + Copy> Sought for F {
    #[inline(always)]
    fn word(self, index: usize) -> u64 {
        self(index)
    }
}

#[inline(always)]
pub(super) fn hash_words(words: usize, salt: u64, word: impl Fn(usize) -> u64) -> u64 {
    // Turning the hash and salting each step leaves no two keys that collide under every seed.
    (0..words).fold(0, |hash: u64, index| mix(hash.rotate_left(29) ^ word(index) ^ salt))
}

/// A table, and the deadline of its waits. Each call takes the table's one [`Layout`].
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawMap<'a, M> {
    pub(super) table: Table<M>,
    pub(super) watchdog: WatchdogView<'a>,
}

// SAFETY: it is `repr(C)`, and reaches only its words and the watchdog's.
unsafe impl<M: KernelArg> KernelArg for RawMap<'_, M> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.table.words.regions(visit);
        self.watchdog.regions(visit);
    }
}

impl<'a, M: Memory> RawMap<'a, M> {
    /// # Safety
    ///
    /// `words` is aligned to 128 bytes, and as long as `shape` says.
    pub unsafe fn new(words: M, shape: Shape, watchdog: WatchdogView<'a>) -> Self {
        Self { table: Table::new(words, shape), watchdog }
    }

    /// The first word of the key of slot `index`, and its value.
    #[inline(always)]
    fn entry(self, layout: Layout, index: usize) -> (usize, Guarded<M>) {
        let key = self.table.extra_start() + index * layout.entry_words();
        let (memory, head) = (self.table.words, self.table.word(Format::Tagged, index));
        (key, Guarded { memory, head, value: key + layout.key_words, words: layout.value_words })
    }

    #[inline(always)]
    fn probe(self, layout: Layout, key: impl Sought) -> Probe {
        Probe::of_hash(self.hash(layout, key), self.table.lines)
    }

    /// Whether the slot `index`, whose head was just seen to be keyed, is that of `key`.
    #[inline(always)]
    #[track_caller]
    fn holds(self, layout: Layout, index: usize, key: impl Sought) -> bool {
        // Pairs with the release in `Guarded::publish`.
        self.table.words.fence(Acquire);
        let (stored, _) = self.entry(layout, index);
        let matches = key.matches(layout.key_words, |word| self.table.words.load(stored + word));
        if !matches {
            arch::count("map.same_tag");
        }
        matches
    }

    /// The value of `key`, and its head. A key that is still being written is not in yet.
    #[inline(always)]
    #[track_caller]
    pub(super) fn find(self, layout: Layout, key: impl Sought) -> Option<(Guarded<M>, u64)> {
        let confirm = |index, head| head & KEYED != 0 && self.holds(layout, index, key);
        let (index, head) = self.table.find_if(Format::Tagged, self.probe(layout, key), confirm)?;
        Some((self.entry(layout, index).1, head))
    }

    /// Adds the entry and returns true. If the key is there, does what `mode` says,
    /// and returns false. [`Mode::Fetch`] gives `old` the words of its value.
    #[inline(always)]
    #[track_caller]
    pub fn put(
        self,
        layout: Layout,
        mode: Mode,
        key: impl Sought,
        value: impl Fn(usize) -> u64,
        old: impl FnMut(usize, u64),
    ) -> Result<bool, InsertError> {
        self.put_reusing(layout, mode, key, value, old, false)
    }

    /// Does a [`Self::put`] that gives a new key an erased slot, if it `may_reuse` one. For that,
    /// every thread of the launch does nothing else to the table. Nor may the launch fetch from
    /// split slots, for one shows its old value until the new one is written.
    #[inline(always)]
    #[track_caller]
    pub fn put_reusing(
        self,
        layout: Layout,
        mode: Mode,
        key: impl Sought,
        value: impl Fn(usize) -> u64,
        mut old: impl FnMut(usize, u64),
        may_reuse: bool,
    ) -> Result<bool, InsertError> {
        let must_retry = || layout.meets_updates && self.may_have_seen_update(layout.format);
        if layout.format != Format::Tagged {
            let value = if layout.format == Format::Key { 0 } else { value(0) };
            let found =
                self.put_inline(layout.format, mode, key.word(0), value, may_reuse, must_retry)?;
            if let (Some(found), Mode::Fetch) = (found, mode) {
                old(0, found);
            }
            return Ok(found.is_none());
        }
        let words = self.table.words;
        let confirm = |index, mut head| {
            let mut wait = self.watchdog.begin(WaitKind::Entry);
            while head & KEYED == 0 {
                wait.pause(0)?;
                head = words.load(self.table.word(Format::Tagged, index));
            }
            Ok(self.holds(layout, index, key).then_some(head))
        };
        let probe = self.probe(layout, key);
        let claim = self.table.claim_if::<1>(Format::Tagged, probe, LOCKED, confirm)?;
        let (stored, guarded) = self.entry(layout, claim.index);
        if claim.is_new {
            for word in 0..layout.key_words {
                words.store(stored + word, key.word(word));
            }
            guarded.publish(claim.code << 32 | LOCKED, KEYED, value);
            return Ok(true);
        }
        let is_back = guarded.put(claim.value, mode, value, &mut old, must_retry, self.watchdog)?;
        if is_back {
            self.table.count(Tally::Balance, 1);
        }
        Ok(is_back)
    }

    /// Says whether `key` is there, and gives `value` the words of its value. If
    /// the table is changing, it may give some more than once, or in vain.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, layout: Layout, key: impl Sought, mut value: impl FnMut(usize, u64)) -> bool {
        match layout.format {
            Format::Tagged => {
                self.find(layout, key).is_some_and(|(guarded, head)| guarded.read(head, &mut value))
            }
            format => self.get_inline(format, key.word(0)).map(|found| value(0, found)).is_some(),
        }
    }

    /// Says whether `key` is there.
    #[inline(always)]
    #[track_caller]
    pub fn contains(self, layout: Layout, key: impl Sought) -> bool {
        match layout.format {
            Format::Tagged => {
                self.find(layout, key).is_some_and(|(_, head)| head & guarded::PRESENT != 0)
            }
            format => self.get_inline(format, key.word(0)).is_some(),
        }
    }

    /// Says whether `key` was there.
    #[inline(always)]
    #[track_caller]
    pub fn remove(self, layout: Layout, key: impl Sought) -> bool {
        let was_there = match layout.format {
            Format::Tagged => {
                self.find(layout, key).is_some_and(|(guarded, head)| guarded.remove(head))
            }
            format => self.remove_inline(format, key.word(0)),
        };
        if was_there {
            self.table.count(Tally::Balance, -1);
        }
        was_there
    }

    /// The hash of `key` in this table.
    #[inline(always)]
    pub fn hash(self, layout: Layout, key: impl Sought) -> u64 {
        key.hash(layout.key_words, self.table.salt)
    }

    /// The share of thread `rank` of `threads` in the number of keys, and in the
    /// number of slots used up. Both wrap.
    #[inline(always)]
    pub fn census(self, rank: usize, threads: usize) -> [u64; 2] {
        census(self.table.words, rank, threads)
    }

    /// One more than the highest index that [`Self::entry_at`] takes.
    #[inline(always)]
    pub fn indices(self, layout: Layout) -> usize {
        match layout.format {
            Format::Tagged => self.table.slots(Format::Tagged),
            format => self.table.indices(format),
        }
    }

    /// Says whether slot `index` has an entry, and gives its words as [`Self::get`] does.
    #[inline(always)]
    #[track_caller]
    pub fn entry_at(
        self,
        layout: Layout,
        index: usize,
        mut key: impl FnMut(usize, u64),
        mut value: impl FnMut(usize, u64),
    ) -> bool {
        if layout.format != Format::Tagged {
            let entry = self.inline_entry_at(layout.format, index);
            return entry.map(|entry| (key(0, entry.0), value(0, entry.1))).is_some();
        }
        let (stored, guarded) = self.entry(layout, index);
        let is_there = guarded.read(guarded.look(), &mut value);
        for word in 0..if is_there { layout.key_words } else { 0 } {
            key(word, self.table.words.load(stored + word));
        }
        is_there
    }

    /// Copies the entry in slot `index` of this frozen table, if it has one, to `to`.
    #[inline(always)]
    #[track_caller]
    pub fn copy_entry(
        self,
        layout: Layout,
        index: usize,
        to: RawMap<'_, impl Memory>,
    ) -> Result<bool, InsertError> {
        const { assert!(matches!(M::PLACE, Place::Frozen)) };
        if layout.format != Format::Tagged {
            return self.inline_entry_at(layout.format, index).map_or(Ok(false), |(key, value)| {
                Ok(to
                    .put_inline(layout.format, Mode::Insert, key, value, false, || false)?
                    .is_none())
            });
        }
        let (words, (stored, guarded)) = (self.table.words, self.entry(layout, index));
        let head = guarded.look();
        if head & guarded::PRESENT == 0 {
            return Ok(false);
        }
        let value = |word| words.load(guarded.copy(head) + word);
        to.put(layout, Mode::Insert, |word| words.load(stored + word), value, |_, _| {})
    }
}
