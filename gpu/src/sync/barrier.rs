//! Barriers for all blocks of a grid, and for groups of them.
//!
//! Each has one word. From the top: the round, the arrivals, and a mark for each
//! of two successive rounds that says that it was given up. The arrivals of a
//! round add up to exactly one round, so the word is ready for any number of
//! blocks when the last one has come.

use super::watch::{For, WaitError, WatchdogView};
use crate::atomic::{AcqRel, Acquire, Atomic, Relaxed, Scope::Device};
use crate::kernel::Region;
use crate::{AtomicView, KernelArg, block, grid, shared};

const ROUND: u64 = 1 << 32;
const ARRIVAL: u64 = 1 << 2;
const MARKS: u64 = ARRIVAL - 1;

/// The words from one group's barrier to the next.
const SPACING: usize = 32;

shared! {
    fn verdict() -> [u32; 1];
}

/// One block's arrival, and its wait for the `blocks - 1` others.
#[inline(always)]
#[track_caller]
fn arrive(
    word: Atomic<'_, u64>,
    is_first: bool,
    blocks: u32,
    watchdog: WatchdogView<'_>,
    what: For,
) -> bool {
    let share = if is_first { ROUND - u64::from(blocks - 1) * ARRIVAL } else { ARRIVAL };
    // Releases to, and as the last one acquires from, this same add in the other blocks.
    let before = word.fetch_add(share, AcqRel, Device);
    if before & MARKS != 0 {
        return false;
    }
    let (round, mut seen) = (before / ROUND, before.wrapping_add(share));
    let mark = 1 << (round % 2);
    let mut wait = watchdog.begin(what);
    while seen / ROUND == round && seen & mark == 0 {
        // A round is marked only while it is open, so all its blocks agree on its outcome.
        if wait.pause(seen).is_err() {
            let _ = word.compare_exchange(seen, seen | mark, Relaxed, Device);
        }
        // Pairs with the add above in the other blocks.
        seen = word.load(Acquire, Device);
    }
    seen & mark == 0
}

/// The block's part: its first thread arrives for all, and tells them the outcome.
#[inline(always)]
#[track_caller]
fn meet(what: For, arrive: impl FnOnce() -> bool) -> Result<(), WaitError> {
    block::sync();
    if block::rank() == 0 {
        // SAFETY: the barrier above follows the last call's reads.
        unsafe { verdict().write(0, arrive().into()) };
    }
    block::sync();
    // SAFETY: the barrier above follows the write.
    if unsafe { verdict().read(0) } == 0 { Err(WaitError(what)) } else { Ok(()) }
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
    words: AtomicView<'a, u64>,
    watchdog: WatchdogView<'a>,
}

// SAFETY: the layout is `repr(C)`, and it reports both its fields.
unsafe impl KernelArg for GridBarrierView<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.words.exclusive_region(visit);
        self.watchdog.regions(visit);
    }
}

impl<'a> GridBarrierView<'a> {
    /// The storage that so many barriers need.
    #[doc(hidden)]
    pub fn words_for(barriers: usize) -> usize {
        barriers * SPACING
    }

    /// # Safety
    ///
    /// `words` started zeroed, and every launch that takes it is cooperative.
    #[doc(hidden)]
    pub unsafe fn new(words: AtomicView<'a, u64>, watchdog: WatchdogView<'a>) -> Self {
        Self { words, watchdog }
    }

    /// Waits for every thread of the grid, and orders their memory accesses.
    /// All get the same result. Blocking; each block's arrival is progress.
    #[inline(always)]
    #[track_caller]
    pub fn wait(self) -> Result<(), WaitError> {
        let (is_first, blocks) = (grid::block_rank() == 0, grid::blocks() as u32);
        meet(For::GridBarrier, || {
            arrive(self.words.at(0), is_first, blocks, self.watchdog, For::GridBarrier)
        })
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

impl<'a> GroupBarrierView<'a> {
    /// # Safety
    ///
    /// Every launch that takes `all` has whole groups of `blocks`.
    #[doc(hidden)]
    pub unsafe fn new(all: GridBarrierView<'a>, blocks: u32) -> Self {
        Self { all, blocks }
    }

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
    #[inline(always)]
    #[track_caller]
    pub fn wait(self) -> Result<(), WaitError> {
        let (word, is_first) =
            (self.all.words.at(self.group() as usize * SPACING), self.rank() == 0);
        meet(For::GroupBarrier, || {
            arrive(word, is_first, self.blocks, self.all.watchdog, For::GroupBarrier)
        })
    }
}
