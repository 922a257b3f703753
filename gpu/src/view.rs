//! A kernel's three ways to reach a buffer.
//!
//! An index out of bounds traps on the GPU, and is reported with its source
//! line on the simulator.

use core::marker::PhantomData;
use core::ops::{Bound, RangeBounds};

use bytemuck::Pod;

use crate::arch::{self, Space};
use crate::atomic::{Addable, Atomic};
use crate::kernel::{Access, Region};
use crate::{Item, KernelArg, grid};

/// Elements in memory, with no claim on how they may be used.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Span<'a, T> {
    pub start: *mut T,
    pub len: usize,
    _owner: PhantomData<&'a T>,
}

// SAFETY: the pointer is followed only by device code, inside a launch.
unsafe impl<T: Item> Send for Span<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Item> Sync for Span<'_, T> {}

impl<T> Span<'_, T> {
    #[inline(always)]
    pub(crate) fn new(start: *mut T, len: usize) -> Self {
        Self { start, len, _owner: PhantomData }
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn at(self, index: usize) -> *mut T {
        if index >= self.len {
            arch::out_of_bounds(index, self.len);
        }
        self.start.wrapping_add(index)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn slice(self, range: impl RangeBounds<usize>) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        if end > self.len {
            arch::out_of_bounds(end, self.len);
        }
        if start > end {
            arch::out_of_bounds(start, end);
        }
        Self::new(self.start.wrapping_add(start), end - start)
    }
}

/// Defines what the three views share.
macro_rules! view {
    ($name:ident, $access:ident) => {
        impl<T: Item> $name<'_, T> {
            /// Makes a view of memory that interwarp does not own.
            ///
            /// # Safety
            ///
            /// `start` names `len` valid elements of global memory, aligned for
            /// `T`. For the lifetime they stay allocated, and are used only as
            /// this kind of view allows.
            #[inline(always)]
            pub unsafe fn from_raw_parts(start: *mut T, len: usize) -> Self {
                Self(Span::new(start, len))
            }

            /// The device address of the first element.
            #[inline(always)]
            pub fn as_ptr(self) -> *mut T {
                self.0.start
            }

            /// The number of elements.
            #[inline(always)]
            pub fn len(self) -> usize {
                self.0.len
            }

            /// Whether there are no elements.
            #[inline(always)]
            pub fn is_empty(self) -> bool {
                self.0.len == 0
            }
        }

        // SAFETY: the layout is `repr(C)`, and the span is all that it reaches.
        unsafe impl<T: Item> KernelArg for $name<'_, T> {
            fn regions(&self, visit: &mut dyn FnMut(Region)) {
                visit(Region {
                    address: self.0.start.addr(),
                    bytes: self.0.len * size_of::<T>(),
                    access: Access::$access,
                });
            }
        }
    };
}

/// Elements that nobody writes during the launch.
///
/// ```
/// use interwarp_gpu::View;
/// fn last(numbers: View<'_, u32>) -> u32 {
///     numbers.get(numbers.len() - 1)
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct View<'a, T>(Span<'a, T>);

view!(View, Read);

impl<T: Item> View<'_, T> {
    /// Reads one element.
    ///
    /// # Panics
    ///
    /// If the index is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, index: usize) -> T {
        // SAFETY: the index is in bounds, and nobody writes this memory.
        unsafe { arch::read_constant(self.0.at(index)) }
    }

    /// A part of the view. The host may call it too.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds.
    #[inline(always)]
    #[track_caller]
    #[must_use]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
        Self(self.0.slice(range))
    }
}

/// The widest load.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Packet([u32; 4]);

impl Packet {
    /// # Safety
    ///
    /// `at` is aligned, and lies inside a [`View`].
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read(at: *const Self) -> Self {
        // SAFETY: the caller vouches for the address.
        unsafe { arch::read_constant(at) }
    }

