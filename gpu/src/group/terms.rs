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
    /// The kind of `V`.
    #[inline(always)]
    pub const fn of<V: Number>() -> Self {
        Self(V::KIND as u32)
    }

    /// The size of a value.
    #[inline(always)]
    pub fn bytes(self) -> usize {
        if (self.0 as usize) < u64::KIND { 4 } else { 8 }
    }

    /// This kind, in a way that tells the compiler that its size is that of `W`.
    #[inline(always)]
    pub(super) fn sized<W>(self) -> Self {
        let first = if size_of::<W>() == 4 { u32::KIND } else { u64::KIND } as u32;
        Self(first + self.0.wrapping_sub(first).min(2))
    }

    /// Whether its values are floats.
    #[inline(always)]
    pub fn is_float(self) -> bool {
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

    /// The integer that has these bits.
    #[inline(always)]
    pub(super) fn integer(self, value: u64) -> i128 {
        let wide = self.widen_integer(value);
        if self.is_signed() { (wide as i64).into() } else { wide.into() }
    }

    /// The float that has these bits.
    #[inline(always)]
    pub(super) fn float(self, value: u64) -> f64 {
        if self.bytes() == 4 { from_bits::<f32>(value).into() } else { f64::from_bits(value) }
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

/// One running total of a group, in 64 bits. The first five are the *plain* ones, each of which
/// takes one atomic on its own. The others are the *moments*, behind the mean and the variance.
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
    /// What merged `Stats` have left unsure: for integers the greatest `Known`, and for floats
    /// a bound on the error of the squared deviations.
    Doubt,
    /// The second word of an integer sum.
    SumHigh,
    /// The second word of an integer sum of squares.
    SumSqHigh,
    /// The third, which only 64-bit values reach.
    SumSqTop,
    /// The float from which the offsets are measured.
    Pivot,
    /// The sum of the offsets.
    Offsets,
    /// What that sum has lost to rounding.
    OffsetsLow,
    /// The sum of the squared offsets.
    Squares,
    /// What that sum has lost to rounding.
    SquaresLow,
    /// In a block's cache alone: the rows that are in the offsets, and not in the plain terms.
    NearCount,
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
            Self::Sum | Self::SumSq if kind.is_float() => Op::AddFloat,
            Self::Pivot | Self::Offsets | Self::Squares => Op::AddFloat,
            Self::Min | Self::Max => Op::Max,
            _ => Op::Add,
        }
    }

    /// What one value contributes to a plain term.
    #[inline(always)]
    pub fn of(self, kind: Kind, value: u64) -> u64 {
        let wide = kind.widen(value);
        let square = |number: f64| (number * number).to_bits();
        match self {
            Self::Count => 1,
            Self::Sum => wide,
            Self::SumSq if kind.is_float() => square(f64::from_bits(wide)),
            Self::SumSq => wide.wrapping_mul(wide),
            _ => kind.score(self, value),
        }
    }
}

/// The bits of some terms.
macro_rules! bits {
    ($($term:ident)*) => { $(1 << Term::$term as u32)|* };
}

const PLAIN: u32 = bits!(Count Sum SumSq Min Max);
const INTEGER_MEAN: u32 = bits!(Count Sum Doubt SumHigh);
const FLOAT_VARIANCE: u32 =
    bits!(Count Sum SumSq Doubt Pivot Offsets OffsetsLow Squares SquaresLow);

/// Which moments a kernel is compiled for, so that sums and counts carry no code for them.
pub trait Moments: Copy {
    /// Tells the three apart, and equals [`Terms::moments`] of the columns that it suits.
    const ID: usize;
}

/// Only plain terms.
#[derive(Clone, Copy, Debug)]
pub struct NoMoments;
/// The mean of integers, and perhaps their variance.
#[derive(Clone, Copy, Debug)]
pub struct IntegerMoments;
/// The variance of floats.
#[derive(Clone, Copy, Debug)]
pub struct FloatMoments;

impl Moments for NoMoments {
    const ID: usize = 0;
}
impl Moments for IntegerMoments {
    const ID: usize = 1;
}
impl Moments for FloatMoments {
    const ID: usize = 2;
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
    /// The terms that `measures` need.
    pub fn new(kind: Kind, measures: Measures) -> Self {
        let (is_float, variance) = (kind.is_float(), measures.contains(Measures::VARIANCE));
        let needs = [
            (bits!(Count), measures.contains(Measures::COUNT)),
            (bits!(Sum), measures.contains(Measures::SUM)),
            (bits!(SumSq), measures.contains(Measures::SUM_SQ)),
            (bits!(Min), measures.contains(Measures::MIN)),
            (bits!(Max), measures.contains(Measures::MAX)),
            (INTEGER_MEAN, !is_float && measures.contains(Measures::MEAN)),
            (bits!(SumSqHigh), !is_float && variance),
            (bits!(SumSqTop), !is_float && variance && kind.bytes() == 8),
            (FLOAT_VARIANCE, is_float && variance),
        ];
        let needed = needs.iter().filter(|(_, is_needed)| *is_needed);
        Self { kind, bits: needed.fold(0, |all, (bits, _)| all | bits) }
    }

