//! The first call of each operation, in a new process whose driver has no cache of compiled kernels.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use interwarp::{Aggregator, Buffer, Device, HashMap, Measures, Queue, group_by};
use interwarp_workloads::scatter::scatter64;

/// Enough for every call to take the path of large batches.
const ROWS: usize = 20_000_000;

/// So many keys on the device, of which so many are distinct.
fn keys(device: &Device, rows: usize, distinct: usize) -> Result<Buffer<u64>> {
    let key = |row| scatter64((row % distinct) as u64);
    Ok(Buffer::from_slice(device, &Vec::from_iter((0..rows).map(key)))?)
}

fn timed<T>(call: impl FnOnce() -> interwarp::Result<T>) -> Result<f64> {
    let start = Instant::now();
    Ok(call().map(|_| start.elapsed().as_secs_f64())?)
}

fn grouping(device: &Device, rows: usize, groups: usize, measures: Measures) -> Result<f64> {
    let (keys, values) = (keys(device, rows, groups)?, Buffer::filled(device, rows, 1.5f64)?);
    timed(|| group_by(device, &keys, &values, measures))
}

fn inserting(device: &Device, rows: usize) -> Result<f64> {
    let keys = keys(device, rows, rows)?;
    timed(|| HashMap::with_capacity(device, 0)?.insert(&keys, &keys))
}

type FirstCall = fn(&Device) -> Result<f64>;

const CALLS: &[(&str, FirstCall)] = &[
    ("group_by, small", |device| grouping(device, 10_000, 1000, Measures::SUM)),
    ("group_by, few groups", |device| grouping(device, ROWS, 16, Measures::SUM)),
    ("group_by, some groups", |device| grouping(device, ROWS, 1 << 15, Measures::SUM)),
    ("group_by, some groups, all measures", |device| {
        grouping(device, ROWS, 1 << 15, Measures::ALL)
    }),
    ("group_by, many groups", |device| grouping(device, ROWS, 1 << 22, Measures::SUM)),
    ("Aggregator::add", |device| {
        let keys = keys(device, ROWS, 1 << 20)?;
        timed(|| Aggregator::new(device, Measures::SUM)?.add(&keys, &keys))
    }),
    ("insert, small", |device| inserting(device, 10_000)),
    ("insert, large", |device| inserting(device, ROWS)),
    ("get", |device| {
        let (map, keys) =
            (HashMap::<u64, u64>::with_capacity(device, 3 * ROWS)?, keys(device, 3 * ROWS, ROWS)?);
        timed(|| map.get_on_device(&keys))
    }),
    ("sum", |device| timed(|| device.sum(&[1.5f32; 1000]))),
    ("Queue::push", |device| timed(|| Queue::with_capacity(device, 1000)?.push(&[7u32; 1000]))),
    ("Aggregator::precompile", |device| {
        timed(|| Aggregator::<u64, f64>::precompile(device, Measures::SUM).wait())
    }),
    ("HashMap::precompile", |device| timed(|| HashMap::<u64, u64>::precompile(device).wait())),
];

/// Makes one of the calls in this process, and prints its time.
pub fn one(device: &Device, index: usize) -> Result<()> {
    let (name, call) = CALLS.get(index).context("there is no such call")?;
    println!("{name:<40}{:6.3} s", call(device)?);
    Ok(())
}

/// Starts this program again for each of the calls.
pub fn all() -> Result<()> {
    (0..CALLS.len()).try_for_each(|index| {
        let mut child = Command::new(std::env::current_exe()?);
        child.env("CUDA_CACHE_DISABLE", "1").arg(format!("--first-call={index}"));
        ensure!(child.status()?.success(), "{} failed", CALLS[index].0);
        Ok(())
    })
}
