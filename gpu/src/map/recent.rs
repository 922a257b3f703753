//! Spares the table the duplicates of a batch, which would all queue up at one address.

use crate::Shared;
use crate::atomic::{Atomic, Relaxed, Scope};
use crate::partition::{across_block, shared_at};

/// Some of the keys that the block has put in, complemented, in its dynamic shared memory.
#[derive(Clone, Copy)]
pub struct Recent {
    pub(super) words: u32,
}

impl Recent {
    /// Makes an empty one in the dynamic shared memory, but for its last `spare` words. It is
    /// `None` if that leaves no room. Every thread of a one-dimensional block calls it, before a
    /// barrier.
    #[inline(always)]
    pub fn new(spare: u32) -> Option<Self> {
        let all = Shared::<u64>::dynamic();
        let words = (all.len() as u32).saturating_sub(spare);
        across_block(words, |word| all.at(word).store(0, Relaxed, Scope::Block));
        (words != 0).then_some(Self { words })
    }

    #[inline(always)]
    #[track_caller]
    fn place(self, key: u64) -> Atomic<'static, u64> {
        let mixed = (key as u32 ^ (key >> 32) as u32).wrapping_mul(0x9E37_79B1);
        let place = (u64::from(mixed) * u64::from(self.words)) >> 32;
        // SAFETY: the place is below the length of the dynamic shared memory.
        unsafe { shared_at(0) }.at(place as usize)
    }

    /// Whether `key` is known to be in the table.
    #[inline(always)]
    #[track_caller]
    pub fn has(self, key: u64) -> bool {
        (!key != 0) & (self.place(key).load(Relaxed, Scope::Block) == !key)
    }

    /// Notes that `key` is in the table. racecheck would take a store for a plain write.
    #[inline(always)]
    #[track_caller]
    pub fn add(self, key: u64) {
        self.place(key).swap(!key, Relaxed, Scope::Block);
    }
}
