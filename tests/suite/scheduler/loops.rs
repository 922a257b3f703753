//! Loops: every index runs exactly once, and a long loop spreads over the warps.

use anyhow::Result;
use interwarp::{LaunchOptions, Scheduler};
use interwarp_test_kernels::scheduler::forest::Manner;
use interwarp_test_kernels::scheduler::spans::{Call, Indices, measure_pieces};

use super::forest::{PLAIN, Tasks, all_workers, usual};
use crate::harness::{Case, Suite};
use crate::support::BLOCK_SHAPES;

pub fn register(suite: &mut Suite) {
    suite.everywhere(100, tests![random_forests_of_loops]);
    suite.everywhere(4, tests![one_long_loop_spreads, pieces_that_spawn_much_wait_for_room]);
    suite.everywhere(
        1,
        tests![loops_in_blocks_of_any_shape, indices_pass_32_bits_and_reach_the_top],
    );
}

/// Runs random forests with any workers, storage and grid. `priorities` makes one for each node.
pub fn random_runs(
    case: &Case,
    calls: &[Call],
    priorities: impl Fn(&mut fastrand::Rng, u32) -> Vec<f64>,
) -> Result<()> {
    let mut rng = case.rng();
    for _ in 0..case.size(1, 12) {
        let manner =
            Manner { excess: [0, 0, 9, 70][rng.usize(..4)], ..all_workers()[rng.usize(..4)] };
        let small = LaunchOptions::new().block_threads([1, 2, 3, 5][rng.usize(..4)]).blocks(4);
        let capacity = [0, 1 << rng.u32(case.size(7..11, 10..22))][rng.usize(..2)];
        let mut scheduler = Scheduler::with_capacity(&case.device, capacity)?;
        let len = case.size(300, 200_000);
        let (tasks, call) = (Tasks::random(case, &mut rng, len)?, calls[rng.usize(..calls.len())]);
        let options = case.size(small, LaunchOptions::new());
        tasks.run_as_spans(&mut scheduler, options, (call, manner), &priorities(&mut rng, len))?;
    }
    Ok(())
}

fn random_forests_of_loops(case: &Case) -> Result<()> {
    random_runs(case, &[Call::Loops], |_, len| vec![0.0; len as usize])
}

fn one_long_loop_spreads(case: &Case) -> Result<()> {
    let (len, mut scheduler) = (case.size(900, 3_000_000), Scheduler::new(&case.device)?);
    for manner in all_workers() {
        let (tasks, priorities) = (Tasks::new(case, len, len, |_| 0)?, vec![0.0; len as usize]);
        let (report, _) =
            tasks.run_as_spans(&mut scheduler, usual(case), (Call::Loops, manner), &priorities)?;
        assert_eq!(report.tasks(), u64::from(len / 3), "the pieces");
        assert!(report.steals() >= case.size(1, 1000), "{report:?}, {manner:?}");
    }
    assert_ne!(case.device.counter("scheduler.split"), Some(0));
    Ok(())
}

/// The lanes of a round together ask for more than their deque holds.
fn pieces_that_spawn_much_wait_for_room(case: &Case) -> Result<()> {
    let (len, mut scheduler) =
        (case.size(400, 400_000), Scheduler::with_capacity(&case.device, 64)?);
    let (tasks, how) =
        (Tasks::new(case, len / 2, len, |_| 1)?, (Call::Loops, Manner { excess: 20, ..PLAIN }));
    let options = case.size(LaunchOptions::new().block_threads(32), LaunchOptions::new());
    tasks.run_as_spans(&mut scheduler, options, how, &vec![0.0; len as usize])?;
    assert_ne!(case.device.counter("scheduler.reserve.retry"), Some(0));
    Ok(())
}

fn loops_in_blocks_of_any_shape(case: &Case) -> Result<()> {
    let (mut rng, mut scheduler) = (case.rng(), Scheduler::new(&case.device)?);
    for (index, shape) in BLOCK_SHAPES.into_iter().enumerate() {
        let options = LaunchOptions::new().block_shape(shape).grid_shape([1, case.size(1, 20), 1]);
        let (len, turn) = (case.size(80, 20_000), index + case.seed as usize);
        let how = ([Call::Loops, Call::LoopsByPriority][turn % 2], all_workers()[turn / 2 % 4]);
        let priorities = Vec::from_iter((0..len).map(|_| rng.f64()));
        Tasks::random(case, &mut rng, len)?.run_as_spans(
            &mut scheduler,
            options,
            how,
            &priorities,
        )?;
    }
    Ok(())
}

/// The squares add up only if the pieces join end to end.
fn indices_pass_32_bits_and_reach_the_top(case: &Case) -> Result<()> {
    let (len, piece) = (case.size(1 << 40, 1 << 54), u64::from(u32::MAX));
    let loops =
        [(0, len), (u64::MAX - len, u64::MAX), (7, 7), (9, 2), (5, 5 + piece), (1, 2 + piece)];
    for (start, end) in loops {
        let (mut scheduler, mut sums) = (Scheduler::new(&case.device)?, case.zeroed(2)?);
        scheduler.seed(&[Indices(start, end)])?;
        let report = scheduler.run_with(usual(case), measure_pieces, sums.atomic_view())?;
        let squares = end.max(start).wrapping_pow(2).wrapping_sub(start.wrapping_pow(2));
        assert_eq!(sums.to_vec()?, [end.saturating_sub(start), squares], "{start}..{end}");
        assert_eq!(report.tasks(), end.saturating_sub(start).div_ceil(piece).max(1));
    }
    Ok(())
}
