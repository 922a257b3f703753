//! The kernels of the `sync.*` cases.

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::sync::{
    CellView, ChannelView, GridBarrierView, MailboxView, Many, MutexView, WaitError,
};
use interwarp_gpu::{AtomicView, Output, block, grid, kernel};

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

/// Block 0 serves, and block 1 returns. Each adds one to the words of the
/// ball. Each leaves the sum of the last that it got in `out`.
///
/// `receive` is given the first word of the ball before.
#[inline(always)]
fn rally<const N: usize, E>(
    rounds: u32,
    out: AtomicView<'_, u32>,
    mut send: impl FnMut([u32; N]) -> Result<(), E>,
    mut receive: impl FnMut(u32) -> Result<[u32; N], E>,
) -> Result<(), E> {
    let (me, mut ball) = (grid::block_rank(), [0; N]);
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

/// A rally of 64 bytes through two channels.
#[kernel]
pub fn rally_by_channels(
    channels: Many<ChannelView<'_, [u32; 16]>>,
    rounds: u32,
    out: AtomicView<'_, u32>,
) {
    let (mine, theirs) = (channels.at(grid::block_rank()), channels.at(grid::block_rank() ^ 1));
    if let (Some(mut mine), Some(mut theirs)) = (mine.receiver(), theirs.sender()) {
        let _ = rally(rounds, out, |ball| theirs.send(ball), |_| mine.receive());
    }
}

/// Answers each of the host's requests, until it closes a channel.
#[kernel]
pub fn serve(
    requests: ChannelView<'_, [u32; 4]>,
    replies: ChannelView<'_, [u32; 4]>,
) -> Result<(), WaitError> {
    if let (Some(mut requests), Some(mut replies)) = (requests.receiver(), replies.sender()) {
        loop {
            replies.send(requests.receive()?.map(|word| word + 1))?;
        }
    }
    Ok(())
}

/// Answers one request as [`serve`] does.
#[kernel]
pub fn answer(request: [u32; 4], reply: Output<'_, [u32; 4]>) {
    reply.mine().for_each(|reply| reply.set(request.map(|word| word + 1)));
}
