//! Keeps the number of items within the capacity, so the ring never fills.

use super::Publishing;
use crate::arch;
use crate::atomic::{Acquire, Atomic, Relaxed, Release, Scope::Device, fence};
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
    /// Returns the lanes that got a place together, if this is one of them.
    /// If that push publishes memory, this releases the thread's earlier accesses for it.
    #[inline(always)]
    #[track_caller]
    pub fn admit(self, publishing: Publishing) -> Option<Lanes> {
        let lanes = Lanes::converged(self.admitted.id());
        lanes.sync();
        let known = self.limit.load(Relaxed, Device);
        if publishing == Publishing::Memory {
            // Pairs with the acquires in `Ring::drain`, and with those in `reserve`:
            // whoever is counted in `admitted` has its earlier pops counted in `left`.
            fence(Release, Device);
        }
        let mut places = 0;
        if lanes.rank() == 0 {
            places = self.reserve(lanes.count().into(), known) as u32;
        }
        // A refused lane must not return while the leader still counts it.
        lanes.sync();
        let admitted = lanes.rank() < lanes.broadcast(places);
        let lanes = lanes.split(admitted);
        admitted.then_some(lanes)
    }

    /// Takes up to `wanted` places, given a past value of `limit`. Wait-free.
    #[inline(always)]
    pub fn reserve(self, mut wanted: u64, known: u64) -> u64 {
        if known == 0 {
            // Look before adding. Otherwise callers that retry could hold the
            // count above the capacity for ever.
            // Pairs with the fence in `admit`.
            let admitted = self.admitted.load(Acquire, Device);
            wanted = wanted.min(self.fresh_limit().saturating_sub(admitted));
            if wanted == 0 {
                return 0;
            }
        }
        let before = self.admitted.fetch_add(wanted, Relaxed, Device);
        if before + wanted <= known {
            arch::count("queue.push.unchecked");
            // One push renews the limit early, whenever the count passes a multiple
            // of a power of two. At the limit, every push in flight would.
            if before ^ (before + wanted) > self.capacity / 16 {
                self.limit.store(self.fresh_limit(), Relaxed, Device);
            }
            return wanted;
        }
        // Pairs with the fence in `admit`, for all who are counted in `before`.
        self.admitted.load(Acquire, Device);
        let limit = self.fresh_limit();
        let room = limit.saturating_sub(before);
        let plenty = room > wanted + (self.capacity / 2).min(1024);
        if plenty {
            self.limit.store(limit, Relaxed, Device);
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
        self.left.load(Relaxed, Device) + self.capacity
    }

    #[inline(always)]
    pub fn give_back(self, places: u32) {
        // It needs no release: a push that finds the cell still full moves on,
        // and one that finds no free box yet asks again.
        self.left.add(places.into());
    }

    /// Gives back the places of `lanes`, which have emptied their cells.
    #[inline(always)]
    pub fn leave(self, lanes: Lanes) {
        lanes.sync();
        if lanes.rank() == 0 {
            self.give_back(lanes.count());
        }
        // No lane returns before its place is free.
        lanes.sync();
    }
}
