//! How typed keys are hashed and compared, and how typed entries become words.

use bytemuck::{Pod, Zeroable};

use super::probe::mix;
use super::raw::{Sought, hash_words};

/// A hash function and an equality for keys of type `K`. The value may hold
/// views, so that a key can be a row number that stands for a longer record.
///
/// ```
/// use interwarp_gpu::map::KeyOps;
/// use interwarp_gpu::{KernelArg, View};
///
/// /// A key is a row, and stands for the name in that row.
/// #[derive(Clone, Copy, KernelArg)]
/// #[repr(C)]
/// struct Names<'a>(View<'a, [u8; 40]>);
///
/// impl KeyOps<u32> for Names<'_> {
///     fn hash(self, row: u32) -> u64 {
///         let name = self.0.get(row as usize);
///         name.iter().fold(0, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3))
///     }
///
///     fn equal(self, a: u32, b: u32) -> bool {
///         self.0.get(a as usize) == self.0.get(b as usize)
///     }
/// }
/// ```
pub trait KeyOps<K>: Copy {
    #[doc(hidden)]
    const BY_BITS: bool = false;

    /// Equal keys must have equal hashes. The table mixes the result with its
    /// seed, so its bits need not look random.
    fn hash(self, key: K) -> u64;

    /// Whether the two are one key. It must not call the table. A table may pass
    /// it any key that it has held since it was last cleared.
    fn equal(self, a: K, b: K) -> bool;
}

/// Compares keys by their bits, so `0.0` and `-0.0` differ, and a NaN equals itself.
///
/// ```
/// use interwarp_gpu::map::{Bitwise, KeyOps};
/// assert!(!Bitwise.equal(0.0f32, -0.0));
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Bitwise;

// SAFETY: it has no bytes.
unsafe impl Zeroable for Bitwise {}
// SAFETY: as above.
unsafe impl Pod for Bitwise {}

impl<K: Pod> KeyOps<K> for Bitwise {
    const BY_BITS: bool = true;

    #[inline(always)]
    fn hash(self, key: K) -> u64 {
        hash_words(size_of::<K>().div_ceil(8), 0, |index| word_of(&key, index))
    }

    #[inline(always)]
    fn equal(self, a: K, b: K) -> bool {
        (0..size_of::<K>().div_ceil(8)).all(|index| word_of(&a, index) == word_of(&b, index))
    }
}

#[inline(always)]
fn word_bytes<T>(index: usize) -> core::ops::Range<usize> {
    let is_whole = size_of::<T>() != 0 && size_of::<T>().is_multiple_of(8);
    8 * index..if is_whole { 8 * index + 8 } else { size_of::<T>().min(8 * index + 8) }
}

/// The bytes of `value` from `8 * index` on, extended with zeros.
#[inline(always)]
pub(crate) fn word_of<T: Pod>(value: &T, index: usize) -> u64 {
    let piece = &bytemuck::bytes_of(value)[word_bytes::<T>(index)];
    let mut word = [0; 8];
    word[..piece.len()].copy_from_slice(piece);
    u64::from_le_bytes(word)
}

/// Takes words as [`word_of`] gives them.
#[inline(always)]
pub(super) fn filling<T: Pod>(value: &mut T) -> impl FnMut(usize, u64) {
    |index, word| {
        let piece = &mut bytemuck::bytes_of_mut(value)[word_bytes::<T>(index)];
        piece.copy_from_slice(&word.to_le_bytes()[..piece.len()]);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Typed<K, O>(pub K, pub O);

impl<K: Pod, O: KeyOps<K>> Sought for Typed<K, O> {
    #[inline(always)]
    fn word(self, index: usize) -> u64 {
        word_of(&self.0, index)
    }

    #[inline(always)]
    fn hash(self, words: usize, salt: u64) -> u64 {
        if O::BY_BITS {
            return hash_words(words, salt, |index| self.word(index));
        }
        mix(self.1.hash(self.0) ^ salt)
    }

    #[inline(always)]
    fn matches(self, words: usize, stored: impl Fn(usize) -> u64) -> bool {
        let mut other = K::zeroed();
        for index in 0..words {
            filling(&mut other)(index, stored(index));
        }
        self.1.equal(other, self.0)
    }
}
