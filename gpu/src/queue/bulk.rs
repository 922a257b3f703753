//! The host's bulk calls, which have the queue to themselves and keep a batch in order.
//!
//! With no operation in flight, the items lie between `head` and `tail`, among
//! holes: tickets that a push gave up because an older item still filled the
//! cell. Those older items all held a place at once, so there are at most
//! `capacity` holes. The ring has twice that many cells, so the cells from
//! `tail` on are free for as many items as there is room for. The memory model
//! would let a pop's place come free long before its cell does, so a push also
//! checks that bound, and would sooner report "full" than overwrite an item.

use super::QueueView;
use super::ring::RingCell;
use super::storage::QueueStorage;
use crate::atomic::{Relaxed, Scope::Device};
use crate::grid::{self, ReducerView};
use crate::kernel::Region;
use crate::{AtomicView, Item, KernelArg, Output, View, arch, block};

/// A queue of any item type, which no other launch uses meanwhile.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct BulkQueue<'a>(QueueStorage<'a>);

// SAFETY: the storage is `repr(C)`, and its words are all that it reaches.
unsafe impl KernelArg for BulkQueue<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.0.words.exclusive_region(visit);
    }
}

impl<'a, T: Item> From<QueueView<'a, T>> for BulkQueue<'a> {
    fn from(queue: QueueView<'a, T>) -> Self {
        Self(queue.storage)
    }
}

impl BulkQueue<'_> {
    /// The number of items.
    #[inline(always)]
    pub fn count(self) -> u64 {
        let admission = self.0.admission();
        admission.admitted.load(Relaxed, Device) - admission.left.load(Relaxed, Device)
    }

    /// Pushes as many as fit of `count` items. One thread gets their number.
    ///
    /// # Safety
    ///
    /// `items` holds `count` values of the queue's type. The whole grid calls
    /// this, and does nothing else with the queue.
    #[inline(always)]
    pub unsafe fn push(
        self,
        items: View<'_, u8>,
        count: u64,
        reducer: ReducerView<'_>,
    ) -> Option<u64> {
        let (ring, layout) = (self.0.ready(), self.0.layout);
        let tail = ring.tail.load(Relaxed, Device);
        let free_cells = (ring.head.load(Relaxed, Device) + (1 << ring.shift)).saturating_sub(tail);
        let count = count.min(layout.capacity - self.count()).min(free_cells);
        for index in grid::indices(count as usize) {
            let item = items.slice(index * layout.item_bytes..(index + 1) * layout.item_bytes);
            let word = if layout.is_boxed() {
                let number = self.0.take_box();
                // SAFETY: the box is this thread's, and as large as the item.
                unsafe { arch::copy(item.as_ptr(), self.0.box_at(number), item.len()) };
                number
            } else {
                (0..item.len()).fold(0, |word, byte| word | u32::from(item.get(byte)) << (8 * byte))
            };
            let (cell, lap) = ring.locate(tail + index as u64);
            cell.store(RingCell::holding(lap, word).0, Relaxed, Device);
        }
        // Every thread has read the counters before this one changes them.
        reducer.reduce(0u32, 0, |a, _| a).filter(|_| block::rank() == 0)?;
        if count > 0 {
            ring.tail.store(tail + count, Relaxed, Device);
            ring.published.store(tail + count, Relaxed, Device);
            self.0.admission().admitted.fetch_add(count, Relaxed, Device);
        }
        Some(count)
    }

    /// This block's part of a run of tickets that holds the first `count` items.
    #[inline(always)]
    fn tickets(self, count: u64) -> core::ops::Range<u64> {
        let ring = self.0.ready();
        let head = ring.head.load(Relaxed, Device);
        let spanned = ring.published.load(Relaxed, Device).saturating_sub(head);
        let end = head + spanned - self.count().saturating_sub(count);
        let share = (end - head).div_ceil(grid::blocks() as u64);
        let start = head + grid::block_rank() as u64 * share;
        start..end.min(start + share)
    }

    #[inline(always)]
    fn word_at(self, ticket: u64) -> Option<u32> {
        let (cell, lap) = self.0.ready().locate(ticket);
        RingCell(cell.load(Relaxed, Device)).word_of(lap)
    }

    /// The first half of a pop of up to `count` items: each block counts those
    /// among its tickets.
    #[inline(always)]
    pub fn survey(self, count: u64, tallies: AtomicView<'_, u64>) {
        let tickets = self.tickets(count);
        let mine = (tickets.start + u64::from(block::rank())..tickets.end)
            .step_by(block::threads() as usize);
        let found = mine.map(|ticket| u64::from(self.word_at(ticket).is_some())).sum();
        let found = block::reduce(found, u64::wrapping_add);
        if block::rank() == 0 {
            tallies.at(grid::block_rank()).store(found, Relaxed, Device);
        }
    }

    /// The second half. One thread gets the number of items.
    ///
    /// # Safety
    ///
    /// `items` is room for `count` values of the queue's type. The last use of
    /// the queue was `survey`, with the same `count`, `tallies` and grid. The
    /// whole grid calls this, and does nothing else with the queue.
    #[inline(always)]
    pub unsafe fn pop(
        self,
        items: Output<'_, u8>,
        count: u64,
        tallies: AtomicView<'_, u64>,
        reducer: ReducerView<'_>,
    ) -> Option<u64> {
        let (ring, bytes) = (self.0.ready(), self.0.layout.item_bytes);
        let (me, threads) = (block::rank() as usize, block::threads() as usize);
        let count = count.min(self.count());
        let earlier = (me..grid::block_rank()).step_by(threads);
        let earlier = earlier.map(|block| tallies.at(block).load(Relaxed, Device));
        let mut taken = block::reduce(earlier.sum(), u64::wrapping_add);
        let mut new_head = 0;
        let tickets = self.tickets(count);
        for first in tickets.clone().step_by(threads) {
            let ticket = first + me as u64;
            let word = if ticket < tickets.end { self.word_at(ticket) } else { None };
            let scan = block::scan(u32::from(word.is_some()), u32::wrapping_add);
            let index = taken + u64::from(scan.exclusive.unwrap_or(0));
            taken += u64::from(scan.total);
            let Some(word) = word.filter(|_| index < count) else {
                continue;
            };
            let offset = index as usize * bytes;
            if self.0.layout.is_boxed() {
                // SAFETY: the index is below `count`, and no other thread has it or the box.
                unsafe { arch::copy(self.0.box_at(word), items.as_ptr().add(offset), bytes) };
                self.0.return_box(word);
            } else {
                for byte in 0..bytes {
                    // SAFETY: no other thread has this index.
                    unsafe { items.write(offset + byte, (word >> (8 * byte)) as u8) };
                }
            }
            let (cell, lap) = ring.locate(ticket);
            cell.store(lap, Relaxed, Device);
            new_head = ticket + 1;
        }
        // Every thread has read the counters before this one changes them.
        let new_head = reducer.reduce(new_head, 0, u64::max).filter(|_| me == 0)?;
        ring.head.fetch_max(new_head, Relaxed, Device);
        self.0.admission().left.fetch_add(count, Relaxed, Device);
        Some(count)
    }
}
