//! Lock-freedom, and the paths that operations take.

use anyhow::{Context, Result};
use interwarp_test_kernels::queue::{Op, Parcel};

use super::audit::{Audit, Cargo, push_or_pop};
use crate::freeze::{self, FIRST_VICTIM};
use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    suite.simulator(
        2,
        tests![
            a_frozen_lone_lane_stops_nobody<u32, Parcel>,
            frozen_lanes_that_share_tickets_stop_nobody<u32, Parcel>,
            a_frozen_warp_stops_nobody<u32, Parcel>,
            a_frozen_warp_lets_a_tiny_queue_answer<u32, Parcel>,
            converged_lanes_share_a_ticket<u32, Parcel>,
            lone_lanes_share_nothing,
            roomy_and_deep_queues_skip_their_checks,
        ],
    );
    suite.simulator(1, tests![races_take_every_slow_path]);
    suite.simulator(400, tests![a_push_that_is_lapped_loses_nothing]);
}

/// Threads of two other warps, which outlast the victims and take the ring round.
const BYSTANDERS: [usize; 4] = [0, 1, 2, 32];

/// Victims and bystanders push and pop in turn. With a place for each, all must succeed.
fn sweep<T: Cargo>(case: &Case, victims: u32, capacity: usize, stride: usize) -> Result<()> {
    let threads = FIRST_VICTIM + victims;
    freeze::sweep(case, FIRST_VICTIM..threads, stride, |case| {
        let mut audit = Audit::<T>::timed(case, capacity)?;
        let failed = audit.run(case.grid(T::kernel(), 1, threads)?, 12, |round, thread| {
            let is_victim = thread >= FIRST_VICTIM as usize;
            let acts = if is_victim { round < 4 } else { BYSTANDERS.contains(&thread) };
            if acts { push_or_pop(round % 2 == 0) } else { Op::Rest }
        })?;
        if capacity >= BYSTANDERS.len() + victims as usize {
            assert_eq!(failed, 0, "operations failed");
        }
        audit.close()
    })
}

fn a_frozen_lone_lane_stops_nobody<T: Cargo>(case: &Case) -> Result<()> {
    sweep::<T>(case, 1, BYSTANDERS.len() + 1, 1)
}

fn frozen_lanes_that_share_tickets_stop_nobody<T: Cargo>(case: &Case) -> Result<()> {
    sweep::<T>(case, 3, BYSTANDERS.len() + 3, 1)
}

fn a_frozen_warp_stops_nobody<T: Cargo>(case: &Case) -> Result<()> {
    sweep::<T>(case, 32, BYSTANDERS.len() + 32, 47)
}

fn a_frozen_warp_lets_a_tiny_queue_answer<T: Cargo>(case: &Case) -> Result<()> {
    sweep::<T>(case, 3, 2, 1)
}

/// Every thread pushes twice and then pops twice.
fn fill_and_drain<T: Cargo>(case: &Case, blocks: u32, threads: u32) -> Result<()> {
    let grid = case.grid(T::kernel(), blocks, threads)?;
    let mut audit = Audit::<T>::tallied(case, 4 * grid.threads())?;
    assert_eq!(audit.run(grid, 2, |_, _| Op::Push)?, 0);
    assert_eq!(audit.run(grid, 2, |_, _| Op::Pop)?, 0);
    audit.close()
}

fn converged_lanes_share_a_ticket<T: Cargo>(case: &Case) -> Result<()> {
    fill_and_drain::<T>(case, 3, 64)?;
    for name in ["queue.push.shared_ticket", "queue.pop.shared_ticket"] {
        assert!(case.counter(name) > 192, "{name} counts under half of 384 operations");
    }
    Ok(())
}

fn lone_lanes_share_nothing(case: &Case) -> Result<()> {
    fill_and_drain::<u32>(case, 8, 1)?;
    assert_eq!(case.counter("queue.push.shared_ticket"), 0);
    assert_eq!(case.counter("queue.pop.shared_ticket"), 0);
    Ok(())
}

fn roomy_and_deep_queues_skip_their_checks(case: &Case) -> Result<()> {
    let grid = case.grid(u32::kernel(), 3, 64)?;
    let mut audit = Audit::<u32>::timed(case, 2048)?;
    assert_eq!(audit.run(grid, 10, |_, _| Op::Push)?, 0);
    assert_ne!(case.counter("queue.push.unchecked"), 0);
    // The unchecked paths must still stop at exactly full and exactly empty.
    assert_eq!(audit.run(grid, 1, |_, _| Op::Push)?, 11 * 192 - 2048);
    assert_eq!(audit.run(grid, 12, |_, _| Op::Pop)?, 12 * 192 - 2048);
    assert_ne!(case.counter("queue.pop.unchecked"), 0);
    audit.close()
}

fn races_take_every_slow_path(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    let mut missing = vec!["queue.push.retry", "queue.push.passed_cell", "queue.pop.retry"];
    // Each launch has a schedule of its own.
    for launch in 0..2000 {
        let mut audit = Audit::<u32>::timed(case, 2)?;
        audit.run(case.grid(u32::kernel(), 3, 2)?, 40, |_, _| push_or_pop(rng.bool()))?;
        audit.close().with_context(|| format!("launch {launch}"))?;
        missing.retain(|name| case.counter(name) < 5);
        if missing.is_empty() {
            break;
        }
    }
    assert!(missing.is_empty(), "{missing:?} hardly ran");
    Ok(())
}

/// With many more threads than cells, a push often stalls until its pop has gone by.
fn a_push_that_is_lapped_loses_nothing(case: &Case) -> Result<()> {
    let case = &case.resimulated(|simulation| simulation.resident_blocks(16));
    let (mut rng, mut audit) = (case.rng(), Audit::<u32>::tallied(case, 2)?);
    audit.run(case.grid(u32::kernel(), 16, 1)?, 60, |_, _| push_or_pop(rng.bool()))?;
    audit.close()
}
