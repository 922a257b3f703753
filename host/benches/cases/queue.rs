//! `core.queue.lane` and `sched.queue.block`: pushes and pops in turn, on a half-full queue.

use anyhow::{Result, ensure};
use interwarp::gpu::queue::QueueView;
use interwarp::gpu::{AtomicView, Kernel, Output, Pod};
use interwarp::{Buffer, LaunchOptions, Queue};
use interwarp_tour::churn;
use interwarp_workloads::scheduler::churn_in_batches;

use crate::measure::{Bench, Case, RUNS, Timing};

pub const CASES: &[Case] =
    &[Case::new("core.queue.lane", "peer-queue", lane).differs(RELAXED_RING)];

/// How the peer differs wherever both sides take as many items at a time.
pub const RELAXED_RING: &str =
    "ours is lock-free and orders other memory; the peer blocks, and may be relaxed";

const BLOCKS: u32 = 528;
const THREADS: u32 = BLOCKS * 256;
/// The items that each thread pushes, and pops.
const TURNS: u32 = 256;

fn lane(bench: &Bench) -> Result<Timing> {
    time::<u32>(bench, churn, 1 << 20)
}

/// The blocks hold over 2^19 items, so the queue is twice as large.
pub fn block(bench: &Bench) -> Result<Timing> {
    time::<[u32; 4]>(bench, churn_in_batches, 1 << 21)
}

/// Each thread holds an `H`, which is one item or several.
fn time<H: Pod>(
    bench: &Bench,
    kernel: impl for<'a> Kernel<(QueueView<'a, u32>, Output<'a, H>, u32, AtomicView<'a, u32>)> + Copy,
    capacity: usize,
) -> Result<Timing> {
    let each = size_of::<H>() as u32 / 4;
    let items: Vec<u32> = (0..capacity as u32 / 2 + each * THREADS).collect();
    let (queued, held) = items.split_at(capacity / 2);
    let (device, held) = (&bench.device, bytemuck::cast_slice(held));
    let mut state = (
        Queue::with_capacity(device, capacity)?,
        Buffer::from_slice(device, held)?,
        Buffer::zeroed(device, 1)?,
    );
    let timing = bench.measure(
        RUNS,
        &mut state,
        |(queue, mine, _)| {
            queue.clear()?;
            queue.push(queued)?;
            mine.copy_from(held)
        },
        |(queue, mine, stalls)| {
            let options = LaunchOptions::new().block_threads(THREADS / BLOCKS).blocks(BLOCKS);
            let args = (queue.view(), mine.output(), TURNS / each, stalls.atomic_view());
            bench.stream.launch_with(options, kernel, args)
        },
    )?;

    let (mut queue, mine, stalls) = state;
    ensure!(stalls.to_vec()? == [0], "the queue was wrongly full or empty");
    let mut left = [bytemuck::cast_slice(&mine.to_vec()?), &queue.pop(capacity)?[..]].concat();
    left.sort_unstable();
    ensure!(left == items, "an item was lost or doubled");
    let rate = f64::from(2 * THREADS * TURNS) / timing.ms / 1e6;
    let note = format!("{rate:.1} G operations/s, release and acquire");
    Ok(timing.noting(note))
}