    /// Calls `visit` on each `T` in it.
    #[inline(always)]
    pub fn visit<T: Pod>(self, mut visit: impl FnMut(T)) {
        let bytes: [u8; 16] = bytemuck::cast(self.0);
        for element in bytes.chunks_exact(size_of::<T>()) {
            visit(bytemuck::pod_read_unaligned(element));
        }
    }
}

impl<T: Pod> View<'_, T> {
    /// Calls `visit` on the share of thread `rank`, when `threads` threads read
    /// the view together at the speed of memory.
    ///
    /// The shares cover each element once. They are scattered, but the same for
    /// the same view. `T` is 1, 2, 4, 8 or 16 bytes, and aligned to its size.
    ///
    /// ```
    /// use interwarp_gpu::{View, grid};
    /// fn my_zeros(numbers: View<'_, u32>) -> u64 {
    ///     let mut zeros = 0;
    ///     numbers.visit_share(grid::rank(), grid::threads(), |n| zeros += u64::from(n == 0));
    ///     zeros
    /// }
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn visit_share(self, rank: usize, threads: usize, mut visit: impl FnMut(T)) {
        /// Loads that each thread keeps in flight.
        const DEPTH: usize = 4;
        const { assert!(size_of::<T>() == align_of::<T>() && size_of::<T>() <= 16) };

        let per_packet = 16 / size_of::<T>();
        let head = self.len().min(self.as_ptr().addr().wrapping_neg() % 16 / size_of::<T>());
        let packets = (self.len() - head) / per_packet;
        let first = self.as_ptr().wrapping_add(head).cast::<Packet>();
        let mut next = rank;
        while next < packets {
            let index = |step: usize| next.wrapping_add(step.wrapping_mul(threads));
            let mut loaded = [Packet([0; 4]); DEPTH];
            for (step, packet) in loaded.iter_mut().enumerate() {
                if index(step) < packets {
                    // SAFETY: the packet is aligned and lies inside the view.
                    *packet = unsafe { Packet::read(first.add(index(step))) };
                }
            }
            for (step, &packet) in loaded.iter().enumerate() {
                if index(step) < packets {
                    packet.visit(&mut visit);
                }
            }
            next += DEPTH * threads;
        }
        let body = packets * per_packet;
        let mut edge = rank;
        while edge < self.len() - body {
            visit(self.get(if edge < head { edge } else { edge + body }));
            edge += threads;
        }
    }
}

/// Numbers that any thread may read and write, atomically.
///
/// ```
/// use interwarp_gpu::AtomicView;
/// use interwarp_gpu::atomic::{Relaxed, Scope};
/// fn tally(histogram: AtomicView<'_, u64>, byte: u8) {
///     histogram.at(byte.into()).fetch_add(1, Relaxed, Scope::Device);
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct AtomicView<'a, T>(Span<'a, T>);

view!(AtomicView, Atomic);

impl<'a, T: Addable> AtomicView<'a, T> {
    /// One element.
    ///
    /// # Panics
    ///
    /// If the index is out of bounds.
    #[inline(always)]
    #[track_caller]
    pub fn at(self, index: usize) -> Atomic<'a, T> {
        // SAFETY: the index is in bounds, and the view lies in global memory.
        unsafe { Atomic::new(self.0.at(index), Space::Global) }
    }

    /// A part of the view. The host may call it too.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds.
    #[inline(always)]
    #[track_caller]
    #[must_use]
    pub fn slice(self, range: impl RangeBounds<usize>) -> Self {
        Self(self.0.slice(range))
    }

    /// Reports the memory as used by one launch alone.
    pub(crate) fn exclusive_region(self, visit: &mut dyn FnMut(Region)) {
        let access = Access::Exclusive;
        self.regions(&mut |region| visit(Region { access, ..region }));
    }
}

