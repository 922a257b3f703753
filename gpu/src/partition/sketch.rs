//! Estimates the distinct keys of a column, by which a table is sized: HyperLogLog.
//!
//! Each register of a sketch ends as the greatest hash among its keys, or as zero if it has none.

use bytemuck::Pod;

use super::{across_block, across_grid, hash, shared_at};
use crate::atomic::{Relaxed, Scope};
use crate::map::probe::{mix, scale};
use crate::warp::{Lanes, lane};
use crate::{AtomicView, Shared, View, block, grid};

/// A sketch has `1 << SKETCH_BITS` registers.
pub const SKETCH_BITS: u32 = 10;

/// A block's own registers.
#[derive(Clone, Copy)]
struct Registers(Shared<u32>);

impl Registers {
    /// Lets `fill` raise the block's own registers, and then raises `all` to those.
    ///
    /// # Safety
    ///
    /// The block has 4 bytes of dynamic shared memory for each register.
    #[inline(always)]
    unsafe fn merging_into(all: AtomicView<'_, u32>, fill: impl FnOnce(Self)) {
        // SAFETY: the caller vouches for the memory.
        let local = unsafe { shared_at::<u32>(0) };
        across_block(1 << SKETCH_BITS, |index| local.at(index).store(0, Relaxed, Scope::Block));
        block::sync();
        fill(Self(local));
        block::sync();
        across_block(1 << SKETCH_BITS, |index| {
            let greatest = local.at(index).load(Relaxed, Scope::Block);
            if greatest != 0 {
                all.at(index).fetch_max(greatest, Relaxed, Scope::Device);
            }
        });
    }

    #[inline(always)]
    fn raise(self, hash: u64, counts: bool) {
        // Keys that differ only in their top bits have hashes too regular to count.
        let hash = (hash ^ hash >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93);
        let register = self.0.at((hash >> (64 - SKETCH_BITS)) as usize);
        let rest = (hash >> (32 - SKETCH_BITS)) as u32 | 1;
        if rest > register.load(Relaxed, Scope::Block) && counts {
            register.fetch_max(rest, Relaxed, Scope::Block);
        }
    }
}

/// Adds all `keys` to a sketch.
///
/// # Safety
///
/// The block has 4 bytes of dynamic shared memory for each register.
#[inline(always)]
pub unsafe fn sketch<K: Pod>(keys: View<'_, K>, seed: u64, registers: AtomicView<'_, u32>) {
    // SAFETY: the caller vouches for the memory.
    unsafe {
        Registers::merging_into(
            registers,
            #[inline(always)]
            |local| across_grid(keys, |key, is_row| local.raise(hash(key, seed), is_row)),
        );
    }
}

/// Draws one of each `stride` rows, and adds the hash that `wanted` gives for it to a sketch.
///
/// # Safety
///
/// The block has 4 bytes of dynamic shared memory for each register.
#[inline(always)]
pub unsafe fn sketch_some(
    rows: usize,
    stride: usize,
    registers: AtomicView<'_, u32>,
    wanted: impl Fn(usize) -> Option<u64>,
) {
    // SAFETY: the caller vouches for the memory.
    unsafe {
        Registers::merging_into(
            registers,
            #[inline(always)]
            |local| {
                let mut draw = grid::rank();
                while (draw - lane() as usize) * stride < rows {
                    let row = draw * stride + scale(mix(draw as u64), stride);
                    if let Some(hash) = if row < rows { wanted(row) } else { None } {
                        local.raise(hash, true);
                    }
                    // The warp meets after each row, so that its reads of the keys stay side by side.
                    Lanes::FULL.sync();
                    draw += grid::threads();
                }
            },
        );
    }
}
