//! The bulk calls on an aggregator. Blocks are whole warps along x.

pub use super::cache::CacheShape;
use super::claim::Pace;
pub use super::column::{Keys, ValueColumn, ValueColumnWith};
pub use super::direct::DirectBatch;
pub use super::gather::{RUN, gather};
pub use super::lanes::combine_at;
pub use super::results::Results;
use super::results::{put, put_words};
pub use super::survey::{LEAST_STREAK, Sample, survey};
pub use super::terms::{FloatMoments, IntegerMoments, Kind, Moments, NoMoments, Terms};
pub use super::totals::Totals;
pub use super::whole::{WholeBins, reduce_bin};
use crate::atomic::{Atomic, Relaxed, Scope};
use crate::map::order::SlotOrder;
use crate::partition::hash;
use crate::{AtomicView, Output, block, grid};

impl Keys<'_> {
    /// Numbers the groups that have no number yet, in about this `order`. `numbered` counts those
    /// that have.
    #[inline(always)]
    pub fn number_groups(self, order: SlotOrder, numbered: AtomicView<'_, u64>) {
        let (me, threads) = (block::rank() as usize, block::threads() as usize);
        let mut first = grid::block_rank() * threads;
        while first < order.places() {
            let index = order.index(first + me);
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

    /// The hash of `key`, if that is not there.
    #[inline(always)]
    pub fn hash_if_absent(self, key: u64) -> Option<u64> {
        self.find(key).is_none().then(|| hash(key, self.seed()))
    }

    /// `None` if `key` is not there, else its group's number, if it has one yet.
    #[inline(always)]
    pub fn number_of(self, key: u64) -> Option<Option<u64>> {
        Some(self.number(self.find(key)?).load(Relaxed, Scope::Device).checked_sub(1))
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
    /// `export` with the slot and the row. All groups have a number. Most have got it in this
    /// `order`, which then keeps the writes side by side.
    #[inline(always)]
    fn each_group(
        self,
        order: SlotOrder,
        keys: Output<'_, u32>,
        key_bytes: usize,
        room: usize,
        export: impl Fn(usize, usize),
    ) {
        for index in grid::indices(order.places()).map(|place| order.index(place)) {
            let key = if index < self.keys.indices() { self.keys.key_at(index) } else { None };
            let Some(key) = key else { continue };
            let row = self.keys.number(index).load(Relaxed, Scope::Device).wrapping_sub(1) as usize;
            if row < room {
                put_words(keys, row, key_bytes, key);
                export(index, row);
            }
        }
    }

    /// Writes each group's results to the row of its number, if that is below `room`.
    #[inline(always)]
    pub fn export(self, order: SlotOrder, results: Results<'_>, key_bytes: usize, room: usize) {
        self.each_group(
            order,
            results.keys,
            key_bytes,
            room,
            #[inline(always)]
            |index, row| results.set(row, self.terms, self.totals(index)),
        );
    }

    /// Writes each group's key and all its totals to the row of its number.
    #[inline(always)]
    pub fn export_totals(
        self,
        order: SlotOrder,
        keys: Output<'_, u32>,
        key_bytes: usize,
        to: Output<'_, Totals>,
    ) {
        self.each_group(order, keys, key_bytes, to.len(), |index, row| {
            put(to, row, || self.totals(index));
        });
    }
}
