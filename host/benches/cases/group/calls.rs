//! `call.group.*`: sums by key, as a caller of `group_by` waits for them.

use std::hint::black_box;

use anyhow::{Result, ensure};
use interwarp::{Measures, group_by};
use interwarp_workloads::group::Pattern;
use interwarp_workloads::scatter::{scatter32, scatter64};

use super::ROWS;
use super::input::GroupInput;
use crate::measure::{Bench, Case, Peer, RUNS, Timing};

const PEER: &str = "peer-call_group";
const TOLD: &str = "the peer is told the number of groups, and its sums may wrap at 32 bits";

pub const CASES: &[Case] = &[
    Case::new("call.group.16", PEER, |bench| on_device(bench, 16)).bar(1.8).differs(TOLD),
    Case::new("call.group.1m", PEER, |bench| on_device(bench, 1 << 20)).bar(1.8).differs(TOLD),
    Case::new("call.group.32m", PEER, |bench| on_device(bench, 1 << 25)).bar(1.1).differs(TOLD),
    Case::new("call.group.host", PEER, |bench| HostRows::new(ROWS, 1 << 20).time(bench, 5))
        .bar(4.0)
        .differs("the peer is told the number of groups; ours copies in several threads"),
    Case::against("call.group.small", Peer::Here(on_one_core), |bench| small().time(bench, 201))
        .bar(1.0)
        .differs("the peer runs on one core of the host"),
];

fn on_device(bench: &Bench, groups: usize) -> Result<Timing> {
    let rows = GroupInput::new(&bench.device, Pattern::Shuffled, ROWS, groups)?;
    bench.input_is_ready();
    let call = || group_by(&bench.device, &rows.keys, &rows.values, Measures::SUM);
    bench.call(RUNS, call, |groups| rows.check(&groups))
}

/// Rows on the host, the same as in peers/call_group.cu. Their sums are exact.
struct HostRows {
    keys: Vec<u64>,
    values: Vec<f64>,
    groups: usize,
    checksum: u64,
}

fn small() -> HostRows {
    HostRows::new(10_000, 1000)
}

/// Grouping keeps this sum.
fn checksum(keys: &[u64], values: &[f64]) -> u64 {
    let terms = keys.iter().zip(values).map(|(key, &value)| key.wrapping_mul(value as u64));
    terms.fold(0, u64::wrapping_add)
}

impl HostRows {
    fn new(rows: usize, groups: usize) -> Self {
        let key = |row| scatter64(u64::from(scatter32(row + 1)) % groups as u64 + 1);
        let keys = Vec::from_iter((0..rows as u32).map(key));
        let values = Vec::from_iter((0..rows).map(|row| (row % 1000) as f64));
        Self { checksum: checksum(&keys, &values), keys, values, groups }
    }

    fn check(&self, (keys, sums): (Vec<u64>, Vec<f64>)) -> Result<()> {
        ensure!(keys.len() == self.groups, "wrong number of groups");
        ensure!(checksum(&keys, &sums) == self.checksum, "wrong sums");
        Ok(())
    }

    fn time(&self, bench: &Bench, runs: usize) -> Result<Timing> {
        let call = || {
            let groups = group_by(&bench.device, &self.keys, &self.values, Measures::SUM)?;
            let sums = groups.columns().sum().expect("the sums were asked for");
            Ok((groups.keys().to_vec()?, sums.to_vec()?))
        };
        bench.call(runs, call, |groups| self.check(groups))
    }
}

fn on_one_core(bench: &Bench) -> Result<Timing> {
    let rows = small();
    let call = || {
        let mut sums = hashbrown::HashMap::<u64, f64>::new();
        for (&key, value) in black_box(&rows.keys).iter().zip(&rows.values) {
            *sums.entry(key).or_default() += value;
        }
        Ok(sums.into_iter().unzip())
    };
    let timing = bench.call(201, call, |groups| rows.check(groups))?;
    Ok(timing.noting("hashbrown 0.16, with its default hasher".to_owned()))
}
