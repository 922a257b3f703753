//! Parquet's split-block Bloom filter.
//!
//! The top half of a key's hash picks a block of 256 bits. The lower half, times each of eight
//! salts, picks one bit in each 32 of those. Here a block is four words of 64 bits.

use super::SketchKey;
use super::key::FloatBits;
use super::xxhash::xxh64;
use crate::__private::FromParts;
use crate::atomic::{Relaxed, Scope::Device};
use crate::kernel::Region;
use crate::map::bulk::Memory;
use crate::unroll::unrolled;
use crate::warp::{self, Lanes};
use crate::{AtomicView, KernelArg};

/// The words of a block.
const WORDS: usize = 4;

/// A kernel's handle on the host's `BloomFilter`. The [module](super) has an example.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct BloomFilterView<'a>(AtomicView<'a, u64>);

// SAFETY: it is its words.
unsafe impl KernelArg for BloomFilterView<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.0.regions(visit);
    }
}

impl<'a> FromParts for BloomFilterView<'a> {
    /// From 1 to 2^32 whole blocks, aligned to 16 bytes.
    type Parts = AtomicView<'a, u64>;

    unsafe fn from_parts(words: Self::Parts) -> Self {
        Self(words)
    }
}

impl BloomFilterView<'_> {
    /// Adds `key`.
    #[inline(always)]
    #[track_caller]
    pub fn insert(self, key: impl SketchKey) {
        let hash = key.hash();
        unrolled(
            WORDS,
            #[inline(always)]
            |word| set_bits(self.0, hash, word as u32, true),
        );
    }

    /// Whether `key` may have been added. It is true for each key that was, and for a few others.
    #[inline(always)]
    #[track_caller]
    pub fn contains(self, key: impl SketchKey) -> bool {
        has_key(self.0, key.hash(), key.float())
    }
}

#[inline(always)]
fn block_of(words: usize, hash: u64) -> usize {
    (((hash >> 32) * (words / WORDS) as u64) >> 32) as usize
}

/// The two bits that `hash` has in one word of its block.
#[inline(always)]
fn bits(hash: u64, word: u32) -> u64 {
    // Selecting by the word's bits takes no branch where lanes have different words.
    let pick = |even, odd| if word.is_multiple_of(2) { even } else { odd };
    let salts: (u32, u32) = match word < 2 {
        true => pick((0x47B6_137B, 0x4497_4D91), (0x8824_AD5B, 0xA2B7_289D)),
        false => pick((0x7054_95C7, 0x2DF1_424B), (0x9EFC_4947, 0x5C6B_FB31)),
    };
    let bit = |salt: u32| u64::from(1u32 << ((hash as u32).wrapping_mul(salt) >> 27));
    bit(salts.0) | bit(salts.1) << 32
}

/// If it `looks_first`, a key that comes often costs no turns at one word, but a new key two accesses.
#[inline(always)]
#[track_caller]
fn set_bits(words: AtomicView<'_, u64>, hash: u64, word: u32, looks_first: bool) {
    let (at, bits) =
        (words.at(WORDS * block_of(words.len(), hash) + word as usize), bits(hash, word));
    if !looks_first || bits & !at.load(Relaxed, Device) != 0 {
        at.fetch_or(bits, Relaxed, Device);
    }
}

/// Adds the hash of each lane that has one. A whole warp calls it, and four lanes share each block.
#[inline(always)]
#[track_caller]
pub fn insert_together(
    BloomFilterView(words): BloomFilterView<'_>,
    hash: u64,
    has_hash: bool,
    looks_first: bool,
) {
    let (lane, present) = (warp::lane(), Lanes::FULL.ballot(has_hash).bits());
    unrolled(
        WORDS,
        #[inline(always)]
        |turn| {
            let owner = 8 * turn as u32 + lane / 4;
            let hash = Lanes::FULL.shuffle(hash, owner);
            if present >> owner & 1 != 0 {
                set_bits(words, hash, lane % 4, looks_first);
            }
        },
    );
}

/// Whether each lane's hash may be in the filter. A whole warp calls it, and two lanes share each
/// block, which then takes one request.
#[inline(always)]
#[track_caller]
pub fn has_together(words: impl Memory, hash: u64) -> bool {
    let (half, theirs) = (warp::lane() % 2, Lanes::FULL.shuffle_xor(hash, 1));
    let load = |hash| words.load_pair(WORDS / 2 * block_of(words.words(), hash) + half as usize);
    let (even, odd) = if half == 0 { (hash, theirs) } else { (theirs, hash) };
    let (of_even, of_odd) = (load(even), load(odd));
    let lacks =
        |hash, [a, b]: [u64; 2]| bits(hash, 2 * half) & !a | bits(hash, 2 * half + 1) & !b != 0;
    let lacking = u32::from(lacks(even, of_even)) | u32::from(lacks(odd, of_odd)) << 1;
    (lacking | Lanes::FULL.shuffle_xor(lacking, 1)) >> half & 1 == 0
}

#[inline(always)]
#[track_caller]
fn has_hash(words: impl Memory, hash: u64) -> bool {
    let block = words.part(WORDS * block_of(words.words(), hash), WORDS);
    let ([a, b], [c, d]) = (block.load_pair(0), block.load_pair(1));
    bits(hash, 0) & !a | bits(hash, 1) & !b | bits(hash, 2) & !c | bits(hash, 3) & !d == 0
}

/// Whether a key with this hash may be in the filter. A float is stored by its bits, so a zero
/// may be there as the other zero, and a NaN as any other.
#[inline(always)]
#[track_caller]
pub fn has_key(words: impl Memory, hash: u64, float: Option<(FloatBits, u64)>) -> bool {
    has_hash(words, hash)
        || float.is_some_and(|(float, bits)| {
            let other_zero = || has_hash(words, xxh64(0, float.bytes, |_| bits ^ float.sign()));
            float.is_nan(bits) || float.canonical(bits) == 0 && other_zero()
        })
}
