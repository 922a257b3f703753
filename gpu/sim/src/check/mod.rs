//! The checker: follows one launch through the PTX memory model.
//!
//! Memory itself always holds the newest values. The checker keeps a shadow of
//! it, with the accesses that a later one could race with and the older values
//! that an atomic access could still see. Each launch starts with an empty shadow, so
//! it follows all earlier launches.

mod clock;
mod event;
mod history;
mod order;
mod races;
mod report;
mod stale;

use std::ops::Range;

use fastrand::Rng;
use rustc_hash::FxHashMap;

use self::clock::{Height, Past};
use self::event::Reach;
pub use self::event::{AtomicOp, Scope, Semantics};
use self::history::{History, Write};
use self::order::Strand;
use self::races::{AccessKind, AccessRecord, Accesses, Action, Bytes};
use self::stale::{Actor, StaleLoad, StaleLoads};
use crate::fault::{FaultKind, Mistake};
use crate::machine::SimulatedGrid;
use crate::request::CallSite;

/// The widest atomic, so that none spans two granules.
const GRANULE: usize = Bytes::BITS as usize;

/// What stands for the host among the indices of blocks.
const HOST: u64 = u64::MAX;

#[derive(Default)]
struct Granule {
    accesses: Accesses,
    written: Bytes,
    /// The histories of the locations that were last written atomically. They do not overlap.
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
    /// The odds that a load picks among all the values that it may see. Other
    /// atomic accesses do so half as often.
    stale_one_in: u32,
    global: Shadow,
    residents: Vec<Resident>,
    /// The index of each block, in the order of starting.
    started: Vec<u64>,
    /// The `fence.sc`s at device scope.
    fences: Past,
    /// Rises by two with each atomic access.
    serial: u64,
    stale: StaleLoads,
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
    pub fn new(grid: &SimulatedGrid<'_>, resident: usize, mut rng: Rng) -> Self {
        let extents = grid.blocks.iter().chain(&grid.threads);
        let threads = extents.fold(1u64, |product, &n| product.saturating_mul(n.into()));
        // The host counts as one more block, behind the resident ones.
        let has_host = usize::from(grid.host.is_some());
        let threads = threads.saturating_add(1024 * has_host as u64);
        let mut checker = Self {
            memory: grid.memory.to_vec(),
            block_size: grid.threads.iter().product(),
            height: Height::for_threads(threads),
            stale_one_in: [1, 1, 2, 8][rng.usize(..4)],
            rng,
            global: Shadow::default(),
            residents: (0..resident + has_host).map(|_| Resident::default()).collect(),
            started: Vec::new(),
            fences: Past::default(),
            serial: 0,
            stale: StaleLoads::default(),
            mistake: None,
        };
        if grid.host.is_some() {
            checker.start_block(resident, HOST);
        }
        checker
    }

    pub fn start_block(&mut self, slot: usize, index: u64) {
        let block = self.started.len() as u32;
        self.started.push(index);
        let strand = |rank| Strand::new(block * self.block_size + rank, block, self.height);
        let strands = (0..self.block_size).map(strand).collect();
        self.residents[slot] = Resident { strands, ..Resident::default() };
    }

    /// Records that these threads of one block have completed a barrier.
    pub fn meet(&mut self, slot: usize, ranks: impl Iterator<Item = u32> + Clone) {
        order::meet(&mut self.residents[slot].strands, ranks.map(|rank| rank as usize));
    }

    pub fn fence(&mut self, seat: Seat, how: Semantics) {
        let Resident { strands, fences, .. } = &mut self.residents[seat.slot];
        strands[seat.rank as usize].fence(how, fences, &mut self.fences);
    }

