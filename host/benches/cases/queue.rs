//! `core.queue.lane`: every thread pushes and pops in turn, on a half-full queue.

use anyhow::{Result, ensure};
use interwarp::{Buffer, LaunchOptions, Queue};
use interwarp_workloads::churn;

use crate::measure::{Bench, Case, RUNS, Timing};

pub const CASES: &[Case] = &[("core.queue.lane", "peer-queue", 0.3, lane)];

const BLOCKS: u32 = 528;
const THREADS: u32 = BLOCKS * 256;
const ROUNDS: u32 = 256;
const CAPACITY: usize = 1 << 20;

pub fn lane(bench: &Bench) -> Result<Timing> {
    let items: Vec<u32> = (0..CAPACITY as u32 / 2 + THREADS).collect();
    let (queued, held) = items.split_at(CAPACITY / 2);
    let device = &bench.device;
    let mut state = (
        Queue::with_capacity(device, CAPACITY)?,
        Buffer::from_slice(device, held)?,
        Buffer::zeroed(device, 1)?,
    );
    let ms = bench.median(
        RUNS,
        &mut state,
        |(queue, mine, _)| {
            queue.clear()?;
            queue.push(queued)?;
            mine.copy_from(held)
        },
        |(queue, mine, stalls)| {
            let options = LaunchOptions::new().block_threads(THREADS / BLOCKS).blocks(BLOCKS);
            bench.stream.launch_with(
                options,
                churn,
                (queue.view(), mine.output(), ROUNDS, stalls.atomic_view()),
            )
        },
    )?;

    let (mut queue, mine, stalls) = state;
    ensure!(stalls.to_vec()? == [0], "the queue was wrongly full or empty");
    let mut left = [mine.to_vec()?, queue.pop(CAPACITY)?].concat();
    left.sort_unstable();
    ensure!(left == items, "an item was lost or doubled");
    let rate = f64::from(2 * THREADS * ROUNDS) / ms / 1e6;
    Ok(Timing { ms, note: format!("{rate:.1} G operations/s, release and acquire") })
}
