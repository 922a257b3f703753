//! Where the parts of a queue lie in its words. All zero is the empty queue.

use super::Publishing;
use super::admission::Admission;
use super::ring::Ring;
use crate::atomic::{Atomic, Relaxed, Scope::Device};
use crate::warp::Lanes;
use crate::{AtomicView, Item};

/// Words from one counter to the next. Each slice of the L2 cache serves its
/// atomics one at a time, and closer counters tend to share a slice.
pub(super) const SPACING: usize = 160;
/// Three for admission, four for each ring, and one for boxes never used.
const COUNTERS: usize = 12;

/// A queue's dimensions.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct QueueLayout {
    pub(super) capacity: u64,
    pub(super) item_bytes: usize,
    /// A ring has `1 << shift` cells: at least twice the capacity.
    shift: u32,
    /// 1 if items travel in boxes, else 0.
    boxed: u32,
}

impl QueueLayout {
    /// How many of the queue's first words [`Self::count`] reads.
    pub const COUNT_WORDS: usize = SPACING + 1;

    /// The number of items, from a copy of those words that was made with no call in flight.
    pub fn count(words: &[u64]) -> usize {
        (words[0] - words[SPACING]) as usize
    }

    #[inline(always)]
    pub(super) const fn is_inline<T: Item>() -> bool {
        T::NO_PADDING && size_of::<T>() <= 4
    }

    /// The largest capacity for items of type `T`. Boxes have 32-bit numbers.
    pub const fn max_capacity<T: Item>() -> usize {
        if Self::is_inline::<T>() { 1 << 40 } else { 1 << 32 }
    }

    /// `None` if the capacity is too large. A ring gets at least `min_cells`.
    pub fn new<T: Item>(capacity: usize, min_cells: usize) -> Option<Self> {
        const { assert!(align_of::<T>() <= 16, "a queue item is aligned to over 16 bytes") };
        const { assert!(size_of::<T>() < 1 << 30) };
        (capacity <= Self::max_capacity::<T>()).then(|| Self {
            capacity: capacity as u64,
            item_bytes: size_of::<T>(),
            shift: (2 * capacity).max(min_cells).max(2).next_power_of_two().ilog2(),
            boxed: u32::from(!Self::is_inline::<T>()),
        })
    }

    /// The most items that the queue holds.
    pub fn capacity(self) -> usize {
        self.capacity as usize
    }

    /// The length of the storage: the counters, the ring of items, and for
    /// boxed items the ring of free boxes and the boxes.
    pub fn words(self) -> usize {
        if self.is_boxed() {
            self.ring_start(2) + (self.capacity() * self.item_bytes).div_ceil(8)
        } else {
            self.ring_start(1)
        }
    }

    #[inline(always)]
    pub(super) fn is_boxed(self) -> bool {
        self.boxed != 0
    }

    #[inline(always)]
    fn ring_start(self, ring: usize) -> usize {
        COUNTERS * SPACING + (ring << self.shift)
    }
}

/// A queue of any item type.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct QueueStorage<'a> {
    pub words: AtomicView<'a, u64>,
    pub layout: QueueLayout,
}

impl<'a> QueueStorage<'a> {
    #[inline(always)]
    fn counter(self, index: usize) -> Atomic<'a, u64> {
        self.words.slice(..COUNTERS * SPACING).at(index * SPACING)
    }

    #[inline(always)]
    pub fn admission(self) -> Admission<'a> {
        Admission {
            admitted: self.counter(0),
            left: self.counter(1),
            limit: self.counter(2),
            capacity: self.layout.capacity,
        }
    }

    #[inline(always)]
    fn ring(self, ring: usize) -> Ring<'a> {
        let QueueLayout { shift, .. } = self.layout;
        Ring {
            tail: self.counter(3 + 4 * ring),
            published: self.counter(4 + 4 * ring),
            head: self.counter(5 + 4 * ring),
            deep: self.counter(6 + 4 * ring),
            cells: self.words.slice(self.layout.ring_start(ring)..),
            shift,
        }
    }

    /// The items, or the numbers of their boxes.
    #[inline(always)]
    pub fn ready(self) -> Ring<'a> {
        self.ring(0)
    }

    /// Gets a box for an admitted push. There are as many boxes as places in the
    /// queue, and a pop returns its box before its place, so one is free.
    #[inline(always)]
    pub fn take_box(self) -> u32 {
        let used = self.counter(11);
        if used.load(Relaxed, Device) < self.layout.capacity {
            let number = Lanes::converged(used.id()).tickets_of_one(used);
            if number < self.layout.capacity {
                return number as u32;
            }
        }
        loop {
            if let Some((number, _)) = self.ring(1).take(Publishing::Memory) {
                return number;
            }
        }
    }

    #[inline(always)]
    pub fn return_box(self, number: u32) {
        self.ring(1).release_and_put(number);
    }

    /// The address of a box. It is aligned to 16 bytes if the item's size is a multiple of that.
    #[inline(always)]
    pub fn box_at(self, number: u32) -> *mut u8 {
        let boxes = self.words.as_ptr().wrapping_add(self.layout.ring_start(2));
        let offset = number as usize * self.layout.item_bytes;
        boxes.cast::<u8>().wrapping_add(offset)
    }
}
