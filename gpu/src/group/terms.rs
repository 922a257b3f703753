//! The running totals behind the measures. The type of number is chosen at run
//! time, so a value travels as its bits, zero-extended.

use bytemuck::{Pod, Zeroable};

use super::Measures;
use crate::Number;
pub(super) use crate::arch::Reduction as Op;
use crate::item::{from_bits, to_bits};
use crate::number::Ranked;

/// One of the six types of number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Kind(u32);

impl Kind {
    /// That of `V`.
    #[inline(always)]
    pub const fn of<V: Number>() -> Self {
        Self(V::KIND as u32)
    }

    /// The size of a value.
    #[inline(always)]
    pub fn bytes(self) -> usize {
        if (self.0 as usize) < u64::KIND { 4 } else { 8 }
    }

    /// The same, where the compiler is to know that the size is that of `W`.
    #[inline(always)]
    pub(super) fn sized<W>(self) -> Self {
        let first = if size_of::<W>() == 4 { u32::KIND } else { u64::KIND } as u32;
        Self(first + self.0.wrapping_sub(first).min(2))
    }

    #[inline(always)]
    pub(super) fn is_float(self) -> bool {
        self == Self::of::<f32>() || self == Self::of::<f64>()
    }

    #[inline(always)]
    pub(super) fn is_signed(self) -> bool {
        self == Self::of::<i32>() || self == Self::of::<i64>()
    }

    /// The bits of a value as a sum.
    #[inline(always)]
    fn widen(self, value: u64) -> u64 {
        let float = f64::from(from_bits::<f32>(value)).to_bits();
        if self == Self::of::<f32>() { float } else { self.widen_integer(value) }
    }

    #[inline(always)]
    pub(super) fn widen_integer(self, value: u64) -> u64 {
        let sign = if self == Self::of::<i32>() { u32::MAX } else { 0 };
        value | u64::from((value as i32 >> 31) as u32 & sign) << 32
    }

    /// An integer sum, rounded.
    #[inline(always)]
    pub(super) fn rounded(self, sum: u64) -> f64 {
        if self.is_signed() { sum as i64 as f64 } else { sum as f64 }
    }

    /// The score of a value under [`Term::Min`] or [`Term::Max`]. It is `Ranked`'s,
    /// but as masks, which the compiler works out once, in place of a branch for each type.
    #[inline(always)]
    pub(super) fn score(self, term: Term, value: u64) -> u64 {
        let (all, infinity) = match self.bytes() {
            4 => (u32::MAX.into(), f32::INFINITY.to_bits().into()),
            _ => (u64::MAX, f64::INFINITY.to_bits()),
        };
        let sign = all ^ all >> 1;
        let always = if self.is_float() || self.is_signed() { sign } else { 0 };
        let (if_negative, largest) = if self.is_float() { (all, infinity) } else { (always, all) };
        let flip = if value & sign != 0 { if_negative } else { always };
        let score = value ^ flip ^ if term == Term::Min { all } else { 0 };
        if value & all >> 1 > largest { 0 } else { score }
    }

    /// The value that has this score.
    #[inline(always)]
    pub(super) fn extreme(self, term: Term, score: u64) -> u64 {
        fn of<V: Number>(term: Term, score: u64) -> u64 {
            to_bits(if term == Term::Min {
                V::from_min_score(score)
            } else {
                V::from_max_score(score)
            })
        }
        match self.0 as usize {
            u32::KIND => of::<u32>(term, score),
            i32::KIND => of::<i32>(term, score),
            f32::KIND => of::<f32>(term, score),
            u64::KIND => of::<u64>(term, score),
            i64::KIND => of::<i64>(term, score),
            _ => of::<f64>(term, score),
        }
    }
}

/// One running total of a group, in 64 bits.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(super) enum Term {
    Count,
    Sum,
    SumSq,
    /// The greatest `min_score`.
    Min,
    /// The greatest `max_score`.
    Max,
    /// An integer sum once more as a float, which tells how often it has wrapped.
    RoughSum,
    /// The same for the squares.
    RoughSumSq,
}

impl Op {
    #[inline(always)]
    pub(super) fn apply(self, a: u64, b: u64) -> u64 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::AddFloat => (f64::from_bits(a) + f64::from_bits(b)).to_bits(),
            Self::Max => a.max(b),
        }
    }
}

impl Term {
    #[inline(always)]
    pub fn op(self, kind: Kind) -> Op {
        match self {
            Self::Count => Op::Add,
            Self::Sum | Self::SumSq if !kind.is_float() => Op::Add,
            Self::Min | Self::Max => Op::Max,
            _ => Op::AddFloat,
        }
    }

