//! Bounded work-stealing deques.
//!
//! Both ends of a deque lie in one word, so the owner and a thief cannot both take
//! the last item. Whoever takes an item first claims it in that word, then reads
//! it, and then marks its slot vacant; the owner writes only to vacant slots. So
//! no item is read while it may be written, and items can be of any type.

use core::marker::PhantomData;

use crate::__private::{FromParts, Stored};
use crate::atomic::{Acquire, Atomic, Relaxed, Release, Scope::Device};
use crate::kernel::Region;
use crate::queue::{Full, Team};
use crate::{AtomicView, Item, KernelArg, arch};

/// Words from one deque's ends to its owner's flag, and from there to its slots' marks.
const SPACING: usize = 16;

/// A kernel's handle on the host's `Deques`: an array of work-stealing deques.
///
/// Each has one [`Owner`] at a time, a team that pushes and pops at the bottom.
/// A [`Thief`] takes from the top. All are linearizable, and "empty" is exact. A
/// push releases, and whoever gets the item acquires, at device scope.
///
/// ```
/// use interwarp_gpu::queue::WholeBlock;
/// use interwarp_gpu::scheduler::DequesView;
/// use interwarp_gpu::grid;
///
/// /// One item for each thread, from this block's deque or else from the next.
/// fn find_work(deques: DequesView<'_, u64>) -> Option<u64> {
///     let me = grid::block_rank();
///     let mine = deques.owner(me, WholeBlock)?.pop();
///     mine.or_else(|| deques.thief((me + 1) % deques.count()).steal())
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DequesView<'a, T> {
    words: AtomicView<'a, u64>,
    count: usize,
    capacity: u32,
    _items: PhantomData<T>,
}

// SAFETY: the layout is `repr(C)`, and the words are all that it reaches.
unsafe impl<T: Item> KernelArg for DequesView<'_, T> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.words.regions(visit);
    }
}

impl<'a, T: Item> FromParts for DequesView<'a, T> {
    /// `words` is `count` times [`Stored::words`] long and aligned to 16 bytes. It started
    /// zeroed, and only these deques have changed it. `capacity` is at most 2^31.
    type Parts = (AtomicView<'a, u64>, usize, u32);

    unsafe fn from_parts((words, count, capacity): Self::Parts) -> Self {
        Self { words, count, capacity, _items: PhantomData }
    }
}

impl<T: Item> Stored for DequesView<'_, T> {
    fn words(capacity: usize) -> usize {
        Self::words_for(capacity as u32)
    }
}

impl<'a, T: Item> DequesView<'a, T> {
    /// The words of one deque: its ends, its owner's flag, a mark for each slot, and the items.
    #[inline(always)]
    fn words_for(capacity: u32) -> usize {
        const { assert!(align_of::<T>() <= 16, "a deque's item is aligned to over 16 bytes") };
        const { assert!(size_of::<T>() < 1 << 30) };
        let items = (capacity as usize * size_of::<T>()).div_ceil(8);
        Self::items_start(capacity) + items.next_multiple_of(SPACING)
    }

    #[inline(always)]
    fn items_start(capacity: u32) -> usize {
        2 * SPACING + (capacity as usize).next_multiple_of(SPACING)
    }

    /// The number of deques.
    #[inline(always)]
    pub fn count(self) -> usize {
        self.count
    }

    /// Makes `team` the owner of deque `index`, until it drops the result. Every
    /// member gets `None` if the deque has an owner already. Wait-free.
    ///
    /// # Panics
    ///
    /// If the index is out of bounds, or the members name different deques.
    #[inline(always)]
    #[track_caller]
    pub fn owner<G: Team>(self, index: usize, team: G) -> Option<Owner<'a, T, G>> {
        let deque = self.deque(index);
        // Pairs with the store in `Owner::drop`.
        let swap = || [deque.owned().swap(1, Acquire, Device), 0];
        let [was_owned, _] = team.lead_on(deque.key(TeamCall::Own), swap);
        (was_owned == 0).then(|| Owner { deque, team })
    }

    /// A handle through which any thread can steal from deque `index`.
    ///
    /// # Panics
    ///
    /// If the index is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn thief(self, index: usize) -> Thief<'a, T> {
        Thief(self.deque(index))
    }

    #[inline(always)]
    #[track_caller]
    fn deque(self, index: usize) -> Deque<'a, T> {
        if index >= self.count {
            arch::out_of_bounds(index, self.count);
        }
        let words = self.words.slice(index * Self::words_for(self.capacity)..);
        Deque { words, capacity: self.capacity, _items: PhantomData }
    }
}

