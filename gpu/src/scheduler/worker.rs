//! A warp's loop: get tasks, run rounds of them, and leave the rest when the run stops.

use core::marker::PhantomData;

use super::context::Context;
use super::local::WarpDeque;
use super::loops::{Cut, Deal, Front};
use super::overflow::Overflow;
use super::pool::{Counter, Flag, TaskPool};
use super::priority::Ranking;
use super::sharing::name;
use super::{SchedulerView, Workers};
use crate::atomic::{Relaxed, Scope::Device};
use crate::queue::team::{Members, steps};
use crate::sync::WaitError;
use crate::{Item, Output, arch, block, grid, warp};

/// One warp of a run. Every field is the same in all its lanes.
pub(super) struct Worker<'a, T, C, P> {
    pub pool: TaskPool<'a>,
    pub deferred: TaskPool<'a>,
    saved: Output<'a, T>,
    pub workers: Workers,
    pub priority: P,
    pub local: WarpDeque<T>,
    /// The pool's backlog when it last saw it, and the low bits of the clock at its last look.
    pub backlog: i32,
    pub looked_at: u32,
    /// The highest priority that may run, when it last saw that.
    pub threshold: f64,
    /// Tasks of the last chunk that have yet to run, if the oldest run first.
    pub inherited: u32,
    peak_depth: u32,
    _cut: PhantomData<C>,
}

/// What a busy warp does next.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    Work,
    Stop,
}

impl<'a, T: Item, C: Cut<T>, P: Ranking<T>> Worker<'a, T, C, P> {
    #[inline(always)]
    #[track_caller]
    pub fn new(scheduler: SchedulerView<'a, T>, workers: Workers, priority: P) -> Option<Self> {
        let SchedulerView { pool, deferred, saved, blocks } = scheduler;
        if grid::block_rank() >= blocks {
            return None;
        }
        if P::HAS_PRIORITIES && deferred.slots == 0 {
            if block::rank() == 0 {
                pool.raise(Flag::NeedsSecondPool);
            }
            return None;
        }
        let local = WarpDeque::new(pool, P::HAS_PRIORITIES)?;
        // Either mistake would have lanes read tasks that nobody wrote.
        let kind = [workers.are_warps, workers.oldest_first, C::HAS_LOOPS, P::HAS_PRIORITIES];
        let mine = u32::from_le_bytes(kind.map(u8::from));
        let leaders =
            local.lanes.lead(|| if pool.enter(P::HAS_PRIORITIES) { mine } else { u32::MAX });
        assert!(
            mine == leaders,
            "each thread runs the scheduler once, in the same way and with the same workers"
        );
        arch::count("scheduler.lane");
        if warp::lane() == 0 {
            local.reset();
        }
        Some(Self {
            pool,
            deferred,
            saved,
            workers,
            priority,
            local,
            backlog: 0,
            looked_at: 0,
            threshold: f64::NEG_INFINITY,
            inherited: 0,
            peak_depth: 0,
            _cut: PhantomData,
        })
    }

    /// This lane's share of `0..count`.
    #[inline(always)]
    pub fn share(&self, count: u32) -> impl Iterator<Item = u32> + use<T, C, P> {
        steps(arch::in_place(warp::lane()), count, self.local.lanes.count())
    }

    /// The tasks, or the pieces of loops, that make one round.
    #[inline(always)]
    pub fn width(&self) -> u32 {
        if self.workers.are_warps { 1 } else { self.local.lanes.count() }
    }

    #[inline(always)]
    pub fn front(&self) -> Front {
        Front { oldest_first: self.workers.oldest_first, width: self.width() }
    }

    #[inline(always)]
    pub fn note_depth(&mut self, tasks: u32) {
        self.peak_depth = self.peak_depth.max(tasks);
    }

