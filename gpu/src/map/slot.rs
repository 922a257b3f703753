//! The three kinds of slot, and the atomic accesses to each.

use crate::atomic::{Relaxed, Scope::Device};
use crate::{AtomicView, arch};

/// Words in a cache line, the unit of probing.
pub(crate) const LINE_WORDS: usize = 16;
pub(crate) const LINE_PAIRS: usize = LINE_WORDS / 2;

/// What a slot holds. A key is held as its code, which is zero in an empty slot
/// and never changes once it is set.
#[derive(Clone, Copy, Default)]
pub(crate) struct Slot {
    pub code: u64,
    pub value: u64,
}

/// A constant wherever it is used, so that each `match` on it folds away.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    /// One word: a 32-bit value above a 32-bit code.
    Packed,
    /// One word: the code alone.
    Key,
    /// Two words: the code, then the value. sm_90 always accesses them as one,
    /// and the baseline always as two, so a launch never mixes sizes.
    Wide,
}

impl Format {
    #[inline(always)]
    pub const fn slots_per_line(self) -> usize {
        match self {
            Self::Wide => LINE_WORDS / 2,
            _ => LINE_WORDS,
        }
    }

    /// The bits that a code has.
    #[inline(always)]
    pub fn code_mask(self) -> u64 {
        match self {
            Self::Packed => u32::MAX.into(),
            _ => u64::MAX,
        }
    }

    #[inline(always)]
    fn unpack(self, word: u64) -> Slot {
        let value = if self == Self::Packed { word >> 32 } else { 0 };
        let code = word & self.code_mask();
        Slot { code, value }
    }

    /// The slots in 16 bytes, the most that one atomic load can read.
    #[inline(always)]
    pub const fn slots_per_pair(self) -> usize {
        self.slots_per_line() / LINE_PAIRS
    }

    /// Loads one pair of words. Only the first [`Self::slots_per_pair`] results count.
    #[inline(always)]
    #[track_caller]
    pub fn load(self, words: AtomicView<'_, u64>, pair: usize) -> [Slot; 2] {
        let whole = self == Self::Wide && arch::sm90();
        let [low, high] = if whole { words.load_wide(pair) } else { words.load_pair(pair) };
        match self {
            Self::Wide => [Slot { code: low, value: high }; 2],
            _ => [self.unpack(low), self.unpack(high)],
        }
    }

    /// Fills the slot if it is empty, and returns what it held. On the baseline,
    /// a wide slot gets only its code, and reports a value of zero.
    #[inline(always)]
    #[track_caller]
    pub fn fill(self, words: AtomicView<'_, u64>, index: usize, new: Slot) -> Slot {
        let (word, bits) = match self {
            Self::Wide if arch::sm90() => {
                arch::count("map.cas128");
                let [code, value] = words.cas_wide(index, [0, 0], [new.code, new.value]);
                return Slot { code, value };
            }
            Self::Wide => (2 * index, new.code),
            Self::Key => (index, new.code),
            Self::Packed => (index, new.value << 32 | new.code),
        };
        let (Ok(old) | Err(old)) = words.at(word).compare_exchange(0, bits, Relaxed, Device);
        self.unpack(old)
    }
}
