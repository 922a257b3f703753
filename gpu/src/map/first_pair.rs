//! A shortcut for bulk lookups: a look at a key's first pair of slots, with no branch.
//!
//! A lane's loads for several keys then overlap, where the general search would make them one
//! after another.
//!
//! It pays for batches whose slots are in the cache. In the map's sweep on an H100, lookups of
//! 1 to 128 million Zipf or equal keys run 1.2 to 1.4 times as fast as by the general search.
//! Those of 1 to 32 million distinct keys lose 3 to 8%.

use super::raw::RawMap;
use super::slot::Format;
use crate::View;

/// What a key's first pair of slots says. At half load it settles five keys of six.
#[derive(Clone, Copy)]
pub struct FirstPair {
    /// Whether the pair answers the lookup. If not, the other fields mean nothing.
    pub is_settled: bool,
    /// Whether the key is in the table.
    pub is_there: bool,
    /// The key's value, if it is there.
    pub value: u64,
}

impl RawMap<'_, View<'_, u64>> {
    /// Looks for `key` in its first pair of slots, which hold their entries.
    #[inline(always)]
    #[track_caller]
    pub fn look_at_first_pair(self, format: Format, key: u64) -> FirstPair {
        let probe = self.table.plain_probe(format, key);
        let word = self.table.word(format, probe.index(format));
        // SAFETY: the line is below the count, which `RawMap::new` promises to fit the words.
        let pair = unsafe { View::from_raw_parts(self.table.words.as_ptr().add(word), 2) };
        let [first, second] = format.load(pair, 0);
        let slot = if first.holds(probe.code) { first } else { second };
        let is_there = slot.holds(probe.code);
        // The second slot is filled only after the first.
        let is_settled = probe.is_plain() & (is_there | second.is_empty());
        FirstPair { is_settled, is_there, value: format.flip_value(slot.value) }
    }
}
