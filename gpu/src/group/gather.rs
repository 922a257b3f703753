//! Aggregation through shared memory.
//!
//! Each block takes an equal span of the rows, whatever the skew. It gathers them
//! in its cache, and passes those that do not fit on to the table. If the rows are
//! sorted into bins, it starts afresh with each bin, so few keys meet in the cache,
//! and they all go to one slice of the table. If equal keys come in streaks, it needs
//! no bins, and starts afresh when the cache should be a third full. Nor does it if most
//! rows have a few hot keys, for those come early and so get their slots.

use bytemuck::Pod;

use super::cache::{Cache, CacheShape};
use super::claim::Pace;
use super::column::ValueColumnWith;
use super::lanes::deal;
use super::survey::SKEWED;
use super::terms::{FloatMoments, Moments, NoMoments};
use crate::atomic::Integer;
use crate::item::to_bits;
use crate::partition::{ROWS, across_block, bin, each_row, hash};
use crate::warp::{Lanes, lane};
use crate::{View, arch, block, grid};

/// The rows that a warp takes at a time. A run that crosses into the next bin only
/// puts a few of that bin's keys into the cache.
pub const RUN: usize = 32 * ROWS;

/// Counts each value under its key, and returns this thread's share of the rows
/// that the table refused.
///
/// `offsets` is empty, or bounds the bins of partitioned rows. `verdict` is zero, or
/// what the survey found. `K` and `W` are `u32`
/// or `u64`, and there are from [`RUN`] to 2^31 rows. Blocks are whole warps along x.
///
/// # Safety
///
/// The block has the dynamic shared memory that `shape` takes.
#[inline(always)]
pub unsafe fn gather<K: Integer, W: Pod, M: Moments>(
    column: ValueColumnWith<'_, M>,
    keys: View<'_, K>,
    values: View<'_, W>,
    offsets: View<'_, u32>,
    verdict: u32,
    mut shape: CacheShape,
) -> u32 {
    assert!(keys.len() >= RUN && keys.len() == values.len());
    let column = column.sized::<W>().get();
    let streak = if verdict == SKEWED { 0 } else { verdict };
    if verdict == SKEWED {
        arch::count("group.skewed");
        // The cache fills up, and then each row that misses holds its warp up for a whole probe.
        shape.probes = shape.probes.min(3);
    }
    // SAFETY: the caller vouches for the memory.
    let cache = unsafe { Cache::<K>::new(shape, column.terms) };
    let (seed, bins) = (column.keys.seed(), (offsets.len() as u32).max(2) - 1);
    // The bits that follow those of the bin, so the cache is in the table's order.
    let spread = |key: K| ((hash(key, seed) >> 32) as u32).wrapping_mul(bins);

    let (rows, run) = (keys.len() as u32, RUN as u32);
    let span = rows.div_ceil(grid::shape()[0]).next_multiple_of(run);
    let first = grid::block_index()[0] * span;
    let (mut start, last) = (first, rows.min(first + span));
    // Other blocks share at most the bins of the rows just outside its span. The launch has the
    // table to itself, so the keys of the bins in between are this block's alone.
    let bin_of_row = |row: u32| bin(hash(keys.get(row as usize), seed), bins);
    let own_bins = match offsets.is_empty() || first >= last {
        true => 0..0,
        false if first == 0 && last == rows => 0..bins,
        false if first == 0 => 0..bin_of_row(last),
        false if last == rows => bin_of_row(first - 1) + 1..bins,
        false => bin_of_row(first - 1) + 1..bin_of_row(last),
    };
    let mut is_full = false;
    while start < last {
        let mut end = last;
        if streak != 0 {
            arch::count("group.streaks");
            end = last.min(start + (streak * (shape.slots / 3 + 1)).next_multiple_of(run));
        } else if !offsets.is_empty() {
            end = offsets
                .get(bin_of_row(start) as usize + 1)
                .max(start + 1)
                .next_multiple_of(run)
                .min(last);
        }
        cache.clear();
        let (mut next, step) = (
            start + Lanes::FULL.broadcast(block::thread_index()[0] / 32) * run,
            block::shape()[0] / 32 * run,
        );
        // The last run moves back to lie within the columns.
        let first_of = |next: u32| next.min(rows - run);
        // SAFETY: so the rows are in bounds, and nobody writes them.
        let key = |row: usize| unsafe { arch::read_constant(keys.as_ptr().add(row)) };
        // SAFETY: as above.
        let value = |row: usize| unsafe { arch::read_constant(values.as_ptr().add(row)) };
        // The rows go in stretches, after each of which a crowded cache ends the round early.
        let (round_end, is_stretched) = (end, M::ID == FloatMoments::ID);
        if is_stretched {
            end = round_end.min(start + cache.stretch());
        }
        loop {
            while next < end {
                // The hot loop holds no code for the table, which would make it spill registers.
                let missed = loop {
                    let row = first_of(next) + lane();
                    let held_keys = each_row!(|nth| key(row as usize + 32 * nth));
                    let held_values = each_row!(|nth| value(row as usize + 32 * nth));
                    let (mut cells, mut missed) = cache.cells(held_keys, spread);
                    if next > rows - run {
                        let (repeated, spare) =
                            (next.saturating_sub(row).div_ceil(32), cache.spare_cell());
                        cells = each_row!(|nth| if (nth as u32) < repeated {
                            spare
                        } else {
                            cells[nth]
                        });
                        missed &= u32::MAX << repeated;
                    }
                    cache.add(cells, held_values);
                    next += step;
                    if Lanes::FULL.any(missed != 0) | (next >= end) {
                        break missed;
                    }
                };
                if !Lanes::FULL.any(missed != 0) {
                    break;
                }
                // Hidden from the compiler, which would keep it at hand all through the hot loop.
                let first = first_of(arch::rolled(next) - step);
                deal::<{ ROWS as u32 }>(
                    missed,
                    #[inline(always)]
                    |dealt| {
                        let row = dealt.map(|(lane, nth)| (first + lane + 32 * nth) as usize);
                        let (key, value) =
                            row.map(|row| (to_bits(key(row)), to_bits(value(row)))).unzip();
                        match (column.keys.claim_together(key, Pace::Thrifty), value) {
                            (Some(index), Some(value)) => {
                                arch::count("group.missed");
                                column.add(index, value);
                            }
                            _ => is_full |= key.is_some(),
                        }
                    },
                );
            }
            if !is_stretched || end == round_end || cache.is_crowded() {
                break;
            }
            end = round_end.min(end + cache.stretch());
        }
        start = end;
        cache.drain(|key, slot| {
            let Some((index, is_new)) = column.keys.claim_noting_new(key, Pace::Thrifty) else {
                is_full |= key.is_some();
                return;
            };
            // With a row for each few slots, the warp's next keys lie just behind these.
            if !offsets.is_empty() && 4 * keys.len() >= column.keys.indices() {
                column.prefetch(index + 80);
            }
            let is_blank = is_new && own_bins.contains(&bin(hash(key.unwrap_or(0), seed), bins));
            if M::ID == NoMoments::ID {
                return column.update_or_set(
                    Some(index),
                    is_blank,
                    #[inline(always)]
                    |term| cache.total(term, slot),
                );
            }
            let totals = cache.totals(slot);
            if M::ID == FloatMoments::ID && is_blank && totals.count != 0 {
                // SAFETY: no other block has the key, and this one has barriers around its drain.
                unsafe { column.set_floats(index, totals) };
            } else {
                column.merge_moments(index, totals);
            }
        });
    }

    // A full table stays full, so it has refused just the keys that are not there.
    let mut refused = 0;
    if cache.any(is_full) {
        across_block(last - first, |row| {
            let key = to_bits(keys.get(first as usize + row));
            refused += u32::from(column.keys.find(key).is_none());
        });
    }
    refused
}
