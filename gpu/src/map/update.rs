//! Changes a key's value by a function of that value.
//!
//! An assignment that loses a race counts as having come just before the winner, so that a crowd on
//! one key does not queue up. That is wrong if the winner is an update, which has used the older
//! value. So an update first leaves a *notice* in the table, and an assignment that loses and finds
//! the notice tries again. The notice is the last slot of the side line, erased. No key has that slot.

use bytemuck::Pod;

use super::keys::{filling, word_of};
use super::memory::Memory;
use super::raw::{Layout, RawMap, Sought};
use super::slot::{Format, Slot};
use crate::arch;
use crate::atomic::{Acquire, Release};
use crate::sync::WaitError;

impl<M: Memory> RawMap<'_, M> {
    #[inline(always)]
    fn notice_word(self, format: Format) -> usize {
        self.table.word(format, self.table.indices(format) - 1)
    }

    #[inline(always)]
    #[track_caller]
    fn has_notice(self, format: Format) -> bool {
        format.load(self.table.words, self.notice_word(format) / 2)[1].is_erased()
    }

    /// Whether the write that this thread has just seen may be that of an update.
    #[inline(always)]
    #[track_caller]
    pub(super) fn may_have_seen_update(self, format: Format) -> bool {
        // Pairs with the release in `update`.
        self.table.words.fence(Acquire);
        self.has_notice(format)
    }

    /// If `key` is there, replaces its value with `change` of it, and returns the old one.
    #[inline(always)]
    #[track_caller]
    pub(super) fn update<V: Pod>(
        self,
        layout: Layout,
        key: impl Sought,
        change: impl Fn(V) -> V,
    ) -> Result<Option<V>, WaitError> {
        let (words, format) = (self.table.words, layout.format);
        if !self.has_notice(format) {
            format.replace(words, self.notice_word(format), Slot::EMPTY, Slot::ERASED);
        }
        // Whoever sees this update's write sees the notice. It pairs with `may_have_seen_update`.
        words.fence(Release);
        if format != Format::Tagged {
            let change = |old| word_of(&change(from_word(old)), 0);
            return Ok(self.update_inline(format, key.word(0), change)?.map(from_word));
        }
        let Some((guarded, head)) = self.find(layout, key) else { return Ok(None) };
        guarded.update(head, change, self.watchdog)
    }
}

#[inline(always)]
fn from_word<V: Pod>(word: u64) -> V {
    let mut value = V::zeroed();
    filling(&mut value)(0, word);
    value
}

/// The sleeps of a thread whose CAS keeps losing. They double, so a crowd on one key thins out.
#[derive(Default)]
pub(super) struct Backoff(u32);

impl Backoff {
    /// Says whether it has slept, so that what the thread has seen is stale. It starts with the third loss.
    #[inline(always)]
    #[track_caller]
    pub fn after_loss(&mut self) -> bool {
        arch::count("map.lost_race");
        self.0 = (self.0 + 1).min(14);
        if self.0 > 2 {
            arch::sleep(1 << (self.0 + 5));
        }
        self.0 > 2
    }
}
