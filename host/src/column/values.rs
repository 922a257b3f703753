//! The Rust types that the values of a column can have.

use std::borrow::Cow;

use bytemuck::NoUninit;

use super::reference::{Bytes, ColumnRef, FlagBytes, Offsets};
use super::types::ColumnType;

/// One value of a column, on the host: an integer, a float, a `bool`, an array of bytes, a string, or
/// an `Option` of one of those, whose `None` is a null. A string is a `&str`, a `String`, a `&[u8]` or a
/// `Vec<u8>`. [`Keys`](crate::Keys) has an example.
pub trait ColumnValue: Encode {}

impl<T: Encode> ColumnValue for T {}

/// Seals [`ColumnValue`].
pub trait Encode: Sized {
    const TYPE: ColumnType;

    /// Its bytes, unless it is null.
    fn bytes(&self) -> Option<&[u8]>;

    /// A column of `values`, which by default copies them.
    fn column(values: &[Self]) -> ColumnRef<'_> {
        let size = Self::TYPE.size();
        let (mut data, mut ends, mut flags) =
            (Vec::new(), 0usize.to_le_bytes().to_vec(), Vec::new());
        for bytes in values.iter().map(Self::bytes) {
            flags.push(u8::from(bytes.is_some()));
            match bytes {
                Some(bytes) => data.extend_from_slice(bytes),
                None => data.resize(data.len() + size.unwrap_or(0), 0),
            }
            if size.is_none() {
                ends.extend(data.len().to_le_bytes());
            }
        }
        let owned = |bytes| Bytes::Host(Cow::Owned(bytes));
        ColumnRef {
            offsets: size.is_none().then(|| Offsets {
                bytes: owned(ends),
                size: 8,
                greatest: usize::MAX,
            }),
            validity: flags
                .contains(&0)
                .then(|| (FlagBytes { bytes: owned(flags), first_bit: None }, 0)),
            ..ColumnRef::of_bytes(Self::TYPE, values.len(), owned(data))
        }
    }
}

/// A value that can be read back from a column.
pub trait Decode: Encode {
    /// The value with these bytes, or why there is none.
    fn decode(bytes: Option<&[u8]>) -> Result<Self, &'static str>;
}

/// A value that lies in a column just as it does in a slice.
pub trait Fixed: Encode + NoUninit {}

const NULL: &str = "is null, so ask for `Option`s";

macro_rules! fixed {
    ($([$($generics:tt)*] $type:ty => $column_type:expr, $decode:expr;)*) => {$(
        impl<$($generics)*> Fixed for $type {}

        impl<$($generics)*> Encode for $type {
            const TYPE: ColumnType = $column_type;

            fn bytes(&self) -> Option<&[u8]> {
                Some(bytemuck::bytes_of(self))
            }

            fn column(values: &[Self]) -> ColumnRef<'_> {
                ColumnRef::of_bytes(Self::TYPE, values.len(), Bytes::of(values))
            }
        }

        impl<$($generics)*> Decode for $type {
            fn decode(bytes: Option<&[u8]>) -> Result<Self, &'static str> {
                bytes.map($decode).ok_or(NULL)
            }
        }
    )*};
}

macro_rules! numbers {
    ($($kind:ident: $($type:ty)*;)*) => {
        fixed!($($([] $type => ColumnType::$kind(size_of::<$type>()), bytemuck::pod_read_unaligned;)*)*);
    };
}

numbers! {
    Unsigned: u8 u16 u32 u64 usize u128;
    Signed: i8 i16 i32 i64 isize i128;
    Float: f32 f64;
}

fixed! {
    [] bool => ColumnType::Bool, |bytes| bytes != [0];
    [const N: usize] [u8; N] => ColumnType::Bytes(N), bytemuck::pod_read_unaligned;
}

macro_rules! strings {
    ($($type:ty),*) => {$(
        impl Encode for $type {
            const TYPE: ColumnType = ColumnType::String;

            fn bytes(&self) -> Option<&[u8]> {
                Some(self.as_ref())
            }
        }
    )*};
}

strings!(&str, String, &[u8], Vec<u8>);

impl Decode for Vec<u8> {
    fn decode(bytes: Option<&[u8]>) -> Result<Self, &'static str> {
        bytes.map(<[u8]>::to_vec).ok_or(NULL)
    }
}

impl Decode for String {
    fn decode(bytes: Option<&[u8]>) -> Result<Self, &'static str> {
        Self::from_utf8(Vec::decode(bytes)?).map_err(|_| "is not UTF-8, so ask for `Vec<u8>`s")
    }
}

impl<T: Encode> Encode for Option<T> {
    const TYPE: ColumnType = T::TYPE;

    fn bytes(&self) -> Option<&[u8]> {
        self.as_ref()?.bytes()
    }
}

impl<T: Decode> Decode for Option<T> {
    fn decode(bytes: Option<&[u8]>) -> Result<Self, &'static str> {
        bytes.map(|_| T::decode(bytes)).transpose()
    }
}
