//! Distances from one vertex of a graph, by a search on the scheduler.

mod adjacency;
mod dimacs;
mod edge_list;
mod edges;
mod fields;
mod header;
mod konect;
mod lines;
mod matrix_market;
mod networkx;
mod read;
mod search;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use interwarp::Device;

use crate::adjacency::Adjacency;
use crate::edges::{DISTANCE_LIMIT, Edges};

/// Prints, as CSV, the distance from a source to each vertex that it reaches.
#[derive(Parser)]
#[command(
    after_help = "Limits: fewer than 2^32 - 1 distinct vertices, numbered from 0 to 2^64 - 1;\n\
                        weights and distances below 2^53; and lines of up to 1 MiB. The graph\n\
                        must fit in memory, where the size of a vertex number costs nothing."
)]
struct Options {
    /// An edge list (`from to [weight]`), Matrix Market or DIMACS .gr file, or - for standard input
    file: PathBuf,
    /// The vertex to start from, in the file's numbering
    #[arg(long, value_name = "V")]
    source: u64,
    /// Follow each edge both ways
    #[arg(long)]
    undirected: bool,
    /// Add up the weights, which must be 0 or more, instead of counting edges
    #[arg(long)]
    weighted: bool,
    /// Add up the column, or the networkx attribute, of this name
    #[arg(long, value_name = "NAME")]
    weight: Option<String>,
}

fn main() -> ExitCode {
    let options = Options::parse();
    let outcome = open(&options.file).and_then(|file| run(&options, file, io::stdout()));
    match outcome {
        Err(error) if !is_closed_pipe(&error) => {
            note(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(options: &Options, input: impl Read, output: impl Write) -> Result<()> {
    let in_file = || options.file.display().to_string();
    let extension = options.file.extension().unwrap_or_default().to_string_lossy();
    let edges = Edges::new(options.weighted, options.weight.clone());
    let mut edges = read::graph(input, &extension, edges).with_context(in_file)?;
    edges.notes.iter().for_each(|text| note(format_args!("note: {text}")));
    let source = edges.source(options.source).with_context(in_file)?;
    let both_ways = options.undirected || edges.symmetric;
    let (numbers, pairs, weights) = edges.into_parts();
    let graph = Adjacency::new(numbers.len(), pairs, weights, both_ways);

    let device = Device::open_or_simulate(|why| note(format_args!("using the simulator: {why}")))?;
    note(format_args!("device: {device}"));
    let bar = progress("searching {spinner} {elapsed}", 0);
    bar.enable_steady_tick(Duration::from_millis(100));
    let distances = search::distances(&device, &graph, source)?;
    drop(bar);

    let mut reached: Vec<_> = numbers.into_iter().zip(distances).collect();
    reached.retain(|&(_, distance)| distance.is_finite());
    reached.sort_unstable_by_key(|&(vertex, _)| vertex);
    if let Some((vertex, _)) = reached.iter().find(|&&(_, distance)| distance >= DISTANCE_LIMIT) {
        bail!("the distance to vertex {vertex} is over the limit of 2^53 - 1");
    }
    print(&reached, output).context("cannot write the result")
}

fn print(reached: &[(u64, f64)], output: impl Write) -> io::Result<()> {
    let mut output = BufWriter::new(output);
    writeln!(output, "vertex,distance")?;
    for (vertex, distance) in reached {
        writeln!(output, "{vertex},{distance}")?;
    }
    output.flush()
}

/// Opens the file, or standard input for `-`. A progress bar shows until the reader is dropped.
fn open(path: &Path) -> Result<impl Read> {
    let file = match path.to_str() {
        Some("-") => io::stdin().as_fd().try_clone_to_owned().map(File::from),
        _ => File::open(path),
    };
    let file = file.with_context(|| format!("cannot open {}", path.display()))?;
    let size = file.metadata()?.len();
    let template = if size == 0 { "reading {bytes}" } else { "reading {wide_bar} {percent}%" };
    Ok(progress(template, size).wrap_read(file))
}

/// A bar that shows only on a terminal, and goes when it is dropped.
fn progress(template: &str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic on a closed pipe.
fn note(message: std::fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{message}");
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe)
}
