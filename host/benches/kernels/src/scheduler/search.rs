//! Breadth-first search and shortest paths with no levels: a vertex is visited again if a shorter path turns up.

use core::array;
use core::ops::Range;

use interwarp_gpu::atomic::{Atomic, Relaxed, Scope::Device};
use interwarp_gpu::scheduler::{Context, Loop, SchedulerView, Workers};
use interwarp_gpu::{AtomicView, Item, KernelArg, View, kernel};

/// A graph in compressed rows, and the distances so far.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Search<'a> {
    /// Where each vertex's edges start, and where the last one's end.
    pub offsets: View<'a, u32>,
    /// Where each edge leads.
    pub targets: View<'a, u32>,
    /// The length of each edge, or nothing if all have length 1.
    pub weights: View<'a, u32>,
    /// `u32::MAX` for a vertex that has not been reached.
    pub distances: AtomicView<'a, u32>,
}

/// Edges to follow, all from one vertex. As a loop, it runs in pieces of `N` edges.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C, align(16))]
#[allow(missing_docs, reason = "the names say it")]
pub struct Visit<const N: usize> {
    pub start: u32,
    pub end: u32,
    pub vertex: u32,
    pub distance: u32,
}

impl<const N: usize> Loop for Visit<N> {
    const PIECE: u32 = N as u32;

    #[inline(always)]
    fn indices(&self) -> Range<u64> {
        self.start.into()..self.end.into()
    }

    #[inline(always)]
    fn with_indices(self, edges: Range<u64>) -> Self {
        Self { start: edges.start as u32, end: edges.end as u32, ..self }
    }
}

impl<'a> Search<'a> {
    #[inline(always)]
    fn known(self, vertex: u32) -> Atomic<'a, u32> {
        self.distances.at(vertex as usize)
    }

    /// A vertex that has come nearer is visited again, which makes this visit needless.
    #[inline(always)]
    fn is_current<const N: usize>(self, visit: Visit<N>) -> bool {
        self.known(visit.vertex).load(Relaxed, Device) == visit.distance
    }

    #[inline(always)]
    fn visit<const N: usize>(self, vertex: u32, distance: u32) -> Visit<N> {
        let [start, end] = [0, 1].map(|n| self.offsets.get(vertex as usize + n));
        Visit { start, end, vertex, distance }
    }
}

const WORKERS: Workers = Workers::threads().oldest_first();
/// A vertex with more edges spawns them in a round of its own.
const USUAL_DEGREE: u32 = 4;

/// For graphs of low degree: each edge is a task, and a thread follows it.
#[kernel]
pub fn search_by_edges(scheduler: SchedulerView<'_, Visit<1>>, search: Search<'_>) {
    let _ = scheduler.run(WORKERS, (), |visit, _, context| {
        let edge = |of: Visit<1>, n| Visit { start: of.start + n, end: of.start + n + 1, ..of };
        if visit.end - visit.start > 1 {
            let count = visit.end - visit.start;
            let Ok(mut room) = context.reserve(count) else { return Some(visit) };
            room.spawn_many(count, |n| edge(visit, n));
            return None;
        }
        let target = search.targets.get(visit.start as usize);
        let Ok(mut room) = context.reserve(USUAL_DEGREE) else { return Some(visit) };
        let distance = visit.distance + 1;
        let known = search.known(target).fetch_min(distance, Relaxed, Device);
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

/// For weighted graphs of low degree, where latency is all: a thread follows one edge, with no look
/// at its target first.
#[kernel(max_block_threads = 256, min_blocks_per_sm = 3)]
pub fn relax_by_edges(scheduler: SchedulerView<'_, Visit<1>>, search: Search<'_>) {
    let distance = |visit: &Visit<1>| visit.distance.into();
    let _ = scheduler.run_loops_by_priority(WORKERS, distance, (), |visit, _, _| {
        let edge = visit.start as usize;
        let (target, weight) = (search.targets.get(edge), search.weights.get(edge));
        // A path that is too long leads nowhere. This also has both loads under way before the
        // target's bounds are checked: the driver would move the weight's behind that check.
        let (target, distance) = match visit.distance.overflowing_add(weight) {
            (distance, false) => (target, distance),
            _ => (visit.vertex, u32::MAX),
        };
        let is_current = search.is_current(visit);
        let known = search.known(target).fetch_min(distance, Relaxed, Device);
        let next = search.visit(target, distance);
        // The task goes on as the target's visit, which needs no room.
        (is_current & (distance < known) & (next.start < next.end)).then_some(next)
    });
}

/// The edges that a thread follows at once in a graph with hubs.
const DEPTH: usize = 8;

/// Follows a piece's edges. Most lead nowhere new, so a load comes before any update.
#[inline(always)]
fn follow_edges<const WEIGHTED: bool>(
    search: Search<'_>,
    visit: Visit<DEPTH>,
    context: &mut Context<'_, Visit<DEPTH>>,
) -> Option<Visit<DEPTH>> {
    let (edges, is_current) = (visit.start as usize..visit.end as usize, search.is_current(visit));
    // With weights, most visits are overtaken. So a vertex gets its edges only when its turn comes.
    if WEIGHTED && edges.is_empty() {
        let all = search.visit(visit.vertex, visit.distance);
        return (is_current & (all.start < all.end)).then_some(all);
    }
    let weights = if WEIGHTED { search.weights.slice(edges.clone()) } else { search.weights };
    let targets = search.targets.slice(edges);
    let edge = |n| (targets.get(n), visit.distance + if WEIGHTED { weights.get(n) } else { 1 });
    let ends: [_; DEPTH] =
        array::from_fn(|n| if n < targets.len() { edge(n) } else { (0, u32::MAX) });
    if !is_current {
        return None;
    }
    // Bit `n` is set if edge `n` may lead somewhere new.
    let mut hopeful = (0..DEPTH).fold(0u32, |bits, n| {
        let (vertex, distance) = ends[n];
        let is_nearer = n < targets.len() && distance < search.known(vertex).load(Relaxed, Device);
        bits | u32::from(is_nearer) << n
    });
    let Ok(mut room) = context.reserve(hopeful.count_ones()) else { return Some(visit) };
    while hopeful != 0 {
        let (vertex, distance) = edge(hopeful.trailing_zeros() as usize);
        hopeful &= hopeful - 1;
        let known = search.known(vertex).fetch_min(distance, Relaxed, Device);
        let next = match WEIGHTED {
            true => Visit { start: 0, end: 0, vertex, distance },
            false => search.visit(vertex, distance),
        };
        if (distance < known) & (WEIGHTED | (next.start < next.end)) {
            room.spawn(next);
        }
    }
    None
}

/// For graphs with hubs: a vertex is a loop over its edges.
#[kernel(max_block_threads = 256, min_blocks_per_sm = 3)]
pub fn search_by_loops(scheduler: SchedulerView<'_, Visit<DEPTH>>, search: Search<'_>) {
    let _ = scheduler
        .run_loops(WORKERS, (), |visit, _, context| follow_edges::<false>(search, visit, context));
}

/// The same with weights, and so with priorities.
#[kernel(max_block_threads = 256, min_blocks_per_sm = 3)]
pub fn relax_by_loops(scheduler: SchedulerView<'_, Visit<DEPTH>>, search: Search<'_>) {
    let distance = |visit: &Visit<DEPTH>| visit.distance.into();
    let _ = scheduler.run_loops_by_priority(WORKERS, distance, (), |visit, _, context| {
        follow_edges::<true>(search, visit, context)
    });
}
