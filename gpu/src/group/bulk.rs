//! The bulk calls on an aggregator. Blocks are whole warps along x.

use bytemuck::Pod;

pub use super::cache::CacheShape;
use super::claim::Pace;
pub use super::column::{Keys, ValueColumn, ValueColumnWith};
pub use super::direct::DirectBatch;
pub use super::gather::{RUN, gather};
pub use super::survey::{LEAST_STREAK, survey};
use super::terms::Term;
pub use super::terms::{FloatMoments, IntegerMoments, Kind, Moments, NoMoments, Terms};
pub use super::totals::Totals;
use crate::atomic::{Atomic, Relaxed, Scope};
use crate::kernel::Region;
use crate::{AtomicView, KernelArg, Output, block, grid};

impl Keys<'_> {
    /// Numbers the groups that have no number yet. `numbered` counts those that have.
    #[inline(always)]
    pub fn number_groups(self, numbered: AtomicView<'_, u64>) {
        let (me, threads) = (block::rank() as usize, block::threads() as usize);
        let mut first = grid::block_rank() * threads;
        while first < self.indices() {
            let index = first + me;
            let is_new = index < self.indices()
                && self.key_at(index).is_some()
                && self.number(index).load(Relaxed, Scope::Device) == 0;
            let scan = block::scan(u32::from(is_new), |a, b| a + b);
            if scan.total != 0 {
                let take = || numbered.at(0).fetch_add(scan.total.into(), Relaxed, Scope::Device);
                let before = block::reduce(if me == 0 { take() } else { 0 }, |a, b| a | b);
                if is_new {
                    let number = before + u64::from(scan.inclusive);
                    self.number(index).store(number, Relaxed, Scope::Device);
                }
            }
            first += grid::threads();
        }
    }

    /// `None` if `key` is not there, else its group's number, if it has one yet.
    #[inline(always)]
    pub fn number_of(self, key: u64) -> Option<Option<u64>> {
        Some(self.number(self.find(key)?).load(Relaxed, Scope::Device).checked_sub(1))
    }
}

/// Where one value column's results go, with 4-byte words for types that vary in size.
/// Each is empty if it is not wanted.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(missing_docs, reason = "each field is named after its measure")]
pub struct Results<'a> {
    pub keys: Output<'a, u32>,
    pub count: Output<'a, u64>,
    pub sum: Output<'a, u64>,
    pub sum_sq: Output<'a, u64>,
    pub min: Output<'a, u32>,
    pub max: Output<'a, u32>,
    pub mean: Output<'a, f64>,
    pub variance: Output<'a, f64>,
}

// SAFETY: it is `repr(C)`, and every field reports its memory.
unsafe impl KernelArg for Results<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        [self.keys, self.min, self.max].iter().for_each(|output| output.regions(visit));
        [self.count, self.sum, self.sum_sq].iter().for_each(|output| output.regions(visit));
        [self.mean, self.variance].iter().for_each(|output| output.regions(visit));
    }
}

impl ValueColumn<'_> {
    /// Copies each group, with its number and this column's totals, into a larger table.
    #[inline(always)]
    pub fn copy_to(self, larger: Self) {
        let (from, to) = (self.keys, larger.keys);
        for index in grid::indices(from.indices().next_multiple_of(32)) {
            let key = if index < from.indices() { from.key_at(index) } else { None };
            let Some(new) = to.claim_together(key, Pace::Thrifty) else { continue };
            let copy = |from: Atomic<'_, u64>, to: Atomic<'_, u64>| {
                to.store(from.load(Relaxed, Scope::Device), Relaxed, Scope::Device);
            };
            copy(from.number(index), to.number(new));
            for place in 0..self.terms.count() {
                let words = (self.word_at(place, index), larger.word_at(place, new));
                copy(from.arrays.at(words.0), to.arrays.at(words.1));
            }
        }
    }

    /// Writes each group's key to the row of its number, if that is below `room`, and calls
    /// `export` with the slot and the row. All groups have a number.
    #[inline(always)]
    fn each_group(
        self,
        keys: Output<'_, u32>,
        key_bytes: usize,
        room: usize,
        export: impl Fn(usize, usize),
    ) {
        for index in grid::indices(self.keys.indices()) {
            let Some(key) = self.keys.key_at(index) else { continue };
            let row = self.keys.number(index).load(Relaxed, Scope::Device).wrapping_sub(1) as usize;
            if row < room {
                put_words(keys, row, key_bytes, key);
                export(index, row);
            }
        }
    }

    /// Writes each group's results to the row of its number, if that is below `room`.
    #[inline(always)]
    pub fn export(self, results: Results<'_>, key_bytes: usize, room: usize) {
        let kind = self.terms.kind;
        self.each_group(
            results.keys,
            key_bytes,
            room,
            #[inline(always)]
            |index, row| {
                let totals = self.totals(index);
                put(results.count, row, || totals.count);
                put(results.sum, row, || totals.sum);
                put(results.sum_sq, row, || totals.sum_sq);
                put_words(results.min, row, kind.bytes(), kind.extreme(Term::Min, totals.min));
                put_words(results.max, row, kind.bytes(), kind.extreme(Term::Max, totals.max));
                put(results.mean, row, || totals.mean(kind));
                if self.terms.has_moments() {
                    put(results.variance, row, || totals.variance(kind));
                }
            },
        );
    }

    /// Writes each group's key and all its totals to the row of its number.
    #[inline(always)]
    pub fn export_totals(self, keys: Output<'_, u32>, key_bytes: usize, to: Output<'_, Totals>) {
        self.each_group(keys, key_bytes, to.len(), |index, row| {
            put(to, row, || self.totals(index));
        });
    }
}

#[inline(always)]
fn put_words(output: Output<'_, u32>, row: usize, bytes: usize, bits: u64) {
    if bytes == 4 {
        put(output, row, || bits as u32);
    } else {
        put(output, 2 * row, || bits as u32);
        put(output, 2 * row + 1, || (bits >> 32) as u32);
    }
}

#[inline(always)]
fn put<T: Pod>(output: Output<'_, T>, index: usize, value: impl FnOnce() -> T) {
    if !output.is_empty() {
        // SAFETY: no two groups have the same number.
        unsafe { output.write(index, value()) };
    }
}
