//! Kernels on the locks, latches, messages and barriers, and on the pool.

pub mod barriers;
pub mod channels;
pub mod deadlines;
pub mod locks;
pub mod messages;
pub mod pool;

use interwarp_gpu::sync::WatchdogView;
use interwarp_gpu::{KernelArg, Output, block, grid, shared};

shared! {
    fn words() -> [u64; 8];
}

/// The threads that share a primitive, and plain memory for it to order.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Team<'a> {
    /// Not zero if each block has a primitive of its own, in shared memory.
    pub per_block: u32,
    /// For those primitives.
    pub watchdog: WatchdogView<'a>,
    /// A word for each thread of the grid.
    pub plain: Output<'a, u32>,
}

impl Team<'_> {
    #[inline(always)]
    fn rank(self) -> u32 {
        if self.per_block != 0 { block::rank() } else { grid::rank() as u32 }
    }

    #[inline(always)]
    fn size(self) -> u32 {
        if self.per_block != 0 { block::threads() } else { grid::threads() as u32 }
    }

    /// Reads the word of a member. The primitive under test orders this with its writes.
    #[inline(always)]
    #[track_caller]
    fn read(self, rank: u32) -> u32 {
        // SAFETY: see above.
        unsafe { self.plain.read(grid::rank() - self.rank() as usize + rank as usize) }
    }

    /// Writes it, likewise.
    #[inline(always)]
    #[track_caller]
    fn write(self, rank: u32, value: u32) {
        // SAFETY: see above.
        unsafe { self.plain.write(grid::rank() - self.rank() as usize + rank as usize, value) }
    }
}

/// Keeps a thread's result.
#[inline(always)]
fn report<T: interwarp_gpu::Item>(out: Output<'_, T>, result: T) {
    out.mine().take(1).for_each(|element| element.set(result));
}
