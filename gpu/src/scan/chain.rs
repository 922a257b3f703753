//! How each tile learns what all tiles before it come to.
//!
//! Blocks take tiles by ticket, so every earlier tile belongs to a block that is running. A tile
//! publishes its own *total* as soon as it has that. Then it looks back, and combines totals until it
//! meets a tile that has published its *prefix*: the total of all tiles up to and including that one.
//! Last it publishes its own prefix. This is Merrill and Garland's decoupled look-back.
//!
//! A tile that stays silent for too long is worked out by whoever waits for it, so nobody depends on
//! another block's progress.
//!
//! Each word of a tile's record holds 32 bits of the value beside a stamp. A record counts when
//! all its stamps agree, so the accesses can be relaxed. The last block zeroes all words again.

use bytemuck::Pod;

use super::Share;
use super::share::Row;
use crate::atomic::{AcqRel, Relaxed, Scope::Device};
use crate::item::{set_word, word, words};
use crate::{AtomicView, arch, block, grid, shared};

/// The words that count the tickets and the finished blocks, and the first of the records.
const TICKETS: usize = 0;
const FINISHED: usize = 16;
const RECORDS: usize = 32;

/// The stamps of a record.
const SILENT: u32 = 0;
const TOTAL: u32 = 1;
const PREFIX: u32 = 2;

shared! {
    /// The block's present tile, and whether the block is the last to finish.
    fn news() -> [usize; 2];
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Chain<'a> {
    pub words: AtomicView<'a, u64>,
    /// How often a block polls for a tile before it works that out itself.
    pub patience: u32,
}

/// The words of a record. Even a value with no bytes needs a stamp.
#[inline(always)]
fn record_words<T>() -> usize {
    words::<T>().len().max(1)
}

impl<'a> Chain<'a> {
    /// The words for so many tiles, whose totals are `T`s.
    #[inline(always)]
    pub fn words<T>(tiles: usize) -> usize {
        tiles.saturating_mul(record_words::<T>()).saturating_add(RECORDS)
    }

    /// Starts on `len` values, of which a thread holds `each` at a time. `op` combines totals, and
    /// `total_of` gives that of one index.
    #[inline(always)]
    #[track_caller]
    pub fn tiles<T: Pod, Op, Of>(
        self,
        len: usize,
        each: usize,
        identity: T,
        op: Op,
        total_of: Of,
    ) -> Tiles<'a, T, Op, Of> {
        let count = len.div_ceil(each * block::threads() as usize);
        if Self::words::<T>(count) > self.words.len() {
            arch::trap("the scanner was made for fewer values");
        }
        Tiles { chain: self, len, each, count, tile: self.ticket(), identity, op, total_of }
    }

    /// The number of the block's next tile, in thread 0.
    #[inline(always)]
    fn ticket(self) -> usize {
        if block::rank() != 0 {
            return 0;
        }
        self.words.at(TICKETS).fetch_add(1, Relaxed, Device) as usize
    }

    #[inline(always)]
    #[track_caller]
    fn publish<T: Pod>(self, tile: usize, stamp: u32, value: T) {
        for nth in 0..record_words::<T>() {
            let stamped = u64::from(stamp) << 32 | u64::from(word(&value, nth));
            self.words
                .at(RECORDS + tile * record_words::<T>() + nth)
                .store(stamped, Relaxed, Device);
        }
    }

    /// A tile's stamp and value. A record that is being rewritten counts as silent.
    #[inline(always)]
    #[track_caller]
    fn read<T: Pod>(self, tile: usize) -> (u32, T) {
        let (mut stamp, mut value) = (TOTAL | PREFIX, T::zeroed());
        for nth in 0..record_words::<T>() {
            // SAFETY: `Self::tiles` has checked that there is a record for each tile.
            let at = unsafe { self.words.at_unchecked(RECORDS + tile * record_words::<T>() + nth) };
            let stamped = at.load(Relaxed, Device);
            stamp &= (stamped >> 32) as u32;
            set_word(&mut value, nth, stamped as u32);
        }
        (stamp, value)
    }
}

/// One block's way through the tiles. Every thread of the block makes each call.
pub(super) struct Tiles<'a, T, Op, Of> {
    chain: Chain<'a>,
    len: usize,
    each: usize,
    count: usize,
    /// The present tile from [`Self::next`] to [`Self::before_warp`], and else thread 0's ticket.
    tile: usize,
    identity: T,
    op: Op,
    total_of: Of,
}

