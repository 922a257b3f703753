//! Many threads on one queue. Scripts bound the attempts, so every kernel ends.

use anyhow::Result;
use interwarp::Grid;
use interwarp_test_kernels::queue::{Op, Parcel, Task};

use super::audit::{Audit, Cargo, push_or_pop};
use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    // The memory model allows a false "full": a refused lane returns with no order
    // after its leader's correction of the count.
    suite.unchecked(|suite| {
        suite.everywhere(300, tests![tiny_queues_are_linearizable<u32, Parcel>])
    });
    suite.everywhere(
        6,
        tests![
            pops_never_see_unwritten_items<u32, u8, Task, Parcel>,
            crowded_queues_are_linearizable<u32, Task>,
            capacity_one_at_full_occupancy<u32, Parcel>,
            capacity_is_exact_after_contention<u32, Task>,
            circulating_tokens_meet_neither_full_nor_empty<u32, Parcel>,
            a_pop_after_ones_own_push_finds_an_item<u32, Task>,
            lanes_use_different_queues_at_one_call_site<u32, Task>,
            one_queue_serves_divergent_call_sites,
        ],
    );
    suite.everywhere(1, tests![capacity_zero_is_both_full_and_empty<u32, Parcel>]);
}

/// Few threads overlap in few ways, so their histories leave the checker little slack.
fn tiny_queues_are_linearizable<T: Cargo>(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    for _ in 0..case.size(1, 8) {
        let threads = [1, 1, 2, 3, 5][rng.usize(..5)];
        let grid = case.grid(T::kernel(), case.size(3, rng.u32(2..64)), threads)?;
        let mut audit = Audit::<T>::timed(case, rng.usize(1..=4))?;
        let push_share = rng.u32(3..=7);
        audit.run(grid, case.size(24, 400), |_, _| push_or_pop(rng.u32(..10) < push_share))?;
        audit.close()?;
    }
    Ok(())
}

fn pops_never_see_unwritten_items<T: Cargo>(case: &Case) -> Result<()> {
    let grid = case.full_grid(T::kernel())?;
    let mut audit = Audit::<T>::tallied(case, grid.threads() / 4)?;
    // Whole warps push while others pop, and then they change places.
    let failed = audit.run(grid, 4, |round, thread| push_or_pop((round + thread / 32) % 2 == 0))?;
    assert!(failed < 4 * grid.threads());
    audit.close()
}

fn crowded_queues_are_linearizable<T: Cargo>(case: &Case) -> Result<()> {
    let (mut rng, grid) = (case.rng(), case.full_grid(T::kernel())?);
    for capacity in [33, 2 * grid.threads()] {
        let mut audit = Audit::<T>::timed(case, capacity)?;
        audit.push(capacity / 8)?;
        audit.run(grid, case.size(4, 2), |_, _| push_or_pop(rng.bool()))?;
        audit.close()?;
    }
    Ok(())
}

fn capacity_one_at_full_occupancy<T: Cargo>(case: &Case) -> Result<()> {
    let (mut rng, grid) = (case.rng(), case.full_grid(T::kernel())?);
    let mut audit = Audit::<T>::timed(case, 1)?;
    let failed = audit.run(grid, 4, |_, _| push_or_pop(rng.bool()))?;
    assert!(4 * grid.threads() - failed >= 2, "no item was handed over");
    audit.close()
}

fn capacity_is_exact_after_contention<T: Cargo>(case: &Case) -> Result<()> {
    let (mut rng, grid) = (case.rng(), case.full_grid(T::kernel())?);
    let capacity = case.size(rng.usize(2..12), 1500);
    let mut audit = Audit::<T>::tallied(case, capacity)?;
    // Most pops find nothing, and spoil the cells that they reach first.
    audit.run(grid, case.size(6, 3), |_, _| push_or_pop(rng.u32(..4) == 0))?;

    // The ring goes round, with a refused push and an empty pop on each lap.
    let alone = case.grid(T::kernel(), 1, 1)?;
    for _ in 0..3 {
        let room = capacity - audit.len();
        assert_eq!(audit.run(alone, room + 2, |_, _| Op::Push)?, 2, "the refused pushes");
        assert_eq!(audit.run(alone, capacity + 2, |_, _| Op::Pop)?, 2, "the empty pops");
    }
    audit.close()
}

/// Full occupancy, and then so few threads that the queue is often nearly empty.
fn crowd_and_handful<T: Cargo>(case: &Case) -> Result<[(Grid, usize); 3]> {
    Ok([
        (case.full_grid(T::kernel())?, 4),
        (case.grid(T::kernel(), case.size(3, 16), 1)?, case.size(40, 2000)),
        (case.grid(T::kernel(), case.size(2, 16), 3)?, case.size(40, 2000)),
    ])
}

/// There are as many tokens as threads and as places, and a thread holds one at most.
fn circulating_tokens_meet_neither_full_nor_empty<T: Cargo>(case: &Case) -> Result<()> {
    for (grid, rounds) in crowd_and_handful::<T>(case)? {
        let mut audit = Audit::<T>::tallied(case, grid.threads())?;
        audit.push(grid.threads())?;
        let failed = audit.run(grid, rounds, |round, _| [Op::Pop, Op::PushBack][round % 2])?;
        assert_eq!((failed, audit.len()), (0, grid.threads()), "{grid}");
        audit.close()?;
    }
    Ok(())
}

fn a_pop_after_ones_own_push_finds_an_item<T: Cargo>(case: &Case) -> Result<()> {
    for (grid, rounds) in crowd_and_handful::<T>(case)? {
        let mut audit = Audit::<T>::tallied(case, grid.threads())?;
        let failed = audit.run(grid, rounds, |round, _| push_or_pop(round % 2 == 0))?;
        assert_eq!((failed, audit.len()), (0, 0), "{grid}");
        audit.close()?;
    }
    Ok(())
}

fn lanes_use_different_queues_at_one_call_site<T: Cargo>(case: &Case) -> Result<()> {
    let (mut rng, grid) = (case.rng(), case.full_grid(T::kernel())?);
    let mut roomy = Audit::<T>::timed(case, grid.threads())?;
    let mut tight = Audit::<T>::timed(case, grid.threads() / 8)?;
    let mut steps = roomy.script(grid, 3, |round, _| push_or_pop(round != 1));
    steps.iter_mut().for_each(|step| step.second_queue = rng.bool());
    roomy.run_beside(&mut tight, grid, &steps)?;
    assert!(roomy.len() > 0 && tight.len() > 0);
    roomy.close()?;
    tight.close()
}

fn one_queue_serves_divergent_call_sites(case: &Case) -> Result<()> {
    let (mut rng, grid) = (case.rng(), case.full_grid(u32::kernel())?);
    let mut audit = Audit::<u32>::timed(case, grid.threads() / 2)?;
    let mut steps = audit.script(grid, 4, |_, _| push_or_pop(rng.u32(..5) < 3));
    steps.iter_mut().for_each(|step| step.second_site = rng.bool());
    assert!(audit.run_steps(grid, &steps)? < steps.len());
    audit.close()
}

fn capacity_zero_is_both_full_and_empty<T: Cargo>(case: &Case) -> Result<()> {
    let grid = case.grid(T::kernel(), 3, 48)?;
    let mut audit = Audit::<T>::timed(case, 0)?;
    let failed = audit.run(grid, 2, |round, thread| push_or_pop((round + thread) % 2 == 0))?;
    assert_eq!(failed, 2 * grid.threads());
    audit.push(3)?;
    audit.close()
}
