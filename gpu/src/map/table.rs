//! The open-addressing core of the map and the aggregator. All zero is the empty table.
//!
//! A key's home line is given by the top bits of its hash, so a range of hashes
//! is a contiguous slice of the table. It tries a line's 16-byte pairs in the order
//! `home ^ 0`, `home ^ 1`, ..., which stays in one sector for as long as it can.
//! It tries [`NEAR`] lines in a row, and then strides through all lines by a step
//! of its own; their number is prime. It takes the first empty slot, and slots
//! are never emptied, so no key is there twice.

use super::InsertError;
use super::slot::{Format, LINE_PAIRS, LINE_WORDS, Slot};
use crate::atomic::{Acquire, Atomic, Relaxed, Release, Scope::Device, fence};
use crate::warp::Lanes;
use crate::{AtomicView, arch, block, grid};

/// How many lines a key tries in a row.
const NEAR: u64 = 4;
/// How many home lines share a record of how far their keys have gone.
const LINES_PER_REACH: usize = 8;
/// How many counters share the count of full slots, and the words from one to
/// the next. Fewer or closer ones slow inserts down.
const TALLIES: usize = 64;
const TALLY_SPACING: usize = 32;
/// How many pairs an insert loads at a time. A lookup is fastest with one.
const INSERT_PAIRS: usize = 2;
/// Codes below this mark a slot: 0 is empty, and 1 is kept for erased. The keys
/// that would have those codes live in a side line, with their code plus this.
const MARKS: u64 = 2;

/// A table's dimensions. Its words are the lines, the side line, the tallies and
/// the side line's tally, the reaches, and then the owner's extra bits.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    lines: usize,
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
        Some(Self {
            lines,
            slots: lines * per_line,
            words: extra_start(lines) + ((lines + 1) * per_line * extra_bits).div_ceil(64),
        })
    }

    /// The number of slots, without the side line.
    pub fn slots(self) -> usize {
        self.slots
    }

    /// The words whose sum is the number of keys, when no insert is in flight.
    pub fn tallies(self) -> core::ops::Range<usize> {
        (self.lines + 1) * LINE_WORDS..reach_start(self.lines)
    }

    /// The length of the storage.
    pub fn words(self) -> usize {
        self.words
    }
}

#[inline(always)]
fn reach_start(lines: usize) -> usize {
    (lines + 1) * LINE_WORDS + (TALLIES + 1) * TALLY_SPACING
}

#[inline(always)]
fn extra_start(lines: usize) -> usize {
    (reach_start(lines) + lines / LINES_PER_REACH + 1).next_multiple_of(LINE_WORDS)
}

#[inline(always)]
fn scale(hash: u64, range: usize) -> usize {
    ((u128::from(hash) * range as u128) >> 64) as usize
}

/// Where one key is in its sequence of lines.
#[derive(Clone, Copy)]
struct Probe {
    code: u64,
    hash: u64,
    line: usize,
    /// How many lines it has left behind.
    distance: u64,
    /// How many pairs of this line it has left behind.
    step: u32,
}

impl Probe {
    #[inline(always)]
    fn new(format: Format, key: u64, lines: usize) -> Self {
        let hash = key.wrapping_mul(0xA24B_AED4_963E_E407);
        let hash = (hash ^ hash >> 32).wrapping_mul(0x9FB2_1C65_1E98_DF25);
        let code = !key & format.code_mask();
        // The side line never fills, so its two keys never move on.
        let (code, line) =
            if code < MARKS { (code + MARKS, lines) } else { (code, scale(hash, lines)) };
        Self { code, hash, line, distance: 0, step: 0 }
    }

    /// The pair that it tries after `ahead` more steps in this line.
    #[inline(always)]
    fn pair(self, ahead: usize) -> usize {
        let home = (self.hash >> 28) as u32;
        self.line * LINE_PAIRS + (home ^ (self.step + ahead as u32)) as usize % LINE_PAIRS
    }

    #[inline(always)]
    fn is_far(self) -> bool {
        self.distance >= NEAR
    }

    /// Moves on by `pairs`, and says whether that led to another line.
    #[inline(always)]
    fn advance(&mut self, pairs: usize, lines: usize) -> bool {
        self.step = (self.step + pairs as u32) % LINE_PAIRS as u32;
        if self.step != 0 {
            return false;
        }
        self.distance += 1;
        self.line += 1;
        if self.is_far() {
            self.line += scale(self.hash.rotate_left(32), lines - 1);
        }
        if self.line >= lines {
            self.line -= lines;
        }
        true
    }
}

/// The slot that holds a key.
pub(crate) struct Claim {
    pub index: usize,
    pub code: u64,
    /// Whether this call filled it.
    pub is_new: bool,
    /// The value that it had before.
    pub value: u64,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Table<'a> {
    pub words: AtomicView<'a, u64>,
    lines: usize,
}

impl<'a> Table<'a> {
    pub fn new(words: AtomicView<'a, u64>, Shape { lines, .. }: Shape) -> Self {
        Self { words, lines }
    }

