//! Typed host memory that the device can reach.

use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::{fmt, slice};

use bytemuck::Zeroable;
use interwarp_gpu::{Item, Output, View};

use crate::runtime::buffer::bytes_of;
use crate::runtime::memory::Allocation;
use crate::runtime::removable::removable;
use crate::runtime::{Device, Result};

/// An array in page-locked host memory. The device copies to and from it at the full speed of
/// the bus, while the host does other work. Dropping it waits for the work that uses it.
///
/// Its views also serve as arguments of kernels and of `_async` calls, which then reach it over
/// the bus. That suits small arrays, and those that are read or written once, in order.
///
/// ```
/// use interwarp::{Buffer, Device, PinnedBuffer, Stream};
///
/// let device = Device::simulated();
/// let (stream, mut numbers) = (Stream::new(&device)?, Buffer::zeroed(&device, 3)?);
/// let input = PinnedBuffer::from_slice(&device, &[1u32, 2, 3])?;
/// let mut total = PinnedBuffer::zeroed(&device, 1)?;
/// let copy = stream.copy_async(input.view(), numbers.output())?;
/// let sum = stream.sum_async(numbers.view(), total.output())?;
/// assert_eq!(total.as_slice()?, [6]);
/// # Ok::<(), interwarp::Error>(())
/// ```
pub struct PinnedBuffer<T> {
    allocation: Allocation,
    len: usize,
    _elements: PhantomData<T>,
}

impl<T: Item> PinnedBuffer<T> {
    /// Copies `elements` into pinned memory.
    pub fn from_slice(device: &Device, elements: &[T]) -> Result<Self> {
        // SAFETY: every element is written at once, in memory that is new.
        unsafe {
            let buffer = Self::uninit(device, elements.len())?;
            buffer.start().copy_from_nonoverlapping(elements.as_ptr(), elements.len());
            Ok(buffer)
        }
    }

    /// `len` elements of all zero bits.
    pub fn zeroed(device: &Device, len: usize) -> Result<Self>
    where
        T: Zeroable,
    {
        // SAFETY: every element is written at once, and zero is a valid `T`.
        unsafe {
            let buffer = Self::uninit(device, len)?;
            buffer.start().write_bytes(0, len);
            Ok(buffer)
        }
    }

    /// Allocates `len` elements, of which none may be read before it is written.
    pub(crate) unsafe fn uninit(device: &Device, len: usize) -> Result<Self> {
        let allocation = Allocation::pinned(device.stream.memory(), bytes_of::<T>(len)?)?;
        Ok(Self { allocation, len, _elements: PhantomData })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    fn start(&self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.allocation.address)
    }

    /// The elements, once the queued work that writes them is done.
    pub fn as_slice(&self) -> Result<&[T]> {
        let (elements, outcome) = self.settled();
        outcome.and_then(|()| self.allocation.memory.backend.take_unclaimed_failure())?;
        Ok(elements)
    }

    /// The elements, and how the wait for their writers went. If that failed, the context is
    /// spoilt, and nothing writes them any more either.
    pub(crate) fn settled(&self) -> (&[T], Result<()>) {
        let outcome = removable!(self.allocation.settle_for_read());
        // SAFETY: no work writes them, and the borrow keeps new writers away.
        (unsafe { slice::from_raw_parts(self.start(), self.len) }, outcome)
    }

    /// The elements, once all queued work that uses them is done.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        removable!(self.allocation.settle_for_overwrite())?;
        self.allocation.memory.backend.take_unclaimed_failure()?;
        // SAFETY: no work uses them, and the borrow keeps new work away.
        Ok(unsafe { slice::from_raw_parts_mut(self.start(), self.len) })
    }

    /// A view that kernels and copies only read.
    pub fn view(&self) -> View<'_, T> {
        // SAFETY: the shared borrow rules out a writing view.
        unsafe { View::from_raw_parts(self.start(), self.len) }
    }

    /// A view that a copy writes, or of which each thread writes its own part.
    pub fn output(&mut self) -> Output<'_, T> {
        self.output_slice(..)
    }

    /// The same view of the elements in `range`.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds.
    #[track_caller]
    pub fn output_slice(&mut self, range: impl RangeBounds<usize>) -> Output<'_, T> {
        let part = self.view().slice(range);
        // SAFETY: the unique borrow rules out any other view.
        unsafe { Output::from_raw_parts(part.as_ptr(), part.len()) }
    }
}

impl<T> fmt::Debug for PinnedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PinnedBuffer").field("len", &self.len).finish()
    }
}
