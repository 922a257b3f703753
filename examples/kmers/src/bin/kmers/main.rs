//! Counts the k-mers of a FASTA file: `kmers FILE -k K`.

mod count;
mod fasta;
mod gzip;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use interwarp::Device;

use crate::count::Summary;
use crate::fasta::Sequences;

/// Counts the forward-strand k-mers of a FASTA file, and prints `total,distinct,max` as CSV.
#[derive(Parser)]
#[command(
    version,
    after_help = "Letter case is ignored. A window that holds a letter other than A, C, G or T\n\
                  is skipped, and none spans two records.\n\n\
                  Limits: 4,294,967,295 letters on a GPU, and 50,000,000 on the simulator.\n\
                  The device needs up to 37 bytes a letter."
)]
struct Options {
    /// A FASTA file, plain or gzipped, or - for standard input
    file: PathBuf,
    /// The length of a k-mer, from 1 to 32
    #[arg(short, value_parser = clap::value_parser!(u8).range(1..=32))]
    k: u8,
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    let file = open(&options.file)?;
    let device = Device::open_or_simulate(|why| note(&format!("using the simulator: {why}")))?;
    note(&format!("device: {device}"));
    let Sequences { letters, others } = fasta::read(file, count::max_letters(&device))
        .with_context(|| options.file.display().to_string())?;
    if others > 0 {
        note(&format!("note: {others} letter(s) are not A, C, G or T; their windows are skipped"));
    }

    let bar =
        progress("{spinner} counting in {human_len} letters, {elapsed}", letters.len() as u64);
    bar.enable_steady_tick(Duration::from_millis(100));
    let Summary { total, distinct, max } = count::count(&device, &letters, options.k.into())?;
    drop(bar);
    match writeln!(io::stdout(), "total,distinct,max\n{total},{distinct},{max}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the result"),
    }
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
fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
