//! The tasks that no warp holds, and the count that says when all have run.
//!
//! The pool is a ring of chunks, each of up to 32 tasks. Givers and takers draw
//! tickets, and ticket `t` names slot `t % slots`. An idle warp draws its ticket
//! at once and waits at its own slot, so a chunk goes straight to it.
//!
//! `load` counts one unit for each busy warp, each chunk in the ring, and each
//! chunk that is reserved. A chunk's unit passes to the warp that takes it, and
//! only a busy warp adds units. So zero means that no task is left or can appear,
//! and warps that have not started count for nothing. With priorities, tasks may also
//! be deferred in a second pool, and the last warp then takes its unit back.
//!
//! No chunk is reserved past `load == slots`. So when a giver's slot is still in
//! use, the chunk there has a taker already, and no user code delays either.
//!
//! To stop, a busy warp saves its tasks and gives up its unit. Idle warps wait on:
//! if one gets no chunk then every chunk has a taker, and `load` reaches zero.

use crate::atomic::{Acquire, Atomic, Relaxed, Release, Scope::Device};
use crate::kernel::Region;
use crate::queue::team::steps;
use crate::sync::watch::WaitKind;
use crate::sync::{WaitError, WatchdogView};
use crate::{AtomicView, Item, KernelArg, arch, block, grid};

/// The most tasks in a chunk.
pub const CHUNK: u32 = 32;

/// Words from one busy counter to the next, as in the queue.
const SPACING: usize = 96;
/// So many warps poll the flags that each copy serves only some blocks.
const FLAG_COPIES: usize = 16;
/// A word for each block, with a bit for each warp that has come.
const ENTERED_START: usize = Counter::Flags as usize + FLAG_COPIES * SPACING;
const HEADERS_START: usize = (ENTERED_START + TaskPool::MAX_BLOCKS).next_multiple_of(16);
/// The words from one header to the next, which gives each a sector of the cache.
const HEADER_WORDS: usize = 4;

/// A pool of deferred tasks keeps no statistics, and has the words of the buckets in their place.
pub(super) const BUCKETS_START: usize = Counter::Steals as usize;

/// Where each counter lies.
#[derive(Clone, Copy)]
pub(super) enum Counter {
    /// The tickets of both sides, as a [`RingEnds`].
    Ends = 0,
    Load = SPACING as isize,
    /// Grows while handlers return, for the deadline.
    Pulse = 2 * SPACING as isize,
    Steals = 3 * SPACING as isize,
    Finished,
    PeakDepth,
    /// The chunks of the largest reservation that was refused.
    Wanted,
    /// The tasks that warps have saved.
    Saved,
    /// Bit 1 is set once a warp has run with priorities, and bit 0 once one has run without.
    Kinds,
    /// The first copy of the [`Flag`]s.
    Flags = 4 * SPACING as isize,
}

/// Why busy warps stop. Idle ones stop only at `Over`.
#[derive(Clone, Copy)]
pub(super) enum Flag {
    Paused = 1,
    Cancelled = 2,
    /// The last warp has found no task left, or a wait has failed.
    Over = 4,
    /// The run has priorities, and cannot start without a pool for its deferred tasks.
    NeedsSecondPool = 8,
}

/// The givers' next ticket times 2^32, plus the backlog, which may be negative.
#[derive(Clone, Copy)]
pub(super) struct RingEnds(pub u64);

impl RingEnds {
    /// What one chunk adds.
    pub const GIVEN: u64 = 1 << 32 | 1;

    /// The chunks that wait for a taker, or minus the takers that wait for a chunk.
    #[inline(always)]
    pub fn backlog(self) -> i32 {
        self.0 as i32
    }

    #[inline(always)]
    pub fn next_giver(self) -> u32 {
        (self.0.wrapping_sub(self.backlog() as u64) >> 32) as u32
    }

    #[inline(always)]
    pub fn next_taker(self) -> u32 {
        self.next_giver().wrapping_sub(self.backlog() as u32)
    }
}

/// From the top: the first ticket of the lap that the slot serves, 24 bits that
/// name the giver, a bit that says that a chunk is there, and the number of its tasks.
#[derive(Clone, Copy)]
pub(super) struct Header(pub u64);

