//! The node pool, alone and under a chained table.

use interwarp_gpu::pool::PoolView;
use interwarp_gpu::sync::{Many, MutexView};
use interwarp_gpu::{Output, View, grid, kernel};

use super::report;

/// Allocates `rounds` nodes one after another, and frees
/// all but the last. Reports that one's index, or `u32::MAX`; how often the pool
/// was exhausted; and how often a node did not hold what was put in.
#[kernel]
pub fn churn_nodes(pool: PoolView<'_, [u32; 2]>, rounds: u32, out: Output<'_, [u32; 3]>) {
    let (me, mut result) = (grid::rank() as u32, [u32::MAX, 0, 0]);
    for round in 1..rounds + 1 {
        let Ok(mut node) = pool.allocate([me, 0]) else {
            result[1] += 1;
            continue;
        };
        node.set([node.get()[0], round]);
        result[2] += u32::from(node.get() != [me, round]);
        let index = node.into_index();
        if round == rounds {
            result[0] = index;
        } else {
            // SAFETY: this thread has just given it up.
            drop(unsafe { pool.reclaim(index) });
        }
    }
    report(out, result);
}

/// The end of a chain.
pub const NIL: u32 = u32::MAX;

/// A node of the chained table: the key, the next node, then the count, the sum
/// and the sum of squares.
pub type Entry = [u32; 5];

/// Keeps statistics by key in chains, whose heads lie under a lock each.
#[kernel]
pub fn chain(
    buckets: Many<MutexView<'_, u32>>,
    pool: PoolView<'_, Entry>,
    rows: View<'_, [u32; 2]>,
) {
    for [key, value] in grid::indices(rows.len()).map(|row| rows.get(row)) {
        let Ok(mut head) = buckets.at(key as usize % buckets.len()).lock() else {
            return;
        };
        // SAFETY: a chain's nodes are reached under its lock alone.
        let read = |index| unsafe { pool.read(index) };
        let mut index = *head;
        while index != NIL && read(index)[0] != key {
            index = read(index)[1];
        }
        if index == NIL {
            index = pool.allocate([key, *head, 0, 0, 0]).expect("each key has a node").into_index();
            *head = index;
        }
        let [_, next, count, sum, squares] = read(index);
        // SAFETY: as above.
        unsafe { pool.write(index, [key, next, count + 1, sum + value, squares + value * value]) };
    }
}
