//! Adds rows to their tallies with an atomic for each.

use interwarp_gpu::warp::{Lanes, lane};
use interwarp_gpu::{KernelArg, View, grid, kernel};

use super::slices::{scale, slices};
use super::values::{BATCH_ROWS, Batch, RUN_ROWS, Values};
use super::{Tally, Words};

/// One tally, and the column that it takes.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Feed<'a> {
    /// The column.
    pub values: Values<'a>,
    /// The tally.
    pub tally: Tally,
    /// Its term's reference, if that has one.
    pub reference: Tally,
}

impl Feed<'_> {
    #[inline(always)]
    fn terms(self, batch: Batch, words: Words<'_>) -> [u64; BATCH_ROWS] {
        let Self { values, tally, reference } = self;
        if !reference.is_kept() {
            return values.plain_terms(tally.term, batch);
        }
        let references = each!(|nth| words.get(reference, batch.ids[nth]));
        let Some(depth) = tally.term.depth() else {
            return values.referring_terms(tally.term, batch, references);
        };
        let scales = each!(|nth| scale(references[nth] as u32, values.slice_bits));
        let [top, middle, bottom] = slices(batch.bits, scales, values.slice_bits);
        each!(|nth| match depth {
            0 => top[nth],
            1 => middle[nth],
            _ => bottom[nth],
        })
    }
}

/// Feeds one tally, or two whose words lie side by side and take their terms alike. The grid has a
/// thread for each [`BATCH_ROWS`], in whole warps.
#[kernel]
pub fn tally_direct(ids: View<'_, u32>, first: Feed<'_>, second: Feed<'_>, words: Words<'_>) {
    first.values.check(ids);
    second.values.check(ids);
    let run = (grid::rank() / 32) as u32 * RUN_ROWS;
    // SAFETY: the checks above cover the rows.
    let load = |feed: Feed<'_>| unsafe { feed.values.load(ids, run, [0, ids.len() as u32]) };
    let (batch, op) = (load(first), first.tally.term.op(first.values.kind));
    if !second.tally.is_kept() {
        let terms = first.terms(batch, words);
        each!(|nth| words.add(first.tally, batch.ids[nth], op, terms[nth]));
        return;
    }
    let other = Batch { ids: batch.ids, ..load(second) };
    let (firsts, seconds) = (first.terms(batch, words), second.terms(other, words));
    // Each pair of lanes adds both terms of its even lane's row, and then those of the other. So
    // the two cost one access.
    let is_odd = lane() % 2 == 1;
    let tally = Tally { start: first.tally.start + usize::from(is_odd), ..first.tally };
    each!(|nth| {
        let (id, terms) = (batch.ids[nth], (firsts[nth], seconds[nth]));
        let (own, given) = if is_odd { (terms.1, terms.0) } else { terms };
        let theirs = (Lanes::FULL.shuffle_xor(id, 1), Lanes::FULL.shuffle_xor(given, 1));
        let (even, odd) = if is_odd { (theirs, (id, own)) } else { ((id, own), theirs) };
        words.add(tally, even.0, op, even.1);
        words.add(tally, odd.0, op, odd.1);
    });
}
