//! Runs the queue, the hash map and the block vote, and checks each against the CPU.

use std::collections::HashMap as CpuMap;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use interwarp::{Buffer, Device, Grid, HashMap, LaunchOptions, Queue, Stream};
use interwarp_tour::{all_zero, churn};

fn main() -> ExitCode {
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match tour() {
        Err(error) if !error.downcast_ref().is_some_and(is_closed_pipe) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn tour() -> Result<()> {
    let mut notice = String::new();
    let device = Device::open_or_simulate(|why| {
        notice = format!("No GPU, so this runs on the simulator at a small size ({why}).\n");
    })?;
    say(&format!("{notice}Device: {device}"))?;
    let stream = Stream::new(&device)?;
    queue(&device, &stream)?;
    map(&device, &stream)?;
    vote(&device, &stream)?;
    say("All results match the CPU reference.")
}

/// Unlike `println!`, this does not panic when the write fails.
fn say(line: &str) -> Result<()> {
    writeln!(io::stdout(), "{line}").context("cannot write the result")
}

fn scatter(n: u64) -> u64 {
    (n ^ n >> 7).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

fn report(job: &str, work: usize, unit: &str, time: Duration, grid: Option<Grid>) -> Result<()> {
    let rate = work as f64 / time.as_secs_f64() / 1e6;
    let grid = grid.map(|grid| format!(", on {grid} from occupancy")).unwrap_or_default();
    say(&format!("{job:<11}{work:>10} {unit:<11}{time:>10.2?}{rate:>11.1} million/s{grid}"))
}

/// Every resident thread swaps its item for one from the queue, over and over.
fn queue(device: &Device, stream: &Stream) -> Result<()> {
    let rounds = if device.is_simulated() { 20 } else { 256 };
    let grid = device.grid_for(LaunchOptions::new(), churn)?;
    let threads = grid.threads();
    let items: Vec<u32> = (0..2 * threads as u32).collect();
    let mut held = Buffer::from_slice(device, &items[..threads])?;
    let mut queue = Queue::with_capacity(device, 3 * threads)?;
    queue.push(&items[threads..])?;
    let mut stalls = Buffer::zeroed(device, 1)?;

    let args = (queue.view(), held.output(), rounds, stalls.atomic_view());
    let (_, time) = stream.time(|| stream.launch(churn, args))?;

    ensure!(stalls.to_vec()? == [0], "the queue was wrongly full or empty");
    let mut left = [held.to_vec()?, queue.pop(usize::MAX)?].concat();
    left.sort_unstable();
    ensure!(left == items, "the queue lost or doubled an item");
    report("queue", 2 * threads * rounds as usize, "operations", time, Some(grid))
}

/// Inserts keys, a quarter of them repeats, then looks up present and absent ones.
fn map(device: &Device, stream: &Stream) -> Result<()> {
    let rows: u64 = if device.is_simulated() { 20_000 } else { 1 << 22 };
    let keys: Vec<u64> = (0..rows).map(|row| scatter(row % (rows / 4 * 3))).collect();
    let values: Vec<u32> = keys.iter().map(|&key| (key >> 40) as u32).collect();
    let queries: Vec<u64> = (0..rows).rev().map(scatter).collect();
    let expected: CpuMap<_, _> = keys.iter().copied().zip(values.iter().copied()).collect();

    let mut map = HashMap::with_capacity(device, keys.len())?;
    let (keys, values) = (Buffer::from_slice(device, &keys)?, Buffer::from_slice(device, &values)?);
    // A first call compiles the kernels for its size, which is not what to time.
    map.insert_async(stream, keys.view(), values.view(), None)?.wait()?;
    map.clear()?;
    let (inserted, time) =
        stream.time(|| map.insert_async(stream, keys.view(), values.view(), None))?;
    ensure!(inserted.wait()?.new_keys() == expected.len(), "the map has a wrong number of keys");
    report("map insert", keys.len(), "rows", time, None)?;

    // No value is all ones, so that marks a key as absent.
    let asked = Buffer::from_slice(device, &queries)?;
    let mut answers = Buffer::zeroed(device, queries.len())?;
    map.get_async(stream, asked.view(), answers.output(), None)?.wait()?;
    answers.fill(u32::MAX)?;
    let (_, time) = stream.time(|| map.get_async(stream, asked.view(), answers.output(), None))?;
    let wanted = queries.iter().map(|key| expected.get(key).copied().unwrap_or(u32::MAX));
    ensure!(wanted.eq(answers.to_vec()?), "a lookup gave a wrong value");
    report("map get", queries.len(), "keys", time, None)
}

/// Each block flags the runs in which all its threads got zero.
fn vote(device: &Device, stream: &Stream) -> Result<()> {
    let len: u64 = if device.is_simulated() { 50_001 } else { 50_000_001 };
    let grid = device.grid_for(LaunchOptions::new(), all_zero)?;
    let run = grid.block_shape()[0] as usize;
    let values: Vec<i32> = (0..len).map(|n| i32::from(scatter(n) >> 55 == 0)).collect();
    let on_device = Buffer::from_slice(device, &values)?;
    let mut flags = Buffer::zeroed(device, values.len().div_ceil(run))?;

    let (_, time) =
        stream.time(|| stream.launch(all_zero, (on_device.view(), flags.atomic_view())))?;

    let wanted = values.chunks(run).map(|run| u32::from(run.iter().all(|&value| value == 0)));
    ensure!(wanted.eq(flags.to_vec()?), "a block voted wrongly");
    report("block vote", values.len(), "votes", time, Some(grid))
}
