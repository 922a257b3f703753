//! The threshold between the tasks that may run and those that are deferred, and how it moves.
//!
//! Tasks up to the threshold are the present bucket, and run as in any other run. The others wait,
//! in no order, in a second pool. When enough warps are idle, one of them starts a sweep: it raises
//! the threshold by the bucket's width, and releases all deferred chunks to be sorted out again.
//!
//! The width follows the clock and the load, and so needs no knowledge of the priorities' scale. A
//! bucket should fill the device, and last several times as long as a sweep. The width doubles after
//! one that falls short, and halves after one that lasts much longer. A bucket that keeps every warp
//! busy for far too long is cut while it runs.
//!
//! Only `Released` decides which warp gets which chunk. The other words steer the order of the
//! tasks, so their races are harmless, and all are relaxed.

use super::pool::{Counter, RingEnds, TaskPool};
use crate::arch;
use crate::atomic::{Atomic, Relaxed, Scope::Device};
use crate::number::Ranked;

/// In nanoseconds: the time that a sweep's tasks get to spread before the next sweep, and the least
/// time that a bucket should last.
const SPREADING: u64 = 20_000;
const LEAST_AIM: u64 = 60_000;
/// A bucket should last as long as so many sweeps, and is cut after so many times that.
const SWEEPS_PER_AIM: f32 = 8.0;
const AIMS_BEFORE_CUT: u64 = 3;

/// Whether so many warps are idle that the next bucket should start. The caller is a busy one.
#[inline(always)]
pub(super) fn is_hungry(idle: u32, busy: u32) -> bool {
    idle + 1 >= busy
}

/// The words of the second pool that steer the buckets. Those that differ in use lie in different
/// lines of the cache.
#[derive(Clone, Copy)]
pub(super) enum Word {
    /// A [`RingEnds`], whose backlog is the released chunks that no warp has claimed.
    Released = 0,
    /// The threshold's `max_score`.
    Threshold = 16,
    /// The time before which the bucket is not cut.
    Due,
    /// 1 once the bucket has kept enough warps busy.
    HasFilled,
    /// The `min_score` of the tasks that were deferred since the last sweep.
    Lowest = 32,
    /// The nanoseconds that warps have spent on the last sweep, added up.
    Sweeping,
    /// The `max_score` of the tasks that warps held when they cut the bucket.
    Highest,
    /// 1 while a warp prepares a sweep.
    Turn = 48,
    Width,
    /// When the last sweep began, and the warps that could share it.
    Start,
    Warps,
}

/// A run's buckets. One lane of a warp calls each method.
#[derive(Clone, Copy)]
pub(super) struct Buckets<'a> {
    pub pool: TaskPool<'a>,
    pub deferred: TaskPool<'a>,
}

