//! What a simulator's streams run: zeroing, copies, and launches, with what follows from their faults.

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut as pointer;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use interwarp_sim::{Counters, Host, HostStep, Simulation};

use super::conversation::Conversation;
use crate::runtime::backend::{Failure, Job, Transfer, perform};
use crate::runtime::lock::lock;
use crate::runtime::{Error, Result};

pub(super) enum Task {
    Zero(Range<usize>),
    Copy(Transfer),
    Launch(Box<QueuedLaunch>),
    Server(Server),
}

/// A launch that shares live memory with the host, and so runs in turns with it.
pub(super) struct Server {
    memory: Vec<Range<usize>>,
    failure: Arc<Failure>,
    /// It has one of these two.
    unstarted: Option<Box<QueuedLaunch>>,
    running: Option<Conversation>,
}

impl Server {
    pub fn new(launch: Box<QueuedLaunch>) -> Self {
        let (memory, failure) = (launch.job.memory.clone(), launch.job.failure.clone());
        Self { memory, failure, unstarted: Some(launch), running: None }
    }

    /// Makes one step of the host's, and lets the launch run up to the next. Returns what a load has
    /// found, and whether the launch has ended.
    ///
    /// # Safety
    ///
    /// The launch has not ended, its memory is still allocated, and a step's word lies in that.
    pub unsafe fn step(&mut self, step: HostStep, counters: &mut Counters) -> (u64, bool) {
        let start = |launch: Box<QueuedLaunch>| {
            // SAFETY: the caller vouches for the memory, and `Simulator::retire` drops this in time.
            Conversation::start(move |counters, host| unsafe { launch.run(counters, Some(host)) })
        };
        match self.unstarted.take().map(start) {
            Some(Ok(conversation)) => self.running = Some(conversation),
            Some(Err(error)) => *lock(&self.failure) = Some(error),
            None => {}
        }
        // SAFETY: the caller vouches for the word.
        let Some(running) = &mut self.running else { return (unsafe { perform(step) }, true) };
        let (found, has_ended) = running.step(step);
        if has_ended {
            *lock(&self.failure) = running.finish(counters).err();
        }
        (found, has_ended)
    }
}

/// A launch that borrows nothing from the call that queued it.
pub(super) struct QueuedLaunch {
    pub kernel: &'static str,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    pub sm90: bool,
    /// How many launches the device had had, which varies the schedule of their threads.
    pub ordinal: u64,
    pub simulation: Simulation,
    pub job: Job,
}

impl Task {
    pub fn touches(&self, addresses: &Range<usize>) -> bool {
        let ranges = match self {
            Self::Zero(range) => std::slice::from_ref(range),
            &Self::Copy(Transfer { from, to, bytes }) => &[from..from + bytes, to..to + bytes],
            Self::Launch(launch) => &launch.job.memory,
            Self::Server(server) => &server.memory,
        };
        ranges.iter().any(|range| range.start.max(addresses.start) < range.end.min(addresses.end))
    }

    pub fn is_server(&self) -> bool {
        matches!(self, Self::Server(_))
    }

    /// Runs it, unless it is a server, which has run by now. If it fails, returns the place where it has left its error.
    ///
    /// # Safety
    ///
    /// The memory that it touches is still allocated.
    pub unsafe fn run(self, counters: &mut Counters) -> Option<Arc<Failure>> {
        match self {
            Self::Zero(range) => {
                // SAFETY: the caller vouches for the range.
                unsafe { zero(&range) };
                None
            }
            Self::Copy(transfer) => {
                // SAFETY: the caller vouches for both ranges.
                unsafe { copy(transfer) };
                None
            }
            Self::Launch(launch) => {
                // SAFETY: the caller vouches for its memory.
                let error = unsafe { launch.run(counters, None) }.err()?;
                *lock(&launch.job.failure) = Some(error);
                Some(launch.job.failure)
            }
            Self::Server(Server { failure, .. }) => Some(failure).filter(|it| lock(it).is_some()),
        }
    }
}

/// # Safety
///
/// The range is allocated, and zero is valid for its contents.
unsafe fn zero(range: &Range<usize>) {
    // SAFETY: the caller vouches for the range.
    unsafe { pointer::<u8>(range.start).write_bytes(0, range.len()) };
}

/// # Safety
///
/// Both ranges are allocated, and lie apart.
pub(super) unsafe fn copy(Transfer { from, to, bytes }: Transfer) {
    // SAFETY: the caller vouches for the ranges.
    unsafe { pointer::<u8>(to).copy_from_nonoverlapping(pointer(from), bytes) };
}

impl QueuedLaunch {
    /// # Safety
    ///
    /// The memory of its arguments is still allocated.
    pub unsafe fn run(&self, counters: &mut Counters, host: Option<&dyn Host>) -> Result<()> {
        let Job { body, memory, containers, reducer, .. } = &self.job;
        // A launch that ran after this one was queued may have broken one of them.
        if containers.iter().any(|container| container.is_broken.load(Relaxed)) {
            return Err(Error::Poisoned);
        }
        let grid = interwarp_sim::SimulatedGrid {
            blocks: self.blocks,
            threads: self.threads,
            memory,
            sm90: self.sm90,
            shared_bytes: self.shared_bytes,
            ordinal: self.ordinal,
            body,
            host,
        };
        // SAFETY: the body copies its arguments to the stack, and the kernel can lend only those.
        let outcome = unsafe { interwarp_sim::run(&self.simulation, &grid, counters) };
        let outcome = outcome.map_err(|error| {
            let what = format!("the stacks of the simulated threads ({error})");
            Error::OutOfMemory { what }
        })?;
        outcome.map_err(|fault| {
            for container in containers.iter().filter(|container| container.may_change) {
                container.is_broken.store(true, Relaxed);
            }
            // The launch was cut short, perhaps with blocks counted in the reducer.
            if memory.iter().any(|range| reducer.contains(&range.start)) {
                // SAFETY: the reducer is among the arguments, and is ready when it is all zero.
                unsafe { zero(reducer) };
            }
            Error::Simulator { kernel: self.kernel, fault: Box::new(fault) }
        })
    }
}