    /// The owner's extra bits.
    #[inline(always)]
    pub fn extra(self) -> AtomicView<'a, u64> {
        self.words.slice(extra_start(self.lines)..)
    }

    /// The number of slots, with the side line.
    #[inline(always)]
    pub fn indices(self, format: Format) -> usize {
        (self.lines + 1) * format.slots_per_line()
    }

    #[inline(always)]
    fn tally(self, index: usize) -> Atomic<'a, u64> {
        self.words.at((self.lines + 1) * LINE_WORDS + index * TALLY_SPACING)
    }

    /// A distance that no key with this probe's home has gone past. It ends the
    /// search for an absent key in a table with few empty slots or none.
    #[inline(always)]
    fn reach(self, probe: Probe) -> Atomic<'a, u64> {
        let home = scale(probe.hash, self.lines);
        self.words.at(reach_start(self.lines) + home / LINES_PER_REACH)
    }

    /// The full slots outside the side line. It may miss inserts in flight.
    #[inline(always)]
    fn filled(self) -> u64 {
        // The compiler cannot see the bound, so it keeps this rare loop rolled up.
        let tallies = TALLIES.min(self.words.len());
        (0..tallies).map(|index| self.tally(index).load(Relaxed, Device)).sum()
    }

    /// The first slot of the next `PAIRS` pairs that is empty or holds the key.
    #[inline(always)]
    #[track_caller]
    fn scan<const PAIRS: usize>(self, format: Format, probe: Probe) -> Option<(usize, Slot)> {
        let mut pairs = [[Slot::default(); 2]; PAIRS];
        for (ahead, slots) in pairs.iter_mut().enumerate() {
            *slots = format.load(self.words, probe.pair(ahead));
        }
        let mut first = None;
        for ahead in (0..PAIRS).rev() {
            for offset in (0..format.slots_per_pair()).rev() {
                let slot = pairs[ahead][offset];
                if slot.code == 0 || slot.code == probe.code {
                    first = Some((probe.pair(ahead) * format.slots_per_pair() + offset, slot));
                }
            }
        }
        first
    }

    /// Finds the slot of `key`, or fills an empty one with it and `value`. Wait-free.
    #[inline(always)]
    #[track_caller]
    pub fn claim(self, format: Format, key: u64, value: u64) -> Result<Claim, InsertError> {
        let mut probe = Probe::new(format, key, self.lines);
        let code = probe.code;
        let mut last = NEAR + self.lines as u64;
        let (index, old) = loop {
            let (index, mut seen) = loop {
                if let Some(found) = self.scan::<INSERT_PAIRS>(format, probe) {
                    break found;
                }
                if probe.advance(INSERT_PAIRS, self.lines) && probe.is_far() {
                    let slots = (self.lines * format.slots_per_line()) as u64;
                    if probe.distance % 256 == NEAR && self.filled() == slots {
                        // Pairs with the release below: the reach covers every tallied key.
                        fence(Acquire, Device);
                        last = self.reach(probe).load(Relaxed, Device);
                    }
                    if probe.distance > last {
                        return Err(InsertError::Full);
                    }
                }
            };
            if seen.code == 0 {
                if probe.is_far() {
                    arch::count("map.far");
                    self.reach(probe).fetch_max(probe.distance, Relaxed, Device);
                    // Pairs with the two acquire fences here.
                    fence(Release, Device);
                }
                seen = format.fill(self.words, index, Slot { code, value });
            }
            if seen.code == 0 || seen.code == code {
                break (index, seen);
            }
            // Another key took the slot first.
        };
        let is_new = old.code == 0;
        if is_new {
            self.count_one(probe);
        } else if probe.is_far() {
            // Pairs with the release above, so that later lookups reach this key.
            fence(Acquire, Device);
        }
        Ok(Claim { index, code, is_new, value: old.value })
    }

    #[inline(always)]
    fn count_one(self, probe: Probe) {
        let spread = grid::block_index()[0] as usize * 5 + block::rank() as usize / 32;
        let tally = self.tally(if probe.line == self.lines { TALLIES } else { spread % TALLIES });
        if probe.is_far() {
            // The fence before the fill releases the reach through this add too.
            tally.fetch_add(1, Relaxed, Device);
            return;
        }
        let lanes = Lanes::converged(tally.id());
        if lanes.rank() == 0 {
            tally.fetch_add(lanes.count().into(), Relaxed, Device);
        }
    }

    /// The index and the value of the slot of `key`. Wait-free.
    #[inline(always)]
    #[track_caller]
    pub fn find(self, format: Format, key: u64) -> Option<(usize, u64)> {
        let mut probe = Probe::new(format, key, self.lines);
        let mut last = NEAR;
        loop {
            if let Some((index, slot)) = self.scan::<1>(format, probe) {
                return (slot.code != 0).then_some((index, slot.value));
            }
            if probe.advance(1, self.lines) && probe.is_far() {
                if probe.distance == NEAR {
                    last = self.reach(probe).load(Relaxed, Device);
                }
                if probe.distance > last {
                    return None;
                }
            }
        }
    }

    /// The key and the value in one slot.
    #[inline(always)]
    pub fn entry_at(self, format: Format, index: usize) -> Option<(u64, u64)> {
        let per_pair = format.slots_per_pair();
        let [first, second] = format.load(self.words, index / per_pair);
        let Slot { code, value } = if index.is_multiple_of(per_pair) { first } else { second };
        let beside = index >= self.lines * format.slots_per_line();
        (code >= MARKS).then(|| (!(if beside { code - MARKS } else { code }), value))
    }
}
