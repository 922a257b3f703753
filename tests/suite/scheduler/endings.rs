//! Runs that end early: by cancellation, at the deadline, or with an error.

use std::time::Duration;

use anyhow::Result;
use interwarp::gpu::kernel;
use interwarp::gpu::scheduler::SchedulerView;
use interwarp::{Error, FaultKind, LaunchOptions, Scheduler};
use interwarp_test_kernels::scheduler::forest::{Job, Manner};

use super::forest::{PLAIN, Tasks, all_workers, usual};
use crate::harness::{Case, Suite};
use crate::support::assert_error;

pub fn register(suite: &mut Suite) {
    suite.everywhere(16, tests![a_cancelled_chain_stops_at_once, cancelling_stops_every_warp]);
    suite.everywhere(
        1,
        tests![
            only_a_single_long_task_meets_the_deadline,
            a_run_that_cannot_start_keeps_its_tasks,
            too_large_a_capacity_is_refused,
        ],
    );
    suite.gpu(tests![a_run_that_cannot_grow_keeps_its_tasks]);
    suite.simulator(1, tests![a_kernel_must_run_the_scheduler, spawning_needs_a_reservation]);
}

fn a_cancelled_chain_stops_at_once(case: &Case) -> Result<()> {
    let mut scheduler = Scheduler::new(&case.device)?;
    for manner in all_workers() {
        let mut chain = Tasks::chain(case, 30)?;
        chain.seed(&mut scheduler)?;
        let report =
            chain.resume(&mut scheduler, usual(case), Manner { cancel_at: 9, ..manner })?;
        assert!(report.is_cancelled() && report.tasks() == 10, "{report:?}");
        assert_eq!(chain.runs()?, [vec![1; 10], vec![0; 20]].concat());
        // The rest is dropped.
        assert_eq!(chain.resume(&mut scheduler, usual(case), manner)?, Default::default());
    }
    Ok(())
}

/// The warps are busy with long chains, and have no reason to visit the pool.
fn cancelling_stops_every_warp(case: &Case) -> Result<()> {
    let (chains, links) = case.size((12, 1000), (1000, 4000));
    for capacity in [0, 1 << 16] {
        let mut scheduler = Scheduler::with_capacity(&case.device, capacity)?;
        let mut tasks = Tasks::new(case, chains, chains * links, |_| 1)?;
        tasks.seed(&mut scheduler)?;
        let manner = Manner { cancel_at: 10 * chains, oldest_first: true, ..PLAIN };
        let report = tasks.resume(&mut scheduler, usual(case), manner)?;
        let runs = tasks.runs()?;
        assert!(report.is_cancelled() && runs.iter().all(|&count| count <= 1));
        assert_eq!(report.tasks(), runs.iter().sum::<u32>().into());
        assert!(!runs[runs.len() - chains as usize..].contains(&1), "a chain ran to its end");
        Tasks::star(case, 100)?.run(&mut scheduler, usual(case), PLAIN)?;
    }
    Ok(())
}

fn only_a_single_long_task_meets_the_deadline(case: &Case) -> Result<()> {
    // The loads of a task that takes several times the deadline.
    let (deadline, long) = case.size((1, 300_000), (40, 600_000));
    let options = LaunchOptions::new().blocks(2).block_threads(case.size(1, 64));
    let mut scheduler = Scheduler::new(&case.device)?;
    scheduler.set_deadline(Some(Duration::from_millis(deadline)));
    let many_short = Manner { delay: long / 100, ..PLAIN };
    Tasks::chain(case, 100)?.run(&mut scheduler, options, many_short)?;

    let (mut task, one_long) = (Tasks::chain(case, 1)?, Manner { delay: long, ..PLAIN });
    task.seed(&mut scheduler)?;
    let outcome = task.resume(&mut scheduler, options, one_long);
    assert_error!(outcome, Error::Deadline { .. }, "a scheduler's tasks");
    assert_error!(task.resume(&mut scheduler, options, PLAIN), Error::Poisoned);
    assert_error!(scheduler.seed(&[Job::Start(0)]), Error::Poisoned);

    scheduler.clear()?;
    scheduler.set_deadline(None);
    Tasks::chain(case, 1)?.run(&mut scheduler, options, one_long).map(drop)
}

fn a_run_that_cannot_start_keeps_its_tasks(case: &Case) -> Result<()> {
    let (mut scheduler, mut tasks) = (Scheduler::new(&case.device)?, Tasks::star(case, 50)?);
    tasks.seed(&mut scheduler)?;
    let outcome = tasks.resume(&mut scheduler, LaunchOptions::new().block_threads(2000), PLAIN);
    assert_error!(outcome, Error::InvalidLaunch { .. });
    let mut foreign = Tasks::star(&case.resimulated(|same| same), 50)?;
    assert_error!(foreign.resume(&mut scheduler, usual(case), PLAIN), Error::WrongDevice);
    tasks.resume(&mut scheduler, usual(case), PLAIN)?;
    tasks.assert_all_ran(PLAIN)
}

/// Each lane of a warp wants room for 2^32 tasks, and no card has it for all.
fn a_run_that_cannot_grow_keeps_its_tasks(case: &Case) -> Result<()> {
    // The newer seed is a leaf, and finishes before the failure.
    let degree = |task| if task == 0 { 50 } else { 0 };
    let (mut scheduler, mut tasks) =
        (Scheduler::new(&case.device)?, Tasks::new(case, 2, 52, degree)?);
    tasks.seed(&mut scheduler)?;
    let greedy = Manner { are_warps: true, excess: u32::MAX.into(), ..PLAIN };
    let outcome = tasks.resume(&mut scheduler, usual(case), greedy);
    assert_error!(outcome, Error::OutOfMemory { .. } | Error::TooLarge { .. });
    let largest = scheduler.capacity();
    assert_eq!(tasks.resume(&mut scheduler, usual(case), PLAIN)?.tasks(), 52);
    assert!(scheduler.capacity() <= largest, "a modest run needs no larger pool");
    tasks.assert_all_ran(PLAIN)
}

fn too_large_a_capacity_is_refused(case: &Case) -> Result<()> {
    let outcome = Scheduler::<u32>::with_capacity(&case.device, usize::MAX);
    assert_error!(outcome, Error::TooLarge { .. }, "a scheduler capacity");
    Ok(())
}

#[kernel]
fn idle(_scheduler: SchedulerView<'_, Job>, _unused: ()) {}

fn a_kernel_must_run_the_scheduler(case: &Case) -> Result<()> {
    let (mut scheduler, mut tasks) = (Scheduler::new(&case.device)?, Tasks::star(case, 3)?);
    tasks.seed(&mut scheduler)?;
    assert_error!(scheduler.run(idle, ()), Error::InvalidLaunch { .. }, "`SchedulerView::run`");
    tasks.resume(&mut scheduler, usual(case), PLAIN)?;
    tasks.assert_all_ran(PLAIN)
}

fn spawning_needs_a_reservation(case: &Case) -> Result<()> {
    let (mut scheduler, mut tasks) = (Scheduler::new(&case.device)?, Tasks::star(case, 3)?);
    tasks.seed(&mut scheduler)?;
    assert_error!(
        tasks.resume(&mut scheduler, usual(case), Manner { excess: -1, ..PLAIN }),
        Error::Simulator { fault, .. } if fault.kind == FaultKind::Panic,
        "more than it has reserved"
    );
    assert_error!(tasks.resume(&mut scheduler, usual(case), PLAIN), Error::Poisoned);
    Ok(())
}
