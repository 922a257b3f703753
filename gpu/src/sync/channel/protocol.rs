//! What the two ends of a channel do to its words. Kernels and the host run this same code.
//!
//! The messages lie in a ring of slots. Each word of a slot holds four bytes of its message, and a
//! stamp that flips with each lap of the ring. So a message announces itself: the receiver needs one
//! trip to memory, and no flag. Two stamps are enough, because the receiver has read the word's last
//! value, and the sender writes the next only once it has learnt that.
//!
//! Each end also writes a word of its own, with its count of messages and whether it has closed.
//! The counts have 63 bits, and so never wrap.

use bytemuck::Pod;

use super::ChannelError;
use crate::item::{set_word, word};

/// The words of one line of the cache. No two writers share one.
const LINE: usize = 16;
/// The sender's word, which it writes when it closes.
const SENT: usize = 0;
/// The receiver's word.
const RECEIVED: usize = LINE;
/// Two words, each of which is 1 once its [`End`] has been taken.
const CLAIMS: usize = 2 * LINE;
const SLOTS: usize = 3 * LINE;
const CLOSED: u64 = 1 << 63;

/// One end of a channel.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the names say it")]
pub enum End {
    Sender,
    Receiver,
}

impl End {
    /// The index of the word that says whether this end has been taken.
    #[inline(always)]
    pub fn claim(self) -> usize {
        CLAIMS + self as usize
    }
}

/// A channel's words, as one end reaches them. Every access is atomic for each word, and relaxed
/// unless it is asked to acquire or release. A pair starts at an even index.
#[allow(missing_docs, reason = "the names say it")]
pub trait Wire {
    fn load(&self, index: usize) -> u64;
    fn store(&self, index: usize, value: u64);
    fn load_pair(&self, index: usize, acquires: bool) -> [u64; 2];
    fn store_pair(&self, index: usize, pair: [u64; 2], releases: bool);
}

/// The pairs of words in a slot. Even an empty message has one.
#[inline(always)]
fn pairs<T>() -> usize {
    size_of::<T>().div_ceil(8).max(1)
}

/// Runs `$body` for each `$pair` of one group of eight that is below `$end`. The compilers would
/// leave a loop rolled, and so keep the message in memory.
macro_rules! for_each_pair {
    ($pair:ident of $group:ident below $end:expr => $body:block) => {
        for_each_pair!(@ $pair $group $end, $body 0 1 2 3 4 5 6 7)
    };
    (@ $pair:ident $group:ident $end:expr, $body:block $($number:literal)*) => {$(
        let $pair = 8 * $group + $number;
        if $pair < $end $body
    )*};
}

/// Four bytes of a message, which goes on as zeros.
#[inline(always)]
fn half<T: Pod>(message: &T, index: usize) -> u32 {
    if 4 * index < size_of::<T>() { word(message, index) } else { 0 }
}

#[inline(always)]
fn set_half<T: Pod>(message: &mut T, index: usize, half: u32) {
    if 4 * index < size_of::<T>() {
        set_word(message, index, half);
    }
}

/// The words of a channel with room for `capacity` messages, all zero at first.
#[inline(always)]
pub fn words<T>(capacity: u32) -> usize {
    const { assert!(size_of::<T>() < 1 << 28) };
    SLOTS + ((capacity as usize).div_ceil(2) * 4 * pairs::<T>()).next_multiple_of(LINE)
}

/// How far one end has come.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    capacity: u32,
    slot: u32,
    /// The index of the slot's first word.
    start: usize,
    stamp: u32,
    count: u64,
    /// The receiver's word, as the sender last saw it.
    received: u64,
}

impl Cursor {
    /// The start of a channel whose capacity is at least 1.
    #[inline(always)]
    pub fn new(capacity: u32) -> Self {
        Self { capacity, slot: 0, start: SLOTS, stamp: 1, count: 0, received: 0 }
    }

    #[inline(always)]
    fn index(&self, pair: usize) -> usize {
        self.start + 4 * pair
    }

    /// Moves to the next slot. Two slots take turns, pair by pair, so that no two pairs of a message
    /// share 32 bytes. The card would fetch those from the host one after the other.
    #[inline(always)]
    fn advance<T>(&mut self) {
        self.start += if self.slot.is_multiple_of(2) { 2 } else { 4 * pairs::<T>() - 2 };
        (self.count, self.slot) = (self.count + 1, self.slot + 1);
        if self.slot == self.capacity {
            (self.slot, self.start, self.stamp) = (0, SLOTS, self.stamp ^ 1);
        }
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.received < CLOSED && self.count - self.received < self.capacity.into()
    }

    /// Lets the sender learn how far the receiver has come, and whether it has closed.
    #[inline(always)]
    #[track_caller]
    pub fn look_at_receiver(&mut self, wire: &impl Wire) {
        self.received = wire.load(RECEIVED);
    }

    /// Sends `message` if there is room, and says whether there was.
    #[inline(always)]
    #[track_caller]
    pub fn try_send<T: Pod>(
        &mut self,
        wire: &impl Wire,
        message: &T,
    ) -> Result<bool, ChannelError> {
        if !self.has_room() {
            self.look_at_receiver(wire);
            if !self.has_room() {
                return if self.received < CLOSED { Ok(false) } else { Err(ChannelError::Closed) };
            }
        }
        let stamped = |index| u64::from(self.stamp) << 32 | u64::from(half(message, index));
        for group in 0..pairs::<T>().div_ceil(8) {
            for_each_pair!(pair of group below pairs::<T>() => {
                // Only the last pair releases, so the others are under way meanwhile.
                let (words, is_last) = ([stamped(2 * pair), stamped(2 * pair + 1)], pair + 1 == pairs::<T>());
                wire.store_pair(self.index(pair), words, is_last);
            });
        }
        self.advance::<T>();
        Ok(true)
    }

    /// Takes the next message into `message`, if all of it has arrived, and says whether it had.
    #[inline(always)]
    #[track_caller]
    pub fn try_receive<T: Pod>(&mut self, wire: &impl Wire, message: &mut T) -> bool {
        for group in 0..pairs::<T>().div_ceil(8) {
            let mut stale = 0;
            for_each_pair!(pair of group below pairs::<T>() => {
                let [low, high] = wire.load_pair(self.index(pair), pair + 1 == pairs::<T>());
                stale |= ((low >> 32) as u32 ^ self.stamp) | ((high >> 32) as u32 ^ self.stamp);
                set_half(message, 2 * pair, low as u32);
                set_half(message, 2 * pair + 1, high as u32);
            });
            if stale & 1 != 0 {
                return false;
            }
        }
        self.advance::<T>();
        // It needs no release: the stamps have shown that the loads found this message.
        wire.store(RECEIVED, self.count);
        true
    }

    /// Fails if the sender has closed, and all its messages have been received. With the count in
    /// it, the closing cannot overtake a message.
    #[inline(always)]
    #[track_caller]
    pub fn look_at_sender(&self, wire: &impl Wire) -> Result<(), ChannelError> {
        if wire.load(SENT) == CLOSED | self.count { Err(ChannelError::Closed) } else { Ok(()) }
    }

    /// Tells the other end that this one is gone.
    #[inline(always)]
    #[track_caller]
    pub fn close(&self, wire: &impl Wire, end: End) {
        let index = match end {
            End::Sender => SENT,
            End::Receiver => RECEIVED,
        };
        wire.store(index, CLOSED | self.count);
    }
}
