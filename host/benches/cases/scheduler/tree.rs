//! `sched.tree`: every node of an unbalanced random tree is a task.

use anyhow::{Result, ensure};
use interwarp::{Buffer, RunReport, Scheduler};
use interwarp_workloads::scatter::scatter64;
use interwarp_workloads::scheduler::tree::{Tree, child, walk_tree};

use crate::measure::{Bench, RUNS, Timing};

/// Half of the nodes above depth 13 have from 1 to 15 children.
pub fn bushy(bench: &Bench) -> Result<Timing> {
    walk(bench, &[scatter64(5) & !0xFFFF], [1 << 31, 1, 15, 13], [104_930_272, 1_329_105_888])
}

/// A fifth of the nodes have five children, so the tree is 14,323 levels deep.
pub fn deep(bench: &Bench) -> Result<Timing> {
    let seeds: Vec<_> = (0..2000).map(|index| child(scatter64(370) & !0xFFFF, index)).collect();
    walk(bench, &seeds, [u32::MAX / 5, 5, 1, 0xFFFF], [98_610_085, 640_062_893_165])
}

/// `expected` is the number of nodes and the sum of their depths, by a walk on the CPU.
fn walk(bench: &Bench, seeds: &[u64], shape: [u32; 4], expected: [u64; 2]) -> Result<Timing> {
    let [fertility, fewest, choices, depth] = shape;
    let device = &bench.device;
    let mut state = (Scheduler::new(device)?, Buffer::zeroed(device, 1)?, RunReport::default());
    let timing = bench.measure(
        RUNS,
        &mut state,
        |(scheduler, depths, _)| depths.zero().and_then(|()| scheduler.seed(seeds)),
        |(scheduler, depths, report)| {
            let tree = Tree { fertility, fewest, choices, depth, depths: depths.atomic_view() };
            scheduler.run(walk_tree, tree).map(|done| *report = done)
        },
    )?;
    let (_, depths, report) = state;
    ensure!([report.tasks(), depths.to_vec()?[0]] == expected, "a node was lost or doubled");
    let rate = report.tasks() as f64 / timing.ms / 1e6;
    let note = format!("{rate:.1} G tasks/s, {} steals", report.steals());
    Ok(timing.noting(note))
}
