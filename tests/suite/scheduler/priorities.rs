//! Priorities: every task still runs exactly once, and roughly in its turn.

use std::cell::Cell;

use anyhow::Result;
use fastrand::Rng;
use interwarp::gpu::scheduler::{SchedulerView, Workers};
use interwarp::gpu::{grid, kernel};
use interwarp::{Error, FaultKind, LaunchOptions, Scheduler};
use interwarp_test_kernels::scheduler::forest::Manner;
use interwarp_test_kernels::scheduler::knapsack::{Branch, Knapsack, pack_knapsack};
use interwarp_test_kernels::scheduler::needless::run_even_numbers;
use interwarp_test_kernels::scheduler::spans::{Call, Span};

use super::forest::{PLAIN, Tasks, all_workers, usual};
use super::loops::random_runs;
use crate::harness::{Case, Suite};
use crate::support::assert_error;

pub fn register(suite: &mut Suite) {
    suite.everywhere(200, tests![random_forests_with_any_priorities]);
    suite.everywhere(60, tests![the_last_warp_finds_what_others_have_deferred]);
    suite.everywhere(
        4,
        tests![
            tasks_run_roughly_in_order_on_any_scale,
            deferred_tasks_outlive_a_pause,
            cancelling_drops_the_deferred_tasks,
            only_needless_tasks_are_dropped,
            a_knapsack_reaches_its_known_optimum,
            random_knapsacks_agree_with_dynamic_programming,
        ],
    );
    suite.simulator(
        1,
        tests![
            a_bucket_that_is_far_too_wide_is_cut,
            a_priority_that_wavers_stalls_nothing,
            warps_must_agree_on_having_priorities,
            a_second_pool_that_fails_keeps_the_tasks
        ],
    );
}

const CALLS: [Call; 2] = [Call::ByPriority, Call::LoopsByPriority];

fn any_priorities(rng: &mut Rng, len: u32) -> Vec<f64> {
    let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, f64::MIN, -0.0, 0.0, 5e-324];
    let kind = rng.u32(..6);
    let priority = |node: u32| match kind {
        0 => node.into(),
        1 => -f64::from(node),
        2 => rng.u32(..3).into(),
        3 => 1e9f64.powf(rng.f64()),
        4 => odd[rng.usize(..odd.len())],
        _ => f64::from_bits(rng.u64(..)),
    };
    (0..len).map(priority).collect()
}

fn random_forests_with_any_priorities(case: &Case) -> Result<()> {
    random_runs(case, &CALLS, any_priorities)
}

/// Each task lies far past the one before, so nearly every bucket ends with all warps going idle.
fn the_last_warp_finds_what_others_have_deferred(case: &Case) -> Result<()> {
    let (len, mut scheduler) = (case.size(60, 900), Scheduler::new(&case.device)?);
    let priorities = Vec::from_iter((0..len).map(|node| 8f64.powi(node as i32 / 3)));
    let options = case.size(LaunchOptions::new().block_threads(1), LaunchOptions::new());
    let how = (Call::LoopsByPriority, PLAIN);
    let (report, _) = Tasks::new(case, 12, len, |_| 1)?.run_as_spans(
        &mut scheduler,
        options,
        how,
        &priorities,
    )?;
    assert_eq!(report.pauses(), 0);
    Ok(())
}

/// Runs lone nodes with these priorities. Returns how far, on average, a node ran from its turn, as
/// a share of all. For a random order that is a third.
fn disorder(case: &Case, options: LaunchOptions, priorities: &[f64]) -> Result<f64> {
    let len = priorities.len() as u32;
    let (mut tasks, mut scheduler) =
        (Tasks::new(case, len, len, |_| 0)?, Scheduler::new(&case.device)?);
    let seed = |(start, &priority)| Span { start, end: start + 1, priority };
    scheduler.seed(&Vec::from_iter((0..).zip(priorities).map(seed)))?;
    let how = (Call::ByPriority, Manner { delay: case.size(500, 300), ..PLAIN });
    let (_, places) = tasks.resume_as_spans(&mut scheduler, options, how, priorities)?;
    tasks.assert_all_ran(PLAIN)?;
    let mut turns = Vec::from_iter(0..len as usize);
    turns.sort_by(|&a, &b| priorities[a].total_cmp(&priorities[b]));
    let errors = (0..).zip(turns).map(|(turn, node)| f64::from(places[node].abs_diff(turn)));
    Ok(errors.sum::<f64>() / f64::from(len).powi(2))
}

