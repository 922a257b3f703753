//! How a key becomes the bytes that a sketch hashes: as in Parquet's plain encoding.

use super::xxhash::{xxh64, xxh64_of};
use crate::View;

/// An integer, a float, a `bool`, an array of bytes, or a string as a `View<u8>`. The
/// [module](super) has an example.
///
/// An integer of under 4 bytes counts as the one of 4 with its value.
pub trait SketchKey: Hashed {}

impl<K: Hashed> SketchKey for K {}

/// Seals [`SketchKey`].
pub trait Hashed: Copy {
    /// The hash of its bytes.
    fn hash(self) -> u64;

    /// Its kind of float, and its bits, if it is one.
    #[inline(always)]
    fn float(self) -> Option<(FloatBits, u64)> {
        None
    }
}

/// The layout of one type of float.
#[derive(Clone, Copy)]
pub struct FloatBits {
    /// Its size.
    pub bytes: usize,
    /// The bits of its infinity.
    pub infinity: u64,
}

impl FloatBits {
    /// The sign bit.
    #[inline(always)]
    pub fn sign(self) -> u64 {
        1 << (8 * self.bytes - 1)
    }

    /// Whether `bits` are those of a NaN.
    #[inline(always)]
    pub fn is_nan(self, bits: u64) -> bool {
        bits & !self.sign() > self.infinity
    }

    /// `bits`, but zero for either zero, and all but the sign for any NaN.
    #[inline(always)]
    pub fn canonical(self, bits: u64) -> u64 {
        match bits {
            _ if self.is_nan(bits) => self.sign() - 1,
            _ if bits == self.sign() => 0,
            _ => bits,
        }
    }
}

macro_rules! integers {
    ($($type:ty => $stored:ty),*) => {$(
        impl Hashed for $type {
            #[inline(always)]
            fn hash(self) -> u64 {
                xxh64(0, size_of::<$stored>(), |index| (self as $stored as u128 >> (64 * index)) as u64)
            }
        }
    )*};
}

integers!(bool => u32, u8 => u32, i8 => u32, u16 => u32, i16 => u32, u32 => u32, i32 => u32);
integers!(u64 => u64, i64 => u64, usize => u64, isize => u64, u128 => u128, i128 => u128);

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Hashed for $type {
            #[inline(always)]
            fn hash(self) -> u64 {
                self.to_bits().hash()
            }

            #[inline(always)]
            fn float(self) -> Option<(FloatBits, u64)> {
                let infinity = Self::INFINITY.to_bits().into();
                Some((FloatBits { bytes: size_of::<Self>(), infinity }, self.to_bits().into()))
            }
        }
    )*};
}

floats!(f32, f64);

impl<const N: usize> Hashed for [u8; N] {
    #[inline(always)]
    fn hash(self) -> u64 {
        xxh64_of(0, &self)
    }
}

impl Hashed for View<'_, u8> {
    #[inline(always)]
    fn hash(self) -> u64 {
        xxh64(0, self.len(), |index| word_at(self, 8 * index, (self.len() - 8 * index).min(8)))
    }
}

/// From 1 to 8 of `bytes`, from `start` on, as a little-endian number. They need no alignment.
#[inline(always)]
#[track_caller]
pub fn word_at(bytes: View<'_, u8>, start: usize, len: usize) -> u64 {
    let skipped = bytes.as_ptr().addr().wrapping_add(start) % 8;
    let straddles = skipped + len > 8;
    let first = start.wrapping_sub(skipped);
    if start < skipped
        || first > bytes.len()
        || bytes.len() - first < if straddles { 16 } else { 8 }
    {
        return (0..len).rfold(0, |word, index| word << 8 | u64::from(bytes.get(start + index)));
    }
    // SAFETY: the words that are read are aligned, and lie in the view.
    let words = unsafe { View::from_raw_parts(bytes.as_ptr().add(first).cast::<u64>(), 2) };
    let high = if straddles { words.get(1) << (64 - 8 * skipped) } else { 0 };
    (words.get(0) >> (8 * skipped) | high) & u64::MAX >> (64 - 8 * len)
}
