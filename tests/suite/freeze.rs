//! Tests claims of lock-freedom, by stopping some threads at each of their steps.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use interwarp::{Error, FaultKind};
use interwarp_test_kernels::faults::count_under_lock;

use crate::harness::{Case, Suite};
use crate::support::exactly;

pub fn register(suite: &mut Suite) {
    suite.simulator(1, tests![a_spin_lock_fails_the_sweep, bulk_calls_are_spared]);
}

/// The first lane of the third warp, which leaves two warps for the threads that go on.
pub const FIRST_VICTIM: u32 = 64;

/// Runs `test` with `victims` of block 0 frozen after every `stride`-th step of
/// theirs, until they finish before they can be frozen.
pub fn sweep(
    case: &Case,
    victims: Range<u32>,
    stride: usize,
    test: impl Fn(&Case) -> Result<()>,
) -> Result<()> {
    let first = case.seed % stride as u64;
    for (runs, steps) in (first..).step_by(stride).enumerate() {
        let frozen = case.resimulated(|simulation| {
            // The seed varies too, so that the others are not always at the same point.
            let simulation = simulation.seed(case.seed << 32 | steps).step_limit(200_000);
            simulation.freeze(0, victims.clone(), steps)
        });
        test(&frozen).with_context(|| format!("frozen after {steps} steps"))?;
        if frozen.counter("sim.frozen") == 0 {
            ensure!(runs >= 8, "the victims were frozen in only {runs} runs");
            break;
        }
    }
    Ok(())
}

fn a_spin_lock_fails_the_sweep(case: &Case) -> Result<()> {
    let count = |case: &Case| {
        let (grid, mut words) = (case.grid(count_under_lock, 3, 1)?, case.zeroed(2)?);
        case.device.launch_with(exactly(grid), count_under_lock, (50, words.atomic_view()))?;
        assert_eq!(words.to_vec()?, [0, 150]);
        Ok(())
    };
    count(case)?;
    let error = sweep(case, 0..1, 1, count).expect_err("a frozen holder blocks the others");
    let Some(Error::Simulator { fault, .. }) = error.downcast_ref() else { return Err(error) };
    assert!(matches!(fault.kind, FaultKind::StepLimit | FaultKind::Deadlock), "{fault}");
    assert_ne!(fault.block, 0, "the fault names a thread that waits");
    Ok(())
}

fn bulk_calls_are_spared(case: &Case) -> Result<()> {
    let case = case.resimulated(|simulation| simulation.freeze(0, 0..1, 0));
    assert_eq!(case.device.sum(&[1u32, 2])?, 3);
    assert_eq!(case.counter("sim.frozen"), 0);
    Ok(())
}
