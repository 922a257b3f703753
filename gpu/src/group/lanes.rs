//! Ways for the lanes of a warp to share work. The whole warp calls each.

use bytemuck::Pod;

use super::terms::Op;
use crate::arch;
use crate::atomic::{Relaxed, Scope::Block};
use crate::partition::{hash, shared_at};
use crate::warp::{Lanes, lane};

/// This lane, and most often all others with its key. Each of them gets the same set.
#[inline(always)]
pub(super) fn equal_lanes(lane: u32, key: Option<u64>, seed: u64) -> u32 {
    let (me, bits) = (1 << lane, key.unwrap_or(0));
    let mut alike = Lanes::FULL.ballot(key.is_some()).bits();
    // A vote on each of some bits of the hash is quicker than `matching`.
    let hash = (hash(bits, seed) >> 24) as u32;
    for bit in 0..8 {
        let is_set = hash >> bit & 1 != 0;
        alike &= Lanes::FULL.ballot(is_set).bits() ^ if is_set { 0 } else { u32::MAX };
    }
    let is_equal = (Lanes::FULL.shuffle(bits, alike.trailing_zeros() % 32) == bits) & key.is_some();
    let equal = Lanes::FULL.ballot(is_equal).bits();
    if is_equal { alike & equal } else { me }
}

/// The parts of all `peers` in the lowest of them, and zero in the others. All zero bits must
/// be the identity of `combine`.
#[inline(always)]
pub(super) fn combined<T: Pod>(
    lane: u32,
    peers: u32,
    mut part: T,
    combine: impl Fn(T, T) -> T,
) -> T {
    let below = peers & !(u32::MAX << lane);
    let (mut rank, mut above) = (below.count_ones(), peers & (!1 << lane));
    // In each round a lane takes in its next peer, and those of odd rank drop out.
    while Lanes::FULL.any(above != 0) {
        let theirs = Lanes::FULL.shuffle(part, above.trailing_zeros() % 32);
        part = combine(part, if above != 0 { theirs } else { T::zeroed() });
        above &= Lanes::FULL.ballot(rank % 2 == 0).bits();
        rank /= 2;
    }
    if below == 0 { part } else { T::zeroed() }
}

/// Combines `part` into the 64-bit cell at byte `at` of the dynamic shared memory, which takes a CAS
/// loop. If a cell `is_shared` among lanes and many fail at first, those with the same cell combine
/// their parts, or they would take turns. `op` is not [`Op::Add`].
///
/// # Safety
///
/// The cell is aligned, and lies in the launch's memory.
#[inline(always)]
pub unsafe fn combine_at(at: u32, op: Op, mut part: u64, is_shared: bool) {
    // SAFETY: the caller vouches for the cell.
    let (total, float) = unsafe { (shared_at::<u64>(at).at(0), shared_at::<f64>(at).at(0)) };
    let old = total.load(Relaxed, Block);
    let new = op.apply(old, part);
    // A sum that looks unchanged may have cancelled out meanwhile.
    if (op == Op::Max && new == old) || total.compare_exchange(old, new, Relaxed, Block).is_ok() {
        part = 0;
    }
    // Finding the peers is slow, and in vain if the lanes only lost to other warps.
    let has_peers = || Lanes::FULL.any(Lanes::FULL.shuffle(at, (lane() + 1) % 32) == at);
    if Lanes::FULL.ballot(part != 0).count() > 8 && is_shared && has_peers() {
        let company = if part != 0 { at } else { u32::MAX };
        let peers = Lanes::FULL.matching(company.into()).mask().bits();
        part = combined(lane(), peers, part, |a, b| op.apply(a, b));
    }
    if part != 0 && op == Op::Max {
        total.fetch_max(part, Relaxed, Block);
    } else if part != 0 {
        float.fetch_add(f64::from_bits(part), Relaxed, Block);
    }
    Lanes::FULL.sync();
}

/// Deals out the bits that are set in each lane's `mine`, which lie below `BITS`. In each
/// round, `visit` gets a lane and one of its bits, or none if they have run out.
#[inline(always)]
pub(super) fn deal<const BITS: u32>(mine: u32, mut visit: impl FnMut(Option<(u32, u32)>)) {
    let scan = Lanes::FULL.scan(mine.count_ones(), |a, b| a + b);
    let (before, mut first) = (scan.inclusive - mine.count_ones(), 0);
    while first < scan.total {
        let nth = first + lane();
        first = arch::rolled(first + 32);
        let owner = last_below::<32>(|owner| Lanes::FULL.shuffle(before, owner) <= nth);
        let [bits, before] = Lanes::FULL.shuffle([mine, before], owner);
        let bit =
            last_below::<BITS>(|bit| before + (bits & !(u32::MAX << bit)).count_ones() <= nth);
        visit((nth < scan.total).then_some((owner, bit)));
    }
}

/// The last number below a power of two that passes a test, which holds up to some number.
#[inline(always)]
fn last_below<const END: u32>(passes: impl Fn(u32) -> bool) -> u32 {
    let mut last = 0;
    for power in 1..END.ilog2() + 1 {
        let step = END >> power;
        last += if passes(last + step) { step } else { 0 };
    }
    last
}
