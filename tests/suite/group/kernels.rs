//! The aggregator, from a user's kernel.

use anyhow::Result;
use interwarp::{Aggregator, Grid, Measures};
use interwarp_test_kernels::group::count_keys;
use interwarp_test_kernels::history::Clock;
use interwarp_test_kernels::tables::{Op, Outcome, Step, aggregate};

use super::{reference, rows_of};
use crate::freeze::{self, FIRST_VICTIM};
use crate::harness::{Case, Suite};
use crate::map::{Bits, step};
use crate::support::{assert_same, exactly, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(20, tests![no_add_is_lost_to_a_fresh_key]);
    suite.everywhere(2, tests![a_kernel_counts_without_values]);
    suite.simulator(4, tests![a_frozen_add_stops_nobody]);
}

/// Runs `steps` on a fresh table. A thread gets only keys that it has added, or that nobody adds.
fn audit(case: &Case, grid: Grid, steps: &[Step<u64, u64>]) -> Result<()> {
    let adds = steps.iter().filter(|step| step.op == Op::Insert);
    let (keys, values): (Vec<_>, Vec<_>) = adds.map(|step| (step.key, step.value)).unzip();
    let expected = reference(&keys, &values);

    let mut table = Aggregator::<_, (f32, u64)>::with_capacity(
        &case.device,
        expected.len() / 2,
        [Measures::MAX, Measures::ALL],
    )?;
    let (mut steps, mut no_clock) = (case.upload(steps)?, case.zeroed(0)?);
    let args = (table.view().1, steps.output(), Clock(no_clock.atomic_view()));
    case.device.launch_with(exactly(grid), aggregate, args)?;
    let groups = table.groups()?;
    assert_same(&rows_of(groups.keys(), &groups.columns().1)?, &expected, "the groups");
    for step in steps.to_vec()? {
        let total = expected.iter().find(|(key, _)| *key == step.key).map(|(_, stats)| stats.count);
        let is_right = match (step.op, total) {
            (Op::Insert, _) => step.outcome == Outcome::Added,
            (Op::Get, None) => step.outcome == Outcome::Absent,
            (Op::Get, Some(n)) => step.outcome == Outcome::Present && (1..=n).contains(&step.value),
            _ => true,
        };
        assert!(is_right, "{step:?}");
    }
    Ok(())
}

fn no_add_is_lost_to_a_fresh_key(case: &Case) -> Result<()> {
    let grid = case.full_grid(aggregate)?;
    let keys = [u64::nth(0), u64::nth(1), 0, u64::MAX];
    let round = |op| (0..grid.threads()).map(move |thread| step(op, keys[thread % 4], 1));
    let absent = [step(Op::Get, 12345, 0)];
    audit(case, grid, &Vec::from_iter(round(Op::Insert).chain(round(Op::Get)).chain(absent)))
}

fn a_kernel_counts_without_values(case: &Case) -> Result<()> {
    let (distinct, repeats) = ([0, 7, u32::MAX], case.size(50, 50_000));
    let keys = case.upload(&distinct.repeat(repeats))?;
    let mut table = Aggregator::<u32, ()>::new(&case.device, ())?;
    let mut seen = case.zeroed(keys.len())?;
    case.device.launch(count_keys, (table.view(), keys.view(), seen.output()))?;
    assert_eq!(sorted(table.groups()?.to_vec()?), distinct.map(|key| (key, repeats as u64)));
    assert!(seen.to_vec()?.iter().all(|count| (1..=repeats as u64).contains(count)));
    Ok(())
}

/// The others add to the victim's key, and to enough more to fill the table.
fn a_frozen_add_stops_nobody(case: &Case) -> Result<()> {
    let (mut rng, victim) = (case.rng(), FIRST_VICTIM as usize);
    let threads = victim + 3;
    let plan = |index: usize| {
        let (round, thread) = (index / threads, index % threads);
        let is_other = round >= 2 && (thread == 0 || thread > victim);
        let op = if index == victim || is_other { Op::Insert } else { Op::Rest };
        let key = if round <= 2 { 0 } else { 3 * (round - 3) + 1 + thread.saturating_sub(victim) };
        step(op, u64::nth(key), rng.u64(..))
    };
    let steps: Vec<_> = (0..8 * threads).map(plan).collect();
    freeze::sweep(case, FIRST_VICTIM..FIRST_VICTIM + 1, 1, |case| {
        audit(case, case.grid(aggregate, 1, threads as u32)?, &steps)
    })
}
