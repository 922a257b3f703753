//! Timestamps for recorded histories.

use interwarp_gpu::atomic::{AcqRel, Scope::Device};
use interwarp_gpu::{AtomicView, Item, KernelArg};

/// When an operation was called, and when it returned. No two times are equal.
#[derive(Clone, Copy, Debug, Default, Item)]
#[repr(C)]
pub struct Interval {
    /// A time before the call.
    pub start: u32,
    /// A time after the return.
    pub end: u32,
}

/// A counter that every reading advances. An empty view always reads zero, and
/// so adds no ordering that could hide a missing fence.
#[derive(Clone, Copy, KernelArg)]
#[repr(transparent)]
pub struct Clock<'a>(pub AtomicView<'a, u32>);

impl Clock<'_> {
    /// All that preceded an earlier reading happens before all that follows this one.
    #[inline(always)]
    pub(crate) fn now(self) -> u32 {
        if self.0.is_empty() { 0 } else { self.0.at(0).fetch_add(1, AcqRel, Device) }
    }
}
