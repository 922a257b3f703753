//! Totals of value columns of any type, for groups that have dense ids.
//!
//! A *tally* is one word for each group, which starts as zero. Each row contributes a *term* to its
//! group's word, and a null contributes zero.

mod results;
mod terms;

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::warp::{Lanes, lane};
use interwarp_gpu::{AtomicView, KernelArg, Output, View, grid, kernel};

pub use self::results::*;
pub use self::terms::*;
use crate::column::{InputColumn, OutputColumn};
use crate::key_column::{KeyColumn, rows_by_warp};

/// The id under which an aggregator gets the rows that are null.
pub const NO_GROUP: u32 = u32::MAX;

/// One or two tallies, whose words lie side by side for each group.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Tallies<'a> {
    /// The words.
    pub words: AtomicView<'a, u64>,
    /// How many tallies there are.
    pub width: usize,
}

impl Tallies<'_> {
    #[inline(always)]
    fn add(self, id: u32, place: usize, op: Op, word: u64) {
        let (index, len) = (id as usize * self.width + place, self.words.len());
        // SAFETY: they are the same words.
        let floats = unsafe { AtomicView::from_raw_parts(self.words.as_ptr().cast::<f64>(), len) };
        match op {
            _ if word == 0 => {}
            Op::Add => _ = self.words.at(index).fetch_add(word, Relaxed, Device),
            Op::AddFloat => _ = floats.at(index).fetch_add(f64::from_bits(word), Relaxed, Device),
            Op::Max => _ = self.words.at(index).fetch_max(word, Relaxed, Device),
        }
    }
}

/// Adds each row's terms with atomics. Two lanes add those of one row, which then cost one access.
#[kernel]
pub fn tally_rows(ids: View<'_, u32>, first: Terms<'_>, second: Terms<'_>, tallies: Tallies<'_>) {
    for row in rows_by_warp(ids.len()) {
        let id = if row < ids.len() { ids.get(row) } else { 0 };
        let word = first.of(row, id);
        if tallies.width == 1 {
            tallies.add(id, 0, first.op, word);
            continue;
        }
        // Each pair of lanes takes the row of its even lane, and then that of its odd one.
        let (other, is_odd) = (second.of(row, id), lane() % 2 == 1);
        let (own, given) = if is_odd { (other, word) } else { (word, other) };
        let (their_id, theirs) =
            (Lanes::FULL.shuffle_xor(id, 1), Lanes::FULL.shuffle_xor(given, 1));
        let (place, op) = (usize::from(is_odd), if is_odd { second.op } else { first.op });
        let (even, odd) =
            if is_odd { ((their_id, theirs), (id, own)) } else { ((id, own), (their_id, theirs)) };
        tallies.add(even.0, place, op, even.1);
        tallies.add(odd.0, place, op, odd.1);
    }
}

/// Writes each row's term.
#[kernel]
pub fn tally_spell(ids: View<'_, u32>, terms: Terms<'_>, out: OutputColumn<'_>) {
    for row in grid::indices(ids.len()) {
        let id = if terms.references.size() == 0 { 0 } else { ids.get(row) };
        // SAFETY: the row is this thread's alone.
        unsafe { out.write_bits(row, terms.of(row, id)) };
    }
}

/// Adds the `totals` of some groups to the tally at `place`.
#[kernel]
pub fn tally_merge(
    ids: View<'_, u32>,
    totals: InputColumn<'_>,
    op: Op,
    place: usize,
    tallies: Tallies<'_>,
) {
    grid::indices(ids.len()).for_each(|row| tallies.add(ids.get(row), place, op, totals.bits(row)));
}

/// Prepares rows for an aggregator. `values` gets them widened, and `groups` the `ids` with
/// [`NO_GROUP`] for each null. Either may be empty.
#[kernel]
pub fn tally_widen(
    ids: View<'_, u32>,
    column: KeyColumn<'_>,
    values: OutputColumn<'_>,
    groups: Output<'_, u32>,
) {
    for row in grid::indices(ids.len()) {
        let value = column.value(row);
        // SAFETY: the row is this thread's alone.
        unsafe {
            if values.rows() != 0 {
                values.write_bits(row, value.map_or(0, |value| widened(column, value)));
            }
            if !groups.is_empty() {
                groups.write(row, if value.is_some() { ids.get(row) } else { NO_GROUP });
            }
        }
    }
}
