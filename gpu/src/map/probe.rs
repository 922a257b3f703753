//! The order in which a key tries the slots.
//!
//! Its home line is given by the top bits of its hash, so a range of hashes is a
//! contiguous slice of the table. It tries a line's 16-byte pairs in the order
//! `home ^ 0`, `home ^ 1`, ..., which stays in one sector for as long as it can.
//! In global memory its first [`NEAR`] lines are a short hop of its own apart, which
//! keeps them in one slice without making clusters. Then it strides through all lines
//! by a long step of its own; their number is prime. In a block it takes each next line.

use super::slot::{FIRST_CODE, Format, LINE_PAIRS};

/// How many lines a key tries near its home.
pub(crate) const NEAR: u64 = 8;
/// How many slots a key passes before it leaves a mark.
pub(crate) const UNMARKED_SLOTS: usize = 8;
/// The bits of the hash that pick the home pair, the mark and the hop.
const PAIR_SHIFT: u32 = 28;
const MARK_SHIFT: u32 = 23;
const HOP_SHIFT: u32 = 19;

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
    /// How many lines it has left behind.
    pub distance: u64,
    /// How many pairs of this line it has left behind.
    pub step: u32,
}

impl Probe {
    /// For a key that its slot holds, complemented. The two keys whose codes would
    /// read as empty or erased each have a pair of the side line to themselves.
    #[inline(always)]
    pub fn of_key(format: Format, key: u64, salt: u64, lines: usize) -> Self {
        let code = !key & format.code_mask();
        let probe = Self { code, ..Self::of_hash(mix(key ^ salt), lines) };
        if code < FIRST_CODE {
            return Self { code: FIRST_CODE, hash: code << PAIR_SHIFT, line: lines, ..probe };
        }
        probe
    }

    /// For a key that lies outside its slot.
    #[inline(always)]
    pub fn of_hash(hash: u64, lines: usize) -> Self {
        let code = FIRST_CODE.max(hash & Format::Tagged.code_mask());
        Self { code, hash, line: scale(hash, lines), distance: 0, step: 0 }
    }

    /// The pair of this line that it tries after `ahead` more steps.
    #[inline(always)]
    pub fn pair(self, ahead: usize) -> usize {
        ((self.hash >> PAIR_SHIFT) as u32 ^ (self.step + ahead as u32)) as usize % LINE_PAIRS
    }

    /// The slot that it tries next. The `n`th of a line is the first `^ n`.
    #[inline(always)]
    pub fn index(self, format: Format) -> usize {
        (self.line * LINE_PAIRS + self.pair(0)) * format.slots_per_pair()
    }

    /// The lines from each of its near ones to the next, in a table of at least two.
    #[inline(always)]
    pub fn hop(self, lines: usize) -> usize {
        (1 + (self.hash >> HOP_SHIFT) as usize % 16).min(lines - 1)
    }

    #[inline(always)]
    pub fn is_far(self) -> bool {
        self.distance >= NEAR
    }

    /// Whether it has just passed a whole number of runs of [`UNMARKED_SLOTS`].
    #[inline(always)]
    pub fn ends_run(self, format: Format) -> bool {
        (self.step as usize * format.slots_per_pair()).is_multiple_of(UNMARKED_SLOTS)
    }

    /// Whether it has just passed the first.
    #[inline(always)]
    pub fn is_at_mark(self, format: Format) -> bool {
        self.distance == 0 && self.step as usize * format.slots_per_pair() == UNMARKED_SLOTS
    }

    /// The word of its mark among the marks, and its bit. Each home line has 32.
    #[inline(always)]
    pub fn mark(self, lines: usize) -> (usize, u64) {
        let home = scale(self.hash, lines);
        (home / 2, 1 << (home as u32 % 2 * 32 + (self.hash >> MARK_SHIFT) as u32 % 32))
    }

    /// Moves to the next line if it has passed all of this one, and says whether it did.
    #[inline(always)]
    pub fn leave_line(&mut self, lines: usize, is_global: bool) -> bool {
        if self.step != LINE_PAIRS as u32 {
            return false;
        }
        (self.step, self.distance) = (0, self.distance + 1);
        self.line += match (is_global, self.is_far()) {
            (true, true) => 1 + scale(self.hash.rotate_left(32), lines - 1),
            (true, false) => self.hop(lines),
            (false, _) => 1,
        };
        if self.line >= lines {
            self.line -= lines;
        }
        true
    }
}
