//! `cargo xtask bench-table`: writes the figures of docs/results into the manual and the README.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::charts;
use crate::workspace::Workspace;

const SWEEPS: [&str; 3] = ["sweep-map", "sweep-group", "sweep-join"];
const START: &str = "<!-- cargo xtask bench-table -->\n";
const END: &str = "<!-- end of the generated tables -->";
/// In a table of the README, this starts a comment that names the cases whose ratios fill its cell.
const RATIOS: &str = " <!-- ratio: ";

#[derive(clap::Args)]
pub struct Options {
    /// Write nothing, and fail if a page is stale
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
struct Record {
    case: String,
    ours_ms: f64,
    peer_ms: f64,
    ours_bytes: u64,
    peer_bytes: u64,
    bar: Option<f64>,
    ours: String,
    peer: String,
    difference: String,
}

impl Record {
    fn ratio(&self) -> f64 {
        self.peer_ms / self.ours_ms
    }
}

pub fn run(options: Options) -> Result<()> {
    let root = Workspace::load()?.root;
    let docs = root.join("docs");
    let rows: Vec<Record> = read(&docs.join("results/bench.jsonl"))?;
    let tables = tables(&rows, &read(&docs.join("results/bench-nvvm.jsonl"))?)?;
    let page = fs::read_to_string(docs.join("benchmarks.md"))?;
    let (before, rest) = page.split_once(START).context("the page lacks the start marker")?;
    let (_, after) = rest.split_once(END).context("the page lacks the end marker")?;
    let ratios = Vec::from_iter(rows.iter().map(|row| (&*row.case, row.ratio())));
    let mut files = vec![
        ("README.md".to_owned(), headlines(&fs::read_to_string(root.join("README.md"))?, &ratios)?),
        ("docs/benchmarks.md".to_owned(), [before, START, &tables, END, after].concat()),
        ("docs/results/bench.svg".to_owned(), charts::ratios(&ratios)?),
    ];
    for sweep in SWEEPS {
        let points = read(&docs.join(format!("results/{sweep}.jsonl")))?;
        files.push((format!("docs/results/{sweep}.svg"), charts::sweeps(&points)?));
    }
    for (name, text) in files {
        if !fs::read_to_string(root.join(&name)).is_ok_and(|old| old == text) {
            ensure!(!options.check, "{name} is stale; run `cargo xtask bench-table`");
            fs::write(root.join(name), text)?;
        }
    }
    Ok(())
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let text = fs::read_to_string(path).with_context(cannot_read)?;
    text.lines().map(|line| serde_json::from_str(line).with_context(cannot_read)).collect()
}

/// The table of times, and that of memory and settings.
fn tables(rows: &[Record], nvvm: &[Record]) -> Result<String> {
    let mut text = "| Case | Ours, ms | Peer, ms | Ratio | Bar | Ratio with NVVM | How the sides still differ |\n".to_owned();
    text += "|---|--:|--:|--:|--:|--:|---|\n";
    for row @ Record { case, ours_ms, peer_ms, bar, difference, .. } in rows {
        let other = nvvm.iter().find(|row| row.case == *case);
        let other = other.map_or("not run".to_owned(), |row| format!("{:.3}", row.ratio()));
        let (ratio, bar) = (row.ratio(), bar.map_or("none".to_owned(), |bar| format!("{bar:.2}")));
        writeln!(
            text,
            "| `{case}` | {ours_ms:.4} | {peer_ms:.4} | **{ratio:.3}** | {bar} | {other} | {difference} |"
        )?;
    }
    text += "\n| Case | Our memory | The peer's | Ours | The peer's fastest configuration |\n";
    text += "|---|--:|--:|---|---|\n";
    for Record { case, ours_bytes, peer_bytes, ours, peer, .. } in rows {
        let (ours_size, peer_size) = (size(*ours_bytes), size(*peer_bytes));
        writeln!(text, "| `{case}` | {ours_size} | {peer_size} | {ours} | {peer} |")?;
    }
    Ok(text)
}

/// So many bytes, in the largest unit of which there are at least ten.
fn size(bytes: u64) -> String {
    match bytes {
        ..10_000 => format!("{bytes} B"),
        10_000..10_000_000 => format!("{:.0} KB", bytes as f64 / 1e3),
        _ => format!("{:.0} MB", bytes as f64 / 1e6),
    }
}

/// Rewrites each cell of `page` that ends in a [`RATIOS`] comment, with the range of those ratios.
fn headlines(page: &str, ratios: &[(&str, f64)]) -> Result<String> {
    let mut pieces = page.split(RATIOS);
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (cases, _) = piece.split_once(" -->").context("a ratio's comment has no end")?;
        let (mut least, mut most) = (f64::INFINITY, 0.0f64);
        for case in cases.split(' ') {
            let found = ratios.iter().find(|(name, _)| *name == case);
            let (_, ratio) = found.with_context(|| format!("the results lack {case}"))?;
            (least, most) = (least.min(*ratio), most.max(*ratio));
        }
        // Near 1, a tenth would hide which side is faster.
        let [least, most] =
            [least, most].map(|ratio| format!("{ratio:.*}", if ratio < 1.5 { 2 } else { 1 }));
        let range = if least == most { least } else { format!("{least} to {most}") };
        text.truncate(text.rfind('|').context("a ratio's comment is not in a table")?);
        write!(text, "| {range}{RATIOS}{piece}")?;
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::headlines;

    #[test]
    fn a_headline_gets_the_range_of_its_cases() {
        let ratios = [("a", 2.649), ("b", 0.984), ("c", 2.61)];
        let stale = "| x | 9 <!-- ratio: a b --> | y |\n| z | <!-- ratio: a c --> |\n";
        let fresh =
            "| x | 0.98 to 2.6 <!-- ratio: a b --> | y |\n| z | 2.6 <!-- ratio: a c --> |\n";
        assert_eq!(headlines(stale, &ratios).unwrap(), fresh);
        assert_eq!(headlines(fresh, &ratios).unwrap(), fresh);
    }

    #[test]
    fn a_headline_of_an_unknown_case_is_an_error() {
        let error = headlines("| 1 <!-- ratio: gone --> |", &[]).unwrap_err();
        assert_eq!(error.to_string(), "the results lack gone");
    }
}
