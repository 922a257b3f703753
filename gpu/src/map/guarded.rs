//! A value that cannot change in one step along with the word that says it is there.
//!
//! Writers take a lock in that word, its *head*. Readers and removers never wait.
//! A value of several words has two copies: a writer fills the spare one and then
//! raises the version, so a reader starts again only when a write has finished.
//!
//! Every head given to a function here was read with an acquire fence after it.

use bytemuck::Pod;

use super::keys::{filling, word_of};
use super::memory::{Memory, Place};
use super::update::Backoff;
use super::{InsertError, Mode};
use crate::atomic::{AcqRel, Acquire, Release};
use crate::sync::watch::WaitKind;
use crate::sync::{WaitError, WatchdogView};

pub(super) const LOCKED: u64 = 1;
/// The value is there. This bit equals the code of a key in the side line, so a split slot there
/// can serve as a head.
pub(super) const PRESENT: u64 = super::slot::FIRST_CODE;
/// The key that lies beside the value has been written. It is never cleared.
pub(super) const KEYED: u64 = 4;
const FIRST_VERSION: u64 = 8;
const VERSION: u64 = (1 << 32) - FIRST_VERSION;

/// The words that a value of `words` words takes.
#[inline(always)]
pub(super) const fn room(words: usize) -> usize {
    if words > 1 { 2 * words } else { words }
}

#[derive(Clone, Copy)]
pub(super) struct Guarded<M> {
    pub memory: M,
    pub head: usize,
    /// The first word of the value, and how many it has.
    pub value: usize,
    pub words: usize,
}

impl<M: Memory> Guarded<M> {
    /// The head. Its fence pairs with the release in [`Self::publish`].
    #[inline(always)]
    #[track_caller]
    pub fn look(self) -> u64 {
        let head = self.memory.load(self.head);
        self.memory.fence(Acquire);
        head
    }

    /// The first word of the copy that `head` names.
    #[inline(always)]
    pub fn copy(self, head: u64) -> usize {
        self.value + if self.words > 1 && head & FIRST_VERSION == 0 { self.words } else { 0 }
    }

    /// Gives `out` the value's words, perhaps more than once, and says whether it
    /// is there. Lock-free.
    #[inline(always)]
    #[track_caller]
    pub fn read(self, mut head: u64, out: &mut impl FnMut(usize, u64)) -> bool {
        while head & PRESENT != 0 {
            for word in 0..self.words {
                out(word, self.memory.load(self.copy(head) + word));
            }
            if self.words == 0 || M::PLACE == Place::Frozen {
                return true;
            }
            // Pairs with the fence after the lock in `put`: a write seen shows in the head.
            self.memory.fence(Acquire);
            let now = self.memory.load(self.head);
            if (now ^ head) & (PRESENT | if self.words > 1 { VERSION } else { 0 }) == 0 {
                return true;
            }
            // Pairs with the release in `publish`.
            self.memory.fence(Acquire);
            head = now;
        }
        false
    }

    /// Writes the value as `mode` says, and returns whether it was absent. It waits
    /// for a writer that holds the lock. An assignment that has lost a race asks whether it
    /// `must_retry`.
    #[inline(always)]
    #[track_caller]
    pub fn put(
        self,
        mut head: u64,
        mode: Mode,
        value: impl Fn(usize) -> u64,
        old: &mut impl FnMut(usize, u64),
        must_retry: impl Fn() -> bool,
        watchdog: WatchdogView<'_>,
    ) -> Result<bool, InsertError> {
        let mut wait = watchdog.begin(WaitKind::Entry);
        let mut is_overtaken = false;
        loop {
            if head & PRESENT != 0 && mode != Mode::Assign {
                if mode == Mode::Insert || self.read(head, old) {
                    return Ok(false);
                }
            } else if head & LOCKED != 0 {
                wait.pause(head & VERSION)?;
            } else if is_overtaken {
                // Another assignment began and ended within this one, and so replaced
                // its value. Thus a crowd on one key does not queue up for the lock.
                return Ok(false);
            } else {
                let seen = self.memory.cas(self.head, head, head | LOCKED);
                if seen == head {
                    break;
                }
                is_overtaken =
                    mode == Mode::Assign && !seen & (LOCKED | PRESENT) == 0 && !must_retry();
            }
            head = self.look();
        }
        // Acquires from the last `publish`, and releases the lock to `read`.
        self.memory.fence(AcqRel);
        self.publish(head | LOCKED, 0, value);
        Ok(head & PRESENT == 0)
    }

    /// If the value is there, replaces it with `change` of it, and returns the old one. It waits for
    /// a writer that holds the lock.
    #[inline(always)]
    #[track_caller]
    pub fn update<V: Pod>(
        self,
        mut head: u64,
        change: impl Fn(V) -> V,
        watchdog: WatchdogView<'_>,
    ) -> Result<Option<V>, WaitError> {
        let (mut wait, mut backoff) = (watchdog.begin(WaitKind::Entry), Backoff::default());
        loop {
            if head & PRESENT == 0 {
                return Ok(None);
            } else if head & LOCKED != 0 {
                wait.pause(head & VERSION)?;
            } else if self.memory.cas(self.head, head, head | LOCKED) == head {
                break;
            } else {
                backoff.after_loss();
            }
            head = self.memory.load(self.head);
        }
        // Acquires from the last `publish`, and releases the lock to `read`.
        self.memory.fence(AcqRel);
        let mut old = V::zeroed();
        for word in 0..size_of::<V>().div_ceil(8) {
            filling(&mut old)(word, self.memory.load(self.copy(head) + word));
        }
        let new = change(old);
        self.publish(head | LOCKED, 0, |word| word_of(&new, word));
        Ok(Some(old))
    }

    /// Writes the value, sets `flags` and unlocks. `held` is the head as this thread locked it.
    #[inline(always)]
    #[track_caller]
    pub fn publish(self, held: u64, flags: u64, value: impl Fn(usize) -> u64) {
        // It shows progress to those who wait. A side slot's head must stay a code.
        let has_version = (held | flags) & KEYED != 0;
        let version = if has_version { held.wrapping_add(FIRST_VERSION) & VERSION } else { 0 };
        for word in 0..self.words {
            self.memory.store(self.copy(version) + word, value(word));
        }
        // Pairs with the acquire after each read of the head.
        self.memory.fence(Release);
        let new = held & !(LOCKED | VERSION) | version | flags | PRESENT;
        if self.memory.cas(self.head, held, new) != held {
            // Only a removal changes a locked head. It counts as coming after this write.
            self.memory.cas(self.head, held & !PRESENT, new & !PRESENT);
        }
    }

    /// Says whether the value was there. Lock-free.
    #[inline(always)]
    #[track_caller]
    pub fn remove(self, mut head: u64) -> bool {
        while head & PRESENT != 0 {
            let seen = self.memory.cas(self.head, head, head & !PRESENT);
            if seen == head {
                return true;
            }
            head = seen;
        }
        false
    }
}
