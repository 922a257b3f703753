//! A kernel's four ways to reach a buffer.
//!
//! An index out of bounds traps on the GPU, and is reported with its source
//! line on the simulator.

mod atomic;
mod output;
mod read;
mod scatter;

use core::marker::PhantomData;
use core::ops::{Bound, RangeBounds};

pub use self::atomic::AtomicView;
pub use self::output::{Element, Output};
pub use self::read::{Packet, View};
pub use self::scatter::ScatterView;
use crate::kernel::{Access, Region};
use crate::{Item, arch};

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

    /// Describes the elements to the host, for a launch that uses them with `access`.
    pub(crate) fn region(self, access: Access) -> Region {
        Region { address: self.start.addr(), bytes: self.len * size_of::<T>(), access }
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn at(self, index: usize) -> *mut T {
        if index >= self.len {
            arch::out_of_bounds(index, self.len);
        }
        self.start.wrapping_add(index)
    }

    /// Only the simulator checks the index.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn at_unchecked(self, index: usize) -> *mut T {
        if arch::CHECKS_ALL_INDICES { self.at(index) } else { self.start.wrapping_add(index) }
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
