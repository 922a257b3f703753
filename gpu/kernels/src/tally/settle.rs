//! Brings references up to date between the stages of a piece, and with them the words that depend on them.
//!
//! Each kernel visits the groups with these `ids`, or all if there are none. Several threads may thus
//! meet one group. They work out the same reference, and the first to swap it in does the rest.

use interwarp_gpu::{Item, View, grid, kernel};

use super::slices::level;
use super::{Tally, Words};
use crate::key_column::Kind;

#[inline(always)]
fn groups(ids: View<'_, u32>, words: Words<'_>) -> impl Iterator<Item = u32> {
    grid::indices(if ids.is_empty() { words.groups } else { ids.len() })
        .map(move |index| if ids.is_empty() { index as u32 } else { ids.get(index) })
}

/// Forgets the `row` of each `extreme` that has changed.
#[kernel]
pub fn tally_settle_extreme(
    ids: View<'_, u32>,
    words: Words<'_>,
    extreme: Tally,
    settled: Tally,
    row: Tally,
) {
    for id in groups(ids, words) {
        let now = words.get(extreme, id);
        if words.swap(settled, id, now) != now {
            words.set(row, id, 0);
        }
    }
}

/// The tallies of a reproducible sum.
#[derive(Clone, Copy, Item)]
#[repr(C)]
pub struct Sliced {
    /// The greatest exponent.
    pub exponent: Tally,
    /// The level.
    pub level: Tally,
    /// The slices, from the top down.
    pub slices: [Tally; 3],
    /// Their width.
    pub width: u32,
}

/// Raises each level to suit its exponent, and moves the sums of the slices down by as much.
#[kernel]
pub fn tally_settle_level(ids: View<'_, u32>, words: Words<'_>, sum: Sliced) {
    let [top, middle, bottom] = sum.slices;
    for id in groups(ids, words) {
        let now = level(words.get(sum.exponent, id) as u32, sum.width).into();
        let (first, second) = match now - words.swap(sum.level, id, now) {
            0 => continue,
            1 => (words.get(top, id), words.get(middle, id)),
            2 => (0, words.get(top, id)),
            _ => (0, 0),
        };
        words.set(top, id, 0);
        words.set(middle, id, first);
        words.set(bottom, id, second);
    }
}

/// The tallies of a variance.
///
/// Squared differences from a number that is far from the mean would cancel in the end. So a new
/// group's centre is first one of its values. The offsets from that give the mean, and the centre
/// moves to the nearest number before any of the piece's offsets is squared. No value is nearer to
/// the mean than that, so at most half of the sum of squares cancels.
#[derive(Clone, Copy, Item)]
#[repr(C)]
#[allow(missing_docs, reason = "each field is named after its term")]
pub struct Spread {
    pub count: Tally,
    pub max: Tally,
    pub centre: Tally,
    pub offsets: Tally,
    pub squared_offsets: Tally,
    pub settled_count: Tally,
    pub settled_offsets: Tally,
    pub kind: Kind,
}

/// Centres each group that had no value before this piece on its greatest.
#[kernel]
pub fn tally_settle_pivot(ids: View<'_, u32>, words: Words<'_>, spread: Spread) {
    for id in groups(ids, words).filter(|&id| words.get(spread.settled_count, id) == 0) {
        words.set(spread.centre, id, spread.kind.scored(words.get(spread.max, id)));
    }
}

/// Moves each centre to its group's mean. The offsets include the piece, and their squares do not yet.
#[kernel]
pub fn tally_settle_centre(ids: View<'_, u32>, words: Words<'_>, spread: Spread) {
    for id in groups(ids, words) {
        let count = words.get(spread.count, id);
        let earlier = words.swap(spread.settled_count, id, count);
        if earlier == count {
            continue;
        }
        let (old, offsets) = (words.get(spread.centre, id), words.float(spread.offsets, id));
        let centre = spread.kind.moved(old, offsets / count as f64);
        let step = spread.kind.difference(centre, old);
        let offsets = (offsets - count as f64 * step).to_bits();
        let earlier_offsets = f64::from_bits(words.swap(spread.settled_offsets, id, offsets));
        let growth = step * (earlier as f64 * step - 2.0 * earlier_offsets);
        let squares = words.float(spread.squared_offsets, id) + growth;
        words.set(spread.centre, id, centre);
        words.set(spread.offsets, id, offsets);
        words.set(spread.squared_offsets, id, squares.to_bits());
    }
}
