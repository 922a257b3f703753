//! The search: one call of the scheduler.

use interwarp::{Buffer, Device, Result, Scheduler};
use shortest_paths_kernels::{Graph, Visit, relax};

use crate::adjacency::Adjacency;

/// Each vertex's distance from `source`, which is infinite if no path leads there.
pub fn distances(device: &Device, graph: &Adjacency, source: u32) -> Result<Vec<f64>> {
    let mut distances = vec![f64::INFINITY.to_bits(); graph.offsets.len() - 1];
    distances[source as usize] = 0f64.to_bits();
    let mut distances = Buffer::from_slice(device, &distances)?;
    let offsets = Buffer::from_slice(device, &graph.offsets)?;
    let targets = Buffer::from_slice(device, &graph.targets)?;
    let weights = Buffer::from_slice(device, &graph.weights)?;

    let mut scheduler = Scheduler::new(device)?;
    scheduler.seed(&[Visit::of(source, 0.0)])?;
    let graph = Graph {
        offsets: offsets.view(),
        targets: targets.view(),
        weights: weights.view(),
        distances: distances.atomic_view(),
    };
    scheduler.run(relax, graph)?;
    Ok(distances.to_vec()?.into_iter().map(f64::from_bits).collect())
}
