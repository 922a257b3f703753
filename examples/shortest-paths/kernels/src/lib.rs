//! Shortest paths in one launch. A vertex is visited again if a shorter path turns up.

#![no_std]
#![allow(missing_docs, reason = "each type's comment explains its fields")]

use core::ops::Range;

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::scheduler::{Loop, Priority, SchedulerView, Workers};
use interwarp_gpu::{AtomicView, Item, KernelArg, View, kernel};

interwarp_gpu::kernel_module!(env!("OUT_DIR"));

/// Compressed rows, whose edges count 1 if there are no weights. A distance is
/// the bits of an `f64` that is not negative, and so compares as an integer.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Graph<'a> {
    pub offsets: View<'a, u64>,
    pub targets: View<'a, u32>,
    pub weights: View<'a, f64>,
    pub distances: AtomicView<'a, u64>,
}

/// A vertex, its distance when it was found, and the edges that it has yet to follow. A vertex gets
/// its edges only when its turn comes, since by then a shorter path has often turned up.
#[derive(Clone, Copy, Item)]
#[repr(C)]
pub struct Visit {
    pub vertex: u32,
    pub distance: f64,
    pub edges: [u64; 2],
}

impl Visit {
    pub fn of(vertex: u32, distance: f64) -> Self {
        Self { vertex, distance, edges: [0, 0] }
    }
}

/// The scheduler deals the edges out, and spreads those of a hub over the device.
impl Loop for Visit {
    const PIECE: u32 = 1;

    fn indices(&self) -> Range<u64> {
        self.edges[0]..self.edges[1]
    }

    fn with_indices(self, edges: Range<u64>) -> Self {
        Self { edges: [edges.start, edges.end], ..self }
    }
}

/// The nearest vertex comes first, and a visit is needless once a shorter path has turned up.
impl Priority<Visit> for Graph<'_> {
    fn of(&self, visit: &Visit) -> f64 {
        visit.distance
    }

    fn is_needless(&self, visit: &Visit) -> bool {
        self.distances.at(visit.vertex as usize).load(Relaxed, Device) < visit.distance.to_bits()
    }
}

#[kernel]
pub fn relax(scheduler: SchedulerView<'_, Visit>, graph: Graph<'_>) {
    let workers = Workers::threads().oldest_first();
    // Each task leads to one more at most, which it returns as its continuation.
    let _ = scheduler.run_loops_by_priority(workers, graph, (), |visit, _, _| {
        let Visit { vertex, distance, .. } = visit;
        if graph.is_needless(&visit) {
            return None;
        }
        let Some(edge) = visit.indices().next().map(|edge| edge as usize) else {
            let [start, end] = [0, 1].map(|n| graph.offsets.get(vertex as usize + n));
            return (start < end).then(|| visit.with_indices(start..end));
        };
        let further =
            distance + if graph.weights.is_empty() { 1.0 } else { graph.weights.get(edge) };
        let target = graph.targets.get(edge);
        let before =
            graph.distances.at(target as usize).fetch_min(further.to_bits(), Relaxed, Device);
        (further.to_bits() < before).then(|| Visit::of(target, further))
    });
}
