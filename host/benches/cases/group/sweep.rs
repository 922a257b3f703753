//! Sums by key over all sizes, numbers of groups and layouts of keys.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use interwarp::Measures;
use interwarp_workloads::group::Pattern;
use serde_json::{Value, json};

use super::ROWS;
use super::input::GroupInput;
use crate::measure::Bench;

struct Point {
    series: &'static str,
    x: usize,
    pattern: Pattern,
    rows: usize,
    groups: usize,
}

fn points() -> Vec<Point> {
    let doubling = (0..10).map(|power| 1_000_000 << power);
    let sizes = [1_000, 10_000, 100_000].into_iter().chain(doubling).chain([1_000_000_000]);
    let by_size = |series, pattern, groups: fn(usize) -> usize| {
        sizes.clone().map(move |rows| Point {
            series,
            x: rows,
            pattern,
            rows,
            groups: groups(rows),
        })
    };
    let by_groups = |series, pattern| {
        let counts = (0..27).map(|power| 1 << power).chain([ROWS]);
        counts.map(move |groups| Point { series, x: groups, pattern, rows: ROWS, groups })
    };
    let mut points = Vec::from_iter(by_size("rows, 1,000 groups", Pattern::Shuffled, |_| 1000));
    points.extend(by_size("rows, 4 for each group", Pattern::Shuffled, |rows| rows / 4));
    points.extend(by_size("rows, all equal", Pattern::Shuffled, |_| 1));
    points.extend(by_size("rows, Zipf", Pattern::Zipf, |rows| rows.min(1 << 20)));
    points.extend(by_groups("groups, shuffled", Pattern::Shuffled));
    points.extend(by_groups("groups, sorted", Pattern::Sorted));
    points.extend(by_groups("groups, strided", Pattern::Strided));
    points
}

/// Writes a JSON line for each point. `peers` is the folder of the peers' programs.
pub fn sweep(bench: &Bench, peers: Option<&Path>, mut output: impl Write) -> Result<()> {
    let points = points();
    let mut peer_ms = vec![Value::Null; points.len()];
    if let Some(program) = peers.map(|folder| folder.join("peer-group")) {
        let name =
            |point: &Point| format!("{}/{}/{}", point.pattern as u32, point.rows, point.groups);
        let run = Command::new(&program).args(points.iter().map(name)).output();
        let run = run.with_context(|| format!("cannot run {}", program.display()))?;
        ensure!(run.status.success(), "the peer failed: {}", String::from_utf8_lossy(&run.stderr));
        let lines = serde_json::Deserializer::from_slice(&run.stdout).into_iter::<Value>();
        peer_ms = lines.map(|line| Ok(line?["peer_ms"].take())).collect::<Result<_>>()?;
    }
    for (Point { series, x, pattern, rows, groups }, peer_ms) in points.into_iter().zip(peer_ms) {
        let ours_ms =
            time(bench, pattern, rows, groups).with_context(|| format!("{series}: {x}"))?;
        let line = json!({ "series": series, "x": x, "ours_ms": ours_ms, "peer_ms": peer_ms, "items": rows });
        writeln!(output, "{line}")?;
    }
    Ok(())
}

/// The milliseconds that the sums of one point take.
fn time(bench: &Bench, pattern: Pattern, rows: usize, groups: usize) -> Result<f64> {
    let input = GroupInput::new(&bench.device, pattern, rows, groups)?;
    bench.input_is_ready();
    bench.device.scratch().reserve(rows * 8 * 5 / 2)?;
    let (timing, table) = input.time_queued(bench, &input.values, Measures::SUM)?;
    input.check(&table.groups()?)?;
    Ok(timing.ms)
}