    fn visit(&mut self, Seat { slot, rank }: Seat, address: usize) -> Visit<'_> {
        let is_shared = !self.memory.iter().any(|range| range.contains(&address));
        let Resident { strands, shared, .. } = &mut self.residents[slot];
        let shadow = if is_shared { shared } else { &mut self.global };
        Visit {
            granule: shadow.entry(address / GRANULE).or_default(),
            strand: &mut strands[rank as usize],
            is_shared,
            started: &self.started,
            block_size: self.block_size,
        }
    }

    pub fn plain(
        &mut self,
        seat: Seat,
        range: Range<usize>,
        writes: bool,
        site: CallSite,
    ) -> Result<(), Mistake> {
        if range.is_empty() {
            return Ok(());
        }
        let action = if writes { Action::Write } else { Action::Read };
        for number in range.start / GRANULE..range.end.div_ceil(GRANULE) {
            let kind = AccessKind { action, bytes: bytes_of(number, &range), scope: None };
            let mut visit = self.visit(seat, range.start.max(number * GRANULE));
            let record = visit.admit(kind, site)?;
            visit.granule.accesses.add(kind, record);
            if writes {
                visit.granule.histories.retain(|(bytes, _)| bytes & kind.bytes == 0);
            }
        }
        Ok(())
    }

    /// Returns the value that the access reads, and the newest value after it.
    /// Memory holds `newest` before it.
    pub fn atomic(
        &mut self,
        seat: Seat,
        range: Range<usize>,
        (op, how): (&dyn Fn(u128) -> AtomicOp, Semantics),
        newest: u128,
        site: CallSite,
    ) -> Result<(u128, u128), Mistake> {
        let (address, bytes) = (range.start, bytes_of(range.start / GRANULE, &range));
        let odds = self.stale_one_in * if let AtomicOp::Load = op(newest) { 1 } else { 2 };
        let mut lag = (self.rng.u32(..odds) == 0).then(|| self.rng.fork());
        self.serial += 2;
        let next_serial = self.serial;

        let mut visit = self.visit(seat, address);
        // While a launch stands still for the host, another may have changed the location.
        let is_current = |history: &History| history.value(history.newest()) == newest;
        visit.granule.histories.retain(|(own, history)| *own != bytes || is_current(history));
        let known = visit.granule.histories.iter().position(|(own, _)| *own == bytes);
        let (index, value) = known.map_or((0, newest), |known| {
            let history = &visit.granule.histories[known].1;
            let stale = lag.as_mut().map(|rng| history.any_visible(visit.strand, op, rng));
            let index = stale.unwrap_or(history.newest());
            (index, history.value(index))
        });
        let op = op(value);
        let action = match op {
            AtomicOp::Load | AtomicOp::Update(None) => Action::Read,
            AtomicOp::Store(_) => Action::Write,
            AtomicOp::Update(Some(_)) => Action::Update,
        };
        let kind = AccessKind { action, bytes, scope: Some(how.scope) };
        let record = visit.admit(kind, site)?;

        let Visit { granule: Granule { histories, accesses, .. }, strand, started, .. } = visit;
        let author = Actor { block: started[strand.block as usize], thread: seat.rank, site };
        let missed = known
            .filter(|_| action == Action::Read)
            .and_then(|known| histories[known].1.missed_by(index));
        let stale = missed.map(|(writer, missed)| StaleLoad {
            serial: next_serial,
            reader: author,
            value,
            writer,
            missed,
        });
        let (epoch, reach) = (strand.now, Reach { block: strand.block, scope: how.scope });
        let mut serial = 0;
        if action != Action::Write {
            let message;
            (serial, message) =
                known.map(|known| histories[known].1.carried(index, reach)).unwrap_or_default();
            strand.read(address, &message, how);
        }
        let mut after = newest;
        if let Some(value) = op.written() {
            let known = known.unwrap_or_else(|| {
                histories.retain(|(other, _)| other & bytes == 0);
                histories.push((bytes, History::new(newest)));
                histories.len() - 1
            });
            let (history, slot) = (&mut histories[known].1, seat.slot);
            let (message, is_update) = (strand.write(address, how), action == Action::Update);
            let write = Write {
                value,
                serial: next_serial,
                epoch,
                slot,
                reach,
                is_update,
                message,
                author,
            };
            serial = history.write(index, write);
            after = history.value(history.newest());
        } else if let Some(known) = known {
            histories[known].1.witness(index, epoch);
        }
        accesses.add(kind, record.with_serial(serial));
        self.stale.note(epoch.thread, address, stale);
        Ok((value, after))
    }

    /// Describes the last stale values that were handed out, beginning with those of the `suspect`
    /// block and thread.
    pub fn stale_loads(&self, suspect: Option<(u64, u32)>) -> Vec<String> {
        self.stale.describe(suspect)
    }
}

/// One thread at one granule.
struct Visit<'a> {
    granule: &'a mut Granule,
    strand: &'a mut Strand,
    is_shared: bool,
    started: &'a [u64],
    block_size: u32,
}

impl Visit<'_> {
    /// Fails if the access races, or reads shared memory that nobody wrote.
    fn admit(&mut self, kind: AccessKind, site: CallSite) -> Result<AccessRecord, Mistake> {
        let Self { granule, strand, is_shared, started, block_size } = self;
        let blame = |fault: FaultKind, detail| {
            Err(fault.by(strand.now.thread % *block_size, detail).at(site))
        };
        if let Some((theirs, rival)) = granule.accesses.rival(kind, strand) {
            let by = match (started[rival.block as usize], rival.epoch.thread % *block_size) {
                (HOST, _) => "the host".to_owned(),
                (block, thread) => format!("block {block}, thread {thread} at {}", rival.site),
            };
            let detail = format!(
                "{} {} in {} memory at {site} races with the {} by {by}; missing {}",
                if kind.scope == Some(Scope::Host) { "the host's" } else { "its" },
                report::describe(kind),
                if *is_shared { "shared" } else { "global" },
                report::describe(theirs),
                report::missing(strand, kind, (theirs, rival)),
            );
            return blame(FaultKind::DataRace, detail);
        }
        if kind.action == Action::Write {
            granule.written |= kind.bytes;
        } else if *is_shared && kind.bytes & !granule.written != 0 {
            let detail = format!(
                "its {} at {site} finds bytes that no thread of the block has written; write \
                 them first, with a barrier in between",
                report::describe(kind)
            );
            return blame(FaultKind::UnwrittenShared, detail);
        }
        Ok(AccessRecord::new(strand, site))
    }
}
