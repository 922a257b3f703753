//! Builds the R-MAT graph, and checks a search. peers/sched_bfs.cu does the same.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::{AtomicView, View, grid, kernel};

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

/// Counts the vertices whose distance is not one more than their nearest
/// neighbour's. After a right search of an undirected graph, that is the source alone.
#[kernel]
pub fn count_roots(
    offsets: View<'_, u32>,
    targets: View<'_, u32>,
    distances: View<'_, u32>,
    roots: AtomicView<'_, u32>,
) {
    for vertex in grid::indices(distances.len()) {
        let edges = offsets.get(vertex)..offsets.get(vertex + 1);
        let around = edges.map(|edge| distances.get(targets.get(edge as usize) as usize));
        if distances.get(vertex) != around.fold(u32::MAX, u32::min).saturating_add(1) {
            roots.at(0).fetch_add(1, Relaxed, Device);
        }
    }
}
