//! The view of elements that the threads of a launch divide among them.

use core::marker::PhantomData;

use super::Span;
use crate::kernel::{Access, Region};
use crate::{Item, KernelArg, arch, position};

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

// SAFETY: the layout is `repr(C)`, and the span is all that it reaches.
unsafe impl<T: Item> KernelArg for Output<'_, T> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        visit(self.0.region(Access::Exclusive));
    }
}

impl<T: Item> Output<'_, T> {
    /// Makes a view of memory that interwarp does not own.
    ///
    /// # Safety
    ///
    /// `start` names `len` valid elements of global memory, aligned for `T`. For the
    /// lifetime they stay allocated, and nothing else accesses them.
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

impl<'a, T: Item> Output<'a, T> {
    /// The elements that this thread owns.
    #[inline(always)]
    pub fn mine(self) -> impl Iterator<Item = Element<'a, T>> {
        position::share_of(self.len()).map(move |index| Element {
            at: self.as_ptr().wrapping_add(index),
            index,
            _owner: PhantomData,
        })
    }

    /// Writes any element. A [`ScatterView`](super::ScatterView) does so in safe code.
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
    /// The element's position in the view.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.index
    }

    /// Reads the element.
    #[inline(always)]
    #[track_caller]
    pub fn get(self) -> T {
        // SAFETY: it is in bounds, and no other thread owns it.
        unsafe { arch::read(self.at) }
    }

    /// Writes the element.
    #[inline(always)]
    #[track_caller]
    pub fn set(self, value: T) {
        // SAFETY: it is in bounds, and no other thread owns it.
        unsafe { arch::write(self.at, value) }
    }
}
