//! A map from ranges of addresses, some of which may overlap, to values.

use std::collections::BTreeMap;
use std::ops::Range;

/// Names one entry of a [`Ranges`], even among entries with identical ranges.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RangeId {
    start: usize,
    serial: u64,
}

/// For each entry, the end of its range and its value.
type RangeMap<T> = BTreeMap<RangeId, (usize, T)>;

/// The ranges that never overlap each other are kept apart from the rest, so that a search
/// among them can stop at the first that ends too early.
#[derive(Default)]
pub(crate) struct Ranges<T> {
    disjoint: RangeMap<T>,
    overlapping: RangeMap<T>,
    /// No range in `overlapping` is longer, which bounds how far back a search looks.
    longest: usize,
    inserted: u64,
}

impl<T> Ranges<T> {
    /// Adds a range. Of those that are added as `is_disjoint`, no two may overlap.
    pub fn insert(&mut self, range: Range<usize>, is_disjoint: bool, value: T) -> RangeId {
        self.inserted += 1;
        let id = RangeId { start: range.start, serial: self.inserted };
        if is_disjoint {
            self.disjoint.insert(id, (range.end, value));
        } else {
            self.longest = self.longest.max(range.len());
            self.overlapping.insert(id, (range.end, value));
        }
        id
    }

    pub fn remove(&mut self, id: RangeId) {
        self.disjoint.remove(&id).or_else(|| self.overlapping.remove(&id));
        if self.overlapping.is_empty() {
            self.longest = 0;
        }
    }

    /// Whether one entry holds all of `range`. An empty range may lie at either end of it.
    pub fn covers(&mut self, range: Range<usize>) -> bool {
        self.touching(range.clone()).any(|(of, _)| of.start <= range.start && range.end <= of.end)
    }

    /// The values whose ranges share an address with `range`. An empty range shares none.
    pub fn sharing(&mut self, range: Range<usize>) -> impl Iterator<Item = &mut T> {
        self.touching(range.clone()).filter_map(move |(of, value)| {
            (of.start.max(range.start) < of.end.min(range.end)).then_some(value)
        })
    }

    /// The entries that overlap `range` or abut it.
    fn touching(&mut self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, &mut T)> {
        let first = RangeId { start: range.start.saturating_sub(self.longest), serial: 0 };
        let last = RangeId { start: range.end, serial: u64::MAX };
        let reaches = move |(_, (end, _)): &(_, &mut (usize, T))| *end >= range.start;
        let disjoint = self.disjoint.range_mut(..=last).rev().take_while(reaches);
        let overlapping = self.overlapping.range_mut(first..=last).filter(reaches);
        disjoint.chain(overlapping).map(|(id, (end, value))| (id.start..*end, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Among entries that abut, nest, straddle, repeat and are empty, while they are removed.
    #[test]
    fn every_search_agrees_with_a_scan() {
        let all = [2..4, 4..8, 10..11, 3..6, 3..6, 0..12, 4..4, 5..6, 8..10, 13..13];
        for first_removed in 0..all.len() {
            let mut ranges = Ranges::default();
            let mut live = Vec::from_iter(
                (0..all.len())
                    .map(|index| (index, ranges.insert(all[index].clone(), index < 3, index))),
            );
            while !live.is_empty() {
                for range in (0..15).flat_map(|start| (start..15).map(move |end| start..end)) {
                    let scan = || live.iter().map(|&(index, _)| (index, &all[index]));
                    let sharing = scan().filter(|(_, of)| range.clone().any(|at| of.contains(&at)));
                    let mut found = Vec::from_iter(ranges.sharing(range.clone()).map(|it| *it));
                    found.sort_unstable();
                    assert_eq!(found, Vec::from_iter(sharing.map(|it| it.0)), "{range:?}");
                    let covers =
                        scan().any(|(_, of)| of.start <= range.start && range.end <= of.end);
                    assert_eq!(ranges.covers(range.clone()), covers, "{range:?}");
                }
                ranges.remove(live.remove(first_removed % live.len()).1);
            }
        }
    }
}
