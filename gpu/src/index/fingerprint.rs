//! The word by which an index's map knows a key, which is its *fingerprint*.
//!
//! The host's bulk calls and users' kernels share one map, so both take their fingerprints from here.
//! A value is read as little-endian words of 8 bytes, the last of them extended with zeros.

/// A bijection in which each bit of the result depends on all of `word`.
#[inline(always)]
pub fn scramble(word: u64) -> u64 {
    let word = (word ^ word >> 27).wrapping_mul(0x3C79_AC49_2BA7_B653);
    let word = (word ^ word >> 33).wrapping_mul(0x1C69_B3F7_4AC4_AE35);
    word ^ word >> 27
}

/// Whether a key of so many `columns` is its own fingerprint, unless it is null. The first column's
/// values have `size` bytes, which is zero for strings.
#[inline(always)]
pub const fn fits_a_word(columns: usize, size: usize) -> bool {
    columns == 1 && matches!(size, 1..=8)
}

/// One of the functions from keys to their fingerprints.
#[derive(Clone, Copy)]
pub struct KeyHash {
    salt: u64,
    mask: u64,
    is_exact: bool,
}

impl KeyHash {
    /// The function that `seed` picks. It keeps the bits `mask` of a hash, which are all 64 except
    /// in tests of collisions. It `is_exact` for a key that [`fits_a_word`].
    #[inline(always)]
    pub fn new(seed: u64, mask: u64, is_exact: bool) -> Self {
        Self { salt: scramble(!seed) | 1, mask, is_exact }
    }

    /// The fingerprint before the first column.
    #[inline(always)]
    pub fn start(self) -> u64 {
        // The salt itself would cancel in `mix`, and leave a null one fingerprint under all seeds.
        scramble(self.salt)
    }

    /// What the word at `index` adds to the wrapping sum of its value.
    #[inline(always)]
    pub fn term(self, index: usize, word: u64) -> u64 {
        if self.is_exact {
            return word;
        }
        scramble(word ^ self.salt.wrapping_mul(2 * index as u64 + 1))
    }

    /// The fingerprint after one more column, whose value has `len` bytes and this `sum` of terms.
    /// A null has no length, and a sum of zero.
    #[inline(always)]
    pub fn mix(self, before: u64, len: Option<usize>, sum: u64) -> u64 {
        if self.is_exact && len.is_some() {
            return sum;
        }
        let len = len.map_or(u64::MAX, |len| len as u64);
        scramble(scramble(before.wrapping_add(len) ^ self.salt).wrapping_add(sum)) & self.mask
    }
}
