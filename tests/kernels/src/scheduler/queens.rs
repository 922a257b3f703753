//! Counts the ways to place N queens, with a task for each partial board.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::scheduler::{SchedulerView, Workers};
use interwarp_gpu::{AtomicView, kernel};

/// The free columns, and the squares of the next row that each kind of diagonal attacks.
pub type Board = [u32; 3];

/// Adds the solutions below the seeds to `solutions`.
#[kernel]
pub fn count_queens(scheduler: SchedulerView<'_, Board>, solutions: AtomicView<'_, u64>) {
    let found = scheduler.run(Workers::threads(), 0, |board, found, context| {
        let [free, left, right] = board;
        let mut squares = free & !left & !right;
        let count = squares.count_ones();
        let Ok(mut room) = context.reserve(count) else { return Some(board) };
        *found += u64::from(free == 0);
        room.spawn_many(count, |_| {
            let queen = squares & squares.wrapping_neg();
            squares ^= queen;
            [free ^ queen, (left | queen) << 1, (right | queen) >> 1]
        });
        None
    });
    if let Ok(found @ 1..) = found {
        solutions.at(0).fetch_add(found, Relaxed, Device);
    }
}
