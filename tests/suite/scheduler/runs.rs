//! Every task runs exactly once, whatever the forest, the storage and the grid.

use anyhow::Result;
use interwarp::{LaunchOptions, Scheduler};
use interwarp_test_kernels::scheduler::forest::{Job, Manner};
use interwarp_test_kernels::scheduler::queens::count_queens;

use super::forest::{PLAIN, Tasks, all_workers, usual};
use crate::harness::{Case, Suite};
use crate::support::BLOCK_SHAPES;

pub fn register(suite: &mut Suite) {
    suite.everywhere(200, tests![random_forests, storage_of_the_smallest_size]);
    suite.everywhere(24, tests![one_task, a_single_resident_block, the_smallest_storage_grows]);
    suite.everywhere(
        6,
        tests![a_long_chain, one_task_spawns_a_crowd, idle_warps_steal, queens_are_counted],
    );
    suite.everywhere(1, tests![no_task, blocks_of_any_shape, seeds_add_up_past_the_capacity]);
}

fn no_task(case: &Case) -> Result<()> {
    let mut scheduler = Scheduler::new(&case.device)?;
    let report = Tasks::new(case, 0, 0, |_| 0)?.run(&mut scheduler, usual(case), PLAIN)?;
    assert_eq!(report, Default::default());
    Ok(())
}

fn one_task(case: &Case) -> Result<()> {
    let mut scheduler = Scheduler::new(&case.device)?;
    for manner in all_workers() {
        let report = Tasks::chain(case, 1)?.run(&mut scheduler, LaunchOptions::new(), manner)?;
        assert_eq!((report.steals(), report.peak_depth(), report.pauses()), (0, 1, 0));
    }
    Ok(())
}

/// All warps but one are idle throughout, and none may think that the run is over.
fn a_long_chain(case: &Case) -> Result<()> {
    let mut scheduler = Scheduler::with_capacity(&case.device, 0)?;
    let [threads, .., warps] = all_workers();
    for manner in [threads, warps] {
        let chain = Tasks::chain(case, case.size(500, 1_000_000))?;
        let report = chain.run(&mut scheduler, usual(case), manner)?;
        assert_eq!((report.steals(), report.peak_depth(), report.pauses()), (0, 1, 0));
    }
    Ok(())
}

/// It reserves for all its children at once, or for a few at a time.
fn one_task_spawns_a_crowd(case: &Case) -> Result<()> {
    let leaves = case.size(400, 1_000_000);
    for (manner, batch) in all_workers().into_iter().zip([leaves, leaves, 100, 7]) {
        let mut scheduler = Scheduler::with_capacity(&case.device, 64)?;
        let manner = Manner { batch, ..manner };
        let report = Tasks::star(case, leaves)?.run(&mut scheduler, usual(case), manner)?;
        if batch == leaves {
            assert!(report.pauses() >= 1 && scheduler.capacity() >= leaves as usize - 64);
        }
    }
    Ok(())
}

fn random_run(case: &Case, capacity: impl Fn(&mut fastrand::Rng) -> usize) -> Result<()> {
    let mut rng = case.rng();
    for _ in 0..case.size(1, 12) {
        let manner = Manner {
            yields: rng.u32(..4) == 0,
            batch: [1, 3, 40, u32::MAX][rng.usize(..4)],
            excess: [0, 0, 2, 70][rng.usize(..4)],
            ..all_workers()[rng.usize(..4)]
        };
        let small = LaunchOptions::new().block_threads([1, 2, 3, 5][rng.usize(..4)]).blocks(4);
        let mut scheduler = Scheduler::with_capacity(&case.device, capacity(&mut rng))?;
        let tasks = Tasks::random(case, &mut rng, case.size(200, 400_000))?;
        tasks.run(&mut scheduler, case.size(small, LaunchOptions::new()), manner)?;
    }
    Ok(())
}

fn random_forests(case: &Case) -> Result<()> {
    random_run(case, |rng| 1 << rng.u32(case.size(7..11, 10..22)))
}

fn storage_of_the_smallest_size(case: &Case) -> Result<()> {
    random_run(case, |_| 0)
}