fn tasks_run_roughly_in_order_on_any_scale(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    let scales: [fn(f64) -> f64; 4] =
        [|x| x * 1e-20, |x| 1e15 + x * 1e4, |x| -x * 1e200, |x| 1e9f64.powf(x)];
    let priorities = Vec::from_iter((0..case.size(1000, 200_000)).map(|_| rng.f64()));
    for scale in scales.into_iter().skip(case.size(case.seed as usize % 4, 0)).take(case.size(1, 4))
    {
        let options = LaunchOptions::new().blocks(case.size(3, 8)).block_threads(case.size(2, 64));
        let disorder =
            disorder(case, options, &Vec::from_iter(priorities.iter().copied().map(scale)))?;
        assert!(disorder < 0.1, "a task ran {disorder} of the way from its turn");
    }
    Ok(())
}

/// A wide gap sets a width that takes in all that follows it.
fn a_bucket_that_is_far_too_wide_is_cut(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    let priorities = Vec::from_iter((0..1500).map(|_| 1e9 + rng.f64()).chain([0.0]));
    let disorder = disorder(case, LaunchOptions::new().block_threads(2), &priorities)?;
    assert!(case.counter("scheduler.cut") > 0 && disorder < 0.25, "{disorder}");
    Ok(())
}

/// Every node's children are early, and far more than the storage holds.
fn deferred_tasks_outlive_a_pause(case: &Case) -> Result<()> {
    let (len, mut scheduler) =
        (case.size(1200, 1_000_000), Scheduler::with_capacity(&case.device, 0)?);
    let priorities = Vec::from_iter((0..len).map(|node| 1e6 + f64::from(node % 7)));
    let how = (CALLS[case.seed as usize % 2], all_workers()[case.seed as usize / 2 % 2 * 2]);
    let (report, _) = Tasks::new(case, len / 2, len, |_| 1)?.run_as_spans(
        &mut scheduler,
        usual(case),
        how,
        &priorities,
    )?;
    assert!(report.pauses() >= 1, "{report:?}");
    assert_ne!(case.device.counter("scheduler.defer"), Some(0));
    Ok(())
}

fn cancelling_drops_the_deferred_tasks(case: &Case) -> Result<()> {
    let (mut tasks, mut scheduler) =
        (Tasks::new(case, 100, 200, |_| 1)?, Scheduler::new(&case.device)?);
    scheduler.seed(&[Span { start: 0, end: 100, priority: 0.0 }])?;
    let how = (Call::ByPriority, Manner { cancel_at: 99, ..PLAIN });
    let (report, _) = tasks.resume_as_spans(&mut scheduler, usual(case), how, &[1.0; 200])?;
    assert!(report.is_cancelled(), "{report:?}");
    assert_eq!(tasks.runs()?, [[1; 100], [0; 100]].concat());
    // Nothing is left for the next run.
    Tasks::star(case, 50)?.run_as_spans(&mut scheduler, usual(case), (how.0, PLAIN), &[1.0; 51])?;
    Ok(())
}

fn a_second_pool_that_fails_keeps_the_tasks(case: &Case) -> Result<()> {
    let (mut tasks, mut scheduler) =
        (Tasks::star(case, 50)?, Scheduler::with_capacity(&case.device, 1 << 16)?);
    scheduler.seed(&[Span { start: 0, end: 1, priority: 0.0 }])?;
    let (memory, how) = (case.device.memory(), (Call::ByPriority, PLAIN));
    memory.set_limit(memory.used_bytes() + (1 << 20))?;
    let outcome = tasks.resume_as_spans(&mut scheduler, usual(case), how, &[1.0; 51]);
    assert_error!(outcome, Error::OutOfMemory { .. });
    memory.set_limit(usize::MAX)?;
    tasks.resume_as_spans(&mut scheduler, usual(case), how, &[1.0; 51])?;
    tasks.assert_all_ran(PLAIN)
}

fn only_needless_tasks_are_dropped(case: &Case) -> Result<()> {
    let mut numbers = Vec::from_iter(0..case.size(1000, 1_000_000) as u32);
    case.rng().shuffle(&mut numbers);
    let (mut runs, mut scheduler) = (case.zeroed(numbers.len())?, Scheduler::new(&case.device)?);
    scheduler.seed(&numbers)?;
    let report = scheduler.run_with(usual(case), run_even_numbers, runs.atomic_view())?;
    let runs = runs.to_vec()?;
    assert!(runs.chunks(2).all(|pair| pair[0] == 1 && pair[1] <= 1));
    assert_eq!(report.tasks(), u64::from(runs.iter().sum::<u32>()));
    assert!(runs.contains(&0), "no needless task was dropped");
    Ok(())
}

