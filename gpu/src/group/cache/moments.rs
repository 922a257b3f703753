//! The terms behind the mean and the variance, in a block's cache.
//!
//! An integer sum is a chain of 32-bit words with carries, each of which takes a native add.
//!
//! A float costs a CAS loop for each sum that it goes to, so it goes to two and not four. Each
//! cell has a pivot, which is its first value. A value that is nearer to the pivot than to zero
//! is summed as an offset from the pivot, and any other as it is. Either way what is summed is
//! no larger than the value or its offset, so both the plain sums and the spread can be worked
//! out later with no loss. These sums are rounded, which a limit on a cell's rows keeps small.

use bytemuck::Pod;

use super::Cache;
use crate::atomic::{Integer, Relaxed, Scope::Block};
use crate::group::powers::Powers;
use crate::group::spread::{Double, Spread};
use crate::group::terms::{Op, Term};
use crate::group::totals::Totals;
use crate::item::{from_bits, to_bits};
use crate::partition::ROWS;
use crate::{arch, block};

impl<K: Integer> Cache<K> {
    /// Adds `word` and `carry` to a 32-bit word of a term, and returns the next carry.
    #[inline(always)]
    fn add_carrying(self, term: Term, cell: u32, word: u32, carry: bool) -> bool {
        let (part, wrapped) = word.overflowing_add(carry.into());
        wrapped | (part != 0 && self.add_word(term, cell, part) > !part)
    }

    /// Adds a 64-bit integer to the three words of its cell's sum.
    #[inline(always)]
    pub(super) fn add_to_long_sum(self, cell: u32, value: u64) {
        let (value, upper) = (self.terms.kind.integer(value), cell + self.shape.cells());
        let carry = self.add_word(Term::Sum, cell, value as u32) > !(value as u32);
        let carry = self.add_carrying(Term::Sum, upper, (value >> 32) as u32, carry);
        self.add_carrying(Term::SumHigh, cell, (value >> 64) as u32, carry);
    }

    /// Adds an integer's square to the three or five words of its cell's sum of squares.
    #[inline(always)]
    pub(super) fn add_to_long_squares(self, cell: u32, value: u64) {
        let (kind, upper) = (self.terms.kind, cell + self.shape.cells());
        let size = kind.integer(value).unsigned_abs() as u64;
        let size = if kind.bytes() == 4 { u128::from(size as u32) } else { size.into() };
        let word = |nth: u32| ((size * size) >> (32 * nth)) as u32;
        let carry = self.add_word(Term::SumSq, cell, word(0)) > !word(0);
        let carry = self.add_carrying(Term::SumSq, upper, word(1), carry);
        let carry = self.add_carrying(Term::SumSqHigh, cell, word(2), carry);
        if kind.bytes() == 8 {
            let carry = self.add_carrying(Term::SumSqHigh, upper, word(3), carry);
            self.add_carrying(Term::SumSqTop, cell, 0, carry);
        }
    }

    /// Counts each float in its cell. The whole warp calls it.
    #[inline(always)]
    pub(super) fn add_floats<W: Pod>(self, cells: [u32; ROWS], values: [W; ROWS]) {
        let mut most_rows = 0;
        Self::each_in_turn(
            cells,
            values,
            #[inline(always)]
            |cell, bits| {
                let value = self.terms.kind.float(bits);
                let pivots = self.array::<u64>(Term::Pivot).at(cell as usize);
                let mut pivot = pivots.load(Relaxed, Block);
                if pivot == 0 {
                    let set = pivots.compare_exchange(0, value.to_bits(), Relaxed, Block);
                    pivot = set.err().unwrap_or(value.to_bits());
                }
                let offset = value - f64::from_bits(pivot);
                let is_near = offset.abs() < value.abs();
                let number = if is_near { offset } else { value };
                let pick = |near, far| if is_near { self.start(near) } else { self.start(far) };

                let counts = Self::array_at::<u32>(pick(Term::NearCount, Term::Count));
                most_rows = most_rows.max(counts.at(cell as usize).fetch_add(1, Relaxed, Block));
                let (sums, squares) =
                    (pick(Term::Offsets, Term::Sum), pick(Term::Squares, Term::SumSq));
                self.combine(sums + 8 * cell, Op::AddFloat, number.to_bits());
                self.combine(squares + 8 * cell, Op::AddFloat, (number * number).to_bits());
            },
        );
        if most_rows >= self.shape.cell_rows {
            self.codes.at(self.shape.slots as usize + 1).store(from_bits(1), Relaxed, Block);
        }
    }

    /// The most rows that the block may add before it asks [`Self::is_crowded`].
    #[inline(always)]
    pub fn stretch(self) -> u32 {
        self.shape.cell_rows << self.shape.copy_bits
    }

    /// Whether a cell has so many rows that it must be drained. Every thread calls it.
    #[inline(always)]
    pub fn is_crowded(self) -> bool {
        block::sync();
        let flag = self.codes.at(self.shape.slots as usize + 1).load(Relaxed, Block);
        block::sync();
        if to_bits(flag) != 0 {
            arch::count("group.crowded");
        }
        to_bits(flag) != 0
    }

    /// All totals of a slot, during a drain.
    #[inline(always)]
    pub fn totals(self, slot: u32) -> Totals {
        let (mut totals, mut cell) = (Totals::default(), slot << self.shape.copy_bits);
        while cell >> self.shape.copy_bits == slot {
            let part = |term| if self.terms.has(term) { self.part(term, cell) } else { 0 };
            let plain = Totals::plain(part);
            let copy = match self.terms.has(Term::Pivot) {
                true => self.float_totals(plain, part),
                false => self.integer_totals(plain, part),
            };
            totals = totals.merged(copy, self.terms.kind);
            cell = arch::rolled(cell + 1);
        }
        totals
    }

    #[inline(always)]
    fn integer_totals(self, plain: Totals, part: impl Fn(Term) -> u64) -> Totals {
        // A cell has too few rows for its sum to reach the top bit, unless that is a sign.
        let sum_high = match self.terms.has(Term::SumHigh) {
            true => i64::from(part(Term::SumHigh) as i32),
            false => plain.sum as i64 >> 63,
        };
        let squares = [plain.sum_sq, part(Term::SumSqHigh), part(Term::SumSqTop)];
        plain.with_powers(Powers::from_words([plain.sum, sum_high as u64], squares))
    }

    #[inline(always)]
    fn float_totals(self, far: Totals, part: impl Fn(Term) -> u64) -> Totals {
        let float = |term| f64::from_bits(part(term));
        let spread = |pivot, offsets, squares| Spread {
            pivot,
            offsets: Double::of(offsets),
            squares: Double::of(squares),
        };
        let far = far.with_spread(spread(0.0, f64::from_bits(far.sum), f64::from_bits(far.sum_sq)));
        let (count, pivot) = (part(Term::NearCount), float(Term::Pivot));
        if count == 0 {
            return far;
        }
        let (offsets, squares) = (float(Term::Offsets), float(Term::Squares));
        // The offsets are smaller than their values, so if they overflow, the values do too.
        let (sum, sum_sq) = if offsets.is_finite() {
            let sum = arch::multiply_add(count as f64, pivot, offsets);
            (sum, arch::multiply_add(pivot, sum + offsets, squares))
        } else {
            (pivot * f64::INFINITY, f64::INFINITY)
        };
        let near = Totals::plain(|term| match term {
            Term::Count => count,
            Term::Sum => sum.to_bits(),
            Term::SumSq => sum_sq.to_bits(),
            _ => 0,
        });
        near.with_spread(spread(pivot, offsets, squares)).merged(far, self.terms.kind)
    }
}
