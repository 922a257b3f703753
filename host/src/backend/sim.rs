//! The simulator as a device. Work runs as it is queued, so streams are always idle.

use std::alloc::{self, Layout};
use std::ptr::with_exposed_provenance_mut as pointer;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use interwarp_gpu::Kernel;
use interwarp_kernels::queue::queue_len;
use interwarp_sim::{Counters, Settings, Simulation};

use super::{Backend, Entry, Launch, MarkId, Properties, StreamId};
use crate::memory::lock;
use crate::{Error, Result};

/// The largest allocation. A limit keeps "out of memory" an error, where the
/// operating system would grant the pages and later kill the process.
const MAX_BYTES: usize = 16 << 30;

pub(crate) struct Simulator {
    simulation: Simulation,
    properties: Properties,
    /// The number of launches so far, and their counters.
    history: Mutex<(u64, Counters)>,
    /// The allocation that has yet to fail.
    failing: Mutex<Option<u64>>,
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
            default_block: 64,
            context: 0,
            limits_kernel_time: false,
        };
        let failing = Mutex::new(simulation.failing_allocation().filter(|&nth| nth > 0));
        Self { simulation, properties, history: Mutex::default(), failing }
    }

    fn count(&self, name: &'static str) {
        *lock(&self.history).1.entry(name).or_default() += 1;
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

    fn allocate(&self, bytes: usize) -> Result<usize> {
        if lock(&self.failing).take_if(|nth| Some(*nth) == self.counter("sim.allocated")).is_some()
        {
            return Err(Error::no_memory(bytes));
        }
        // SAFETY: the size is not zero.
        let memory = unsafe { alloc::alloc(layout(bytes)?) };
        if memory.is_null() {
            return Err(Error::no_memory(bytes));
        }
        self.count("sim.allocated");
        Ok(memory.expose_provenance())
    }

    unsafe fn free(&self, address: usize, bytes: usize) {
        self.count("sim.freed");
        if let Ok(layout) = layout(bytes) {
            // SAFETY: `allocate` returned it for this layout.
            unsafe { alloc::dealloc(pointer(address), layout) };
        }
    }

    unsafe fn zero(&self, _: StreamId, address: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { pointer::<u8>(address).write_bytes(0, bytes) };
        Ok(())
    }

    unsafe fn upload(&self, _: StreamId, from: *const u8, to: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { from.copy_to_nonoverlapping(pointer(to), bytes) };
        Ok(())
    }

    unsafe fn download(&self, _: StreamId, from: usize, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { to.copy_from_nonoverlapping(pointer::<u8>(from), bytes) };
        Ok(())
    }

    fn create_stream(&self) -> Result<StreamId> {
        Ok(StreamId(0))
    }

    unsafe fn destroy_stream(&self, _: StreamId) {}

    fn synchronize(&self, _: StreamId) -> Result<()> {
        Ok(())
    }

    fn is_idle(&self, _: StreamId) -> Result<bool> {
        Ok(true)
    }

    fn mark(&self, _: StreamId) -> Result<MarkId> {
        Ok(MarkId(0))
    }

    unsafe fn destroy_mark(&self, _: MarkId) {}

    fn is_reached(&self, _: MarkId) -> Result<bool> {
        Ok(true)
    }

    fn wait_for(&self, _: MarkId) -> Result<()> {
        Ok(())
    }

    fn follow(&self, _: StreamId, _: MarkId) -> Result<()> {
        Ok(())
    }

    fn time(&self, _: StreamId, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        let start = Instant::now();
        work().map(|()| start.elapsed())
    }

    fn resident_blocks(&self, _: Entry, _: u32, shared_bytes: u32) -> Result<u32> {
        let fits = shared_bytes <= self.properties.max_shared_bytes;
        Ok(if fits { self.properties.multiprocessors } else { 0 })
    }

    fn claim_on_multiprocessor(&self, _: Entry, _: u32) -> Result<u32> {
        Ok(0)
    }

    unsafe fn launch(&self, _: StreamId, launch: &Launch<'_>) -> Result<()> {
        let (launches, counters) = &mut *lock(&self.history);
        *launches += 1;
        let grid = interwarp_sim::Grid {
            blocks: launch.grid.shape(),
            threads: launch.grid.block_shape(),
            memory: launch.memory,
            sm90: !launch.entry.baseline,
            shared_bytes: launch.grid.shared_bytes,
            ordinal: *launches,
            body: launch.body,
        };
        let is_bulk_call = launch.entry.module.name == queue_len::module().name;
        let simulation =
            if is_bulk_call { &self.simulation.without_freeze() } else { &self.simulation };
        let outcome = interwarp_sim::run(simulation, &grid, counters).map_err(|error| {
            let what = format!("the stacks of the simulated threads ({error})");
            Error::OutOfMemory { what }
        })?;
        outcome
            .map_err(|fault| Error::Simulator { kernel: launch.entry.name, fault: Box::new(fault) })
    }

    fn compiler(&self, _: Entry) -> String {
        "the host's rustc".to_owned()
    }

    fn counter(&self, name: &str) -> Option<u64> {
        Some(lock(&self.history).1.get(name).copied().unwrap_or(0))
    }
}
