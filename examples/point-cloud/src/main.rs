//! Thins a point cloud out and counts each point's neighbours: `point-cloud FILE --radius R`.

mod check;
mod cloud;
mod xyz;

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{ArgGroup, Parser};
use interwarp::Device;

use crate::cloud::Position;

/// Thins a point cloud out to one point for each voxel, counts each point's neighbours, or does
/// both in that order. It prints the points as CSV.
#[derive(Parser)]
#[command(version, group = ArgGroup::new("work").required(true).multiple(true))]
struct Options {
    /// A text file with x, y and z on each line, or - for standard input
    file: PathBuf,
    /// Replace the points in each cube of this edge with their centroid
    #[arg(long, value_name = "EDGE", group = "work", value_parser = length)]
    voxel: Option<f64>,
    /// Count the other points that lie at most this far from each
    #[arg(long, group = "work", value_parser = length)]
    radius: Option<f64>,
    /// Do the work on the CPU too, and fail if the results differ
    #[arg(long)]
    check: bool,
}

/// The kernels square a length as an `f32`.
fn length(text: &str) -> Result<f64> {
    let length = text.parse()?;
    ensure!((1e-15..=1e15).contains(&length), "it must be from 1e-15 to 1e15");
    Ok(length)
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
    let name = options.file.display().to_string();
    let file: Box<dyn Read> = match name.as_str() {
        "-" => Box::new(io::stdin()),
        _ => Box::new(File::open(&options.file).with_context(|| format!("cannot open {name}"))?),
    };
    let device = Device::open_or_simulate(|why| note(&format!("using the simulator: {why}")))?;
    note(&format!("device: {device}"));
    let mut positions = xyz::read(file, cloud::most_points(&device)).context(name)?;

    if let Some(edge) = options.voxel.filter(|_| !positions.is_empty()) {
        let lattice = cloud::lattice(&positions, edge, "--voxel")?;
        let centroids = cloud::downsample(&device, &positions, lattice)?;
        if options.check {
            check::centroids(&positions, lattice, &centroids)?;
        }
        positions = centroids;
    }
    let mut counts = options.radius.map(|_| Vec::new());
    if let Some(radius) = options.radius.filter(|_| !positions.is_empty()) {
        let lattice = cloud::lattice(&positions, radius, "--radius")?;
        let counts = counts.insert(cloud::neighbours(&device, &positions, lattice)?);
        if options.check {
            check::counts(&positions, lattice, counts)?;
        }
    }
    if options.check {
        note("the CPU agrees");
    }
    match print(&positions, counts.as_deref()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the result"),
    }
}

fn print(positions: &[Position], counts: Option<&[u32]>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    writeln!(out, "x,y,z{}", if counts.is_some() { ",neighbours" } else { "" })?;
    for (row, [x, y, z]) in positions.iter().enumerate() {
        match counts {
            Some(counts) => writeln!(out, "{x},{y},{z},{}", counts[row])?,
            None => writeln!(out, "{x},{y},{z}")?,
        }
    }
    out.flush()
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic on a closed pipe.
fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
