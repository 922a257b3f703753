//! Runs a forest whose tasks are loops over siblings, with or without priorities.

use core::ops::Range;

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::scheduler::{Context, Loop, SchedulerView, Workers};
use interwarp_gpu::{AtomicView, Item, KernelArg, View, kernel};

use super::forest::Forest;

/// Some nodes in a row, and their parent's priority.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Span {
    pub start: u32,
    pub end: u32,
    pub priority: f64,
}

impl Loop for Span {
    const PIECE: u32 = 3;

    fn indices(&self) -> Range<u64> {
        self.start.into()..self.end.into()
    }

    fn with_indices(self, nodes: Range<u64>) -> Self {
        Self { start: nodes.start as u32, end: nodes.end as u32, ..self }
    }
}

/// Which of the scheduler's calls runs the tasks.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u32)]
#[allow(missing_docs, reason = "each is named after its call")]
pub enum Call {
    Loops,
    ByPriority,
    LoopsByPriority,
}

/// A forest, and what it takes to run it as spans.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Spans<'a> {
    /// Of its manner, `yields` and `batch` do not count.
    pub forest: Forest<'a>,
    /// The priority of each node's children.
    pub priorities: View<'a, f64>,
    /// Gets each node's place in the order of running.
    pub places: AtomicView<'a, u32>,
    /// How to run them.
    pub call: Call,
}

/// Runs the nodes of `span`. Of lanes that share it, the first does all.
#[inline(always)]
fn run_nodes(spans: Spans<'_>, span: Span, context: &mut Context<'_, Span>) -> Option<Span> {
    let Forest { children, letters, runs, begun, manner } = spans.forest;
    assert!(spans.call == Call::ByPriority || span.end - span.start <= Span::PIECE);
    let is_first = context.lanes().rank() == 0;
    for node in span.start as usize..span.end as usize {
        let (start, end) = (children.get(node), children.get(node + 1));
        let wanted = if is_first && start < end { 1 + manner.excess as u32 } else { 0 };
        let Ok(mut room) = context.reserve(wanted) else {
            return Some(Span { start: node as u32, ..span });
        };
        if is_first {
            spans.places.at(node).store(begun.at(0).fetch_add(1, Relaxed, Device), Relaxed, Device);
            // SAFETY: the parent wrote the letter before the spawn, and nobody else touches it.
            runs.at(node).fetch_add(unsafe { letters.read(node) }, Relaxed, Device);
            // Each load finds the 1 that was just added.
            let mut waited = 0;
            while waited < manner.delay {
                waited += runs.at(node).load(Relaxed, Device).max(1);
            }
            // SAFETY: this thread alone spawns the children, which read their letters afterwards.
            (start..end).for_each(|child| unsafe { letters.write(child as usize, 1) });
            if start < end {
                room.spawn(Span { start, end, priority: spans.priorities.get(node) });
            }
            if node as u32 == manner.cancel_at {
                context.cancel();
            }
        }
    }
    None
}

/// Runs the forest below the seeds.
#[kernel]
pub fn run_spans(scheduler: SchedulerView<'_, Span>, spans: Spans<'_>) {
    let manner = spans.forest.manner;
    let workers = if manner.are_warps { Workers::warps() } else { Workers::threads() };
    let workers = if manner.oldest_first { workers.oldest_first() } else { workers };
    let priority = |span: &Span| span.priority;
    let handle =
        |span, (): &mut (), context: &mut Context<'_, Span>| run_nodes(spans, span, context);
    let _ = match spans.call {
        Call::Loops => scheduler.run_loops(workers, (), handle),
        Call::ByPriority => scheduler.run_by_priority(workers, priority, (), handle),
        Call::LoopsByPriority => scheduler.run_loops_by_priority(workers, priority, (), handle),
    };
}

/// A loop with 64-bit indices.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct Indices(pub u64, pub u64);

impl Loop for Indices {
    const PIECE: u32 = u32::MAX;

    fn indices(&self) -> Range<u64> {
        self.0..self.1
    }

    fn with_indices(self, indices: Range<u64>) -> Self {
        Self(indices.start, indices.end)
    }
}

/// Adds up the lengths of the pieces, and the squares of their ends less those of their starts.
#[kernel]
pub fn measure_pieces(scheduler: SchedulerView<'_, Indices>, sums: AtomicView<'_, u64>) {
    let _ = scheduler.run_loops(Workers::threads(), (), |Indices(start, end), _, _| {
        assert!(end.saturating_sub(start) <= Indices::PIECE.into());
        let squares = end.wrapping_mul(end).wrapping_sub(start.wrapping_mul(start));
        sums.at(0).fetch_add(end.saturating_sub(start), Relaxed, Device);
        sums.at(1).fetch_add(squares, Relaxed, Device);
        None
    });
}
