//! A queue whose batches move as units.
//!
//! A batch lies in a box, and only its label goes through the ring of an ordinary queue. So a team
//! pays for the atomics of one item, and its items move with plain loads and stores.

use core::array;
use core::marker::PhantomData;

use super::boxes::Boxes;
use super::storage::QueueStorage;
use super::{Full, QueueView, Team};
use crate::__private::FromParts;
use crate::kernel::Region;
use crate::{Item, KernelArg, arch};

/// A kernel's handle on the host's `BatchQueue`: a FIFO queue of whole batches.
///
/// A [`Team`] pushes a batch, and one team pops all of it, in the same order. That is twice
/// as fast as [`QueueView::try_push_batch`], whose items part ways.
///
/// It gives the guarantees of [the module](super), with batches in the place of items, and is
/// lock-free between teams. A push releases what all its team's members have done.
///
/// ```
/// use interwarp_gpu::block;
/// use interwarp_gpu::queue::{BatchQueueView, Full, WholeBlock};
///
/// /// Moves one batch of up to four numbers a thread, and doubles them.
/// fn double(from: BatchQueueView<'_, u32>, to: BatchQueueView<'_, u32>) -> Result<(), Full> {
///     let Some(mine) = from.try_pop::<4>(WholeBlock) else { return Ok(()) };
///     let len = block::reduce(mine.iter().flatten().count() as u32, |a, b| a + b);
///     to.try_push(WholeBlock, mine.map(|number| 2 * number.unwrap_or(0)), len)
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct BatchQueueView<'a, T> {
    labels: QueueStorage<'a>,
    boxes: Boxes<'a>,
    _items: PhantomData<T>,
}

// SAFETY: the layout is `repr(C)`, and these are all that it reaches.
unsafe impl<T: Item> KernelArg for BatchQueueView<'_, T> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.labels.words.regions(visit);
        self.boxes.regions(visit);
    }
}

impl<'a, T: Item> FromParts for BatchQueueView<'a, T> {
    /// The boxes are for `T`, and twice as many as the queue holds. The queue holds the labels of
    /// those that are in use, and nothing else pushes to it.
    type Parts = (QueueView<'a, u32>, Boxes<'a>);

    unsafe fn from_parts((labels, boxes): Self::Parts) -> Self {
        Self { labels: labels.storage, boxes, _items: PhantomData }
    }
}

/// A member's items, where they can move in loads and stores of 16 bytes.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Wide<T>(T);

/// What the leader's last message of a call is. Members that wrongly make another call without it then
/// find that they disagree, where they would have used the box again.
const NO_LABEL: u128 = 0;

/// What the members of a team must agree on. A counter's address leaves both ends of a word free.
#[inline(always)]
fn key<const N: usize>(counter: u64, len: u32) -> u64 {
    const { assert!(N <= 64, "a batch has at most 64 items for each thread") };
    counter ^ N as u64 ^ u64::from(len) << 48
}

impl<T: Item> BatchQueueView<'_, T> {
    /// The most batches that the queue holds.
    #[inline(always)]
    pub fn capacity(self) -> usize {
        self.labels.layout.capacity()
    }

    /// The most items in one batch.
    #[inline(always)]
    pub fn batch_len(self) -> u32 {
        self.boxes.batch_len
    }

    /// Adds the first `len` of the team's items at the back, as one batch. The first member has the
    /// first `N` items, the second the next `N`, and so on. `N` is at most 64.
    ///
    /// A batch of no items is not added.
    ///
    /// # Errors
    ///
    /// [`Full`], in every member, if the batches and the calls in flight take every place.
    ///
    /// # Panics
    ///
    /// If `len` is over [`Self::batch_len`], or more than the team has.
    #[inline(always)]
    #[track_caller]
    pub fn try_push<const N: usize>(
        self,
        team: impl Team,
        items: [T; N],
        len: u32,
    ) -> Result<(), Full> {
        let longest = self.batch_len().min(team.members() * N as u32);
        assert!(len <= longest, "a batch is longer than the queue's, or than its team's items");
        let (ring, mut ticket) = (self.labels.ready(), 0);
        let label = team.lead_for_word(key::<N>(ring.tail.id(), len), || {
            let cursor = if len == 0 { None } else { self.boxes.admit() }?;
            // The ticket is under way while the team gets its box.
            ticket = ring.draw_alone();
            Some(self.boxes.claim(cursor, len))
        });
        let Some(label) = label else { return if len == 0 { Ok(()) } else { Err(Full) } };
        let (at, count) = self.share::<N>(team, label);
        // SAFETY: the box is this team's until its label is in the ring, and holds `len` items.
        unsafe {
            if count as usize >= N && size_of::<[T; N]>().is_multiple_of(16) {
                arch::write(at.cast(), Wide(items));
            } else {
                // With a fixed number of turns, the items can stay in registers.
                items.iter().enumerate().for_each(|(index, &item)| {
                    if arch::in_place(index as u32) < count {
                        arch::write(at.add(index), item);
                    }
                });
            }
        }
        team.lead(|| {
            // The host reads the queue's own counters, which kernels only keep up.
            self.labels.admission().admitted.add(1);
            ring.release_and_put_alone(ticket, label);
            NO_LABEL
        });
        Ok(())
    }

    /// Removes the front batch, and deals its items as [`Self::try_push`] takes them. Every member
    /// gets `None` if the queue is empty.
    ///
    /// The team need not be as large as the one that pushed, nor `N` the same.
    ///
    /// # Panics
    ///
    /// If `N` items for each member are fewer than [`Self::batch_len`].
    #[inline(always)]
    #[track_caller]
    pub fn try_pop<const N: usize>(self, team: impl Team) -> Option<[Option<T>; N]> {
        let has_room = team.members() * N as u32 >= self.batch_len();
        assert!(has_room, "a team pops with room for fewer items than the queue's batches have");
        let ring = self.labels.ready();
        // The hint is under way while the team gathers.
        let is_deep = team.member() == 0 && ring.is_deep();
        let label = team.lead_for_word(key::<N>(ring.head.id(), 0), || ring.take_alone(is_deep))?;
        let (at, count) = self.share::<N>(team, label);
        // SAFETY: the box is this team's until it is freed, and holds the items that were pushed.
        let items = unsafe {
            if count as usize >= N && size_of::<[T; N]>().is_multiple_of(16) {
                arch::read(at.cast::<Wide<[T; N]>>()).0.map(Some)
            } else {
                array::from_fn(|index| (index < count as usize).then(|| arch::read(at.add(index))))
            }
        };
        team.lead(|| {
            self.boxes.free(label);
            self.labels.admission().give_back(1);
            NO_LABEL
        });
        Some(items)
    }

    /// Where this member's items lie in a label's box, and how many the batch has from there on.
    #[inline(always)]
    fn share<const N: usize>(self, team: impl Team, label: u32) -> (*mut T, u32) {
        let first = team.member() * N as u32;
        let at = self.boxes.start_of(label).cast::<T>().wrapping_add(first as usize);
        (at, self.boxes.len_of(label).saturating_sub(first))
    }
}
