//! The scheduler: picks a thread, runs it to its next request, and answers it.

mod host;
mod unwind;

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::io;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use corosensei::{Coroutine, CoroutineResult};
use fastrand::Rng;

pub use self::host::{Host, HostStep};
use crate::block::Block;
use crate::check::{Checker, Seat};
use crate::fault::{Fault, FaultKind, Mistake, stale_note};
use crate::panics;
use crate::request::{CallSite, MemoryAccess, Request, WarpOp};
use crate::simulation::Simulation;
use crate::stacks::Lease;
use crate::thread::{self, ThreadPlace};
use crate::unstarted::Unstarted;
use crate::warp::Wakes;

/// How many reads may go by with no change to memory, and none of an address
/// that is new to its reader, before the grid counts as deadlocked.
const IDLE_READS: u64 = 1 << 21;

/// How long a step takes on the simulated clock.
const STEP_NANOSECONDS: u64 = 10;

/// What a device's launches have left to know.
#[derive(Default)]
pub struct Counters {
    /// Named event counts.
    pub events: BTreeMap<&'static str, u64>,
    /// The last stale loads of the launches that did not fail, latest first.
    pub stale_loads: Vec<String>,
}

impl Counters {
    /// Adds those of later launches.
    pub fn add(&mut self, later: Self) {
        later
            .events
            .into_iter()
            .for_each(|(name, count)| *self.events.entry(name).or_default() += count);
        self.stale_loads.splice(..0, later.stale_loads);
        self.stale_loads.truncate(6);
    }
}

/// One launch.
pub struct SimulatedGrid<'a> {
    /// Blocks along x, y and z. None is zero.
    pub blocks: [u32; 3],
    /// Threads of a block along x, y and z: from 1 to 1024 in all.
    pub threads: [u32; 3],
    /// The global memory that the kernel may touch.
    pub memory: &'a [Range<usize>],
    /// Whether the sm_90 code paths run.
    pub sm90: bool,
    /// The dynamic shared memory of each block.
    pub shared_bytes: u32,
    /// Varies the schedule between the launches of one device.
    pub ordinal: u64,
    /// What every thread runs.
    pub body: &'a dyn Fn(),
    /// The host, if it uses some of the memory meanwhile.
    pub host: Option<&'a dyn Host>,
}

/// Runs `grid` to its end or its first fault. The outer error means that there
/// is no memory for the threads' stacks.
///
/// # Safety
///
/// The body lends out only its own locals and what lives for ever. If the launch fails, a
/// thread's stack may be leaked with loans still out. The host's steps name only aligned words
/// of the grid's memory.
pub unsafe fn run(
    simulation: &Simulation,
    grid: &SimulatedGrid<'_>,
    counters: &mut Counters,
) -> io::Result<Result<(), Fault>> {
    let block_size: u32 = grid.threads.iter().product();
    let block_count: u64 = grid.blocks.iter().map(|&n| u64::from(n)).product();
    let resident = block_count.min(simulation.resident_blocks.into()) as usize;
    let mut rng = Rng::with_seed(Rng::with_seed(simulation.seed).u64(..) ^ grid.ordinal);
    let checker =
        simulation.checked.then(|| RefCell::new(Checker::new(grid, resident, rng.fork())));
    let mut machine = Machine {
        simulation,
        grid,
        counters,
        checker: checker.as_ref(),
        lease: Lease::new(resident * block_size as usize, grid.host.is_some())?,
        switch_one_in: 1 << rng.u32(..5),
        nap_one_in: [0, 0, 64, 1024][rng.usize(..4)],
        rng,
        block_size,
        unstarted: Unstarted::new(block_count),
        blocks: (0..resident).map(|_| Block::new(0, 0)).collect(),
        threads: (0..resident * block_size as usize).map(|_| None).collect(),
        ready: Vec::new(),
        napping: BinaryHeap::new(),
        frozen: Vec::new(),
        steps_to_freeze: simulation.freeze.as_ref().map(|freeze| freeze.after_steps),
        wakes: Wakes::new(),
        steps: 0,
        host_turn: 0,
        now: 0,
        idle_reads: 0,
        host_is_panicking: std::thread::panicking(),
    };
    panics::watch();
    let outcome = machine.run();
    if let (Ok(()), Some(checker)) = (&outcome, &checker) {
        let stale_loads = checker.borrow().stale_loads(None);
        machine.counters.add(Counters { stale_loads, ..Counters::default() });
    }
    Ok(outcome)
}

struct Thread {
    /// Resuming it with no answer unwinds it.
    coroutine: Coroutine<Option<u64>, Request, ()>,
    answer: u64,
    /// Whether the simulation's freeze applies to it.
    freezes: bool,
    /// The addresses that it touched last, to tell polling from working.
    recent: [usize; 8],
    /// The requests that it has made while unwinding.
    lone_requests: u32,
}

