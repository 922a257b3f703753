//! How a tile learns how many keys with each digit lie in the tiles before it.
//!
//! It is the look-back of [a scan](crate::scan), which each thread makes for its own digit. A record
//! is one word: a stamp above a count. The stamp names the pass, so all passes share the records.

use super::{DIGITS, Ledger};
use crate::arch;
use crate::atomic::{Atomic, Relaxed, Scope::Device};
use crate::unroll::unrolled;

/// The tiles that a thread looks at in one trip to memory.
const WINDOW: usize = 4;
const COUNT_BITS: u32 = 56;

/// One digit's records in one pass.
#[derive(Clone, Copy)]
pub(super) struct Records<'a> {
    ledger: Ledger<'a>,
    digit: usize,
    /// The stamp of a tile's own count. One more is that of the count of all tiles up to its end.
    /// Earlier passes have left lower stamps.
    stamp: u32,
}

impl<'a> Records<'a> {
    #[inline(always)]
    pub fn new(ledger: Ledger<'a>, pass: u32, digit: u32) -> Self {
        Self { ledger, digit: digit as usize, stamp: 2 * pass + 1 }
    }

    #[inline(always)]
    #[track_caller]
    fn of(self, tile: u32) -> Atomic<'a, u64> {
        // SAFETY: the ledger has records for each tile, as `Pass::run` asks.
        unsafe {
            self.ledger.words.at_unchecked(Ledger::RECORDS + tile as usize * DIGITS + self.digit)
        }
    }

    /// Publishes the tile's own count.
    #[inline(always)]
    #[track_caller]
    pub fn publish(self, tile: u32, count: u32) {
        self.of(tile).store(
            u64::from(self.stamp) << COUNT_BITS | u64::from(count),
            Relaxed,
            Device,
        );
    }

    /// Returns the count of all earlier tiles, and publishes that with the tile's own `count` added.
    /// `count_in` counts the digit in a tile that stays silent.
    #[inline(always)]
    #[track_caller]
    pub fn count_before(self, tile: u32, count: u32, count_in: impl Fn(u32) -> u32) -> u64 {
        // `sum` covers the tiles from `end` to this one. Its top bits collect the stamps.
        let (mut sum, mut end, mut polls) = (0u64, tile, 0);
        while end != 0 {
            // With no patience at all, the nearest tile counts as silent.
            let (mut seen, mut goes_on) =
                ([0; WINDOW], (self.ledger.patience != 0) | (end != tile));
            unrolled(
                WINDOW,
                #[inline(always)]
                |nth| {
                    seen[nth] = self.of(end.saturating_sub(1 + nth as u32)).load(Relaxed, Device);
                },
            );
            polls += 1;
            unrolled(
                WINDOW,
                #[inline(always)]
                |nth| {
                    let stamp = (seen[nth] >> COUNT_BITS) as u32;
                    goes_on &= (end != 0) & (stamp >= self.stamp);
                    if goes_on {
                        (sum, polls) = (sum.wrapping_add(seen[nth]), 0);
                        end = if stamp == self.stamp { end - 1 } else { 0 };
                    }
                },
            );
            if polls > self.ledger.patience {
                arch::count("sort.late_tile");
                (end, polls) = (end - 1, 0);
                sum = sum.wrapping_add(count_in(end).into());
            }
        }
        let before = sum & ((1 << COUNT_BITS) - 1);
        let prefix = u64::from(self.stamp + 1) << COUNT_BITS | (before + u64::from(count));
        self.of(tile).store(prefix, Relaxed, Device);
        before
    }
}
