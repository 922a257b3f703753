//! What a simulator's streams run: zeroing, copies, and launches, with what follows from their faults.

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut as pointer;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use interwarp_sim::{Counters, Simulation};

use crate::runtime::backend::{Failure, Job, Transfer};
use crate::runtime::lock::lock;
use crate::runtime::{Error, Result};

pub(super) enum Task {
    Zero(Range<usize>),
    Copy(Transfer),
    Launch(Box<QueuedLaunch>),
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
        };
        ranges.iter().any(|range| range.start.max(addresses.start) < range.end.min(addresses.end))
    }

    /// Runs it. If it fails, returns the place where it has left its error.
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
                let error = unsafe { launch.run(counters) }.err()?;
                *lock(&launch.job.failure) = Some(error);
                Some(launch.job.failure)
            }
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
    unsafe fn run(&self, counters: &mut Counters) -> Result<()> {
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
