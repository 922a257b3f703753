//! Walks a random tree, in the manner of the Unbalanced Tree Search benchmark.
//!
//! A node is 48 random bits above its depth. peers/sched_tree.cu has the same trees.

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::scheduler::{SchedulerView, Workers};
use interwarp_gpu::warp::{self, Lanes};
use interwarp_gpu::{AtomicView, KernelArg, kernel};

use crate::scatter::scatter64;

/// The odds that give a tree its shape.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Tree<'a> {
    /// The chance that a node has children, in units of 2^-32.
    pub fertility: u32,
    /// It then has at least this many,
    pub fewest: u32,
    /// and one of this many numbers, all equally likely.
    pub choices: u32,
    /// Nodes at this depth have none.
    pub depth: u32,
    /// Gets the sum of the depths of all nodes.
    pub depths: AtomicView<'a, u64>,
}

/// The child of `node` with this index.
#[inline(always)]
pub fn child(node: u64, index: u32) -> u64 {
    scatter64(node.wrapping_add(u64::from(index + 1) << 16)) & !0xFFFF | (node + 1) & 0xFFFF
}

/// Visits every node below the seeds, as a task of its own.
#[kernel]
pub fn walk_tree(scheduler: SchedulerView<'_, u64>, tree: Tree<'_>) {
    let depths = scheduler.run(Workers::threads(), 0, |node, depths, context| {
        let depth = node as u32 & 0xFFFF;
        if depth < tree.depth && ((node >> 32) as u32) < tree.fertility {
            let count = tree.fewest + (((node as u32 >> 16) * tree.choices) >> 16);
            let Ok(mut room) = context.reserve(count) else { return Some(node) };
            room.spawn_many(count, |index| child(node, index));
        }
        *depths += u64::from(depth);
        None
    });
    let depths = Lanes::FULL.reduce(depths.unwrap_or(0), u64::wrapping_add);
    if warp::lane() == 0 {
        tree.depths.at(0).fetch_add(depths, Relaxed, Scope::Device);
    }
}
