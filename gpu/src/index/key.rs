//! The Rust types of an index's keys.
//!
//! A key is a tuple of [`Field`]s, one for each column. A field is a [`Value`], or an `Option` of one.

use bytemuck::Pod;

use super::stored::Cell;
use crate::View;
use crate::map::word_of;
use crate::sketch::key::{Hashed, word_at};

/// A key of an [`IndexView`](super::IndexView). It has one field for each column of the index.
///
/// | For | Write |
/// |---|---|
/// | integers, floats, `bool`s or arrays of bytes | their own type |
/// | strings | `View<'_, u8>` |
/// | a column that may have nulls | an `Option` of one of those |
/// | up to sixteen columns | a tuple of the above |
///
/// ```
/// use interwarp_gpu::View;
/// use interwarp_gpu::index::IndexView;
///
/// /// The id of a city with no year.
/// fn undated(index: IndexView<'_, (View<'_, u8>, Option<u16>)>, city: View<'_, u8>) -> Option<u32> {
///     index.get((city, None))
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a key of an index",
    note = "use a number, a `bool`, an array of bytes, a `View<u8>` for a string, an `Option` of one of those, or a tuple of such fields"
)]
pub trait IndexKey: Fields {}

#[diagnostic::do_not_recommend]
impl<K: Fields> IndexKey for K {}

/// What the bytes of a value mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ValueKind {
    /// One byte, which is 0 or 1.
    Bool,
    /// An integer.
    Unsigned,
    /// An integer in two's complement.
    Signed,
    /// A float.
    Float,
    /// A fixed number of bytes.
    Bytes,
    /// Any number of bytes.
    String,
}

/// The type of one field, which the host compares with that of a column.
#[derive(Clone, Copy)]
pub struct FieldType {
    /// What its values mean.
    pub kind: ValueKind,
    /// The bytes of each value, or zero for strings.
    pub size: usize,
    /// Whether it is an `Option`.
    pub is_nullable: bool,
}

/// How many of `fields` are strings.
pub const fn strings_among(mut fields: &[FieldType]) -> usize {
    let mut strings = 0;
    while let [field, others @ ..] = fields {
        (strings, fields) = (strings + matches!(field.kind, ValueKind::String) as usize, others);
    }
    strings
}

/// A value that is not null.
pub trait Value: Copy {
    const KIND: ValueKind;
    /// Zero for a string.
    const SIZE: usize;

    /// The number of its bytes.
    #[inline(always)]
    fn bytes(self) -> usize {
        Self::SIZE
    }

    /// Its bytes from `8 * index` on, extended with zeros. All NaNs are alike, and so are both zeros.
    fn word(self, index: usize) -> u64;

