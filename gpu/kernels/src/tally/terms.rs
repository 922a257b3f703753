//! What a row contributes to a tally.

use interwarp_gpu::__private::Reduction;
use interwarp_gpu::Item;

use super::slices::exponent;
use super::values::{BATCH_ROWS, Batch, Values};
use crate::key_column::Kind;

/// The bits of an integer below its [`Term::MiddleSum`], and below its [`Term::UpperSum`].
pub(super) const SUM_CUTS: [u32; 2] = [22, 43];

/// What a tally keeps of each group's values that are not null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Item)]
#[repr(u8)]
pub enum Term {
    /// How many there are.
    Count,
    /// How many rows are null.
    Nulls,
    /// Their sum, as an `f64` or as an integer that wraps.
    Sum,
    /// That of their squares.
    SumOfSquares,
    /// The sum of the middle bits of integers. With the next, it tells how often their sum has wrapped.
    MiddleSum,
    /// That of their upper bits.
    UpperSum,
    /// The complement of the least score. NaNs do not count.
    Min,
    /// The greatest score.
    Max,
    /// The complement of the first row's number.
    FirstRow,
    /// One more than the last row's.
    LastRow,
    /// Their greatest exponent as `f64`s.
    Exponent,

    /// The sum of their slices at the [`Self::Level`].
    TopSlice,
    /// That of the slices below those.
    MiddleSlice,
    /// That of the slices below those again.
    BottomSlice,
    /// The complement of the first row that has the [`Self::SettledMin`].
    RowOfMin,
    /// The same for the [`Self::SettledMax`].
    RowOfMax,
    /// The sum of their differences from the [`Self::Centre`].
    Offsets,

    /// The sum of the squares of those differences.
    SquaredOffsets,

    /// The slice that holds the first digit of the largest. From this variant on, rows add nothing.
    Level,
    /// The [`Self::Min`] when it was last settled.
    SettledMin,
    /// The [`Self::Max`] then.
    SettledMax,
    /// A number near their mean.
    Centre,
    /// The [`Self::Count`] when the centre was last settled.
    SettledCount,
    /// The [`Self::Offsets`] then.
    SettledOffsets,
}

impl Term {
    /// The stage in which rows add to it, if they do.
    pub fn stage(self) -> Option<usize> {
        [Self::TopSlice, Self::SquaredOffsets, Self::Level].iter().position(|&next| self < next)
    }

    /// How far below its group's level it lies, if it is a slice.
    #[inline(always)]
    pub fn depth(self) -> Option<u32> {
        Some((self as u32).wrapping_sub(Self::TopSlice as u32)).filter(|&depth| depth < 3)
    }

    /// The word that a row's term depends on.
    pub fn reference(self) -> Option<Self> {
        match self {
            Self::TopSlice | Self::MiddleSlice | Self::BottomSlice => Some(Self::Level),
            Self::RowOfMin => Some(Self::SettledMin),
            Self::RowOfMax => Some(Self::SettledMax),
            Self::Offsets | Self::SquaredOffsets => Some(Self::Centre),
            _ => None,
        }
    }

    /// Whether a row's term depends on its value, and not only on whether it has one.
    pub fn reads_numbers(self) -> bool {
        !matches!(self, Self::Count | Self::Nulls | Self::FirstRow | Self::LastRow)
    }

    /// Whether it depends on the row's number.
    #[inline(always)]
    pub fn is_row(self) -> bool {
        matches!(self, Self::FirstRow | Self::LastRow | Self::RowOfMin | Self::RowOfMax)
    }

    /// How a word takes it.
    #[inline(always)]
    pub fn op(self, kind: Kind) -> Reduction {
        match self {
            Self::Sum | Self::SumOfSquares if kind == Kind::Float => Reduction::AddFloat,
            Self::Offsets | Self::SquaredOffsets => Reduction::AddFloat,
            Self::Min | Self::Max | Self::Exponent => Reduction::Max,
            _ if self.is_row() => Reduction::Max,
            _ => Reduction::Add,
        }
    }
}

impl Values<'_> {
    /// The terms of a `batch`, for a tally that has no reference.
    #[inline(always)]
    pub(super) fn plain_terms(self, term: Term, batch: Batch) -> [u64; BATCH_ROWS] {
        let (Batch { bits, counted, present, .. }, [middle, upper]) = (batch, SUM_CUTS);
        // A row that is not present has the bits zero, so most terms need no further test.
        match term {
            Term::Sum => bits,
            Term::Exponent => each!(|nth| exponent(bits[nth]).into()),
            Term::Count => each!(|nth| u64::from(present >> nth & 1)),
            Term::Nulls => each!(|nth| u64::from((counted ^ present) >> nth & 1)),
            Term::SumOfSquares if self.kind == Kind::Float => {
                each!(|nth| (f64::from_bits(bits[nth]) * f64::from_bits(bits[nth])).to_bits())
            }
            Term::SumOfSquares => each!(|nth| bits[nth].wrapping_mul(bits[nth])),
            Term::MiddleSum => each!(|nth| (bits[nth] & ((1 << upper) - 1)) >> middle),
            Term::UpperSum if self.kind == Kind::Signed => {
                each!(|nth| (bits[nth] as i64 >> upper) as u64)
            }
            Term::UpperSum => each!(|nth| bits[nth] >> upper),
            Term::Min | Term::Max => {
                batch.only_present(each!(|nth| self.extreme(term == Term::Min, bits[nth])))
            }
            Term::FirstRow => batch.only_present(each!(|nth| !self.number(batch, nth))),
            _ => batch.only_present(each!(|nth| self.number(batch, nth) + 1)),
        }
    }

    /// The same for one that is no slice, and whose groups have these `references`.
    #[inline(always)]
    pub(super) fn referring_terms(
        self,
        term: Term,
        batch: Batch,
        references: [u64; BATCH_ROWS],
    ) -> [u64; BATCH_ROWS] {
        batch.only_present(match term {
            // The term of a NaN is zero. So is the extreme of a group of NaNs, whose first row then matches.
            Term::RowOfMin | Term::RowOfMax => each!(|nth| {
                let is_it =
                    self.extreme(term == Term::RowOfMin, batch.bits[nth]) == references[nth];
                if is_it { !self.number(batch, nth) } else { 0 }
            }),
            _ => each!(|nth| {
                let offset = self.kind.difference(batch.bits[nth], references[nth]);
                (offset * if term == Term::Offsets { 1.0 } else { offset }).to_bits()
            }),
        })
    }

    /// The term of a minimum or a maximum.
    #[inline(always)]
    fn extreme(self, is_min: bool, bits: u64) -> u64 {
        match self.kind == Kind::Float && f64::from_bits(bits).is_nan() {
            true => 0,
            false => self.kind.score(bits) ^ if is_min { u64::MAX } else { 0 },
        }
    }

    /// The number of a row among all of the call.
    #[inline(always)]
    fn number(self, batch: Batch, nth: usize) -> u64 {
        let row = batch.first as usize + 32 * nth;
        self.first_row
            + if row < self.origins.len() { self.origins.get(row).into() } else { row as u64 }
    }
}
