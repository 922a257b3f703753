//! Pushes and pops by a team, which pays for the counters and the fences once.
//!
//! Each item follows the protocol of a single push or pop, with the team's
//! leader in the place of a warp's.

use core::{array, iter};

use super::ring::{Ring, RingCell};
use super::storage::QueueLayout;
use super::{Full, Publishing, QueueView, Team};
use crate::atomic::{Acquire, Relaxed, Release, Scope::Device, fence};
use crate::{Item, arch};

impl<T: Item> QueueView<'_, T> {
    /// Adds each member's items at the back, and sets those that went in to `None`.
    /// If any is left, every member gets [`Full`]. `N` is at most 8.
    ///
    /// The batch's order is every member's first item, then every member's second,
    /// and so on. A queue with little room takes the start of it. The items act as
    /// overlapping calls of [`Self::try_push`], so they keep that order unless a
    /// pop races with them. Lock-free between teams.
    ///
    /// ```
    /// use interwarp_gpu::queue::{Full, QueueView, WholeBlock};
    ///
    /// fn push_odd(queue: QueueView<'_, u32>, numbers: [u32; 4]) -> Result<(), Full> {
    ///     let mut odd = numbers.map(|number| (number % 2 == 1).then_some(number));
    ///     queue.try_push_batch(WholeBlock, &mut odd)
    /// }
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn try_push_batch<const N: usize>(
        self,
        team: impl Team,
        items: &mut [Option<T>; N],
    ) -> Result<(), Full> {
        let admission = self.storage.admission();
        let (numbers, offered) = team.number(items.map(|item| item.is_some()));
        if offered == 0 {
            return Ok(());
        }
        let known = if team.member() == 0 { admission.limit.load(Relaxed, Device) } else { 0 };
        // It serves as the fence in `Admission::admit`.
        fence(Release, Device);
        let reserve = || [admission.reserve(offered.into(), known), 0];
        let places = team.lead_on(admission.admitted.id(), reserve)[0] as u32;
        let mut words = [None; N];
        for index in 0..N {
            words[index] = items[index].take_if(|_| numbers[index] < places).map(|i| self.pack(i));
        }
        if !QueueLayout::is_inline::<T>() {
            // Releases the boxes. Pairs with the acquires in `Ring::drain` and `drain_batch`.
            fence(Release, Device);
        }
        if places != 0 {
            self.storage.ready().put_batch(team, words, numbers, places);
        }
        if places < offered { Err(Full) } else { Ok(()) }
    }

    /// Removes up to `limit` items from the front, and at most `N` for each member.
    /// It takes fewer only if the queue was empty at some moment of the call.
    ///
    /// They fill the first `limit` places in the order of [`Self::try_push_batch`],
    /// and act as overlapping calls of [`Self::try_pop`]. With no racing call they
    /// come in order; otherwise there can be gaps. Lock-free between teams.
    /// [`Team`] has an example.
    #[inline(always)]
    #[track_caller]
    pub fn try_pop_batch<const N: usize>(self, team: impl Team, limit: u32) -> [Option<T>; N] {
        let wanted = limit.min(team.members() * N as u32);
        // More tickets than places would only be spoilt.
        let wanted = self.storage.layout.capacity.min(wanted.into()) as u32;
        let (words, taken) = self.storage.ready().take_batch::<N>(team, wanted);
        let mut items = [None; N];
        for index in 0..N {
            items[index] = words[index].map(|word| self.unpack(word));
        }
        if taken != 0 {
            team.lead(|| self.storage.admission().give_back(taken));
        }
        items
    }
}

