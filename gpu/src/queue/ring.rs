//! A lock-free ring of 32-bit words that is never more than half full.
//!
//! The cells follow Nikolaev's SCQ: pushes and pops take tickets by fetch-add,
//! ticket `t` names cell `t % cells` on lap `t / cells`, and a pop that gets
//! there first spoils the ticket, so that neither waits for the other.
//!
//! SCQ bounds the spoiling with a threshold that needs more cells than threads.
//! Here a pop takes another ticket only while `head < published`, that is, while
//! a finished push lies ahead. So pops spoil a ticket only if some later push
//! has succeeded, or once each when they race for the last items.

use super::Publishing;
use crate::atomic::{AcqRel, Acquire, Atomic, Relaxed, Release, Scope::Device, fence};
use crate::warp::{self, Lanes};
use crate::{AtomicView, arch};

/// From the top: 30 bits of lap, `PASSED`, `FULL`, and the word. The lap is that
/// of the last push or pop to use the cell, and never goes back. An empty cell's
/// word is zero, so that a push can guess the whole cell.
#[derive(Clone, Copy)]
pub(super) struct RingCell(pub u64);

impl RingCell {
    const FULL: u64 = 1 << 32;
    /// A pop of a later lap came by while the cell was full, and could not
    /// advance the lap. A push must then check that its own pop is still to come.
    const PASSED: u64 = 1 << 33;
    const ONE_LAP: u64 = 1 << 34;
    const LAP: u64 = !(Self::ONE_LAP - 1);

    #[inline(always)]
    pub fn holding(lap: u64, word: u32) -> Self {
        Self(lap | Self::FULL | u64::from(word))
    }

    /// What the push of `lap` nearly always finds: the previous lap's pop has been and gone.
    #[inline(always)]
    pub fn vacant(lap: u64) -> Self {
        Self(lap.wrapping_sub(Self::ONE_LAP))
    }

    /// The word that the push of `lap` left here.
    #[inline(always)]
    pub fn word_of(self, lap: u64) -> Option<u32> {
        (self.0 & (Self::LAP | Self::FULL) == lap | Self::FULL).then_some(self.0 as u32)
    }

    /// Empties a cell whose word this thread's ticket has found.
    #[inline(always)]
    pub fn vacate(cell: Atomic<'_, u64>) {
        cell.keep_bits(Self::LAP | Self::PASSED);
    }

    /// Laps wrap, so this is right while the two are under 2^29 laps apart.
    #[inline(always)]
    fn is_before(self, lap: u64) -> bool {
        ((self.0 & Self::LAP).wrapping_sub(lap) as i64) < 0
    }

    #[inline(always)]
    fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }
}

#[derive(Clone, Copy)]
pub(super) struct Ring<'a> {
    /// The next push ticket. Pops that overtake it pull it along.
    pub tail: Atomic<'a, u64>,
    /// One past the highest ticket of a finished push.
    pub published: Atomic<'a, u64>,
    /// The next pop ticket.
    pub head: Atomic<'a, u64>,
    /// A hint, written rarely by pops: 1 while so many items wait that a pop
    /// need not read the two busy counters before it takes a ticket.
    pub deep: Atomic<'a, u64>,
    pub cells: AtomicView<'a, u64>,
    pub shift: u32,
}

impl<'a> Ring<'a> {
    /// The cell of `ticket`, and its lap as a cell holds it. Laps start at 1.
    #[inline(always)]
    pub fn locate(self, ticket: u64) -> (Atomic<'a, u64>, u64) {
        let laps = ticket >> self.shift;
        let index = ticket - (laps << self.shift);
        (self.cells.at(index as usize), (laps + 1).wrapping_mul(RingCell::ONE_LAP))
    }

    /// Adds `word`, and publishes this thread's earlier accesses with it.
    #[inline(always)]
    pub fn release_and_put(self, word: u32) {
        let lanes = Lanes::converged(self.tail.id());
        // The leader's ticket must follow each member's earlier ones.
        lanes.sync();
        // Pairs with the acquires in `drain`.
        fence(Release, Device);
        self.put(lanes, word);
    }

    /// Adds one word for each of `lanes`.
    #[inline(always)]
    pub fn put(self, mut lanes: Lanes, word: u32) {
        loop {
            if lanes.count() > 1 {
                arch::count("queue.push.shared_ticket");
            }
            let ticket = lanes.tickets_of_one(self.tail);
            let filled = self.fill(ticket, word);
            let alike = lanes.split(filled);
            if filled {
                if alike.mask().last() == Some(warp::lane()) {
                    self.published.raise_to(ticket + 1);
                }
                // No lane returns before its push can be found.
                return alike.sync();
            }
            arch::count("queue.push.retry");
            lanes = alike;
        }
    }

    /// Draws the ticket for a [`Self::release_and_put_alone`].
    #[inline(always)]
    pub fn draw_alone(self) -> u64 {
        self.tail.fetch_add(1, Relaxed, Device)
    }

    /// Does a [`Self::release_and_put`] with no other lane, starting at `ticket`.
    #[inline(always)]
    pub fn release_and_put_alone(self, mut ticket: u64, word: u32) {
        // Pairs with the acquires in `drain`.
        fence(Release, Device);
        while !self.fill(ticket, word) {
            arch::count("queue.push.retry");
            ticket = self.draw_alone();
        }
        self.published.raise_to(ticket + 1);
    }

