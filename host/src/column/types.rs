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
    /// A float of 2, 4 or 8 bytes.
    Float(usize),
    /// A bfloat16, which is the upper half of an `f32`.
    BFloat16,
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
            Self::BFloat16 => Some(2),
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
            Self::Float(_) | Self::BFloat16 => Kind::Float,
            Self::Bytes(_) | Self::String => Kind::Bytes,
        }
    }

    /// The bits of infinity, if it is a float.
    pub(crate) fn infinity(self) -> u64 {
        match self {
            Self::Float(2) => 0x7C00,
            Self::BFloat16 => 0x7F80,
            Self::Float(4) => f32::INFINITY.to_bits().into(),
            _ => f64::INFINITY.to_bits(),
        }
    }

    /// Whether values of a fixed size can have it.
    pub(crate) fn is_fixed(self) -> bool {
        match self {
            Self::Bool | Self::BFloat16 => true,
            Self::Unsigned(size) | Self::Signed(size) => size.is_power_of_two() && size <= 32,
            Self::Float(size) => matches!(size, 2 | 4 | 8),
            Self::Bytes(size) => size != 0,
            Self::String => false,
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
            Self::BFloat16 => f.write_str("bf16"),
            Self::Bytes(size) => write!(f, "[u8; {size}]"),
            Self::String => f.write_str("string"),
        }
    }
}

/// A column's type, with what Arrow says of it. Two are equal if their values can be compared.
#[derive(Clone, Debug)]
pub(crate) struct FullType {
    pub layout: ColumnType,
    /// What the numbers stand for, such as a date, if they are more than numbers.
    pub meaning: Option<String>,
    /// The type of the array from which the values came.
    #[cfg(feature = "arrow")]
    pub arrow: Option<arrow_schema::DataType>,
}

impl From<ColumnType> for FullType {
    fn from(layout: ColumnType) -> Self {
        Self {
            layout,
            meaning: None,
            #[cfg(feature = "arrow")]
            arrow: None,
        }
    }
}

impl PartialEq for FullType {
    fn eq(&self, other: &Self) -> bool {
        self.layout == other.layout && self.meaning == other.meaning
    }
}

impl fmt::Display for FullType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.meaning {
            Some(meaning) => f.write_str(meaning),
            None => self.layout.fmt(f),
        }
    }
}
