//! The checker: follows one launch through the PTX memory model.
//!
//! Memory itself always holds the newest values. The checker keeps a shadow of
//! it, with the accesses that a later one could race with and the older values
//! that a load could still return. Each launch starts with an empty shadow, so
//! it follows all earlier launches.

mod clock;
mod event;
mod history;
mod order;
mod races;
mod report;

use std::ops::Range;

use fastrand::Rng;
use rustc_hash::FxHashMap;

use self::clock::{Height, Past};
use self::event::Reach;
pub use self::event::{AtomicOp, Scope, Semantics};
use self::history::{History, Write};
use self::order::Strand;
use self::races::{Accesses, Action, Bytes, Kind, Record};
use crate::fault::{FaultKind, Mistake};
use crate::machine::Grid;
use crate::request::Site;

/// The widest atomic, so that none spans two granules.
const GRANULE: usize = Bytes::BITS as usize;

#[derive(Default)]
struct Granule {
    accesses: Accesses,
    written: Bytes,
    /// Of the locations that were last written atomically. They do not overlap.
    histories: Vec<(Bytes, History)>,
}

/// Granules by number.
type Shadow = FxHashMap<usize, Granule>;

#[derive(Default)]
struct Resident {
    strands: Vec<Strand>,
    shared: Shadow,
    /// The block's `fence.sc`s.
    fences: Past,
}

/// A running thread: its block's place among the resident ones, and its rank.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub slot: usize,
    pub rank: u32,
}

pub(crate) struct Checker {
    memory: Vec<Range<usize>>,
    block_size: u32,
    height: Height,
    rng: Rng,
    /// The odds that a load picks among all the values that it may see.
    stale_one_in: u32,
    global: Shadow,
    residents: Vec<Resident>,
    /// The index of each block, in the order of starting.
    started: Vec<u64>,
    /// The `fence.sc`s at device scope.
    fences: Past,
    atomic_writes: u64,
    /// Left here by the thread that made it, for the scheduler.
    pub mistake: Option<Mistake>,
}

/// The bytes of granule number `granule` that lie in `range`.
fn bytes_of(granule: usize, range: &Range<usize>) -> Bytes {
    let below =
        |address: usize| (1u32 << address.saturating_sub(granule * GRANULE).min(GRANULE)) - 1;
    (below(range.end) - below(range.start)) as Bytes
}

impl Checker {
    pub fn new(grid: &Grid<'_>, resident: usize, mut rng: Rng) -> Self {
        let extents = grid.blocks.iter().chain(&grid.threads);
        let threads = extents.fold(1u64, |product, &n| product.saturating_mul(n.into()));
        Self {
            memory: grid.memory.to_vec(),
            block_size: grid.threads.iter().product(),
            height: Height::for_threads(threads),
            stale_one_in: [1, 1, 2, 8][rng.usize(..4)],
            rng,
            global: Shadow::default(),
            residents: (0..resident).map(|_| Resident::default()).collect(),
            started: Vec::new(),
            fences: Past::default(),
            atomic_writes: 0,
            mistake: None,
        }
    }

    pub fn start_block(&mut self, slot: usize, index: u64) {
        let block = self.started.len() as u32;
        self.started.push(index);
        let strand = |rank| Strand::new(block * self.block_size + rank, block, self.height);
        let strands = (0..self.block_size).map(strand).collect();
        self.residents[slot] = Resident { strands, ..Resident::default() };
    }

    /// These threads of one block have completed a barrier.
    pub fn meet(&mut self, slot: usize, ranks: impl Iterator<Item = u32> + Clone) {
        order::meet(&mut self.residents[slot].strands, ranks.map(|rank| rank as usize));
    }

    pub fn fence(&mut self, seat: Seat, how: Semantics) {
        let Resident { strands, fences, .. } = &mut self.residents[seat.slot];
        strands[seat.rank as usize].fence(how, fences, &mut self.fences);
    }

    fn is_shared(&self, address: usize) -> bool {
        !self.memory.iter().any(|range| range.contains(&address))
    }

