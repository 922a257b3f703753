//! Barriers for all blocks of a grid, and for groups of them.
//!
//! Each has one word. From the top: the round, the arrivals, and a mark for each
//! of two successive rounds that says that it was given up. The arrivals of a
//! round add up to exactly one round, so the word is ready for any number of
//! blocks when the last one has come.

use super::watch::{WaitError, WaitKind, WatchdogView};
use crate::__private::{FromParts, Stored};
use crate::atomic::{AcqRel, Acquire, Atomic, Relaxed, Scope::Device};
use crate::kernel::Region;
use crate::{AtomicView, KernelArg, arch, block, grid, warp};

const ROUND: u32 = 1 << 18;
const ARRIVAL: u32 = 1 << 2;
const MARKS: u32 = ARRIVAL - 1;

/// How many polls are made without a look at the deadline, which costs time.
const QUICK_POLLS: u32 = 64;

/// The words from one group's barrier to the next.
const SPACING: usize = 64;

/// The blocks that meet at one word.
#[derive(Clone, Copy)]
struct Meeting<'a> {
    all: GridBarrierView<'a>,
    word: usize,
    /// Fewer than 2^15, as all are resident.
    blocks: u32,
    is_first: bool,
    what: WaitKind,
}

impl Meeting<'_> {
    /// The block's first thread arrives for all, and tells them the outcome.
    #[inline(always)]
    #[track_caller]
    fn attend(self) -> Result<(), WaitError> {
        // The first thread's index is zero. Not knowing that, ptxas does not spend
        // time on sharing the add among lanes.
        let word = self.word + block::thread_index()[0] as usize;
        let share = if self.is_first { ROUND - (self.blocks - 1) * ARRIVAL } else { ARRIVAL };
        // Each pass adds the number of blocks met, from any start. A flag would say "passed"
        // for ever once the first thread had returned.
        let before = arch::block_word();
        block::sync();
        if block::rank() == 0 && self.arrive(self.all.words.at(word), share) {
            arch::set_block_word(before.wrapping_add(self.blocks));
        }
        block::sync();
        let met = arch::block_word().wrapping_sub(before);
        if met == 0 {
            return Err(WaitError(self.what));
        }
        warp::assert_agreed(self.blocks, met);
        Ok(())
    }

    #[inline(always)]
    #[track_caller]
    fn arrive(self, word: Atomic<'_, u32>, share: u32) -> bool {
        // Releases to, and as the last one acquires from, this same add in the other blocks.
        let before = word.fetch_add(share, AcqRel, Device);
        // Pairs with that add too.
        let poll = || word.load(Acquire, Device);
        let is_open = |seen: u32| (seen ^ before) < ROUND && seen & MARKS == 0;
        let mut seen = before.wrapping_add(share);
        for _ in 0..QUICK_POLLS {
            if !is_open(seen) {
                break;
            }
            // Polls hold up the adds, so sleep through a part of those still to come.
            let arrivals = seen % ROUND / ARRIVAL;
            let missing = self.blocks.wrapping_sub(arrivals).min(ROUND / ARRIVAL - arrivals);
            if missing >= 128 {
                arch::sleep(missing / 2);
            }
            seen = poll();
        }
        let mark = 1 << (before / ROUND % 2);
        let mut wait = self.all.watchdog.begin(self.what);
        while is_open(seen) {
            // A round is marked only while it is open, so all its blocks agree on its outcome.
            if wait.pause(seen.into()).is_err() {
                let _ = word.compare_exchange(seen, seen | mark, Relaxed, Device);
            }
            seen = poll();
        }
        (before & MARKS | seen & mark) == 0
    }
}

/// A barrier for every thread of the grid, which can be used any number of
/// times. A launch that takes one is cooperative.
///
/// ```
/// use interwarp_gpu::sync::{GridBarrierView, WaitError};
///
/// fn iterate(barrier: GridBarrierView<'_>, step: impl Fn(u32)) -> Result<(), WaitError> {
///     for round in 0..100 {
///         step(round);
///         barrier.wait()?;
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct GridBarrierView<'a> {
    words: AtomicView<'a, u32>,
    watchdog: WatchdogView<'a>,
}

// SAFETY: the layout is `repr(C)`, and it reports both its fields.
unsafe impl KernelArg for GridBarrierView<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.words.exclusive_region(visit);
        self.watchdog.regions(visit);
    }
}

impl<'a> FromParts for GridBarrierView<'a> {
    /// `words` started zeroed, and every launch that takes it is cooperative.
    type Parts = (AtomicView<'a, u32>, WatchdogView<'a>);

    unsafe fn from_parts((words, watchdog): Self::Parts) -> Self {
        Self { words, watchdog }
    }
}

impl Stored for GridBarrierView<'_> {
    fn words(barriers: usize) -> usize {
        barriers * SPACING
    }
}

impl GridBarrierView<'_> {
    /// Waits for every thread of the grid, and orders their memory accesses.
    /// All get the same result. Blocking; each block's arrival is progress.
    #[inline(always)]
    #[track_caller]
    pub fn wait(self) -> Result<(), WaitError> {
        let (is_first, blocks) = (grid::block_rank() as u32 == 0, grid::blocks() as u32);
        Meeting { all: self, word: 0, blocks, is_first, what: WaitKind::GridBarrier }.attend()
    }
}

/// A barrier for each run of so many blocks, in the order of [`grid::block_rank`].
/// It can be used any number of times, and each group goes at its own pace. A
/// launch that takes one is cooperative, and has whole groups.
///
/// ```
/// use interwarp_gpu::sync::{GroupBarrierView, WaitError};
///
/// /// Each group solves one problem, with a part for each of its blocks.
/// fn solve(barrier: GroupBarrierView<'_>, step: impl Fn(u32, u32)) -> Result<(), WaitError> {
///     step(barrier.group(), barrier.rank());
///     barrier.wait()
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct GroupBarrierView<'a> {
    all: GridBarrierView<'a>,
    blocks: u32,
}

// SAFETY: the layout is `repr(C)`, and `all` is all that it reaches.
unsafe impl KernelArg for GroupBarrierView<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.all.regions(visit);
    }
}

impl<'a> FromParts for GroupBarrierView<'a> {
    /// Every launch that takes `all` has whole groups of `blocks`.
    type Parts = (GridBarrierView<'a>, u32);

    unsafe fn from_parts((all, blocks): Self::Parts) -> Self {
        Self { all, blocks }
    }
}

impl GroupBarrierView<'_> {
    /// The number of blocks in a group.
    #[inline(always)]
    pub fn blocks(self) -> u32 {
        self.blocks
    }

    /// The number of this block's group.
    #[inline(always)]
    pub fn group(self) -> u32 {
        grid::block_rank() as u32 / self.blocks
    }

    /// This block's number within its group.
    #[inline(always)]
    pub fn rank(self) -> u32 {
        grid::block_rank() as u32 % self.blocks
    }

    /// Waits for every thread of this group, and orders their memory accesses.
    /// All get the same result. Blocking; each block's arrival is progress.
    ///
    /// # Panics
    ///
    /// If the threads of a block wait at barriers for groups of different sizes.
    #[inline(always)]
    #[track_caller]
    pub fn wait(self) -> Result<(), WaitError> {
        let (word, is_first) = (self.group() as usize * SPACING, self.rank() == 0);
        Meeting { all: self.all, word, blocks: self.blocks, is_first, what: WaitKind::GroupBarrier }
            .attend()
    }
}