/// The priority is too high whenever the task might run, and `low` whenever it is put aside.
#[kernel]
fn waver(scheduler: SchedulerView<'_, u32>, low: f64) {
    let is_high = Cell::new(false);
    let priority = |_: &u32| if is_high.replace(!is_high.get()) { low } else { 1.0 };
    let _ = scheduler.run_by_priority(Workers::threads(), priority, (), |_, _, _| None);
}

fn a_priority_that_wavers_stalls_nothing(case: &Case) -> Result<()> {
    for low in [0.0, f64::NAN, f64::NEG_INFINITY] {
        let mut scheduler = Scheduler::new(&case.device)?;
        scheduler.seed(&[0])?;
        let options = LaunchOptions::new().blocks(1).block_threads(1);
        assert_eq!(scheduler.run_with(options, waver, low)?.tasks(), 1);
    }
    Ok(())
}

#[kernel]
fn rank_in_some_warps(scheduler: SchedulerView<'_, u32>, threads: usize) {
    let _ = match grid::rank() < threads {
        true => scheduler.run_by_priority(
            Workers::threads(),
            |_: &u32| 1.0,
            (),
            |n, _, _| n.checked_sub(1),
        ),
        false => scheduler.run(Workers::threads(), (), |n, _, _| n.checked_sub(1)),
    };
}

fn warps_must_agree_on_having_priorities(case: &Case) -> Result<()> {
    for [blocks, threads] in [[1, 64], [2, 32]] {
        let (mut scheduler, options) = (
            Scheduler::new(&case.device)?,
            LaunchOptions::new().blocks(blocks).block_threads(threads),
        );
        // This gives the scheduler its second pool.
        scheduler.seed(&[3])?;
        scheduler.run_with(options, rank_in_some_warps, 64)?;
        scheduler.seed(&[3])?;
        let outcome = scheduler.run_with(options, rank_in_some_warps, 32);
        assert_error!(outcome, Error::Simulator { fault, .. } if fault.kind == FaultKind::Panic, "in the same way");
    }
    Ok(())
}

/// The value of the best packing of `items`, which are weights with their values.
fn pack(case: &Case, mut items: Vec<[u32; 2]>, room: u32) -> Result<u32> {
    let cross = |a: &[u32; 2], b: &[u32; 2]| u64::from(a[1]) * u64::from(b[0]);
    items.sort_by(|a, b| cross(b, a).cmp(&cross(a, b)));
    let (items, mut best) = (case.upload(&items)?, case.zeroed(1)?);
    let mut scheduler = Scheduler::new(&case.device)?;
    scheduler.seed(&[Branch { next: 0, room, value: 0, bound: u32::MAX }])?;
    let knapsack = Knapsack { items: items.view(), best: best.atomic_view() };
    scheduler.run_with(usual(case), pack_knapsack, knapsack)?;
    Ok(best.to_vec()?[0])
}

/// The ten items of the textbook problem whose best packing is items 1 to 4 and 6.
fn a_knapsack_reaches_its_known_optimum(case: &Case) -> Result<()> {
    let weights = [23, 31, 29, 44, 53, 38, 63, 85, 89, 82];
    let values = [92, 57, 49, 68, 60, 43, 67, 84, 87, 72];
    let items = weights.into_iter().zip(values).map(<[u32; 2]>::from);
    assert_eq!(pack(case, items.collect(), 165)?, 309);
    Ok(())
}

/// Values that follow the weights closely make the bounds weak, and so the search wide.
fn random_knapsacks_agree_with_dynamic_programming(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    let weights = Vec::from_iter((0..case.size(14, 44)).map(|_| rng.u32(1..1000)));
    let items = Vec::from_iter(weights.iter().map(|&weight| [weight, weight + 100]));
    let mut best = vec![0; weights.iter().sum::<u32>() as usize / 2 + 1];
    for &[weight, value] in &items {
        for room in (weight as usize..best.len()).rev() {
            best[room] = best[room].max(best[room - weight as usize] + value);
        }
    }
    assert_eq!(pack(case, items, best.len() as u32 - 1)?, best[best.len() - 1]);
    Ok(())
}
