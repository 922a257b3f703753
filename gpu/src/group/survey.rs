//! Finds from a sample whether rows can be gathered as they lie, though their keys are many.

use crate::map::survey::repeats;
use crate::partition::hash;
use crate::{Shared, block};

/// The least mean streak of equal keys that pays.
pub const LEAST_STREAK: u32 = 10;

/// The verdict on rows of which most have one of a few hot keys.
pub(super) const SKEWED: u32 = u32::MAX;

/// What a survey has found.
#[derive(Clone, Copy)]
pub struct Sample {
    /// The mean streak of equal keys if that is long, or `u32::MAX` if a cache would take most
    /// rows, or else zero.
    pub verdict: u32,
    /// The number of groups, if the sample has met nearly all of them, or else zero.
    pub groups: u32,
}

/// Samples the rows, for a cache of `slots` slots. Every thread of one block calls it, with shared
/// `words` to count a sample in, and there are at least two rows.
#[inline(always)]
pub fn survey(
    words: Shared<u32>,
    rows: usize,
    slots: u32,
    key: impl Fn(usize) -> u64 + Copy,
) -> Sample {
    let (streak, sample) = (streak(rows, key), repeats(words, rows, key));
    // The share of the draws whose keys came once is about that of the rows that a cache of
    // the sample's keys would miss.
    let is_skewed = 10 * sample.once < 3 * sample.draws && 2 * sample.distinct < slots.into();
    let verdict = match streak {
        LEAST_STREAK.. => streak,
        _ if is_skewed => SKEWED,
        _ => 0,
    };
    // A long tail of rare keys shows as more that came once than twice.
    let is_complete = 16 * sample.once < sample.draws && sample.once <= sample.twice;
    Sample { verdict, groups: if is_complete { (sample.distinct + sample.once) as u32 } else { 0 } }
}

/// The mean number of rows from one change of key to the next, up to 1,024, from
/// a sample.
#[inline(always)]
fn streak(rows: usize, key: impl Fn(usize) -> u64) -> u32 {
    const DRAWS: u32 = 4;
    let is_change = |draw: u32| {
        let draw = hash(DRAWS * block::rank() + draw, 1);
        let row = ((u128::from(draw) * (rows - 1) as u128) >> 64) as usize;
        u32::from(key(row) != key(row + 1))
    };
    let changes = block::reduce((0..DRAWS).map(is_change).sum(), |a: u32, b| a + b);
    DRAWS * block::threads() / (changes + DRAWS)
}
