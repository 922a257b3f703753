//! Aggregation straight in the table, with no shared memory. The lanes of a warp
//! that share a key go as one, so even the hottest key takes one atomic for 32 rows.

use super::claim::Pace;
use super::column::ValueColumn;
use super::lanes::{combined, equal_lanes};
use super::terms::Term;
use super::totals::Totals;
use crate::atomic::{Relaxed, Scope::Device};
use crate::warp::{Lanes, lane};
use crate::{AtomicView, Output, block, grid};

/// A batch for the whole grid, whose blocks are whole warps along x.
#[derive(Clone, Copy)]
pub struct DirectBatch<'a> {
    /// How many there are.
    pub len: usize,
    /// Empty, or gets 1 for each row that the table refuses, and 0 for the others.
    pub flags: Output<'a, u8>,
    /// Its first word counts the former.
    pub refused: AtomicView<'a, u64>,
}

impl DirectBatch<'_> {
    /// Counts the value of each row under its key.
    #[inline(always)]
    pub fn add(self, column: ValueColumn<'_>, read: impl Fn(usize) -> (u64, u64)) {
        self.update(
            column,
            |row| Some(read(row)),
            #[inline(always)]
            |term, value| term.of(column.terms.kind, value),
            #[inline(always)]
            |value| Totals::of(column.terms.kind, value),
        );
    }

    /// Takes in the totals of each row under its key, and skips those that stand for no rows.
    #[inline(always)]
    pub fn merge(self, column: ValueColumn<'_>, read: impl Fn(usize) -> (u64, Totals)) {
        let read = |row| Some(read(row)).filter(|(_, totals)| !column.skips(totals.count));
        self.update(
            column,
            read,
            #[inline(always)]
            |term, totals| totals.get(term),
            |totals| totals,
        );
    }

    /// A column with moments asks for a row's `totals`, and any other for each `part` by itself.
    #[inline(always)]
    fn update<T: Copy + Default>(
        self,
        column: ValueColumn<'_>,
        read: impl Fn(usize) -> Option<(u64, T)>,
        part: impl Fn(Term, T) -> u64,
        totals: impl Fn(T) -> Totals,
    ) {
        let (lane, threads) = (lane(), block::shape()[0] as usize);
        let mut row = grid::block_index()[0] as usize * threads + block::thread_index()[0] as usize;
        let step = grid::shape()[0] as usize * threads;
        // With a thread for each row, the slowest key takes as long as the whole batch.
        let pace = if self.len <= step { Pace::Hasty } else { Pace::Thrifty };
        // A few rows can queue at one slot for less than it costs to find their peers.
        let is_few = self.len <= 8 * threads;
        while row < self.len.next_multiple_of(32) {
            let (key, rest) = if row < self.len { read(row) } else { None }.unzip();
            let peers = if is_few { 1 << lane } else { equal_lanes(lane, key, column.keys.seed()) };
            let leads = peers & !(u32::MAX << lane) == 0;
            let index = column.keys.claim_together(key.filter(|_| leads), pace);
            let (rest, kind) = (rest.unwrap_or_default(), column.terms.kind);
            if column.terms.has_moments() {
                let all = combined(
                    lane,
                    peers,
                    totals(rest),
                    #[inline(always)]
                    |a, b| a.merged(b, kind),
                );
                if let Some(index) = index {
                    column.merge_moments(index, all);
                }
            } else {
                column.update(
                    index,
                    #[inline(always)]
                    |term| {
                        let op = term.op(kind);
                        combined(lane, peers, part(term, rest), |a, b| op.apply(a, b))
                    },
                );
            }

            let is_in = Lanes::FULL.ballot(index.is_some()).bits() & peers != 0;
            let is_refused = key.is_some() && !is_in;
            if row < self.flags.len() {
                // SAFETY: each row has one thread.
                unsafe { self.flags.write(row, is_refused.into()) };
            }
            let count = Lanes::FULL.ballot(is_refused).count();
            if count != 0 && row.is_multiple_of(32) {
                self.refused.at(0).fetch_add(count.into(), Relaxed, Device);
            }
            row += step;
        }
    }
}