impl<'a> Buckets<'a> {
    #[inline(always)]
    fn word(self, word: Word) -> Atomic<'a, u64> {
        self.deferred.bucket_word(word as usize)
    }

    #[inline(always)]
    fn get(self, word: Word) -> u64 {
        self.word(word).load(Relaxed, Device)
    }

    #[inline(always)]
    fn set(self, word: Word, value: u64) {
        self.word(word).store(value, Relaxed, Device);
    }

    /// The highest priority that may run.
    #[inline(always)]
    pub fn threshold(self) -> f64 {
        match self.get(Word::Threshold) {
            0 => f64::NEG_INFINITY,
            score => f64::from_max_score(score),
        }
    }

    /// Whether any chunk is deferred, or about to be.
    #[inline(always)]
    pub fn has_deferred(self) -> bool {
        self.deferred.counter(Counter::Load).load(Relaxed, Device) != 0
    }

    /// Whether released chunks wait for a warp to claim them.
    #[inline(always)]
    pub fn is_sweeping(self) -> bool {
        RingEnds(self.get(Word::Released)).backlog() > 0
    }

    /// Notes the lowest `min_score` of tasks that are being deferred.
    #[inline(always)]
    pub fn note_lowest(self, score: u64) {
        self.word(Word::Lowest).raise_to(score);
    }

    /// Claims up to `wanted` released chunks. Returns the first one's ticket, and their number.
    #[inline(always)]
    pub fn claim(self, wanted: u32) -> [u32; 2] {
        let before = RingEnds(self.word(Word::Released).fetch_sub(wanted.into(), Relaxed, Device));
        let count = before.backlog().clamp(0, wanted as i32) as u32;
        if count != 0 {
            self.deferred.counter(Counter::Load).add(u64::from(count).wrapping_neg());
        }
        [before.next_taker(), count]
    }

    /// Notes the time that a warp took to sort out the chunks that it had claimed.
    #[inline(always)]
    pub fn note_sweeping(self, nanoseconds: u32) {
        self.word(Word::Sweeping).add(nanoseconds.into());
    }

    /// The idle warps, and the busy ones with the chunks that wait for one. The caller is busy.
    #[inline(always)]
    pub fn warps(self) -> (u32, u32) {
        let backlog = RingEnds(self.pool.counter(Counter::Ends).load(Relaxed, Device)).backlog();
        (backlog.min(0).unsigned_abs(), self.busy())
    }

    #[inline(always)]
    fn busy(self) -> u32 {
        self.pool.counter(Counter::Load).load(Relaxed, Device).clamp(1, 1 << 30) as u32
    }

    /// Starts a sweep, unless another warp does. Each warp claims up to `claim` chunks at a time.
    /// Returns how many chunks it has released.
    #[inline(always)]
    pub fn sweep(self, claim: u32) -> u32 {
        if self.word(Word::Turn).swap(1, Relaxed, Device) != 0 {
            return 0;
        }
        // The last sweep's tasks need some time to spread, unless they are all done.
        let (start, load) = (self.get(Word::Start), self.pool.counter(Counter::Load));
        while arch::clock().wrapping_sub(start) < SPREADING && load.load(Relaxed, Device) > 1 {
            arch::sleep(500);
        }
        let (idle, busy) = self.warps();
        let released = if is_hungry(idle, busy) { self.release(idle + busy, claim) } else { 0 };
        self.set(Word::Turn, 0);
        released
    }

    /// Releases all deferred chunks under a new threshold, to so many `warps`.
    #[inline(always)]
    fn release(self, warps: u32, claim: u32) -> u32 {
        let last = RingEnds(self.get(Word::Released));
        let end = RingEnds(self.deferred.counter(Counter::Ends).load(Relaxed, Device)).next_giver();
        let chunks = end.wrapping_sub(last.next_giver());
        if last.backlog() > 0 || chunks as i32 <= 0 {
            return 0;
        }
        self.raise_threshold(warps.min(chunks.div_ceil(claim)));
        let next = u64::from(end) << 32 | u64::from(chunks);
        // It fails if a late claim has come between. The next warp that runs dry then tries again.
        let outcome = self.word(Word::Released).compare_exchange(last.0, next, Relaxed, Device);
        arch::count("scheduler.sweep");
        outcome.map_or(0, |_| chunks)
    }

    /// How long the present bucket has lasted, and how long it should, in nanoseconds.
    #[inline(always)]
    fn age(self, now: u64) -> (f32, f32) {
        let sweep = self.get(Word::Sweeping) as f32 / self.get(Word::Warps).max(1) as f32;
        let aim = (sweep * SWEEPS_PER_AIM).max(LEAST_AIM as f32);
        (now.saturating_sub(self.get(Word::Start)) as f32, aim)
    }

    /// Opens the next bucket, which starts at the lowest deferred task.
    #[inline(always)]
    fn raise_threshold(self, warps: u32) {
        let (now, threshold) = (arch::clock(), self.threshold());
        let ((lasted, aim), mut width) = (self.age(now), f64::from_bits(self.get(Word::Width)));
        let take = |word| self.word(word).swap(0, Relaxed, Device);
        let (lowest, highest) = (take(Word::Lowest), take(Word::Highest));
        let lowest =
            if lowest == 0 { threshold } else { threshold.max(f64::from_min_score(lowest)) };
        if lasted < aim || self.get(Word::HasFilled) == 0 {
            width *= 2.0;
        } else if lasted > 2.0 * aim {
            width *= 0.5;
        }
        // What a cut has left out, or else a gap between the buckets, shows the priorities' scale.
        // With no cut, `cut` is NaN.
        let (cut, gap) = (f64::from_max_score(highest) - threshold, lowest - threshold);
        if cut > 0.0 {
            width = width.min(cut * (1.0 / 16.0));
        } else if gap.is_finite() {
            width = width.max(gap * (1.0 / 64.0));
        }
        // With these floors the threshold rises without end while no task runs, even if a priority
        // wavers, and so seems to lie below it.
        let (lowest, width) = (lowest.max(f64::MIN), width.clamp(f64::MIN_POSITIVE, f64::MAX));
        self.set(Word::Width, width.to_bits());
        self.set(Word::Due, now + LEAST_AIM * AIMS_BEFORE_CUT);
        self.set(Word::Threshold, (lowest + width).max_score());
        self.set(Word::Start, now);
        self.set(Word::Sweeping, 0);
        self.set(Word::HasFilled, 0);
        self.set(Word::Warps, warps.into());
    }

    /// For a busy warp that has seen this `backlog`: notes whether the bucket has enough work, and
    /// says whether it may have lasted far too long.
    #[inline(always)]
    pub fn look(self, backlog: i32) -> bool {
        let (busy, due, has_filled) = (self.busy(), self.get(Word::Due), self.get(Word::HasFilled));
        if has_filled == 0 && !is_hungry(backlog.min(0).unsigned_abs(), busy) {
            self.set(Word::HasFilled, 1);
        }
        arch::clock() > due
    }

    /// If the bucket has lasted far too long, lowers the threshold to a warp's `lowest` priority.
    #[inline(always)]
    pub fn cut(self, lowest: f64, highest: f64) {
        let (lasted, aim) = self.age(arch::clock());
        if lasted > aim * AIMS_BEFORE_CUT as f32 {
            arch::count("scheduler.cut");
            self.word(Word::Highest).raise_to(highest.max_score());
            if lowest < self.threshold() {
                self.word(Word::Threshold).fetch_min(lowest.max_score(), Relaxed, Device);
            }
        }
    }
}
