//! `call.map.*`: the plain calls on 8-byte keys and values, as a caller waits for them.

use anyhow::{Result, ensure};
use interwarp::HashMap;
use interwarp_workloads::map::rows::{Part, Pattern};

use super::input::MapInput;
use super::{BULK, ROWS};
use crate::measure::{Bench, Case, RUNS, Timing};

const FLAGS: &str = "ours also writes a flag for each key";

pub const CASES: &[Case] = &[
    Case::new("call.map.build.u64", BULK, build).bar(1.4).differs("the peer is told the size"),
    Case::new("call.map.hit.u64", BULK, |bench| hit(bench, ROWS, RUNS)).bar(0.97).differs(FLAGS),
    Case::new("call.map.hit.u64.1m", BULK, |bench| hit(bench, 1_000_000, 31))
        .bar(0.95)
        .differs(FLAGS),
];

fn build(bench: &Bench) -> Result<Timing> {
    let rows = MapInput { bench, pattern: Pattern::Scattered, count: ROWS };
    let (keys, values) = (rows.make::<u64>(Part::Keys)?, rows.make::<u64>(Part::Values)?);
    bench.input_is_ready();
    let call = || {
        let mut map = HashMap::with_capacity(&bench.device, 0)?;
        map.insert(&keys, &values).map(|_| map)
    };
    bench.call(RUNS, call, |map| rows.check_map(&map))
}

fn hit(bench: &Bench, count: usize, runs: usize) -> Result<Timing> {
    let rows = MapInput { bench, pattern: Pattern::Scattered, count };
    let (mut keys, values) = (rows.make::<u64>(Part::Keys)?, rows.make::<u64>(Part::Values)?);
    bench.input_is_ready();
    let mut map = HashMap::with_capacity(&bench.device, 0)?;
    map.insert(&keys, &values)?;
    rows.fill(Part::Hits, &mut keys)?;
    bench.device.scratch().release();
    bench.call(
        runs,
        || map.get_on_device(&keys),
        |(values, found)| {
            ensure!(found.to_vec()?.iter().all(|&is_there| is_there == 1), "a key was not found");
            rows.check(Part::Answers, &values)
        },
    )
}