impl Header {
    const FILLED: u32 = 1 << 7;

    #[inline(always)]
    fn free(lap: u32) -> Self {
        Self(u64::from(lap) << 32)
    }

    #[inline(always)]
    fn new(lap: u32, giver: u32, tasks: u32) -> Self {
        Self(Self::free(lap).0 | u64::from(giver << 8 | Self::FILLED | tasks))
    }

    #[inline(always)]
    pub fn tasks(self) -> u32 {
        self.0 as u32 % Self::FILLED
    }

    #[inline(always)]
    pub fn giver(self) -> u32 {
        self.0 as u32 >> 8
    }

    /// Whether the chunk of `lap` has arrived, and perhaps gone again.
    #[inline(always)]
    fn has_had(self, lap: u32) -> bool {
        self.0.wrapping_sub(Self::free(lap).0) as i64 > 0
    }
}

/// A pool of any task type. All zero is an empty one.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TaskPool<'a> {
    pub(super) words: AtomicView<'a, u64>,
    watchdog: WatchdogView<'a>,
    pub(super) slots: u32,
    pub(super) task_bytes: u32,
}

// SAFETY: the layout is `repr(C)`, and these are all that it reaches.
unsafe impl KernelArg for TaskPool<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.words.exclusive_region(visit);
        self.watchdog.regions(visit);
    }
}

impl<'a> TaskPool<'a> {
    /// Tickets have 32 bits, and must be compared across a few laps.
    pub const MAX_SLOTS: usize = 1 << 28;
    /// The most blocks that work.
    pub const MAX_BLOCKS: usize = 8192;
    /// The most tasks in one slot.
    pub const TASKS_PER_SLOT: usize = CHUNK as usize;

    /// The length of the storage: the counters, the headers, and the chunks.
    pub fn words_for<T: Item>(slots: u32) -> usize {
        const { assert!(align_of::<T>() <= 16, "a task is aligned to over 16 bytes") };
        const { assert!(matches!(size_of::<T>(), 1..=64), "a task takes 1 to 64 bytes") };
        HEADERS_START + slots as usize * (HEADER_WORDS + CHUNK as usize * size_of::<T>() / 8)
    }

    /// # Safety
    ///
    /// `slots` is a power of two, up to the limit, or zero for a pool that is absent. `words` is as
    /// long as it needs and aligned to 16 bytes. It started zeroed, and only this pool has changed it.
    pub unsafe fn new<T: Item>(
        words: AtomicView<'a, u64>,
        slots: u32,
        watchdog: WatchdogView<'a>,
    ) -> Self {
        Self { words, watchdog, slots, task_bytes: size_of::<T>() as u32 }
    }

    /// The first word. A busy warp rarely needs the pool, so its addresses are worked out each time.
    #[inline(always)]
    fn start(self) -> *mut u64 {
        self.words.as_ptr().map_addr(arch::in_place)
    }

