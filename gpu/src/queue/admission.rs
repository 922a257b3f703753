//! Keeps the number of items within the capacity, so the ring never fills.

use crate::arch;
use crate::atomic::{Acquire, Atomic, Relaxed, Release, Scope::Device};
use crate::warp::Lanes;

/// Places taken are `admitted - left`. They are two counters so that, while
/// there is plenty of room, pushes and pops touch different lines.
#[derive(Clone, Copy)]
pub(super) struct Admission<'a> {
    /// Pushes let in, and for a moment those about to be turned away.
    pub admitted: Atomic<'a, u64>,
    /// Pops finished.
    pub left: Atomic<'a, u64>,
    /// A past value of `left + capacity`, up to which `admitted` may go unchecked;
    /// or zero when room is scarce. Pushes write it, rarely.
    pub limit: Atomic<'a, u64>,
    pub capacity: u64,
}

impl Admission<'_> {
    /// The lanes that push together.
    #[inline(always)]
    #[track_caller]
    pub fn arrivals(self) -> Lanes {
        Lanes::converged(self.admitted.id())
    }

    /// Returns the lanes that got a place, if this is one of them.
    #[inline(always)]
    pub fn admit(self, lanes: Lanes) -> Option<Lanes> {
        let mut places = 0;
        if lanes.rank() == 0 {
            places = self.reserve(lanes.count().into()) as u32;
        }
        // Passes the leader's acquire on to the others.
        lanes.sync();
        let admitted = lanes.rank() < lanes.broadcast(places);
        let lanes = lanes.split(admitted);
        admitted.then_some(lanes)
    }

    /// Takes up to `wanted` places. Wait-free.
    #[inline(always)]
    fn reserve(self, mut wanted: u64) -> u64 {
        // Pairs with the release below, and through it with that in `leave`.
        let known = self.limit.load(Acquire, Device);
        if known == 0 {
            // Look before adding. Otherwise callers that retry could hold the
            // count above the capacity for ever.
            // Pairs with the fence in `try_push`.
            let admitted = self.admitted.load(Acquire, Device);
            wanted = wanted.min(self.fresh_limit().saturating_sub(admitted));
            if wanted == 0 {
                return 0;
            }
        }
        let before = self.admitted.fetch_add(wanted, Relaxed, Device);
        if before + wanted <= known {
            arch::count("queue.push.unchecked");
            return wanted;
        }
        // Pairs with the fence in `try_push`: whoever was counted in `before`
        // has its earlier pops counted in `left`.
        self.admitted.load(Acquire, Device);
        let limit = self.fresh_limit();
        let room = limit.saturating_sub(before);
        let plenty = room > wanted + (self.capacity / 2).min(1024);
        if plenty {
            self.limit.store(limit, Release, Device);
        } else if known != 0 {
            self.limit.store(0, Relaxed, Device);
        }
        if room < wanted {
            self.admitted.fetch_sub(wanted - room, Relaxed, Device);
        }
        wanted.min(room)
    }

    #[inline(always)]
    fn fresh_limit(self) -> u64 {
        // Pairs with the release in `leave`.
        self.left.load(Acquire, Device) + self.capacity
    }

    /// Gives back the places of `lanes`, which have emptied their cells.
    #[inline(always)]
    pub fn leave(self, lanes: Lanes) {
        lanes.sync();
        if lanes.rank() == 0 {
            // Pairs with the acquire in `fresh_limit`.
            self.left.fetch_add(lanes.count().into(), Release, Device);
        }
        // No lane returns before its place is free.
        lanes.sync();
    }
}
