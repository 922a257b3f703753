//! A block's totals in shared memory, for as many keys as fit.
//!
//! Slots hold complemented keys, and zero when empty. The key of all ones has the
//! slot after the last to itself, and the word after that flags a crowded cell. Each slot has a
//! *cell* in the array of each term, or several copies, which spare the threads of a hot key from queueing. One more
//! cell for each lane takes the rows that are not cached, so updates need no branch.

mod drain;
mod moments;

use bytemuck::{Pod, Zeroable};

use super::lanes::combine_at;
use super::terms::{Op, Term, Terms};
use crate::atomic::{Integer, Relaxed, Scope::Block};
use crate::item::{from_bits, to_bits};
use crate::partition::{ROWS, across_block, each_row, shared_at};
use crate::warp::{Lanes, lane};
use crate::{Shared, arch, block};

/// The dimensions of a cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct CacheShape {
    /// How many keys it can hold, besides that of all ones.
    pub slots: u32,
    /// A slot has `1 << copy_bits` cells, 32 at most.
    pub copy_bits: u32,
    /// How many slots a key tries before it gives up. The sum of the numbers below it is under `slots`.
    pub probes: u32,
    /// For the variance of floats, a cell is drained before it has more than twice these rows.
    /// It is a multiple of the rows that a warp takes at a time.
    pub cell_rows: u32,
}

// SAFETY: it is four integers.
unsafe impl Zeroable for CacheShape {}
// SAFETY: as above.
unsafe impl Pod for CacheShape {}

/// The bytes in one cell of each of the cached terms that `count` counts.
#[inline(always)]
fn cell_bytes(terms: Terms, count: impl Fn(Terms) -> usize) -> u32 {
    (8 * count(terms) - 4 * count(terms.narrow())) as u32
}

impl CacheShape {
    #[inline(always)]
    fn key_bytes(self, key_size: usize) -> u32 {
        ((self.slots + 2) * key_size as u32).next_multiple_of(16)
    }

    #[inline(always)]
    fn cells(self) -> u32 {
        (((self.slots + 1) << self.copy_bits) + 32).next_multiple_of(4)
    }

    /// The shared memory that it takes.
    #[inline(always)]
    pub fn bytes(self, key_size: usize, terms: Terms) -> u32 {
        self.key_bytes(key_size) + self.cells() * cell_bytes(terms.cached(), Terms::count)
    }
}

/// For keys that are `u32` or `u64`.
#[derive(Clone, Copy)]
pub(super) struct Cache<K: 'static> {
    shape: CacheShape,
    terms: Terms,
    codes: Shared<K>,
}

impl<K: Integer> Cache<K> {
    /// # Safety
    ///
    /// The block has the dynamic shared memory that `shape` takes.
    #[inline(always)]
    pub unsafe fn new(shape: CacheShape, terms: Terms) -> Self {
        // SAFETY: the methods stay within the shape.
        Self { shape, terms: terms.cached(), codes: unsafe { shared_at(0) } }
    }

    /// The byte at which the cells of `term` start.
    #[inline(always)]
    fn start(self, term: Term) -> u32 {
        let earlier = cell_bytes(self.terms, |terms| terms.position(term));
        self.shape.key_bytes(size_of::<K>()) + earlier * self.shape.cells()
    }

    /// The cells from a [`Self::start`] on, or from one of its cells.
    #[inline(always)]
    fn array_at<T: Pod>(start: u32) -> Shared<T> {
        // SAFETY: the arrays start at multiples of 16, and `new` vouches for their end.
        unsafe { shared_at(start) }
    }

    /// The cells of `term`.
    #[inline(always)]
    fn array<T: Pod>(self, term: Term) -> Shared<T> {
        Self::array_at(self.start(term))
    }

    /// Empties it. Every thread calls it, and it ends with a barrier.
    #[inline(always)]
    pub fn clear(self) {
        let packets = self.shape.bytes(size_of::<K>(), self.terms) / 16;
        // SAFETY: each packet has one writer, and barriers lie on both sides.
        across_block(packets, |packet| unsafe { shared_at(0).write(packet, 0u128) });
        block::sync();
    }

    /// The cell of each of a thread's keys, and a bit for each that is not cached.
    /// `spread` gives 32 bits of a key's hash. The whole warp calls it.
    ///
    /// All rows of the warp probe in step. A loop for each row would leave most lanes idle.
    #[inline(always)]
    pub fn cells(self, keys: [K; ROWS], spread: impl Fn(K) -> u32) -> ([u32; ROWS], u32) {
        let (CacheShape { slots: len, copy_bits, probes, .. }, zero) = (self.shape, K::zeroed());
        // The steps of a probe get shorter, and end within the slots.
        let homes = len - probes * (probes - 1) / 2;
        let at = |slot: u32| self.codes.at(slot as usize);
        let complements: [K; ROWS] = each_row!(|nth| from_bits(!to_bits(keys[nth])));
        let mut slots = each_row!(|nth| {
            let home = ((u64::from(spread(keys[nth])) * u64::from(homes)) >> 32) as u32;
            home.max(u32::from(complements[nth] == zero) * len)
        });
        let codes: [K; ROWS] = each_row!(|nth| from_bits(to_bits(complements[nth]).max(1)));
        let load = |slot: u32| at(slot).load(Relaxed, Block);
        let claim = |slot: u32, code: K| {
            at(slot).compare_exchange(zero, code, Relaxed, Block).err().unwrap_or(code)
        };
        // The lanes of a hot key take turns at a CAS, so one row goes ahead of the others.
        let mut ahead = load(slots[0]);
        if ahead == zero {
            ahead = claim(slots[0], codes[0]);
        }
        Lanes::FULL.sync();
        let mut seen = each_row!(|nth| if nth == 0 { ahead } else { load(slots[nth]) });
        let is_any = |[a, b, c, d, e, f, g, h]: [bool; ROWS]| a | b | c | d | e | f | g | h;
        let (mut step, mut missed) = (probes, 0);
        while Lanes::FULL.any(is_any(each_row!(|nth| seen[nth] != codes[nth]))) {
            if Lanes::FULL.any(is_any(each_row!(|nth| seen[nth] == zero))) {
                each_row!(|nth| if seen[nth] == zero {
                    seen[nth] = claim(slots[nth], codes[nth]);
                });
                Lanes::FULL.sync();
            }
            step -= 1;
            if step == 0 {
                let spare = len + 1 + (lane() >> copy_bits);
                each_row!(|nth| if seen[nth] != codes[nth] {
                    (slots[nth], missed) = (spare, missed | 1 << nth);
                });
                break;
            }
            each_row!(|nth| if seen[nth] != codes[nth] {
                slots[nth] += step;
                seen[nth] = load(slots[nth]);
            });
            Lanes::FULL.sync();
        }
        let copy = lane() & !(u32::MAX << copy_bits);
        (each_row!(|nth| slots[nth] << copy_bits | copy), missed)
    }