    /// The [`Moments::ID`] of the kernels that can keep these terms.
    pub fn moments(self) -> usize {
        match (self.has_moments(), self.kind.is_float()) {
            (false, _) => NoMoments::ID,
            (true, false) => IntegerMoments::ID,
            (true, true) => FloatMoments::ID,
        }
    }

    /// These terms, in a way that tells the compiler that they have the moments `M`.
    #[inline(always)]
    pub(super) fn assuming<M: Moments>(self) -> Self {
        let Self { kind, bits } = self;
        let pick = |short, long| if kind.bytes() == 4 { short } else { long };
        match M::ID {
            NoMoments::ID => Self { kind, bits: bits & PLAIN },
            IntegerMoments::ID => {
                let unsigned = pick(Kind::of::<u32>(), Kind::of::<u64>());
                let signed = pick(Kind::of::<i32>(), Kind::of::<i64>());
                let kind = if kind.is_signed() { signed } else { unsigned };
                Self { kind, bits: bits & (PLAIN | bits!(SumSqHigh SumSqTop)) | INTEGER_MEAN }
            }
            _ => Self {
                kind: pick(Kind::of::<f32>(), Kind::of::<f64>()),
                bits: bits & PLAIN | FLOAT_VARIANCE,
            },
        }
    }

    /// The terms that a block's cache keeps for these. It sees too few rows to need them all.
    #[inline(always)]
    pub(super) fn cached(self) -> Self {
        let unneeded = if self.kind.bytes() == 4 { bits!(SumHigh SumSqTop) } else { 0 };
        let extra = if self.has(Term::Pivot) { bits!(NearCount) } else { 0 };
        Self { bits: self.bits & !(unneeded | bits!(Doubt OffsetsLow SquaresLow)) | extra, ..self }
    }

    /// The terms whose cells in a cache are 4 bytes, rather than 8.
    #[inline(always)]
    pub(super) fn narrow(self) -> Self {
        let of_short = if self.kind.bytes() == 4 { bits!(Min Max SumSqHigh) } else { 0 };
        Self { bits: self.bits & (bits!(Count SumHigh SumSqTop NearCount) | of_short), ..self }
    }

    #[inline(always)]
    pub(super) fn has_moments(self) -> bool {
        self.has(Term::Doubt)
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

    /// How many terms lie side by side for each slot, and not in arrays of their own. The eight
    /// that an add of a float variance can touch do, for then it reaches two sectors of memory.
    #[inline(always)]
    pub(super) fn interleaved(self) -> usize {
        if self.has(Term::Pivot) { 8 } else { 0 }
    }

    /// Where `term` comes in a table, in which the interleaved terms are first.
    #[inline(always)]
    pub(super) fn place(self, term: Term) -> usize {
        match term {
            _ if self.interleaved() == 0 => self.position(term),
            Term::Count | Term::Sum | Term::SumSq => term as usize,
            Term::Min | Term::Max | Term::Doubt => self.position(term) + 5,
            _ => (term as usize + 3).wrapping_sub(Term::Pivot as usize),
        }
    }

    /// The plain terms for which `keep` is true.
    #[inline(always)]
    pub(super) fn filter(self, keep: impl Fn(Term) -> bool) -> Self {
        let bit = |term| u32::from(keep(term)) << term as u32;
        let kept =
            bit(Term::Count) | bit(Term::Sum) | bit(Term::SumSq) | bit(Term::Min) | bit(Term::Max);
        Self { bits: self.bits & kept, ..self }
    }

    /// Visits each plain term in order. The commonest two get code of their own, as choosing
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

    /// Each plain term in order. A loop over them stays rolled up.
    #[inline(always)]
    pub(super) fn iter(self) -> impl Iterator<Item = Term> {
        let mut left = self.bits & PLAIN;
        core::iter::from_fn(move || {
            let lowest = core::num::NonZero::new(left)?.trailing_zeros();
            left &= left - 1;
            // SAFETY: the terms are numbered from zero, and higher bits are masked off.
            Some(unsafe { core::mem::transmute::<u32, Term>(lowest) })
        })
    }
}
