//! Where a kernel that has sampled a call's keys says what it found.

use interwarp_gpu::__private::store_for_host;
use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::{AtomicView, KernelArg};

/// Two words for the later kernels of the call, and one for the host.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C)]
pub struct Findings<'a> {
    /// They get the verdict, and one more number.
    pub words: AtomicView<'a, u64>,
    /// Empty, or a word of pinned memory. It gets twice the `ticket`, plus one unless the verdict is zero.
    pub echo: AtomicView<'a, u64>,
    /// What tells this call's echo from earlier ones.
    pub ticket: u64,
}

impl Findings<'_> {
    /// One thread of the launch calls it. A `verdict` other than zero is against sorting.
    #[inline(always)]
    pub fn publish(self, verdict: u32, other: u32) {
        if !self.echo.is_empty() {
            let echo = 2 * self.ticket + u64::from(verdict != 0);
            // SAFETY: the view has a word, and the host has pinned it.
            unsafe { store_for_host(self.echo.as_ptr(), echo) };
        }
        self.words.at(0).store(verdict.into(), Relaxed, Scope::Device);
        self.words.at(1).store(other.into(), Relaxed, Scope::Device);
    }
}
