//! The terms behind the mean and the variance, in global memory.
//!
//! Each word takes one atomic add, which is wait-free. The add returns the old word, from which
//! the thread works out what did not fit: an integer's carry, or a float's rounding error. It
//! adds that to the next word, so the words together hold the whole sum once all are done.

use bytemuck::cast;

use super::column::ValueColumn;
use super::powers::{Known, Powers};
use super::spread::{Double, Spread};
use super::terms::{Op, Term};
use super::totals::Totals;
use crate::arch;
use crate::atomic::{Relaxed, Scope::Device};

/// Up to this many rows, a group can do without rounding errors below [`SMALL_ERROR`] of the
/// number added. At worst the variance magnifies them by a few times its rows.
const FEW_ROWS: u64 = 1 << 10;
const SMALL_ERROR: f64 = 1.0 / (1u64 << 40) as f64;

/// Once in 2 to this many rows, a low word moves into its high one, lest it be rounded in turn.
const FOLD_BITS: u32 = 12;

impl ValueColumn<'_> {
    /// Takes `totals` into a slot of a column that has moments.
    #[inline(always)]
    #[track_caller]
    pub(super) fn merge_moments(self, index: usize, totals: Totals) {
        // A cache can hold a key with none of its rows, and so with no value for a pivot.
        if totals.count == 0 {
            return;
        } else if self.terms.kind.is_float() {
            self.merge_floats(index, totals);
        } else {
            self.merge_integers(index, totals);
        }
        self.reduce(Term::Min, index, Op::Max, totals.min);
        self.reduce(Term::Max, index, Op::Max, totals.max);
        self.reduce(Term::Doubt, index, Totals::doubt_op(self.terms.kind), totals.doubt);
    }

    /// Combines `part` into a term, unless that is not kept or the part changes nothing.
    #[inline(always)]
    #[track_caller]
    fn reduce(self, term: Term, index: usize, op: Op, part: u64) {
        if self.terms.has(term) && part != 0 {
            self.keys.arrays.reduce(self.word(term, index), op, part);
        }
    }

    /// Adds `part` to a term, and returns the carry if the table keeps the `next` word.
    #[inline(always)]
    #[track_caller]
    fn add_carrying(self, term: Term, next: Term, index: usize, part: u64) -> u64 {
        if !self.terms.has(next) || part == 0 {
            self.reduce(term, index, Op::Add, part);
            return 0;
        }
        let old = self.keys.arrays.at(self.word(term, index)).fetch_add(part, Relaxed, Device);
        u64::from(old > !part)
    }

    #[inline(always)]
    #[track_caller]
    fn merge_integers(self, index: usize, totals: Totals) {
        let ([sum, sum_high], [squares, high, top]) = totals.powers().words();
        let sum_carry = self.add_carrying(Term::Sum, Term::SumHigh, index, sum);
        let carry = self.add_carrying(Term::SumSq, Term::SumSqHigh, index, squares);
        self.reduce(Term::Count, index, Op::Add, totals.count);
        self.reduce(Term::SumHigh, index, Op::Add, sum_high.wrapping_add(sum_carry));
        let (high, top) = (high.wrapping_add(carry), top.wrapping_add(u64::from(high > !carry)));
        let carry = self.add_carrying(Term::SumSqHigh, Term::SumSqTop, index, high);
        self.reduce(Term::SumSqTop, index, Op::Add, top.wrapping_add(carry));
    }

    #[inline(always)]
    #[track_caller]
    fn merge_floats(self, index: usize, totals: Totals) {
        let cell = |term| self.keys.arrays.at(self.word(term, index));
        let (spread, count) = (totals.spread(), totals.count);
        // The first to come sets the pivot. Its complement is zero only for a NaN.
        let mine = !spread.pivot.to_bits();
        let pivot = cell(Term::Pivot).compare_exchange(0, mine, Relaxed, Device);
        let before = cell(Term::Count).fetch_add(count, Relaxed, Device);
        self.reduce(Term::Sum, index, Op::AddFloat, totals.sum);
        self.reduce(Term::SumSq, index, Op::AddFloat, totals.sum_sq);

        let after = before.wrapping_add(count);
        let Spread { mut offsets, mut squares, .. } =
            spread.about(f64::from_bits(!pivot.err().unwrap_or(mine)), count);
        if (before ^ after) >> FOLD_BITS != 0 && before != 0 {
            let take = |term| Double::of(f64::from_bits(cell(term).swap(0, Relaxed, Device)));
            let lows = (take(Term::OffsetsLow), take(Term::SquaresLow));
            (offsets, squares) = (offsets.plus(lows.0), squares.plus(lows.1));
        }
        let add = |term, part: Double| match part.high == 0.0 {
            true => 0.0,
            false => self.keys.float(self.word(term, index)).fetch_add(part.high, Relaxed, Device),
        };
        let olds = (add(Term::Offsets, offsets), add(Term::Squares, squares));
        let mend = |low, old: f64, part: Double| {
            let error = Double::sum(old, part.high).low + part.low;
            if after > FEW_ROWS || error.abs() > SMALL_ERROR * part.high.abs() {
                self.reduce(low, index, Op::AddFloat, error.to_bits());
            }
        };
        mend(Term::OffsetsLow, olds.0, offsets);
        mend(Term::SquaresLow, olds.1, squares);
    }

    /// Writes the totals of some floats to a slot that has none, as two whole sectors.
    ///
    /// # Safety
    ///
    /// No other thread accesses the slot's totals meanwhile.
    #[inline(always)]
    #[track_caller]
    pub(super) unsafe fn set_floats(self, index: usize, totals: Totals) {
        let Spread { pivot, offsets, squares } = totals.spread();
        let words = self.keys.arrays.slice(self.word(Term::Count, index)..).slice(..8).as_ptr();
        // SAFETY: the words are in bounds and aligned to 64 bytes, and the caller rules out a race.
        let set =
            |nth, pair: [u64; 2]| unsafe { arch::write(words.cast::<u128>().add(nth), cast(pair)) };
        set(0, [totals.count, totals.sum]);
        set(1, [totals.sum_sq, !pivot.to_bits()]);
        set(2, [offsets.high.to_bits(), offsets.low.to_bits()]);
        set(3, [squares.high.to_bits(), squares.low.to_bits()]);
        self.reduce(Term::Min, index, Op::Max, totals.min);
        self.reduce(Term::Max, index, Op::Max, totals.max);
    }

    /// All totals of a slot, once the updates have finished. A mean or a variance that the
    /// table does not keep is in doubt.
    #[inline(always)]
    pub(super) fn totals(self, index: usize) -> Totals {
        let (total, terms) = (|term| self.total(term, index), self.terms);
        let plain = Totals { doubt: total(Term::Doubt), ..Totals::plain(total) };
        if terms.kind.is_float() {
            let float = |term| f64::from_bits(total(term));
            let spread = Spread {
                pivot: f64::from_bits(!total(Term::Pivot)),
                offsets: Double { high: float(Term::Offsets), low: float(Term::OffsetsLow) },
                squares: Double { high: float(Term::Squares), low: float(Term::SquaresLow) },
            };
            // With no pivot kept, that is a NaN already.
            let sum = if terms.has(Term::Sum) { plain.sum } else { f64::NAN.to_bits() };
            return Totals { sum, ..plain }.with_spread(spread);
        }
        let squares = [plain.sum_sq, total(Term::SumSqHigh), total(Term::SumSqTop)];
        let powers = Powers::from_words([plain.sum, total(Term::SumHigh)], squares);
        let known = match (terms.has(Term::SumHigh), terms.has(Term::SumSqHigh)) {
            (true, true) => Known::Both,
            (true, false) => Known::SumOnly,
            (false, _) => Known::Neither,
        };
        Totals { doubt: plain.doubt.max(known as u64), ..plain }.with_powers(powers)
    }
}
