//! The boxes in which a batch queue's batches lie, whatever their item type.

use super::storage::SPACING;
use super::team::{Members, WholeBlock};
use crate::atomic::{Acquire, Atomic, Relaxed, Release, Scope::Device};
use crate::kernel::Region;
use crate::{AtomicView, KernelArg, Output, View, arch, block, grid};

/// Twice as many boxes as the queue holds batches, each with a flag that is 1 while it is in use.
///
/// A *label* is the word that goes through the queue's ring: a box's number, above the length of
/// its batch less one.
///
/// One word counts the places that are taken, where the two counters of an ordinary queue would need
/// a fence between a pop and the next push.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Boxes<'a> {
    flags: AtomicView<'a, u32>,
    /// Two counters, and from `FIRST_BOX` on, the boxes.
    words: AtomicView<'a, u64>,
    /// The bytes from one box to the next: a multiple of 16.
    stride: usize,
    item_bytes: u32,
    pub(super) batch_len: u32,
}

// SAFETY: the layout is `repr(C)`, and these are all that it reaches.
unsafe impl KernelArg for Boxes<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.flags.regions(visit);
        self.words.regions(visit);
    }
}

impl<'a> Boxes<'a> {
    /// The most items in a batch.
    pub const MAX_BATCH_LEN: usize = 1 << 15;

    /// The words before the first box, which start as zero.
    pub const FIRST_BOX: usize = 2 * SPACING;

    /// Each flag has a sector of the cache, since neighbours are in use at the same time.
    pub const FLAG_SPACING: usize = 8;

    /// The most batches of this length for which a label has room.
    pub fn max_capacity(batch_len: usize) -> usize {
        (1 << 30) / batch_len.next_power_of_two()
    }

    /// The words of one box.
    pub fn words_per_box<T>(batch_len: usize) -> usize {
        const { assert!(align_of::<T>() <= 16, "a queue item is aligned to over 16 bytes") };
        const { assert!(size_of::<T>() < 1 << 30) };
        (batch_len * size_of::<T>()).div_ceil(16) * 2
    }

    /// # Safety
    ///
    /// `batch_len` is from 1 up to the limit. There are [`Self::FLAG_SPACING`] flags for each box, and they are at most
    /// twice the largest capacity. `words` holds the boxes behind its first words, and is aligned to
    /// 16 bytes. The flags and those words started zeroed, and only these boxes have changed either.
    pub unsafe fn new<T>(
        flags: AtomicView<'a, u32>,
        words: AtomicView<'a, u64>,
        batch_len: usize,
    ) -> Self {
        let (stride, item_bytes) = (8 * Self::words_per_box::<T>(batch_len), size_of::<T>() as u32);
        Self { flags, words, stride, item_bytes, batch_len: batch_len as u32 }
    }

    #[inline(always)]
    fn len_bits(self) -> u32 {
        32 - (self.batch_len - 1).leading_zeros()
    }

    /// The length of a label's batch.
    #[inline(always)]
    pub fn len_of(self, label: u32) -> u32 {
        (label & ((1 << self.len_bits()) - 1)) + 1
    }

    /// The address of a label's box.
    #[inline(always)]
    pub(super) fn start_of(self, label: u32) -> *mut u8 {
        let offset = (label >> self.len_bits()) as usize * self.stride;
        self.words.as_ptr().wrapping_add(Self::FIRST_BOX).cast::<u8>().wrapping_add(offset)
    }

    /// The number of boxes.
    #[inline(always)]
    fn count(self) -> u32 {
        (self.flags.len() / Self::FLAG_SPACING) as u32
    }

