//! The numbers that can be sorted, and how their bits become unsigned integers of the same order.

use bytemuck::{Pod, Zeroable};

/// Any integer or float.
///
/// Floats sort as `total_cmp` orders them, except that every NaN is greater than infinity, whatever
/// its sign. So `-0.0` comes before `0.0`, and NaNs come last, in an order that their bits decide.
///
/// ```
/// use interwarp_gpu::{Shared, SortKey, block};
/// fn median<T: SortKey>(tile: Shared<T>) -> T {
///     block::sort(tile);
///     tile.get(tile.len() / 2)
/// }
/// ```
pub trait SortKey: Pod + Coded {}

/// Seals [`SortKey`].
pub trait Coded {
    /// The unsigned integer of the same size.
    type Bits: KeyBits;
    /// The coding for ascending order.
    const CODING: Coding<Self::Bits>;
}

/// An unsigned integer.
pub trait KeyBits: Pod + Ord {
    /// All bits set.
    const ONES: Self;

    /// The byte that starts at bit `shift`.
    fn digit(self, shift: u32) -> u32;
    /// An integer that is less for a key that sorts earlier.
    fn encoded(self, coding: Coding<Self>) -> Self;
    /// The inverse of [`Self::encoded`].
    fn decoded(self, coding: Coding<Self>) -> Self;
}

/// A bijection from a key's bits to an unsigned integer. It is a value, so that one kernel serves
/// all types of a size in both orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Coding<B> {
    /// The bits to flip if the sign is set, since a negative float falls as they grow.
    flipped_if_negative: B,
    /// What to add then, so that the least number becomes zero. Negative NaNs wrap to the top.
    added: B,
    /// The bits to flip at last: all of them for descending order.
    flipped: B,
}

// SAFETY: it is three integers of one type.
unsafe impl<B: KeyBits> Zeroable for Coding<B> {}
// SAFETY: as above.
unsafe impl<B: KeyBits> Pod for Coding<B> {}

impl<B: KeyBits> Coding<B> {
    /// Turns an ascending coding into a descending one.
    #[must_use]
    pub fn descending(self) -> Self {
        Self { flipped: B::ONES, ..self }
    }

    /// Whether it changes any key.
    #[inline(always)]
    pub(crate) fn changes_keys(self) -> bool {
        self != Self::zeroed()
    }
}

macro_rules! key_bits {
    ($($bits:ty, $signed:ty;)*) => {$(
        impl KeyBits for $bits {
            const ONES: Self = Self::MAX;

            #[inline(always)]
            fn digit(self, shift: u32) -> u32 {
                u32::from(self.wrapping_shr(shift) as u8)
            }

            #[inline(always)]
            fn encoded(self, coding: Coding<Self>) -> Self {
                let signs = (self as $signed >> (Self::BITS - 1)) as Self;
                (self ^ signs & coding.flipped_if_negative).wrapping_add(coding.added) ^ coding.flipped
            }

            #[inline(always)]
            fn decoded(self, coding: Coding<Self>) -> Self {
                let bits = (self ^ coding.flipped).wrapping_sub(coding.added);
                let signs = (bits as $signed >> (Self::BITS - 1)) as Self;
                bits ^ signs & coding.flipped_if_negative
            }
        }

        sort_key!($bits => $bits, 0, 0);
        sort_key!($signed => $bits, 0, 1 << (<$bits>::BITS - 1));
    )*};
}

macro_rules! sort_key {
    ($key:ty => $bits:ty, $flipped_if_negative:expr, $added:expr) => {
        impl SortKey for $key {}

        impl Coded for $key {
            type Bits = $bits;
            const CODING: Coding<$bits> =
                Coding { flipped_if_negative: $flipped_if_negative, added: $added, flipped: 0 };
        }
    };
}

key_bits! {
    u8, i8;
    u16, i16;
    u32, i32;
    u64, i64;
    u128, i128;
}
sort_key!(usize => u64, 0, 0);
sort_key!(isize => u64, 0, 1 << 63);
// Once flipped, negative infinity has its sign and its mantissa set, and needs this to wrap to zero.
sort_key!(f32 => u32, u32::MAX >> 1, f32::INFINITY.to_bits() + 1);
sort_key!(f64 => u64, u64::MAX >> 1, f64::INFINITY.to_bits() + 1);

#[cfg(test)]
mod tests {
    use super::*;

    fn rise_and_return<K: SortKey>(keys: &[K]) {
        let ascending = |key| bytemuck::cast::<K, K::Bits>(key).encoded(K::CODING);
        assert!(keys.windows(2).all(|pair| ascending(pair[0]) < ascending(pair[1])));
        for coding in [K::CODING, K::CODING.descending()] {
            let bits = bytemuck::cast_slice::<K, K::Bits>(keys);
            assert!(bits.iter().all(|&bits| bits.encoded(coding).decoded(coding) == bits));
        }
    }

    #[test]
    fn edge_values_keep_their_order_and_their_bits() {
        rise_and_return(&[i8::MIN, -1, 0, 1, i8::MAX]);
        rise_and_return(&[i128::MIN, -1, 0, 1, i128::MAX]);
        rise_and_return(&[isize::MIN, -1, 0, 1, isize::MAX]);
        rise_and_return(&[0, 1, u16::MAX]);
        let (inf, tiny, nan) = (f32::INFINITY, f32::from_bits(1), f32::NAN.abs());
        let last_nan = f32::from_bits((-inf).to_bits() + 1);
        rise_and_return(&[-inf, f32::MIN, -tiny, -0.0, 0.0, tiny, inf, nan, -nan, last_nan]);
        let (inf, tiny, nan) = (f64::INFINITY, f64::from_bits(1), f64::NAN.abs());
        let last_nan = f64::from_bits((-inf).to_bits() + 1);
        rise_and_return(&[-inf, f64::MIN, -tiny, -0.0, 0.0, tiny, inf, nan, -nan, last_nan]);
    }
}
