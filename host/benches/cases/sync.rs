//! The `sync.*` cases. peers/sync.cu has the same numbers of rounds.

use anyhow::{Result, ensure};
use interwarp::{Buffer, Cell, GridBarrier, LaunchOptions, Mailbox, Mutex};
use interwarp_workloads::sync::{increment, pass_barriers, rally_by_cells, rally_by_mail};

use crate::measure::{Bench, Case, RUNS, Timing};

pub const CASES: &[Case] = &[
    ("sync.barrier.132", "peer-sync", 0.95, |bench| barrier(bench, 1)),
    ("sync.barrier.1056", "peer-sync", 1.1, |bench| barrier(bench, 8)),
    ("sync.mutex.1056", "peer-sync", 1.0, mutex),
    ("sync.message", "peer-sync", 1.0, message),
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
    let ms = bench.median(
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
    Ok(Timing { ms, note: format!("{:.2} µs for each barrier", 1e3 * ms / f64::from(BARRIERS)) })
}

fn mutex(bench: &Bench) -> Result<Timing> {
    let ((options, blocks), mut count) = (per_sm(bench, 8)?, Mutex::new(&bench.device, 0)?);
    let ms = bench.median(RUNS, &mut count, Mutex::reset, |count| {
        bench.stream.launch_with(options, increment, (count.view(), LOCKS))
    })?;
    ensure!(count.get()? == blocks * LOCKS, "an increment was lost");
    Ok(Timing { ms, note: format!("{:.2} M locks/s, fair", f64::from(blocks * LOCKS) / ms / 1e3) })
}

fn message(bench: &Bench) -> Result<Timing> {
    let device = &bench.device;
    let options = LaunchOptions::new().one_block_per_sm().blocks(2).block_threads(1);
    let sums = [8 * RALLIES, 8 * RALLIES - 4];

    let mut state = (Cell::many(device, 2, [0; 4])?, Buffer::zeroed(device, 2)?);
    let ms = bench.median(
        RUNS,
        &mut state,
        |(cells, _)| cells.reset(),
        |(cells, out)| {
            bench.stream.launch_with(
                options,
                rally_by_cells,
                (cells.views(), RALLIES, out.atomic_view()),
            )
        },
    )?;
    ensure!(state.1.to_vec()? == sums, "a cell's message was wrong");

    let mut state = (Mailbox::many(device, 2)?, Buffer::zeroed(device, 2)?);
    let mail_ms = bench.median(
        RUNS,
        &mut state,
        |_| Ok(()),
        |(boxes, out)| {
            bench.stream.launch_with(
                options,
                rally_by_mail,
                (boxes.views(), RALLIES, out.atomic_view()),
            )
        },
    )?;
    ensure!(state.1.to_vec()? == sums, "a mailbox's message was wrong");

    let [cell, mail] = [ms, mail_ms].map(|ms| 1e3 * ms / f64::from(2 * RALLIES));
    Ok(Timing {
        ms,
        note: format!("{cell:.2} µs one way through a cell, {mail:.2} through a mailbox"),
    })
}