    #[inline(always)]
    fn flag(self, number: u32) -> Atomic<'a, u32> {
        self.flags.at(number as usize * Self::FLAG_SPACING)
    }

    /// The batches, the pops in flight, and the pushes that have found room or hope to.
    #[inline(always)]
    fn places(self) -> Atomic<'a, u64> {
        self.words.at(0)
    }

    /// Takes a place in the queue, unless every place is taken. Returns a cursor for [`Self::claim`].
    #[inline(always)]
    pub(super) fn admit(self) -> Option<u32> {
        let (places, capacity) = (self.places(), u64::from(self.count() / 2));
        // Look before adding. Otherwise callers that retry could hold the count above the capacity
        // for ever.
        if places.load(Relaxed, Device) >= capacity {
            return None;
        }
        let cursor = self.words.at(SPACING).fetch_add(1, Relaxed, Device) as u32;
        if places.fetch_add(1, Relaxed, Device) >= capacity {
            places.add(u64::MAX);
            return None;
        }
        Some(cursor)
    }

    /// Takes a box for the `len` items of an admitted push, and returns its label.
    ///
    /// Boxes come free in about the order of their pushes, so the cursor nearly always names a free
    /// one. At most half are in use, since a pop frees its box before its place.
    #[inline(always)]
    pub(super) fn claim(self, cursor: u32, len: u32) -> u32 {
        /// 2^32 over the golden ratio, whose multiples spread evenly.
        const GOLDEN: u32 = 0x9E37_79B9;
        let (mut number, mut guess) = (cursor % self.count(), cursor.wrapping_mul(GOLDEN));
        // Pairs with the swap in `free`.
        while self.flag(number).swap(1, Acquire, Device) != 0 {
            arch::count("batch_queue.box_in_use");
            guess = guess.wrapping_add(GOLDEN);
            number = ((u64::from(guess) * u64::from(self.count())) >> 32) as u32;
        }
        number << self.len_bits() | (len - 1)
    }

    /// Frees a label's box and its place, once its items have been read.
    #[inline(always)]
    pub(super) fn free(self, label: u32) {
        // Pairs with the swap in `claim`.
        self.flag(label >> self.len_bits()).swap(0, Release, Device);
        // It needs no release: a push that finds no free box yet asks again.
        self.places().add(u64::MAX);
    }

    /// For the host's push: cuts `count` items into batches, puts each in a box, and gives its label.
    ///
    /// # Safety
    ///
    /// `items` holds `count` values of the queue's type, and `labels` has one for each batch. The
    /// queue has room for them. The whole grid calls this.
    #[inline(always)]
    pub unsafe fn pack(self, items: View<'_, u8>, count: u64, labels: Output<'_, u32>) {
        for batch in (grid::block_rank()..labels.len()).step_by(grid::blocks()) {
            let first = batch * self.batch_len as usize;
            let len = (count - first as u64).min(self.batch_len.into()) as u32;
            let label =
                WholeBlock.lead(|| self.claim(self.admit().expect("the host has seen room"), len));
            // SAFETY: the caller vouches for the items, and the box and the label are this block's.
            unsafe {
                let from = items.as_ptr().add(first * self.item_bytes as usize);
                self.copy(from, self.start_of(label), len);
                if block::rank() == 0 {
                    labels.write(batch, label);
                }
            }
        }
    }

    /// For the host's pop: copies each label's batch to its start in `items`, and frees its box.
    ///
    /// # Safety
    ///
    /// The labels have left the queue. Each one's start, counted in items, has room for its batch,
    /// apart from the others'. The whole grid calls this.
    #[inline(always)]
    pub unsafe fn unpack(
        self,
        labels: View<'_, u32>,
        starts: View<'_, u64>,
        items: Output<'_, u8>,
    ) {
        for batch in (grid::block_rank()..labels.len()).step_by(grid::blocks()) {
            let (label, start) = (labels.get(batch), starts.get(batch) as usize);
            // SAFETY: the caller vouches for the room, and the box is this block's.
            unsafe {
                let to = items.as_ptr().add(start * self.item_bytes as usize);
                self.copy(self.start_of(label), to, self.len_of(label));
            }
            if block::rank() == 0 {
                // Nothing claims a box before this launch has ended.
                self.flag(label >> self.len_bits()).swap(0, Relaxed, Device);
                self.places().add(u64::MAX);
            }
        }
    }

    /// Copies `len` items, with all threads of the block.
    #[inline(always)]
    unsafe fn copy(self, from: *const u8, to: *mut u8, len: u32) {
        let bytes = len as usize * self.item_bytes as usize;
        for offset in (16 * block::rank() as usize..bytes).step_by(16 * block::threads() as usize) {
            // SAFETY: the caller vouches for both ranges, and each thread has its own part.
            unsafe { arch::copy(from.add(offset), to.add(offset), (bytes - offset).min(16)) };
        }
    }
}
