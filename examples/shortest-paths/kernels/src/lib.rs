//! Shortest paths in one launch. A vertex is visited again if a shorter path turns up.

#![no_std]
#![allow(missing_docs, reason = "each type's comment explains its fields")]

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::scheduler::{SchedulerView, Workers};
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

/// A vertex, its distance when it was found, and a range of its edges to follow.
#[derive(Clone, Copy, Item)]
#[repr(C)]
pub struct Visit(pub u32, pub f64, pub [u64; 2]);

#[kernel]
pub fn relax(scheduler: SchedulerView<'_, Visit>, graph: Graph<'_>) {
    let known = |vertex: u32| graph.distances.at(vertex as usize);
    let _ = scheduler.run(Workers::threads().oldest_first(), (), |visit, _, context| {
        let Visit(vertex, distance, [start, end]) = visit;
        if known(vertex).load(Relaxed, Device) < distance.to_bits() {
            return None;
        } else if end - start > 32 {
            // A hub is cut into eighths, again and again, and so spreads over the device.
            let Ok(mut room) = context.reserve(8) else { return Some(visit) };
            let cut = |eighths: u32| start + (end - start) * u64::from(eighths) / 8;
            room.spawn_many(8, |n| Visit(vertex, distance, [cut(n), cut(n + 1)]));
            return None;
        }
        for edge in start..end {
            let target = graph.targets.get(edge as usize);
            let step =
                if graph.weights.is_empty() { 1.0 } else { graph.weights.get(edge as usize) };
            let further = distance + step;
            // Room comes first: once the distance is lowered, the visit must follow.
            let Ok(mut room) = context.reserve(1) else {
                return Some(Visit(vertex, distance, [edge, end]));
            };
            if further.to_bits() < known(target).fetch_min(further.to_bits(), Relaxed, Device) {
                let edges = [0, 1].map(|n| graph.offsets.get(target as usize + n));
                room.spawn(Visit(target, further, edges));
            }
        }
        None
    });
}