/// The slot of the oldest item, above the number of items.
#[derive(Clone, Copy)]
struct Ends(u64);

impl Ends {
    #[inline(always)]
    fn new(top: u32, len: u32) -> Self {
        Self(u64::from(top) << 32 | u64::from(len))
    }

    #[inline(always)]
    fn top(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    fn len(self) -> u32 {
        self.0 as u32
    }
}

/// What a team does to a deque. A warp's operations pair up by their kind alone, so the
/// members compare this too.
#[derive(Clone, Copy)]
enum TeamCall {
    Own,
    Push,
    Pop,
    Disown,
    StealHalf,
}

#[derive(Clone, Copy, Debug)]
struct Deque<'a, T> {
    words: AtomicView<'a, u64>,
    capacity: u32,
    _items: PhantomData<T>,
}

impl<'a, T: Item> Deque<'a, T> {
    #[inline(always)]
    fn ends(self) -> Atomic<'a, u64> {
        self.words.at(0)
    }

    #[inline(always)]
    fn owned(self) -> Atomic<'a, u64> {
        self.words.at(SPACING)
    }

    /// What the members of a team must agree on. The call lies in the address's low bits.
    #[inline(always)]
    fn key(self, call: TeamCall) -> u64 {
        self.ends().id() | call as u64
    }

    /// The slot `offset` places after `slot`, within one lap.
    #[inline(always)]
    fn after(self, slot: u32, offset: u32) -> u32 {
        let sum = slot + offset;
        sum.checked_sub(self.capacity).unwrap_or(sum)
    }

    /// 1 from a slot's push until its item has been read.
    #[inline(always)]
    fn mark(self, slot: u32) -> Atomic<'a, u64> {
        self.words.at(2 * SPACING + slot as usize)
    }

    #[inline(always)]
    fn item(self, slot: u32) -> *mut T {
        let items = self.words.as_ptr().wrapping_add(DequesView::<T>::items_start(self.capacity));
        items.cast::<T>().wrapping_add(slot as usize)
    }

    /// Claims as many items as `share` makes of the length, at one end. Returns the
    /// slot of the oldest, and their number.
    #[inline(always)]
    fn claim(self, at_top: bool, share: impl Fn(u32) -> u32) -> [u32; 2] {
        let mut seen = Ends(self.ends().load(Relaxed, Device));
        while seen.len() != 0 {
            let count = share(seen.len());
            let left = seen.len() - count;
            let (first, top) = match at_top {
                true => (seen.top(), self.after(seen.top(), count)),
                false => (self.after(seen.top(), left), seen.top()),
            };
            // Pairs with the add in `Owner::push`.
            match self.ends().compare_exchange(seen.0, Ends::new(top, left).0, Acquire, Device) {
                Ok(_) => return [first, count],
                Err(actual) => seen = Ends(actual),
            }
            arch::count("deque.retry");
        }
        [0, 0]
    }

    /// Reads an item that has been claimed for this thread.
    #[inline(always)]
    #[track_caller]
    fn collect(self, slot: u32) -> T {
        // SAFETY: the claim acquired the item, and nobody writes a marked slot.
        let item = unsafe { arch::read(self.item(slot)) };
        // Pairs with the load in `Owner::push`.
        self.mark(slot).store(0, Release, Device);
        item
    }
}

