//! Estimates the distinct keys of a column, by which a table is sized.

use bytemuck::Pod;

use super::{across_block, across_grid, hash, shared_at};
use crate::atomic::{Relaxed, Scope};
use crate::{AtomicView, View, block};

/// A sketch has `1 << SKETCH_BITS` registers.
pub const SKETCH_BITS: u32 = 10;

/// Raises each register of a HyperLogLog sketch to the greatest hash among its keys.
///
/// # Safety
///
/// The block has 4 bytes of dynamic shared memory for each register.
#[inline(always)]
pub unsafe fn sketch<K: Pod>(keys: View<'_, K>, seed: u64, registers: AtomicView<'_, u32>) {
    // SAFETY: the caller vouches for the memory.
    let local = unsafe { shared_at::<u32>(0) };
    across_block(1 << SKETCH_BITS, |index| local.at(index).store(0, Relaxed, Scope::Block));
    block::sync();
    across_grid(keys, |key, is_row| {
        // Keys that differ only in their top bits have hashes too regular to count.
        let hash = hash(key, seed);
        let hash = (hash ^ hash >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93);
        let register = local.at((hash >> (64 - SKETCH_BITS)) as usize);
        let rest = (hash >> (32 - SKETCH_BITS)) as u32 | 1;
        if rest > register.load(Relaxed, Scope::Block) && is_row {
            register.fetch_max(rest, Relaxed, Scope::Block);
        }
    });
    block::sync();
    across_block(1 << SKETCH_BITS, |index| {
        let greatest = local.at(index).load(Relaxed, Scope::Block);
        if greatest != 0 {
            registers.at(index).fetch_max(greatest, Relaxed, Scope::Device);
        }
    });
}