impl AtomicView<'_, u64> {
    /// The address of words `2 * pair` and `2 * pair + 1`.
    #[inline(always)]
    #[track_caller]
    fn pair(self, pair: usize) -> *mut u64 {
        let pairs = Span::new(self.as_ptr().cast::<[u64; 2]>(), self.len() / 2);
        pairs.at(pair).cast()
    }

    /// A relaxed update at device scope that returns nothing, which is faster, but
    /// with which no fence can acquire.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn reduce(self, index: usize, op: arch::Reduction, value: u64) {
        // SAFETY: the index is in bounds, and the view lies in global memory.
        unsafe { arch::reduce(self.0.at(index), op, value) }
    }

    /// A relaxed store that the checker reports if any other access races with it.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn store_exclusive(self, index: usize, value: u64) {
        // SAFETY: the index is in bounds, and the view lies in global memory.
        unsafe { arch::store_exclusive(self.0.at(index), value) }
    }

    /// Two relaxed loads in one instruction. The view is aligned to 16 bytes.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn load_pair(self, pair: usize) -> [u64; 2] {
        // SAFETY: the pair is in bounds, and containers align their storage.
        unsafe { arch::load_pair(self.pair(pair)) }
    }

    /// One relaxed load of 16 bytes, on sm_90.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn load_wide(self, pair: usize) -> [u64; 2] {
        // SAFETY: the pair is in bounds, and containers align their storage.
        unsafe { arch::load_wide(self.pair(pair)) }
    }

    /// One relaxed compare-and-swap of 16 bytes, on sm_90. Returns the old value.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn cas_wide(self, pair: usize, expected: [u64; 2], new: [u64; 2]) -> [u64; 2] {
        // SAFETY: the pair is in bounds, and containers align their storage.
        unsafe { arch::cas_wide(self.pair(pair), expected, new) }
    }
}

/// Elements of which each thread writes its own: thread `r` of `n` in the grid
/// owns `r`, `r + n`, `r + 2n` and so on.
///
/// The host chooses a sub-range, since threads that chose their own would overlap.
///
/// ```
/// use interwarp_gpu::{Output, View};
/// fn double(input: View<'_, u32>, output: Output<'_, u32>) {
///     for element in output.mine() {
///         element.set(2 * input.get(element.index()));
///     }
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Output<'a, T>(Span<'a, T>);

view!(Output, Exclusive);

impl<'a, T: Item> Output<'a, T> {
    /// The elements that this thread owns.
    #[inline(always)]
    pub fn mine(self) -> impl Iterator<Item = Element<'a, T>> {
        grid::indices(self.len()).map(move |index| Element {
            at: self.as_ptr().wrapping_add(index),
            index,
            _owner: PhantomData,
        })
    }

    /// Writes any element.
    ///
    /// # Safety
    ///
    /// No other thread accesses the element, unless a barrier, or a release and
    /// an acquire, orders the two accesses.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write(self, index: usize, value: T) {
        // SAFETY: the index is in bounds, and the caller rules out a race.
        unsafe { arch::write(self.0.at(index), value) }
    }

    /// Reads any element.
    ///
    /// # Safety
    ///
    /// No other thread writes the element, unless a barrier, or a release and
    /// an acquire, orders the two accesses.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read(self, index: usize) -> T {
        // SAFETY: the index is in bounds, and the caller rules out a race.
        unsafe { arch::read(self.0.at(index)) }
    }
}

/// One element of an [`Output`] that this thread owns. That type has an example.
#[derive(Clone, Copy, Debug)]
pub struct Element<'a, T> {
    at: *mut T,
    index: usize,
    _owner: PhantomData<&'a T>,
}

impl<T: Item> Element<'_, T> {
    /// Its position in the view.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.index
    }

    /// Reads it.
    #[inline(always)]
    #[track_caller]
    pub fn get(self) -> T {
        // SAFETY: it is in bounds, and no other thread owns it.
        unsafe { arch::read(self.at) }
    }

    /// Writes it.
    #[inline(always)]
    #[track_caller]
    pub fn set(self, value: T) {
        // SAFETY: it is in bounds, and no other thread owns it.
        unsafe { arch::write(self.at, value) }
    }
}
