//! Counts how often a GPU under memory stress shows the outcome of a litmus program.

use std::env;

use anyhow::{Context, Result, ensure};
use interwarp::LaunchOptions;
use interwarp_test_kernels::litmus::Layout::{Apart, Pairs, Shared, Together};
use interwarp_test_kernels::litmus::Op::*;
use interwarp_test_kernels::litmus::Order::Relaxed;
use interwarp_test_kernels::litmus::Reach::Gpu;
use interwarp_test_kernels::litmus::WORDS;
use interwarp_test_kernels::litmus::stress::{Arena, INSTANCES, LINE, Plan, SLOTS, litmus};

use super::litmus::{X, Y};
use super::program::Program;
use super::program::Verdict::{Allowed, Race};
use crate::harness::{Case, Suite};

/// Sets the launches for each program, and prints each program's count.
const LAUNCHES: &str = "INTERWARP_LITMUS_LAUNCHES";

pub fn register(suite: &mut Suite) {
    suite.everywhere(1, tests![every_instance_is_counted]);
    suite.gpu(tests![the_stress_provokes_weak_outcomes]);
}

#[derive(Debug, Default)]
pub struct Count {
    pub seen: u64,
    pub runs: u64,
}

/// Each launch draws other settings, since no one of them suits every program.
pub fn count(case: &Case, program: &Program) -> Result<Count> {
    let asked = env::var(LAUNCHES).ok().map(|text| text.parse()).transpose();
    let asked = asked.with_context(|| format!("{LAUNCHES} is not a number"))?;
    let ops = program.padded(SLOTS);
    let same_warp = ops.iter().any(|op| matches!(op, WarpSync | WarpExchanges));
    let mut values = program.outcome.iter().copied();
    let outcome = ops.iter().map(|op| if op.is_observed() { values.next() } else { Some(0) });
    let outcome: Vec<_> = outcome.collect::<Option<_>>().context("the outcome is too short")?;
    let (ops, outcome) = (case.upload(&ops)?, case.upload(&outcome)?);

    let (members, roles) = program.shape();
    let options = LaunchOptions::new().block_threads(roles * INSTANCES).cooperative();
    let resident = case.device.grid_for(options, litmus)?.blocks() as u32;
    let (mut rng, mut count) = (case.rng(), Count::default());
    for _ in 0..asked.unwrap_or(case.size(1, 16)) {
        let mut pick = |choices: &[u32]| choices[rng.usize(..choices.len())];
        let plan = Plan {
            layout: program.layout,
            members,
            teams: (pick(&[120, 240]).min(resident / 2) / members).max(1),
            rounds: case.size(2, 16),
            same_warp,
            stride: pick(&[1, 8, LINE]),
            planted: pick(&[0, 1, 2, 7]),
            jitter: pick(&[0, 7, 31]),
        };
        let blocks = (plan.teams * members + pick(&[0, 128, 512, 1024])).min(resident);
        let mut words = case.zeroed((WORDS + 1) * (plan.runs() * plan.stride) as usize)?;
        let mut gates = case.zeroed((plan.teams * LINE) as usize)?;
        let lines = pick(&[2, 16, 128, 4096]);
        let mut scratch = case.zeroed((lines * LINE) as usize)?;
        let mut tally = case.zeroed(2)?;
        let arena = Arena {
            words: words.atomic_view(),
            gates: gates.atomic_view(),
            scratch: scratch.atomic_view(),
            tally: tally.atomic_view(),
        };
        let args = (plan, ops.view(), outcome.view(), arena);
        case.device.launch_with(options.blocks(blocks), litmus, args)?;
        let tally = tally.to_vec()?;
        count.runs += u64::from(tally[0]);
        count.seen += u64::from(tally[1]);
        ensure!(tally[0] == plan.runs(), "{} instances of {plan:?} ended", tally[0]);
    }
    if asked.is_some() {
        eprintln!("{} of {} runs: {program:?}", count.seen, count.runs);
    }
    Ok(count)
}

fn every_instance_is_counted(case: &Case) -> Result<()> {
    for layout in [Apart, Pairs, Together, Shared] {
        let relay = [Await(Y, 1, Relaxed, Gpu), Increment(Y, Relaxed, Gpu), Load(Y, Relaxed, Gpu)];
        let threads: [&[_]; 2] = [&[Write(X, 5), Read(X), Increment(Y, Relaxed, Gpu)], &relay];
        let always = count(case, &Program::new(Allowed, layout, &threads, &[5, 2]))?;
        assert!(always.runs > 0 && always.seen == always.runs, "{always:?}");
        assert_eq!(count(case, &Program::new(Allowed, layout, &threads, &[5, 1]))?.seen, 0);
    }
    Ok(())
}

/// Without these, it would mean nothing that no forbidden outcome appears.
fn the_stress_provokes_weak_outcomes(case: &Case) -> Result<()> {
    let (store, load) = (|word| Store(word, 1, Relaxed, Gpu), |word| Load(word, Relaxed, Gpu));
    let stale_line = [Await(Y, 1, Relaxed, Gpu), Read(X)];
    let mut missing = Vec::new();
    for program in [
        Program::new(Allowed, Apart, &[&[store(X), store(Y)], &[load(Y), load(X)]], &[1, 0]),
        Program::new(Allowed, Apart, &[&[store(X), load(Y)], &[store(Y), load(X)]], &[0, 0]),
        Program::new(Allowed, Apart, &[&[load(X), store(Y)], &[load(Y), store(X)]], &[1, 1]),
        Program::new(Race, Apart, &[&[Write(X, 1), store(Y)], &stale_line], &[0]),
    ] {
        if count(case, &program)?.seen == 0 {
            missing.push(program);
        }
    }
    ensure!(missing.is_empty(), "never seen: {missing:?}");
    Ok(())
}