    /// What one value contributes.
    #[inline(always)]
    pub fn of(self, kind: Kind, value: u64) -> u64 {
        let wide = kind.widen(value);
        let square = |number: f64| (number * number).to_bits();
        match self {
            Self::Count => 1,
            Self::Sum => wide,
            Self::SumSq if kind.is_float() => square(f64::from_bits(wide)),
            Self::SumSq => wide.wrapping_mul(wide),
            Self::Min | Self::Max => kind.score(self, value),
            Self::RoughSum => kind.rounded(wide).to_bits(),
            Self::RoughSumSq => square(kind.rounded(wide)),
        }
    }

    /// What the five fields of a partial record contribute.
    #[inline(always)]
    pub fn of_record(self, kind: Kind, [count, sum, sum_sq, min, max]: [u64; 5]) -> u64 {
        match self {
            Self::Count => count,
            Self::Sum => sum,
            Self::SumSq => sum_sq,
            Self::Min => kind.score(self, min),
            Self::Max => kind.score(self, max),
            Self::RoughSum => kind.rounded(sum).to_bits(),
            Self::RoughSumSq => (sum_sq as f64).to_bits(),
        }
    }
}

/// The terms that one value column keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Terms {
    /// Of its values.
    pub kind: Kind,
    bits: u32,
}

// SAFETY: it is two integers.
unsafe impl Zeroable for Terms {}
// SAFETY: as above.
unsafe impl Pod for Terms {}

impl Terms {
    /// Those that `measures` need.
    pub fn new(kind: Kind, measures: Measures) -> Self {
        let variance = measures.contains(Measures::VARIANCE);
        let mean = measures.contains(Measures::MEAN);
        let needs = [
            (Term::Count, measures.contains(Measures::COUNT)),
            (Term::Sum, measures.contains(Measures::SUM)),
            (Term::SumSq, measures.contains(Measures::SUM_SQ)),
            (Term::Min, measures.contains(Measures::MIN)),
            (Term::Max, measures.contains(Measures::MAX)),
            (Term::RoughSum, mean && !kind.is_float() && kind.bytes() == 8),
            (Term::RoughSumSq, variance && !kind.is_float()),
        ];
        let bits = needs.iter().map(|&(term, is_needed)| u32::from(is_needed) << term as u32);
        Self { kind, bits: bits.sum() }
    }

    /// How many there are.
    #[inline(always)]
    pub fn count(self) -> usize {
        self.bits.count_ones() as usize
    }

    #[inline(always)]
    pub(super) fn has(self, term: Term) -> bool {
        self.bits >> term as u32 & 1 != 0
    }

    /// How many come before `term`.
    #[inline(always)]
    pub(super) fn position(self, term: Term) -> usize {
        (self.bits & !(u32::MAX << term as u32)).count_ones() as usize
    }

    /// Those for which `keep` is true.
    #[inline(always)]
    pub(super) fn filter(self, keep: impl Fn(Term) -> bool) -> Self {
        let bit = |term| u32::from(keep(term)) << term as u32;
        let exact =
            bit(Term::Count) | bit(Term::Sum) | bit(Term::SumSq) | bit(Term::Min) | bit(Term::Max);
        Self { bits: self.bits & (exact | bit(Term::RoughSum) | bit(Term::RoughSumSq)), ..self }
    }

    /// Visits each in order. The commonest two get code of their own, as choosing
    /// it in a loop takes longer than running it.
    #[inline(always)]
    pub(super) fn each(self, mut visit: impl FnMut(Term)) {
        if self.has(Term::Count) {
            visit(Term::Count);
        }
        if self.has(Term::Sum) {
            visit(Term::Sum);
        }
        let others = self.filter(|term| !matches!(term, Term::Count | Term::Sum));
        if others.count() != 0 {
            for term in others.iter() {
                visit(term);
            }
        }
    }

    /// Each in order. A loop over them stays rolled up.
    #[inline(always)]
    pub(super) fn iter(self) -> impl Iterator<Item = Term> {
        let mut left = self.bits & !(u32::MAX << (Term::RoughSumSq as u32 + 1));
        core::iter::from_fn(move || {
            let lowest = core::num::NonZero::new(left)?.trailing_zeros();
            left &= left - 1;
            // SAFETY: the terms are numbered from zero, and higher bits are masked off.
            Some(unsafe { core::mem::transmute::<u32, Term>(lowest) })
        })
    }
}
