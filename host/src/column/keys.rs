//! What callers pass as keys, and the checks on it.

use interwarp_gpu::__private::index::MOST_COLUMNS;
use interwarp_gpu::View;

use super::reference::{Bytes, ColumnRef};
use super::types::FullType;
use super::values::{Encode, Fixed};
use crate::runtime::{Buffer, Error, PinnedBuffer, Result, check_len};

/// One column of keys. It is one of these:
///
/// - a slice, an array or a `Vec` of [`ColumnValue`](crate::ColumnValue)s;
/// - a [`Buffer`], a [`View`] or a [`PinnedBuffer`] of numbers, `bool`s or arrays of bytes;
/// - a [`ColumnRef`], or a [`DeviceColumn`](crate::DeviceColumn).
///
/// [`Keys`] has an example.
pub trait IntoColumn<'a>: ToColumn<'a> {}

impl<'a, C: ToColumn<'a>> IntoColumn<'a> for C {}

/// Seals [`IntoColumn`].
pub trait ToColumn<'a> {
    fn to_column(self) -> ColumnRef<'a>;
}

impl<'a> ColumnRef<'a> {
    /// Borrows `values`, or copies them if they are strings or `Option`s.
    pub fn new(values: impl IntoColumn<'a>) -> Self {
        values.to_column()
    }
}

impl<'a> ToColumn<'a> for ColumnRef<'a> {
    fn to_column(self) -> Self {
        self
    }
}

impl<'a, T: Encode> ToColumn<'a> for &'a [T] {
    fn to_column(self) -> ColumnRef<'a> {
        T::column(self)
    }
}

impl<'a, T: Encode, const N: usize> ToColumn<'a> for &'a [T; N] {
    fn to_column(self) -> ColumnRef<'a> {
        T::column(self)
    }
}

impl<'a, T: Encode> ToColumn<'a> for &'a Vec<T> {
    fn to_column(self) -> ColumnRef<'a> {
        T::column(self)
    }
}

impl<'a, T: Fixed> ToColumn<'a> for View<'a, T> {
    fn to_column(self) -> ColumnRef<'a> {
        ColumnRef::of_bytes(T::TYPE, self.len(), Bytes::of(self))
    }
}

impl<'a, T: Fixed> ToColumn<'a> for &'a Buffer<T> {
    fn to_column(self) -> ColumnRef<'a> {
        self.view().to_column()
    }
}

impl<'a, T: Fixed> ToColumn<'a> for &'a PinnedBuffer<T> {
    fn to_column(self) -> ColumnRef<'a> {
        ColumnRef::of_bytes(T::TYPE, self.len(), Bytes::of(self))
    }
}

/// Keys of one to sixteen columns of equal length. They are [one column](IntoColumn), a tuple of up
/// to six, a `Vec` of [`ColumnRef`]s, or a slice of [`DeviceColumn`](crate::DeviceColumn)s.
///
/// Two keys are equal if all their columns are. A null equals a null and nothing else. All NaNs are
/// equal, and so are both zeros.
///
/// ```
/// use interwarp::{Device, Index};
///
/// let (cities, years) = (["Oslo", "Lima", "Oslo"], [Some(2024u16), None, Some(2024)]);
/// assert_eq!(Index::new(&Device::simulated())?.insert((&cities, &years))?, [0, 1, 0]);
/// # Ok::<(), interwarp::Error>(())
/// ```
pub trait Keys<'a>: ToColumns<'a> {}

impl<'a, K: ToColumns<'a>> Keys<'a> for K {}

/// Seals [`Keys`].
pub trait ToColumns<'a> {
    fn to_columns(self) -> Vec<ColumnRef<'a>>;
}

impl<'a, C: ToColumn<'a>> ToColumns<'a> for C {
    fn to_columns(self) -> Vec<ColumnRef<'a>> {
        vec![self.to_column()]
    }
}

impl<'a> ToColumns<'a> for Vec<ColumnRef<'a>> {
    fn to_columns(self) -> Self {
        self
    }
}

macro_rules! tuples {
    ($(($($column:ident $place:tt),*))*) => {$(
        impl<'a, $($column: ToColumn<'a>),*> ToColumns<'a> for ($($column,)*) {
            fn to_columns(self) -> Vec<ColumnRef<'a>> {
                vec![$(self.$place.to_column()),*]
            }
        }
    )*};
}

tuples!((A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));

/// From one to sixteen columns of equal length.
pub(crate) struct KeyColumns<'a>(pub Vec<ColumnRef<'a>>);

impl<'a> KeyColumns<'a> {
    pub fn new(keys: impl Keys<'a>) -> Result<Self> {
        let columns = keys.to_columns();
        let Some(first) = columns.first() else {
            return Err(Error::LengthMismatch {
                what: "the list of key columns",
                expected: 1,
                found: 0,
            });
        };
        if columns.len() > MOST_COLUMNS {
            let what = "a number of key columns";
            return Err(Error::TooLarge { what, requested: columns.len(), limit: MOST_COLUMNS });
        }
        columns.iter().try_for_each(|column| {
            check_len("a key column after the first", first.len(), column.len())
        })?;
        Ok(Self(columns))
    }

    pub fn rows(&self) -> usize {
        self.0[0].len()
    }

    pub fn types(&self) -> Vec<FullType> {
        self.0.iter().map(|column| column.full_type.clone()).collect()
    }

    /// Fails unless its types are the `expected` ones. `what` names it.
    pub fn check_types(&self, what: &'static str, expected: &[FullType]) -> Result<()> {
        if self.types() == expected {
            return Ok(());
        }
        let (expected, found) = (name_of_types(expected), name_of_types(&self.types()));
        Err(Error::TypeMismatch { what, expected, found })
    }
}

/// One type, or a tuple of several.
pub(crate) fn name_of_types(types: &[impl ToString]) -> String {
    let names = Vec::from_iter(types.iter().map(ToString::to_string)).join(", ");
    if types.len() == 1 { names } else { format!("({names})") }
}
