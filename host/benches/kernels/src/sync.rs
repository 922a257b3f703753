//! The kernels of the `sync.*` cases.

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::sync::{CellView, GridBarrierView, MailboxView, Many, MutexView, WaitError};
use interwarp_gpu::{AtomicView, block, grid, kernel};

/// Passes `rounds` barriers. Each block counts its arrival at the last one, and
/// then in word 1 whether it sees all the arrivals.
#[kernel]
pub fn pass_barriers(barrier: GridBarrierView<'_>, rounds: u32, words: AtomicView<'_, u32>) {
    let is_first = block::rank() == 0;
    let passed = (1..rounds).try_for_each(|_| barrier.wait());
    if is_first && passed.is_ok() {
        words.at(0).fetch_add(1, Relaxed, Scope::Device);
    }
    if barrier.wait().is_ok()
        && is_first
        && words.at(0).load(Relaxed, Scope::Device) as usize == grid::blocks()
    {
        words.at(1).fetch_add(1, Relaxed, Scope::Device);
    }
}

/// The first thread of each block adds one under the lock, `rounds` times.
#[kernel]
pub fn increment(count: MutexView<'_, u32>, rounds: u32) {
    if block::rank() == 0 {
        let _ = (0..rounds).try_for_each(|_| count.lock().map(|mut count| *count += 1));
    }
}

/// Block 0 serves, and block 1 returns. Each adds one to the four words of the
/// ball. Each leaves the sum of the last that it got in `out`.
///
/// `receive` is given the first word of the ball before.
#[inline(always)]
fn rally(
    rounds: u32,
    out: AtomicView<'_, u32>,
    send: impl Fn([u32; 4]) -> Result<(), WaitError>,
    receive: impl Fn(u32) -> Result<[u32; 4], WaitError>,
) -> Result<(), WaitError> {
    let (me, mut ball) = (grid::block_rank(), [0; 4]);
    if me == 0 {
        for _ in 0..rounds {
            send(ball.map(|word| word + 1))?;
            ball = receive(ball[0])?;
        }
    } else {
        for _ in 0..rounds {
            ball = receive(ball[0])?;
            send(ball.map(|word| word + 1))?;
        }
    }
    out.at(me).store(ball.iter().sum(), Relaxed, Scope::Device);
    Ok(())
}

/// A rally through two cells.
#[kernel]
pub fn rally_by_cells(cells: Many<CellView<'_, [u32; 4]>>, rounds: u32, out: AtomicView<'_, u32>) {
    let (mine, theirs) = (cells.at(grid::block_rank()), cells.at(grid::block_rank() ^ 1));
    let send = |ball| {
        theirs.store(ball, Relaxed);
        Ok(())
    };
    let _ = rally(rounds, out, send, |last| mine.wait_until(Relaxed, |ball| ball[0] != last));
}

/// A rally through two mailboxes.
#[kernel]
pub fn rally_by_mail(
    boxes: Many<MailboxView<'_, [u32; 4]>>,
    rounds: u32,
    out: AtomicView<'_, u32>,
) {
    let (mine, theirs) = (boxes.at(grid::block_rank()), boxes.at(grid::block_rank() ^ 1));
    let _ = rally(rounds, out, |ball| theirs.send(ball), |_| mine.receive());
}
