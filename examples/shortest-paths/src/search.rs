//! The search, level by level.

use std::mem;

use interwarp::{Buffer, Device, LaunchOptions, Queue, Result};
use shortest_paths_kernels::{Graph, UNREACHED, expand};

use crate::adjacency::Adjacency;

/// Each vertex's distance from `source`, or `UNREACHED`. `expanded` hears how
/// many nodes each launch took.
pub fn distances(
    device: &Device,
    graph: &Adjacency,
    source: u32,
    mut expanded: impl FnMut(usize),
) -> Result<Vec<u32>> {
    let mut distances = vec![UNREACHED; graph.vertices];
    distances[source as usize] = 0;
    let mut distances = Buffer::from_slice(device, &distances)?;
    let offsets = Buffer::from_slice(device, &graph.offsets)?;
    let targets = Buffer::from_slice(device, &graph.targets)?;
    let mut frontier = Queue::with_capacity(device, graph.nodes())?;
    let mut next = Queue::with_capacity(device, graph.nodes())?;
    let graph = Graph { offsets: offsets.view(), targets: targets.view() };

    frontier.push(&[source])?;
    let (mut waiting, mut distance) = (1, 1);
    while waiting > 0 {
        let found = distances.atomic_view();
        let args = (graph, frontier.view(), waiting as u32, next.view(), found, distance);
        device.launch_with(LaunchOptions::new().items(waiting), expand, args)?;
        expanded(waiting);
        waiting = frontier.len()?;
        if waiting == 0 {
            mem::swap(&mut frontier, &mut next);
            (waiting, distance) = (frontier.len()?, distance + 1);
        }
    }
    distances.to_vec()
}
