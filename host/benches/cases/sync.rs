//! The `sync.*` cases. peers/sync.cu has the same numbers of rounds.

use anyhow::{Result, ensure};
use interwarp::gpu::AtomicView;
use interwarp::{
    Buffer, Cell, Channel, Completion, Grid, GridBarrier, HostReceiver, HostSender, LaunchOptions,
    Mailbox, Mutex, PinnedBuffer,
};
use interwarp_workloads::sync::{
    answer, increment, pass_barriers, rally_by_cells, rally_by_channels, rally_by_mail, serve,
};

use crate::measure::{Bench, Case, Peer, RUNS, Timing};

pub const CASES: &[Case] = &[
    Case::new("sync.barrier.132", "peer-sync", |bench| barrier(bench, 1)).bar(1.0),
    Case::new("sync.barrier.1056", "peer-sync", |bench| barrier(bench, 8)).bar(1.1),
    Case::new("sync.mutex.1056", "peer-sync", mutex)
        .bar(1.1)
        .differs("ours is fair, and keeps the value in the lock's word; the peer does neither"),
    Case::new("sync.message", "peer-sync", by_cells).bar(0.95),
    Case::new("sync.message.mailbox", "peer-sync", by_mail)
        .differs("ours serves many senders and receivers; the peer serves one of each"),
    Case::new("sync.message.channel", "peer-sync", by_channels).bar(0.95),
    Case::against("sync.message.host", Peer::Here(by_launches), by_a_server).bar(2.0),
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

/// Times `rally` between two blocks, which leaves the sums of its messages of so many `words` in the buffer.
fn message<S>(
    bench: &Bench,
    words: u32,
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
    ensure!(
        state.1.to_vec()? == [2 * RALLIES * words, (2 * RALLIES - 1) * words],
        "a message was wrong"
    );
    let note = format!("{:.2} µs one way", 1e3 * timing.ms / f64::from(2 * RALLIES));
    Ok(timing.noting(note))
}

fn by_cells(bench: &Bench) -> Result<Timing> {
    message(bench, 4, Cell::many(&bench.device, 2, [0; 4])?, Cell::reset, |options, cells, sums| {
        bench.stream.launch_with(options, rally_by_cells, (cells.views(), RALLIES, sums))
    })
}

fn by_mail(bench: &Bench) -> Result<Timing> {
    message(
        bench,
        4,
        Mailbox::many(&bench.device, 2)?,
        |_| Ok(()),
        |options, boxes, sums| {
            bench.stream.launch_with(options, rally_by_mail, (boxes.views(), RALLIES, sums))
        },
    )
}

fn by_channels(bench: &Bench) -> Result<Timing> {
    let channels = Channel::many(&bench.device, 2, 16)?;
    message(bench, 16, channels, Channel::reset, |options, channels, sums| {
        bench.stream.launch_with(options, rally_by_channels, (channels.views(), RALLIES, sums))
    })
}

/// Times requests of the host's, each of which is the answer to the one before.
fn requests(
    bench: &Bench,
    method: &str,
    mut ask: impl FnMut([u32; 4]) -> interwarp::Result<[u32; 4]>,
) -> Result<Timing> {
    let timing = bench.call(
        RUNS,
        || (0..RALLIES).try_fold([0; 4], |ball, _| ask(ball)),
        |ball| {
            ensure!(ball == [RALLIES; 4], "an answer was wrong");
            Ok(())
        },
    )?;
    let note = format!("{method}: {:.2} µs there and back", 1e3 * timing.ms / f64::from(RALLIES));
    Ok(timing.noting(note))
}

fn one_thread() -> LaunchOptions {
    LaunchOptions::new().blocks(1).block_threads(1)
}

fn by_a_server(bench: &Bench) -> Result<Timing> {
    let mut to = HostSender::new(&bench.device, 64)?;
    let mut from = HostReceiver::new(&bench.device, 64)?;
    let serving = bench.stream.launch_with(one_thread(), serve, (to.view(), from.view()))?;
    let ask = |ball| to.send(ball).and_then(|()| from.receive());
    let timing = requests(bench, "channels to a running kernel", ask);
    to.close();
    serving.wait()?;
    timing
}

fn by_launches(bench: &Bench) -> Result<Timing> {
    let mut reply = PinnedBuffer::zeroed(&bench.device, 1)?;
    requests(bench, "a launch that answers in pinned memory, and a wait", |ball| {
        bench.stream.launch_with(one_thread(), answer, (ball, reply.output()))?.wait()?;
        Ok(reply.as_slice()?[0])
    })
}
