//! Statistics by key for a CSV file, from `interwarp::group_by`.

mod column;
mod decimal;
mod records;
mod rows;
mod summary;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use interwarp::Device;

use crate::rows::Rows;
use crate::summary::Summary;

/// Prints, as CSV, the count, sum, sum of squares, minimum and maximum for each key.
#[derive(Parser)]
#[command(
    name = "group_by",
    after_help = "COL is a header name or a number from 1. @N is always column N.\n\n\
                  Limits: 2^32 distinct keys, rows of up to 1 MiB, and values that are zero or \
                  from 1e-100 to 1e100 in size. Each row takes 22 bytes of memory."
)]
struct Options {
    /// A CSV file
    file: PathBuf,
    /// The column to group by, which holds any text
    #[arg(long, value_name = "COL")]
    key: String,
    /// The column to sum, which holds decimal numbers
    #[arg(long, value_name = "COL")]
    value: String,
    /// The character between fields, or `tab`
    #[arg(long, value_name = "C", default_value = ",", value_parser = delimiter)]
    delimiter: u8,
    /// The first row is data
    #[arg(long)]
    no_header: bool,
}

fn delimiter(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => bail!("give `tab`, or one ASCII character that is no quote or line break"),
    }
}

fn main() -> ExitCode {
    let options = Options::parse();
    let name = options.file.display();
    let file = File::open(&options.file).with_context(|| format!("cannot open {name}"));
    let outcome = file.and_then(|file| {
        let bar = progress("reading {wide_bar} {bytes}/{total_bytes}", file.metadata()?.len());
        run(&options, bar.wrap_read(file), io::stdout().lock())
    });
    match outcome {
        Err(error) if !is_closed_pipe(&error) => {
            note(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(options: &Options, input: impl Read, output: impl Write) -> Result<()> {
    let rows = Rows::read(input, options).with_context(|| options.file.display().to_string())?;

    let device = Device::open_or_simulate(|why| note(format_args!("using the simulator: {why}")))?;
    note(format_args!("device: {device}"));
    let bar = progress("{spinner} grouping {human_len} rows, {elapsed}", rows.keys.len() as u64);
    bar.enable_steady_tick(Duration::from_millis(100));
    let summaries = summary::by_key(&device, rows)?;
    drop(bar);

    let mut rounded = summaries.iter().filter(|summary| summary.rounded);
    if let Some(first) = rounded.next() {
        let (key, keys) = (records::shown(&first.key), 1 + rounded.count());
        note(format_args!("note: sums of over 17 digits are rounded: {keys} key(s), first {key}"));
    }
    print(&summaries, output).context("cannot write the result")
}

fn print(summaries: &[Summary], output: impl Write) -> io::Result<()> {
    let mut output = csv::Writer::from_writer(output);
    let mut write = |row: [&str; 6]| {
        output.write_record(row).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => unreachable!("rows of equal length cannot cause {other:?}"),
        })
    };
    write(["key", "count", "sum", "sum_sq", "min", "max"])?;
    for summary in summaries {
        let [sum, sum_sq, min, max] = summary.figures();
        write([&summary.key, &summary.count().to_string(), &sum, &sum_sq, &min, &max])?;
    }
    output.flush()
}

/// A bar that shows only on a terminal, and goes when it is dropped.
fn progress(template: &str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Unlike `eprintln!`, this does not panic on a closed pipe.
fn note(message: std::fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{message}");
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe)
}
