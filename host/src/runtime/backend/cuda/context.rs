//! A card's primary context, which is current only for the length of each call of the driver.

use std::ptr::null_mut;

use super::driver::{Handle, call, status};
use crate::runtime::Result;

/// One hold on the primary context, which cust and cudarc programs use too.
pub(super) struct PrimaryContext {
    raw: Handle,
    device: i32,
}

// SAFETY: the driver's handles work on any thread.
unsafe impl Send for PrimaryContext {}
// SAFETY: the driver lets several threads have one context current at once.
unsafe impl Sync for PrimaryContext {}

impl PrimaryContext {
    /// Takes the context, without making it current.
    pub fn retain(device: i32) -> Result<Self> {
        let mut raw = null_mut();
        // SAFETY: the result has a place.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut raw, device))? };
        Ok(Self { raw, device })
    }

    pub fn address(&self) -> usize {
        self.raw as usize
    }

    /// Runs `work` with this context current, and then restores the caller's, also on a panic.
    pub fn enter<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        struct Pushed;

        impl Drop for Pushed {
            fn drop(&mut self) {
                // SAFETY: it undoes the push below.
                unsafe { status!(cuCtxPopCurrent_v2(&mut null_mut())) };
            }
        }

        // SAFETY: the context is live.
        unsafe { call!(cuCtxPushCurrent_v2(self.raw))? };
        let _pushed = Pushed;
        work()
    }
}

impl Drop for PrimaryContext {
    fn drop(&mut self) {
        // SAFETY: it undoes the one retain.
        unsafe { status!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}
