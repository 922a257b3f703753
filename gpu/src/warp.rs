//! Votes, shuffles, reductions and scans among the lanes of a warp.
//!
//! Every operation belongs to a group of [`Lanes`], all of which must call it.
//! Each lane gets the result. Only [`Lanes::sync`] and [`Lanes::tickets`] order memory.
//!
//! ```
//! use interwarp_gpu::warp::Lanes;
//!
//! /// Where this lane's items start, and how many the warp has.
//! fn offsets(items: u32) -> (u32, u32) {
//!     let scan = Lanes::warp().scan(items, |a, b| a + b);
//!     (scan.exclusive.unwrap_or(0), scan.total)
//! }
//! ```

use core::marker::PhantomData;

use bytemuck::Pod;

use crate::atomic::{Atomic, Relaxed, Scope};
use crate::item::{set_word, word, words};
use crate::{arch, position};

/// This thread's lane, from 0 to 31.
///
/// ```
/// fn is_first_of_warp() -> bool {
///     interwarp_gpu::warp::lane() == 0
/// }
/// ```
#[inline(always)]
pub fn lane() -> u32 {
    arch::lane()
}

/// Ends the launch unless `mine` is what the leader of a collective call passed. A thread
/// that went on would apply the leader's result to an object that it does not describe.
#[inline(always)]
#[track_caller]
pub(crate) fn assert_agreed<T: PartialEq>(mine: T, leaders: T) {
    if mine != leaders {
        arch::trap("the members of a team pass different arguments");
    }
}

/// A set of lanes.
///
/// ```
/// use interwarp_gpu::warp::Lanes;
/// fn first_hit(hit: bool) -> Option<u32> {
///     Lanes::warp().ballot(hit).first()
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneMask(u32);

impl LaneMask {
    /// Bit `n` is set if lane `n` is in the set.
    #[inline(always)]
    pub fn bits(self) -> u32 {
        self.0
    }

    /// The number of lanes.
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// The lowest lane.
    #[inline(always)]
    pub fn first(self) -> Option<u32> {
        (self.0 != 0).then(|| self.0.trailing_zeros())
    }

    /// The highest lane.
    #[inline(always)]
    pub fn last(self) -> Option<u32> {
        self.0.checked_ilog2()
    }

    /// The lanes of the set that are lower than this thread's.
    #[inline(always)]
    #[must_use]
    pub fn below_me(self) -> Self {
        Self(self.0 & !(u32::MAX << (lane() % 32)))
    }
}

/// The results of a scan, in one thread. The [module](self) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scan<T> {
    /// The values of all earlier threads, combined. The first thread has none.
    pub exclusive: Option<T>,
    /// The values of all earlier threads and of this one, combined.
    pub inclusive: T,
    /// The values of all threads, combined.
    pub total: T,
}

/// Lanes of this warp that act together, this thread among them. The
/// [module](self) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    mask: u32,
    /// A group means nothing to a lane outside it.
    _not_send: PhantomData<*const ()>,
}

impl Lanes {
    /// All 32 lanes, for a block that is known to be whole warps. Operations on
    /// it are faster than on a group that is known only at run time.
    pub const FULL: Self = Self { mask: u32::MAX, _not_send: PhantomData };

    #[inline(always)]
    pub(crate) fn new(mask: u32) -> Self {
        Self { mask, _not_send: PhantomData }
    }

    /// The lanes from 0 up to `count`, which is at least 1.
    #[inline(always)]
    pub(crate) fn first(count: u32) -> Self {
        Self::new(u32::MAX >> (32u32.saturating_sub(count) % 32))
    }

    /// All lanes of this warp: 32, or fewer in the last warp of a block.
    #[inline(always)]
    pub fn warp() -> Self {
        let (rank, threads) = (position::rank_in_block(), position::block_threads());
        // The first arm folds away where the compiler knows the block's shape.
        if threads.is_multiple_of(32) { Self::FULL } else { Self::first(threads - rank / 32 * 32) }
    }

    /// The lanes that happen to be here at the same time with the same `key`.
    ///
    /// Any thread may call it, converged or not, and it never waits. The group
    /// may be this lane alone, so use it only to share work that each lane
    /// could do for itself. Let `key` name both the object and the operation.
    #[inline(always)]
    #[track_caller]
    pub fn converged(key: u64) -> Self {
        Self::new(arch::converge(key))
    }

    /// The members.
    #[inline(always)]
    pub fn mask(self) -> LaneMask {
        LaneMask(self.mask)
    }

    /// The number of members.
    #[inline(always)]
    pub fn count(self) -> u32 {
        self.mask().count()
    }

    /// The number of members in lower lanes.
    #[inline(always)]
    pub fn rank(self) -> u32 {
        self.mask().below_me().count()
    }

    /// Waits for all members, and orders their memory accesses among them.
    #[inline(always)]
    #[track_caller]
    pub fn sync(self) {
        arch::warp_sync(self.mask);
    }

    /// The members that vote true.
    #[inline(always)]
    #[track_caller]
    pub fn ballot(self, vote: bool) -> LaneMask {
        LaneMask(arch::ballot(self.mask, vote))
    }

    /// Whether every member votes true.
    #[inline(always)]
    #[track_caller]
    pub fn all(self, vote: bool) -> bool {
        !self.any(!vote)
    }

    /// Whether some member votes true.
    #[inline(always)]
    #[track_caller]
    pub fn any(self, vote: bool) -> bool {
        self.ballot(vote).0 != 0
    }

    /// The members whose `key` equals this lane's.
    #[inline(always)]
    #[track_caller]
    #[must_use]
    pub fn matching(self, key: u64) -> Self {
        Self::new(arch::match_any(self.mask, key))
    }

