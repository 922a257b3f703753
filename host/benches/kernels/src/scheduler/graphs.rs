//! Builds the R-MAT graph, and checks a search. peers/graph.cuh does the same.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::{AtomicView, Output, View, grid, kernel};

use crate::scatter::scatter64;

/// The R-MAT graph has 2 to this power vertices.
pub const SCALE: u32 = 22;
/// Its edges, each of which goes both ways.
pub const EDGES: usize = 16 << SCALE;

/// One edge, with Graph500's odds of 57, 19, 19 and 5%, between scrambled vertices.
#[inline(always)]
pub fn rmat_edge(index: usize) -> [u32; 2] {
    let mut ends = [0, 0];
    for bit in 0..SCALE {
        let draw = (scatter64(index as u64 * 32 + u64::from(bit) + 1) >> 32) as u32 % 100;
        ends[0] = ends[0] << 1 | u32::from(draw >= 76);
        ends[1] = ends[1] << 1 | u32::from((57..76).contains(&draw) || draw >= 95);
    }
    let mix = |x: u32| (x ^ x >> 11).wrapping_mul(0x9E37_79B1) % (1 << SCALE);
    ends.map(|vertex| mix(mix(vertex)))
}

/// Advances each vertex's cursor once for each of its edges, and writes the edge
/// there unless `targets` is empty.
#[kernel]
pub fn deal_rmat_edges(cursors: AtomicView<'_, u32>, targets: AtomicView<'_, u32>) {
    for [a, b] in grid::indices(EDGES).map(rmat_edge) {
        for [from, to] in [[a, b], [b, a]] {
            let place = cursors.at(from as usize).fetch_add(1, Relaxed, Device);
            if !targets.is_empty() {
                targets.at(place as usize).store(to, Relaxed, Device);
            }
        }
    }
}

/// Gives each edge a weight from 1 to 1,000, which is the same both ways.
#[kernel]
pub fn weigh_edges(offsets: View<'_, u32>, targets: View<'_, u32>, weights: AtomicView<'_, u32>) {
    for from in grid::indices(offsets.len() - 1) {
        for edge in (offsets.get(from)..offsets.get(from + 1)).map(|edge| edge as usize) {
            let (from, to) = (from as u64, u64::from(targets.get(edge)));
            let draw = (scatter64(from.min(to) << 32 | from.max(to)) >> 32) as u32;
            weights.at(edge).store(1 + draw % 1000, Relaxed, Device);
        }
    }
}

/// Counts the vertices whose distance is not the least over their edges. After a right search of an
/// undirected graph, that is the source alone. With no `weights`, each edge counts 1.
#[kernel]
pub fn count_roots(
    offsets: View<'_, u32>,
    targets: View<'_, u32>,
    weights: View<'_, u32>,
    distances: View<'_, u32>,
    roots: AtomicView<'_, u32>,
) {
    for vertex in grid::indices(distances.len()) {
        let edges = offsets.get(vertex)..offsets.get(vertex + 1);
        let around = edges.map(|edge| {
            let weight = if weights.is_empty() { 1 } else { weights.get(edge as usize) };
            distances.get(targets.get(edge as usize) as usize).saturating_add(weight)
        });
        if distances.get(vertex) != around.fold(u32::MAX, u32::min) {
            roots.at(0).fetch_add(1, Relaxed, Device);
        }
    }
}

/// Gives each edge the weight that `table` has for its draw.
#[kernel]
pub fn look_up_weights(draws: View<'_, u32>, table: View<'_, f64>, weights: Output<'_, f64>) {
    weights.mine().for_each(|weight| weight.set(table.get(draws.get(weight.index()) as usize)));
}

/// Does what [`count_roots`] does, for distances that are the bits of floats.
#[kernel]
pub fn count_float_roots(
    offsets: View<'_, u64>,
    targets: View<'_, u32>,
    weights: View<'_, f64>,
    distances: View<'_, u64>,
    roots: AtomicView<'_, u32>,
) {
    let distance = |vertex: usize| f64::from_bits(distances.get(vertex));
    for vertex in grid::indices(distances.len()) {
        let edges = offsets.get(vertex) as usize..offsets.get(vertex + 1) as usize;
        let around = edges.map(|edge| distance(targets.get(edge) as usize) + weights.get(edge));
        if distance(vertex) != around.fold(f64::INFINITY, f64::min) {
            roots.at(0).fetch_add(1, Relaxed, Device);
        }
    }
}
