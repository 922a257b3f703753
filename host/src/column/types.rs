//! The types of the values in a column of keys.

use std::fmt;

use interwarp_kernels::key_column::Kind;

/// The type of a column's values. Keys of different types are never compared.
///
/// ```
/// use interwarp::{ColumnRef, ColumnType};
/// assert_eq!(ColumnRef::new(&[Some(1u16), None]).column_type(), ColumnType::Unsigned(2));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ColumnType {
    /// `bool`
    Bool,
    /// An unsigned integer of so many bytes.
    Unsigned(usize),
    /// A signed integer of so many bytes.
    Signed(usize),
    /// A float of so many bytes.
    Float(usize),
    /// An array of so many bytes.
    Bytes(usize),
    /// Any number of bytes, which need not be UTF-8.
    String,
}

impl ColumnType {
    /// The bytes of each value, unless they vary.
    pub(crate) fn size(self) -> Option<usize> {
        match self {
            Self::Bool => Some(1),
            Self::Unsigned(size) | Self::Signed(size) | Self::Float(size) | Self::Bytes(size) => {
                Some(size)
            }
            Self::String => None,
        }
    }

    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::Bool => Kind::Bool,
            Self::Unsigned(_) => Kind::Unsigned,
            Self::Signed(_) => Kind::Signed,
            Self::Float(_) => Kind::Float,
            Self::Bytes(_) | Self::String => Kind::Bytes,
        }
    }

    /// The bits of infinity, if it is a float.
    pub(crate) fn infinity(self) -> u64 {
        if self == Self::Float(4) {
            f32::INFINITY.to_bits().into()
        } else {
            f64::INFINITY.to_bits()
        }
    }
}

/// Names it as Rust would.
impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bool => f.write_str("bool"),
            Self::Unsigned(size) => write!(f, "u{}", 8 * size),
            Self::Signed(size) => write!(f, "i{}", 8 * size),
            Self::Float(size) => write!(f, "f{}", 8 * size),
            Self::Bytes(size) => write!(f, "[u8; {size}]"),
            Self::String => f.write_str("string"),
        }
    }
}