/// Threads are numbered by their block's place in `blocks`, then within the block.
struct Machine<'a> {
    simulation: &'a Simulation,
    grid: &'a SimulatedGrid<'a>,
    counters: &'a mut Counters,
    checker: Option<&'a RefCell<Checker>>,
    lease: Lease,
    rng: Rng,
    /// The odds of a switch at an atomic access.
    switch_one_in: u32,
    /// The odds that a switch keeps the thread away for long. Zero means never.
    nap_one_in: u32,
    block_size: u32,
    unstarted: Unstarted,
    blocks: Vec<Block>,
    threads: Vec<Option<Thread>>,
    ready: Vec<u32>,
    /// Threads with the time at which they wake.
    napping: BinaryHeap<Reverse<(u64, u32)>>,
    frozen: Vec<u32>,
    steps_to_freeze: Option<u64>,
    wakes: Wakes,
    steps: u64,
    /// The step before which the host has its next turn.
    host_turn: u64,
    /// The time in steps. It jumps ahead when every thread naps.
    now: u64,
    idle_reads: u64,
    /// Whether the launch began during a panic, which hides those of its threads.
    host_is_panicking: bool,
}

/// What becomes of a thread after a request.
enum AfterStep {
    Continue,
    Switch,
    /// It stays away for this many steps.
    Nap(u64),
    /// It waits for other threads, or has returned.
    Leave,
}

fn unflatten(index: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [index % x, index / x % y, index / x / y].map(|n| n as u32)
}

