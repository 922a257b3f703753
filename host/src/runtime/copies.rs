//! A stream's copies and zeroing.

use bytemuck::Zeroable;
use interwarp_gpu::__private::{Access, Region};
use interwarp_gpu::{Item, Output, View};

use crate::runtime::backend::Transfer;
use crate::runtime::removable::removable;
use crate::runtime::{Completion, Result, Stream, check_len};

impl Stream {
    /// Queues a copy. Each side is a view of a [`Buffer`](crate::Buffer) or of a
    /// [`PinnedBuffer`](crate::PinnedBuffer), which has an example.
    ///
    /// # Errors
    ///
    /// [`Error::LengthMismatch`](crate::Error::LengthMismatch) unless they are equally long.
    pub fn copy_async<T: Item>(
        &self,
        from: View<'_, T>,
        to: Output<'_, T>,
    ) -> Result<Completion<()>> {
        check_len("`to`", from.len(), to.len())?;
        let bytes = from.len() * size_of::<T>();
        let (from, to) = (from.as_ptr().expose_provenance(), to.as_ptr().expose_provenance());
        let regions = [
            Region { address: from, bytes, access: Access::Read },
            Region { address: to, bytes, access: Access::Exclusive },
        ];
        // SAFETY: `using` keeps both ranges, and orders their other uses.
        let copy = || unsafe { self.backend().copy(self.id(), Transfer { from, to, bytes }) };
        self.using(&regions, self.library_origin(), copy)?;
        Ok(Completion::known(self, ()))
    }

    /// Copies from the host after all work queued so far, and waits.
    ///
    /// # Safety
    ///
    /// Both ranges are this long, and no other stream uses the second meanwhile.
    pub(crate) unsafe fn upload(&self, transfer: Transfer) -> Result<()> {
        let Transfer { from, bytes, .. } = transfer;
        let (id, backend) = (self.id(), self.backend());
        // SAFETY: the caller vouches for the ranges, and both ways wait for the copy.
        self.drain(|| unsafe {
            if !self.memory().is_known(from..from + bytes) {
                return backend.upload(Some(id), transfer);
            }
            // It is pinned already.
            backend.copy(id, transfer).and_then(|()| removable!(backend.synchronize(id)))
        })
    }

    /// Queues the zeroing of `elements` as a launch would be queued: after the work that uses
    /// them, and before any later use of them, or their freeing.
    pub(crate) fn queue_zeroing<T: Item + Zeroable>(&self, elements: Output<'_, T>) -> Result<()> {
        let (address, bytes) = (elements.as_ptr().addr(), elements.len() * size_of::<T>());
        let region = Region { address, bytes, access: Access::Exclusive };
        // SAFETY: zero is a valid `T`, and `using` keeps the memory and orders its other uses.
        let zero = || unsafe { self.zero(address, bytes) };
        self.using(&[region], self.library_origin(), zero).map(drop)
    }
}
