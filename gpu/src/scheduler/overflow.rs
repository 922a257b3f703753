//! Room for the children that do not fit a warp's deque.
//!
//! A thread reserves whole chunks of the pool, and gathers their tasks on its
//! stack. It draws a ticket only for a chunk that is complete, so no handler can
//! hold up the ring. All this is rare, and stays out of the handler's code.

use core::mem::{MaybeUninit, take, transmute};

use super::pool::{CHUNK, Counter, Flag, TaskPool};
use crate::atomic::{Relaxed, Release, Scope::Device, fence};
use crate::queue::team::steps;
use crate::{Item, arch};

pub(super) struct Overflow<T> {
    pool: TaskPool<'static>,
    /// The warp's name in the chunks that it gives.
    giver: u32,
    /// Reserved chunks that are not yet in the pool. The first has `filled` tasks.
    chunks: u32,
    filled: u32,
    must_stop: bool,
    tasks: [MaybeUninit<T>; CHUNK as usize],
}

impl<T: Item> Overflow<T> {
    /// # Safety
    ///
    /// It does not outlive `pool`. Hiding that lifetime leaves a `Context` with only one.
    #[inline(always)]
    pub unsafe fn new(pool: TaskPool<'_>, giver: u32) -> Self {
        // SAFETY: the caller vouches for the lifetime.
        let pool = unsafe { transmute::<TaskPool<'_>, TaskPool<'static>>(pool) };
        let tasks = [const { MaybeUninit::uninit() }; CHUNK as usize];
        Self { pool, giver, chunks: 0, filled: 0, must_stop: false, tasks }
    }

    /// Makes room for `count` more tasks, or else pauses the run.
    #[cold]
    #[inline(never)]
    pub fn reserve(&mut self, count: u32) -> bool {
        arch::count("scheduler.reserve.pool");
        let needed = (u64::from(self.filled) + u64::from(count)).div_ceil(CHUNK.into()) as u32;
        if needed > self.chunks {
            if !self.pool.try_reserve(needed - self.chunks) {
                self.pool.pause(needed - self.chunks);
                arch::count("scheduler.reserve.refused");
                self.must_stop = true;
                return false;
            }
            self.chunks = needed;
        }
        true
    }

    /// Adds a task, for which there is room.
    // As a call, it would have every spawned task pass through the stack.
    #[inline(always)]
    pub fn push(&mut self, task: T) {
        self.tasks[(self.filled % CHUNK) as usize].write(task);
        self.filled += 1;
        if self.filled == CHUNK {
            self.flush();
        }
    }

    #[cold]
    #[inline(never)]
    pub fn cancel(&mut self) {
        self.pool.raise(Flag::Cancelled);
        self.must_stop = true;
    }

    #[inline(always)]
    pub fn is_cancelled(&self) -> bool {
        self.pool.flags() & Flag::Cancelled as u64 != 0
    }

    /// Gives the pool a handler's last tasks and its unused chunks. Returns whether the warp must
    /// stop.
    #[cold]
    #[inline(never)]
    pub fn finish(&mut self) -> bool {
        if self.filled != 0 {
            self.flush();
        }
        if self.chunks != 0 {
            self.pool.counter(Counter::Load).fetch_sub(
                take(&mut self.chunks).into(),
                Relaxed,
                Device,
            );
        }
        self.must_stop
    }

    #[cold]
    #[inline(never)]
    fn flush(&mut self) {
        let (count, ticket) = (take(&mut self.filled), self.pool.draw_to_give(1).next_giver());
        self.chunks -= 1;
        if self.pool.await_slot(ticket).is_err() {
            self.pool.raise(Flag::Over);
            self.must_stop = true;
            return;
        }
        let chunk = self.pool.chunk::<T>(ticket);
        for index in steps(0, count, 1).map(|index| index as usize) {
            // SAFETY: the first `count` tasks are written, and the slot is this thread's.
            unsafe {
                arch::write(chunk.add(index), self.tasks[index % CHUNK as usize].assume_init())
            };
        }
        // Pairs with the acquire in `TaskPool::await_chunk`.
        fence(Release, Device);
        self.pool.publish(ticket, self.giver, count);
    }
}
