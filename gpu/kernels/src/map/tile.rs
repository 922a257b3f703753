//! How the warps of a one-dimensional grid share the rows.

use core::ops::Range;

use interwarp_gpu::warp::{self, Lanes};
use interwarp_gpu::{block, grid};

use super::{InputColumn, Slots};

/// The rows that a warp takes at a time. Those of a lane are 32 apart.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    first: usize,
    /// The number of rows, which is at least one.
    len: u32,
}

impl Tile {
    /// The first row of this warp's first tile, if each lane takes `run`.
    #[inline(always)]
    pub fn first(run: u32) -> usize {
        grid::block_index()[0] as usize * (block::shape()[0] * run) as usize
            + (block::thread_index()[0] / 32 * 32 * run) as usize
    }

    /// The rows from the first of a warp's tiles to the first of its next.
    #[inline(always)]
    pub fn stride(run: u32) -> usize {
        grid::shape()[0] as usize * (block::shape()[0] * run) as usize
    }

    /// The tile that starts at row `first`, which is below `rows`.
    #[inline(always)]
    pub fn new(first: usize, run: u32, rows: usize) -> Self {
        Self { first, len: (rows - first).min(32 * run as usize) as u32 }
    }

    #[inline(always)]
    pub fn rows(self) -> Range<usize> {
        self.first..self.first + self.len as usize
    }

    /// A bit for each of this lane's rows, of which there are under 32.
    #[inline(always)]
    pub fn mine(self) -> u32 {
        !(u32::MAX << ((self.len + 31 - warp::lane()) / 32))
    }

    /// The row of this lane's bit `nth`.
    #[inline(always)]
    pub fn row(self, nth: usize) -> usize {
        self.first + warp::lane() as usize + 32 * nth
    }

    /// The word of each of this lane's first rows, or where there is none, of the tile's last.
    /// The slots hold their entries.
    #[inline(always)]
    pub fn load<S: Slots, const N: usize>(self, column: InputColumn<'_>) -> [u64; N] {
        column.words::<S, N>(self.first, self.len, |nth| warp::lane() + 32 * nth as u32)
    }
}

/// Calls `visit` on this thread's share of `0..len`. The warp meets after each
/// round, so that its accesses to input and output stay side by side.
#[inline(always)]
pub(super) fn in_step(len: usize, mut visit: impl FnMut(usize)) {
    let lane = warp::lane() as usize;
    let mut first = grid::rank() - lane;
    while first < len {
        if first + lane < len {
            visit(first + lane);
        }
        Lanes::FULL.sync();
        first += grid::threads();
    }
}
