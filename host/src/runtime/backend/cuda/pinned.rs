//! Page-locked host memory, which the card reads and writes at the address that the host uses.
//!
//! Locking pages is slow, and unlocking them may wait for every kernel of the context. So
//! blocks are kept for reuse, and their sizes are powers of two, which makes that likely.

use std::ptr::{null_mut, with_exposed_provenance_mut as pointer};

use super::context::PrimaryContext;
use super::driver::{self, status};
use super::spares::{Block, Spares};
use crate::runtime::{Error, Result};

const LARGEST_KEPT: usize = 16 << 20;

pub(super) struct PinnedMemory {
    spares: Spares,
}

fn block_bytes(bytes: usize) -> usize {
    if bytes > LARGEST_KEPT { bytes } else { bytes.next_power_of_two().max(4096) }
}

impl PinnedMemory {
    pub fn new() -> Self {
        Self { spares: Spares::new(LARGEST_KEPT, 256 << 20) }
    }

    pub fn allocate(&self, context: &PrimaryContext, bytes: usize) -> Result<usize> {
        const MAPPED: u32 = 2;
        if let Some(address) = self.spares.take(block_bytes(bytes)) {
            return Ok(address);
        }
        let mut start = null_mut();
        context.enter(|| {
            // SAFETY: the result has a place.
            match unsafe { status!(cuMemHostAlloc(&mut start, block_bytes(bytes), MAPPED)) } {
                driver::OUT_OF_MEMORY => {
                    Err(Error::OutOfMemory { what: format!("{bytes} bytes of pinned host memory") })
                }
                code => driver::check("cuMemHostAlloc", code),
            }
        })?;
        Ok(start.expose_provenance())
    }

    /// # Safety
    ///
    /// [`Self::allocate`] gave `address` for these `bytes`, and nothing uses it.
    pub unsafe fn free(&self, context: &PrimaryContext, address: usize, bytes: usize) {
        // SAFETY: the caller vouches for this block, and nothing uses a spare.
        unsafe { unlock(context, self.spares.keep(Block { address, bytes: block_bytes(bytes) })) };
    }

    /// Frees the blocks that are kept for reuse.
    pub fn trim(&self, context: &PrimaryContext) {
        // SAFETY: nothing uses a spare.
        unsafe { unlock(context, self.spares.take_all()) };
    }
}

/// # Safety
///
/// The driver allocated the blocks, and nothing uses them.
unsafe fn unlock(context: &PrimaryContext, blocks: Vec<Block>) {
    for Block { address, .. } in blocks {
        // SAFETY: the caller vouches for it. It fails only in a spoilt context.
        let _ = context.enter(|| Ok(unsafe { status!(cuMemFreeHost(pointer(address))) }));
    }
}
