//! What the bulk calls on tables share.

use interwarp_gpu::grid;
use interwarp_gpu::warp::{self, Lanes};

/// Calls `visit` on this thread's share of `0..len`. The warp meets after each
/// round, so that its accesses to input and output stay side by side.
#[inline(always)]
pub(crate) fn in_step(len: usize, mut visit: impl FnMut(usize)) {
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
