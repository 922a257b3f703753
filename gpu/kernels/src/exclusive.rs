//! An argument that a launch has to itself.

use core::ops::Deref;

use interwarp_gpu::__private::{Access, Region};
use interwarp_gpu::KernelArg;

/// An argument whose memory no other launch may touch meanwhile. Users' kernels share a table
/// through atomics, but a bulk call may also write it plainly, or count on its standing still.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Exclusive<T>(pub T);

// SAFETY: it is only the argument, and reports all the memory of that.
unsafe impl<T: KernelArg> KernelArg for Exclusive<T> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.0.regions(&mut |region| visit(Region { access: Access::Exclusive, ..region }));
    }
}

impl<T> Deref for Exclusive<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}
