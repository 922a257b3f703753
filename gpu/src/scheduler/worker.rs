//! A warp's loop: take a chunk, run rounds of tasks, and share the surplus.

use super::context::Context;
use super::local::WarpDeque;
use super::overflow::Overflow;
use super::pool::{CHUNK, Counter, Flag, RingEnds, TaskPool};
use super::{SchedulerView, Workers};
use crate::atomic::{Relaxed, Release, Scope::Device, fence};
use crate::queue::team::{Members, steps};
use crate::sync::WaitError;
use crate::sync::watch::WaitKind;
use crate::{Item, Output, arch, block, grid, warp};

/// The nanoseconds between a busy warp's looks at the pool. Each is a load of a busy word.
const LOOK_EVERY: u32 = 20_000;
/// A backlog below this may be gone in a moment.
const SHORT_BACKLOG: i32 = 64;

/// One warp of a run. Every field is the same in all its lanes.
pub(super) struct Worker<'a, T> {
    pool: TaskPool<'a>,
    saved: Output<'a, T>,
    workers: Workers,
    local: WarpDeque<T>,
    /// The pool's backlog when it last saw it, and the low bits of the clock at its last look.
    backlog: i32,
    looked_at: u32,
    /// Tasks of the last chunk that have yet to run, if the oldest run first.
    inherited: u32,
    peak_depth: u32,
}

/// What a busy warp does next.
#[derive(PartialEq)]
enum Next {
    Work,
    Stop,
}

/// This warp's name in the chunks that it gives. Zero stands for the host.
#[inline(always)]
fn name() -> u32 {
    grid::block_rank() as u32 * 32 + block::rank() / 32 + 1
}

impl<'a, T: Item> Worker<'a, T> {
    #[inline(always)]
    #[track_caller]
    pub fn new(scheduler: SchedulerView<'a, T>, workers: Workers) -> Option<Self> {
        let SchedulerView { pool, saved, blocks } = scheduler;
        if grid::block_rank() >= blocks {
            return None;
        }
        let local = WarpDeque::new(pool)?;
        // Either mistake would have lanes read tasks that nobody wrote.
        let mine = u32::from(workers.are_warps) | u32::from(workers.oldest_first) << 1;
        let leaders = local.lanes.lead(|| if pool.enter() { mine } else { u32::MAX });
        assert!(mine == leaders, "each thread runs the scheduler once, with the same workers");
        arch::count("scheduler.lane");
        if warp::lane() == 0 {
            local.reset();
        }
        Some(Self {
            pool,
            saved,
            workers,
            local,
            backlog: 0,
            inherited: 0,
            looked_at: 0,
            peak_depth: 0,
        })
    }

    /// This lane's share of `0..count`.
    #[inline(always)]
    fn share(&self, count: u32) -> impl Iterator<Item = u32> + use<T> {
        steps(warp::lane(), count, self.local.lanes.count())
    }

    /// The tasks of one round.
    #[inline(always)]
    fn width(&self) -> u32 {
        if self.workers.are_warps { 1 } else { self.local.lanes.count() }
    }

    /// The most tasks that it keeps while other warps are idle. Where the order
    /// is free, a small surplus is sooner run than given away.
    #[inline(always)]
    fn fair_share(&self) -> u32 {
        self.width() * if self.workers.oldest_first { 1 } else { 2 }
    }

