//! Words of pinned memory that the host uses while kernels do.

use std::sync::Arc;
use std::time::Duration;

use interwarp_gpu::AtomicView;
use interwarp_sim::HostStep;

use crate::runtime::backend::Place;
use crate::runtime::buffer::bytes_of;
use crate::runtime::memory::{Alarm, Allocation};
use crate::runtime::{Device, Result};

/// Every access of the host's is atomic, and none waits for queued work.
pub(crate) struct LiveWords {
    allocation: Allocation,
    len: usize,
}

impl LiveWords {
    pub fn zeroed(device: &Device, len: usize) -> Result<Self> {
        device.stream.leftovers().free_idle();
        let (memory, bytes) = (device.stream.memory(), bytes_of::<u64>(len)?);
        let words = Self { allocation: Allocation::of_host(memory, Place::Live, bytes)?, len };
        // SAFETY: the memory is this long, and new.
        unsafe { words.view().as_ptr().write_bytes(0, len) };
        Ok(words)
    }

    pub fn view(&self) -> AtomicView<'_, u64> {
        let start = std::ptr::with_exposed_provenance_mut(self.allocation.address);
        // SAFETY: the words are only ever accessed atomically.
        unsafe { AtomicView::from_raw_parts(start, self.len) }
    }

    fn address(&self, index: usize) -> usize {
        assert!(index < self.len, "word {index} is out of bounds");
        self.allocation.address + 8 * index
    }

    fn step(&self, step: HostStep) -> u64 {
        // SAFETY: the memory is live, and `address` has checked the step's word.
        unsafe { self.allocation.memory.backend.step_beside_kernels(self.allocation.address, step) }
    }

    pub fn load(&self, index: usize, acquire: bool) -> u64 {
        self.step(HostStep::Load { address: self.address(index), acquire })
    }

    pub fn store(&self, index: usize, value: u64) {
        self.step(HostStep::Store(self.address(index), value));
    }

    /// A release fence.
    pub fn release(&self) {
        self.step(HostStep::Release);
    }

    /// Lets the kernels go on, between two polls of a wait that has lasted for `waited`.
    pub fn pause(&self, waited: Duration) {
        self.step(HostStep::Wait);
        // A sleep can take 60 µs longer than it should, so a short wait only spins.
        if waited > Duration::from_millis(2)
            && !self.allocation.memory.backend.properties().simulated
        {
            std::thread::sleep((waited / 32).min(Duration::from_millis(1)));
        }
    }

    /// Whether no queued work can reach the words.
    pub fn is_idle(&self) -> Result<bool> {
        self.allocation.is_idle()
    }

    /// Gives the words up without waiting for the kernels that still have them.
    pub fn leave(self, device: &Device, alarm: Arc<Alarm>) {
        device.stream.leftovers().add(self.allocation, alarm);
    }
}
