//! Queues with no room to spare. Their items travel inside the ring, so no box's
//! fence stands in for another.

use anyhow::Result;
use interwarp::{BatchQueue, Queue};
use interwarp_gpu::queue::{BatchQueueView, QueueView, WholeBlock};
use interwarp_gpu::{Item, Output, grid, kernel};

use super::{RIVALS, rivals};
use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    suite.checked(
        2000,
        tests![
            single_calls_publish_and_meet_neither_full_nor_empty,
            batch_calls_publish_and_meet_neither_full_nor_empty,
            whole_batches_publish_and_meet_neither_full_nor_empty,
            pops_that_overtake_a_push_leave_no_item_behind,
        ],
    );
}

const ROUNDS: u32 = 4;

#[derive(Clone, Copy, PartialEq, Item)]
#[repr(u8)]
enum Calls {
    Single,
    Batch,
}

#[kernel]
fn push_then_pop(queue: QueueView<'_, u32>, notes: Output<'_, u32>, calls: Calls) {
    for round in 0..ROUNDS {
        let mine = grid::block_rank() as u32 * ROUNDS + round;
        // SAFETY: the note is this thread's until it pushes the number.
        unsafe { notes.write(mine as usize, !mine) };
        let (pushed, [item]) = if calls == Calls::Batch {
            (
                queue.try_push_batch(WholeBlock, &mut [Some(mine)]),
                queue.try_pop_batch(WholeBlock, 1),
            )
        } else {
            (queue.try_push(mine), [queue.try_pop()])
        };
        pushed.expect("each rival holds one place at most");
        let item = item.expect("more pushes have finished than pops have begun");
        // SAFETY: the pop has acquired the note.
        assert_eq!(unsafe { notes.read(item as usize) }, !item);
    }
}

fn pass_notes(case: &Case, calls: Calls) -> Result<()> {
    let queue = Queue::with_capacity(&case.device, RIVALS as usize)?;
    let mut notes = case.zeroed((RIVALS * ROUNDS) as usize)?;
    case.device.launch_with(rivals(), push_then_pop, (queue.view(), notes.output(), calls))?;
    Ok(())
}

fn single_calls_publish_and_meet_neither_full_nor_empty(case: &Case) -> Result<()> {
    pass_notes(case, Calls::Single)
}

fn batch_calls_publish_and_meet_neither_full_nor_empty(case: &Case) -> Result<()> {
    pass_notes(case, Calls::Batch)
}

/// Each box is used many times, so its reads must also come before the next push's writes.
#[kernel]
fn push_then_pop_whole(queue: BatchQueueView<'_, u32>) {
    for round in 0..3 * ROUNDS {
        queue.try_push(WholeBlock, [round], 1).expect("each rival holds one place at most");
        queue.try_pop::<1>(WholeBlock).expect("more pushes have finished than pops have begun");
    }
}

fn whole_batches_publish_and_meet_neither_full_nor_empty(case: &Case) -> Result<()> {
    let queue = BatchQueue::with_capacity(&case.device, RIVALS as usize, 1)?;
    case.device.launch_with(rivals(), push_then_pop_whole, (queue.view(),))?;
    Ok(())
}

#[kernel]
fn push_then_drain(queue: QueueView<'_, u32>) {
    for round in 0..10 {
        _ = queue.try_push(round);
        while queue.try_pop().is_some() {}
    }
}

/// A push that misses a pop which has passed its cell would fill it for nobody. That
/// takes two stalled calls at once, and so more rivals.
fn pops_that_overtake_a_push_leave_no_item_behind(case: &Case) -> Result<()> {
    let case = case.resimulated(|simulation| simulation.resident_blocks(16));
    let queue = Queue::with_capacity(&case.device, 2)?;
    case.device.launch_with(rivals().blocks(16), push_then_drain, (queue.view(),))?;
    assert_eq!(queue.len()?, 0);
    Ok(())
}
