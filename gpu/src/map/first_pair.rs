//! The short way of a bulk lookup, for slots that hold their entries.

use super::inline::flip;
use super::probe::{Probe, mix};
use super::raw::RawMap;
use super::slot::{EMPTY, FIRST_CODE, Format};
use crate::View;

/// What a key's first pair says. At half load it settles five keys of six.
#[derive(Clone, Copy)]
pub struct FirstPair {
    /// Whether it says anything.
    pub is_settled: bool,
    /// If so, whether the key is there.
    pub is_there: bool,
    /// If so, its value.
    pub value: u64,
}

impl RawMap<'_, View<'_, u64>> {
    /// Looks for `key` in its first pair. It has no branch, so the loads of several overlap.
    #[inline(always)]
    #[track_caller]
    pub fn look_at_first_pair(self, format: Format, key: u64) -> FirstPair {
        let probe = Probe::of_hash(mix(key ^ self.table.salt), self.table.lines);
        let word = self.table.word(format, probe.index(format));
        // SAFETY: the line is below the count, which `RawMap::new` promises to fit the words.
        let pair = unsafe { View::from_raw_parts(self.table.words.as_ptr().add(word), 2) };
        let (code, [first, second]) = (!key & format.code_mask(), format.load(pair, 0));
        let slot = if first.code == code { first } else { second };
        let is_there = slot.code == code;
        // The second slot is filled only after the first. A low code belongs to the side line.
        let is_settled = (code >= FIRST_CODE) & (is_there | (second.code == EMPTY));
        FirstPair { is_settled, is_there, value: flip(format, slot.value) }
    }
}
