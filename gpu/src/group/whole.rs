//! Aggregation with no table, for a call that has all its rows at once.
//!
//! A block takes one whole bin of sorted rows, or all the rows of a small call. No other block
//! has its keys, so it writes its cache straight to the results. If the bin has too many rows for
//! one block, or more keys than the cache, the block writes nothing, and leaves the bin to the host.

use core::ops::Range;

use bytemuck::Pod;

use super::cache::{Cache, CacheShape};
use super::gather::RUN;
use super::results::{Results, put_words};
use super::terms::{Moments, NoMoments, Terms};
use super::totals::Totals;
use crate::atomic::{Atomic, Integer, Relaxed, Scope::Device};
use crate::partition::{each_row, hash};
use crate::warp::{Lanes, lane};
use crate::{View, arch, block};

/// What all blocks of a launch on whole bins share.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct WholeBins {
    /// What the hash mixes into a key.
    pub seed: u64,
    /// The rows of each column of the results.
    pub room: usize,
    /// How many of those the host will fetch, whatever the groups. A launch of one block zeroes them.
    pub fetched: usize,
    /// The totals to keep.
    pub terms: Terms,
    /// The dimensions of a block's cache.
    pub cache: CacheShape,
    /// The number of bins.
    pub bins: u32,
    /// The most rows that a block takes.
    pub most_rows: u32,
}

// SAFETY: it holds only integers.
unsafe impl crate::Item for WholeBins {}

/// Writes the groups of `rows` to `results`, at rows that it takes from `taken`, and says whether it
/// did. Groups past the results' room are only counted. Every thread of a block of whole warps along
/// x calls it. `K` and `W` are `u32` or `u64`, and there are fewer than 2^31 rows.
///
/// # Safety
///
/// The block has the dynamic shared memory that its cache takes.
#[inline(always)]
pub unsafe fn reduce_bin<K: Integer, W: Pod, M: Moments>(
    all: WholeBins,
    (keys, values): (View<'_, K>, View<'_, W>),
    Range { start, end }: Range<u32>,
    results: Results<'_>,
    taken: Atomic<'_, u64>,
) -> bool {
    assert!(start <= end && end as usize <= keys.len() && keys.len() == values.len());
    if start == end || end - start > all.most_rows {
        return start == end;
    }
    let mut terms = all.terms;
    terms.kind = terms.kind.sized::<W>();
    let terms = terms.assuming::<M>();
    // SAFETY: the caller vouches for the memory.
    let cache = unsafe { Cache::<K>::new(all.cache, terms) };
    // The bits that follow those of the bin.
    let spread = |key: K| ((hash(key, all.seed) >> 32) as u32).wrapping_mul(all.bins);

    results.zero(all.fetched as u32);
    cache.clear();
    let (run, mut missed) = (RUN as u32, 0);
    let mut next = start + Lanes::FULL.broadcast(block::thread_index()[0] / 32) * run;
    while next < end {
        let row = |nth: usize| next + lane() + 32 * nth as u32;
        // A place past the bin repeats its last row, and counts for nothing.
        let place = |nth| row(nth).min(end - 1) as usize;
        // SAFETY: so the rows are in bounds, and nobody writes them.
        let key = |nth| unsafe { arch::read_constant(keys.as_ptr().add(place(nth))) };
        // SAFETY: as above.
        let value = |nth| unsafe { arch::read_constant(values.as_ptr().add(place(nth))) };
        let (held_keys, held_values) = (each_row!(|nth| key(nth)), each_row!(|nth| value(nth)));
        let (mut cells, misses) = cache.cells(held_keys, spread);
        if end - next < run {
            cells = each_row!(|nth| if row(nth) < end { cells[nth] } else { cache.spare_cell() });
        }
        cache.add(cells, held_values);
        missed |= misses;
        next += block::shape()[0] / 32 * run;
    }
    if cache.gives_up(missed != 0) {
        return false;
    }

    cache.drain_to_rows(
        |count| taken.fetch_add(count.into(), Relaxed, Device) as usize,
        #[inline(always)]
        |row, key, slot| {
            if row >= all.room {
                return;
            }
            arch::count("group.whole");
            let totals = match M::ID {
                NoMoments::ID => Totals::plain(
                    #[inline(always)]
                    |term| if terms.has(term) { cache.total(term, slot) } else { 0 },
                ),
                _ => cache.totals(slot),
            };
            put_words(results.keys, row, size_of::<K>(), key);
            results.set(row, terms, totals);
        },
    );
    true
}
