//! One step of a breadth-first search.

#![no_std]

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::queue::QueueView;
use interwarp_gpu::{AtomicView, KernelArg, View, grid, kernel};

interwarp_gpu::kernel_module!("../ptx");

/// The distance of a vertex that the search has not found.
pub const UNREACHED: u32 = u32::MAX;

/// Adjacency lists, each short enough for one thread.
///
/// The first nodes are the vertices. The others are *parts*: a vertex with many
/// edges hands them down to a tree of parts, each of which has one parent.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C)]
pub struct Graph<'a> {
    /// Where each node's list starts in `targets`, and where the last one ends.
    pub offsets: View<'a, u64>,
    /// The lists, end to end.
    pub targets: View<'a, u32>,
}

impl Graph<'_> {
    fn successors(self, node: u32) -> impl Iterator<Item = u32> {
        let list = self.offsets.get(node as usize)..self.offsets.get(node as usize + 1);
        list.map(move |index| self.targets.get(index as usize))
    }
}

/// Expands the first `waiting` nodes of `frontier`. New vertices get `distance`
/// and go to `next`. Parts belong to this level, and go back to `frontier`.
///
/// No thread waits for another. A node is pushed once in the whole search, so a
/// queue with room for all nodes is never full.
#[kernel]
pub fn expand(
    graph: Graph<'_>,
    frontier: QueueView<'_, u32>,
    waiting: u32,
    next: QueueView<'_, u32>,
    distances: AtomicView<'_, u32>,
    distance: u32,
) {
    for node in grid::indices(waiting as usize).map_while(|_| frontier.try_pop()) {
        for target in graph.successors(node) {
            let is_part = target as usize >= distances.len();
            if is_part
                || distances.at(target as usize).fetch_min(distance, Relaxed, Device) == UNREACHED
            {
                let queue = if is_part { frontier } else { next };
                queue.try_push(target).expect("a queue has room for all nodes");
            }
        }
    }
}
