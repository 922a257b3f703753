//! Breadth-first search with no levels: a vertex is visited again if a shorter path turns up.
//!
//! Each kernel has all loads of one kind under way before it uses any.

use core::array;

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::scheduler::{SchedulerView, Workers};
use interwarp_gpu::{AtomicView, Item, KernelArg, View, kernel, warp};

/// A graph in compressed rows, and the distances so far.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Search<'a> {
    /// Where each vertex's edges start, and where the last one's end.
    pub offsets: View<'a, u32>,
    /// Where each edge leads.
    pub targets: View<'a, u32>,
    /// `u32::MAX` for a vertex that has not been reached.
    pub distances: AtomicView<'a, u32>,
}

/// Edges to follow, all from one vertex.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C, align(16))]
#[allow(missing_docs, reason = "the names say it")]
pub struct Visit {
    pub start: u32,
    pub end: u32,
    pub vertex: u32,
    pub distance: u32,
}

impl Search<'_> {
    #[inline(always)]
    fn visit(self, vertex: u32, distance: u32) -> Visit {
        let [start, end] = [0, 1].map(|n| self.offsets.get(vertex as usize + n));
        Visit { start, end, vertex, distance }
    }
}

/// A vertex with more edges spawns them in a round of its own.
const USUAL_DEGREE: u32 = 4;

/// For graphs of low degree: each edge is a task, and a thread follows it.
#[kernel]
pub fn search_by_edges(scheduler: SchedulerView<'_, Visit>, search: Search<'_>) {
    let _ = scheduler.run(Workers::threads().oldest_first(), (), |visit, _, context| {
        let edge = |of: Visit, n| Visit { start: of.start + n, end: of.start + n + 1, ..of };
        if visit.end - visit.start > 1 {
            let count = visit.end - visit.start;
            let Ok(mut room) = context.reserve(count) else { return Some(visit) };
            room.spawn_many(count, |n| edge(visit, n));
            return None;
        }
        let target = search.targets.get(visit.start as usize);
        let Ok(mut room) = context.reserve(USUAL_DEGREE) else { return Some(visit) };
        let distance = visit.distance + 1;
        let known = search.distances.at(target as usize).fetch_min(distance, Relaxed, Device);
        let next = search.visit(target, distance);
        let count = next.end - next.start;
        if (known <= distance) | (count == 0) {
            return None;
        } else if count > USUAL_DEGREE {
            return Some(next);
        }
        room.spawn_many(count, |n| edge(next, n));
        None
    });
}

/// The edges that each lane follows at once.
const DEPTH: usize = 8;
/// The edges of one task. A vertex with more is cut into pieces.
const PIECE: u32 = 32 * DEPTH as u32;

/// For graphs with hubs: a warp shares a vertex.
#[kernel]
pub fn search_by_warps(scheduler: SchedulerView<'_, Visit>, search: Search<'_>) {
    let _ = scheduler.run(Workers::warps().oldest_first(), (), |visit, _, context| {
        let (lane, len) = (warp::lane(), visit.end - visit.start);
        let known = |vertex: u32| search.distances.at(vertex as usize);
        if len > PIECE {
            // At most 64 pieces at a time, so that other warps soon help with a hub.
            let size = len.div_ceil(64).next_multiple_of(PIECE);
            let mine = (len.div_ceil(size) + 31 - lane) / 32;
            let Ok(mut room) = context.reserve(mine) else { return Some(visit) };
            for n in (0..2).filter(|&n| n < mine) {
                let start = visit.start + (32 * n + lane) * size;
                room.spawn(Visit { start, end: visit.end.min(start + size), ..visit });
            }
            return None;
        }
        let distance = visit.distance + 1;
        let latest = known(visit.vertex).load(Relaxed, Device);
        // Bit `n` is set if this lane's edge `n` may lead somewhere new.
        let mut hopeful = 0u32;
        let target = |n: u32| search.targets.get((visit.start + 32 * n + lane) as usize);
        if len <= 32 {
            if lane < len {
                hopeful = u32::from(distance < known(target(0)).load(Relaxed, Device));
            }
        } else {
            let edges: [u32; DEPTH] = array::from_fn(|n| 32 * n as u32 + lane);
            let targets = array::from_fn::<_, DEPTH, _>(|n| {
                if edges[n] < len { target(n as u32) } else { visit.vertex }
            });
            let seen = targets.map(|target| known(target).load(Relaxed, Device));
            for (n, seen) in seen.into_iter().enumerate() {
                hopeful |= u32::from(distance < seen) << n;
            }
        }
        if latest < visit.distance {
            hopeful = 0;
        }
        let Ok(mut room) = context.reserve(hopeful.count_ones()) else { return Some(visit) };
        while hopeful != 0 {
            let vertex = target(hopeful.trailing_zeros());
            hopeful &= hopeful - 1;
            let known = known(vertex).fetch_min(distance, Relaxed, Device);
            let next = search.visit(vertex, distance);
            if (distance < known) & (next.start < next.end) {
                room.spawn(next);
            }
        }
        None
    });
}