    #[inline(always)]
    fn at(self, index: usize) -> Atomic<'a, u64> {
        // SAFETY: `new` vouches for the length, and callers name a counter or a header.
        unsafe { AtomicView::from_raw_parts(self.start().add(index), 1) }.at(0)
    }

    #[inline(always)]
    pub(super) fn counter(self, counter: Counter) -> Atomic<'a, u64> {
        self.at(counter as usize)
    }

    /// One of the words that steer the buckets, in a pool of deferred tasks. `index` is below
    /// `SPACING`.
    #[inline(always)]
    pub(super) fn bucket_word(self, index: usize) -> Atomic<'a, u64> {
        self.at(BUCKETS_START + index)
    }

    /// The header of `ticket`'s slot, and the first ticket of its lap.
    #[inline(always)]
    pub(super) fn locate(self, ticket: u32) -> (Atomic<'a, u64>, u32) {
        let slot = ticket & (arch::in_place(self.slots) - 1);
        (self.at(HEADERS_START + slot as usize * HEADER_WORDS), ticket - slot)
    }

    /// The room for the tasks of `ticket`.
    #[inline(always)]
    pub(super) fn chunk<T>(self, ticket: u32) -> *mut T {
        let start = HEADERS_START + arch::in_place(self.slots) as usize * HEADER_WORDS;
        let offset = (ticket & (arch::in_place(self.slots) - 1)) as usize
            * (CHUNK * arch::in_place(self.task_bytes)) as usize;
        self.start().wrapping_add(start).wrapping_byte_add(offset).cast()
    }

    #[inline(always)]
    pub(super) fn flags(self) -> u64 {
        let copy = arch::in_place(grid::block_index()[0]) as usize % FLAG_COPIES;
        self.at(Counter::Flags as usize + copy * SPACING).load(Relaxed, Device)
    }

    #[inline(always)]
    pub(super) fn raise(self, flag: Flag) {
        for copy in steps(0, FLAG_COPIES as u32, 1).map(|copy| copy as usize) {
            self.at(Counter::Flags as usize + copy * SPACING).fetch_or(
                flag as u64,
                Relaxed,
                Device,
            );
        }
    }

    /// Whether this is the first call of this warp in the launch, and no other warp differs in
    /// having priorities. It would divide the block's shared memory in another way.
    #[inline(always)]
    pub(super) fn enter(self, has_priorities: bool) -> bool {
        let kind = 1 << u32::from(has_priorities);
        let kinds = self.counter(Counter::Kinds).fetch_or(kind, Relaxed, Device);
        let (block, bit) = (grid::block_rank() % Self::MAX_BLOCKS, 1 << (block::rank() / 32));
        (self.at(ENTERED_START + block).fetch_or(bit, Relaxed, Device) & bit) | (kinds & !kind) == 0
    }

    /// Reserves `chunks` for a busy warp, if there is room. Wait-free.
    #[inline(always)]
    pub(super) fn try_reserve(self, chunks: u32) -> bool {
        let (load, chunks) = (self.counter(Counter::Load), u64::from(chunks));
        if load.fetch_add(chunks, Relaxed, Device) + chunks <= self.slots.into() {
            return true;
        }
        // The excess can only make others pause too.
        load.fetch_sub(chunks, Relaxed, Device);
        false
    }

    /// Stops the run, so that the host makes room for `chunks` more.
    #[inline(always)]
    pub(super) fn pause(self, chunks: u32) {
        self.counter(Counter::Wanted).fetch_max(chunks.into(), Relaxed, Device);
        self.raise(Flag::Paused);
    }

    /// Gives up a busy warp's unit. The last one ends the run.
    #[inline(always)]
    pub(super) fn retire(self) {
        self.pulse();
        if self.counter(Counter::Load).fetch_sub(1, Relaxed, Device) == 1 {
            self.raise(Flag::Over);
        }
    }

    #[inline(always)]
    pub(super) fn pulse(self) {
        self.counter(Counter::Pulse).add(1);
    }

    /// Draws the tickets of reserved chunks.
    #[inline(always)]
    pub(super) fn draw_to_give(self, chunks: u32) -> RingEnds {
        RingEnds(self.counter(Counter::Ends).fetch_add(
            u64::from(chunks) * RingEnds::GIVEN,
            Relaxed,
            Device,
        ))
    }

    #[inline(always)]
    pub(super) fn draw_to_take(self) -> RingEnds {
        RingEnds(self.counter(Counter::Ends).fetch_sub(1, Relaxed, Device))
    }

    /// Waits until the giver of `ticket` may write its chunk.
    #[inline(always)]
    #[track_caller]
    pub(super) fn await_slot(self, ticket: u32) -> Result<(), WaitError> {
        let (header, lap) = self.locate(ticket);
        let mut wait = self.watchdog.begin(WaitKind::Task);
        // Pairs with the store in `vacate`.
        while header.load(Acquire, Device) != Header::free(lap).0 {
            wait.pause_for(0, 200)?;
        }
        Ok(())
    }

    /// Hands a chunk to its taker. The caller has written the chunk, and then made a release fence.
    #[inline(always)]
    pub(super) fn publish(self, ticket: u32, giver: u32, tasks: u32) {
        let (header, lap) = self.locate(ticket);
        header.store(Header::new(lap, giver, tasks).0, Relaxed, Device);
    }

    /// Hands a chunk of no tasks to its taker, with a number in place of the giver. As an update, it
    /// needs no fence to pass on the release of the slot's last taker.
    #[inline(always)]
    pub(super) fn publish_empty(self, ticket: u32, number: u32) {
        self.locate(ticket).0.fetch_or(Header::new(0, number, 0).0, Relaxed, Device);
    }

    /// Waits for the chunk of the taker that drew `ends`, or for the end of the run.
    /// Also returns the flags as they were then.
    #[inline(always)]
    #[track_caller]
    pub(super) fn await_chunk(self, ends: RingEnds) -> Result<Option<(Header, u64)>, WaitError> {
        /// The takers at the front of the line poll often, and the others doze.
        const FRONT: u32 = 256;
        const FRONT_NAP: u32 = 100;
        const DOZE: u32 = 2000;

        let ticket = ends.next_taker();
        // It watches the slot of the taker this far ahead, until that one is served.
        let mut ahead = if ends.backlog() < -(FRONT as i32) { FRONT } else { 0 };
        let (mut wait, mut polls, mut pulse) = (self.watchdog.begin(WaitKind::Task), 0u32, 0);
        let mut is_due = ends.backlog() > 0;
        loop {
            let flags = self.flags();
            let (header, lap) = self.locate(ticket.wrapping_sub(ahead));
            // An acquire empties the multiprocessor's cache, so a mere poll does without.
            // It pairs with the fence before `publish`.
            let seen = Header(match is_due {
                true => header.load(Acquire, Device),
                false => header.load(Relaxed, Device),
            });
            if seen.has_had(lap) {
                if is_due {
                    return Ok(Some((seen, flags)));
                }
                (is_due, ahead) = (ahead == 0, 0);
                continue;
            }
            if flags & Flag::Over as u64 != 0 {
                return Ok(None);
            }
            (is_due, polls) = (false, polls.wrapping_add(1));
            // It must be fresh at each look at the clock, which takes at least 15 polls.
            if polls.is_multiple_of(8) {
                pulse = self.counter(Counter::Pulse).load(Relaxed, Device);
            }
            wait.pause_for(pulse, if ahead == 0 { FRONT_NAP } else { DOZE })?;
        }
    }

    /// Waits for the chunk of `ticket`, which a giver has drawn, and a sweep has given to this thread.
    #[inline(always)]
    #[track_caller]
    pub(super) fn await_claimed(self, ticket: u32) -> Result<Header, WaitError> {
        let ((header, lap), mut wait) = (self.locate(ticket), self.watchdog.begin(WaitKind::Task));
        loop {
            // Pairs with the fence before `publish`.
            let seen = Header(header.load(Acquire, Device));
            if seen.has_had(lap) {
                return Ok(seen);
            }
            wait.pause_for(0, 200)?;
        }
    }

    /// Frees the slot of `ticket`, once its chunk has been read.
    #[inline(always)]
    pub(super) fn vacate(self, ticket: u32) {
        let (header, lap) = self.locate(ticket);
        // Pairs with the load in `await_slot`.
        header.store(Header::free(lap.wrapping_add(self.slots)).0, Release, Device);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tickets_wrap_with_the_backlog_on_either_side_of_zero() {
        let mut ends = RingEnds(u64::from(u32::MAX - 2) << 32);
        let (mut giver, mut taker) = (u32::MAX - 2, u32::MAX - 2);
        for gives in [false, false, false, false, true, true, true, true, true, true, false] {
            if gives {
                (ends.0, giver) = (ends.0.wrapping_add(RingEnds::GIVEN), giver.wrapping_add(1));
            } else {
                (ends.0, taker) = (ends.0.wrapping_sub(1), taker.wrapping_add(1));
            }
            assert_eq!((ends.next_giver(), ends.next_taker()), (giver, taker));
            assert_eq!(ends.backlog(), giver.wrapping_sub(taker) as i32);
        }
    }

    #[test]
    fn laps_compare_across_the_wrap() {
        for lap in [0, 1 << 31, 64u32.wrapping_neg()] {
            assert!(!Header::new(lap.wrapping_sub(64), 7, CHUNK).has_had(lap));
            assert!(!Header::free(lap).has_had(lap));
            assert!(Header::new(lap, 0, 0).has_had(lap));
            assert!(Header::free(lap.wrapping_add(64)).has_had(lap));
        }
    }
}
