//! All the totals of one group, as a value that can be merged with another.

use bytemuck::{Pod, Zeroable, cast};

use super::powers::{Known, Powers};
use super::spread::Spread;
use super::terms::{Kind, Op, Term};

/// The share of a float variance's millionth that merged `Stats` may use up. The roundings in
/// the blocks' caches take the rest.
const MOST_DOUBT: f64 = 2e-7;

/// A word for each term that a table can keep. All zero bits stand for no rows.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Totals {
    pub(super) count: u64,
    pub(super) sum: u64,
    pub(super) sum_sq: u64,
    pub(super) min: u64,
    pub(super) max: u64,
    pub(super) doubt: u64,
    /// The upper words of an integer's [`Powers`], or a float's [`Spread`].
    pub(super) moments: [u64; 5],
}

// SAFETY: it is eleven integers.
unsafe impl Zeroable for Totals {}
// SAFETY: as above.
unsafe impl Pod for Totals {}

impl Totals {
    /// Asks `total` for the five plain terms, and leaves the others at zero.
    #[inline(always)]
    pub(super) fn plain(total: impl Fn(Term) -> u64) -> Self {
        let (count, sum, sum_sq) = (total(Term::Count), total(Term::Sum), total(Term::SumSq));
        Self { count, sum, sum_sq, min: total(Term::Min), max: total(Term::Max), ..Self::default() }
    }

    /// One of the five plain terms.
    #[inline(always)]
    pub(super) fn get(self, term: Term) -> u64 {
        match term {
            Term::Count => self.count,
            Term::Sum => self.sum,
            Term::SumSq => self.sum_sq,
            Term::Min => self.min,
            _ => self.max,
        }
    }

    /// The totals of one value.
    #[inline(always)]
    pub(super) fn of(kind: Kind, value: u64) -> Self {
        let plain = Self::plain(
            #[inline(always)]
            |term| term.of(kind, value),
        );
        match kind.is_float() {
            true => plain.with_spread(Spread::of(kind.float(value))),
            false => plain.with_powers(Powers::of(kind.integer(value))),
        }
    }

    /// The totals that the five fields of a `Stats` give, and the doubt that they leave.
    #[inline(always)]
    pub fn of_stats(kind: Kind, fields: [u64; 5]) -> Self {
        let [count, sum, sum_sq, min, max] = fields;
        let (least, greatest) = (kind.score(Term::Min, min), kind.score(Term::Max, max));
        let plain = Self { count, sum, sum_sq, min: least, max: greatest, ..Self::default() };
        if kind.is_float() {
            let (min, max) = (kind.float(min), kind.float(max));
            let (spread, error) = Spread::from_sums(count, cast(sum), cast(sum_sq), min, max);
            Self { doubt: error.to_bits(), ..plain.with_spread(spread) }
        } else {
            let (powers, known) = Powers::unwrapped(kind, fields);
            let moments = plain.with_powers(powers).moments;
            Self { doubt: known as u64, moments, ..plain }
        }
    }

    #[inline(always)]
    pub(super) fn powers(self) -> Powers {
        let [sum_high, sum_sq_high, sum_sq_top, ..] = self.moments;
        Powers::from_words([self.sum, sum_high], [self.sum_sq, sum_sq_high, sum_sq_top])
    }

    #[inline(always)]
    pub(super) fn with_powers(self, powers: Powers) -> Self {
        let ([sum, sum_high], [sum_sq, sum_sq_high, sum_sq_top]) = powers.words();
        Self { sum, sum_sq, moments: [sum_high, sum_sq_high, sum_sq_top, 0, 0], ..self }
    }

    #[inline(always)]
    pub(super) fn spread(self) -> Spread {
        cast(self.moments)
    }

    #[inline(always)]
    pub(super) fn with_spread(self, spread: Spread) -> Self {
        Self { moments: cast(spread), ..self }
    }

    /// The totals of both sets of rows.
    #[inline(always)]
    pub(super) fn merged(self, other: Self, kind: Kind) -> Self {
        let plain = Self::plain(
            #[inline(always)]
            |term| term.op(kind).apply(self.get(term), other.get(term)),
        );
        let plain = Self { doubt: Self::doubt_op(kind).apply(self.doubt, other.doubt), ..plain };
        match (kind.is_float(), self.count, other.count) {
            (false, ..) => plain.with_powers(self.powers().plus(other.powers())),
            (true, _, 0) => plain.with_spread(self.spread()),
            (true, 0, _) => plain.with_spread(other.spread()),
            (true, _, count) => plain.with_spread(self.spread().plus(other.spread(), count)),
        }
    }

    /// How two words of [`Term::Doubt`] combine.
    #[inline(always)]
    pub(super) fn doubt_op(kind: Kind) -> Op {
        if kind.is_float() { Op::AddFloat } else { Op::Max }
    }

    /// The mean, or NaN if it cannot be vouched for.
    #[inline(always)]
    pub(super) fn mean(self, kind: Kind) -> f64 {
        match kind.is_float() {
            true => f64::from_bits(self.sum) / self.count as f64,
            false if self.doubt < Known::Neither as u64 => self.powers().mean(self.count),
            false => f64::NAN,
        }
    }

    /// The sample variance, or NaN if it cannot be vouched for.
    #[inline(always)]
    pub(super) fn variance(self, kind: Kind) -> f64 {
        let (deviations, is_sure) = if kind.is_float() {
            let deviations = self.spread().squared_deviations(self.count);
            (deviations, f64::from_bits(self.doubt) <= MOST_DOUBT * deviations)
        } else {
            (self.powers().squared_deviations(self.count), self.doubt == Known::Both as u64)
        };
        if is_sure && self.count >= 2 { deviations / (self.count - 1) as f64 } else { f64::NAN }
    }
}
