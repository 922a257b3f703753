//! Unusual handlers, and mistakes of a kernel. These run on the simulator alone.

use std::time::Duration;

use anyhow::Result;
use interwarp::gpu::atomic::{Acquire, Relaxed, Release, Scope::Device};
use interwarp::gpu::queue::{QueueView, WholeBlock};
use interwarp::gpu::scheduler::{DequesView, SchedulerView, Workers};
use interwarp::gpu::sync::WatchdogView;
use interwarp::gpu::warp::{self, Lanes};
use interwarp::gpu::{AtomicView, Item, KernelArg, kernel};
use interwarp::{Deques, Error, FaultKind, LaunchOptions, Queue, RunReport, Scheduler, Watchdog};

use crate::harness::{Case, Suite};
use crate::support::assert_error;

pub fn register(suite: &mut Suite) {
    suite.simulator(
        2,
        tests![
            a_failed_wait_of_the_users_loses_no_later_task,
            a_refusal_that_leaves_no_task_needs_no_growth,
            a_task_behind_a_long_one_goes_to_an_idle_warp,
            a_long_handler_sees_the_cancellation,
            mistakes_in_a_kernel_are_reported,
            a_teams_members_must_agree,
        ],
    );
}

#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u8)]
enum Act {
    Nothing,
    WaitInVain,
    WantSome,
    WantTooMuch,
    RaiseFlag,
    ContinueUntilFlag,
    Cancel,
    SpinUntilCancelled,
    SyncWholeWarp,
    RunAgain,
}

#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
struct Stage<'a> {
    flag: AtomicView<'a, u32>,
    watchdog: WatchdogView<'a>,
    /// The lanes from this one on ask for warps as workers.
    first_for_warps: u32,
}

#[kernel]
fn perform(scheduler: SchedulerView<'_, Act>, stage: Stage<'_>) {
    let is_warp = warp::lane() >= stage.first_for_warps;
    let workers = if is_warp { Workers::warps() } else { Workers::threads() };
    let _ = scheduler.run(workers, (), |act, _, context| {
        match act {
            Act::Nothing => {}
            Act::WaitInVain => _ = stage.watchdog.wait_for(|| None::<()>),
            Act::WantSome => assert!(context.reserve(10_000).is_err()),
            Act::WantTooMuch => assert!(context.reserve(u32::MAX).is_err()),
            Act::RaiseFlag => stage.flag.at(0).store(1, Relaxed, Device),
            Act::ContinueUntilFlag if stage.flag.at(0).load(Relaxed, Device) == 0 => {
                return Some(act);
            }
            Act::ContinueUntilFlag => {}
            Act::Cancel => {
                while stage.flag.at(0).load(Acquire, Device) == 0 {}
                context.cancel();
            }
            Act::SpinUntilCancelled => {
                assert!(!context.is_cancelled());
                stage.flag.at(0).store(1, Release, Device);
                while !context.is_cancelled() {}
            }
            Act::SyncWholeWarp => Lanes::warp().sync(),
            Act::RunAgain => _ = scheduler.run(workers, (), |_, _, _| None),
        }
        None
    });
}

/// Two blocks of `threads` run the seeds.
fn play(
    case: &Case,
    scheduler: &mut Scheduler<Act>,
    [threads, first_for_warps]: [u32; 2],
) -> interwarp::Result<RunReport> {
    let mut flag = interwarp::Buffer::zeroed(&case.device, 1)?;
    let mut watchdog = Watchdog::new(&case.device)?;
    watchdog.set_deadline(Some(Duration::from_micros(100)));
    let stage = Stage { flag: flag.atomic_view(), watchdog: watchdog.view(), first_for_warps };
    scheduler.run_with(LaunchOptions::new().blocks(2).block_threads(threads), perform, stage)
}

const LONE_THREADS: [u32; 2] = [1, 32];

/// Each slice is a chunk, which one warp takes.
fn seeded(case: &Case, chunks: &[&[Act]]) -> Result<Scheduler<Act>> {
    let mut scheduler = Scheduler::new(&case.device)?;
    chunks.iter().try_for_each(|&chunk| scheduler.seed(chunk))?;
    Ok(scheduler)
}

