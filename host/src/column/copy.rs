//! Where a plain call puts input from the host, so that kernels can read it.

use interwarp_gpu::{Item, View};

use crate::runtime::{Buffer, Device, PinnedBuffer, Result};

/// A copy of some elements that the device can reach.
pub(super) enum DeviceCopy<T> {
    Uploaded(Buffer<T>),
    /// Kernels read so few over the bus sooner than an upload would end.
    Pinned(PinnedBuffer<T>),
}

impl<T: Item> DeviceCopy<T> {
    pub fn of(device: &Device, elements: &[T]) -> Result<Self> {
        if size_of_val(elements) <= device.tuning().pinned_bytes {
            return PinnedBuffer::from_slice(device, elements).map(Self::Pinned);
        }
        Buffer::from_slice(device, elements).map(Self::Uploaded)
    }

    pub fn view(&self) -> View<'_, T> {
        match self {
            Self::Uploaded(buffer) => buffer.view(),
            Self::Pinned(buffer) => buffer.view(),
        }
    }
}