    /// The cell that takes this lane's rows that do not count.
    #[inline(always)]
    pub fn spare_cell(self) -> u32 {
        ((self.shape.slots + 1) << self.shape.copy_bits) + lane()
    }

    /// Counts each value in its cell. The whole warp calls it.
    #[inline(always)]
    pub fn add<W: Pod>(self, cells: [u32; ROWS], values: [W; ROWS]) {
        let kind = self.terms.kind;
        let (terms, value) = (self.terms, |nth: usize| to_bits(values[nth]));
        if terms.has(Term::Pivot) {
            self.add_floats(cells, values);
        } else if terms.has(Term::Count) {
            let counts = self.array::<u32>(Term::Count);
            each_row!(|nth| counts.at(cells[nth] as usize).fetch_add(1, Relaxed, Block));
        }
        if terms.has(Term::SumHigh) {
            each_row!(|nth| self.add_to_long_sum(cells[nth], value(nth)));
        } else if !kind.is_float() && terms.has(Term::Sum) {
            let lows = each_row!(|nth| self.add_word(Term::Sum, cells[nth], value(nth) as u32));
            each_row!(|nth| self.carry(
                Term::Sum,
                cells[nth],
                kind.widen_integer(value(nth)),
                lows[nth]
            ));
        }
        if terms.has(Term::SumSqHigh) {
            each_row!(|nth| self.add_to_long_squares(cells[nth], value(nth)));
        } else if !kind.is_float() && terms.has(Term::SumSq) {
            let square = |nth| kind.widen_integer(value(nth)).wrapping_pow(2);
            // One row at a time, as all eight would not fit the registers.
            each_row!(|nth| self.carry(
                Term::SumSq,
                cells[nth],
                square(nth),
                self.add_word(Term::SumSq, cells[nth], square(nth) as u32)
            ));
        }
        if size_of::<W>() == 4 {
            for term in terms.filter(|term| term.op(kind) == Op::Max).iter() {
                let scores = self.array::<u32>(term);
                each_row!(|nth| {
                    let score = kind.score(term, value(nth)) as u32;
                    scores.at(cells[nth] as usize).fetch_max(score, Relaxed, Block)
                });
            }
        }
        let looping = terms.filter(|term| match term.op(kind) {
            Op::Add => false,
            Op::AddFloat => !terms.has(Term::Pivot),
            Op::Max => size_of::<W>() == 8,
        });
        if looping.count() != 0 {
            Self::each_in_turn(
                cells,
                values,
                #[inline(always)]
                |cell, value| {
                    for term in looping.iter() {
                        let at = self.start(term) + 8 * cell;
                        self.combine(at, term.op(kind), term.of(kind, value));
                    }
                },
            );
        }
    }

    /// Visits each row in a loop that stays rolled up, for the rows move up in their registers.
    #[inline(always)]
    fn each_in_turn<W: Pod>(
        mut cells: [u32; ROWS],
        mut values: [W; ROWS],
        mut visit: impl FnMut(u32, u64),
    ) {
        let mut left = ROWS as u32;
        while left != 0 {
            left = arch::rolled(left - 1);
            visit(cells[0], to_bits(values[0]));
            cells = each_row!(|nth| cells[(nth + 1) % ROWS]);
            values = each_row!(|nth| values[(nth + 1) % ROWS]);
        }
    }

    #[inline(always)]
    fn add_word(self, term: Term, cell: u32, word: u32) -> u32 {
        self.array(term).at(cell as usize).fetch_add(word, Relaxed, Block)
    }

    /// A 64-bit add would be a CAS loop, so the halves lie apart. This adds the
    /// high half of `part`, with the carry from adding its low half to `low`.
    #[inline(always)]
    fn carry(self, term: Term, cell: u32, part: u64, low: u32) {
        let high = (part.wrapping_add(low.into()) >> 32) as u32;
        if high != 0 {
            self.add_word(term, cell + self.shape.cells(), high);
        }
    }

    /// Combines `part` into the 64-bit cell at byte `at`. The whole warp calls it.
    #[inline(always)]
    fn combine(self, at: u32, op: Op, part: u64) {
        // SAFETY: `new` vouches for the cells.
        unsafe { combine_at(at, op, part, self.shape.copy_bits < 5) };
    }
}
