//! The driver's events.

use std::ptr::null_mut;

use super::context::PrimaryContext;
use super::driver::{Handle, call};
use crate::runtime::Result;
use crate::runtime::backend::StreamId;

/// Every method needs the context to be current.
pub(super) struct Event<'a> {
    pub raw: Handle,
    pub context: &'a PrimaryContext,
}

impl<'a> Event<'a> {
    pub const TIMED: u32 = 0;
    pub const UNTIMED: u32 = 2;

    /// Makes an event that has not been recorded.
    pub fn new(context: &'a PrimaryContext, flags: u32) -> Result<Self> {
        let mut raw = null_mut();
        // SAFETY: the result has a place.
        unsafe { call!(cuEventCreate(&mut raw, flags))? };
        Ok(Self { raw, context })
    }

    /// Puts the event at the end of the stream's work.
    pub fn record(&self, stream: StreamId) -> Result<()> {
        // SAFETY: both handles are live.
        unsafe { call!(cuEventRecord(self.raw, stream.raw())) }
    }

    /// Waits for the work before it, if it has been recorded.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(cuEventSynchronize(self.raw)) }
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        // SAFETY: the driver keeps it for as long as a stream waits for it.
        let _ = self.context.enter(|| unsafe { call!(cuEventDestroy_v2(self.raw)) });
    }
}