    /// Tries to leave `word` in the cell of `ticket`.
    #[inline(always)]
    pub fn fill(self, ticket: u64, word: u32) -> bool {
        let (cell, lap) = self.locate(ticket);
        let mut seen = RingCell::vacant(lap);
        loop {
            match cell.compare_exchange(seen.0, RingCell::holding(lap, word).0, Relaxed, Device) {
                Ok(_) => return true,
                Err(actual) => seen = RingCell(actual),
            }
            if seen.has(RingCell::FULL) || !seen.is_before(lap) {
                // An older item is still here, or the ticket is spoilt.
                return false;
            }
            if seen.has(RingCell::PASSED) {
                arch::count("queue.push.passed_cell");
                // Pairs with the exchange in `drain`, whose ticket `head` then shows.
                fence(Acquire, Device);
                if self.head.load(Relaxed, Device) > ticket {
                    return false;
                }
            }
        }
    }

    /// Removes the oldest word. Also returns the lanes that got theirs with it.
    #[inline(always)]
    #[track_caller]
    pub fn take(self, publishing: Publishing) -> Option<(u32, Lanes)> {
        let mut lanes = Lanes::converged(self.head.id());
        // The leader reads the counters for all, so it must see what they have seen.
        lanes.sync();
        let mut is_deep = self.is_deep();
        if publishing == Publishing::Memory {
            // Pairs with the acquire in `reserve`: whoever moves `head` has its earlier
            // pushes in `published`, so a queue that never ran dry never looks it.
            fence(Release, Device);
        }
        loop {
            if lanes.count() > 1 {
                arch::count("queue.pop.shared_ticket");
            }
            let (mut first, mut tickets) = (0, 0);
            if lanes.rank() == 0 {
                (first, tickets) = self.reserve(lanes.count(), is_deep);
            }
            // `drain` must release the leader's add to `head`, and a shuffle orders nothing.
            lanes.sync();
            let (first, tickets) = (lanes.broadcast(first), lanes.broadcast(tickets));
            if tickets == 0 {
                return None;
            }
            let mut word = None;
            if lanes.rank() < tickets {
                word = self.drain(first + u64::from(lanes.rank()), publishing);
            }
            let alike = lanes.split(word.is_some());
            if let Some(word) = word {
                return Some((word, alike));
            }
            let drained = lanes.count() - alike.count();
            if drained < tickets && alike.rank() == 0 {
                arch::count("queue.pop.retry");
                self.after_spoiling(first + u64::from(tickets));
            }
            (lanes, is_deep) = (alike, false);
        }
    }

    #[inline(always)]
    pub fn is_deep(self) -> bool {
        self.deep.load(Relaxed, Device) != 0
    }

    /// Does a [`Self::take`] with no other lane, given a past value of [`Self::is_deep`].
    #[inline(always)]
    pub fn take_alone(self, mut is_deep: bool) -> Option<u32> {
        // It serves as the fence in `take`.
        fence(Release, Device);
        while let (ticket, 1) = self.reserve(1, is_deep) {
            if let Some(word) = self.drain(ticket, Publishing::Memory) {
                return Some(word);
            }
            arch::count("queue.pop.retry");
            self.after_spoiling(ticket + 1);
            is_deep = false;
        }
        None
    }

    /// Pulls the tail along, after pops that found nothing at some of the tickets before `end`.
    #[inline(always)]
    pub fn after_spoiling(self, end: u64) {
        if self.is_deep() {
            self.deep.store(0, Relaxed, Device);
        }
        self.tail.fetch_max(end, Relaxed, Device);
    }

    /// Takes up to `wanted` pop tickets, and returns the first and their number.
    /// It takes none only if every finished push already has its pop.
    #[inline(always)]
    pub fn reserve(self, mut wanted: u32, is_deep: bool) -> (u64, u32) {
        if is_deep {
            arch::count("queue.pop.unchecked");
        } else {
            // Pairs with the fence in `take`.
            let head = self.head.load(Acquire, Device);
            let waiting = self.published.load(Relaxed, Device).saturating_sub(head);
            if waiting == 0 {
                return (0, 0);
            }
            if waiting > u64::from(wanted) + (1 << self.shift >> 3).min(1024) {
                self.deep.store(1, Relaxed, Device);
            }
            wanted = waiting.min(wanted.into()) as u32;
        }
        (self.head.fetch_add(wanted.into(), Relaxed, Device), wanted)
    }

    /// Takes the word of `ticket`, or makes sure that none ever arrives.
    #[inline(always)]
    pub fn drain(self, ticket: u64, publishing: Publishing) -> Option<u32> {
        let (cell, lap) = self.locate(ticket);
        let mut seen = RingCell(match publishing {
            // This and the exchange below pair with the fence before the push.
            Publishing::Memory => cell.load(Acquire, Device),
            Publishing::Nothing => cell.load(Relaxed, Device),
        });
        while seen.is_before(lap) {
            let spoilt = if seen.has(RingCell::FULL) {
                // An older item still waits for its pop.
                seen.0 | RingCell::PASSED
            } else {
                // The push is late, or there is none.
                lap | seen.0 & RingCell::PASSED
            };
            // Its release pairs with the fence in `fill`.
            seen = RingCell(cell.compare_exchange(seen.0, spoilt, AcqRel, Device).err()?);
        }
        let word = seen.word_of(lap)?;
        RingCell::vacate(cell);
        Some(word)
    }
}

#[cfg(test)]
mod tests;
