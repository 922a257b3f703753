//! The registers of a HyperLogLog sketch.
//!
//! The top bits of a key's hash pick a register. That keeps the greatest *rank* that it has met,
//! which is one more than the leading zeros of the hash's other bits.

use super::SketchKey;
use super::xxhash::xxh64;
use crate::__private::FromParts;
use crate::atomic::{Atomic, Relaxed, Scope};
use crate::kernel::Region;
use crate::{AtomicView, KernelArg};

/// A kernel's handle on the host's `HyperLogLog`. The [module](super) has an example.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct HyperLogLogView<'a>(AtomicView<'a, u32>);

// SAFETY: it is its registers.
unsafe impl KernelArg for HyperLogLogView<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.0.regions(visit);
    }
}

impl<'a> FromParts for HyperLogLogView<'a> {
    /// The registers, whose number is a power of two from 2^4 to 2^18.
    type Parts = AtomicView<'a, u32>;

    unsafe fn from_parts(registers: Self::Parts) -> Self {
        Self(registers)
    }
}

impl HyperLogLogView<'_> {
    /// Adds `key`. All NaNs are one key, and so are both zeros.
    #[inline(always)]
    #[track_caller]
    pub fn insert(self, key: impl SketchKey) {
        let hash = match key.float() {
            Some((float, bits)) => xxh64(0, float.bytes, |_| float.canonical(bits)),
            None => key.hash(),
        };
        let (register, rank) = register_and_rank(hash, (self.0.len() as u32).trailing_zeros());
        raise(self.0.at(register), rank, Scope::Device);
    }
}

/// Where `hash` counts among `2^precision` registers, and as what.
#[inline(always)]
pub fn register_and_rank(hash: u64, precision: u32) -> (usize, u32) {
    let rest = hash << precision | 1 << (precision - 1);
    let (high, low) = ((rest >> 32) as u32, rest as u32);
    let zeros = if high != 0 { high.leading_zeros() } else { 32 + low.leading_zeros() };
    (((hash >> 32) as u32 >> (32 - precision)) as usize, zeros + 1)
}

/// It looks first, since few keys raise a register.
#[inline(always)]
#[track_caller]
pub fn raise(register: Atomic<'_, u32>, rank: u32, scope: Scope) {
    if rank > register.load(Relaxed, scope) {
        register.fetch_max(rank, Relaxed, scope);
    }
}
