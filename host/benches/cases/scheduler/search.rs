//! `sched.bfs.*` and `sched.sssp.*`: breadth-first search and shortest paths, in one launch.

use anyhow::{Result, ensure};
use interwarp::gpu::Kernel;
use interwarp::gpu::scheduler::SchedulerView;
use interwarp::{Buffer, RunReport, Scheduler};
use interwarp_workloads::scheduler::graphs::count_roots;
use interwarp_workloads::scheduler::search::{
    Search, Visit, relax_by_edges, relax_by_loops, search_by_edges, search_by_loops,
};

use super::graph::Graph;
use crate::measure::{Bench, RUNS, Timing};

pub fn grid(bench: &Bench) -> Result<Timing> {
    search(bench, search_by_edges, &Graph::grid(&bench.device)?)
}

pub fn rmat(bench: &Bench) -> Result<Timing> {
    search(bench, search_by_loops, &Graph::rmat(&bench.device)?)
}

pub fn weighted_grid(bench: &Bench) -> Result<Timing> {
    search(bench, relax_by_edges, &Graph::grid(&bench.device)?.weighted()?)
}

pub fn weighted_rmat(bench: &Bench) -> Result<Timing> {
    search(bench, relax_by_loops, &Graph::rmat(&bench.device)?.weighted()?)
}

fn search<const N: usize>(
    bench: &Bench,
    kernel: impl for<'a, 'b> Kernel<(SchedulerView<'a, Visit<N>>, Search<'b>)> + Copy,
    graph: &Graph,
) -> Result<Timing> {
    let (device, at) = (&bench.device, graph.source as usize);
    let edges = graph.offsets.read(at..at + 2)?;
    let seed = Visit { start: edges[0], end: edges[1], vertex: graph.source, distance: 0 };
    let (offsets, targets, weights) =
        (graph.offsets.view(), graph.targets.view(), graph.weights.view());
    bench.input_is_ready();
    let distances = Buffer::zeroed(device, offsets.len() - 1)?;
    let mut state = (Scheduler::new(device)?, distances, RunReport::default());
    let timing = bench.measure(
        RUNS,
        &mut state,
        |(scheduler, distances, _)| {
            distances.fill(u32::MAX)?;
            distances.write(at, &[0])?;
            scheduler.seed(&[seed])
        },
        |(scheduler, distances, report)| {
            let search = Search { offsets, targets, weights, distances: distances.atomic_view() };
            scheduler.run(kernel, search).map(|done| *report = done)
        },
    )?;

    let ((_, distances, report), mut roots) = (state, Buffer::zeroed(device, 1)?);
    device
        .launch(count_roots, (offsets, targets, weights, distances.view(), roots.atomic_view()))?;
    let distances = distances.to_vec()?;
    ensure!(roots.to_vec()? == [1] && distances[at] == 0, "a distance is wrong");
    let reached = distances.iter().filter(|&&distance| distance != u32::MAX).count();
    let each = report.tasks() as f64 / reached as f64;
    let note = format!("{each:.2} finished tasks or pieces a vertex, {} steals", report.steals());
    Ok(timing.noting(note))
}
