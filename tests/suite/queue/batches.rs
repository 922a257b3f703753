//! Pushes and pops by a warp or a block together.

use anyhow::{Context, Result};
use interwarp::Grid;
use interwarp_test_kernels::queue::{
    BATCH, Op, Script, Step, Task, queue_batch_task, queue_batch_u32,
};

use super::audit::{Audit, Cargo};
use crate::freeze;
use crate::harness::{Case, Suite};
use crate::support::{assert_same, block_threads, exactly};

pub fn register(suite: &mut Suite) {
    suite.everywhere(1, tests![a_batch_at_rest_keeps_its_order<Warps, Blocks, Boxed>]);
    suite.everywhere(40, tests![tiny_queues_are_linearizable<Warps, Blocks, Boxed>]);
    suite.everywhere(
        2,
        tests![batches_and_single_calls_share_a_crowded_queue<Warps, Blocks, Boxed>],
    );
    suite.simulator(
        1,
        tests![a_frozen_team_stops_no_other<Warps, Blocks>, races_make_batches_retry],
    );
}

pub trait Teams {
    type Item: Cargo;
    const BY_BLOCKS: bool = true;
    fn launch(case: &Case, grid: Grid, script: Script<'_, Self::Item>, limit: u32) -> Launched;
}

type Launched = interwarp::Result<Grid>;
type Steps<G> = Vec<Step<<G as Teams>::Item>>;

pub struct Warps;
pub struct Blocks;
pub struct Boxed;

impl Teams for Warps {
    type Item = u32;
    const BY_BLOCKS: bool = false;
    fn launch(case: &Case, grid: Grid, script: Script<'_, u32>, limit: u32) -> Launched {
        case.device.launch_with(exactly(grid), queue_batch_u32, (script, 0, limit))
    }
}

impl Teams for Blocks {
    type Item = u32;
    fn launch(case: &Case, grid: Grid, script: Script<'_, u32>, limit: u32) -> Launched {
        case.device.launch_with(exactly(grid), queue_batch_u32, (script, 1, limit))
    }
}

impl Teams for Boxed {
    type Item = Task;
    fn launch(case: &Case, grid: Grid, script: Script<'_, Task>, limit: u32) -> Launched {
        case.device.launch_with(exactly(grid), queue_batch_task, (script, limit))
    }
}

/// The number of a thread's team.
fn team_of<G: Teams>(grid: Grid, thread: usize) -> usize {
    let (block, rank) = (thread / block_threads(grid), thread % block_threads(grid));
    block * 32 + if G::BY_BLOCKS { 0 } else { rank / 32 }
}

/// Each team pushes, with some items left out, or pops, `batches` times at random.
pub fn shuffle<G: Teams>(
    case: &Case,
    audit: &mut Audit<'_, G::Item>,
    grid: Grid,
    batches: usize,
) -> Result<()> {
    let mut rng = case.rng();
    let pops: Vec<_> = (0..grid.blocks() * 32 * batches).map(|_| rng.bool()).collect();
    let steps = audit.script(grid, batches * BATCH, |round, thread| {
        match pops[team_of::<G>(grid, thread) * batches + round / BATCH] {
            true => Op::Pop,
            false => [Op::Rest, Op::Push, Op::Push, Op::Push][rng.usize(..4)],
        }
    });
    let steps = audit.run_by(&steps, |script| G::launch(case, grid, script, u32::MAX))?;

    let batch_of = |index: usize| {
        team_of::<G>(grid, index % grid.threads()) * batches + index / grid.threads() / BATCH
    };
    let mut has_refusal = vec![false; pops.len()];
    for (index, step) in steps.iter().enumerate() {
        has_refusal[batch_of(index)] |= step.op == Op::Push && !step.succeeded;
    }
    let told: Vec<_> = steps.iter().map(|step| step.was_full).collect();
    let expected: Vec<_> = (0..steps.len()).map(|index| has_refusal[batch_of(index)]).collect();
    assert_same(&told, &expected, "who was told that the queue was full");
    Ok(())
}

fn a_batch_at_rest_keeps_its_order<G: Teams>(case: &Case) -> Result<()> {
    let sizes: &[u32] = if G::BY_BLOCKS { &[1, 33, case.size(100, 1024)] } else { &[1, 7, 32] };
    for &threads in sizes {
        let grid = case.grid(G::Item::kernel(), 1, threads)?;
        let capacity = threads as usize + 1;
        let mut audit = Audit::<G::Item>::tallied(case, capacity)?;
        let mut run = |op: fn(usize) -> Op, limit: usize| -> Result<Steps<G>> {
            let steps = audit.script(grid, BATCH, |_, thread| op(thread));
            audit.run_by(&steps, |script| G::launch(case, grid, script, limit as u32))
        };
        let pushes = run(|thread| if thread % 5 == 1 { Op::Rest } else { Op::Push }, 0)?;
        let offered = pushes.iter().filter(|step| step.op == Op::Push);
        let (accepted, items): (Vec<_>, Vec<_>) = offered.map(|s| (s.succeeded, s.item)).unzip();
        let start: Vec<_> = (0..items.len()).map(|index| index < capacity).collect();
        assert_same(&accepted, &start, "the items accepted");

        let mut left = &items[..capacity];
        for limit in [0, 1, capacity / 2, usize::MAX, usize::MAX] {
            let pops = run(|_| Op::Pop, limit)?;
            let found: Vec<_> = pops.iter().map(|s| s.succeeded.then_some(s.item)).collect();
            let due = left.split_off(..limit.min(left.len())).expect("it is that long");
            let expected: Vec<_> = (0..found.len()).map(|index| due.get(index).copied()).collect();
            assert_same(&found, &expected, (threads, limit));
        }
        audit.close()?;
    }
    Ok(())
}

fn tiny_queues_are_linearizable<G: Teams>(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    for _ in 0..case.size(1, 8) {
        let grid = case.grid(G::Item::kernel(), case.size(3, rng.u32(2..64)), rng.u32(1..=3))?;
        let mut audit = Audit::timed(case, rng.usize(1..=8))?;
        shuffle::<G>(case, &mut audit, grid, case.size(10, 200))?;
        audit.close()?;
    }
    Ok(())
}

fn batches_and_single_calls_share_a_crowded_queue<G: Teams>(case: &Case) -> Result<()> {
    let grid = case.grid(G::Item::kernel(), case.size(3, 400), case.size(40, 200))?;
    for capacity in [33, 4 * grid.threads()] {
        let mut audit = Audit::timed(case, capacity)?;
        audit.push(capacity / 2)?;
        shuffle::<G>(case, &mut audit, grid, 3)?;
        audit.run(grid, 1, |_, thread| [Op::Push, Op::Pop][thread % 2])?;
        shuffle::<G>(case, &mut audit, grid, 1)?;
        audit.close()?;
    }
    Ok(())
}

/// Teams push and pop in turn. With places for all, each pop must be full.
fn a_frozen_team_stops_no_other<G: Teams>(case: &Case) -> Result<()> {
    freeze::sweep(case, 0..2, 3, |case| {
        let grid = case.grid(G::Item::kernel(), 3, 2)?;
        let mut audit = Audit::timed(case, BATCH * grid.threads())?;
        let steps =
            audit.script(grid, 4 * BATCH, |round, _| [Op::Push, Op::Pop][round / BATCH % 2]);
        let steps = audit.run_by(&steps, |script| G::launch(case, grid, script, u32::MAX))?;
        assert!(steps.iter().all(|step| step.succeeded));
        audit.close()
    })
}

fn races_make_batches_retry(case: &Case) -> Result<()> {
    let names = ["queue.push.batch_retry", "queue.pop.batch_retry"];
    // Each launch has a schedule of its own.
    for launch in 0..500 {
        let mut audit = Audit::timed(case, 4)?;
        shuffle::<Warps>(case, &mut audit, case.grid(u32::kernel(), 3, 1)?, 30)?;
        audit.close().with_context(|| format!("launch {launch}"))?;
        if names.iter().all(|name| case.counter(name) >= 10) {
            return Ok(());
        }
    }
    panic!("one of {names:?} hardly ran");
}
