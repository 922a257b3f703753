//! Pushes and pops that order no other memory.

use anyhow::Result;
use interwarp::gpu::queue::QueueView;
use interwarp::gpu::{Kernel, Output, grid, kernel};
use interwarp::{Error, FaultKind, Grid, LaunchOptions, Queue};
use interwarp_test_kernels::queue::{
    Op, Script, Step, Task, queue_relaxed_task, queue_relaxed_u32,
};

use super::audit::{Audit, Cargo, push_or_pop};
use super::wraps::{LAP_WRAP, start_at};
use crate::freeze::{self, FIRST_VICTIM};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, exactly};
use crate::wraps::Words;

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        40,
        tests![random_calls_keep_their_order<u32, Task>, untimed_calls_lose_nothing<u32, Task>],
    );
    suite.simulator(2, tests![frozen_lanes_stop_nobody]);
    suite.checked(4, tests![a_relaxed_push_publishes_nothing]);
}

trait Relaxed: Cargo {
    fn relaxed() -> impl for<'a> Kernel<(Script<'a, Self>,)> + Copy;
}

impl Relaxed for u32 {
    fn relaxed() -> impl for<'a> Kernel<(Script<'a, Self>,)> + Copy {
        queue_relaxed_u32
    }
}

impl Relaxed for Task {
    fn relaxed() -> impl for<'a> Kernel<(Script<'a, Self>,)> + Copy {
        queue_relaxed_task
    }
}

fn run<T: Relaxed>(
    case: &Case,
    audit: &mut Audit<'_, T>,
    grid: Grid,
    steps: &[Step<T>],
) -> Result<Vec<Step<T>>> {
    audit.is_relaxed = true;
    audit.run_by(steps, |script| case.device.launch_with(exactly(grid), T::relaxed(), (script,)))
}

/// One call in four is an ordinary one. The laps wrap on the way.
fn shuffle<T: Relaxed>(case: &Case, is_timed: bool) -> Result<()> {
    let mut rng = case.rng();
    let grid = case.grid(T::relaxed(), case.size(3, 100), case.size(rng.u32(1..6), 128))?;
    let capacity = case.size(rng.usize(1..9), 3000);
    let mut audit =
        if is_timed { Audit::<T>::timed(case, capacity) } else { Audit::tallied(case, capacity) }?;
    if size_of::<T>() == 4 {
        _ = start_at(Words::of(case, audit.queue.view(), 0), 1, LAP_WRAP, 3)?;
    }
    let mut steps = audit.script(grid, 20, |_, _| push_or_pop(rng.bool()));
    steps.iter_mut().for_each(|step| step.second_site = rng.u32(..4) == 0);
    run(case, &mut audit, grid, &steps)?;
    // The whole capacity must still be there.
    audit.push(capacity)?;
    audit.close()
}

/// The clock orders the calls that do not overlap, and so "full" and "empty" must count those.
fn random_calls_keep_their_order<T: Relaxed>(case: &Case) -> Result<()> {
    shuffle::<T>(case, true)
}

fn untimed_calls_lose_nothing<T: Relaxed>(case: &Case) -> Result<()> {
    shuffle::<T>(case, false)
}

fn frozen_lanes_stop_nobody(case: &Case) -> Result<()> {
    freeze::sweep(case, FIRST_VICTIM..FIRST_VICTIM + 2, 1, |case| {
        let (mut audit, grid) =
            (Audit::<u32>::timed(case, 4)?, case.grid(u32::relaxed(), 1, FIRST_VICTIM + 2)?);
        let steps = audit.script(grid, 12, |round, thread| {
            let acts = if thread >= FIRST_VICTIM as usize { round < 4 } else { thread % 32 == 0 };
            if acts { push_or_pop(round % 2 == 0) } else { Op::Rest }
        });
        let steps = run(case, &mut audit, grid, &steps)?;
        assert!(steps.iter().any(|step| step.succeeded && step.op == Op::Pop), "nothing moved");
        audit.close()
    })
}

#[kernel]
fn pass_a_note_relaxed(queue: QueueView<'_, u32>, note: Output<'_, u32>) {
    // SAFETY: the race is what the test looks for, and is harmless on the simulator.
    unsafe {
        if grid::block_rank() == 0 {
            note.write(0, 1);
            _ = queue.try_push_relaxed(0);
        } else {
            while queue.try_pop_relaxed().is_none() {}
            note.read(0);
        }
    }
}

/// So the calls really have no fence, and the checker tells a user who needs one.
fn a_relaxed_push_publishes_nothing(case: &Case) -> Result<()> {
    let (queue, mut note) = (Queue::with_capacity(&case.device, 100)?, case.zeroed(1)?);
    let options = LaunchOptions::new().blocks(2).block_threads(1);
    let outcome =
        case.device.launch_with(options, pass_a_note_relaxed, (queue.view(), note.output()));
    assert_error!(outcome, Error::Simulator { fault, .. } if fault.kind == FaultKind::DataRace);
    Ok(())
}