    /// The members that vote as this lane does.
    #[inline(always)]
    #[track_caller]
    #[must_use]
    pub fn split(self, vote: bool) -> Self {
        let ayes = self.ballot(vote).0;
        Self::new(if vote { ayes } else { self.mask & !ayes })
    }

    /// The `value` of the member in `lane`, which may differ between callers.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle<T: Pod>(self, value: T, lane: u32) -> T {
        let mut theirs = value;
        for index in words::<T>() {
            set_word(&mut theirs, index, arch::shuffle(self.mask, word(&value, index), lane));
        }
        theirs
    }

    /// The `value` of the lane whose number is this one's with the `bits` flipped. If that lane is
    /// no member, it is this lane's own `value`.
    ///
    /// ```
    /// use interwarp_gpu::warp::Lanes;
    /// /// Gives each of a warp's four groups of 8 lanes its sum.
    /// fn sum_of_eight(value: f32) -> f32 {
    ///     (0..3).fold(value, |sum, step| sum + Lanes::FULL.shuffle_xor(sum, 1 << step))
    /// }
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn shuffle_xor<T: Pod>(self, value: T, bits: u32) -> T {
        self.shuffle_or_keep(value, lane() ^ bits)
    }

    /// The `value` of the lane whose number is lower by `distance`, or else this lane's own, as in
    /// [`Self::shuffle_xor`].
    #[inline(always)]
    #[track_caller]
    pub fn shuffle_up<T: Pod>(self, value: T, distance: u32) -> T {
        self.shuffle_or_keep(value, lane().wrapping_sub(distance.min(32)))
    }

    /// The `value` of the lane whose number is higher by `distance`, or else this lane's own, as in
    /// [`Self::shuffle_xor`].
    #[inline(always)]
    #[track_caller]
    pub fn shuffle_down<T: Pod>(self, value: T, distance: u32) -> T {
        self.shuffle_or_keep(value, lane() + distance.min(32))
    }

    /// Does a [`Self::shuffle_up`] with no arithmetic, for a group of the lanes from 0 up.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn shuffle_up_with_no_gaps<T: Pod>(self, value: T, distance: u32) -> T {
        let mut theirs = value;
        for index in words::<T>() {
            set_word(
                &mut theirs,
                index,
                arch::shuffle_up(self.mask, word(&value, index), distance),
            );
        }
        theirs
    }

    #[inline(always)]
    #[track_caller]
    fn shuffle_or_keep<T: Pod>(self, value: T, source: u32) -> T {
        let is_member = (source < 32) & (self.mask >> (source % 32) & 1 != 0);
        self.shuffle(value, if is_member { source } else { lane() })
    }

    /// The `value` of the lowest member.
    #[inline(always)]
    #[track_caller]
    pub fn broadcast<T: Pod>(self, value: T) -> T {
        self.shuffle(value, self.mask.trailing_zeros())
    }

    /// Adds 1 to `counter`, and returns a value of it that no other caller gets. The
    /// members that name one counter share one relaxed atomic at device scope. It includes
    /// a [`Self::sync`], so each member's later accesses follow the adds.
    #[inline(always)]
    #[track_caller]
    pub fn tickets(self, counter: Atomic<'_, u64>) -> u64 {
        let ticket = self.matching(counter.id()).tickets_of_one(counter);
        self.sync();
        ticket
    }

    /// Gives each member a ticket with one atomic. The members must name the same counter.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn tickets_of_one(self, counter: Atomic<'_, u64>) -> u64 {
        let mut first = 0;
        if self.rank() == 0 {
            first = counter.fetch_add(self.count().into(), Relaxed, Scope::Device);
        }
        self.sync();
        self.broadcast(first).wrapping_add(self.rank().into())
    }

    /// The wrapping sum of all values. It takes one instruction on sm_90.
    #[inline(always)]
    #[track_caller]
    pub fn sum(self, value: u32) -> u32 {
        if arch::sm90() {
            arch::count("warp.redux");
            return arch::warp_sum(self.mask, value);
        }
        self.reduce(value, u32::wrapping_add)
    }

    /// Combines all values in lane order. `op` is associative, and need not commute.
    #[inline(always)]
    #[track_caller]
    pub fn reduce<T: Pod>(self, value: T, op: impl Fn(T, T) -> T) -> T {
        self.scan(value, op).total
    }

    /// Combines the values up to each lane. `op` is associative, and need not commute.
    #[inline(always)]
    #[track_caller]
    pub fn scan<T: Pod>(self, value: T, op: impl Fn(T, T) -> T) -> Scan<T> {
        // Before each step, `total` covers the members of this lane's aligned run
        // of `width` lanes. Any member of the sibling run can supply that run's
        // total, so gaps in the mask are harmless.
        let (mut total, mut exclusive) = (value, None);
        for step in 0..5 {
            let width = 1 << step;
            if self.mask >> width == 0 {
                break;
            }
            let start = (lane() ^ width) & (32 - width);
            let siblings = LaneMask(self.mask & ((1 << width) - 1) << start);
            let other = self.shuffle(total, siblings.last().unwrap_or(lane()));
            let upper = lane() & width != 0;
            if siblings.0 != 0 {
                total = if upper { op(other, total) } else { op(total, other) };
                if upper {
                    exclusive = Some(exclusive.map_or(other, |nearer| op(other, nearer)));
                }
            }
        }
        let inclusive = exclusive.map_or(value, |earlier| op(earlier, value));
        Scan { exclusive, inclusive, total }
    }
}
