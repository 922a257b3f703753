//! The order in which a key tries the slots.
//!
//! Its home line is given by the top bits of its hash, so a range of hashes is a
//! contiguous slice of the table. It tries a line's 16-byte pairs in the order
//! `home ^ 0`, `home ^ 1`, ..., which stays in one sector for as long as it can.
//! In global memory its first [`NEAR`] lines are a short hop of its own apart, which
//! keeps them in one slice without making clusters. Then it strides through all lines
//! by a long step of its own; their number is prime. In a block it takes each next line.
//!
//! Every search takes its order from this file. [`table`](super::table) has the general one,
//! which steps a [`Probe`] along. The bulk calls have four shortcuts, each for a measured gain.
//! They cover the start of the sequence, and leave the other keys to the general search.
//!
//! | Shortcut | Covers | Tries at a time |
//! |---|---|---|
//! | [`first_slots`](super::first_slots) | a lookup's first two slots | those of several keys, with no branch |
//! | [`sector`](super::sector) | an insert's near lines | 32 bytes, loaded by two lanes |
//! | [`window`](super::window) | an insert's near lines | four slots, in shared memory |
//! | `group::claim` | a claim's near lines | four slots or a line, with the warp in step |

use super::slot::{FIRST_CODE, Format, LINE_PAIRS, is_key_code};
use crate::arch;

/// How many lines a key tries near its home.
pub(super) const NEAR: u64 = 8;
/// How many slots a key passes before it leaves a mark.
const UNMARKED_SLOTS: u32 = 8;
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

/// The inverse of [`mix`].
#[inline(always)]
pub(crate) fn unmix(hash: u64) -> u64 {
    let word = hash.wrapping_mul(0x02AB_9C72_0D10_24AD);
    (word ^ word >> 32).wrapping_mul(0x8B95_1323_F693_49B7)
}

#[inline(always)]
pub(crate) fn scale(hash: u64, range: usize) -> usize {
    ((u128::from(hash) * range as u128) >> 64) as usize
}

/// Returns `number`, but so that the compiler cannot work out early, and keep in registers,
/// what follows from it.
#[inline(always)]
pub fn hide(number: usize) -> usize {
    number >> 32 << 32 | arch::rolled(number as u32) as usize
}

/// Whether a key that has passed this many slots is still in its near lines.
#[inline(always)]
pub(super) fn is_near(format: Format, passed: u32) -> bool {
    passed < NEAR as u32 * format.slots_per_line() as u32
}

/// Whether a key that has passed this many slots must set its mark.
#[inline(always)]
pub(crate) fn needs_mark(passed: u32) -> bool {
    passed >= UNMARKED_SLOTS
}

/// The order in which one key tries the slots of a line, which is the same in every line.
#[derive(Clone, Copy)]
pub(crate) struct LineOrder {
    first: u32,
    slots: u32,
}

impl LineOrder {
    /// The place in the line of the slot that the key tries after `passed` others.
    #[inline(always)]
    pub fn slot(self, passed: u32) -> u32 {
        (self.first ^ passed) % self.slots
    }

    /// How many slots of the line come before `slot`. It is the inverse of [`Self::slot`].
    #[inline(always)]
    pub fn passed_before(self, slot: u32) -> u32 {
        self.slot(slot)
    }

    /// The order within the run of slots that starts after `passed` others. The run's length is
    /// a power of two that divides `passed`.
    #[inline(always)]
    pub fn after(self, passed: u32) -> Self {
        Self { first: self.slot(passed), ..self }
    }
}

/// Where one key is in its sequence of slots.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    pub code: u64,
    pub hash: u64,
    pub line: usize,
    /// How many lines the key has left behind.
    pub distance: u64,
    /// How many pairs of this line the key has left behind.
    step: u32,
    /// Whether an erased slot ends the search, as an empty one does.
    pub takes_erased: bool,
}

impl Probe {
    /// The start for a key that its slot holds. The two keys whose codes would read as empty
    /// or erased each have a pair of the side line to themselves.
    #[inline(always)]
    pub fn of_key(format: Format, key: u64, salt: u64, lines: usize) -> Self {
        let probe = Self::of_plain_key(format, key, salt, lines);
        if !probe.is_plain() {
            return Self { code: FIRST_CODE, hash: probe.code << PAIR_SHIFT, line: lines, ..probe };
        }
        probe
    }

    /// The start for a key that its slot holds, found with no branch. It is right only if it
    /// [is plain](Self::is_plain), but its slots are always in the table.
    #[inline(always)]
    pub fn of_plain_key(format: Format, key: u64, salt: u64, lines: usize) -> Self {
        Self { code: format.flip_key(key), ..Self::of_hash(mix(key ^ salt), lines) }
    }

    /// The start for a key that lies outside its slot.
    #[inline(always)]
    pub fn of_hash(hash: u64, lines: usize) -> Self {
        let code = FIRST_CODE.max(hash & Format::Tagged.code_mask());
        Self { code, hash, line: scale(hash, lines), distance: 0, step: 0, takes_erased: false }
    }

    /// Whether a result of [`Self::of_plain_key`] holds, because its key is not of the side line.
    #[inline(always)]
    pub fn is_plain(self) -> bool {
        is_key_code(self.code)
    }