impl Machine<'_> {
    fn run(&mut self) -> Result<(), Fault> {
        for slot in 0..self.blocks.len() {
            self.start_block(slot);
        }
        while let Some(id) = self.pick() {
            let slot = (id / self.block_size) as usize;
            self.give_host_turns().map_err(|m| self.fault(slot, m))?;
            self.give_turn(id).map_err(|m| self.fault(slot, m))?;
            if self.blocks[slot].is_done() {
                self.start_block(slot);
            }
        }
        let mut blocks = self.blocks.iter().enumerate();
        match blocks.find_map(|(slot, block)| Some((slot, block.stuck()?))) {
            Some((slot, mistake)) => Err(self.fault(slot, mistake)),
            None if self.frozen.is_empty() => Ok(()),
            None => {
                let id = self.frozen[0];
                let detail = "it is frozen, and no other block can start".to_owned();
                let mistake = FaultKind::Deadlock.by(id % self.block_size, detail);
                Err(self.fault((id / self.block_size) as usize, mistake))
            }
        }
    }

    fn fault(&self, slot: usize, mistake: Mistake) -> Fault {
        let (Mistake { kind, thread, detail, site }, block) = (mistake, self.blocks[slot].index);
        let stale = self.checker.map(|checker| checker.borrow().stale_loads(Some((block, thread))));
        let (detail, (file, line)) =
            (detail + &stale_note(&stale.unwrap_or_default()), site.unzip());
        Fault { kind, block, thread, seed: self.simulation.seed, detail, file, line }
    }

    fn start_block(&mut self, slot: usize) {
        let Some(index) = self.unstarted.next(&mut self.rng) else {
            return;
        };
        self.blocks[slot] = Block::new(index, self.block_size);
        if let Some(checker) = self.checker {
            checker.borrow_mut().start_block(slot, index);
        }
        let freeze = self.simulation.freeze.as_ref();
        for rank in 0..self.block_size {
            let place = ThreadPlace {
                thread: unflatten(rank.into(), self.grid.threads),
                block: unflatten(index, self.grid.blocks),
                block_size: self.grid.threads,
                grid_size: self.grid.blocks,
                sm90: self.grid.sm90,
                multiprocessor: slot as u32,
                shared_bytes: self.grid.shared_bytes,
            };
            let body = self.grid.body;
            let checker = self.checker.map(|checker| (checker, Seat { slot, rank }));
            let stack = self.lease.stacks.pop().expect("a stack for each thread");
            // SAFETY: `body` and the checker outlive the machine, and no coroutine runs after that.
            let coroutine = unsafe {
                Coroutine::with_stack_unchecked(stack, move |yielder, _| {
                    thread::enter(yielder, place, checker, body);
                })
            };
            let id = slot as u32 * self.block_size + rank;
            self.threads[id as usize] = Some(Thread {
                coroutine,
                answer: 0,
                freezes: freeze.is_some_and(|f| f.block == index && f.threads.contains(&rank)),
                recent: [0; 8],
                lone_requests: 0,
            });
            self.make_ready(id);
        }
    }

    fn make_ready(&mut self, id: u32) {
        let (slot, rank) = (id / self.block_size, id % self.block_size);
        self.blocks[slot as usize].warps[rank as usize / 32].ready |= 1 << (rank % 32);
        self.ready.push(id);
    }

    fn pick(&mut self) -> Option<u32> {
        while let Some(&Reverse((wake, id))) = self.napping.peek()
            && (wake <= self.now || self.ready.is_empty())
        {
            self.napping.pop();
            self.now = self.now.max(wake);
            self.make_ready(id);
        }
        let only_frozen_left = || {
            let mut live = self.threads.iter().flatten();
            self.unstarted.left == 0 && live.all(|thread| thread.freezes)
        };
        if self.ready.is_empty() && !self.frozen.is_empty() && only_frozen_left() {
            *self.counters.events.entry("sim.frozen").or_default() += 1;
            self.steps_to_freeze = None;
            for id in std::mem::take(&mut self.frozen) {
                self.make_ready(id);
            }
        }
        let choice = (!self.ready.is_empty()).then(|| self.rng.usize(..self.ready.len()))?;
        Some(self.ready.swap_remove(choice))
    }

    /// Runs one thread until it waits, returns or is switched out.
    fn give_turn(&mut self, id: u32) -> Result<(), Mistake> {
        let (slot, rank) = ((id / self.block_size) as usize, id % self.block_size);
        let next = loop {
            match self.step(id, slot, rank)? {
                AfterStep::Continue => {}
                next => break next,
            }
        };
        self.blocks[slot].warps[rank as usize / 32].ready &= !(1 << (rank % 32));
        match next {
            AfterStep::Switch if self.nap_one_in != 0 && self.rng.u32(..self.nap_one_in) == 0 => {
                self.napping.push(Reverse((self.now + (1 << self.rng.u32(4..14)), id)));
            }
            AfterStep::Switch => self.make_ready(id),
            AfterStep::Nap(steps) => self.napping.push(Reverse((self.now + steps, id))),
            AfterStep::Continue | AfterStep::Leave => {}
        }
        self.deliver(id - rank);
        self.blocks[slot].warps[rank as usize / 32].settle(&mut self.rng, &mut self.wakes);
        self.deliver(id - rank);
        Ok(())
    }

    /// Resumes `wakes`, which belong to the block whose thread 0 is `first`.
    fn deliver(&mut self, first: u32) {
        while let Some((rank, answer)) = self.wakes.pop() {
            self.thread(first + rank).answer = answer;
            self.make_ready(first + rank);
        }
    }

    fn thread(&mut self, id: u32) -> &mut Thread {
        let thread = self.threads[id as usize].as_mut();
        thread.expect("the thread is live")
    }

    /// Whether the thread whose turn it is has panicked, and is still unwinding.
    fn has_panicked(&self) -> bool {
        std::thread::panicking() && !self.host_is_panicking
    }

    fn step(&mut self, id: u32, slot: usize, rank: u32) -> Result<AfterStep, Mistake> {
        let freezes = self.thread(id).freezes;
        if freezes && self.steps_to_freeze == Some(0) && !self.has_panicked() {
            self.frozen.push(id);
            return Ok(AfterStep::Leave);
        }
        let thread = self.thread(id);
        let request = match catch_unwind(AssertUnwindSafe(|| {
            thread.coroutine.resume(Some(thread.answer))
        })) {
            Ok(CoroutineResult::Yield(request)) => request,
            Ok(CoroutineResult::Return(())) => {
                self.retire(id);
                self.idle_reads = 0;
                return self.blocks[slot].exit(rank).map(|()| AfterStep::Leave);
            }
            Err(payload) => {
                let text = payload.downcast_ref::<String>().map(String::as_str);
                let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
                let site = panics::take_site();
                let place = site.as_ref().map(|(file, line)| format!(", at {file}:{line}"));
                let detail = [text.unwrap_or("no message"), &place.unwrap_or_default()].concat();
                return Err(Mistake { site, ..FaultKind::Panic.by(rank, detail) });
            }
        };
        if self.has_panicked() {
            let Some(answer) = self.answer_alone(id, request) else {
                self.abandon(id);
                let detail = "a destructor then waited for another thread, or failed".to_owned();
                return Err(FaultKind::Panic.by(rank, detail));
            };
            self.thread(id).answer = answer;
            return Ok(AfterStep::Continue);
        }
        let block = &mut self.blocks[slot];
        let (warp, lane) = (rank as usize / 32, rank % 32);
        let (next, site) = match request {
            Request::Changed => {
                self.idle_reads = 0;
                return Ok(AfterStep::Continue);
            }
            Request::Clock => {
                self.thread(id).answer = self.now * STEP_NANOSECONDS;
                return Ok(AfterStep::Continue);
            }
            Request::Sleep(nanoseconds) => {
                let longest = 1_000_000.min(2 * u64::from(nanoseconds));
                return Ok(AfterStep::Nap(self.rng.u64(..=longest) / STEP_NANOSECONDS));
            }
            Request::Count(name) => {
                *self.counters.events.entry(name).or_default() += 1;
                return Ok(AfterStep::Continue);
            }
            Request::Shared { id: array, bytes } => {
                let address = block.shared(array, bytes, &mut self.rng);
                self.thread(id).answer = address as u64;
                return Ok(AfterStep::Continue);
            }
            Request::OutOfBounds { index, len, site } => {
                let detail = format!("index {index} of a view of {len} elements, at {site}");
                return Err(FaultKind::OutOfBounds.by(rank, detail).at(site));
            }
            Request::Trap { reason, site } => {
                return Err(FaultKind::Panic.by(rank, format!("{reason}, at {site}")).at(site));
            }
            Request::Refused => {
                let mistake = self.checker.and_then(|checker| checker.borrow_mut().mistake.take());
                return Err(mistake.expect("the checker has refused an access"));
            }
            Request::Access(access) => (self.access(id, slot, rank, access)?, access.site),
            Request::Barrier(site) => {
                block.arrive(rank, site, &mut self.wakes)?;
                self.order_wakes(slot);
                (AfterStep::Leave, site)
            }
            Request::Warp(call) => {
                block.warps[warp].call(lane, call, &mut self.wakes)?;
                if call.op == WarpOp::Sync {
                    self.order_wakes(slot);
                }
                (AfterStep::Leave, call.site)
            }
            Request::Converge { key, site } => {
                block.warps[warp].converge(lane, key, site, &mut self.rng);
                (AfterStep::Leave, site)
            }
        };
        self.count_step(rank, freezes, site).map(|()| next)
    }

    /// Tells the checker of the barrier that `wakes` have just passed, if any.
    fn order_wakes(&self, slot: usize) {
        if let Some(checker) = self.checker {
            checker.borrow_mut().meet(slot, self.wakes.iter().map(|&(rank, _)| rank));
        }
    }

    fn count_step(&mut self, rank: u32, freezes: bool, site: CallSite) -> Result<(), Mistake> {
        if freezes && let Some(left) = &mut self.steps_to_freeze {
            *left -= 1;
        }
        self.steps += 1;
        self.now += 1;
        if self.steps > self.simulation.step_limit {
            let detail = format!("still running at {site} after {} steps", self.steps - 1);
            return Err(FaultKind::StepLimit.by(rank, detail).at(site));
        }
        Ok(())
    }

    /// Fails, with the reason, unless the access is aligned and the block may make it.
    fn check_bounds(&self, slot: usize, access: MemoryAccess) -> Result<(), String> {
        let MemoryAccess { address, bytes, align, site, .. } = access;
        let mut ranges = self.grid.memory.iter().chain(self.blocks[slot].shared_ranges());
        if !ranges.any(|range| range.start <= address && address.saturating_add(bytes) <= range.end)
        {
            return Err(format!("{bytes} bytes outside the launch's memory, at {site}"));
        }
        if !address.is_multiple_of(align) {
            return Err(format!("an address not aligned to {align} bytes, at {site}"));
        }
        Ok(())
    }

    fn access(
        &mut self,
        id: u32,
        slot: usize,
        rank: u32,
        access: MemoryAccess,
    ) -> Result<AfterStep, Mistake> {
        self.check_bounds(slot, access)
            .map_err(|why| FaultKind::OutOfBounds.by(rank, why).at(access.site))?;
        let MemoryAccess { address, site, .. } = access;
        let recent = &mut self.thread(id).recent;
        if recent.contains(&address) {
            self.idle_reads += 1;
        } else {
            recent.rotate_right(1);
            recent[0] = address;
            self.idle_reads = 0;
        }
        if self.idle_reads > IDLE_READS {
            let hint = self.unstarted.hint(self.blocks.len());
            let detail = format!("it polls at {site}, and no running thread changes memory{hint}");
            return Err(FaultKind::Deadlock.by(rank, detail).at(site));
        }
        let odds = self.switch_one_in * if access.atomic { 1 } else { 4 };
        Ok(match self.rng.u32(..odds) {
            0 => AfterStep::Switch,
            _ => AfterStep::Continue,
        })
    }

    /// Takes back the stack of a thread that has ended.
    fn retire(&mut self, id: u32) {
        if let Some(Thread { coroutine, .. }) = self.threads[id as usize].take() {
            self.lease.stacks.push(coroutine.into_stack());
        }
    }
}
