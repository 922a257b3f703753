//! What the simulator reports, and how it schedules.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use interwarp::{Error, Fault, FaultKind, Grid, HashMap, LaunchOptions, Queue, Reducer};
use interwarp_test_kernels::collectives::{grid_compose, take_tickets};
use interwarp_test_kernels::faults::{
    Bug, count_under_lock, misbehave, read_fresh_shared, wait_for_all_blocks,
};

use crate::harness::{Case, Suite};
use crate::support::{assert_error, exactly};

pub fn register(suite: &mut Suite) {
    suite.simulator(
        5,
        tests![
            bugs_are_reported_with_block_thread_and_seed,
            barriers_at_two_places_are_reported,
            a_fault_replays_exactly,
            a_launch_cut_short_poisons_its_containers,
            a_reducer_for_too_few_blocks_is_reported,
            waiting_for_a_running_thread_is_no_deadlock,
            shared_memory_starts_as_garbage,
        ],
    );
    suite.simulator(
        1,
        tests![
            waiting_for_ever_is_a_deadlock,
            waiting_for_an_unstarted_block_is_a_deadlock,
            the_seed_decides_the_schedule,
            blocks_start_in_any_order,
            active_masks_are_often_but_not_always_whole,
        ],
    );
}

const BLOCK: usize = 2;
const THREAD: u32 = 37;

fn fault_in(launch: interwarp::Result<Grid>) -> Result<Fault> {
    match launch {
        Err(Error::Simulator { fault, .. }) => Ok(*fault),
        other => bail!("the launch gave no fault, but {other:?}"),
    }
}

fn launch_bug(case: &Case, bug: Bug) -> Result<interwarp::Result<Grid>> {
    let (options, mut words) = (LaunchOptions::new().blocks(5).block_threads(48), case.zeroed(3)?);
    Ok(case.device.launch_with(options, misbehave, (bug, BLOCK, THREAD, words.atomic_view())))
}

fn expect_report(case: &Case, bug: Bug, kind: FaultKind, words: &str) -> Result<()> {
    let launch = launch_bug(case, bug)?;
    let place = &format!("block {BLOCK}, thread {THREAD}, with seed {}", case.seed);
    assert_error!(&launch, Error::Simulator { kernel: "misbehave", .. }, "misbehave", place, words);
    let fault = fault_in(launch)?;
    assert_eq!((fault.kind, fault.block), (kind, BLOCK as u64), "{fault}");
    assert_eq!((fault.thread, fault.seed), (THREAD, case.seed), "{fault}");
    let file = match bug {
        Bug::Panic => "",
        _ => "faults.rs:",
    };
    assert!(fault.detail.contains(file), "{fault} names no line");
    assert_eq!(case.device.sum(&[1u32, 2])?, 3, "the device is usable after {bug:?}");
    Ok(())
}

fn bugs_are_reported_with_block_thread_and_seed(case: &Case) -> Result<()> {
    let case = &case.resimulated(|simulation| simulation.step_limit(20_000));
    for (bug, kind, words) in [
        (Bug::SkipBarrier, FaultKind::DivergentBarrier, "it returned"),
        (Bug::LoneBallot, FaultKind::Deadlock, "never join"),
        (Bug::ForeignShuffle, FaultKind::WarpMisuse, "lane 6"),
        (Bug::GlobalOverrun, FaultKind::OutOfBounds, "index 3 of a view of 3"),
        (Bug::SharedOverrun, FaultKind::OutOfBounds, "index 64 of a view of 64"),
        (Bug::Panic, FaultKind::Panic, "a kernel's own message"),
        (Bug::Livelock, FaultKind::StepLimit, "20000 steps"),
    ] {
        expect_report(case, bug, kind, words)?;
    }
    Ok(())
}

fn waiting_for_ever_is_a_deadlock(case: &Case) -> Result<()> {
    expect_report(case, Bug::WaitForEver, FaultKind::Deadlock, "polls")
}

fn barriers_at_two_places_are_reported(case: &Case) -> Result<()> {
    let fault = fault_in(launch_bug(case, Bug::OtherBarrier)?)?;
    assert_eq!((fault.kind, fault.block), (FaultKind::DivergentBarrier, BLOCK as u64));
    // Either of the two threads may be the one to notice.
    assert!(fault.to_string().contains(&format!("thread {THREAD}")), "{fault}");
    assert_eq!(fault.detail.matches("faults.rs:").count(), 2, "{fault}");
    Ok(())
}

fn a_fault_replays_exactly(case: &Case) -> Result<()> {
    // Which thread is running when the steps run out depends on the whole schedule.
    let run = |seed| {
        let case = case.resimulated(|simulation| simulation.seed(seed).step_limit(5000));
        fault_in(case.device.launch(count_under_lock, (100, case.zeroed(2)?.atomic_view())))
    };
    let fault = run(case.seed)?;
    assert_eq!(run(fault.seed)?, fault);
    Ok(())
}

