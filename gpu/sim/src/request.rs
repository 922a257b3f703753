//! What a thread asks of the scheduler. Every answer is one `u64`.

use std::panic::Location;

pub(crate) type CallSite = &'static Location<'static>;

#[derive(Clone, Copy)]
pub(crate) enum Request {
    /// About to touch memory.
    Access(MemoryAccess),
    /// The last access changed memory.
    Changed,
    /// The checker refused an access, and holds the reason.
    Refused,
    /// A view refused an index.
    OutOfBounds {
        index: u64,
        len: u64,
        site: CallSite,
    },
    /// The library has found a mistake of its caller's.
    Trap {
        reason: &'static str,
        site: CallSite,
    },
    Barrier(CallSite),
    Warp(WarpCall),
    /// Answered with the mask of the lanes that arrived here with the same key.
    Converge {
        key: u64,
        site: CallSite,
    },
    /// Answered with the address of this block's copy of a shared array.
    Shared {
        id: usize,
        bytes: usize,
    },
    /// Answered with the time in nanoseconds.
    Clock,
    Sleep(u32),
    Count(&'static str),
}

#[derive(Clone, Copy)]
pub(crate) struct MemoryAccess {
    pub address: usize,
    pub bytes: usize,
    pub align: usize,
    pub atomic: bool,
    pub site: CallSite,
}

#[derive(Clone, Copy)]
pub(crate) struct WarpCall {
    pub op: WarpOp,
    pub mask: u32,
    pub value: u64,
    /// The source lane of a shuffle.
    pub from: u32,
    pub site: CallSite,
}

/// A warp operation. As on the card, calls pair up by kind and mask, not by
/// their place in the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarpOp {
    /// `bar.warp.sync`
    Sync,
    /// `vote.sync.ballot`
    Ballot,
    /// `match.any.sync`
    Match,
    /// `shfl.sync.idx`
    Shuffle,
    /// `redux.sync.add`
    Sum,
}
