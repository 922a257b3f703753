//! Every operator and cast of every number type, on operands that the compiler cannot see.

use interwarp_gpu::{Output, View, kernel};

/// A value's bits. Integers are extended by their sign, and all NaNs are one.
trait Bits {
    fn bits(self) -> u128;
}

/// What stands for `None`, and marks an overflow. No result of under 128 bits is near it.
const FLAG: u128 = 0x5EED << 100;

impl<T: Bits> Bits for Option<T> {
    fn bits(self) -> u128 {
        self.map_or(FLAG, T::bits)
    }
}

impl<T: Bits> Bits for (T, bool) {
    fn bits(self) -> u128 {
        self.0.bits() ^ if self.1 { FLAG } else { 0 }
    }
}

macro_rules! bits {
    ($($type:ty),*; $($float:ty),*) => {
        $(impl Bits for $type {
            fn bits(self) -> u128 {
                self as u128
            }
        })*
        $(impl Bits for $float {
            fn bits(self) -> u128 {
                if self.is_nan() { FLAG } else { self.to_bits().into() }
            }
        })*
    };
}

bits!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, bool, char; f32, f64);

/// The operations on one type.
pub struct Operations {
    /// The type's name.
    pub name: &'static str,
    /// Each operation's source, in terms of the operands `a` and `b`.
    pub sources: &'static [&'static str],
}

/// Defines a module whose `apply` does the operation at a given place in the list.
macro_rules! operations {
    ($type:ident, $read:expr, |$a:ident, $b:ident| $($operation:expr),* $(,)?) => {
        #[allow(clippy::unnecessary_cast, reason = "each type is cast to each")]
        mod $type {
            use super::{Bits, Operations};

            pub const OPERATIONS: Operations =
                Operations { name: stringify!($type), sources: &[$(stringify!($operation)),*] };

            #[inline(always)]
            pub fn apply(mut place: u32, operands: [u128; 2]) -> u128 {
                let ($a, $b): ($type, $type) = ($read(operands[0]), $read(operands[1]));
                $(
                    if place == 0 {
                        return Bits::bits($operation);
                    }
                    place -= 1;
                )*
                place.into()
            }
        }
    };
}

/// Adds the comparisons, and the casts to each integer.
macro_rules! scalar {
    ($type:ident, $read:expr, |$a:ident, $b:ident| $($operation:expr),* $(,)?) => {
        operations!($type, $read, |$a, $b| $($operation,)*
            $a == $b, $a != $b, $a < $b, $a <= $b, $a > $b, $a >= $b,
            $a.partial_cmp(&$b).map(|order| order as i8),
            $a as u8, $a as u16, $a as u32, $a as u64, $a as u128, $a as usize,
            $a as i8, $a as i16, $a as i32, $a as i64, $a as i128, $a as isize,
        );
    };
}

// The checked forms do the plain `/`, `%`, `<<` and `>>` wherever those do not panic.
macro_rules! integers {
    ($($type:ident)*) => {$(
        scalar!($type, |bits| bits as $type, |a, b|
            a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_neg(),
            a.overflowing_add(b), a.overflowing_sub(b), a.overflowing_mul(b),
            a.checked_add(b), a.checked_sub(b), a.checked_mul(b), a.checked_neg(),
            a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b),
            a.checked_div(b), a.checked_rem(b), a / 7, a % 7,
            a & b, a | b, a ^ b, !a,
            a.wrapping_shl(b as u32), a.wrapping_shr(b as u32),
            a.checked_shl(b as u32), a.checked_shr(b as u32),
            a.rotate_left(b as u32), a.rotate_right(b as u32),
            a.leading_zeros(), a.trailing_zeros(), a.count_ones(), a.swap_bytes(), a.reverse_bits(),
            a.min(b), a.max(b), a.abs_diff(b),
            (a as i8).wrapping_abs(), (a as i16).wrapping_abs(), (a as i32).wrapping_abs(),
            a as f32, a as f64, a as u8 as char, char::from_u32(a as u32),
        );
    )*};
}

// Rust lets `min` and `max` give either zero for 0 and -0, and adding 0 makes both the same.
macro_rules! floats {
    ($($type:ident)*) => {$(
        scalar!($type, |bits| $type::from_bits(bits as _), |a, b|
            a + b, a - b, a * b, a / b, a % b, a % 7.0, -a, a * a + b, b - a * a, 1.0 / a, a / 3.0,
            a.min(b) + 0.0, a.max(b) + 0.0, a.abs(), a.copysign(b), a.total_cmp(&b) as i8,
            a.is_finite(), a.is_subnormal(), a as f32, a as f64,
        );
    )*};
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
floats!(f32 f64);
scalar!(bool, |bits| bits & 1 == 1, |a, b| a & b, a | b, a ^ b, !a);
scalar!(char, |bits| core::primitive::char::from_u32(bits as u32).unwrap_or('?'), |a, b| a.max(b));

macro_rules! types {
    ($($type:ident)*) => {
        /// The operations of every type.
        pub const TYPES: &[Operations] = &[$($type::OPERATIONS),*];

        /// Does the operation at `place` of the type at `kind` in [`TYPES`].
        pub fn apply(mut kind: u32, place: u32, operands: [u128; 2]) -> u128 {
            $(
                if kind == 0 {
                    return $type::apply(place, operands);
                }
                kind -= 1;
            )*
            kind.into()
        }
    };
}

types!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char);

/// Does each operation of the type at `kind` in [`TYPES`], in turn, on each pair of operands.
/// A value is its low and its high half.
#[kernel]
pub fn operate(kind: u32, pairs: View<'_, [[u64; 2]; 2]>, results: Output<'_, [u64; 2]>) {
    let join = |[low, high]: [u64; 2]| u128::from(high) << 64 | u128::from(low);
    for result in results.mine() {
        let (place, [a, b]) =
            (result.index() / pairs.len(), pairs.get(result.index() % pairs.len()));
        let bits = apply(kind, place as u32, [join(a), join(b)]);
        result.set([bits as u64, (bits >> 64) as u64]);
    }
}
