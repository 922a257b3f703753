//! `sched.decades.*`: the kernel of the `shortest-paths` example, on weights spread evenly over nine
//! decades, and for its peer on weights from 1 to 1,000.

use anyhow::{Result, ensure};
use interwarp::{Buffer, Scheduler};
use interwarp_workloads::scheduler::graphs::{count_float_roots, look_up_weights};
use shortest_paths_kernels::{Visit, relax};

use super::graph::Graph;
use crate::measure::{Bench, Timing};

pub fn nine_decades(bench: &Bench, graph: Graph) -> Result<Timing> {
    search(bench, graph, |draw| 1e9f64.powf((draw - 1.0) / 999.0))
}

pub fn up_to_1000(bench: &Bench, graph: Graph) -> Result<Timing> {
    let note = "the same kernel, with weights from 1 to 1,000".to_owned();
    Ok(search(bench, graph, |draw| draw)?.noting(note))
}

/// `weight` makes each edge's weight from a number that is drawn evenly from 1 to 1,000.
fn search(bench: &Bench, graph: Graph, weight: fn(f64) -> f64) -> Result<Timing> {
    let (device, graph) = (&bench.device, graph.weighted()?);
    let offsets = Vec::from_iter(graph.offsets.to_vec()?.into_iter().map(u64::from));
    let (offsets, mut weights) =
        (Buffer::from_slice(device, &offsets)?, Buffer::zeroed(device, graph.weights.len())?);
    let table = bench.generate(1001, |draw| weight(draw as f64))?;
    device.launch(look_up_weights, (graph.weights.view(), table.view(), weights.output()))?;
    let (offsets, targets, weights) = (offsets.view(), graph.targets.view(), weights.view());
    bench.input_is_ready();

    let mut state = (Scheduler::new(device)?, Buffer::zeroed(device, offsets.len() - 1)?);
    let timing = bench.measure(
        5,
        &mut state,
        |(scheduler, distances)| {
            distances.fill(f64::INFINITY.to_bits())?;
            distances.write(graph.source as usize, &[0])?;
            scheduler.seed(&[Visit::of(graph.source, 0.0)])
        },
        |(scheduler, distances)| {
            let distances = distances.atomic_view();
            scheduler
                .run(relax, shortest_paths_kernels::Graph { offsets, targets, weights, distances })
        },
    )?;

    let (distances, mut roots) = (state.1.view(), Buffer::zeroed(device, 1)?);
    device
        .launch(count_float_roots, (offsets, targets, weights, distances, roots.atomic_view()))?;
    ensure!(roots.to_vec()? == [1], "a distance is wrong");
    Ok(timing.noting("weights over nine decades".to_owned()))
}
