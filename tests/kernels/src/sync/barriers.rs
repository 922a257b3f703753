//! The barriers, and the shape of a cooperative launch.

use interwarp_gpu::sync::{GridBarrierView, GroupBarrierView, WaitError};
use interwarp_gpu::{Output, Shared, block, grid, kernel};

use super::report;

/// Each round, every thread of a ring takes the word of the one `step` after it.
#[inline(always)]
fn rotate(
    words: Output<'_, u32>,
    ring: usize,
    [step, rounds]: [u32; 2],
    wait: impl Fn() -> Result<(), WaitError>,
) {
    let me = grid::rank();
    let source = me - me % ring + (me + step as usize) % ring;
    let mut word = 0;
    let _ = (0..2 * rounds).try_for_each(|half| {
        // SAFETY: the barrier parts each round's reads from its writes.
        unsafe { if half % 2 == 0 { word = words.read(source) } else { words.write(me, word) } };
        wait()
    });
}

/// Rotates the words of the whole grid.
#[kernel]
pub fn rotate_grid(barrier: GridBarrierView<'_>, plan: [u32; 2], words: Output<'_, u32>) {
    rotate(words, grid::threads(), plan, || barrier.wait());
}

/// Rotates the words of each group, by one round more than the group before, modulo three.
#[kernel]
pub fn rotate_groups(
    barrier: GroupBarrierView<'_>,
    [step, rounds]: [u32; 2],
    words: Output<'_, u32>,
) {
    let ring = (barrier.blocks() * block::threads()) as usize;
    rotate(words, ring, [step, rounds + barrier.group() % 3], || barrier.wait());
}

/// Reports the multiprocessor, the bytes of dynamic shared memory, and the sum of
/// what the block has put in the first `bytes` of them.
#[kernel]
pub fn locate(bytes: u32, out: Output<'_, [u32; 3]>) {
    let all = Shared::<u32>::dynamic();
    let used = all.slice(..bytes as usize / 4);
    let mine = || (block::rank() as usize..used.len()).step_by(block::threads() as usize);
    // SAFETY: each word has one writer.
    mine().for_each(|index| unsafe { used.write(index, index as u32) });
    block::sync();
    // SAFETY: the barrier follows the writes.
    let sum = mine().map(|index| unsafe { used.read(used.len() - 1 - index) }).sum();
    report(
        out,
        [grid::multiprocessor(), 4 * all.len() as u32, block::reduce(sum, u32::wrapping_add)],
    );
}
