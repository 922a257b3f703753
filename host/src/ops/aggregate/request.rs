//! What a caller wants to know of one value column.

use interwarp_gpu::group::Measures;
use interwarp_kernels::key_column::Kind;
use interwarp_kernels::tally::Term;

use crate::column::{ColumnRef, ColumnType, FullType, IntoColumn};
use crate::runtime::{Error, Result};

/// Picks one value of each group, to learn the number of its row. Nulls do not count.
/// [`group_by_columns`](crate::group_by_columns) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RowOf {
    /// The first.
    First,
    /// The last.
    Last,
    /// The first that equals the [`min`](crate::Aggregated::min).
    Min,
    /// The first that equals the [`max`](crate::Aggregated::max).
    Max,
}

/// The term of each [`RowOf`].
pub(super) const ROW_TERMS: [Term; 4] =
    [Term::FirstRow, Term::LastRow, Term::RowOfMin, Term::RowOfMax];

/// One value column of a [`group_by_columns`](crate::group_by_columns), which has an example, and the
/// statistics that are wanted of it.
#[derive(Clone, Debug)]
pub struct Aggregation<'a> {
    pub(super) values: ColumnRef<'a>,
    pub(super) request: Request,
}

/// An [`Aggregation`] without its values.
#[derive(Clone, Debug)]
pub(super) struct Request {
    full_type: FullType,
    pub has_nulls: bool,
    pub measures: Measures,
    /// For each [`RowOf`], whether it is wanted.
    pub rows: [bool; 4],
    is_reproducible: bool,
}

impl<'a> Aggregation<'a> {
    /// These `measures` of `values`, which are `bool`s, floats, or integers of up to 8 bytes. Values of
    /// any other type can be counted, and have a first and a last row.
    pub fn new(values: impl IntoColumn<'a>, measures: Measures) -> Self {
        let values = ColumnRef::new(values);
        let (full_type, has_nulls) = (values.full_type.clone(), values.validity.is_some());
        Self {
            values,
            request: Request {
                full_type,
                has_nulls,
                measures,
                rows: [false; 4],
                is_reproducible: false,
            },
        }
    }

    /// Also gives [the row](crate::Aggregated::row) of this value.
    #[must_use]
    pub fn with_row(mut self, value: RowOf) -> Self {
        self.request.rows[value as usize] = true;
        self
    }

    /// Makes the sum and the mean of floats the same, bit for bit, on every run and card, and in every
    /// order of the rows. The call then takes up to about twice as long. The sum of squares and the variance still vary.
    #[must_use]
    pub fn reproducible(mut self) -> Self {
        self.request.is_reproducible = true;
        self
    }
}

impl Request {
    pub fn kind(&self) -> Kind {
        self.full_type.layout.kind()
    }

    /// Whether its sum is made of integers.
    pub fn sums_slices(&self) -> bool {
        self.is_reproducible && self.kind() == Kind::Float && self.measures.contains(Measures::SUM)
    }

    /// The measures that it needs, which may be more than those that are wanted.
    fn needs(&self) -> Measures {
        let also = [
            (self.has_nulls, Measures::COUNT),
            (self.rows[RowOf::Min as usize], Measures::MIN),
            (self.rows[RowOf::Max as usize], Measures::MAX),
        ];
        also.into_iter().filter(|it| it.0).fold(self.measures, |all, (_, measure)| all | measure)
    }

    /// The tallies that it needs for so many `rows`. Some may come twice.
    pub fn terms(&self, rows: usize) -> impl Iterator<Item = Term> + use<> {
        use Term::*;
        let needs = |measure| self.needs().contains(measure);
        let may_wrap = self.widened().layout.size() == Some(8) || rows > 1 << 31;
        let wanted: [(bool, &[Term]); _] = [
            (needs(Measures::COUNT), &[Count]),
            (self.has_nulls && self.measures.contains(Measures::COUNT), &[Nulls]),
            (needs(Measures::SUM) && !self.sums_slices(), &[Sum]),
            (self.sums_slices(), &[Exponent, Level, TopSlice, MiddleSlice, BottomSlice]),
            (
                needs(Measures::MEAN) && self.kind() != Kind::Float && may_wrap,
                &[MiddleSum, UpperSum],
            ),
            (needs(Measures::SUM_SQ), &[SumOfSquares]),
            (needs(Measures::MIN), &[Min]),
            (needs(Measures::MAX), &[Max]),
            (
                needs(Measures::VARIANCE),
                &[Max, Centre, Offsets, SquaredOffsets, SettledCount, SettledOffsets],
            ),
            (self.rows[RowOf::First as usize], &[FirstRow]),
            (self.rows[RowOf::Last as usize], &[LastRow]),
            (self.rows[RowOf::Min as usize], &[SettledMin, RowOfMin]),
            (self.rows[RowOf::Max as usize], &[SettledMax, RowOfMax]),
        ];
        wanted.into_iter().filter(|it| it.0).flat_map(|it| it.1).copied()
    }

    /// The type of a value once it has been widened to at least 4 bytes.
    pub fn widened(&self) -> FullType {
        match (self.full_type.layout.size(), self.full_type.layout.kind()) {
            (Some(1 | 2), Kind::Bool | Kind::Unsigned) => ColumnType::Unsigned(4).into(),
            (Some(1 | 2), Kind::Signed) => ColumnType::Signed(4).into(),
            (Some(1 | 2), Kind::Float) => ColumnType::Float(4).into(),
            _ => self.full_type.clone(),
        }
    }

    /// The type of a sum.
    pub fn summed(&self) -> FullType {
        FullType::from(match self.full_type.layout.kind() {
            Kind::Float => ColumnType::Float(8),
            Kind::Signed => ColumnType::Signed(8),
            _ => ColumnType::Unsigned(8),
        })
    }

    /// Fails if its values cannot have its measures.
    pub fn check(&self) -> Result<()> {
        let full_type = &self.full_type;
        let is_number =
            full_type.layout.kind() != Kind::Bytes && full_type.layout.size() <= Some(8);
        let (possible, expected) = match (is_number, &full_type.meaning) {
            (true, None) => return Ok(()),
            (true, Some(_)) => {
                (Measures::COUNT | Measures::MIN | Measures::MAX, "a plain number, to have a sum")
            }
            (false, _) => (Measures::COUNT, "a bool or a number of up to 8 bytes"),
        };
        if possible.contains(self.needs()) {
            return Ok(());
        }
        Err(Error::TypeMismatch {
            what: "the values",
            expected: expected.to_owned(),
            found: full_type.to_string(),
        })
    }
}
