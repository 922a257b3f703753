//! The order in which a key tries the slots.
//!
//! Its home line is given by the top bits of its hash, so a range of hashes is a
//! contiguous slice of the table. It tries a line's 16-byte pairs in the order
//! `home ^ 0`, `home ^ 1`, ..., which stays in one sector for as long as it can.
//! In global memory it tries [`NEAR`] lines in a row, and then strides through all
//! lines by a step of its own; their number is prime. In a block it never strides.

use super::slot::{FIRST_CODE, Format, LINE_PAIRS};

/// How many lines a key tries in a row.
pub(crate) const NEAR: u64 = 4;
/// How many slots a key passes before it leaves a mark.
const UNMARKED_SLOTS: usize = 8;
/// The bits of the hash that pick the home pair, and the mark.
const PAIR_SHIFT: u32 = 28;
const MARK_SHIFT: u32 = 23;

/// A bijection whose upper bits depend on all bits of `word`.
#[inline(always)]
pub(crate) fn mix(word: u64) -> u64 {
    let word = word.wrapping_mul(0xA24B_AED4_963E_E407);
    (word ^ word >> 32).wrapping_mul(0x9FB2_1C65_1E98_DF25)
}

#[inline(always)]
pub(crate) fn scale(hash: u64, range: usize) -> usize {
    ((u128::from(hash) * range as u128) >> 64) as usize
}

/// Where one key is in its sequence of slots.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    pub code: u64,
    pub hash: u64,
    pub line: usize,
    /// How many pairs it has left behind.
    pub passed: u64,
}

impl Probe {
    /// For a key that its slot holds, complemented. The two keys whose codes would
    /// read as empty or erased each have a pair of the side line to themselves.
    #[inline(always)]
    pub fn of_key(format: Format, key: u64, salt: u64, lines: usize) -> Self {
        let (code, hash) = (!key & format.code_mask(), mix(key ^ salt));
        if code < FIRST_CODE {
            return Self { code: FIRST_CODE, hash: code << PAIR_SHIFT, line: lines, passed: 0 };
        }
        Self { code, hash, line: scale(hash, lines), passed: 0 }
    }

    /// For a key that lies outside its slot.
    #[inline(always)]
    pub fn of_hash(hash: u64, lines: usize) -> Self {
        let code = FIRST_CODE.max(hash & Format::Tagged.code_mask());
        Self { code, hash, line: scale(hash, lines), passed: 0 }
    }

    /// The pair that it tries after `ahead` more steps in this line.
    #[inline(always)]
    pub fn pair(self, ahead: usize) -> usize {
        let (home, step) = ((self.hash >> PAIR_SHIFT) as u32, self.passed as u32 + ahead as u32);
        self.line * LINE_PAIRS + (home ^ step) as usize % LINE_PAIRS
    }

    /// How many lines it has left behind.
    #[inline(always)]
    pub fn distance(self) -> u64 {
        self.passed / LINE_PAIRS as u64
    }

    #[inline(always)]
    pub fn is_far(self) -> bool {
        self.passed >= NEAR * LINE_PAIRS as u64
    }

    /// Whether it has just passed the slots that need no mark.
    #[inline(always)]
    pub fn is_at_mark(self, format: Format) -> bool {
        self.passed == (UNMARKED_SLOTS / format.slots_per_pair()) as u64
    }

    /// The word of its mark among the marks, and its bit. Each home line has 32.
    #[inline(always)]
    pub fn mark(self, lines: usize) -> (usize, u64) {
        let home = scale(self.hash, lines);
        (home / 2, 1 << (home as u32 % 2 * 32 + (self.hash >> MARK_SHIFT) as u32 % 32))
    }

    /// Moves on by `pairs`, and says whether that led to another line.
    #[inline(always)]
    pub fn advance(&mut self, pairs: usize, lines: usize, strides: bool) -> bool {
        self.passed += pairs as u64;
        if !self.passed.is_multiple_of(LINE_PAIRS as u64) {
            return false;
        }
        self.line += 1;
        if strides && self.is_far() {
            self.line += scale(self.hash.rotate_left(32), lines - 1);
        }
        if self.line >= lines {
            self.line -= lines;
        }
        true
    }
}
