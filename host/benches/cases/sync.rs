//! The `sync.*` cases. peers/sync.cu has the same numbers of rounds.

use anyhow::{Result, ensure};
use interwarp::gpu::AtomicView;
use interwarp::{Buffer, Cell, Completion, Grid, GridBarrier, LaunchOptions, Mailbox, Mutex};
use interwarp_workloads::sync::{increment, pass_barriers, rally_by_cells, rally_by_mail};

use crate::measure::{Bench, Case, RUNS, Timing};

pub const CASES: &[Case] = &[
    Case::new("sync.barrier.132", "peer-sync", |bench| barrier(bench, 1)).bar(1.0),
    Case::new("sync.barrier.1056", "peer-sync", |bench| barrier(bench, 8)).bar(1.1),
    Case::new("sync.mutex.1056", "peer-sync", mutex)
        .bar(1.1)
        .differs("ours is fair, and keeps the value in the lock's word; the peer does neither"),
    Case::new("sync.message", "peer-sync", by_cells).bar(0.95),
    Case::new("sync.message.mailbox", "peer-sync", by_mail)
        .differs("ours serves many senders and receivers; the peer serves one of each"),
];

const BARRIERS: u32 = 2000;
const LOCKS: u32 = 20;
const RALLIES: u32 = 2000;

/// So many blocks of 256 threads on each multiprocessor.
fn per_sm(bench: &Bench, blocks: u32) -> Result<(LaunchOptions, u32)> {
    let spread = LaunchOptions::new().one_block_per_sm();
    let all = blocks * bench.device.grid_for(spread, pass_barriers)?.blocks() as u32;
    Ok((if blocks == 1 { spread } else { LaunchOptions::new().blocks(all) }, all))
}

fn barrier(bench: &Bench, blocks: u32) -> Result<Timing> {
    let (options, blocks) = per_sm(bench, blocks)?;
    let mut state = (GridBarrier::new(&bench.device)?, Buffer::zeroed(&bench.device, 2)?);
    let timing = bench.measure(
        RUNS,
        &mut state,
        |(_, words)| words.zero(),
        |(barrier, words)| {
            bench.stream.launch_with(
                options,
                pass_barriers,
                (barrier.view(), BARRIERS, words.atomic_view()),
            )
        },
    )?;
    ensure!(state.1.to_vec()? == [blocks; 2], "a block passed the barrier early");
    let note = format!("{:.2} µs for each barrier", 1e3 * timing.ms / f64::from(BARRIERS));
    Ok(timing.noting(note))
}

fn mutex(bench: &Bench) -> Result<Timing> {
    let ((options, blocks), mut count) = (per_sm(bench, 8)?, Mutex::new(&bench.device, 0)?);
    let timing = bench.measure(RUNS, &mut count, Mutex::reset, |count| {
        bench.stream.launch_with(options, increment, (count.view(), LOCKS))
    })?;
    ensure!(count.get()? == blocks * LOCKS, "an increment was lost");
    let note = format!("{:.2} M locks/s", f64::from(blocks * LOCKS) / timing.ms / 1e3);
    Ok(timing.noting(note))
}

/// Times `rally` between two blocks, which leaves the sums of its messages in the buffer.
fn message<S>(
    bench: &Bench,
    channels: S,
    reset: impl Fn(&mut S) -> interwarp::Result<()>,
    rally: impl Fn(LaunchOptions, &mut S, AtomicView<'_, u32>) -> interwarp::Result<Completion<Grid>>,
) -> Result<Timing> {
    let options = LaunchOptions::new().one_block_per_sm().blocks(2).block_threads(1);
    let mut state = (channels, Buffer::zeroed(&bench.device, 2)?);
    let timing = bench.measure(
        RUNS,
        &mut state,
        |(channels, _)| reset(channels),
        |(channels, sums)| rally(options, channels, sums.atomic_view()),
    )?;
    ensure!(state.1.to_vec()? == [8 * RALLIES, 8 * RALLIES - 4], "a message was wrong");
    let note = format!("{:.2} µs one way", 1e3 * timing.ms / f64::from(2 * RALLIES));
    Ok(timing.noting(note))
}

fn by_cells(bench: &Bench) -> Result<Timing> {
    message(bench, Cell::many(&bench.device, 2, [0; 4])?, Cell::reset, |options, cells, sums| {
        bench.stream.launch_with(options, rally_by_cells, (cells.views(), RALLIES, sums))
    })
}

fn by_mail(bench: &Bench) -> Result<Timing> {
    message(
        bench,
        Mailbox::many(&bench.device, 2)?,
        |_| Ok(()),
        |options, boxes, sums| {
            bench.stream.launch_with(options, rally_by_mail, (boxes.views(), RALLIES, sums))
        },
    )
}
