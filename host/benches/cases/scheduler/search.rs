//! `sched.bfs.*`: breadth-first search in one launch.

use anyhow::{Result, ensure};
use interwarp::gpu::Kernel;
use interwarp::gpu::scheduler::SchedulerView;
use interwarp::{Buffer, RunReport, Scheduler};
use interwarp_workloads::scheduler::graphs::{
    EDGES, SCALE, count_roots, deal_rmat_edges, rmat_edge,
};
use interwarp_workloads::scheduler::search::{Search, Visit, search_by_edges, search_by_warps};

use crate::measure::{Bench, RUNS, Timing};

const SIDE: u32 = 4096;

pub fn grid(bench: &Bench) -> Result<Timing> {
    let (mut offsets, mut targets) = (vec![0], Vec::new());
    for vertex in 0..SIDE * SIDE {
        let (row, column) = (vertex / SIDE, vertex % SIDE);
        let exists = [row > 0, column > 0, column + 1 < SIDE, row + 1 < SIDE];
        let around = [vertex.wrapping_sub(SIDE), vertex.wrapping_sub(1), vertex + 1, vertex + SIDE];
        targets.extend((0..4).filter(|&side| exists[side]).map(|side| around[side]));
        offsets.push(targets.len() as u32);
    }
    let targets = Buffer::from_slice(&bench.device, &targets)?;
    search(bench, search_by_edges, &offsets, &targets, 0)
}

pub fn rmat(bench: &Bench) -> Result<Timing> {
    let device = &bench.device;
    let mut cursors = Buffer::zeroed(device, 1 << SCALE)?;
    let mut targets = Buffer::zeroed(device, 2 * EDGES)?;
    device.launch(deal_rmat_edges, (cursors.atomic_view(), targets.atomic_view().slice(..0)))?;
    let mut offsets = vec![0];
    for degree in cursors.to_vec()? {
        offsets.push(offsets[offsets.len() - 1] + degree);
    }
    cursors.copy_from(&offsets[..1 << SCALE])?;
    device.launch(deal_rmat_edges, (cursors.atomic_view(), targets.atomic_view()))?;
    search(bench, search_by_warps, &offsets, &targets, rmat_edge(0)[0])
}

fn search(
    bench: &Bench,
    kernel: impl for<'a, 'b> Kernel<(SchedulerView<'a, Visit>, Search<'b>)> + Copy,
    offsets: &[u32],
    targets: &Buffer<u32>,
    source: u32,
) -> Result<Timing> {
    let (device, at) = (&bench.device, source as usize);
    let seed = Visit { start: offsets[at], end: offsets[at + 1], vertex: source, distance: 0 };
    let mut unreached = vec![u32::MAX; offsets.len() - 1];
    unreached[at] = 0;
    let offsets = Buffer::from_slice(device, offsets)?;
    let (offsets, targets) = (offsets.view(), targets.view());
    bench.input_is_ready();
    let distances = Buffer::from_slice(device, &unreached)?;
    let mut state = (Scheduler::new(device)?, distances, RunReport::default());
    let timing = bench.measure(
        RUNS,
        &mut state,
        |(scheduler, distances, _)| {
            distances.copy_from(&unreached).and_then(|()| scheduler.seed(&[seed]))
        },
        |(scheduler, distances, report)| {
            let search = Search { offsets, targets, distances: distances.atomic_view() };
            scheduler.run(kernel, search).map(|done| *report = done)
        },
    )?;

    let ((_, distances, report), mut roots) = (state, Buffer::zeroed(device, 1)?);
    device.launch(count_roots, (offsets, targets, distances.view(), roots.atomic_view()))?;
    let distances = distances.to_vec()?;
    ensure!(roots.to_vec()? == [1] && distances[at] == 0, "a distance is wrong");
    let reached = distances.iter().filter(|&&distance| distance != u32::MAX).count();
    let each = report.tasks() as f64 / reached as f64;
    let note = format!("{each:.2} tasks a vertex, {} steals", report.steals());
    Ok(timing.noting(note))
}
