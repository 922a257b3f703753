//! The instructions of litmus programs, which the checker and the GPU both run.

pub mod stress;

use interwarp_gpu::atomic::{self, Atomic, Scope};
use interwarp_gpu::warp::Lanes;
use interwarp_gpu::{AtomicView, Item, Output, Shared, block};

/// How many words a program has.
pub const WORDS: usize = 3;

/// An ordering. An operation takes the part of it that it can have.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u8)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

/// A scope, by its name in PTX.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u8)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Reach {
    Cta,
    Gpu,
}

/// An instruction. Its first number is a word, and all words start at zero.
#[derive(Clone, Copy, Debug, Item)]
#[repr(u8)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Op {
    Rest,
    /// Adds the value to the outcome.
    Load(usize, Order, Reach),
    /// Loads until it finds the value.
    Await(usize, u32, Order, Reach),
    Store(usize, u32, Order, Reach),
    Increment(usize, Order, Reach),
    /// An exchange that never finds what it expects. It adds the value to the outcome.
    FailToExchange(usize, Order, Reach),
    /// A relaxed one does nothing.
    Fence(Order, Reach),
    /// A plain read. It adds the value to the outcome.
    Read(usize),
    /// A plain write.
    Write(usize, u32),
    Barrier,
    WarpSync,
    /// A vote, a shuffle, a match and a sum.
    WarpExchanges,
}

/// Where the threads and the words are.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u8)]
pub enum Layout {
    /// Each thread in a block of its own.
    Apart,
    /// Two threads to a block.
    Pairs,
    /// One block, on global memory.
    Together,
    /// One block, on shared memory.
    Shared,
}

/// Memory that can be accessed both atomically and plainly.
///
/// Some programs race on purpose. That is harmless here: any value is a valid
/// word, and what a plain read finds is only compared.
pub trait Memory: Copy {
    /// A word, for an atomic access.
    fn word(&self, index: usize) -> Atomic<'_, u32>;
    /// A plain read.
    fn get(self, index: usize) -> u32;
    /// A plain write.
    fn set(self, index: usize, value: u32);
}

impl Memory for AtomicView<'_, u32> {
    #[inline(always)]
    fn word(&self, index: usize) -> Atomic<'_, u32> {
        self.at(index)
    }

    #[inline(always)]
    fn get(self, index: usize) -> u32 {
        // SAFETY: it is the same memory; see the trait for races.
        unsafe { Output::from_raw_parts(self.as_ptr(), self.len()).read(index) }
    }

    #[inline(always)]
    fn set(self, index: usize, value: u32) {
        // SAFETY: it is the same memory; see the trait for races.
        unsafe { Output::from_raw_parts(self.as_ptr(), self.len()).write(index, value) }
    }
}

impl Memory for Shared<u32> {
    #[inline(always)]
    fn word(&self, index: usize) -> Atomic<'_, u32> {
        self.at(index)
    }

    #[inline(always)]
    fn get(self, index: usize) -> u32 {
        // SAFETY: see the trait.
        unsafe { self.read(index) }
    }

    #[inline(always)]
    fn set(self, index: usize, value: u32) {
        // SAFETY: see the trait.
        unsafe { self.write(index, value) }
    }
}

#[inline(always)]
fn scope(reach: Reach) -> Scope {
    if reach == Reach::Cta { Scope::Block } else { Scope::Device }
}

#[inline(always)]
fn load(word: Atomic<'_, u32>, order: Order, reach: Reach) -> u32 {
    match order {
        Order::Relaxed | Order::Release => word.load(atomic::Relaxed, scope(reach)),
        _ => word.load(atomic::Acquire, scope(reach)),
    }
}

#[inline(always)]
fn store(word: Atomic<'_, u32>, value: u32, order: Order, reach: Reach) {
    match order {
        Order::Relaxed | Order::Acquire => word.store(value, atomic::Relaxed, scope(reach)),
        _ => word.store(value, atomic::Release, scope(reach)),
    }
}

/// Calls `$word.$update` with the ordering that `$order` names.
macro_rules! update {
    ($word:ident.$update:ident($($value:expr),*; $order:expr, $reach:expr)) => {
        match $order {
            Order::Relaxed => $word.$update($($value,)* atomic::Relaxed, scope($reach)),
            Order::Acquire => $word.$update($($value,)* atomic::Acquire, scope($reach)),
            Order::Release => $word.$update($($value,)* atomic::Release, scope($reach)),
            _ => $word.$update($($value,)* atomic::AcqRel, scope($reach)),
        }
    };
}

#[inline(always)]
fn fence(order: Order, reach: Reach) {
    match order {
        Order::Relaxed => {}
        Order::Acquire => atomic::fence(atomic::Acquire, scope(reach)),
        Order::Release => atomic::fence(atomic::Release, scope(reach)),
        Order::AcqRel => atomic::fence(atomic::AcqRel, scope(reach)),
        Order::SeqCst => atomic::fence(atomic::SeqCst, scope(reach)),
    }
}

impl Op {
    /// Whether what it finds is part of the outcome.
    pub fn is_observed(self) -> bool {
        matches!(self, Self::Load(..) | Self::FailToExchange(..) | Self::Read(_))
    }

    /// The word that it accesses, or zero.
    #[inline(always)]
    pub fn word(self) -> usize {
        match self {
            Self::Load(word, ..)
            | Self::Await(word, ..)
            | Self::Store(word, ..)
            | Self::Increment(word, ..)
            | Self::FailToExchange(word, ..)
            | Self::Read(word)
            | Self::Write(word, _) => word,
            _ => 0,
        }
    }

    /// Returns its part of the outcome, or zero. Its word lies at `index` in `memory`.
    #[inline(always)]
    pub fn perform(self, memory: impl Memory, index: usize) -> u32 {
        let word = memory.word(index);
        match self {
            Self::Rest => {}
            Self::Load(_, order, reach) => return load(word, order, reach),
            Self::Await(_, value, order, reach) => while load(word, order, reach) != value {},
            Self::Store(_, value, order, reach) => store(word, value, order, reach),
            Self::Increment(_, order, reach) => _ = update!(word.fetch_add(1; order, reach)),
            Self::FailToExchange(_, order, reach) => {
                let (Ok(found) | Err(found)) =
                    update!(word.compare_exchange(u32::MAX, 0; order, reach));
                return found;
            }
            Self::Fence(order, reach) => fence(order, reach),
            Self::Read(_) => return memory.get(index),
            Self::Write(_, value) => memory.set(index, value),
            Self::Barrier => block::sync(),
            Self::WarpSync => Lanes::warp().sync(),
            Self::WarpExchanges => {
                let lanes = Lanes::warp();
                _ = (lanes.ballot(true), lanes.broadcast(0u32), lanes.matching(0), lanes.sum(1));
            }
        }
        0
    }
}
