//! Entries that lie in their slot: a key and a value of at most one word each.
//!
//! A removal erases the code. An assignment that loses its CAS, or that lands after
//! a removal, counts as having come just before the winner, unless that may be an
//! [update](super::update).
//!
//! The baseline splits a wide slot. The insert that claims the code then writes the
//! value, which is complemented so that zero means "not yet". The one value that is
//! stored as zero also sets the slot's extra bit, which says that the word is final.
//! A split slot of the side line must be emptied and refilled, so it is a [`Guarded`] value.

use super::guarded::Guarded;
use super::memory::Memory;
use super::raw::RawMap;
use super::slot::{Format, Slot};
use super::table::Tally;
use super::update::Backoff;
use super::{InsertError, Mode};
use crate::arch;
use crate::atomic::{Acquire, Relaxed, Release, Scope::Device};
use crate::sync::WaitError;
use crate::sync::watch::WaitKind;

impl<M: Memory> RawMap<'_, M> {
    /// The guarded value in the slot `index`, if that is a split slot of the side line.
    #[inline(always)]
    fn side_value(self, format: Format, index: usize) -> Option<Guarded<M>> {
        let (memory, head) = (self.table.words, self.table.word(format, index));
        let is_guarded = format.is_split::<M>() && index >= self.table.slots(format);
        is_guarded.then_some(Guarded { memory, head, value: head + 1, words: 1 })
    }

    #[inline(always)]
    fn side_value_of(self, format: Format, key: u64) -> Option<Guarded<M>> {
        self.side_value(format, self.table.probe(format, key).index(format))
    }

    /// Notes that a value word of zero in this wide slot is final.
    #[inline(always)]
    pub(super) fn allow_zero(self, index: usize) {
        arch::count("map.zero_word");
        let word = self.table.extra_start() + index / 64;
        self.table.words.global().at(word).fetch_or(1 << (index % 64), Relaxed, Device);
    }

    /// What a slot's value word holds, unless its insert has yet to write it.
    #[inline(always)]
    fn settled(self, format: Format, index: usize, seen: u64) -> Option<u64> {
        if !format.is_split::<M>() || seen != 0 {
            return Some(seen);
        }
        let words = self.table.words;
        // Each of these pairs with one of the two releases in `prepare_for`.
        words.fence(Acquire);
        if words.load(self.table.extra_start() + index / 64) >> (index % 64) & 1 == 0 {
            return None;
        }
        words.fence(Acquire);
        Some(words.load(self.table.word(format, index) + 1))
    }

    /// Comes before a write of `value` over the value of the slot `index`.
    #[inline(always)]
    #[track_caller]
    fn prepare_for(self, format: Format, index: usize, value: u64) {
        if format.needs_extra_bit(value) {
            // Whoever sees the bit sees a written word, and whoever sees zero sees the bit.
            self.table.words.fence(Release);
            self.allow_zero(index);
            self.table.words.fence(Release);
        }
    }

    /// Replaces the value of a slot that held `old`. If it loses a race, it asks whether it `must_retry`.
    #[inline(always)]
    #[track_caller]
    fn assign(
        self,
        format: Format,
        index: usize,
        old: Slot,
        value: u64,
        must_retry: impl Fn() -> bool,
    ) {
        let (words, word) = (self.table.words, self.table.word(format, index));
        if value == old.value {
            return;
        }
        self.prepare_for(format, index, value);
        if format.is_split::<M>() {
            return words.store(word + 1, value);
        }
        let seen = format.replace(words, word, old, Slot { value, ..old });
        if seen != old && must_retry() {
            // After a removal, it counts as having come just before that.
            self.change_slot(format, index, old.code, seen, |_| value);
        }
    }

    /// Replaces the value word of the slot `index` with `change` of it, and returns the old one,
    /// unless the slot loses the key with `code`. It has just been `seen`, with a settled value.
    #[inline(always)]
    #[track_caller]
    fn change_slot(
        self,
        format: Format,
        index: usize,
        code: u64,
        mut seen: Slot,
        change: impl Fn(u64) -> u64,
    ) -> Option<u64> {
        let (words, word) = (self.table.words, self.table.word(format, index));
        let mut backoff = Backoff::default();
        while seen.holds(code) {
            let (old, new) = (seen, Slot { code, value: change(seen.value) });
            self.prepare_for(format, index, new.value);
            seen = if format.is_split::<M>() {
                Slot { code, value: words.cas(word + 1, old.value, new.value) }
            } else {
                format.replace(words, word, old, new)
            };
            if seen == old {
                return Some(old.value);
            } else if backoff.after_loss() {
                let pair = format.load(words, word / 2);
                seen = if word % 2 == 0 { pair[0] } else { pair[1] };
            }
        }
        None
    }

    /// If `key` is there, replaces its value with `change` of it, and returns the old one.
    #[inline(always)]
    #[track_caller]
    pub(super) fn update_inline(
        self,
        format: Format,
        key: u64,
        change: impl Fn(u64) -> u64,
    ) -> Result<Option<u64>, WaitError> {
        let change = |stored| format.flip_value(change(format.flip_value(stored)));
        let old = if let Some(guarded) = self.side_value_of(format, key) {
            guarded.update(guarded.look(), change, self.watchdog)?
        } else {
            let probe = self.table.probe(format, key);
            self.table.find_if(format, probe, |_, _| true).and_then(
                #[inline(always)]
                |(index, value)| {
                    let seen =
                        Slot { code: probe.code, value: self.settled(format, index, value)? };
                    self.change_slot(format, index, probe.code, seen, change)
                },
            )
        };
        Ok(old.map(|stored| format.flip_value(stored)))
    }

    /// Returns the value that the key had. Under [`Mode::Fetch`] alone, it is exact.
    /// [`RawMap::put_reusing`] tells when it `may_reuse` an erased slot.
    #[inline(always)]
    #[track_caller]
    pub(super) fn put_inline(
        self,
        format: Format,
        mode: Mode,
        key: u64,
        value: u64,
        may_reuse: bool,
        must_retry: impl Fn() -> bool,
    ) -> Result<Option<u64>, InsertError> {
        let value = format.flip_value(value);
        if let Some(guarded) = self.side_value_of(format, key) {
            let mut old = 0;
            let keep = &mut |_, word| old = word;
            if !guarded.put(guarded.look(), mode, |_| value, keep, must_retry, self.watchdog)? {
                return Ok(Some(format.flip_value(old)));
            }
            self.table.add(Tally::Balance, 1);
            return Ok(None);
        }
        let mut probe = self.table.probe(format, key);
        probe.takes_erased = may_reuse && self.table.find(format, key).is_none();
        let claim = self.table.claim_from(format, probe, value)?;
        let (words, index) = (self.table.words, claim.index);
        let value_word = self.table.word(format, index) + 1;
        if claim.is_new {
            // An erased slot still has its last value.
            if format.is_split::<M>() && (may_reuse || !format.needs_extra_bit(value)) {
                words.store(value_word, value);
            }
            if format.needs_extra_bit(value) {
                self.allow_zero(index);
            }
            return Ok(None);
        }
        let mut old = Slot { code: claim.code, value: claim.value };
        if format.is_split::<M>() && old.value == 0 {
            let mut wait = self.watchdog.begin(WaitKind::Entry);
            old.value = loop {
                match self.settled(format, index, words.load(value_word)) {
                    Some(value) => break value,
                    None => wait.pause(0)?,
                }
            };
        }
        if mode == Mode::Assign {
            self.assign(format, index, old, value, must_retry);
        }
        Ok(Some(format.flip_value(old.value)))
    }

    /// The value of the slot `index`, which had a key and the value word `seen`.
    #[inline(always)]
    #[track_caller]
    fn value_at(self, format: Format, index: usize, seen: u64) -> Option<u64> {
        let stored = match self.side_value(format, index) {
            Some(guarded) => read(guarded),
            None => self.settled(format, index, seen),
        };
        stored.map(|stored| format.flip_value(stored))
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn get_inline(self, format: Format, key: u64) -> Option<u64> {
        let probe = self.table.probe(format, key);
        let (index, seen) = match self.side_value_of(format, key) {
            Some(_) => (probe.index(format), 0),
            None => self.table.find_if(format, probe, |_, _| true)?,
        };
        self.value_at(format, index, seen)
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn remove_inline(self, format: Format, key: u64) -> bool {
        if let Some(guarded) = self.side_value_of(format, key) {
            return guarded.remove(guarded.look());
        }
        let probe = self.table.probe(format, key);
        let Some((index, value)) = self.table.find_if(format, probe, |_, _| true) else {
            return false;
        };
        if self.settled(format, index, value).is_none() {
            return false;
        }
        let removed = if index < self.table.slots(format) { Slot::ERASED } else { Slot::EMPTY };
        let value = if format.is_split::<M>() { 0 } else { value };
        let (word, mut expected) =
            (self.table.word(format, index), Slot { code: probe.code, value });
        loop {
            let seen = format.replace(self.table.words, word, expected, removed);
            if seen == expected || !seen.holds(expected.code) {
                return seen == expected;
            }
            // An assignment came between.
            expected = seen;
        }
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn inline_entry_at(self, format: Format, index: usize) -> Option<(u64, u64)> {
        let (key, seen) = self.table.entry_at(format, index)?;
        Some((key, self.value_at(format, index, seen)?))
    }
}

#[inline(always)]
#[track_caller]
fn read(guarded: Guarded<impl Memory>) -> Option<u64> {
    let mut value = 0;
    guarded.read(guarded.look(), &mut |_, word| value = word).then_some(value)
}
