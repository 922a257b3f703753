//! `core.reduce.*` and `core.vote`.

use anyhow::{Result, ensure};
use interwarp::{Buffer, Predicate};
use interwarp_workloads::scatter::scatter32;

use crate::measure::{Bench, Case, RUNS, Timing};

pub const CASES: &[Case] = &[
    Case::new("core.reduce.large", "peer-reduce", large).bar(0.96).differs(NARROW_SUM),
    Case::new("core.reduce.small", "peer-reduce", small).bar(1.1).differs(NARROW_SUM),
    Case::new("core.vote", "peer-reduce", vote).bar(0.97),
];

const NARROW_SUM: &str = "our sum has 64 bits; the peer takes the faster of 32 and 64";

const LARGE: usize = 1 << 28;

fn bandwidth(len: usize, ms: f64) -> String {
    format!("{:.0} GB/s", 4.0 * len as f64 / ms / 1e6)
}

fn sum(bench: &Bench, len: usize, runs: usize) -> Result<Timing> {
    let element = |index| scatter32(index as u32);
    let input = bench.generate(len, element)?;
    bench.input_is_ready();
    let mut total = Buffer::zeroed(&bench.device, 1)?;
    let timing = bench.measure(runs, &mut total, Buffer::zero, |total| {
        bench.stream.sum_async(input.view(), total.output())
    })?;
    let expected: u64 = (0..len).map(element).map(u64::from).sum();
    ensure!(total.to_vec()? == [expected], "wrong sum");
    let note = bandwidth(len, timing.ms);
    Ok(timing.noting(note))
}

pub fn large(bench: &Bench) -> Result<Timing> {
    sum(bench, LARGE, RUNS)
}

pub fn small(bench: &Bench) -> Result<Timing> {
    sum(bench, 1 << 16, 101)
}

pub fn vote(bench: &Bench) -> Result<Timing> {
    const RUN: usize = 256;
    let element = |index| i32::from(scatter32(index as u32).is_multiple_of(512));
    let input = bench.generate(LARGE, element)?;
    bench.input_is_ready();
    let mut flags = Buffer::zeroed(&bench.device, LARGE / RUN)?;
    let timing = bench.measure(RUNS, &mut flags, Buffer::zero, |flags| {
        bench.stream.vote_all_async(input.view(), RUN, Predicate::Eq(0), flags.output())
    })?;
    let expected = (0..LARGE)
        .step_by(RUN)
        .map(|first| u8::from((first..first + RUN).all(|index| element(index) == 0)));
    ensure!(expected.eq(flags.to_vec()?), "wrong flags");
    let note = bandwidth(LARGE, timing.ms);
    Ok(timing.noting(note))
}
