//! Guesses from a sample whether sorting a batch by hash would be wasted.

use super::probe::{mix, scale};
use super::{Bitwise, BlockMap};
use crate::sync::WatchdogView;
use crate::{Shared, block};

/// The keys that each thread draws.
const DRAWS: usize = 4;

/// Whether most of `rows` rows have one of about `few` keys, or fewer. Their slots
/// then stay in the cache by themselves.
///
/// Every thread of the block calls it, and `words` has more than `DRAWS` slots for
/// each. The estimate is Chao's, from the keys that the sample has once and twice.
#[inline(always)]
pub fn has_few_keys(
    words: Shared<u64>,
    watchdog: WatchdogView<'_>,
    rows: usize,
    key: impl Fn(usize) -> u64,
    few: u64,
) -> bool {
    // Each key that is drawn leaves one entry: its hash, and how often it came before.
    let drawn = BlockMap::<u64, ()>::new(words, Bitwise, 0, watchdog);
    let stride = (rows / (DRAWS * block::threads() as usize)).max(1);
    let first = DRAWS * block::rank() as usize;
    let draw = |nth: usize| {
        let row = (first + nth) * stride + scale(mix((first + nth) as u64), stride);
        mix(key(row.min(rows - 1))) << 2
    };
    let mut hashes: [_; DRAWS] = [draw(0), draw(1), draw(2), draw(3)];
    // The keys that came at least once, twice and three times, in 16 bits each.
    let mut counts = 0u64;
    for _ in first..rows.min(first + DRAWS) {
        let mut times = 0;
        while times < 3 && drawn.insert(hashes[0] | times, ()) == Ok(false) {
            times += 1;
        }
        counts += 1 << (16 * times);
        hashes = [hashes[1], hashes[2], hashes[3], 0];
    }
    let counts = block::reduce(counts, |a, b| a + b);
    let exactly =
        |times: u32| (counts >> (16 * times - 16) & 0xFFFF) - (counts >> (16 * times) & 0xFFFF);
    let (once, twice) = (exactly(1), exactly(2));
    once * once < (2 * twice + 1) * few
}
