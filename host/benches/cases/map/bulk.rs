//! `map.*`: the host's bulk calls.

use anyhow::Result;
use interwarp::HashMap;
use interwarp::gpu::Pod;
use interwarp_workloads::map::rows::{Part, Pattern};

use super::ROWS;
use super::rows::Rows;
use crate::measure::{Bench, RUNS, Timing};

#[derive(Clone, Copy)]
pub enum Work {
    Build,
    Hit,
    Miss,
}

pub fn case<W: Pod>(bench: &Bench, work: Work, load_percent: usize) -> Result<Timing> {
    let rows = Rows { device: &bench.device, pattern: Pattern::Scattered, count: ROWS };
    time::<W>(bench, work, rows, load_percent)
}

pub fn time<W: Pod>(
    bench: &Bench,
    work: Work,
    rows: Rows<'_>,
    load_percent: usize,
) -> Result<Timing> {
    let (stream, scratch) = (&bench.stream, bench.device.scratch());
    let runs = if rows.count < 10_000_000 { 31 } else { RUNS };
    let mut map = HashMap::<W, W>::with_slots(&bench.device, rows.count * 100 / load_percent)?;
    let (mut keys, mut values) = (rows.make(Part::Keys)?, rows.make(Part::Values)?);
    // As much as a call that waits may take.
    let columns = if matches!(work, Work::Build) { 2 } else { 1 };
    scratch.release();
    scratch.reserve(rows.count * size_of::<W>() * columns * 5 / 2)?;
    let insert =
        |map: &mut HashMap<W, W>| map.insert_async(stream, keys.view(), values.view(), None);
    let ms = if let Work::Build = work {
        let ms = bench.median(runs, &mut map, HashMap::clear, insert)?;
        drop((keys, values));
        rows.check_map(stream, &map)?;
        ms
    } else {
        insert(&mut map)?.wait()?;
        let is_hit = matches!(work, Work::Hit);
        rows.fill(if is_hit { Part::Hits } else { Part::Misses }, &mut keys)?;
        let ms = bench.median(
            runs,
            &mut values,
            |values| rows.fill(Part::Absent, values),
            |values| map.get_async(stream, keys.view(), values.output(), None),
        )?;
        rows.check(if is_hit { Part::Answers } else { Part::Absent }, &values)?;
        ms
    };
    let [table, spare] =
        [map.bytes(), scratch.bytes()].map(|bytes| bytes as f64 / rows.count as f64);
    scratch.release();
    Ok(Timing { ms, note: format!("{table:.1} bytes per entry, and {spare:.0} of scratch") })
}