    #[inline(always)]
    #[track_caller]
    pub fn work(
        mut self,
        mut handle: impl FnMut(T, &mut Context<'_, T>) -> Option<T>,
    ) -> Result<(), WaitError> {
        // SAFETY: it ends with this call.
        let mut overflow = unsafe { Overflow::new(self.pool, name()) };
        let (mut finished, mut has_unit) = (0, false);
        while let Some(mut next) = self.get_tasks(has_unit)? {
            // New tasks may be too early, or long enough to share.
            let mut may_run = !(P::HAS_PRIORITIES || C::HAS_LOOPS);
            while next == Next::Work && self.local.len != 0 {
                if may_run {
                    next = self.rounds(&mut handle, &mut overflow, &mut finished);
                }
                if next == Next::Work {
                    next = self.balance()?;
                }
                may_run = true;
            }
            if next == Next::Stop {
                self.save();
                break;
            }
            has_unit = true;
        }
        self.report(finished);
        Ok(())
    }

    /// Fills the empty deque. `None` means that the run is over.
    #[inline(always)]
    #[track_caller]
    fn get_tasks(&mut self, has_unit: bool) -> Result<Option<Next>, WaitError> {
        if P::HAS_PRIORITIES
            && has_unit
            && let Some(next) = self.refill()?
        {
            return Ok(Some(next));
        }
        self.take(has_unit && !P::HAS_PRIORITIES)
    }

    /// Runs rounds of tasks, in shared memory alone, until something else may be due.
    /// `finished` counts this lane's tasks.
    #[inline(always)]
    #[track_caller]
    fn rounds(
        &mut self,
        handle: &mut impl FnMut(T, &mut Context<'_, T>) -> Option<T>,
        overflow: &mut Overflow<T>,
        finished: &mut u64,
    ) -> Next {
        let (lanes, are_warps) = (self.local.lanes, self.workers.are_warps);
        let most = self.local.capacity / 2;
        let most = if self.backlog < 0 { most.min(self.most_unshared()) } else { most };
        let mine = if are_warps { 0 } else { warp::lane() };
        // The first round runs in any case, so that this and a sift cannot take turns for ever.
        let mut is_first = true;
        loop {
            let task = self.next_task(mine);
            if P::HAS_PRIORITIES && lanes.any(!is_first & self.is_early(&task)) {
                return Next::Work;
            }
            let may_keep = is_first | (self.backlog >= 0);
            let most_pieces = if may_keep { u32::MAX } else { self.most_unshared() };
            let Some(Deal { piece, count, removed }) = self.deal(task, mine, most_pieces) else {
                return Next::Work;
            };
            self.inherited = self.inherited.saturating_sub(removed);
            self.local.open(count);
            let mut must_stop = false;
            if mine < count {
                let may_retry = C::HAS_LOOPS && mine != 0;
                let context = Context::new(self.local, are_warps, may_retry, overflow);
                let is_finished;
                (is_finished, must_stop) = context.run(piece, handle);
                *finished += u64::from(is_finished);
            }
            self.local.close();
            self.note_depth(self.local.len);
            let is_due = lanes.any(must_stop | self.is_look_due());
            if is_due | (self.local.len.wrapping_sub(1) >= most) | self.is_overtaking() {
                return if lanes.any(must_stop) { Next::Stop } else { Next::Work };
            }
            is_first = false;
        }
    }

    /// One of the tasks that the next round starts from: the one of this `number`, or the last.
    #[inline(always)]
    #[track_caller]
    fn next_task(&self, number: u32) -> T {
        if C::HAS_LOOPS {
            return self.front().mine(&self.local);
        }
        let count = self.local.len.min(self.width());
        let offset = self.local.end(self.workers.oldest_first, count) + number.min(count - 1);
        // SAFETY: the offset is below the length, and a sync followed the last write.
        unsafe { self.local.read(offset) }
    }

    /// Takes a round out of the deque. `task` is what [`Self::next_task`] gave. Loops of
    /// over `most` pieces in all are left for the warp to share first.
    #[inline(always)]
    #[track_caller]
    fn deal(&mut self, task: T, number: u32, most: u32) -> Option<Deal<T>> {
        if C::HAS_LOOPS {
            return self.front().deal::<T, C>(&mut self.local, task, number, most);
        }
        let count = self.local.len.min(self.width());
        self.local.remove(self.workers.oldest_first, count);
        Some(Deal { piece: task, count, removed: count })
    }

    /// Leaves its tasks for the host, and gives up its unit.
    #[inline(always)]
    #[track_caller]
    fn save(&self) {
        let (saved, local) = (self.pool.counter(Counter::Saved), self.local);
        let first = local.lanes.lead(|| {
            self.pool.retire();
            saved.fetch_add((local.len + local.shelved).into(), Relaxed, Device) as usize
        });
        for index in self.share(local.len + local.shelved) {
            // SAFETY: the add gave these places to this warp, and each lane has its own task.
            unsafe {
                let task = match index.checked_sub(local.len).filter(|_| P::HAS_PRIORITIES) {
                    Some(index) => local.read_shelf(index),
                    None => local.read(index),
                };
                self.saved.write(first + index as usize, task);
            }
        }
    }

    #[inline(always)]
    fn report(&self, finished: u64) {
        if finished != 0 {
            self.pool.counter(Counter::Finished).fetch_add(finished, Relaxed, Device);
        }
        if warp::lane() == 0 && self.peak_depth != 0 {
            let peak = self.pool.counter(Counter::PeakDepth);
            peak.fetch_max(self.peak_depth.into(), Relaxed, Device);
        }
    }
}
