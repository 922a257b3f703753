//! Builds and lookups at half load, over all sizes and layouts of keys. Keys and values both have
//! 4 bytes, or both have 8.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use interwarp_workloads::map::rows::Pattern;
use serde_json::{Value, json};

use super::bulk::{Work, time};
use super::input::MapInput;
use crate::measure::Bench;

struct Point {
    series: String,
    work: Work,
    pattern: Pattern,
    rows: usize,
    bytes: usize,
}

fn points() -> Vec<Point> {
    let decades = || (3..=9).map(|power| 10usize.pow(power));
    let doubling = (0..10).map(|power| 1_000_000 << power);
    let all_sizes = Vec::from_iter(decades().take(3).chain(doubling).chain(decades().next_back()));
    let calls = [("build", Work::Build), ("lookup", Work::Hit)];
    let mut points = Vec::new();
    for (bytes, (call, work)) in
        [4, 8].into_iter().flat_map(|bytes| calls.map(|call| (bytes, call)))
    {
        for (keys, pattern) in [
            ("scattered", Pattern::Scattered),
            ("sorted", Pattern::Sorted),
            ("strided", Pattern::Strided),
            ("all equal", Pattern::Equal),
            ("Zipf", Pattern::Zipf),
        ] {
            let sizes = match pattern {
                Pattern::Sorted | Pattern::Strided => decades().collect(),
                _ => all_sizes.clone(),
            };
            // A billion 8-byte entries and their sorting do not fit 80 GB.
            points.extend(sizes.into_iter().filter(|rows| rows * bytes < 5_000_000_000).map(
                |rows| {
                    let series = format!("{call}, {keys}, {bytes} bytes");
                    Point { series, work, pattern, rows, bytes }
                },
            ));
        }
    }
    points
}

/// Writes a JSON line for each point. `peers` is the folder of the peers' programs.
pub fn sweep(bench: &Bench, peers: Option<&Path>, mut output: impl Write) -> Result<()> {
    let points = points();
    let mut peer_ms = vec![Value::Null; points.len()];
    if let Some(program) = peers.map(|folder| folder.join("peer-map_bulk")) {
        let names = points.iter().map(|Point { work, pattern, rows, bytes, .. }| {
            format!("{}/{}/{rows}/{bytes}", *work as u32, *pattern as u32)
        });
        let run = Command::new(&program).args(names).output();
        let run = run.with_context(|| format!("cannot run {}", program.display()))?;
        ensure!(run.status.success(), "the peer failed: {}", String::from_utf8_lossy(&run.stderr));
        let lines = serde_json::Deserializer::from_slice(&run.stdout).into_iter::<Value>();
        peer_ms = lines.map(|line| Ok(line?["peer_ms"].take())).collect::<Result<_>>()?;
    }
    for (Point { series, work, pattern, rows: count, bytes }, peer_ms) in
        points.into_iter().zip(peer_ms)
    {
        let (rows, time) = (
            MapInput { bench, pattern, count },
            if bytes == 4 { time::<u32> } else { time::<u64> },
        );
        let ours_ms = time(work, rows, 50).with_context(|| format!("{series}: {count}"))?.ms;
        let line = json!({ "series": series, "x": count, "ours_ms": ours_ms, "peer_ms": peer_ms, "items": count });
        writeln!(output, "{line}")?;
    }
    Ok(())
}
