//! `algo.*`: scans, selections and sorts.

use anyhow::{Result, ensure};
use interwarp::SortOrder::Ascending;
use interwarp::gpu::SortKey;
use interwarp::{Buffer, LaunchOptions, Predicate};
use interwarp_workloads::scatter::{scatter32, scatter64};
use interwarp_workloads::sort::{THREADS, TILE, sort_tiles};

use crate::measure::{Bench, Case, RUNS, Timing};

pub const CASES: &[Case] = &[
    Case::new("algo.scan", "peer-algo", scan).bar(0.95),
    Case::new("algo.select", "peer-algo", select).bar(0.95),
    Case::new("algo.sort.u32", "peer-algo", |bench| sort(bench, key)).bar(0.85),
    Case::new("algo.sort.pairs", "peer-algo", sort_pairs).bar(0.85),
    Case::new("algo.sort.u64", "peer-algo", |bench| sort(bench, |row| scatter64(row as u64)))
        .bar(0.85),
    Case::new("algo.sort.block", "peer-algo", sort_in_blocks).bar(0.85),
];

const ROWS: usize = 100_000_000;

fn key(row: usize) -> u32 {
    scatter32(row as u32)
}

fn rate(timing: Timing, rows: usize) -> Timing {
    let note = format!("{:.1} G rows/s", rows as f64 / timing.ms / 1e6);
    timing.noting(note)
}

fn scan(bench: &Bench) -> Result<Timing> {
    let input = bench.generate(ROWS, key)?;
    bench.input_is_ready();
    let mut sums = Buffer::zeroed(&bench.device, ROWS)?;
    let timing = bench.measure(
        RUNS,
        &mut sums,
        |_| Ok(()),
        |sums| bench.stream.exclusive_sum_async(input.view(), sums.output()),
    )?;
    let before = |sum: &mut u32, row| Some(std::mem::replace(sum, sum.wrapping_add(key(row))));
    ensure!((0..ROWS).scan(0, before).eq(sums.to_vec()?), "wrong sums");
    Ok(rate(timing, ROWS))
}

fn select(bench: &Bench) -> Result<Timing> {
    let input = bench.generate(ROWS, key)?;
    bench.input_is_ready();
    let mut kept = Buffer::zeroed(&bench.device, ROWS)?;
    let select = |kept: &mut Buffer<u32>| {
        bench.stream.select_async(input.view(), Predicate::Lt(1 << 31), kept.output())
    };
    let timing = bench.measure(RUNS, &mut kept, |_| Ok(()), select)?;
    let count = select(&mut kept)?.wait()?;
    ensure!(
        (0..ROWS).map(key).filter(|&key| key < 1 << 31).eq(kept.read(..count)?),
        "wrong elements"
    );
    Ok(rate(timing, ROWS))
}

/// Fails unless each run of `run` keys rises, and they have the sum of the distinct input.
fn check_sorted<K: Copy + Ord + Into<u64>>(
    sorted: &[K],
    run: usize,
    key: fn(usize) -> K,
) -> Result<()> {
    ensure!(sorted.chunks(run).all(|run| run.is_sorted_by(K::lt)), "the keys are out of order");
    let sum = |sum: u64, key: K| sum.wrapping_add(key.into());
    let expected = (0..sorted.len()).map(key).fold(0, sum);
    ensure!(sorted.iter().copied().fold(0, sum) == expected, "the keys have changed");
    Ok(())
}

fn sort<K: SortKey + Ord + Into<u64>>(bench: &Bench, key: fn(usize) -> K) -> Result<Timing> {
    let keys = bench.generate(ROWS, key)?;
    bench.input_is_ready();
    let mut sorted = Buffer::zeroed(&bench.device, ROWS)?;
    let timing = bench.measure(
        RUNS,
        &mut sorted,
        |_| Ok(()),
        |sorted| bench.stream.sort_async(keys.view(), Ascending, sorted.output()),
    )?;
    check_sorted(&sorted.to_vec()?, ROWS, key)?;
    Ok(rate(timing, ROWS))
}

fn sort_pairs(bench: &Bench) -> Result<Timing> {
    let (keys, rows) = (bench.generate(ROWS, key)?, bench.generate(ROWS, |row| row as u32)?);
    bench.input_is_ready();
    let mut out = [Buffer::zeroed(&bench.device, ROWS)?, Buffer::zeroed(&bench.device, ROWS)?];
    let timing = bench.measure(
        RUNS,
        &mut out,
        |_| Ok(()),
        |[sorted, moved]| {
            let (sorted, moved) = (sorted.output(), moved.output());
            bench.stream.sort_pairs_async(keys.view(), rows.view(), Ascending, sorted, moved)
        },
    )?;
    let sorted = out[0].to_vec()?;
    check_sorted(&sorted, ROWS, key)?;
    ensure!(out[1].to_vec()?.into_iter().map(scatter32).eq(sorted), "wrong values");
    Ok(rate(timing, ROWS))
}

fn sort_in_blocks(bench: &Bench) -> Result<Timing> {
    const ROWS: usize = 1 << 26;
    let keys = bench.generate(ROWS, key)?;
    bench.input_is_ready();
    let mut sorted = Buffer::zeroed(&bench.device, ROWS)?;
    let options = LaunchOptions::new().block_threads(THREADS as u32).blocks((ROWS / TILE) as u32);
    let timing = bench.measure(
        RUNS,
        &mut sorted,
        |_| Ok(()),
        |sorted| {
            bench.stream.launch_with(options, sort_tiles, (keys.view(), sorted.scatter_view()))
        },
    )?;
    check_sorted(&sorted.to_vec()?, TILE, key)?;
    Ok(rate(timing, ROWS))
}