    /// The pair of this line that the key tries after `ahead` more steps.
    #[inline(always)]
    pub fn pair(self, ahead: usize) -> usize {
        ((self.hash >> PAIR_SHIFT) as u32 ^ (self.step + ahead as u32)) as usize % LINE_PAIRS
    }

    /// The index of the slot that the key tries next.
    #[inline(always)]
    pub fn index(self, format: Format) -> usize {
        (self.line * LINE_PAIRS + self.pair(0)) * format.slots_per_pair()
    }

    /// The order of the slots in each line. The probe is at the start of one.
    #[inline(always)]
    pub fn line_order(self, format: Format) -> LineOrder {
        let first = (self.pair(0) * format.slots_per_pair()) as u32;
        LineOrder { first, slots: format.slots_per_line() as u32 }
    }

    /// How many lines past its home the key is, once it has passed this many slots and
    /// [is still near](is_near). The sequence wraps where that lies past the table's end.
    #[inline(always)]
    pub fn lines_past_home(self, format: Format, passed: u32, lines: usize) -> u32 {
        passed / format.slots_per_line() as u32 * self.hop(lines) as u32
    }

    /// The lines from each of the key's near ones to the next, in a table of at least two.
    #[inline(always)]
    pub fn hop(self, lines: usize) -> usize {
        (1 + (self.hash >> HOP_SHIFT) as usize % 16).min(lines - 1)
    }

    /// Whether the key has left its near lines.
    #[inline(always)]
    pub fn is_far(self) -> bool {
        self.distance >= NEAR
    }

    /// Passes `pairs` pairs of this line.
    #[inline(always)]
    pub fn pass(&mut self, pairs: usize) {
        self.step += pairs as u32;
    }

    /// Whether the key has just passed a whole number of runs of [`UNMARKED_SLOTS`].
    #[inline(always)]
    pub fn ends_run(self, format: Format) -> bool {
        (self.step as usize * format.slots_per_pair()).is_multiple_of(UNMARKED_SLOTS as usize)
    }

    /// Whether the key has just passed the first [`UNMARKED_SLOTS`] of its sequence.
    #[inline(always)]
    pub fn is_at_mark(self, format: Format) -> bool {
        let passed = self.step as usize * format.slots_per_pair();
        self.distance == 0 && passed == UNMARKED_SLOTS as usize
    }

    /// Hides the hash from the compiler, which would otherwise work out the mark, the reach and
    /// the hops before the first slot. Few keys need them.
    #[inline(always)]
    pub fn hide_hash(&mut self) {
        self.hash = hide(self.hash as usize) as u64;
    }

    /// The word of the key's mark among the marks, and its bit. Each home line has 32.
    #[inline(always)]
    pub fn mark(self, lines: usize) -> (usize, u64) {
        let home = scale(self.hash, lines);
        (home / 2, 1 << (home as u32 % 2 * 32 + (self.hash >> MARK_SHIFT) as u32 % 32))
    }

    /// Moves to the next line if the key has passed all of this one, and says whether it did.
    #[inline(always)]
    pub fn leave_line(&mut self, lines: usize, is_global: bool) -> bool {
        if self.step != LINE_PAIRS as u32 {
            return false;
        }
        self.next_line(lines, is_global);
        true
    }

    /// Moves to the start of the next line.
    #[inline(always)]
    pub fn next_line(&mut self, lines: usize, is_global: bool) {
        (self.step, self.distance) = (0, self.distance + 1);
        self.line += match (is_global, self.is_far()) {
            (true, true) => 1 + scale(self.hash.rotate_left(32), lines - 1),
            (true, false) => self.hop(lines),
            (false, _) => 1,
        };
        if self.line >= lines {
            self.line -= lines;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shortcuts count slots, where the general search steps from pair to pair.
    #[test]
    fn counting_slots_follows_the_steps_through_the_near_lines() {
        for format in [Format::Packed, Format::Key, Format::Wide] {
            let (per_line, per_pair) = (format.slots_per_line(), format.slots_per_pair());
            for (key, lines) in (0..200).zip([2, 3, 17, 257, 100_003].into_iter().cycle()) {
                let start = Probe::of_key(format, key, mix(key), lines);
                let (order, mut probe, mut passed) = (start.line_order(format), start, 0);
                let mut has_passed_mark = false;
                while !probe.is_far() {
                    assert!(is_near(format, passed));
                    assert_eq!(needs_mark(passed), has_passed_mark);
                    let line = start.line + start.lines_past_home(format, passed, lines) as usize;
                    for index in probe.index(format)..probe.index(format) + per_pair {
                        let slot = order.slot(passed);
                        assert_eq!(line % lines * per_line + slot as usize, index);
                        assert_eq!(order.after(passed / 4 * 4).slot(passed % 4), slot);
                        assert_eq!(order.passed_before(slot), passed % per_line as u32);
                        passed += 1;
                    }
                    probe.pass(1);
                    has_passed_mark |= probe.is_at_mark(format);
                    probe.leave_line(lines, true);
                }
                assert!(!is_near(format, passed));
            }
        }
    }
}
