//! The pool between launches, when one kernel has it to itself.
//!
//! A pool at rest has its chunks in its first slots, and no taker has drawn a ticket.

use super::buckets::Word;
use super::pool::{BUCKETS_START, CHUNK, Counter, Flag, Header, RingEnds, TaskPool};
use crate::atomic::{Relaxed, Scope::Device};
use crate::{View, arch, grid};

/// Chunks in a row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Chunks {
    /// The first one's ticket.
    pub first: u32,
    /// Their number.
    pub count: u32,
}

/// What a launch has left in the pool's counters.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "the host's `RunReport` explains the counts")]
pub struct Summary {
    pub finished: u64,
    pub steals: u64,
    pub peak_depth: u64,
    /// Whether any warp ran the scheduler.
    pub has_run: bool,
    pub is_cancelled: bool,
    /// Whether the run could not start for lack of a pool for its deferred tasks.
    pub needs_second_pool: bool,
    /// Whether the run has stopped for lack of room.
    pub is_paused: bool,
    /// The chunks that are still in the pool, and in the pool of deferred tasks.
    pub left: [Chunks; 2],
    /// The tasks that the warps saved.
    pub saved: usize,
    /// The chunks of the largest reservation that was refused.
    pub wanted: usize,
}

impl Summary {
    /// How many of the pool's first words it is made from.
    pub const WORDS: usize = Counter::Flags as usize + 1;

    /// Whether the run has paused with tasks left.
    pub fn must_resume(&self) -> bool {
        !self.is_cancelled && (self.chunks() != 0 || self.saved != 0)
    }

    /// The chunks that are left in both pools.
    pub fn chunks(&self) -> usize {
        self.left.iter().map(|chunks| chunks.count as usize).sum()
    }

    /// Adds what the first [`Self::WORDS`] words of the pool of deferred tasks say.
    pub fn add_deferred(&mut self, words: &[u64]) {
        let released = RingEnds(words[BUCKETS_START + Word::Released as usize]);
        let first = released.next_giver().wrapping_sub(released.backlog().max(0) as u32);
        let count = RingEnds(words[Counter::Ends as usize]).next_giver().wrapping_sub(first);
        self.left[1] = Chunks { first, count };
    }

    /// Decodes the pool's first [`Self::WORDS`] words.
    pub fn new(words: &[u64]) -> Self {
        let read = |counter: Counter| words[counter as usize];
        let (ends, flags) = (RingEnds(read(Counter::Ends)), read(Counter::Flags));
        let left = Chunks { first: ends.next_taker(), count: ends.backlog().max(0) as u32 };
        Self {
            finished: read(Counter::Finished),
            steals: read(Counter::Steals),
            peak_depth: read(Counter::PeakDepth),
            has_run: flags != 0,
            is_cancelled: flags & Flag::Cancelled as u64 != 0,
            needs_second_pool: flags & Flag::NeedsSecondPool as u64 != 0,
            is_paused: flags & Flag::Paused as u64 != 0,
            left: [left, Chunks::default()],
            saved: read(Counter::Saved) as usize,
            wanted: read(Counter::Wanted) as usize,
        }
    }
}

impl TaskPool<'_> {
    /// Adds the tasks whose bytes are `tasks`, after the `chunks` that it has.
    ///
    /// # Safety
    ///
    /// The pool is at rest, and has room. The tasks are of its type. The whole grid calls this.
    #[inline(always)]
    pub unsafe fn seed(self, chunks: u32, tasks: View<'_, u8>) {
        let (bytes, whole) = (self.task_bytes as usize, CHUNK as usize);
        let count = tasks.len() / bytes;
        for index in grid::indices(count) {
            if index % whole == 0 {
                self.publish(chunks + (index / whole) as u32, 0, whole.min(count - index) as u32);
            }
            let task = tasks.as_ptr().wrapping_add(index * bytes);
            // SAFETY: the task lies in the view, and the caller vouches for the rest.
            unsafe { self.place(chunks as usize * whole + index, task) };
        }
        self.set_chunks(chunks + count.div_ceil(whole) as u32);
    }

    /// Copies the `chunks` of `old` that start at ticket `first`, after the `held` that it has.
    ///
    /// # Safety
    ///
    /// The pool is at rest, and has room. `old` has those chunks, of the same task
    /// type. The whole grid calls this.
    #[inline(always)]
    pub unsafe fn inherit(self, held: u32, old: TaskPool<'_>, first: u32, chunks: u32) {
        let whole = CHUNK as usize;
        for index in grid::indices(chunks as usize * whole) {
            let ticket = first.wrapping_add((index / whole) as u32);
            let size = Header(old.locate(ticket).0.load(Relaxed, Device)).tasks();
            if index % whole == 0 {
                self.publish(held + (index / whole) as u32, 0, size);
            }
            if index % whole < size as usize {
                let offset = index % whole * self.task_bytes as usize;
                // SAFETY: the task lies in its chunk, and the caller vouches for the rest.
                unsafe {
                    self.place(held as usize * whole + index, old.chunk::<u8>(ticket).add(offset))
                };
            }
        }
        self.set_chunks(held + chunks);
    }

    /// Copies a task to place `index`, which is this thread's.
    #[inline(always)]
    unsafe fn place(self, index: usize, task: *const u8) {
        let (ticket, within) = ((index / CHUNK as usize) as u32, index % CHUNK as usize);
        let bytes = self.task_bytes as usize;
        // SAFETY: the caller vouches for both places.
        unsafe { arch::copy(task, self.chunk::<u8>(ticket).add(within * bytes), bytes) };
    }

    #[inline(always)]
    fn set_chunks(self, chunks: u32) {
        if grid::rank() == 0 {
            self.counter(Counter::Ends).store(u64::from(chunks) * RingEnds::GIVEN, Relaxed, Device);
            self.counter(Counter::Load).store(chunks.into(), Relaxed, Device);
        }
    }
}