    /// Whether its tasks are all younger than those in the pool, and should not be.
    #[inline(always)]
    fn is_overtaking(&self) -> bool {
        self.workers.oldest_first & (self.backlog > 0) & (self.inherited == 0)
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
        while let Some(mut next) = self.take(has_unit)? {
            while next == Next::Work && self.local.len != 0 {
                next = match self.rounds(&mut handle, &mut overflow, &mut finished) {
                    Next::Work => self.balance()?,
                    Next::Stop => Next::Stop,
                };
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
        let (lanes, Workers { are_warps, oldest_first }) = (self.local.lanes, self.workers);
        let most = self.local.capacity / 2;
        let most = if self.backlog < 0 { most.min(self.fair_share()) } else { most };
        let mine = if are_warps { 0 } else { warp::lane() };
        loop {
            let count = self.local.len.min(self.width());
            let offset = self.local.end(oldest_first, count) + mine.min(count - 1);
            // SAFETY: the offset is below the length, and a sync followed the last write.
            let task = unsafe { self.local.read(offset) };
            self.local.remove(oldest_first, count);
            self.inherited = self.inherited.saturating_sub(count);
            self.local.open(count);
            let mut must_stop = false;
            if mine < count {
                let context = Context::new(self.local, are_warps, overflow);
                let is_finished;
                (is_finished, must_stop) = context.run(task, handle);
                *finished += u64::from(is_finished);
            }
            self.local.close();
            self.peak_depth = self.peak_depth.max(self.local.len);
            let is_due = lanes.any(must_stop | self.is_look_due());
            if is_due | (self.local.len.wrapping_sub(1) >= most) | self.is_overtaking() {
                return if lanes.any(must_stop) { Next::Stop } else { Next::Work };
            }
        }
    }

    /// Whether it is time to look at the pool. Lanes may disagree.
    #[inline(always)]
    fn is_look_due(&self) -> bool {
        (arch::clock() as u32).wrapping_sub(self.looked_at) >= LOOK_EVERY
    }

    #[inline(always)]
    #[track_caller]
    fn now(&self) -> u32 {
        self.local.lanes.shuffle(arch::clock() as u32, 0)
    }

    /// Goes idle, and waits for a chunk. `None` means that the run is over.
    #[inline(always)]
    #[track_caller]
    fn take(&mut self, has_unit: bool) -> Result<Option<Next>, WaitError> {
        const FAILED: u32 = u32::MAX;
        let pool = self.pool;
        let [ticket, backlog, tasks, marks] = self.local.lanes.lead(|| {
            let ends = pool.draw_to_take();
            if has_unit {
                pool.retire();
            }
            let (tasks, marks) = match pool.await_chunk(ends) {
                Ok(Some((header, flags))) => (header.tasks(), header.giver() << 8 | flags as u32),
                Ok(None) => (0, 0),
                Err(_) => (FAILED, 0),
            };
            [ends.next_taker(), ends.backlog() as u32, tasks, marks]
        });
        match tasks {
            0 => return Ok(None),
            FAILED => return Err(self.fail()),
            _ => {}
        }
        for index in self.share(tasks) {
            // SAFETY: the chunk is this warp's, the deque is empty, and each lane has its own task.
            unsafe {
                self.local.write(index, arch::read(pool.chunk::<T>(ticket).add(index as usize)))
            };
        }
        self.local.lanes.sync();
        if warp::lane() == 0 {
            pool.vacate(ticket);
            if ![0, name()].contains(&(marks >> 8)) {
                pool.counter(Counter::Steals).fetch_add(1, Relaxed, Device);
            }
        }
        (self.local.len, self.inherited) = (tasks, tasks);
        self.peak_depth = self.peak_depth.max(tasks);
        self.backlog = backlog as i32 - 1;
        self.looked_at = self.now();
        if (0..SHORT_BACKLOG).contains(&self.backlog) {
            self.looked_at = self.looked_at.wrapping_sub(LOOK_EVERY);
        }
        Ok(Some(if marks as u8 == 0 { Next::Work } else { Next::Stop }))
    }

    /// Looks at the pool if that is due, and gives it the tasks that this warp should not keep.
    #[inline(always)]
    #[track_caller]
    fn balance(&mut self) -> Result<Next, WaitError> {
        let (pool, lanes, len) = (self.pool, self.local.lanes, self.local.len);
        if len == 0 {
            return Ok(Next::Work);
        }
        let mut kept = self.fair_share();
        if lanes.any(self.is_look_due()) {
            // By now even a small surplus may be waiting behind long tasks.
            kept = self.width();
            let [backlog, flags] = lanes.lead(|| {
                pool.pulse();
                [
                    RingEnds(pool.counter(Counter::Ends).load(Relaxed, Device)).backlog(),
                    pool.flags() as i32,
                ]
            });
            if flags != 0 {
                return Ok(Next::Stop);
            }
            (self.backlog, self.looked_at) = (backlog, self.now());
        }
        let (mut chunks, mut size, half) = (0, CHUNK, self.local.capacity / 2);
        if self.is_overtaking() {
            chunks = len.div_ceil(CHUNK);
        } else if self.backlog < 0 && len > kept {
            // Equal parts for this warp and the idle ones, but none below half a round.
            let parts = len.div_ceil(self.width()).min(1 + self.backlog.unsigned_abs());
            (chunks, size) = (parts - 1, (len / parts).min(CHUNK));
        }
        if len.saturating_sub(chunks * size) > half {
            (chunks, size) = ((len - half / 2).div_ceil(CHUNK).min((len - 1) / CHUNK), CHUNK);
        }
        if chunks == 0 { Ok(Next::Work) } else { self.give(chunks, size) }
    }

    /// Moves the tasks that it would run last to the pool. The last chunk may be short.
    #[inline(always)]
    #[track_caller]
    fn give(&mut self, chunks: u32, size: u32) -> Result<Next, WaitError> {
        let (pool, lanes, oldest) = (self.pool, self.local.lanes, !self.workers.oldest_first);
        let [is_granted, first, backlog] = lanes.lead(|| {
            if !pool.reserve(chunks) {
                return [0; 3];
            }
            let ends = pool.draw_to_give(chunks);
            [1, ends.next_giver(), ends.backlog() as u32]
        });
        if is_granted == 0 {
            return Ok(Next::Stop);
        }
        arch::count("scheduler.give");
        let mut failed = false;
        for chunk in self.share(chunks) {
            failed |= pool.await_slot(first.wrapping_add(chunk)).is_err();
        }
        lanes.sync();
        if lanes.any(failed) {
            return Err(self.fail());
        }
        let count = self.local.len.min(chunks * size);
        let start = self.local.end(oldest, count);
        for index in self.share(count) {
            let chunk = pool.chunk::<T>(first.wrapping_add(index / size));
            // SAFETY: the slots are this warp's, and each lane has its own task of the deque.
            unsafe {
                arch::write(chunk.add((index % size) as usize), self.local.read(start + index))
            };
        }
        lanes.sync();
        // Pairs with the acquire in `TaskPool::await_chunk`.
        fence(Release, Device);
        for chunk in self.share(chunks) {
            pool.publish(first.wrapping_add(chunk), name(), size.min(count - chunk * size));
        }
        self.local.remove(oldest, count);
        self.inherited = self.inherited.min(self.local.len);
        self.backlog = backlog.wrapping_add(chunks) as i32;
        self.peak_depth = self.peak_depth.max((self.backlog.max(0) as u32).saturating_mul(CHUNK));
        Ok(Next::Work)
    }

    /// Leaves its tasks for the host, and gives up its unit.
    #[inline(always)]
    #[track_caller]
    fn save(&self) {
        let (saved, len) = (self.pool.counter(Counter::Saved), self.local.len);
        let first = self.local.lanes.lead(|| {
            self.pool.retire();
            saved.fetch_add(len.into(), Relaxed, Device) as usize
        });
        for index in self.share(len) {
            // SAFETY: the add gave these places to this warp, and each lane has its own task.
            unsafe { self.saved.write(first + index as usize, self.local.read(index)) };
        }
    }

    #[inline(always)]
    fn fail(&self) -> WaitError {
        if warp::lane() == 0 {
            self.pool.raise(Flag::Over);
        }
        WaitError(WaitKind::Task)
    }

    #[inline(always)]
    fn report(&self, finished: u64) {
        if finished != 0 {
            self.pool.counter(Counter::Finished).fetch_add(finished, Relaxed, Device);
        }
        if warp::lane() == 0 && self.peak_depth != 0 {
            self.pool.counter(Counter::PeakDepth).fetch_max(
                self.peak_depth.into(),
                Relaxed,
                Device,
            );
        }
    }
}
