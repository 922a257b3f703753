//! The lanes of one warp that wait for each other.

use fastrand::Rng;

use crate::fault::{FaultKind, Mistake};
use crate::request::{CallSite, WarpCall, WarpOp};

/// Lanes to resume, each with its answer.
pub(crate) type Wakes = Vec<(u32, u64)>;

#[derive(Default)]
pub(crate) struct Warp {
    /// The index in the block of lane 0.
    first: u32,
    /// Lanes that the scheduler may pick.
    pub ready: u32,
    /// Lanes inside a `.sync` operation.
    calling: u32,
    calls: [Option<WarpCall>; 32],
    /// Lanes that wait to learn their active mask.
    converging: Vec<(u32, u64, CallSite)>,
    /// How many more steps the other lanes get to join them.
    patience: u32,
}

fn lanes(mut mask: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(lane)
    })
}

impl Warp {
    pub fn new(first: u32) -> Self {
        Self { first, ..Self::default() }
    }

    /// Adds `lane` to a `.sync` operation, and completes it if that was the last.
    pub fn call(&mut self, lane: u32, call: WarpCall, wakes: &mut Wakes) -> Result<(), Mistake> {
        let WarpCall { op, mask, site, .. } = call;
        let named = 1 << lane | if op == WarpOp::Shuffle { 1 << call.from } else { 0 };
        if let Some(outside) = lanes(named & !mask).next() {
            let detail = format!("{op:?} at {site} uses lane {outside}, outside {mask:#010x}");
            return Err(FaultKind::WarpMisuse.by(self.first + lane, detail).at(site));
        }
        self.calls[lane as usize] = Some(call);
        self.calling |= 1 << lane;
        if self.calling & mask != mask {
            return Ok(());
        }
        let of = |lane: u32| self.calls[lane as usize].expect("the lane is calling");
        if lanes(mask).any(|lane| of(lane).op != op || of(lane).mask != mask) {
            return Ok(());
        }
        let holding = |value| {
            let equal = lanes(mask).filter(|&lane| of(lane).value == value);
            equal.map(|lane| 1u64 << lane).sum::<u64>()
        };
        let common = match op {
            WarpOp::Ballot => holding(1),
            WarpOp::Sum => lanes(mask).map(|lane| of(lane).value).sum(),
            _ => 0,
        };
        wakes.extend(lanes(mask).map(|lane| {
            let answer = match op {
                WarpOp::Match => holding(of(lane).value),
                WarpOp::Shuffle => of(of(lane).from).value,
                _ => common,
            };
            (self.first + lane, answer)
        }));
        self.calling &= !mask;
        Ok(())
    }

    pub fn converge(&mut self, lane: u32, key: u64, site: CallSite, rng: &mut Rng) {
        if self.converging.is_empty() {
            let hasty = rng.u32(..8) == 0;
            self.patience = if hasty { rng.u32(..64) } else { 4096 };
        }
        self.converging.push((lane, key, site));
    }

    /// Follows each step of a lane. Hands out active masks once no more lanes
    /// can arrive, or once the others have taken too long.
    pub fn settle(&mut self, rng: &mut Rng, wakes: &mut Wakes) {
        if self.converging.is_empty() {
            return;
        }
        if self.ready != 0 && self.patience > 0 {
            self.patience -= 1;
            return;
        }
        // Now and then the warp runs as two halves.
        let half = if rng.u32(..4) == 0 { rng.u32(..) } else { 0 };
        let group = |&(lane, key, site): &(u32, u64, CallSite)| (half >> lane & 1, key, site);
        while let Some(leader) = self.converging.first().map(group) {
            let members = self.converging.extract_if(.., |one| group(one) == leader);
            let mask = members.map(|(lane, ..)| 1 << lane).sum();
            wakes.extend(lanes(mask).map(|lane| (self.first + lane, u64::from(mask))));
        }
    }

    /// Describes one lane that is stuck in a `.sync` operation.
    pub fn stuck(&self) -> Option<Mistake> {
        let lane = lanes(self.calling).next()?;
        let WarpCall { op, mask, site, .. } = self.calls[lane as usize]?;
        let joined = |other: &u32| {
            let same = |call: WarpCall| call.op == op && call.mask == mask;
            self.calling >> other & 1 == 1 && self.calls[*other as usize].is_some_and(same)
        };
        let missing: Vec<_> = lanes(mask).filter(|other| !joined(other)).collect();
        let detail = format!("{op:?} at {site} waits for lanes {missing:?}, which never join it");
        Some(FaultKind::Deadlock.by(self.first + lane, detail).at(site))
    }
}
