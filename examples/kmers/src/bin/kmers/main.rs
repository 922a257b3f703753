//! Counts the k-mers of a FASTA file: `kmers FILE -k K`.

mod count;
mod fasta;

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use interwarp::Device;

use crate::count::Summary;

/// Counts the forward-strand k-mers of a FASTA file, and prints `total,distinct,max` as CSV.
///
/// Letter case is ignored. A window that holds a letter other than A, C, G or T
/// is skipped, and none spans two records. The file may hold 4,294,967,295
/// letters, or 50,000,000 where there is no GPU and the simulator does the work.
#[derive(Parser)]
#[command(version)]
struct Options {
    /// A FASTA file, plain or gzipped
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
    let unreadable = || format!("cannot read {}", options.file.display());
    let file = File::open(&options.file).with_context(unreadable)?;
    let device = Device::open_or_simulate(|why| note(&format!("using the CPU simulator: {why}")))?;
    let letters = fasta::read(file, count::max_letters(&device)).with_context(unreadable)?;
    let Summary { total, distinct, max } = count::count(&device, &letters, options.k.into())?;
    match writeln!(io::stdout(), "total,distinct,max\n{total},{distinct},{max}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the result"),
    }
}

/// Unlike `eprintln!`, it does not panic on a closed pipe.
fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
