//! The pool between launches, when one kernel has it to itself.
//!
//! A pool at rest has its chunks in its first slots, and no taker has drawn a ticket.

use super::pool::{CHUNK, Counter, Flag, Header, RingEnds, TaskPool};
use crate::atomic::{Relaxed, Scope::Device};
use crate::{View, arch, grid};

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
    /// The chunks that are still in the pool, and the ticket of the first.
    pub chunks: u32,
    pub first: u32,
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
        !self.is_cancelled && (self.chunks != 0 || self.saved != 0)
    }

    /// Decodes the pool's first [`Self::WORDS`] words.
    pub fn new(words: &[u64]) -> Self {
        let read = |counter: Counter| words[counter as usize];
        let (ends, flags) = (RingEnds(read(Counter::Ends)), read(Counter::Flags));
        Self {
            finished: read(Counter::Finished),
            steals: read(Counter::Steals),
            peak_depth: read(Counter::PeakDepth),
            has_run: flags != 0,
            is_cancelled: flags & Flag::Cancelled as u64 != 0,
            chunks: ends.backlog().max(0) as u32,
            first: ends.next_taker(),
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
            let size = whole.min(count - index / whole * whole) as u32;
            let task = tasks.as_ptr().wrapping_add(index * bytes);
            // SAFETY: the task lies in the view, and the caller vouches for the rest.
            unsafe { self.place(chunks as usize * whole + index, size, task) };
        }
        self.set_chunks(chunks + count.div_ceil(whole) as u32);
    }

    /// Copies the `chunks` of `old` that start at ticket `first`.
    ///
    /// # Safety
    ///
    /// The pool is empty, and has room. `old` has those chunks, of the same task
    /// type. The whole grid calls this.
    #[inline(always)]
    pub unsafe fn inherit(self, old: TaskPool<'_>, first: u32, chunks: u32) {
        let whole = CHUNK as usize;
        for index in grid::indices(chunks as usize * whole) {
            let ticket = first.wrapping_add((index / whole) as u32);
            let size = Header(old.locate(ticket).0.load(Relaxed, Device)).tasks();
            if index % whole < size as usize {
                let offset = index % whole * self.task_bytes as usize;
                // SAFETY: the task lies in its chunk, and the caller vouches for the rest.
                unsafe { self.place(index, size, old.chunk::<u8>(ticket).add(offset)) };
            }
        }
        self.set_chunks(chunks);
    }

    /// Copies a task to place `index`, which is this thread's, in a chunk of `size`.
    #[inline(always)]
    unsafe fn place(self, index: usize, size: u32, task: *const u8) {
        let (ticket, within) = ((index / CHUNK as usize) as u32, index % CHUNK as usize);
        let bytes = self.task_bytes as usize;
        // SAFETY: the caller vouches for both places.
        unsafe { arch::copy(task, self.chunk::<u8>(ticket).add(within * bytes), bytes) };
        if within == 0 {
            self.publish(ticket, 0, size);
        }
    }

    #[inline(always)]
    fn set_chunks(self, chunks: u32) {
        if grid::rank() == 0 {
            self.counter(Counter::Ends).store(u64::from(chunks) * RingEnds::GIVEN, Relaxed, Device);
            self.counter(Counter::Load).store(chunks.into(), Relaxed, Device);
        }
    }
}
