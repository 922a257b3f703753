//! The `sched.*` cases.

mod decades;
mod graph;
mod search;
mod tree;

use self::decades::{nine_decades, up_to_1000};
use self::graph::Graph;
use crate::measure::{Case, Peer};
use crate::queue;

pub const CASES: &[Case] = &[
    Case::new("sched.queue.block", "peer-queue", queue::block).bar(1.3).differs(
        "ours takes 1,024 items at a time and orders other memory; the peer takes 32, blocks, and may be relaxed",
    ),
    Case::new("sched.queue.block.batched", "peer-queue", queue::whole_batches).bar(0.85).differs(queue::BLOCKING_RING),
    Case::new("sched.bfs.grid", "peer-sched_bfs", search::grid).bar(2.0),
    Case::new("sched.bfs.grid.cooperative", "peer-sched_bfs", search::grid).differs(ONE_LAUNCH),
    Case::new("sched.bfs.rmat", "peer-sched_bfs", search::rmat).bar(1.0),
    Case::new("sched.bfs.rmat.cooperative", "peer-sched_bfs", search::rmat).differs(ONE_LAUNCH),
    Case::new("sched.sssp.grid", "peer-sched_sssp", search::weighted_grid).bar(2.0),
    Case::new("sched.sssp.rmat", "peer-sched_sssp", search::weighted_rmat).bar(1.0),
    Case::against(
        "sched.decades.grid",
        Peer::Here(|bench| up_to_1000(bench, Graph::grid(&bench.device)?)),
        |bench| nine_decades(bench, Graph::grid(&bench.device)?),
    )
    .bar(0.5)
    .differs(OTHER_WEIGHTS),
    Case::against(
        "sched.decades.rmat",
        Peer::Here(|bench| up_to_1000(bench, Graph::rmat(&bench.device)?)),
        |bench| nine_decades(bench, Graph::rmat(&bench.device)?),
    )
    .bar(0.5)
    .differs(OTHER_WEIGHTS),
    Case::new("sched.tree", "peer-sched_tree", tree::bushy).bar(3.0).differs(ENDLESS_RING),
    Case::new("sched.tree.deep", "peer-sched_tree", tree::deep).bar(1.35).differs(ENDLESS_RING),
];

const OTHER_WEIGHTS: &str = "the peer is our own kernel, on weights from 1 to 1,000";
const ONE_LAUNCH: &str = "the peer is held to one launch";
const ENDLESS_RING: &str =
    "our tasks order other memory; the peer is relaxed, and has a cell for every task of the run";
