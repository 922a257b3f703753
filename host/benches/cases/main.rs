//! Times interwarp and its CUDA C++ peers in one run. docs/benchmarks.md gives the method.

mod algorithms;
mod copy;
mod first;
mod group;
mod growth;
mod join;
mod keys;
mod map;
mod measure;
mod neighbours;
mod queue;
mod reduce;
mod scheduler;
mod sketch;
mod strings;
mod sync;

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use interwarp::Device;
use serde_json::{Value, json};

use crate::measure::{Bench, Case, Peer, Timing};

#[derive(Parser)]
struct Options {
    /// Run only the cases whose names start with one of these
    cases: Vec<String>,
    /// The folder into which peers/build.sh has built the peers; without it they do not run
    #[arg(long, value_name = "DIR")]
    peers: Option<PathBuf>,
    /// Write one JSON line for each case
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Sweep the sizes and keys of `map.*` instead, and write one JSON line for each point
    #[arg(long, value_name = "FILE")]
    sweep_map: Option<PathBuf>,
    /// Sweep the sizes, groups and keys of `group.sum.*` instead, and write one JSON line for each point
    #[arg(long, value_name = "FILE")]
    sweep_group: Option<PathBuf>,
    /// Sweep the sizes, repeats and keys of `join.*` instead, and write one JSON line for each point
    #[arg(long, value_name = "FILE")]
    sweep_join: Option<PathBuf>,
    /// Time each plain call on 10^8 and 10^9 rows instead, and write one JSON line for each call
    #[arg(long, value_name = "FILE")]
    growth: Option<PathBuf>,
    /// Time the first call of each operation instead, with nothing in the driver's cache
    #[arg(long)]
    first_calls: bool,
    /// Passed by `--first-calls`
    #[arg(long, hide = true)]
    first_call: Option<usize>,
    /// Run the sm_75 code on a newer card
    #[arg(long)]
    baseline: bool,
    /// Only name the GPU, or fail if there is none
    #[arg(long)]
    probe: bool,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let cases = [
        group::calls::CASES,
        map::calls::CASES,
        algorithms::CASES,
        neighbours::CASES,
        join::CASES,
        keys::CASES,
        sketch::CASES,
        copy::CASES,
        map::CASES,
        queue::CASES,
        reduce::CASES,
        sync::CASES,
        group::CASES,
        scheduler::CASES,
    ]
    .concat();
    let names = |prefix: &String, case: &Case| case.name.starts_with(prefix.as_str());
    for prefix in &options.cases {
        ensure!(cases.iter().any(|case| names(prefix, case)), "no case starts with {prefix}");
    }
    let device = Device::open(0).context("the benchmark needs a GPU")?;
    if let Some(index) = options.first_call {
        return first::one(&device, index);
    } else if options.first_calls {
        return first::all();
    }
    let bench = Bench::new(if options.baseline { device.baseline() } else { device })?;
    println!("{}", bench.device);
    if options.probe {
        return Ok(());
    }
    let create = |path: &PathBuf| {
        File::create(path).with_context(|| format!("cannot write {}", path.display()))
    };
    if let Some(path) = &options.sweep_map {
        return map::sweep(&bench, options.peers.as_deref(), create(path)?);
    }
    if let Some(path) = &options.sweep_group {
        return group::sweep(&bench, options.peers.as_deref(), create(path)?);
    }
    if let Some(path) = &options.sweep_join {
        return join::sweep(&bench, create(path)?);
    }
    if let Some(path) = &options.growth {
        return growth::all(&bench, create(path)?);
    }
    let mut json = options.json.as_ref().map(create).transpose()?;

    let chosen = |case: &&Case| {
        options.cases.is_empty() || options.cases.iter().any(|prefix| names(prefix, case))
    };
    for &Case { name, peer, ours, bar, difference } in cases.iter().filter(chosen) {
        // A case that has input says so again, once it has made that.
        bench.input_is_ready();
        let Timing { ms, bytes, note } = ours(&bench).context(name)?;
        // The peer needs the memory that our side has left cached.
        bench.device.memory().release()?;
        let peer = match (peer, &options.peers) {
            (Peer::Program(program), Some(folder)) => run_peer(&folder.join(program), name)?,
            (Peer::Program(_), None) => Value::Null,
            (Peer::Here(peer), _) => {
                let Timing { ms, note, .. } = peer(&bench)?;
                json!({ "peer_ms": ms, "peer": note, "peer_bytes": 0 })
            }
        };
        let against = peer["peer_ms"].as_f64().map(|peer_ms| {
            let ratio = peer_ms / ms;
            let verdict = match bar {
                Some(bar) if ratio < bar => format!("BELOW {bar:.2}"),
                Some(bar) => format!("meets {bar:.2}"),
                None => "has no bar".to_owned(),
            };
            format!("  peer {peer_ms:8.4} ms  ratio {ratio:.3} {verdict}")
        });
        println!("{name:<30}{ms:8.4} ms{}  {note}", against.unwrap_or_default());
        if let Some(file) = &mut json {
            let line = json!({
                "case": name, "ours_ms": ms, "peer_ms": peer["peer_ms"], "peer": peer["peer"],
                "ours_bytes": bytes, "peer_bytes": peer["peer_bytes"], "bar": bar, "ours": note,
                "difference": difference, "gpu": bench.device.name(), "device": bench.device.to_string(),
            });
            writeln!(file, "{line}")?;
        }
    }
    Ok(())
}

fn run_peer(program: &Path, case: &str) -> Result<Value> {
    let output = Command::new(program).arg(case).stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {}", program.display()))?;
    ensure!(output.status.success(), "the peer of {case} failed");
    Ok(serde_json::from_slice(&output.stdout)?)
}
