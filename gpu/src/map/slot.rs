//! The four kinds of slot, the states of a slot, and the atomic accesses to each kind.
//!
//! A slot goes from *empty* to holding a key's *code*, and after a removal to *erased*. A key's
//! code is its complement, so that zeroed memory is an empty table. Two keys would then read
//! as empty or erased: they live in the *side line*, after the table's other lines.
//!
//! Every search asks this file what a slot's bits mean.

use super::memory::{Memory, Place};
use crate::arch;

/// Words in a cache line, the unit of probing.
pub const LINE_WORDS: usize = 16;
pub(crate) const LINE_PAIRS: usize = LINE_WORDS / 2;

/// The code of a slot that has never held a key.
const EMPTY: u64 = 0;
/// The code of a slot whose key was removed. Only a launch that does nothing but insert changes it.
const ERASED: u64 = 1;
/// The least code that stands for a key.
pub(super) const FIRST_CODE: u64 = 2;

/// Whether `code` stands for a key, rather than for an empty or an erased slot.
#[inline(always)]
pub(super) fn is_key_code(code: u64) -> bool {
    code >= FIRST_CODE
}

/// What a slot holds. A key is held as its code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Slot {
    pub code: u64,
    pub value: u64,
}

impl Slot {
    pub const EMPTY: Self = Self { code: EMPTY, value: 0 };
    pub const ERASED: Self = Self { code: ERASED, value: 0 };

    /// Whether an insert may fill the slot.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.code == EMPTY
    }

    /// Whether the slot had a key, which was removed.
    #[inline(always)]
    pub fn is_erased(self) -> bool {
        self.code == ERASED
    }

    /// Whether the slot has the key with this code.
    #[inline(always)]
    pub fn holds(self, code: u64) -> bool {
        self.code == code
    }

    /// Whether a search for `code` must go past the slot, which another key has or had.
    #[inline(always)]
    pub fn is_passed_by(self, code: u64) -> bool {
        !self.is_empty() & !self.holds(code)
    }
}

/// A constant wherever it is used, so that each `match` on it folds away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One word: a 32-bit value above a 32-bit code.
    Packed,
    /// One word: the code alone.
    Key,
    /// Two words: the code, then the value. sm_90 always accesses them as one,
    /// and the baseline always as two, so a launch never mixes sizes.
    Wide,
    /// One word: a code of 32 bits of the hash, above the state of an entry that
    /// lies elsewhere. Two keys can share a code. The slot's value is the whole word.
    Tagged,
}

impl Format {
    /// The slots in 128 bytes.
    #[inline(always)]
    pub const fn slots_per_line(self) -> usize {
        match self {
            Self::Wide => LINE_WORDS / 2,
            _ => LINE_WORDS,
        }
    }

    /// The slots in 16 bytes, the most that one atomic load can read.
    #[inline(always)]
    pub(crate) const fn slots_per_pair(self) -> usize {
        self.slots_per_line() / LINE_PAIRS
    }

    /// The first word of a slot, counted from the first line.
    #[inline(always)]
    pub(crate) fn word(self, index: usize) -> usize {
        index * (2 / self.slots_per_pair())
    }

    /// The bits that a code has.
    #[inline(always)]
    pub(crate) fn code_mask(self) -> u64 {
        match self {
            Self::Packed | Self::Tagged => u32::MAX.into(),
            _ => u64::MAX,
        }
    }

    /// Turns a key into its code, and a code into its key.
    #[inline(always)]
    pub(crate) fn flip_key(self, key: u64) -> u64 {
        !key & self.code_mask()
    }

    /// Turns a value into what its slot holds, and back. A wide slot holds the complement, so
    /// that zero can mean "not yet written".
    #[inline(always)]
    pub(crate) fn flip_value(self, value: u64) -> u64 {
        if self == Self::Wide { !value } else { value }
    }

    /// Whether a slot's value word would look unwritten, and so needs the slot's extra bit.
    #[inline(always)]
    pub(crate) fn needs_extra_bit(self, stored: u64) -> bool {
        self == Self::Wide && stored == 0
    }

    /// Whether the slot is empty, by its whole first word. A test of the code alone lets ptxas
    /// turn one atomic load of a packed pair into two loads, of the codes.
    #[inline(always)]
    pub(crate) fn is_word_empty(self, slot: Slot) -> bool {
        self.pack(slot) == self.pack(Slot::EMPTY)
    }

    /// Whether a slot's two words change one at a time.
    #[inline(always)]
    pub(crate) fn is_split<M: Memory>(self) -> bool {
        self == Self::Wide && M::PLACE == Place::Global && !arch::sm90()
    }

    #[inline(always)]
    fn is_one_wide_access<M: Memory>(self) -> bool {
        self == Self::Wide && M::PLACE == Place::Global && arch::sm90()
    }

    /// A slot's first word.
    #[inline(always)]
    pub(crate) fn pack(self, Slot { code, value }: Slot) -> u64 {
        match self {
            Self::Packed => value << 32 | code,
            Self::Tagged => code << 32 | value,
            Self::Key | Self::Wide => code,
        }
    }

    #[inline(always)]
    pub(crate) fn unpack(self, word: u64) -> Slot {
        match self {
            Self::Packed => Slot { code: word & self.code_mask(), value: word >> 32 },
            Self::Tagged => Slot { code: word >> 32, value: word },
            Self::Key | Self::Wide => Slot { code: word, value: 0 },
        }
    }

    /// The slots in a pair of words. Only the first [`Self::slots_per_pair`] results count.
    #[inline(always)]
    pub(crate) fn unpack_pair(self, [low, high]: [u64; 2]) -> [Slot; 2] {
        match self {
            Self::Wide => [Slot { code: low, value: high }; 2],
            _ => [self.unpack(low), self.unpack(high)],
        }
    }

    /// Loads one pair of words, in the one way that a launch accesses slots of this kind.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn load_words<M: Memory>(self, words: M, pair: usize) -> [u64; 2] {
        let is_whole = self.is_one_wide_access::<M>();
        if is_whole { words.global().load_wide(pair) } else { words.load_pair(pair) }
    }

    /// Loads the slots in one pair of words, as [`Self::unpack_pair`] gives them.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn load<M: Memory>(self, words: M, pair: usize) -> [Slot; 2] {
        self.unpack_pair(self.load_words(words, pair))
    }

    /// Writes `new` to the slot at `word` if it holds `expected`, and returns what it
    /// held. Of a split slot it sees only the code, and reports a value of zero.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn replace<M: Memory>(
        self,
        words: M,
        word: usize,
        expected: Slot,
        new: Slot,
    ) -> Slot {
        if !self.is_one_wide_access::<M>() {
            return self.unpack(words.cas(word, self.pack(expected), self.pack(new)));
        }
        arch::count("map.cas128");
        let [expected, new] = [[expected.code, expected.value], [new.code, new.value]];
        let [code, value] = words.global().cas_wide(word / 2, expected, new);
        Slot { code, value }
    }

    /// Fills the slot at `word` if it is empty, and returns what it held.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn fill<M: Memory>(self, words: M, word: usize, new: Slot) -> Slot {
        let mut expected = Slot::EMPTY;
        loop {
            let old = self.replace(words, word, expected, new);
            // A side slot that the baseline has emptied keeps its last value.
            if !self.is_one_wide_access::<M>() || !old.is_empty() || old == expected {
                return old;
            }
            expected = old;
        }
    }
}
