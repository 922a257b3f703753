//! How a warp shares its tasks through the pool: what it takes, when it gives, and how much.

use super::loops::Cut;
use super::pool::{CHUNK, Counter, Flag, Header, RingEnds, TaskPool};
use super::priority::Ranking;
use super::worker::{Next, Worker};
use crate::atomic::{Relaxed, Release, Scope::Device, fence};
use crate::queue::team::Members;
use crate::sync::WaitError;
use crate::sync::watch::WaitKind;
use crate::{Item, arch, block, grid, warp};

/// The nanoseconds between a busy warp's looks at the pool. Each is a load of a busy word.
const LOOK_EVERY: u32 = 20_000;
/// A backlog below this may be gone in a moment.
const SHORT_BACKLOG: i32 = 64;

/// So many tasks, in so many chunks of `size`, of which the last may be short.
#[derive(Clone, Copy)]
pub(super) struct Parcel {
    pub count: u32,
    pub chunks: u32,
    pub size: u32,
}

/// This warp's name in the chunks that it gives. Zero stands for the host.
#[inline(always)]
pub(super) fn name() -> u32 {
    arch::in_place(grid::block_rank() as u32 * 32 + block::rank() / 32) + 1
}

impl<T: Item, C: Cut<T>, P: Ranking<T>> Worker<'_, T, C, P> {
    /// The most tasks that it keeps while other warps are idle, if `width` make a round. Where the
    /// order is free, a small surplus is sooner run than given away.
    #[inline(always)]
    fn fair_share(&self, width: u32) -> u32 {
        width * if self.workers.oldest_first { 1 } else { 2 }
    }

    /// The most tasks or pieces that it runs, while other warps are idle, before it stops to share.
    /// With loops or priorities, a stop costs more, and the number of tasks swings more.
    #[inline(always)]
    pub fn most_unshared(&self) -> u32 {
        self.fair_share(self.width()) * if C::HAS_LOOPS || P::HAS_PRIORITIES { 2 } else { 1 }
    }

    /// Whether its tasks are all younger than those in the pool, and should not be. With
    /// priorities, the threshold keeps the order instead.
    #[inline(always)]
    pub fn is_overtaking(&self) -> bool {
        !P::HAS_PRIORITIES & self.workers.oldest_first & (self.backlog > 0) & (self.inherited == 0)
    }

    /// Whether it is time to look at the pool. Lanes may disagree.
    #[inline(always)]
    pub fn is_look_due(&self) -> bool {
        (arch::clock() as u32).wrapping_sub(self.looked_at) >= LOOK_EVERY
    }

    #[inline(always)]
    #[track_caller]
    fn now(&self) -> u32 {
        self.local.lanes.shuffle(arch::clock() as u32, 0)
    }

    /// Makes the next look due at once.
    #[inline(always)]
    #[track_caller]
    pub fn look_soon(&mut self) {
        self.looked_at = self.now().wrapping_sub(LOOK_EVERY);
    }

    /// Goes idle, and waits for a chunk. `None` means that the run is over.
    #[inline(always)]
    #[track_caller]
    pub fn take(&mut self, has_unit: bool) -> Result<Option<Next>, WaitError> {
        const OVER: u32 = 0;
        const FAILED: u32 = 1;
        let pool = self.pool;
        let [ticket, backlog, header, flags] = self.local.lanes.lead(|| {
            let ends = pool.draw_to_take();
            if has_unit {
                pool.retire();
            }
            let (header, flags) = match pool.await_chunk(ends) {
                Ok(Some((header, flags))) => (header.0 as u32, flags as u32),
                Ok(None) => (OVER, 0),
                Err(_) => (FAILED, 0),
            };
            [ends.next_taker(), ends.backlog() as u32, header, flags]
        });
        let header = match header {
            OVER => return Ok(None),
            FAILED => return Err(self.fail()),
            _ => Header(header.into()),
        };
        let threshold = if P::HAS_PRIORITIES { self.buckets().threshold() } else { 0.0 };
        self.unpack(pool, ticket, header.tasks());
        self.local.lanes.sync();
        if warp::lane() == 0 {
            pool.vacate(ticket);
            if header.tasks() != 0 && ![0, name()].contains(&header.giver()) {
                pool.counter(Counter::Steals).add(1);
            }
        }
        self.inherited = header.tasks();
        self.note_depth(header.tasks());
        self.backlog = backlog as i32 - 1;
        self.looked_at = self.now();
        if (0..SHORT_BACKLOG).contains(&self.backlog) {
            self.looked_at = self.looked_at.wrapping_sub(LOOK_EVERY);
        }
        if P::HAS_PRIORITIES {
            self.threshold = self.local.lanes.shuffle(threshold, 0);
            self.wake(if header.tasks() == 0 { header.giver() } else { 0 })?;
        }
        Ok(Some(if flags == 0 { Next::Work } else { Next::Stop }))
    }

    /// Adds the `tasks` of a chunk that is this warp's to the deque, which has room.
    #[inline(always)]
    #[track_caller]
    pub fn unpack(&mut self, pool: TaskPool<'_>, ticket: u32, tasks: u32) {
        for index in self.share(tasks) {
            // SAFETY: the caller vouches for both sides, and each lane has its own task.
            unsafe {
                let task = arch::read(pool.chunk::<T>(ticket).add(index as usize));
                self.local.write(self.local.len + index, task);
            }
        }
        self.local.len += tasks;
    }

    /// Looks at the pool if that is due, and gives it the tasks that this warp should not keep.
    #[inline(always)]
    #[track_caller]
    pub fn balance(&mut self) -> Result<Next, WaitError> {
        if self.local.len == 0 {
            return Ok(Next::Work);
        }
        let (has_looked, mut is_overdue) = (self.local.lanes.any(self.is_look_due()), false);
        if has_looked && self.look(&mut is_overdue) == Next::Stop {
            return Ok(Next::Stop);
        }
        if P::HAS_PRIORITIES {
            let next = self.sift(false)?;
            if next == Next::Stop || self.local.len == 0 {
                return Ok(next);
            } else if is_overdue & (self.backlog >= 0) {
                self.cut_bucket();
            }
        }
        let (mut width, idle) = (self.width(), self.backlog.min(0).unsigned_abs());
        if C::HAS_LOOPS && idle != 0 {
            width = self.front().split::<T, C>(&mut self.local, idle);
        }
        // By the time of a look, even a small surplus may be waiting behind long tasks.
        let kept = if has_looked { width } else { self.fair_share(width) };
        let (len, half) = (self.local.len, self.local.capacity / 2);
        let (mut chunks, mut size) = (0, CHUNK);
        if self.is_overtaking() {
            chunks = len.div_ceil(CHUNK);
        } else if idle != 0 && len > kept {
            // Equal parts for this warp and the idle ones, but none far below a round.
            let parts = len.div_ceil(width).min(1 + idle);
            (chunks, size) = (parts - 1, (len / parts).min(CHUNK));
        }
        if len.saturating_sub(chunks * size) > half {
            (chunks, size) = ((len - half / 2).div_ceil(CHUNK).min((len - 1) / CHUNK), CHUNK);
        }
        if chunks == 0 {
            Ok(Next::Work)
        } else {
            self.give(Parcel { chunks, size, count: len.min(chunks * size) })
        }
    }

    /// Reads the pool's backlog and flags, and the state of the buckets.
    #[inline(always)]
    #[track_caller]
    fn look(&mut self, is_overdue: &mut bool) -> Next {
        let (pool, buckets) = (self.pool, self.buckets());
        let [backlog, flags, overdue, low, high] = self.local.lanes.lead(|| {
            pool.pulse();
            let ends = RingEnds(pool.counter(Counter::Ends).load(Relaxed, Device));
            let (threshold, is_overdue) = match P::HAS_PRIORITIES {
                true => (buckets.threshold(), buckets.look(ends.backlog())),
                false => (0.0, false),
            };
            let [low, high] = bytemuck::cast(threshold);
            [ends.backlog(), pool.flags() as i32, is_overdue.into(), low, high]
        });
        (self.backlog, self.looked_at, *is_overdue) = (backlog, self.now(), overdue != 0);
        if P::HAS_PRIORITIES {
            self.adopt(bytemuck::cast([low, high]));
        }
        if flags == 0 { Next::Work } else { Next::Stop }
    }

    /// Moves the tasks that it would run last to the pool.
    #[inline(always)]
    #[track_caller]
    fn give(&mut self, parcel: Parcel) -> Result<Next, WaitError> {
        let (local, oldest, count) = (self.local, !self.workers.oldest_first, parcel.count);
        let start = local.end(oldest, count);
        // SAFETY: the index is below `count`, and a sync followed the last write.
        let task = |index| unsafe { local.read(start + index) };
        let Some(backlog) = self.hand_over(self.pool, parcel, task)? else {
            return Ok(Next::Stop);
        };
        arch::count("scheduler.give");
        self.local.remove(oldest, count);
        self.inherited = self.inherited.min(self.local.len);
        self.backlog = backlog;
        self.note_depth((backlog.max(0) as u32).saturating_mul(CHUNK));
        Ok(Next::Work)
    }

    /// Puts `task(0)` up to `task(count - 1)` into `pool`. Returns the pool's backlog, or pauses the
    /// run if there is no room.
    #[inline(always)]
    #[track_caller]
    pub fn hand_over(
        &self,
        pool: TaskPool<'_>,
        Parcel { count, chunks, size }: Parcel,
        task: impl Fn(u32) -> T,
    ) -> Result<Option<i32>, WaitError> {
        let Some(ends) = self.open_slots(pool, chunks)? else {
            if warp::lane() == 0 {
                self.pool.pause(chunks);
            }
            return Ok(None);
        };
        let first = ends.next_giver();
        for index in self.share(count) {
            let chunk = pool.chunk::<T>(first.wrapping_add(index / size));
            // SAFETY: the slots are this warp's, and each lane has its own place in them.
            unsafe { arch::write(chunk.add((index % size) as usize), task(index)) };
        }
        self.local.lanes.sync();
        // Pairs with the acquires in `TaskPool::await_chunk` and `TaskPool::await_claimed`.
        fence(Release, Device);
        for chunk in self.share(chunks) {
            pool.publish(first.wrapping_add(chunk), name(), size.min(count - chunk * size));
        }
        Ok(Some(ends.backlog().wrapping_add(chunks as i32)))
    }

    /// Wakes about `warps` idle warps with empty chunks, so that they join a sweep. In place of a
    /// giver, each chunk names how many more its taker is to wake.
    #[inline(always)]
    #[track_caller]
    pub fn wake(&self, warps: u32) -> Result<(), WaitError> {
        let chunks = warps.min(self.local.lanes.count());
        if chunks != 0
            && let Some(ends) = self.open_slots(self.pool, chunks)?
            && warp::lane() < chunks
        {
            arch::count("scheduler.wake");
            let more = (warps - 1 - warp::lane()) / chunks;
            self.pool.publish_empty(ends.next_giver().wrapping_add(warp::lane()), more);
        }
        Ok(())
    }

    /// Reserves `chunks` of `pool` if it has room, draws their tickets, and waits for their slots.
    #[inline(always)]
    #[track_caller]
    fn open_slots(&self, pool: TaskPool<'_>, chunks: u32) -> Result<Option<RingEnds>, WaitError> {
        let lanes = self.local.lanes;
        let [is_granted, low, high] = lanes.lead(|| {
            if !pool.try_reserve(chunks) {
                return [0; 3];
            }
            let [low, high] = bytemuck::cast(pool.draw_to_give(chunks).0);
            [1u32, low, high]
        });
        if is_granted == 0 {
            return Ok(None);
        }
        let (ends, mut failed) = (RingEnds(bytemuck::cast([low, high])), false);
        for chunk in self.share(chunks) {
            failed |= pool.await_slot(ends.next_giver().wrapping_add(chunk)).is_err();
        }
        lanes.sync();
        if lanes.any(failed) { Err(self.fail()) } else { Ok(Some(ends)) }
    }

    /// Ends the run after a wait has given up.
    #[inline(always)]
    pub fn fail(&self) -> WaitError {
        if warp::lane() == 0 {
            self.pool.raise(Flag::Over);
        }
        WaitError(WaitKind::Task)
    }
}
