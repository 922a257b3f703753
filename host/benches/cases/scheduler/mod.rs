//! The `sched.*` cases. Those with a bar of zero report a further peer or input.

mod search;
mod tree;

use crate::measure::Case;
use crate::queue;

pub const CASES: &[Case] = &[
    ("sched.queue.block", "peer-queue", 1.0, queue::block),
    ("sched.queue.block.batched", "peer-queue", 0.0, queue::block),
    ("sched.bfs.grid", "peer-sched_bfs", 2.0, search::grid),
    ("sched.bfs.grid.cooperative", "peer-sched_bfs", 0.0, search::grid),
    ("sched.bfs.rmat", "peer-sched_bfs", 1.0, search::rmat),
    ("sched.bfs.rmat.cooperative", "peer-sched_bfs", 0.0, search::rmat),
    ("sched.bfs.rmat.split", "peer-sched_bfs", 0.0, search::rmat),
    ("sched.tree", "peer-sched_tree", 2.0, tree::bushy),
    ("sched.tree.deep", "peer-sched_tree", 0.0, tree::deep),
];