impl Ring<'_> {
    /// Adds `count` words, which `numbers` numbers.
    #[inline(always)]
    #[track_caller]
    fn put_batch<const N: usize>(
        self,
        team: impl Team,
        words: [Option<u32>; N],
        mut numbers: [u32; N],
        mut count: u32,
    ) {
        let mut left = mask(words.map(|word| word.is_some()));
        let words = words.map(Option::unwrap_or_default);
        loop {
            let first = team.lead(|| self.tail.fetch_add(count.into(), Relaxed, Device));
            let end = first + u64::from(count);
            let ticket = |number: u32| first + u64::from(number);
            // All first tries are under way before any result is used.
            let mut found = [0; N];
            for index in 0..N {
                let (cell, lap) = self.locate(ticket(numbers[index]));
                if left >> index & 1 != 0 {
                    let (guess, new) =
                        (RingCell::vacant(lap).0, RingCell::holding(lap, words[index]).0);
                    let (Ok(old) | Err(old)) = cell.compare_exchange(guess, new, Relaxed, Device);
                    found[index] = old ^ guess;
                }
            }
            left = mask(found.map(|difference| difference != 0));
            for index in members(left) {
                if self.fill(ticket(pick(numbers, index)), pick(words, index)) {
                    left ^= 1 << index;
                }
            }
            (numbers, count) = team.number(flags(left));
            if count == 0 {
                // No member returns before its pushes can be found.
                return team.lead(|| self.published.raise_to(end));
            }
            arch::count("queue.push.batch_retry");
        }
    }

    /// Removes up to `wanted` words, and counts them.
    #[inline(always)]
    #[track_caller]
    fn take_batch<const N: usize>(self, team: impl Team, wanted: u32) -> ([Option<u32>; N], u32) {
        let mut numbers = array::from_fn(|index| index as u32 * team.members() + team.member());
        let places = mask::<N>(numbers.map(|number| number < wanted));
        let (mut words, mut open, mut missing, mut is_first) = ([0; N], places, wanted, true);
        // An address leaves the top bits free.
        let key = self.head.id() ^ u64::from(wanted) << 50;
        while is_first || missing != 0 {
            let [first, tickets] = team.lead_on(key, || {
                if missing == 0 {
                    return [0, 0];
                }
                let is_deep = is_first && self.is_deep();
                // It serves as the fence in `take`.
                fence(Release, Device);
                let (first, tickets) = self.reserve(missing, is_deep);
                [first, tickets.into()]
            });
            if tickets == 0 {
                break;
            }
            let mine = open & mask(numbers.map(|number| u64::from(number) < tickets));
            open ^= self.drain_batch(first, numbers, mine, &mut words);
            let before = missing;
            (numbers, missing) = team.number(flags(open));
            if u64::from(before - missing) < tickets && team.member() == 0 {
                arch::count("queue.pop.batch_retry");
                self.after_spoiling(first + tickets);
            }
            is_first = false;
        }
        let filled = flags::<N>(places ^ open);
        (array::from_fn(|index| filled[index].then_some(words[index])), wanted - missing)
    }

    /// Drains ticket `first + numbers[index]` into `words[index]`, for each index in
    /// `mine`. Returns those that had a word.
    #[inline(always)]
    fn drain_batch<const N: usize>(
        self,
        first: u64,
        numbers: [u32; N],
        mine: u32,
        words: &mut [u32; N],
    ) -> u32 {
        let ticket = |number: u32| first + u64::from(number);
        // All loads are under way before any result is used.
        let mut found = [0; N];
        for index in 0..N {
            let (cell, _) = self.locate(ticket(numbers[index]));
            if mine >> index & 1 != 0 {
                found[index] = cell.load(Relaxed, Device);
            }
        }
        // Pairs with the fence before the push.
        fence(Acquire, Device);
        let mut drained = 0;
        for index in 0..N {
            let (cell, lap) = self.locate(ticket(numbers[index]));
            // A cell that was not loaded is zero, which holds no word.
            if let Some(word) = RingCell(found[index]).word_of(lap) {
                RingCell::vacate(cell);
                (words[index], drained) = (word, drained | 1 << index);
            }
        }
        for index in members(mine ^ drained) {
            if let Some(word) = self.drain(ticket(pick(numbers, index)), Publishing::Memory) {
                *words = array::from_fn(|at| if at == index { word } else { words[at] });
                drained |= 1 << index;
            }
        }
        drained
    }
}

// A set of a thread's items is a mask. The slow paths loop over one, and so exist
// once and not for each item, which leaves registers for more blocks.

#[inline(always)]
fn mask<const N: usize>(flags: [bool; N]) -> u32 {
    const { assert!(N <= 8, "a batch has at most 8 items for each thread") };
    (0..N).fold(0, |mask, index| mask | u32::from(flags[index]) << index)
}

#[inline(always)]
fn flags<const N: usize>(mask: u32) -> [bool; N] {
    array::from_fn(|index| mask >> index & 1 != 0)
}

#[inline(always)]
fn members(mut mask: u32) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let index = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        index
    })
}

/// The element at `index`. Unlike indexing, this keeps the array in registers.
#[inline(always)]
fn pick<const N: usize>(values: [u32; N], index: usize) -> u32 {
    (0..N).fold(0, |picked, at| if at == index { values[at] } else { picked })
}