impl<T: Pod, Op: Fn(T, T) -> T, Of: Fn(usize) -> T> Tiles<'_, T, Op, Of> {
    #[inline(always)]
    fn indices_of(&self, tile: usize) -> core::ops::Range<usize> {
        let tile_len = self.each * block::threads() as usize;
        tile * tile_len..self.len.min((tile + 1) * tile_len)
    }

    /// This thread's share of the block's next tile. A [`Self::before_warp`] must follow each.
    #[inline(always)]
    #[track_caller]
    pub fn next(&mut self) -> Option<Share> {
        if block::rank() == 0 {
            // SAFETY: the barriers of `before_warp`, or that of `finish`, follow the last reads.
            unsafe { news().write(0, self.tile) };
        }
        block::sync();
        // SAFETY: the barrier follows the write.
        self.tile = unsafe { news().read(0) };
        if self.tile >= self.count {
            return None;
        }
        Some(Share::new(self.indices_of(self.tile), self.each))
    }

    /// Takes the total of this warp's part of the tile, and returns that of all values before it.
    #[inline(always)]
    #[track_caller]
    pub fn before_warp(&mut self, total: T) -> T {
        let (totals, results) = block::arrays_by_warp::<T>();
        let (lanes, warp) = (Row::new(), block::rank() as usize / 32);
        if lanes.lane == 0 {
            // SAFETY: one lane of each warp writes its own element, as `arrays_by_warp` asks.
            unsafe { totals.write(warp, total) };
        }
        block::sync();
        if warp == 0 {
            let (op, lane) = (&self.op, lanes.lane as usize);
            let has_warp = lanes.lane < block::threads().div_ceil(32);
            // SAFETY: the barrier follows the writes.
            let total = if has_warp { unsafe { totals.read(lane) } } else { self.identity };
            let through_mine = lanes.inclusive(total, op);
            let total = lanes.of_last(through_mine);
            if lane == 0 {
                self.chain.publish(self.tile, TOTAL, total);
            }
            let before_tile = self.look_back(lanes);
            if lane == 0 {
                self.chain.publish(self.tile, PREFIX, op(before_tile, total));
            }
            let before_mine = op(before_tile, lanes.previous_or(through_mine, self.identity));
            // SAFETY: each lane writes its own element, between the two barriers.
            unsafe { results.write(lane, before_mine) };
        }
        block::sync();
        // The ticket arrives while the block stores its results.
        self.tile = self.chain.ticket();
        // SAFETY: the barrier follows the writes.
        unsafe { results.read(warp) }
    }

    /// What all tiles before the present one come to. Warp 0 calls it.
    #[inline(always)]
    #[track_caller]
    fn look_back(&self, lanes: Row) -> T {
        // `later` covers the tiles from `end` to the present one. Lane 0 looks at the nearest other.
        let (mut later, mut end, mut ahead) = (self.identity, self.tile, None);
        let window = |end: usize| {
            let record = self.chain.read(end.saturating_sub(1 + lanes.lane as usize));
            if (lanes.lane as usize) < end { record } else { (PREFIX, self.identity) }
        };
        loop {
            // Tiles come faster than one window a trip to memory, so a trip brings two.
            let (mut stamp, mut value) = ahead.take().unwrap_or_else(|| {
                let near = window(end);
                ahead = Some(window(end.saturating_sub(lanes.width as usize)));
                near
            });
            let mut polls = 0;
            let (prefixes, needed) = loop {
                let prefixes = lanes.members.ballot(stamp == PREFIX).bits();
                // The lanes up to the nearest prefix, or all if there is none.
                let needed = prefixes ^ prefixes.wrapping_sub(1);
                let late = lanes.members.ballot(stamp == SILENT).bits() & needed;
                if late == 0 {
                    break (prefixes, needed);
                }
                polls += 1;
                if polls > self.chain.patience {
                    let total = self.work_out(end - 1 - late.trailing_zeros() as usize, lanes);
                    if lanes.lane == late.trailing_zeros() {
                        (stamp, value) = (TOTAL, total);
                    }
                    polls = 0;
                }
                if stamp == SILENT {
                    (stamp, value) = self.chain.read(end - 1 - lanes.lane as usize);
                }
            };
            let value = if needed >> lanes.lane & 1 != 0 { value } else { self.identity };
            let totals = lanes.inclusive(value, |nearer, farther| (self.op)(farther, nearer));
            later = (self.op)(lanes.of_last(totals), later);
            if prefixes != 0 {
                return later;
            }
            end -= lanes.width as usize;
        }
    }

    /// The total of another block's tile.
    #[inline(always)]
    #[track_caller]
    fn work_out(&self, tile: usize, lanes: Row) -> T {
        arch::count("scan.late_tile");
        // It is not the last, so it is whole.
        let (len, mut total, mut row) = (self.each as u32 * block::threads(), self.identity, 0);
        while row < len {
            let place = row + lanes.lane;
            let index = arch::in_place(tile) * len as usize + place as usize;
            let value = if place < len { (self.total_of)(index) } else { self.identity };
            total = (self.op)(total, lanes.of_last(lanes.inclusive(value, &self.op)));
            row = arch::rolled(row + lanes.width);
        }
        total
    }

    /// Gives the last block the total, and has it make the chain ready for the next launch.
    #[inline(always)]
    #[track_caller]
    pub fn finish(self) -> Option<T> {
        let words = self.chain.words;
        if block::rank() == 0 {
            // Releases this block's accesses to, and acquires all others from, this same add elsewhere.
            let finished = words.at(FINISHED).fetch_add(1, AcqRel, Device) as usize + 1;
            news().set(1, usize::from(finished == grid::blocks()));
        }
        block::sync();
        if news().get(1) == 0 {
            return None;
        }
        let total = self.count.checked_sub(1).map_or(self.identity, |last| self.chain.read(last).1);
        block::sync();
        let mut next = block::rank() as usize;
        while next < Chain::words::<T>(self.count) {
            words.store_exclusive(next, 0);
            next += block::threads() as usize;
        }
        Some(total)
    }
}