fn a_failed_wait_of_the_users_loses_no_later_task(case: &Case) -> Result<()> {
    let mut scheduler = seeded(case, &[&[Act::WaitInVain]])?;
    assert_error!(play(case, &mut scheduler, LONE_THREADS), Error::Deadline { .. }, "a condition");
    scheduler.seed(&[Act::Nothing; 5])?;
    assert_eq!(play(case, &mut scheduler, LONE_THREADS)?.tasks(), 5);

    // Here the failed launch also pauses, with an older task left.
    scheduler.seed(&[Act::Nothing, Act::WantSome, Act::WaitInVain])?;
    assert_error!(play(case, &mut scheduler, [2, 32]), Error::Deadline { .. });
    let report = play(case, &mut scheduler, LONE_THREADS)?;
    assert_eq!((report.tasks(), report.pauses()), (3, 1));
    Ok(())
}

fn a_refusal_that_leaves_no_task_needs_no_growth(case: &Case) -> Result<()> {
    let mut scheduler = seeded(case, &[&[Act::WantTooMuch]])?;
    let capacity = scheduler.capacity();
    let report = play(case, &mut scheduler, LONE_THREADS)?;
    assert_eq!((report.tasks(), report.pauses(), scheduler.capacity()), (1, 0, capacity));
    Ok(())
}

fn a_task_behind_a_long_one_goes_to_an_idle_warp(case: &Case) -> Result<()> {
    let case = &case.resimulated(|simulation| simulation.step_limit(1_000_000));
    let mut scheduler = seeded(case, &[&[Act::RaiseFlag, Act::ContinueUntilFlag]])?;
    let report = play(case, &mut scheduler, [2, 0])?;
    assert_eq!((report.tasks(), report.steals()), (2, 1));
    Ok(())
}

fn a_long_handler_sees_the_cancellation(case: &Case) -> Result<()> {
    let mut scheduler = seeded(case, &[&[Act::SpinUntilCancelled], &[Act::Cancel]])?;
    assert!(play(case, &mut scheduler, LONE_THREADS)?.is_cancelled());
    Ok(())
}

fn mistakes_in_a_kernel_are_reported(case: &Case) -> Result<()> {
    for (act, shape) in [(Act::RunAgain, [4, 0]), (Act::Nothing, [4, 2])] {
        let outcome = play(case, &mut seeded(case, &[&[act]])?, shape);
        assert_error!(outcome, Error::Simulator { .. }, "with the same workers");
    }
    let outcome = play(case, &mut seeded(case, &[&[Act::SyncWholeWarp]])?, [4, 32]);
    assert_error!(outcome, Error::Simulator { fault, .. } if fault.kind != FaultKind::Panic);
    Ok(())
}

/// Each thread names a container, or a limit, of its own.
#[kernel]
fn disagree(call: u32, deques: DequesView<'_, u32>, a: QueueView<'_, u32>, b: QueueView<'_, u32>) {
    let me = warp::lane();
    let queue = if me == 0 { a } else { b };
    match call {
        0 => _ = deques.owner(me as usize, WholeBlock),
        1 => _ = deques.thief(me as usize).steal_half(Lanes::warp()),
        2 => _ = queue.try_push_batch(WholeBlock, &mut [Some(me)]),
        3 => _ = queue.try_pop_batch::<1>(WholeBlock, 2),
        _ => _ = a.try_pop_batch::<1>(WholeBlock, 2 - 2 * me),
    }
}

fn a_teams_members_must_agree(case: &Case) -> Result<()> {
    for call in 0..5 {
        let queue = || Queue::with_capacity(&case.device, 4);
        let (deques, a, b) = (Deques::new(&case.device, 2, 4)?, queue()?, queue()?);
        let options = LaunchOptions::new().blocks(1).block_threads(2);
        let args = (call, deques.view(), a.view(), b.view());
        let outcome = case.device.launch_with(options, disagree, args);
        assert_error!(outcome, Error::Simulator { .. }, "pass different arguments");
    }
    Ok(())
}
