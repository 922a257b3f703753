//! The simulator as a device. Work runs as it is queued, unless the simulation defers it.
//! Deferred work runs while the host waits, in an order that the seed chooses. A launch that
//! shares a channel with the host always waits for the host, as does the work behind it.

mod backlog;
mod conversation;
mod tasks;

use std::alloc::{self, Layout};
use std::collections::HashSet;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut as pointer;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use interwarp_gpu::Kernel;
use interwarp_kernels::queue::queue_push;
use interwarp_sim::{Counters, HostStep, Settings, Simulation, stale_note};

use self::backlog::QueuedWork;
use self::tasks::{QueuedLaunch, Server, Task};
use super::{
    Backend, Entry, Failure, Launch, MarkId, Place, Properties, StreamId, Transfer, perform,
};
use crate::runtime::lock::lock;
use crate::runtime::{Error, Result};

/// The largest allocation. A limit keeps "out of memory" an error, where the
/// operating system would grant the pages and later kill the process.
const MAX_BYTES: usize = 16 << 30;
/// How much of a new allocation is filled with garbage when work is deferred, so that a read
/// that comes before its write sees the same wrong bytes on every run.
const GARBAGE_BYTES: usize = 1 << 20;
/// How many steps can be deferred. A driver's queue is finite too.
const MAX_BACKLOG: usize = 256;

pub(crate) struct Simulator {
    simulation: Simulation,
    properties: Properties,
    /// Held while a task runs, so that tasks never overlap.
    state: Mutex<SimulatorState>,
    /// The kernels that a driver would have compiled by now, with their bounds, or zero if lean.
    loaded: Mutex<HashSet<(&'static str, Option<u32>)>>,
}

struct SimulatorState {
    backlog: QueuedWork<Task>,
    /// The errors of deferred launches that no wait has reported.
    failures: Vec<Arc<Failure>>,
    counters: Counters,
    launches: u64,
    streams: usize,
    /// The starts of the allocations that the host uses while kernels do.
    live: HashSet<usize>,
    /// The allocation that has yet to fail.
    failing_allocation: Option<u64>,
}

impl SimulatorState {
    /// Runs one task, or a server for a while, unless a wait for `mark` is to end now.
    fn advance(&mut self, mark: MarkId) -> bool {
        let Some(next) = self.backlog.next_before(mark, Task::is_server) else { return false };
        // SAFETY: the step has no address.
        unsafe { self.run(next, HostStep::Wait) };
        self.run_servers_beside(next);
        true
    }

    /// If `waited_for` is a server that has yet to end, runs the other ones for a while, since it may
    /// be waiting for them.
    fn run_servers_beside(&mut self, waited_for: MarkId) {
        if self.backlog.is_reached(waited_for) {
            return;
        }
        for server in self.backlog.ready(Task::is_server).into_iter().filter(|it| *it != waited_for)
        {
            // SAFETY: the step has no address.
            unsafe { self.run(server, HostStep::Wait) };
        }
    }

    /// Runs the task `next`, or if it is a server, up to the turn after the host's `step`. Returns
    /// what a load has found.
    ///
    /// # Safety
    ///
    /// A step's word lies in the server's memory.
    unsafe fn run(&mut self, next: MarkId, step: HostStep) -> u64 {
        // SAFETY: `Simulator::retire` takes out every task whose memory is given up.
        unsafe {
            let (found, has_ended) = match self.backlog.task(next) {
                Some(Task::Server(server)) => server.step(step, &mut self.counters),
                _ => (0, true),
            };
            let ended = has_ended.then(|| self.backlog.remove(next)).flatten();
            self.failures.extend(ended.and_then(|task| task.run(&mut self.counters)));
            found
        }
    }

    fn counter(&mut self, name: &'static str) -> &mut u64 {
        self.counters.events.entry(name).or_default()
    }
}

/// A test that fails with its device still open learns what the checker has done to it.
impl Drop for Simulator {
    fn drop(&mut self) {
        let stale = self.stale_loads();
        if std::thread::panicking() && !stale.is_empty() {
            eprintln!("the checker has handed out stale values:{}", stale_note(&stale));
        }
    }
}

impl Simulator {
    pub fn new(simulation: Simulation) -> Self {
        let properties = Properties {
            name: "interwarp simulator".to_owned(),
            simulated: true,
            sm90: true,
            max_resident_blocks: simulation.resident_block_count() as usize,
            multiprocessors: simulation.resident_block_count(),
            max_shared_bytes: 227 << 10,
            l2_bytes: 0,
            default_block: 64,
            context: 0,
            limits_kernel_time: false,
            has_raw_streams: simulation.deferring_seed().is_some(),
        };
        let state = Mutex::new(SimulatorState {
            backlog: QueuedWork::new(simulation.deferring_seed().unwrap_or(0)),
            failures: Vec::new(),
            counters: Counters::default(),
            launches: 0,
            streams: 0,
            live: HashSet::new(),
            failing_allocation: simulation.failing_allocation().filter(|&nth| nth > 0),
        });
        Self { simulation, properties, state, loaded: Mutex::default() }
    }

