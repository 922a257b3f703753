//! The hash function XXH64, which Parquet prescribes for its Bloom filters.

const PRIMES: [u64; 5] = [
    0x9E37_79B1_85EB_CA87,
    0xC2B2_AE3D_27D4_EB4F,
    0x1656_67B1_9E37_79F9,
    0x85EB_CA77_C2B2_AE63,
    0x27D4_EB2F_1656_67C5,
];

#[inline(always)]
fn round(state: u64, word: u64) -> u64 {
    state.wrapping_add(word.wrapping_mul(PRIMES[1])).rotate_left(31).wrapping_mul(PRIMES[0])
}

/// The hash of `len` bytes. `word(n)` gives those from `8 * n` on, little-endian.
#[inline(always)]
pub fn xxh64(seed: u64, len: usize, word: impl Fn(usize) -> u64) -> u64 {
    let [p1, p2, p3, p4, p5] = PRIMES;
    let mut hash = seed.wrapping_add(p5);
    if len >= 32 {
        let (mut a, mut b) = (seed.wrapping_add(p1).wrapping_add(p2), seed.wrapping_add(p2));
        let (mut c, mut d) = (seed, seed.wrapping_sub(p1));
        for first in (0..len / 32).map(|stripe| 4 * stripe) {
            (a, b) = (round(a, word(first)), round(b, word(first + 1)));
            (c, d) = (round(c, word(first + 2)), round(d, word(first + 3)));
        }
        let sum = a.rotate_left(1).wrapping_add(b.rotate_left(7));
        let sum = sum.wrapping_add(c.rotate_left(12)).wrapping_add(d.rotate_left(18));
        let merge = |hash: u64, lane| (hash ^ round(0, lane)).wrapping_mul(p1).wrapping_add(p4);
        hash = merge(merge(merge(merge(sum, a), b), c), d);
    }
    hash = hash.wrapping_add(len as u64);
    for index in len / 32 * 4..len / 8 {
        hash = (hash ^ round(0, word(index))).rotate_left(27).wrapping_mul(p1).wrapping_add(p4);
    }
    let mut rest = if len.is_multiple_of(8) { 0 } else { word(len / 8) };
    if len % 8 >= 4 {
        hash ^= u64::from(rest as u32).wrapping_mul(p1);
        (hash, rest) = (hash.rotate_left(23).wrapping_mul(p2).wrapping_add(p3), rest >> 32);
    }
    for _ in 0..len % 4 {
        hash = (hash ^ (rest & 0xFF).wrapping_mul(p5)).rotate_left(11).wrapping_mul(p1);
        rest >>= 8;
    }
    hash = (hash ^ hash >> 33).wrapping_mul(p2);
    hash = (hash ^ hash >> 29).wrapping_mul(p3);
    hash ^ hash >> 32
}

/// The hash of bytes that lie in the caller's own memory.
#[inline(always)]
pub fn xxh64_of(seed: u64, bytes: &[u8]) -> u64 {
    xxh64(seed, bytes.len(), |index| {
        bytes[8 * index..].iter().take(8).rfold(0, |word, &byte| word << 8 | u64::from(byte))
    })
}
