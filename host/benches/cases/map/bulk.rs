//! `map.*`: the host's bulk calls.

use anyhow::Result;
use interwarp::gpu::Pod;
use interwarp::{Buffer, HashMap};
use interwarp_workloads::map::rows::{Part, Pattern};

use super::ROWS;
use super::input::MapInput;
use crate::measure::{Bench, RUNS, Timing};

#[derive(Clone, Copy)]
pub enum Work {
    Build,
    Hit,
    Miss,
}

pub fn case<W: Pod>(bench: &Bench, work: Work, load_percent: usize) -> Result<Timing> {
    time::<W>(work, MapInput { bench, pattern: Pattern::Scattered, count: ROWS }, load_percent)
}

pub fn time<W: Pod>(work: Work, rows: MapInput<'_>, load_percent: usize) -> Result<Timing> {
    let (bench, stream) = (rows.bench, &rows.bench.stream);
    let runs = if rows.count < 10_000_000 { 31 } else { RUNS };
    let (mut keys, values) = (rows.make::<W>(Part::Keys)?, rows.make(Part::Values)?);
    bench.input_is_ready();
    let mut map = HashMap::with_slots(&bench.device, rows.count * 100 / load_percent)?;
    // Each call gets as much scratch memory as its waiting form may take, if it has a use for any.
    let scratch_per_key = match work {
        Work::Build => 5 * size_of::<W>(),
        Work::Hit | Work::Miss if size_of::<W>() == 4 => 10,
        Work::Hit | Work::Miss => 0,
    };
    bench.device.scratch().reserve(rows.count * scratch_per_key)?;
    let insert =
        |map: &mut HashMap<W, W>| map.insert_async(stream, keys.view(), values.view(), None);
    let timing = if let Work::Build = work {
        let timing = bench.measure(runs, &mut map, HashMap::clear, insert)?;
        drop((keys, values));
        rows.check_map(&map)?;
        timing
    } else {
        insert(&mut map)?.wait()?;
        let is_hit = matches!(work, Work::Hit);
        rows.fill(if is_hit { Part::Hits } else { Part::Misses }, &mut keys)?;
        let mut results = Buffer::zeroed(&bench.device, rows.count)?;
        let poison = |results: &mut _| {
            rows.fill(if is_hit { Part::Absent } else { Part::Values }, results)?;
            stream.synchronize()
        };
        let timing = bench.measure(runs, &mut results, poison, |results| {
            // The peer writes all ones for an absent key, which `get_async` passes over.
            if !is_hit {
                rows.fill(Part::Absent, results)?;
            }
            map.get_async(stream, keys.view(), results.output(), None)
        })?;
        rows.check(if is_hit { Part::Answers } else { Part::Absent }, &results)?;
        timing
    };
    let table = map.bytes() as f64 / rows.count as f64;
    Ok(timing.noting(format!("{table:.1} bytes per entry, and {scratch_per_key} of scratch")))
}
