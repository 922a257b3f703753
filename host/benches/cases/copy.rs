//! `call.upload` and `call.download`: 800 MB between a `Vec` and a new buffer.

use anyhow::{Result, ensure};
use interwarp::Buffer;

use crate::measure::{Bench, Case, Timing};

const ITEMS: u64 = 100_000_000;
/// The peer takes a large part of a second for each.
const RUNS: usize = 5;

pub const CASES: &[Case] = &[
    Case::new("call.upload", "peer-copy", upload)
        .bar(4.0)
        .differs("ours copies in several threads, and also allocates the buffer"),
    Case::new("call.download", "peer-copy", download)
        .bar(2.0)
        .differs("ours copies in several threads"),
];

fn upload(bench: &Bench) -> Result<Timing> {
    let (device, items) = (&bench.device, Vec::from_iter(0..ITEMS));
    let check = |buffer: Buffer<u64>| {
        ensure!(device.sum(&buffer)? == ITEMS * (ITEMS - 1) / 2, "the sum is wrong");
        Ok(())
    };
    bench.call(RUNS, || Buffer::from_slice(device, &items), check)
}

fn download(bench: &Bench) -> Result<Timing> {
    let buffer = bench.generate(ITEMS as usize, |index| index as u64)?;
    bench.input_is_ready();
    let check = |items: Vec<u64>| {
        ensure!(items.into_iter().eq(0..ITEMS), "an item is wrong");
        Ok(())
    };
    bench.call(RUNS, || buffer.to_vec(), check)
}