    pub fn plain(
        &mut self,
        seat: Seat,
        range: Range<usize>,
        writes: bool,
        site: Site,
    ) -> Result<(), Mistake> {
        if range.is_empty() {
            return Ok(());
        }
        let is_shared = self.is_shared(range.start);
        let action = if writes { Action::Write } else { Action::Read };
        for number in range.start / GRANULE..range.end.div_ceil(GRANULE) {
            let kind = Kind { action, bytes: bytes_of(number, &range), scope: None };
            let (granule, strand) = self.admit(seat, is_shared, number, kind, site)?;
            let record = Record { epoch: strand.now, block: strand.block, serial: 0, site };
            granule.accesses.add(kind, record);
            if writes {
                granule.histories.retain(|(bytes, _)| bytes & kind.bytes == 0);
            }
        }
        Ok(())
    }

    /// Returns the value that the access reads. Memory holds `newest` before it.
    pub fn atomic(
        &mut self,
        seat: Seat,
        range: Range<usize>,
        (op, how): (&dyn Fn(u128) -> AtomicOp, Semantics),
        newest: u128,
        site: Site,
    ) -> Result<(u128, u128), Mistake> {
        let op = op(newest);
        let (action, written) = match op {
            AtomicOp::Load | AtomicOp::Update(None) => (Action::Read, None),
            AtomicOp::Store(value) => (Action::Write, Some(value)),
            AtomicOp::Update(value) => (Action::Update, value),
        };
        let (address, number) = (range.start, range.start / GRANULE);
        let (is_shared, bytes) = (self.is_shared(address), bytes_of(number, &range));
        let kind = Kind { action, bytes, scope: Some(how.scope) };
        let may_lag = matches!(op, AtomicOp::Load) && self.rng.u32(..self.stale_one_in) == 0;
        self.atomic_writes += u64::from(written.is_some());
        let (mut rng, next_serial) = (self.rng.fork(), self.atomic_writes);

        let (granule, strand) = self.admit(seat, is_shared, number, kind, site)?;
        let (epoch, reach) = (strand.now, Reach { block: strand.block, scope: how.scope });
        let histories = &mut granule.histories;
        if written.is_some() && histories.iter().all(|(own, _)| *own != bytes) {
            histories.retain(|(other, _)| other & bytes == 0);
            histories.push((bytes, History::new(newest)));
        }
        let (mut value, mut serial) = (newest, 0);
        if let Some((_, history)) = histories.iter_mut().find(|(own, _)| *own == bytes) {
            if action != Action::Write {
                let index =
                    if may_lag { history.any_visible(strand, &mut rng) } else { history.newest() };
                let found = history.read(index, epoch, reach);
                strand.read(address, &found.message, how);
                (value, serial) = (found.value, found.serial);
            }
            if let Some(value) = written {
                let (message, is_update) = (strand.write(address, how), action == Action::Update);
                serial = next_serial;
                let slot = seat.slot;
                history.write(Write { value, serial, epoch, slot, reach, is_update, message });
            }
        }
        granule.accesses.add(kind, Record { epoch, block: reach.block, serial, site });
        Ok((value, written.unwrap_or(newest)))
    }

    /// Fails if the access races, or reads shared memory that nobody wrote.
    fn admit(
        &mut self,
        Seat { slot, rank }: Seat,
        is_shared: bool,
        number: usize,
        kind: Kind,
        site: Site,
    ) -> Result<(&mut Granule, &mut Strand), Mistake> {
        let Resident { strands, shared, .. } = &mut self.residents[slot];
        let strand = &mut strands[rank as usize];
        let (shadow, space) =
            if is_shared { (shared, "shared") } else { (&mut self.global, "global") };
        let granule = shadow.entry(number).or_default();
        if let Some((theirs, rival)) = granule.accesses.rival(kind, strand) {
            let detail = format!(
                "its {} in {space} memory at {site} races with the {} by block {}, thread {} at \
                 {}; missing {}",
                report::describe(kind),
                report::describe(theirs),
                self.started[rival.block as usize],
                rival.epoch.thread % self.block_size,
                rival.site,
                report::missing(strand, kind, (theirs, rival)),
            );
            return Err(FaultKind::DataRace.by(rank, detail));
        }
        if kind.action == Action::Write {
            granule.written |= kind.bytes;
        } else if is_shared && kind.bytes & !granule.written != 0 {
            let detail = format!(
                "its {} at {site} finds bytes that no thread of the block has written; write \
                 them first, with a barrier in between",
                report::describe(kind)
            );
            return Err(FaultKind::UnwrittenShared.by(rank, detail));
        }
        Ok((granule, strand))
    }
}
