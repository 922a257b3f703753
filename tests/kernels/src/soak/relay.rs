//! In each step a warp pushes a batch and pops any. Each lane then sends its share of that batch to a
//! thread of the next warp, and receives one from the warp before.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::queue::BatchQueueView;
use interwarp_gpu::sync::{ChannelView, Many};
use interwarp_gpu::warp::Lanes;
use interwarp_gpu::{AtomicView, KernelArg, grid, kernel};

use super::{Counted, seal};

/// The words of a batch, which are a [`message`] for each lane.
pub const BATCH_LEN: u32 = 64;

/// What happens to each item once.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
#[allow(missing_docs, reason = "each is named after its call")]
pub enum Event {
    Push,
    Pop,
    Send,
    Receive,
}

impl Counted for Event {
    #[inline(always)]
    fn place(self) -> u32 {
        self as u32
    }
}

/// An item as it travels: two words, each of which depends on its number.
#[inline(always)]
pub fn message(item: u32, round: u32) -> [u64; 2] {
    [seal(item, round), !seal(item, round)]
}

/// One round.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Relay<'a> {
    /// It salts the checksums, so that nothing left from an earlier round passes.
    pub number: u32,
    /// It has a place for each warp.
    pub batches: BatchQueueView<'a, u64>,
    /// One for each thread, on which that receives.
    pub channels: Many<ChannelView<'a, [u64; 2]>>,
    /// The [`Event`]s of each item. There is an item for each thread and step.
    pub ledger: AtomicView<'a, u32>,
}

impl Relay<'_> {
    #[inline(always)]
    fn is_whole(self, words: [u64; 2]) -> bool {
        let due = message(words[0] as u32, self.number);
        (due[0] ^ words[0]) | (due[1] ^ words[1]) == 0
    }

    /// A torn message is not signed for, and so counts as lost.
    #[inline(always)]
    fn sign(self, words: [u64; 2], event: Event) {
        if self.is_whole(words) {
            self.ledger.at(words[0] as u32 as usize).fetch_add(event.unit(), Relaxed, Device);
        }
    }

    /// This lane's share of a batch, or zeros unless the warp has got one whole batch in its order.
    #[inline(always)]
    fn pop(self, lanes: Lanes) -> [u64; 2] {
        let [a, b] = self.batches.try_pop::<2>(lanes).unwrap_or([None; 2]);
        let words = [a.unwrap_or(0), b.unwrap_or(0)];
        let first = lanes.broadcast(words[0] as u32);
        let is_right = self.is_whole(words) && words[0] as u32 == first.wrapping_add(lanes.rank());
        if lanes.all(is_right) { words } else { [0; 2] }
    }
}

/// Runs a round, in whole warps that are all resident. No thread leaves early, since its warp needs it.
#[kernel]
pub fn relay(round: Relay<'_>) {
    let (lanes, next) = (Lanes::warp(), (grid::rank() + 32) % grid::threads());
    let ends = (round.channels.at(next).sender(), round.channels.at(grid::rank()).receiver());
    let (Some(mut sender), Some(mut receiver)) = ends else { panic!("an end was taken") };
    for item in grid::indices(round.ledger.len()) {
        let own = message(item as u32, round.number);
        if round.batches.try_push(lanes, own, BATCH_LEN).is_ok() {
            round.sign(own, Event::Push);
        }
        let popped = round.pop(lanes);
        round.sign(popped, Event::Pop);
        if sender.send(popped).is_ok() {
            round.sign(popped, Event::Send);
        }
        round.sign(receiver.receive().unwrap_or([0; 2]), Event::Receive);
    }
}
