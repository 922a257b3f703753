//! Runs scripts of pushes and pops of whole batches.

use core::array;

use interwarp_gpu::queue::{BatchQueueView, Team, WholeBlock};
use interwarp_gpu::warp::Lanes;
use interwarp_gpu::{Item, KernelArg, Output, block, kernel};

use crate::history::{Clock, Interval};
use crate::queue::Op;

/// One thread's part in a call of its team's, and afterwards what it saw.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct Turn {
    /// The same for the whole team.
    pub op: Op,
    /// Whether a batch went in or came out.
    pub succeeded: bool,
    /// The number and the length of the batch to push. After a pop, the number in this thread's
    /// items, and how many it got.
    pub batch: [u32; 2],
    /// When it ran.
    pub time: Interval,
}

/// Thread `r` of `n` takes turns `r`, `r + n` and so on.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Turns<'a> {
    /// The turns of all threads.
    pub turns: Output<'a, Turn>,
    /// Times them.
    pub clock: Clock<'a>,
}

/// An item that knows its batch, and its place there.
pub trait Placed: Item + PartialEq {
    /// `place` is below 2^12, and `batch` below 2^20.
    fn at(batch: u32, place: u32) -> Self;
    /// Its batch.
    fn batch(self) -> u32;
}

impl Placed for u32 {
    fn at(batch: u32, place: u32) -> Self {
        batch << 12 | place
    }

    fn batch(self) -> u32 {
        self >> 12
    }
}

/// An item with padding, of which three fill no whole number of wide accesses.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(C)]
pub struct Padded(u16, u32);

impl Placed for Padded {
    fn at(batch: u32, place: u32) -> Self {
        Self(place as u16, batch)
    }

    fn batch(self) -> u32 {
        self.1
    }
}

/// Each member pushes `PUSH` items at a time, and pops `POP`.
#[inline(always)]
fn run<T: Placed, const PUSH: usize, const POP: usize>(
    queue: BatchQueueView<'_, T>,
    Turns { turns, clock }: Turns<'_>,
    (team, member): (impl Team, u32),
) {
    for element in turns.mine() {
        let mut turn = element.get();
        turn.time.start = clock.now();
        if turn.op == Op::Push {
            let items: [T; PUSH] =
                array::from_fn(|n| T::at(turn.batch[0], member * PUSH as u32 + n as u32));
            turn.succeeded = queue.try_push(team, items, turn.batch[1]).is_ok();
        } else if turn.op == Op::Pop
            && let Some(items) = queue.try_pop::<POP>(team)
        {
            let (batch, count) =
                (items[0].map_or(0, T::batch), items.iter().flatten().count() as u32);
            let expected = |n| (n < count).then(|| T::at(batch, member * POP as u32 + n));
            assert!((0..POP).all(|n| items[n] == expected(n as u32)), "a batch is torn");
            (turn.succeeded, turn.batch) = (true, [batch, count]);
        }
        turn.time.end = clock.now();
        element.set(turn);
    }
}

/// Runs a script by blocks, whose items move in wide accesses.
#[kernel]
pub fn batch_queue_by_blocks(queue: BatchQueueView<'_, u32>, turns: Turns<'_>) {
    run::<_, 4, 8>(queue, turns, (WholeBlock, block::rank()));
}

/// Runs a script by warps.
#[kernel]
pub fn batch_queue_by_warps(queue: BatchQueueView<'_, Padded>, turns: Turns<'_>) {
    run::<_, 3, 3>(queue, turns, (Lanes::warp(), Lanes::warp().rank()));
}