    fn is_deferred(&self) -> bool {
        self.simulation.deferring_seed().is_some()
    }

    /// Runs tasks until a wait for `mark` ends. Other threads of the host get turns in between,
    /// since a server may be waiting for one of them.
    fn reach(&self, mark: MarkId) -> MutexGuard<'_, SimulatorState> {
        loop {
            let mut state = lock(&self.state);
            if !state.advance(mark) {
                return state;
            } else if !state.live.is_empty() {
                drop(state);
                thread::yield_now();
            }
        }
    }

    fn finish(&self, stream: StreamId) -> MutexGuard<'_, SimulatorState> {
        let end = lock(&self.state).backlog.end_of(stream);
        self.reach(end)
    }

    /// Runs `task` now, or defers it.
    ///
    /// # Safety
    ///
    /// The memory that it touches is allocated.
    unsafe fn queue(&self, state: &mut SimulatorState, stream: StreamId, task: Task) -> Result<()> {
        let is_next = state.backlog.is_reached(state.backlog.end_of(stream));
        if !self.is_deferred() && is_next && !task.is_server() {
            // SAFETY: the caller vouches for the memory.
            let failure = unsafe { task.run(&mut state.counters) };
            return failure.and_then(|failure| lock(&failure).take()).map_or(Ok(()), Err);
        }
        state.backlog.push(stream, task);
        // The oldest may be a server, which cannot end before the host goes on.
        while let Some(oldest) =
            state.backlog.overflow(MAX_BACKLOG).filter(|_| state.live.is_empty())
        {
            while state.advance(oldest) {}
        }
        Ok(())
    }
}

fn layout(bytes: usize) -> Result<Layout> {
    let layout = Layout::from_size_align(bytes, 256).ok();
    layout.filter(|_| bytes <= MAX_BYTES).ok_or_else(|| Error::no_memory(bytes))
}

impl Backend for Simulator {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn allocate(&self, place: Place, bytes: usize) -> Result<usize> {
        let state = &mut *lock(&self.state);
        let allocated = *state.counter("sim.allocated");
        if state.failing_allocation.take_if(|nth| *nth == allocated).is_some() {
            return Err(Error::no_memory(bytes));
        }
        // SAFETY: the size is not zero.
        let memory = unsafe { alloc::alloc(layout(bytes)?) };
        if memory.is_null() {
            return Err(Error::no_memory(bytes));
        }
        if self.is_deferred() {
            // SAFETY: the allocation is at least this long.
            unsafe { memory.write_bytes(0xA5, bytes.min(GARBAGE_BYTES)) };
        }
        *state.counter("sim.allocated") += 1;
        if place == Place::Live {
            state.live.insert(memory.addr());
        }
        Ok(memory.expose_provenance())
    }

    unsafe fn free(&self, _: Place, address: usize, bytes: usize) {
        self.retire(address..address + bytes);
        let state = &mut *lock(&self.state);
        *state.counter("sim.freed") += 1;
        state.live.remove(&address);
        if let Ok(layout) = layout(bytes) {
            // SAFETY: `allocate` returned it for this layout.
            unsafe { alloc::dealloc(pointer(address), layout) };
        }
    }

    /// Work that still needs the memory shows a missing wait, and never runs.
    fn retire(&self, addresses: Range<usize>) {
        let was_in_use = lock(&self.state).backlog.cancel(|task| task.touches(&addresses));
        assert!(
            !was_in_use || thread::panicking(),
            "{} bytes of device memory were given up before the queued work that uses them had run",
            addresses.len()
        );
    }

    unsafe fn zero(&self, stream: StreamId, address: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { self.queue(&mut lock(&self.state), stream, Task::Zero(address..address + bytes)) }
    }

