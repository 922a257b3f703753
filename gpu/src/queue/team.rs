//! Threads that make one call together: lanes of a warp, or a whole block.

use core::{array, iter};

use bytemuck::{Pod, cast};

use crate::warp::{self, Lanes};
use crate::{arch, block, shared};

/// Threads that act together: [`Lanes`], or the [`WholeBlock`].
///
/// Every member must make the same calls, in the same order. Each call is also
/// a barrier among the members. A call panics if they name different containers,
/// or different limits.
///
/// ```
/// use interwarp_gpu::queue::{QueueView, Team};
///
/// fn one_each(queue: QueueView<'_, u32>, team: impl Team) -> Option<u32> {
///     let [item] = queue.try_pop_batch(team, u32::MAX);
///     item
/// }
/// ```
pub trait Team: Members {}

/// All threads of this block, as a [`Team`], which has an example. It takes
/// 544 bytes of shared memory.
#[derive(Clone, Copy, Debug)]
pub struct WholeBlock;

impl Team for Lanes {}
impl Team for WholeBlock {}

/// What the containers need of a team. Other crates cannot name it.
pub trait Members: Copy {
    #[doc(hidden)]
    fn member(self) -> u32;

    #[doc(hidden)]
    fn members(self) -> u32;

    /// Runs `work` in member 0, between two barriers, and gives all its result.
    #[doc(hidden)]
    fn lead<T: Pod>(self, work: impl FnOnce() -> T) -> T;

    /// Runs `work` as [`Self::lead`] does, and then panics in each member whose `key` is not
    /// the leader's. The key names both the object and the call.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn lead_on(self, key: u64, work: impl FnOnce() -> [u64; 2]) -> [u64; 2] {
        let [first, second, leaders] = self.lead(|| {
            let [first, second] = work();
            [first, second, key]
        });
        warp::assert_agreed(key, leaders);
        [first, second]
    }

    /// Does a [`Self::lead_on`] whose result is one word or none, which is quicker to hand out.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn lead_for_word(self, key: u64, work: impl FnOnce() -> Option<u32>) -> Option<u32> {
        // Both move in one access of 16 bytes.
        let both: u128 = self.lead(|| cast([work().map_or(u64::MAX, u64::from), key]));
        let [word, leaders]: [u64; 2] = cast(both);
        warp::assert_agreed(key, leaders);
        u32::try_from(word).ok()
    }

    /// Numbers the true flags: every member's first, then every member's second,
    /// and so on. Also returns their count. It includes a barrier. `N` is at most 8.
    #[doc(hidden)]
    fn number<const N: usize>(self, flags: [bool; N]) -> ([u32; N], u32);
}

impl Members for Lanes {
    #[inline(always)]
    fn member(self) -> u32 {
        self.rank()
    }

    #[inline(always)]
    fn members(self) -> u32 {
        self.count()
    }

    #[inline(always)]
    #[track_caller]
    fn lead<T: Pod>(self, work: impl FnOnce() -> T) -> T {
        self.sync();
        let result = if self.rank() == 0 { work() } else { T::zeroed() };
        self.sync();
        self.broadcast(result)
    }

    #[inline(always)]
    #[track_caller]
    fn number<const N: usize>(self, flags: [bool; N]) -> ([u32; N], u32) {
        self.sync();
        let (mut numbers, mut total) = ([0; N], 0);
        for (number, flag) in numbers.iter_mut().zip(flags) {
            let ayes = self.ballot(flag);
            *number = total + ayes.below_me().count();
            total += ayes.count();
        }
        (numbers, total)
    }
}

/// From `start` up to `end`, in a loop that stays rolled. The registers of the
/// library's loops count against the caller's kernel.
#[inline(always)]
pub(crate) fn steps(start: u32, end: u32, step: u32) -> impl Iterator<Item = u32> {
    let mut next = start;
    iter::from_fn(move || {
        let index = arch::rolled(next);
        next = index.wrapping_add(step);
        (index < end).then_some(index)
    })
}

// Each is written between a call's two barriers, and read before the next call's first.
shared! {
    fn message() -> [u64; 3];
    /// For each warp, how many of its lanes raised each flag, in 16 bits.
    fn tallies() -> [[u64; 2]; 32];
}

impl Members for WholeBlock {
    #[inline(always)]
    fn member(self) -> u32 {
        block::rank()
    }

    #[inline(always)]
    fn members(self) -> u32 {
        block::threads()
    }

    #[inline(always)]
    #[track_caller]
    fn lead<T: Pod>(self, work: impl FnOnce() -> T) -> T {
        block::sync();
        if block::rank() == 0 {
            // SAFETY: the two barriers order this write with all reads.
            unsafe { message().cast().write(0, work()) };
        }
        block::sync();
        // SAFETY: as above.
        unsafe { message().cast().read(0) }
    }

    #[inline(always)]
    #[track_caller]
    fn number<const N: usize>(self, flags: [bool; N]) -> ([u32; N], u32) {
        let (lanes, me) = (Lanes::warp(), block::rank() as usize / 32);
        let (mut numbers, mut mine) = ([0; N], [0u64; 2]);
        for (index, flag) in flags.into_iter().enumerate() {
            let ayes = lanes.ballot(flag);
            numbers[index] = ayes.below_me().count();
            mine[index / 4] |= u64::from(ayes.count()) << (index % 4 * 16);
        }
        block::sync();
        if warp::lane() == 0 {
            // SAFETY: the element is this warp's, and the barriers order the reads.
            unsafe { tallies().write(me, mine) };
        }
        block::sync();
        let (mut earlier, mut all) = ([0; 2], [0; 2]);
        for warp in steps(0, block::threads().div_ceil(32), 1).map(|warp| warp as usize) {
            if warp == me {
                earlier = all;
            }
            // SAFETY: as above.
            let theirs = unsafe { tallies().read(warp) };
            all = array::from_fn(|word| all[word] + theirs[word]);
        }
        let mut total = 0;
        for (index, number) in numbers.iter_mut().enumerate() {
            let field = |sums: [u64; 2]| u32::from((sums[index / 4] >> (index % 4 * 16)) as u16);
            *number += total + field(earlier);
            total += field(all);
        }
        (numbers, total)
    }
}
