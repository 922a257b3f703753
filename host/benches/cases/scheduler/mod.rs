//! The `sched.*` cases.

mod search;
mod tree;

use crate::measure::Case;
use crate::queue;

pub const CASES: &[Case] = &[
    Case::new("sched.queue.block", "peer-queue", queue::block).bar(1.3).differs(
        "ours takes 1,024 items at a time and orders other memory; the peer takes 32, blocks, and may be relaxed",
    ),
    Case::new("sched.queue.block.batched", "peer-queue", queue::block).differs(queue::RELAXED_RING),
    Case::new("sched.bfs.grid", "peer-sched_bfs", search::grid).bar(2.0),
    Case::new("sched.bfs.grid.cooperative", "peer-sched_bfs", search::grid).differs(ONE_LAUNCH),
    Case::new("sched.bfs.rmat", "peer-sched_bfs", search::rmat),
    Case::new("sched.bfs.rmat.cooperative", "peer-sched_bfs", search::rmat).differs(ONE_LAUNCH),
    Case::new("sched.tree", "peer-sched_tree", tree::bushy).bar(3.0).differs(ENDLESS_RING),
    Case::new("sched.tree.deep", "peer-sched_tree", tree::deep).differs(ENDLESS_RING),
];

const ONE_LAUNCH: &str = "the peer is held to one launch";
const ENDLESS_RING: &str =
    "our tasks order other memory; the peer is relaxed, and has a cell for every task of the run";
