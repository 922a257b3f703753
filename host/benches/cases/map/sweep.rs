//! Builds and lookups of 4-byte keys and values at half load, over all sizes and layouts of keys.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use interwarp_workloads::map::rows::Pattern;
use serde_json::{Value, json};

use super::bulk::{Work, time};
use super::input::MapInput;
use crate::measure::Bench;

fn points() -> Vec<(String, Work, Pattern, usize)> {
    let decades = || (3..=9).map(|power| 10usize.pow(power));
    let doubling = (0..10).map(|power| 1_000_000 << power);
    let all_sizes = Vec::from_iter(decades().take(3).chain(doubling).chain(decades().next_back()));
    let mut points = Vec::new();
    for (call, work) in [("build", Work::Build), ("lookup", Work::Hit)] {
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
            points.extend(
                sizes.into_iter().map(|rows| (format!("{call}, {keys}"), work, pattern, rows)),
            );
        }
    }
    points
}

/// Writes a JSON line for each point. `peers` is the folder of the peers' programs.
pub fn sweep(bench: &Bench, peers: Option<&Path>, mut output: impl Write) -> Result<()> {
    let points = points();
    let mut peer_ms = vec![Value::Null; points.len()];
    if let Some(program) = peers.map(|folder| folder.join("peer-map_bulk")) {
        let names = points
            .iter()
            .map(|&(_, work, pattern, rows)| format!("{}/{}/{rows}", work as u32, pattern as u32));
        let run = Command::new(&program).args(names).output();
        let run = run.with_context(|| format!("cannot run {}", program.display()))?;
        ensure!(run.status.success(), "the peer failed: {}", String::from_utf8_lossy(&run.stderr));
        let lines = serde_json::Deserializer::from_slice(&run.stdout).into_iter::<Value>();
        peer_ms = lines.map(|line| Ok(line?["peer_ms"].take())).collect::<Result<_>>()?;
    }
    for ((series, work, pattern, count), peer_ms) in points.into_iter().zip(peer_ms) {
        let rows = MapInput { bench, pattern, count };
        let ours_ms = time::<u32>(work, rows, 50).with_context(|| format!("{series}: {count}"))?.ms;
        let line = json!({ "series": series, "x": count, "ours_ms": ours_ms, "peer_ms": peer_ms, "items": count });
        writeln!(output, "{line}")?;
    }
    Ok(())
}
