//! A warp's part in priorities: it shelves the tasks past the threshold, moves them to the pool of
//! deferred tasks, and takes them back in a sweep.

use bytemuck::Pod;

use super::buckets::{Buckets, is_hungry};
use super::loops::Cut;
use super::pool::{CHUNK, Counter, Flag};
use super::priority::Ranking;
use super::sharing::Parcel;
use super::worker::{Next, Worker};
use crate::atomic::{Acquire, Relaxed, Scope::Device, fence};
use crate::number::Ranked;
use crate::queue::team::{Members, steps};
use crate::sync::WaitError;
use crate::warp::Lanes;
use crate::{Item, arch, warp};

/// The least or the greatest of the values, in the first lane. `Lanes::reduce` would keep a dozen
/// registers all through the run, for what it works out ahead of the loop.
#[inline(always)]
#[track_caller]
fn extreme<V: Pod>(lanes: Lanes, value: V, pick: impl Fn(V, V) -> V) -> V {
    steps(0, 5, 1).fold(value, |value, step| {
        pick(value, lanes.shuffle(value, (warp::lane() + (1 << step)).min(lanes.count() - 1)))
    })
}

impl<'a, T: Item, C: Cut<T>, P: Ranking<T>> Worker<'a, T, C, P> {
    #[inline(always)]
    pub fn buckets(&self) -> Buckets<'a> {
        Buckets { pool: self.pool, deferred: self.deferred }
    }

    #[inline(always)]
    pub fn is_early(&self, task: &T) -> bool {
        P::HAS_PRIORITIES && self.priority.of(task) > self.threshold
    }

    /// Takes up a new threshold. If it has risen, the shelved tasks get another chance.
    #[inline(always)]
    #[track_caller]
    pub fn adopt(&mut self, threshold: f64) {
        if threshold > self.threshold && self.local.len + self.local.shelved <= self.local.capacity
        {
            for index in self.share(self.local.shelved) {
                // SAFETY: the deque has room, and each lane has its own task and place.
                unsafe { self.local.write(self.local.len + index, self.local.read_shelf(index)) };
            }
            self.local.lanes.sync();
            self.local.len += core::mem::take(&mut self.local.shelved);
        }
        self.threshold = threshold;
    }

    /// Moves the deque's tasks that lie past the threshold to the shelf. The rest keep their order.
    /// A sweep drops the needless ones among the former, since it would meet them again and again.
    #[inline(always)]
    #[track_caller]
    pub fn sift(&mut self, is_sweep: bool) -> Result<Next, WaitError> {
        let (lanes, lane) = (self.local.lanes, warp::lane());
        let (mut next, mut kept) = (Next::Work, 0);
        for first in steps(0, self.local.len, lanes.count()) {
            if next == Next::Work && self.local.shelved + lanes.count() > self.local.shelf_capacity
            {
                next = self.defer(self.local.shelved / CHUNK * CHUNK)?;
            }
            let is_task = first + lane < self.local.len;
            // SAFETY: the offset is below the length, and a sync followed the last write.
            let task = unsafe { self.local.read(if is_task { first + lane } else { first }) };
            let is_early = is_task & (next == Next::Work) && self.is_early(&task);
            let is_due = is_task & !is_early;
            let is_early = is_early && !(is_sweep && self.priority.is_needless(&task));
            let (early, due) = (lanes.ballot(is_early), lanes.ballot(is_due));
            lanes.sync();
            // SAFETY: the ballots give each lane its own place: a free one of the shelf, or one of
            // the deque whose task has been read.
            unsafe {
                if is_early {
                    self.local.write_shelf(self.local.shelved + early.below_me().count(), task);
                } else if is_due {
                    self.local.write(kept + due.below_me().count(), task);
                }
            }
            lanes.sync();
            self.local.shelved += early.count();
            kept += due.count();
        }
        self.local.len = kept;
        Ok(next)
    }

    /// Moves the last `count` tasks of the shelf to the pool of deferred tasks.
    #[inline(always)]
    #[track_caller]
    fn defer(&mut self, count: u32) -> Result<Next, WaitError> {
        let (local, buckets, first) = (self.local, self.buckets(), self.local.shelved - count);
        // SAFETY: the index is below `count`, and a sync followed the last write.
        let task = |index| unsafe { local.read_shelf(first + index) };
        let scores = self.share(count).map(|index| self.priority.of(&task(index)).min_score());
        let lowest = extreme(local.lanes, scores.fold(0, u64::max), u64::max);
        if warp::lane() == 0 {
            buckets.note_lowest(lowest);
        }
        arch::count("scheduler.defer");
        let parcel = Parcel { count, chunks: count.div_ceil(CHUNK), size: CHUNK };
        if self.hand_over(buckets.deferred, parcel, task)?.is_none() {
            return Ok(Next::Stop);
        }
        self.local.shelved = first;
        Ok(Next::Work)
    }

    /// Cuts a bucket that is overdue down to the lowest of the oldest tasks in the deque.
    #[inline(always)]
    #[track_caller]
    pub fn cut_bucket(&self) {
        let (lanes, lane) = (self.local.lanes, warp::lane());
        // SAFETY: the offset is below the length, and a sync followed the last write.
        let priority = self.priority.of(&unsafe { self.local.read(lane % self.local.len) });
        let (lowest, highest) =
            (extreme(lanes, priority, f64::min), extreme(lanes, priority, f64::max));
        if lane == 0 {
            self.buckets().cut(lowest, highest);
        }
    }

    /// Fills the empty deque of a busy warp with deferred tasks whose time may have come. `None`
    /// means that there are none, and that the warp has given up its unit.
    #[inline(always)]
    #[track_caller]
    pub fn refill(&mut self) -> Result<Option<Next>, WaitError> {
        let (pool, buckets, lanes) = (self.pool, self.buckets(), self.local.lanes);
        let wanted = self.local.shelf_capacity / CHUNK;
        let mut has_more = false;
        loop {
            let start = arch::clock() as u32;
            let [flags, first, chunks, low, high] = lanes.lead(|| {
                let flags = pool.flags() as u32;
                let is_sweeping = has_more || buckets.is_sweeping();
                let [first, chunks] = if is_sweeping { buckets.claim(wanted) } else { [0; 2] };
                let [low, high] = bytemuck::cast(buckets.threshold());
                [flags, first, chunks, low, high]
            });
            self.collect(first, chunks)?;
            self.adopt(bytemuck::cast([low, high]));
            if flags != 0 || self.sift(chunks != 0)? == Next::Stop {
                return Ok(Some(Next::Stop));
            }
            has_more = chunks != 0;
            if has_more && warp::lane() == 0 {
                buckets.note_sweeping((arch::clock() as u32).wrapping_sub(start));
            }
            // Few tasks of a sweep are due, so it gathers a round of them.
            let room = self.local.capacity - self.local.len;
            if has_more && self.local.len < self.width() && room >= self.local.shelf_capacity {
                continue;
            } else if self.local.len != 0 {
                self.look_soon();
                return Ok(Some(Next::Work));
            }
            if self.local.shelved != 0 && self.defer(self.local.shelved)? == Next::Stop {
                return Ok(Some(Next::Stop));
            }
            let [stays, helpers] = lanes.lead(|| {
                let (is_sweeping, has_deferred) = (buckets.is_sweeping(), buckets.has_deferred());
                let (idle, busy) = buckets.warps();
                if is_hungry(idle, busy) & has_deferred & !is_sweeping
                    && let chunks @ 1.. = buckets.sweep(wanted)
                {
                    return [1, idle.min((chunks - 1) / wanted)];
                }
                [u32::from(is_sweeping || !Self::retire_unless_needed(buckets)), 0]
            });
            if stays == 0 {
                return Ok(None);
            }
            self.wake(helpers)?;
        }
    }

    /// Gives up the warp's unit, unless it is the last one and tasks are still deferred.
    #[inline(always)]
    fn retire_unless_needed(buckets: Buckets<'_>) -> bool {
        let (pool, load) = (buckets.pool, buckets.pool.counter(Counter::Load));
        pool.pulse();
        if load.fetch_sub(1, Relaxed, Device) != 1 {
            return true;
        }
        // Pairs with the fence in `hand_over`, which each warp that has deferred tasks passed
        // before it gave up its unit. No other warp is busy now, or can become so.
        fence(Acquire, Device);
        if buckets.has_deferred() {
            load.fetch_add(1, Relaxed, Device);
            return false;
        }
        pool.raise(Flag::Over);
        true
    }

    /// Copies the claimed `chunks`, from ticket `first` on, to the deque.
    #[inline(always)]
    #[track_caller]
    fn collect(&mut self, first: u32, chunks: u32) -> Result<(), WaitError> {
        let (deferred, lanes) = (self.deferred, self.local.lanes);
        for group in steps(0, chunks, lanes.count()) {
            let (first, count) = (first.wrapping_add(group), lanes.count().min(chunks - group));
            let (mine, is_mine) = (first.wrapping_add(warp::lane()), warp::lane() < count);
            let header = if is_mine { deferred.await_claimed(mine).map(Some) } else { Ok(None) };
            lanes.sync();
            if lanes.any(header.is_err()) {
                return Err(self.fail());
            }
            let tasks = header.ok().flatten().map_or(0, |header| header.tasks());
            for index in steps(0, count, 1) {
                self.unpack(deferred, first.wrapping_add(index), lanes.shuffle(tasks, index));
            }
            lanes.sync();
            if is_mine {
                deferred.vacate(mine);
            }
        }
        Ok(())
    }
}
