//! Guesses from a sample whether sorting a batch by hash would be wasted.

use super::probe::{mix, scale};
use crate::atomic::{Relaxed, Scope};
use crate::partition::across_block;
use crate::{Shared, block};

/// The keys that each thread draws.
const DRAWS: usize = 4;
/// A word has a count in these bits, below some of a hash.
const COUNT: u32 = (1 << 13) - 1;

/// About the words that [`has_few_keys`] should have for each thread.
pub const SURVEY_WORDS: usize = 4 * DRAWS;

/// Whether most of `rows` rows have one of about `few` keys, or fewer. Their slots
/// then stay in the cache by themselves. Every thread of a one-dimensional block calls it.
///
/// The estimate is Chao's, from the keys that the sample has once and twice.
#[inline(always)]
pub fn has_few_keys(words: Shared<u32>, rows: usize, key: impl Fn(usize) -> u64, few: u64) -> bool {
    let Repeats { once, twice, .. } = repeats(words, rows, key);
    once * once < (2 * twice + 1) * few
}

/// How often the keys of a sample occur in it.
pub(crate) struct Repeats {
    /// The rows of the sample.
    pub draws: u64,
    /// Its distinct keys.
    pub distinct: u64,
    /// Those that it has exactly once.
    pub once: u64,
    /// Those that it has exactly twice.
    pub twice: u64,
}

/// Samples `rows` rows. A key whose word another has taken is left out, which makes the counts
/// up to a ninth too low. Every thread of a one-dimensional block calls it.
#[inline(always)]
pub(crate) fn repeats(words: Shared<u32>, rows: usize, key: impl Fn(usize) -> u64) -> Repeats {
    let stride = (rows / (DRAWS * block::threads() as usize)).max(1);
    let first = DRAWS * block::rank() as usize;
    let draw = |nth: usize| {
        let row = (first + nth) * stride + scale(mix((first + nth) as u64), stride);
        mix(key(row.min(rows - 1)))
    };
    let mut hashes: [_; DRAWS] = [draw(0), draw(1), draw(2), draw(3)];
    across_block(words.len() as u32, |word| words.at(word).store(0, Relaxed, Scope::Block));
    block::sync();
    // The keys that came at least once, twice and three times, in 16 bits each.
    let mut counts = 0u64;
    for _ in first..rows.min(first + DRAWS) {
        let word = words.at(scale(hashes[0], words.len()));
        let tag = (hashes[0] >> 16) as u32 & !COUNT;
        // Looking first keeps a hot key's draws from queueing up.
        let mut seen = word.load(Relaxed, Scope::Block);
        if seen == 0 {
            let (Ok(old) | Err(old)) = word.compare_exchange(0, tag | 1, Relaxed, Scope::Block);
            seen = old;
        }
        if seen == 0 {
            counts += 1;
        } else if seen ^ tag < 3 {
            counts += 1 << (16 * (word.fetch_add(1, Relaxed, Scope::Block) & COUNT).min(3));
        }
        hashes = [hashes[1], hashes[2], hashes[3], 0];
    }
    let counts = block::reduce(counts, |a, b| a + b);
    let exactly =
        |times: u32| (counts >> (16 * times - 16) & 0xFFFF) - (counts >> (16 * times) & 0xFFFF);
    let draws = rows.min(DRAWS * block::threads() as usize) as u64;
    Repeats { draws, distinct: counts & 0xFFFF, once: exactly(1), twice: exactly(2) }
}
