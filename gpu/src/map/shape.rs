//! Where each part of a table lies among its words.
//!
//! In global memory they are the tallies, the lines, the side line, the marks, the
//! reaches, and the owner's extra bits. A block's table has only the lines, the
//! side line and the extra bits.

use core::ops::Range;

use super::memory::{Memory, Place};
use super::probe::mix;
use super::slot::{Format, LINE_WORDS};

/// How many counters share the count of keys, and the words from one to the next.
/// Fewer or closer ones slow inserts down.
pub(crate) const TALLIES: usize = 64;
pub(crate) const TALLY_SPACING: usize = 32;
/// How many home lines share a record of how far their keys have gone.
pub(crate) const LINES_PER_REACH: usize = 8;

/// The dimensions of a table in global memory, and its seed.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub(crate) lines: usize,
    pub(crate) salt: u64,
    slots: usize,
    words: usize,
}

impl Shape {
    /// The most slots that a table can have.
    pub const MAX_SLOTS: usize = 1 << 40;

    pub(crate) fn new(slots: usize, format: Format, extra_bits: usize) -> Option<Self> {
        if slots > Self::MAX_SLOTS {
            return None;
        }
        let has_no_factor = |n: &usize| (2..=n.isqrt()).all(|factor| !n.is_multiple_of(factor));
        let per_line = format.slots_per_line();
        let lines = (slots.div_ceil(per_line).max(1)..).find(has_no_factor)?;
        let extra = ((lines + 1) * per_line).checked_mul(extra_bits)?.div_ceil(64);
        let words = extra_start(Place::Global, lines) + extra;
        Some(Self { lines, salt: 0, slots: lines * per_line, words })
    }

    /// A shape of these dimensions whose hash function follows from `seed`.
    #[must_use]
    pub fn seeded(self, seed: u64) -> Self {
        Self { salt: salt(seed), ..self }
    }

    /// What the table's hash function mixes into the keys.
    pub fn salt(self) -> u64 {
        self.salt
    }

    /// The number of lines, without the side line.
    pub fn lines(self) -> usize {
        self.lines
    }

    /// The number of slots, without the side line.
    pub fn slots(self) -> usize {
        self.slots
    }

    /// The first words. When no change is in flight, their wrapping sum is the
    /// number of keys, and that of the even ones is the number of slots used up.
    pub fn tallies(self) -> Range<usize> {
        0..lines_start(Place::Global)
    }

    /// The words of the lines, without the side line.
    pub fn line_words(self) -> Range<usize> {
        lines_start(Place::Global)..lines_start(Place::Global) + self.lines * LINE_WORDS
    }

    /// The length of the storage.
    pub fn words(self) -> usize {
        self.words
    }
}

/// The share of thread `rank` of `threads` in the number of keys, and in the number of slots
/// used up, of a table whose words start with `tallies`. Both wrap.
#[inline(always)]
pub fn census(tallies: impl Memory, rank: usize, threads: usize) -> [u64; 2] {
    (rank..TALLIES).step_by(threads).fold([0; 2], |[len, used]: [u64; 2], index| {
        let [filled, balance] = tallies.load_pair(index * TALLY_SPACING / 2);
        [len.wrapping_add(filled).wrapping_add(balance), used + filled]
    })
}

/// What a table mixes into its keys. Seeds that differ in one bit give unrelated ones.
#[inline(always)]
pub(crate) fn salt(seed: u64) -> u64 {
    mix(mix(!seed).rotate_left(32))
}

#[inline(always)]
pub(crate) const fn lines_start(place: Place) -> usize {
    if matches!(place, Place::Block) { 0 } else { TALLIES * TALLY_SPACING }
}

/// The first word of the marks, of which each line has half a word.
#[inline(always)]
pub(crate) const fn marks_start(lines: usize) -> usize {
    lines_start(Place::Global) + (lines + 1) * LINE_WORDS
}

#[inline(always)]
pub(crate) const fn reach_start(lines: usize) -> usize {
    marks_start(lines) + lines / 2 + 1
}

#[inline(always)]
pub(crate) const fn extra_start(place: Place, lines: usize) -> usize {
    if matches!(place, Place::Block) {
        return (lines + 1) * LINE_WORDS;
    }
    (reach_start(lines) + lines / LINES_PER_REACH + 1).next_multiple_of(LINE_WORDS)
}