/// The bottom of one deque, held by a team.
///
/// Every member makes each call, and all drop it together. A call or a drop panics if
/// the members hold owners of different deques.
///
/// A pop may leave some members without an item, so a loop must end by a vote:
///
/// ```
/// use interwarp_gpu::block;
/// use interwarp_gpu::queue::{Full, WholeBlock};
/// use interwarp_gpu::scheduler::Owner;
///
/// fn count_down(mut owner: Owner<'_, u32, WholeBlock>) -> Result<(), Full> {
///     loop {
///         let item = owner.pop();
///         if !block::any(item.is_some()) {
///             return Ok(());
///         }
///         owner.push(item.and_then(|number| number.checked_sub(1)))?;
///     }
/// }
/// ```
#[derive(Debug)]
pub struct Owner<'a, T: Item, G: Team> {
    deque: Deque<'a, T>,
    team: G,
}

impl<T: Item, G: Team> Owner<'_, T, G> {
    /// Adds the members' items at the bottom, in the order of their ranks. If they
    /// do not all fit, none goes in, and every member gets [`Full`]. Wait-free.
    ///
    /// A thief that has yet to read its item still holds that item's slot.
    #[inline(always)]
    #[track_caller]
    pub fn push(&mut self, item: Option<T>) -> Result<(), Full> {
        let Self { deque, team } = *self;
        // Thieves do not move the bottom, so any value since the owner's last update will do.
        let look = || [deque.ends().load(Relaxed, Device), 0];
        // The members must agree before the leader publishes what they are to write.
        let ends = Ends(team.lead_on(deque.key(TeamCall::Push), look)[0]);
        let ([number], count) = team.number([item.is_some()]);
        if count > deque.capacity {
            return Err(Full);
        }
        let slot = deque.after(deque.after(ends.top(), ends.len()), number);
        // Pairs with the store in `collect`.
        let is_blocked = item.is_some() && deque.mark(slot).load(Acquire, Device) != 0;
        if team.number([is_blocked]).1 != 0 {
            return Err(Full);
        }
        if let Some(item) = item {
            deque.mark(slot).store(1, Relaxed, Device);
            // SAFETY: the slot was vacant, and no thief reaches it before the add below.
            unsafe { arch::write(deque.item(slot), item) };
        }
        // Pairs with the exchange in `claim`.
        team.lead(|| _ = deque.ends().fetch_add(count.into(), Release, Device));
        Ok(())
    }

    /// Removes an item for each member from the bottom, or all that there are. The
    /// first member gets the newest. Wait-free: only a steal makes it try again.
    #[inline(always)]
    #[track_caller]
    pub fn pop(&mut self) -> Option<T> {
        let Self { deque, team } = *self;
        let claim = || deque.claim(false, |len| len.min(team.members())).map(u64::from);
        let [first, count] = team.lead_on(deque.key(TeamCall::Pop), claim).map(|word| word as u32);
        let offset = count.checked_sub(team.member() + 1)?;
        Some(deque.collect(deque.after(first, offset)))
    }
}

impl<T: Item, G: Team> Drop for Owner<'_, T, G> {
    #[inline(always)]
    fn drop(&mut self) {
        // After a failure the other members may never come.
        if arch::is_unwinding() {
            return;
        }
        self.team.lead_on(self.deque.key(TeamCall::Disown), || {
            // Pairs with the swap in `DequesView::owner`.
            self.deque.owned().store(0, Release, Device);
            [0; 2]
        });
    }
}

/// The top of one deque. [`DequesView`] has an example.
#[derive(Clone, Copy, Debug)]
pub struct Thief<'a, T>(Deque<'a, T>);

impl<T: Item> Thief<'_, T> {
    /// Removes the oldest item, if there is one. Any thread may call it. Lock-free.
    #[inline(always)]
    #[track_caller]
    pub fn steal(self) -> Option<T> {
        let [slot, count] = self.0.claim(true, |_| 1);
        (count != 0).then(|| self.0.collect(slot))
    }

    /// Removes the older half of the items, rounded up, but one for each member at
    /// most. The first member gets the oldest. Lock-free between teams.
    #[inline(always)]
    #[track_caller]
    pub fn steal_half(self, team: impl Team) -> Option<T> {
        let half = |len: u32| len.div_ceil(2).min(team.members());
        let claim = || self.0.claim(true, half).map(u64::from);
        let key = self.0.key(TeamCall::StealHalf);
        let [first, count] = team.lead_on(key, claim).map(|word| word as u32);
        (team.member() < count).then(|| self.0.collect(self.0.after(first, team.member())))
    }
}
