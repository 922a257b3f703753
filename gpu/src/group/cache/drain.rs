//! Reading a block's cache, once all rows are in.

use super::Cache;
use crate::atomic::{Integer, Relaxed, Scope::Block};
use crate::group::lanes::deal;
use crate::group::terms::{Op, Term};
use crate::item::{from_bits, to_bits};
use crate::warp::{Lanes, lane};
use crate::{arch, block};

impl<K: Integer> Cache<K> {
    /// What one cell holds of `term`, during a drain.
    #[inline(always)]
    pub(super) fn part(self, term: Term, cell: u32) -> u64 {
        // SAFETY: nobody writes during a drain.
        let word = |cell: u32| u64::from(unsafe { self.array::<u32>(term).read(cell as usize) });
        match term.op(self.terms.kind) {
            _ if self.terms.narrow().has(term) => word(cell),
            Op::Add => word(cell) | word(cell + self.shape.cells()) << 32,
            // SAFETY: as above.
            _ => unsafe { self.array(term).read(cell as usize) },
        }
    }

    /// The total of a plain term in a slot, during a drain.
    #[inline(always)]
    pub fn total(self, term: Term, slot: u32) -> u64 {
        let (mut total, mut cell) = (0, slot << self.shape.copy_bits);
        loop {
            total = term.op(self.terms.kind).apply(total, self.part(term, cell));
            cell += 1;
            if cell >> self.shape.copy_bits != slot {
                return total;
            }
        }
    }

    /// `block::any`, after the last drain, in the cache's memory.
    #[inline(always)]
    pub fn any(self, vote: bool) -> bool {
        let flag = self.codes.at(0);
        if block::thread_index()[0] == 0 {
            flag.store(K::zeroed(), Relaxed, Block);
        }
        block::sync();
        if vote {
            flag.store(from_bits(1), Relaxed, Block);
        }
        block::sync();
        flag.load(Relaxed, Block) != K::zeroed()
    }

    /// Whether some thread `has_missed` a key, or a cell is crowded. Every thread
    /// calls it, and it is a barrier.
    #[inline(always)]
    pub fn gives_up(self, has_missed: bool) -> bool {
        let flag = self.codes.at(self.shape.slots as usize + 1);
        if has_missed {
            flag.store(from_bits(1), Relaxed, Block);
        }
        block::sync();
        flag.load(Relaxed, Block) != K::zeroed()
    }

    /// What a slot holds of its key, during a drain.
    #[inline(always)]
    fn code_at(self, slot: u32) -> u64 {
        // SAFETY: nobody writes during a drain.
        to_bits(unsafe { self.codes.read(slot as usize) })
    }

    /// The key of a slot that has one, during a drain.
    #[inline(always)]
    fn key_at(self, slot: u32) -> u64 {
        to_bits(from_bits::<K>(!if slot == self.shape.slots { 0 } else { self.code_at(slot) }))
    }

    /// Calls `emit` with a row of the output, a key and its slot, for each key. A warp gets the
    /// first of so many rows from `take`. Every thread calls it, after a barrier.
    #[inline(always)]
    pub fn drain_to_rows(self, take: impl Fn(u32) -> usize, emit: impl Fn(usize, u64, u32)) {
        self.each_stretch(
            #[inline(always)]
            |first, mine| {
                let count = Lanes::FULL.sum(mine.count_ones());
                let taken = if lane() == 0 && count != 0 { take(count) } else { 0 };
                let mut row = Lanes::FULL.broadcast(taken) + lane() as usize;
                deal::<32>(
                    mine,
                    #[inline(always)]
                    |dealt| {
                        if let Some(slot) = dealt.map(|(window, bit)| first + 32 * window + bit) {
                            emit(row, self.key_at(slot), slot);
                        }
                        row += 32;
                    },
                );
            },
        );
    }

    /// Shares the slots among the warps, in stretches of up to 32 windows of 32. `visit` gets the
    /// first slot of a stretch, and in each lane a bit for each key of one window.
    #[inline(always)]
    fn each_stretch(self, mut visit: impl FnMut(u32, u32)) {
        let (lane, warps, len) = (lane(), block::shape()[0] / 32, self.shape.slots + 1);
        let windows = len.div_ceil(32 * warps).min(32);
        let mut first = block::thread_index()[0] / 32 * 32 * windows;
        while first < len {
            let mut mine = 0;
            for window in 0..windows {
                let slot = first + 32 * window + lane;
                let keys = Lanes::FULL.ballot(slot < len && self.code_at(slot) != 0);
                mine = if window == lane { keys.bits() } else { mine };
            }
            visit(first, mine);
            first += 32 * windows * warps;
        }
    }

    /// Calls `emit` on each key and its slot, in one lane, while the others of the warp
    /// pass their own or none. Every thread calls it,
    /// and it starts and ends with a barrier.
    ///
    /// `emit` waits long for memory, so a warp deals its keys out to keep all lanes busy.
    #[inline(always)]
    pub fn drain(self, mut emit: impl FnMut(Option<u64>, u32)) {
        block::sync();
        self.each_stretch(
            #[inline(always)]
            |first, mine| {
                deal::<32>(
                    mine,
                    #[inline(always)]
                    |dealt| {
                        let slot = dealt.map_or(0, |(window, bit)| first + 32 * window + bit);
                        let key = dealt.map(|_| {
                            arch::count("group.cached");
                            self.key_at(slot)
                        });
                        emit(key, slot);
                    },
                );
            },
        );
        block::sync();
    }
}