    unsafe fn copy(&self, stream: StreamId, transfer: Transfer) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { self.queue(&mut lock(&self.state), stream, Task::Copy(transfer)) }
    }

    unsafe fn upload(&self, after: Option<StreamId>, transfer: Transfer) -> Result<()> {
        // SAFETY: the caller vouches for both ranges, and both ways are the same here.
        unsafe { self.download(after, &[transfer]) }
    }

    unsafe fn download(&self, after: Option<StreamId>, parts: &[Transfer]) -> Result<()> {
        let _idle = after.map_or_else(|| lock(&self.state), |stream| self.finish(stream));
        // SAFETY: the caller vouches for the ranges.
        parts.iter().for_each(|&part| unsafe { tasks::copy(part) });
        Ok(())
    }

    fn create_stream(&self) -> Result<StreamId> {
        let state = &mut *lock(&self.state);
        state.streams += 1;
        Ok(StreamId(state.streams))
    }

    unsafe fn destroy_stream(&self, _: StreamId) {}

    fn synchronize(&self, stream: StreamId) -> Result<()> {
        drop(self.finish(stream));
        Ok(())
    }

    unsafe fn peek(&self, address: usize) -> u64 {
        let _idle = lock(&self.state);
        // SAFETY: the caller vouches for the word, and no kernel runs.
        unsafe { std::ptr::with_exposed_provenance::<u64>(address).read() }
    }

    unsafe fn step_beside_kernels(&self, start: usize, step: HostStep) -> u64 {
        let state = &mut *lock(&self.state);
        let server =
            state.backlog.find(|task| task.is_server() && task.touches(&(start..start + 1)));
        // SAFETY: the caller vouches for the word, which is the server's too. No other kernel runs.
        unsafe {
            while let Some(next) = server.and_then(|server| state.backlog.ready_for(server)) {
                if server == Some(next) {
                    if let HostStep::Wait = step {
                        state.run_servers_beside(next);
                    }
                    return state.run(next, step);
                }
                state.run(next, HostStep::Wait);
                if !state.backlog.is_reached(next) {
                    // The server waits for another to end, which may need the host too.
                    break;
                }
            }
            perform(step)
        }
    }

    /// Each poll of a busy stream runs one task, so that a loop of polls ends.
    fn is_idle(&self, stream: StreamId) -> Result<bool> {
        let state = &mut *lock(&self.state);
        let end = state.backlog.end_of(stream);
        Ok(state.backlog.is_reached(end) || !state.advance(end))
    }

    fn mark(&self, stream: StreamId) -> Result<MarkId> {
        Ok(lock(&self.state).backlog.end_of(stream))
    }

    unsafe fn destroy_mark(&self, _: MarkId) {}

    fn is_reached(&self, mark: MarkId) -> Result<bool> {
        Ok(lock(&self.state).backlog.is_reached(mark))
    }

    fn wait_for(&self, mark: MarkId) -> Result<()> {
        drop(self.reach(mark));
        Ok(())
    }

    fn follow(&self, stream: StreamId, mark: MarkId) -> Result<()> {
        lock(&self.state).backlog.follow(stream, mark);
        Ok(())
    }

    fn time(&self, stream: StreamId, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        self.synchronize(stream)?;
        let start = Instant::now();
        work()?;
        self.synchronize(stream).map(|()| start.elapsed())
    }

    fn resident_blocks(&self, entry: Entry, _: u32, shared_bytes: u32) -> Result<u32> {
        let bound = entry.bounds.map(|bounds| bounds.max_block_threads);
        lock(&self.loaded).insert((entry.name, bound.or(entry.is_lean.then_some(0))));
        let fits = shared_bytes <= self.properties.max_shared_bytes;
        Ok(if fits { self.properties.multiprocessors } else { 0 })
    }

    fn claim_on_multiprocessor(&self, _: Entry, _: u32) -> Result<u32> {
        Ok(0)
    }

    unsafe fn launch(&self, stream: StreamId, launch: Launch<'_>) -> Result<()> {
        let state = &mut *lock(&self.state);
        state.launches += 1;
        *state.counter("kernels.launched") += 1;
        *state.counter("kernels.loaded") = lock(&self.loaded).len() as u64;
        let is_bulk_call = launch.entry.module.name == queue_push::module().name;
        let simulation =
            if is_bulk_call { self.simulation.without_freeze() } else { self.simulation.clone() };
        let launch = Box::new(QueuedLaunch {
            kernel: launch.entry.name,
            blocks: launch.blocks,
            threads: launch.threads,
            shared_bytes: launch.shared_bytes,
            sm90: !launch.entry.baseline,
            ordinal: state.launches,
            simulation,
            job: launch.job.expect("a launch on the simulator has a job"),
        });
        let is_server = launch.job.memory.iter().any(|range| state.live.contains(&range.start));
        let task = if is_server { Task::Server(Server::new(launch)) } else { Task::Launch(launch) };
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.queue(state, stream, task) }
    }

    fn take_unclaimed_failure(&self) -> Result<()> {
        let failures = &mut lock(&self.state).failures;
        // Those after the first are most often its consequences.
        let unclaimed = failures.extract_if(.., |failure| Arc::strong_count(failure) == 1);
        let errors = Vec::from_iter(unclaimed.filter_map(|failure| lock(&failure).take()));
        errors.into_iter().next().map_or(Ok(()), Err)
    }

    fn compiler(&self, _: Entry) -> String {
        "the host's rustc".to_owned()
    }

    fn stale_loads(&self) -> Vec<String> {
        lock(&self.state).counters.stale_loads.clone()
    }

    fn counter(&self, name: &str) -> Option<u64> {
        Some(lock(&self.state).counters.events.get(name).copied().unwrap_or(0))
    }
}
