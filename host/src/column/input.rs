//! What the waiting form of a bulk call reads.

use interwarp_gpu::{Item, View};

use super::copy::DeviceCopy;
use crate::runtime::{Buffer, Device, PinnedBuffer, Result};

/// Elements on the host, which the call copies to the device, or on the device
/// already: a slice, an array, a `Vec`, a [`PinnedBuffer`], a [`Buffer`] or a [`View`].
///
/// ```
/// use interwarp::{Buffer, Device};
///
/// let device = Device::simulated();
/// let numbers = vec![1i32, -2, 3];
/// assert_eq!(device.sum(&numbers)?, device.sum(&Buffer::from_slice(&device, &numbers)?)?);
/// # Ok::<(), interwarp::Error>(())
/// ```
pub trait Input<T: Item>: sealed::Locate<T> {}

impl<T: Item, I: sealed::Locate<T>> Input<T> for I {}

mod sealed {
    pub trait Locate<T> {
        fn locate(&self) -> crate::column::input::Source<'_, T>;
    }
}

#[derive(Clone, Copy)]
pub enum Source<'a, T> {
    Host(&'a [T]),
    Device(View<'a, T>),
}

impl<T: Item> Source<'_, T> {
    pub fn len(self) -> usize {
        match self {
            Self::Host(slice) => slice.len(),
            Self::Device(view) => view.len(),
        }
    }

    pub fn slice(self, range: std::ops::Range<usize>) -> Self {
        match self {
            Self::Host(slice) => Self::Host(&slice[range]),
            Self::Device(view) => Self::Device(view.slice(range)),
        }
    }

    /// Runs `work` on the elements where kernels can read them.
    pub fn on<R>(self, device: &Device, work: impl FnOnce(View<'_, T>) -> Result<R>) -> Result<R> {
        match self {
            Self::Host(slice) => work(DeviceCopy::of(device, slice)?.view()),
            Self::Device(view) => work(view),
        }
    }
}

impl<T: Item> sealed::Locate<T> for &[T] {
    fn locate(&self) -> Source<'_, T> {
        Source::Host(self)
    }
}

impl<T: Item, const N: usize> sealed::Locate<T> for &[T; N] {
    fn locate(&self) -> Source<'_, T> {
        Source::Host(*self)
    }
}

impl<T: Item> sealed::Locate<T> for &Vec<T> {
    fn locate(&self) -> Source<'_, T> {
        Source::Host(self)
    }
}

impl<T: Item> sealed::Locate<T> for &PinnedBuffer<T> {
    fn locate(&self) -> Source<'_, T> {
        // If the wait has failed, so does the call's first use of the device.
        Source::Host(self.settled().0)
    }
}

impl<T: Item> sealed::Locate<T> for &Buffer<T> {
    fn locate(&self) -> Source<'_, T> {
        Source::Device(self.view())
    }
}

impl<T: Item> sealed::Locate<T> for View<'_, T> {
    fn locate(&self) -> Source<'_, T> {
        Source::Device(*self)
    }
}

impl<T: Item> sealed::Locate<T> for Source<'_, T> {
    fn locate(&self) -> Source<'_, T> {
        *self
    }
}