fn a_launch_cut_short_poisons_its_containers(case: &Case) -> Result<()> {
    let device = &case.resimulated(|simulation| simulation.step_limit(5000)).device;
    let many = Vec::from_iter(0..10_000u32);

    let mut queue = Queue::with_capacity(device, many.len())?;
    assert_error!(queue.push(&many), Error::Simulator { .. });
    assert_error!(queue.pop(1), Error::Poisoned, "clear or reset it");
    queue.clear()?;
    queue.push(&[7])?;
    assert_eq!(queue.pop(9)?, [7]);

    let mut map = HashMap::with_capacity(device, many.len())?;
    assert_error!(map.insert(&many, &many), Error::Simulator { .. });
    assert_error!(map.get(&[1]), Error::Poisoned);
    map.clear()?;
    map.insert(&[1], &[2])?;
    assert_eq!(map.get(&[1, 3])?, [Some(2), None]);
    Ok(())
}

fn a_reducer_for_too_few_blocks_is_reported(case: &Case) -> Result<()> {
    let grid = case.grid(grid_compose, 50, 2)?;
    let (values, mut out) = (case.zeroed(grid.threads())?, case.zeroed(grid.threads())?);
    let mut reducer = Reducer::for_blocks(&case.device, 1)?;
    let args = (values.view(), reducer.view(), out.output());
    let fault = fault_in(case.device.launch_with(exactly(grid), grid_compose, args))?;
    assert_eq!(fault.kind, FaultKind::OutOfBounds);
    Ok(())
}

fn meet(case: &Case, resident: u32, blocks: u32) -> Result<interwarp::Result<Grid>> {
    let case = case.resimulated(|simulation| simulation.resident_blocks(resident));
    let (grid, mut arrived) = (case.grid(wait_for_all_blocks, blocks, 2)?, case.zeroed(1)?);
    Ok(case.device.launch_with(exactly(grid), wait_for_all_blocks, (arrived.atomic_view(),)))
}

fn waiting_for_an_unstarted_block_is_a_deadlock(case: &Case) -> Result<()> {
    assert_eq!(fault_in(meet(case, 4, 5)?)?.kind, FaultKind::Deadlock);
    Ok(())
}

fn waiting_for_a_running_thread_is_no_deadlock(case: &Case) -> Result<()> {
    assert_eq!(meet(case, 5, 5)??.blocks(), 5);
    let (grid, mut words) = (case.grid(count_under_lock, 4, 5)?, case.zeroed(2)?);
    case.device.launch_with(exactly(grid), count_under_lock, (3, words.atomic_view()))?;
    assert_eq!(words.to_vec()?, [0, 60]);
    Ok(())
}

fn shared_memory_starts_as_garbage(case: &Case) -> Result<()> {
    let (grid, mut out) = (case.grid(read_fresh_shared, 5, 64)?, case.zeroed(5 * 64)?);
    case.device.launch_with(exactly(grid), read_fresh_shared, (out.output(),))?;
    let distinct = BTreeSet::from_iter(out.to_vec()?).len();
    assert!(distinct > 4 * 64, "five blocks saw only {distinct} distinct words");
    Ok(())
}

/// Each thread's ticket from one counter, and the lanes that it arrived with.
fn arrivals(case: &Case, blocks: u32, threads: u32) -> Result<Vec<[u64; 2]>> {
    let grid = case.grid(take_tickets, blocks, threads)?;
    let (choices, mut out) = (case.zeroed(grid.threads())?, case.zeroed(grid.threads())?);
    let mut counter = case.zeroed(1)?;
    let args = (choices.view(), counter.atomic_view(), out.output());
    case.device.launch_with(exactly(grid), take_tickets, args)?;
    Ok(out.to_vec()?)
}

fn the_seed_decides_the_schedule(case: &Case) -> Result<()> {
    let two_launches = |seed| -> Result<_> {
        let case = case.resimulated(|simulation| simulation.seed(seed));
        Ok([arrivals(&case, 10, 40)?, arrivals(&case, 10, 40)?])
    };
    let launches = two_launches(case.seed)?;
    assert!(launches == two_launches(case.seed)?, "one seed gave two schedules");
    assert!(launches != two_launches(case.seed + 1)?, "two seeds gave one schedule");
    assert!(launches[0] != launches[1], "two launches had one schedule");
    Ok(())
}

fn blocks_start_in_any_order(case: &Case) -> Result<()> {
    let case = case.resimulated(|simulation| simulation.resident_blocks(1));
    let orders = (0..200).map(|_| arrivals(&case, 3, 1)).collect::<Result<BTreeSet<_>>>()?;
    assert_eq!(orders.len(), 6);
    Ok(())
}

fn active_masks_are_often_but_not_always_whole(case: &Case) -> Result<()> {
    let mut threads = Vec::new();
    for _ in 0..20 {
        threads.extend(arrivals(case, 10, 32)?);
    }
    let whole = threads.iter().filter(|&&[_, mask]| mask == u32::MAX.into()).count();
    assert!((threads.len() / 4..threads.len()).contains(&whole), "{whole} of {}", threads.len());
    Ok(())
}
