//! `core.queue.lane` and `sched.queue.block`: pushes and pops in turn, on a half-full queue.

use anyhow::{Result, ensure};
use interwarp::gpu::queue::QueueView;
use interwarp::gpu::{AtomicView, Kernel, Output, Pod};
use interwarp::{BatchQueue, Buffer, Completion, Grid, LaunchOptions, Queue};
use interwarp_tour::churn;
use interwarp_workloads::scheduler::{churn_in_batches, churn_relaxed, churn_whole_batches};

use crate::measure::{Bench, Case, RUNS, Timing};

pub const CASES: &[Case] = &[
    Case::new("core.queue.lane", "peer-queue", |bench| items::<u32>(bench, churn, 1 << 20))
        .bar(1.0)
        .differs(BLOCKING_RING),
    Case::new("core.queue.lane.relaxed", "peer-queue", |bench| {
        items::<u32>(bench, churn_relaxed, 1 << 20)
    })
    .bar(0.95)
    .differs(BLOCKING_RING),
];

/// How the peer differs wherever both sides take as many items at a time.
pub const BLOCKING_RING: &str = "ours is lock-free, and reports full and empty; the peer blocks";

const BLOCKS: u32 = 528;
const THREADS: u32 = BLOCKS * 256;
/// The items that each thread pushes, and pops.
const TURNS: u32 = 256;
/// The blocks hold over 2^19 items, so their queue is twice as large as the lanes'.
const BLOCKS_CAPACITY: usize = 1 << 21;

pub fn block(bench: &Bench) -> Result<Timing> {
    items::<[u32; 4]>(bench, churn_in_batches, BLOCKS_CAPACITY)
}

pub fn whole_batches(bench: &Bench) -> Result<Timing> {
    time::<[u32; 4], _>(
        bench,
        (BatchQueue::with_capacity(&bench.device, BLOCKS_CAPACITY / 1024, 1024)?, BLOCKS_CAPACITY),
        |queue, items| queue.clear().and_then(|()| queue.push(items)),
        |queue, options, (mine, rounds, stalls)| {
            let args = (queue.view(), mine, rounds, stalls);
            bench.stream.launch_with(options, churn_whole_batches, args)
        },
        |queue| queue.pop(usize::MAX),
    )
}

fn items<H: Pod>(
    bench: &Bench,
    kernel: impl for<'a> Kernel<(QueueView<'a, u32>, Output<'a, H>, u32, AtomicView<'a, u32>)> + Copy,
    capacity: usize,
) -> Result<Timing> {
    time(
        bench,
        (Queue::with_capacity(&bench.device, capacity)?, capacity),
        |queue, items| queue.clear().and_then(|()| queue.push(items)),
        |queue, options, (mine, rounds, stalls)| {
            bench.stream.launch_with(options, kernel, (queue.view(), mine, rounds, stalls))
        },
        |queue| queue.pop(usize::MAX),
    )
}

/// What a kernel takes besides its queue: each thread's items, the rounds, and a count of stalls.
type Rest<'a, H> = (Output<'a, H>, u32, AtomicView<'a, u32>);

/// Each thread holds an `H`, which is one item or several.
fn time<H: Pod, Q>(
    bench: &Bench,
    (queue, capacity): (Q, usize),
    refill: impl Fn(&mut Q, &[u32]) -> interwarp::Result<()>,
    launch: impl Fn(&Q, LaunchOptions, Rest<'_, H>) -> interwarp::Result<Completion<Grid>>,
    drain: impl Fn(&mut Q) -> interwarp::Result<Vec<u32>>,
) -> Result<Timing> {
    let each = size_of::<H>() as u32 / 4;
    let items: Vec<u32> = (0..capacity as u32 / 2 + each * THREADS).collect();
    let (queued, held) = items.split_at(capacity / 2);
    let (device, held) = (&bench.device, bytemuck::cast_slice(held));
    let mut state = (queue, Buffer::from_slice(device, held)?, Buffer::zeroed(device, 1)?);
    let timing = bench.measure(
        RUNS,
        &mut state,
        |(queue, mine, _)| refill(queue, queued).and_then(|()| mine.copy_from(held)),
        |(queue, mine, stalls)| {
            let options = LaunchOptions::new().block_threads(THREADS / BLOCKS).blocks(BLOCKS);
            launch(queue, options, (mine.output(), TURNS / each, stalls.atomic_view()))
        },
    )?;

    let (mut queue, mine, stalls) = state;
    ensure!(stalls.to_vec()? == [0], "the queue was wrongly full or empty");
    let mut left = [bytemuck::cast_slice(&mine.to_vec()?), &drain(&mut queue)?[..]].concat();
    left.sort_unstable();
    ensure!(left == items, "an item was lost or doubled");
    let rate = f64::from(2 * THREADS * TURNS) / timing.ms / 1e6;
    Ok(timing.noting(format!("{rate:.1} G operations/s")))
}