    /// Whether `cell`, which is not null, holds an equal value.
    ///
    /// # Safety
    ///
    /// The cell's column has this type, and the cell was written before this call.
    unsafe fn is_in(self, cell: Cell<'_>) -> bool;

    /// Writes `value` to `cell`. A null becomes zeros or an empty string.
    ///
    /// # Safety
    ///
    /// The cell's column has this type, and the cell is this thread's alone.
    unsafe fn write(value: Option<Self>, cell: Cell<'_>);
}

/// A value of a fixed size.
pub trait Fixed: Copy {
    const KIND: ValueKind;
    /// How it lies in a column.
    type Stored: Pod;

    fn stored(self) -> Self::Stored;

    /// The [`Value::word`] of a stored value.
    #[inline(always)]
    fn word_of(stored: Self::Stored, index: usize) -> u64 {
        word_of(&stored, index)
    }
}

macro_rules! fixed {
    ($kind:ident: $($type:ty)* => $more:tt) => { $(fixed!(@one $kind $type $more);)* };
    (@one $kind:ident $type:ty { $($more:tt)* }) => {
        impl Fixed for $type {
            const KIND: ValueKind = ValueKind::$kind;
            type Stored = Self;

            #[inline(always)]
            fn stored(self) -> Self {
                self
            }

            $($more)*
        }
    };
}

fixed!(Unsigned: u8 u16 u32 u64 usize u128 => {});
fixed!(Signed: i8 i16 i32 i64 isize i128 => {});
fixed!(Float: f32 f64 => {
    #[inline(always)]
    fn word_of(stored: Self, _: usize) -> u64 {
        stored.float().map_or(0, |(float, bits)| float.canonical(bits))
    }
});

impl Fixed for bool {
    const KIND: ValueKind = ValueKind::Bool;
    type Stored = u8;

    #[inline(always)]
    fn stored(self) -> u8 {
        self.into()
    }
}

impl<const N: usize> Fixed for [u8; N] {
    const KIND: ValueKind = {
        assert!(N != 0, "an array in a key has at least one byte");
        ValueKind::Bytes
    };
    type Stored = Self;

    #[inline(always)]
    fn stored(self) -> Self {
        self
    }
}

impl<T: Fixed> Value for T {
    const KIND: ValueKind = <T as Fixed>::KIND;
    const SIZE: usize = size_of::<T::Stored>();

    #[inline(always)]
    fn word(self, index: usize) -> u64 {
        T::word_of(self.stored(), index)
    }

    #[inline(always)]
    unsafe fn is_in(self, cell: Cell<'_>) -> bool {
        // SAFETY: the caller vouches for the type, and for the order of the accesses.
        let stored = unsafe { cell.read() };
        (0..Self::SIZE.div_ceil(8))
            .fold(0, |differs, index| differs | self.word(index) ^ T::word_of(stored, index))
            == 0
    }

    #[inline(always)]
    unsafe fn write(value: Option<Self>, cell: Cell<'_>) {
        // SAFETY: the caller vouches for the type, and rules out a race.
        unsafe { cell.write(value.map_or(bytemuck::Zeroable::zeroed(), T::stored)) }
    }
}

impl Value for View<'_, u8> {
    const KIND: ValueKind = ValueKind::String;
    const SIZE: usize = 0;

    #[inline(always)]
    fn bytes(self) -> usize {
        self.len()
    }

    #[inline(always)]
    fn word(self, index: usize) -> u64 {
        word_at(self, 8 * index, (self.len() - 8 * index).min(8))
    }

    #[inline(always)]
    unsafe fn is_in(self, cell: Cell<'_>) -> bool {
        // SAFETY: the caller vouches for the type, and for the order of the accesses.
        unsafe { cell.has_string(self) }
    }

    #[inline(always)]
    unsafe fn write(value: Option<Self>, cell: Cell<'_>) {
        // SAFETY: the caller rules out a race.
        unsafe { cell.write_string(value) }
    }
}

/// The part of a key that one column holds.
pub trait Field: Copy {
    type Value: Value;
    const IS_NULLABLE: bool;
    const TYPE: FieldType = FieldType {
        kind: Self::Value::KIND,
        size: Self::Value::SIZE,
        is_nullable: Self::IS_NULLABLE,
    };

    /// Its value, unless it is null.
    fn value(self) -> Option<Self::Value>;
}

impl<V: Value> Field for V {
    type Value = V;
    const IS_NULLABLE: bool = false;

    #[inline(always)]
    fn value(self) -> Option<V> {
        Some(self)
    }
}

impl<V: Value> Field for Option<V> {
    type Value = V;
    const IS_NULLABLE: bool = true;

    #[inline(always)]
    fn value(self) -> Self {
        self
    }
}

/// Takes the fields of a key in order. Each `column` is a constant once the calls are inlined.
pub trait Visitor {
    fn visit<F: Field>(&mut self, column: usize, field: F);
}

/// Seals [`IndexKey`].
pub trait Fields: Copy {
    /// The type of each field.
    const TYPES: &'static [FieldType];

    /// Shows each field to `visitor`, and returns that.
    fn show<V: Visitor>(self, visitor: V) -> V;
}

impl<F: Field> Fields for F {
    const TYPES: &'static [FieldType] = &[F::TYPE];

    #[inline(always)]
    fn show<V: Visitor>(self, visitor: V) -> V {
        (self,).show(visitor)
    }
}

macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($type:ident $column:tt)*] $last:ident $at:tt $($rest:tt)*) => {
        impl<$($type: Field,)* $last: Field> Fields for ($($type,)* $last,) {
            const TYPES: &'static [FieldType] = &[$($type::TYPE,)* $last::TYPE];

            #[inline(always)]
            fn show<V: Visitor>(self, mut visitor: V) -> V {
                $(visitor.visit($column, self.$column);)*
                visitor.visit($at, self.$at);
                visitor
            }
        }

        tuples!([$($type $column)* $last $at] $($rest)*);
    };
}

tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11 M 12 N 13 O 14 P 15);