/// Every task of a wide tree spawns, so warps stop with full deques, and lanes are refused.
fn the_smallest_storage_grows(case: &Case) -> Result<()> {
    let manner = all_workers()[case.seed as usize % 2 * 2];
    let mut scheduler = Scheduler::with_capacity(&case.device, 0)?;
    assert_eq!(scheduler.capacity(), 32);
    let tasks = Tasks::new(case, 32, case.size(500, 2_000_000), |_| 4)?;
    let report =
        tasks.run(&mut scheduler, case.size(usual(case).block_threads(32), usual(case)), manner)?;
    assert!(report.pauses() >= 1 && scheduler.capacity() >= 32 << report.pauses(), "{report:?}");
    assert_ne!(case.device.counter("scheduler.reserve.refused"), Some(0));
    Ok(())
}

/// The first block must finish alone, and the others must then find nothing to wait for.
fn a_single_resident_block(case: &Case) -> Result<()> {
    let (mut rng, simulated) = (case.rng(), case.resimulated(|s| s.resident_blocks(1)));
    // On a GPU, a grid of one block, and one far larger than can be resident.
    let (case, grids) = case.size((&simulated, [5, 2]), (case, [1, 20_000]));
    for blocks in grids {
        let mut scheduler = Scheduler::with_capacity(&case.device, 0)?;
        let tasks = Tasks::random(case, &mut rng, case.size(150, 100_000))?;
        let options = LaunchOptions::new().blocks(blocks).block_threads(case.size(34, 256));
        let before = case.device.counter("scheduler.lane");
        let report = tasks.run(&mut scheduler, options, all_workers()[rng.usize(..2) * 2])?;
        let lanes = u64::from(32 * blocks * (report.pauses() + 1));
        assert_eq!(case.device.counter("scheduler.lane"), before.map(|before| before + lanes));
    }
    Ok(())
}

fn blocks_of_any_shape(case: &Case) -> Result<()> {
    let (mut rng, mut scheduler) = (case.rng(), Scheduler::new(&case.device)?);
    for (index, shape) in BLOCK_SHAPES.into_iter().enumerate() {
        let options = LaunchOptions::new().block_shape(shape).grid_shape([1, case.size(1, 20), 1]);
        let tasks = Tasks::random(case, &mut rng, case.size(80, 20_000))?;
        tasks.run(&mut scheduler, options, all_workers()[(index + case.seed as usize) % 4])?;
    }
    Ok(())
}

/// The children fit the first warp's deque, so only sharing can move them.
fn idle_warps_steal(case: &Case) -> Result<()> {
    let mut scheduler = Scheduler::new(&case.device)?;
    for manner in all_workers() {
        let manner = Manner { delay: case.size(50, 200), ..manner };
        let report = Tasks::star(case, 100)?.run(&mut scheduler, usual(case), manner)?;
        assert!(report.steals() >= 1 && report.peak_depth() >= 100, "{report:?}, {manner:?}");
    }
    Ok(())
}

fn seeds_add_up_past_the_capacity(case: &Case) -> Result<()> {
    let mut scheduler = Scheduler::with_capacity(&case.device, 0)?;
    let mut tasks = Tasks::new(case, 200, 200, |_| 0)?;
    let mut next = 0;
    for count in [1, 0, 33, 64, 2, 100] {
        let seeds: Vec<_> = (next..next + count).map(Job::Start).collect();
        scheduler.seed(&case.upload(&seeds)?)?;
        next += count;
    }
    assert_eq!(tasks.resume(&mut scheduler, usual(case), PLAIN)?.tasks(), 200);
    assert_eq!(tasks.resume(&mut scheduler, usual(case), PLAIN)?.tasks(), 0);
    tasks.assert_all_ran(PLAIN)
}

fn queens_are_counted(case: &Case) -> Result<()> {
    let (size, expected) = case.size((8, (92, 2057)), (16, (14_772_512, 1_141_190_303)));
    let (mut scheduler, mut solutions) = (Scheduler::new(&case.device)?, case.zeroed(1)?);
    scheduler.seed(&[[(1 << size) - 1, 0, 0]])?;
    let report = scheduler.run(count_queens, solutions.atomic_view())?;
    assert_eq!((solutions.to_vec()?[0], report.tasks()), expected);
    Ok(())
}
