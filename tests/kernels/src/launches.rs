//! Indices, arguments and views.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::{AtomicView, Item, KernelArg, Output, View, block, grid, kernel, warp};

use crate::queue::{Parcel, Task};

/// All that a thread can learn about where it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Item)]
#[repr(C)]
#[allow(missing_docs, reason = "the fields are named after the library's calls")]
pub struct Position {
    pub lane: u32,
    pub thread_index: [u32; 3],
    pub block_shape: [u32; 3],
    pub rank_in_block: u32,
    pub block_threads: u32,
    pub block_index: [u32; 3],
    pub grid_shape: [u32; 3],
    pub block_rank: usize,
    pub blocks: usize,
    pub rank: usize,
    pub threads: usize,
}

/// Gives each element the position of the thread that owns it.
#[kernel]
pub fn positions(out: Output<'_, Position>) {
    for element in out.mine() {
        element.set(Position {
            lane: warp::lane(),
            thread_index: block::thread_index(),
            block_shape: block::shape(),
            rank_in_block: block::rank(),
            block_threads: block::threads(),
            block_index: grid::block_index(),
            grid_shape: grid::shape(),
            block_rank: grid::block_rank(),
            blocks: grid::blocks(),
            rank: grid::rank(),
            threads: grid::threads(),
        });
    }
}

/// Plain arguments of many sizes and alignments.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(C)]
pub struct Arguments(pub u8, pub f64, pub [u16; 3], pub Task, pub i32, pub Parcel);

/// Copies its arguments out. One of them takes no space.
#[kernel]
#[allow(clippy::too_many_arguments)]
pub fn echo(
    byte: u8,
    float: f64,
    _nothing: (),
    odd: [u16; 3],
    task: Task,
    signed: i32,
    parcel: Parcel,
    out: Output<'_, Arguments>,
) {
    for element in out.mine() {
        element.set(Arguments(byte, float, odd, task, signed, parcel));
    }
}

/// A graph in compressed rows.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Graph<'a> {
    /// Where each vertex's edges start, and then where the last one's end.
    pub offsets: View<'a, u32>,
    /// The edges' far ends.
    pub targets: View<'a, u32>,
}

/// A derived argument that holds another, a plain field and a writable view.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Census<'a> {
    /// What each edge counts for.
    pub weight: u8,
    /// The graph.
    pub graph: Graph<'a>,
    /// One for each vertex.
    pub degrees: AtomicView<'a, u64>,
}

/// Adds the weight of each edge to the vertex at its far end.
#[kernel]
pub fn in_degrees(census: Census<'_>) {
    let Census { weight, graph: Graph { offsets, targets }, degrees } = census;
    for vertex in grid::indices(degrees.len()) {
        let edges = targets.slice(offsets.get(vertex) as usize..offsets.get(vertex + 1) as usize);
        for edge in 0..edges.len() {
            degrees.at(edges.get(edge) as usize).fetch_add(weight.into(), Relaxed, Device);
        }
    }
}

/// One round of [`scramble`].
#[inline(always)]
pub fn scrambled(value: u32) -> u32 {
    (value ^ value >> 15).wrapping_mul(0x2C1B_3C6D).wrapping_add(1)
}

/// Writes each input after `rounds` rounds. Many rounds keep a stream busy.
#[kernel]
pub fn scramble(input: View<'_, u32>, rounds: u32, out: Output<'_, u32>) {
    for element in out.mine() {
        element.set((0..rounds).fold(input.get(element.index()), |value, _| scrambled(value)));
    }
}
