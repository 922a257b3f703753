//! Solves a knapsack problem by branch and bound, with the most promising branch first.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::scheduler::{SchedulerView, Workers};
use interwarp_gpu::{AtomicView, Item, KernelArg, View, kernel};

/// The choices so far.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct Branch {
    /// The first item that is still open.
    pub next: u32,
    /// The weight that is left.
    pub room: u32,
    /// The value that is packed.
    pub value: u32,
    /// No way to go on is worth more.
    pub bound: u32,
}

/// A problem, and the best packing so far.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Knapsack<'a> {
    /// Each item's weight and value, from the most value for its weight to the least.
    pub items: View<'a, [u32; 2]>,
    /// One word.
    pub best: AtomicView<'a, u32>,
}

impl Knapsack<'_> {
    /// Its bound is that of a packing which may take a part of one item.
    #[inline(always)]
    fn branch(self, next: u32, room: u32, value: u32) -> Branch {
        let (mut left, mut bound) = (room, value);
        for index in next as usize..self.items.len() {
            let [weight, worth] = self.items.get(index);
            if weight > left {
                bound += (u64::from(worth) * u64::from(left) / u64::from(weight)) as u32;
                break;
            }
            (left, bound) = (left - weight, bound + worth);
        }
        Branch { next, room, value, bound }
    }
}

/// Leaves the value of the best packing in `best`.
#[kernel]
pub fn pack_knapsack(scheduler: SchedulerView<'_, Branch>, knapsack: Knapsack<'_>) {
    let promise = |branch: &Branch| -f64::from(branch.bound);
    let _ = scheduler.run_by_priority(Workers::threads(), promise, (), |branch, _, context| {
        let Branch { next, room, value, bound } = branch;
        let best = knapsack.best.at(0).fetch_max(value, Relaxed, Device);
        if bound <= best || next as usize == knapsack.items.len() {
            return None;
        }
        let Ok(mut children) = context.reserve(2) else { return Some(branch) };
        let [weight, worth] = knapsack.items.get(next as usize);
        children.spawn(knapsack.branch(next + 1, room, value));
        if weight <= room {
            children.spawn(knapsack.branch(next + 1, room - weight, value + worth));
        }
        None
    });
}
