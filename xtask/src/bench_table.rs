//! `cargo xtask bench-table`

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::charts;
use crate::workspace::Workspace;

const SWEEPS: [&str; 2] = ["sweep-map", "sweep-group"];
const START: &str = "<!-- cargo xtask bench-table -->\n";
const END: &str = "<!-- end of the generated tables -->";

#[derive(clap::Args)]
pub struct Options {
    /// Write nothing, and fail if the page is stale
    #[arg(long)]
    check: bool,
}

impl Options {
    pub fn checking() -> Self {
        Self { check: true }
    }
}

/// One line of the benchmark's `--json` file.
#[derive(Deserialize)]
struct Row {
    case: String,
    ours_ms: f64,
    peer_ms: f64,
    bar: f64,
    ours: String,
    peer: String,
}

pub fn run(options: Options) -> Result<()> {
    let docs = Workspace::load()?.root.join("docs");
    let rows: Vec<Row> = read(&docs.join("results/bench.jsonl"))?;
    let tables = tables(&rows, &read(&docs.join("results/bench-nvvm.jsonl"))?)?;
    let page = fs::read_to_string(docs.join("benchmarks.md"))?;
    let (before, rest) = page.split_once(START).context("the page lacks the start marker")?;
    let (_, after) = rest.split_once(END).context("the page lacks the end marker")?;
    let ratios = Vec::from_iter(rows.iter().map(|row| (&*row.case, row.peer_ms / row.ours_ms)));
    let mut files = vec![
        ("benchmarks.md".to_owned(), [before, START, &tables, END, after].concat()),
        ("results/bench.svg".to_owned(), charts::ratios(&ratios)?),
    ];
    for sweep in SWEEPS {
        let points = read(&docs.join(format!("results/{sweep}.jsonl")))?;
        files.push((format!("results/{sweep}.svg"), charts::sweeps(&points)?));
    }
    for (name, text) in files {
        if !fs::read_to_string(docs.join(&name)).is_ok_and(|old| old == text) {
            ensure!(!options.check, "docs/{name} is stale; run `cargo xtask bench-table`");
            fs::write(docs.join(name), text)?;
        }
    }
    Ok(())
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let text = fs::read_to_string(path).with_context(cannot_read)?;
    text.lines().map(|line| serde_json::from_str(line).with_context(cannot_read)).collect()
}

fn tables(rows: &[Row], nvvm: &[Row]) -> Result<String> {
    let mut text =
        "| Case | Ours, ms | Peer, ms | Ratio | Bar | Ours from NVVM, ms | Its ratio |\n"
            .to_owned();
    text += "|---|--:|--:|--:|--:|--:|--:|\n";
    for Row { case, ours_ms, peer_ms, bar, .. } in rows {
        let other = nvvm.iter().find(|row| row.case == *case);
        let other = other.with_context(|| format!("the NVVM run lacks {case}"))?;
        let (ratio, other_ms, other_ratio) =
            (peer_ms / ours_ms, other.ours_ms, other.peer_ms / other.ours_ms);
        let bar = if *bar > 0.0 { format!("{bar:.2}") } else { "none".to_owned() };
        writeln!(
            text,
            "| `{case}` | {ours_ms:.4} | {peer_ms:.4} | **{ratio:.3}** | {bar} | {other_ms:.4} | {other_ratio:.3} |"
        )?;
    }
    text += "\n| Case | Ours | The peer's fastest configuration |\n|---|---|---|\n";
    for Row { case, ours, peer, .. } in rows {
        writeln!(text, "| `{case}` | {ours} | {peer} |")?;
    }
    Ok(text)
}
