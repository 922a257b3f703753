//! `sketch.*`: plain calls on a sketch that exists, with distinct `u64` keys on the device.

use std::cell::RefCell;

use anyhow::{Result, ensure};
use interwarp::{BloomFilter, Buffer, HyperLogLog};
use interwarp_workloads::scatter::scatter64;

use crate::measure::{Bench, Case, RUNS, Timing};

const PEER: &str = "peer-sketch";
const ROWS: usize = 100_000_000;

pub const CASES: &[Case] = &[
    Case::new("sketch.bloom.add", PEER, add)
        .bar(1.5)
        .differs("ours first sorts the keys by hash, in scratch memory"),
    Case::new("sketch.bloom.contains", PEER, contains)
        .bar(1.0)
        .differs("ours also allocates its result"),
    Case::new("sketch.distinct", PEER, distinct).bar(0.95),
];

fn keys(bench: &Bench) -> Result<Buffer<u64>> {
    bench.generate(ROWS, |row| scatter64(row as u64 + 1)).inspect(|_| bench.input_is_ready())
}

fn filter(bench: &Bench) -> Result<BloomFilter> {
    Ok(BloomFilter::with_bytes(&bench.device, 256 << 20)?)
}

fn check_all_found(found: Buffer<u8>) -> Result<()> {
    ensure!(found.len() == ROWS && !found.to_vec()?.contains(&0), "a key is missing");
    Ok(())
}

fn add(bench: &Bench) -> Result<Timing> {
    let (keys, filter) = (keys(bench)?, RefCell::new(filter(bench)?));
    let check = |()| {
        check_all_found(filter.borrow().contains_on_device(&keys)?)?;
        Ok(filter.borrow_mut().clear()?)
    };
    bench.call(RUNS, || filter.borrow_mut().insert(&keys), check)
}

fn contains(bench: &Bench) -> Result<Timing> {
    let (keys, mut filter) = (keys(bench)?, filter(bench)?);
    filter.insert(&keys)?;
    bench.device.scratch().release();
    bench.call(RUNS, || filter.contains_on_device(&keys), check_all_found)
}

fn distinct(bench: &Bench) -> Result<Timing> {
    let (keys, sketch) = (keys(bench)?, RefCell::new(HyperLogLog::new(&bench.device, 13)?));
    let check = |()| {
        ensure!((sketch.borrow().estimate()? / ROWS as f64 - 1.0).abs() < 0.05, "wrong estimate");
        Ok(sketch.borrow_mut().clear()?)
    };
    bench.call(RUNS, || sketch.borrow_mut().insert(&keys), check)
}
