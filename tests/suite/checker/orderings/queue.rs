//! Batch calls of items that travel inside the ring, and so have no box to race on.

use anyhow::Result;
use interwarp::Queue;
use interwarp_gpu::queue::{QueueView, WholeBlock};
use interwarp_gpu::{Output, grid, kernel};

use super::{RIVALS, rivals};
use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    suite.checked(200, tests![a_batch_pop_after_ones_own_push_finds_a_published_item]);
}

const ROUNDS: u32 = 4;

#[kernel]
fn push_then_pop(queue: QueueView<'_, u32>, notes: Output<'_, u32>) {
    for round in 0..ROUNDS {
        let mine = grid::block_rank() as u32 * ROUNDS + round;
        // SAFETY: the note is this thread's until it pushes the number.
        unsafe { notes.write(mine as usize, !mine) };
        queue.try_push_batch(WholeBlock, &mut [Some(mine)]).expect("all items fit");
        let [item] = queue.try_pop_batch(WholeBlock, 1);
        let item = item.expect("more pushes have finished than pops have begun");
        // SAFETY: the pop has acquired the note.
        assert_eq!(unsafe { notes.read(item as usize) }, !item);
    }
}

fn a_batch_pop_after_ones_own_push_finds_a_published_item(case: &Case) -> Result<()> {
    let items = (RIVALS * ROUNDS) as usize;
    let (queue, mut notes) = (Queue::with_capacity(&case.device, items)?, case.zeroed(items)?);
    case.device.launch_with(rivals(), push_then_pop, (queue.view(), notes.output()))?;
    Ok(())
}
