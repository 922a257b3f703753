//! The device memory that each stream has to itself, so that bulk calls need not allocate.
//!
//! It holds a tally for each block, a reducer, and the reports. Only the stream's own work
//! touches it.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use interwarp_gpu::__private::{FromParts, Stored};
use interwarp_gpu::AtomicView;
use interwarp_gpu::grid::ReducerView;

use crate::runtime::backend::StreamId;
use crate::runtime::lock::lock;
use crate::runtime::memory::{Allocation, DeviceMemory};
use crate::runtime::{Error, Result};

/// How many completions with a result can be alive on a user's stream.
const REPORTS: usize = 1024;
pub(crate) const REPORT_BYTES: usize = size_of::<[usize; 4]>();
/// The kernels that take the tallies or the reducer have blocks of 256 threads or more, and no
/// multiprocessor holds over 2,048 threads.
const BLOCKS_PER_SM: usize = 8;

pub(super) struct Workspace {
    stream: StreamId,
    allocation: Allocation,
    blocks: usize,
    reports: Mutex<Reports>,
    /// Held while a call that takes the tallies is being queued.
    tallies: Mutex<()>,
}

/// The addresses of the reports that nobody holds.
#[derive(Default)]
struct Reports {
    zeroed: Vec<usize>,
    used: Vec<usize>,
    /// The memory of those beyond the first [`REPORTS`].
    more: Vec<Allocation>,
}

fn reports_at(start: usize) -> impl Iterator<Item = usize> {
    (0..REPORTS).map(move |index| start + index * REPORT_BYTES)
}

/// The 32-bit words of a reducer for values of up to 8 bytes.
fn reducer_words(blocks: usize) -> usize {
    ReducerView::words(0) + 2 * blocks
}

impl Workspace {
    /// Allocates it, and queues its zeroing. The stream must be drained before it is dropped.
    pub fn new(memory: &Arc<DeviceMemory>, stream: StreamId) -> Result<Self> {
        let properties = memory.backend.properties();
        let blocks =
            properties.max_resident_blocks.min(BLOCKS_PER_SM * properties.multiprocessors as usize);
        let bytes = REPORTS * REPORT_BYTES + 8 * blocks + 4 * reducer_words(blocks);
        let allocation = Allocation::new(memory, bytes)?;
        // SAFETY: it is this long, and holds only integers.
        unsafe { memory.backend.zero(stream, allocation.address, bytes)? };
        let reports =
            Reports { zeroed: reports_at(allocation.address).collect(), ..Reports::default() };
        Ok(Self { stream, allocation, blocks, reports: reports.into(), tallies: Mutex::default() })
    }

    pub fn memory(&self) -> &Arc<DeviceMemory> {
        &self.allocation.memory
    }

    /// The address of a report that is zero. The used ones are zeroed together, when no other is
    /// left. If all are held, it allocates more if it `may_grow`.
    pub fn take_report(&self, may_grow: bool) -> Result<usize> {
        let Reports { zeroed, used, more } = &mut *lock(&self.reports);
        if zeroed.is_empty() && used.is_empty() && may_grow {
            let page = Allocation::new(self.memory(), REPORTS * REPORT_BYTES)?;
            used.extend(reports_at(page.address));
            more.push(page);
        }
        if zeroed.is_empty() {
            used.sort_unstable();
            let is_page = |address: usize| more.iter().any(|page| page.address == address);
            let starts_run = |address| address == self.allocation.address || is_page(address);
            for run in used.chunk_by(|a, b| a + REPORT_BYTES == *b && !starts_run(*b)) {
                // SAFETY: these reports are free, lie in one allocation, and hold only integers.
                unsafe {
                    self.memory().backend.zero(self.stream, run[0], run.len() * REPORT_BYTES)?
                };
            }
            std::mem::swap(zeroed, used);
        }
        zeroed.pop().ok_or(Error::TooManyPending { limit: REPORTS })
    }

    pub fn return_report(&self, address: usize) {
        lock(&self.reports).used.push(address);
    }

    fn tallies_address(&self) -> usize {
        self.allocation.address + REPORTS * REPORT_BYTES
    }

    /// A word for each block, for launches queued while the guard is held.
    pub fn tallies(&self) -> (MutexGuard<'_, ()>, AtomicView<'_, u64>) {
        // SAFETY: this part of the workspace is used through this view alone.
        let view = unsafe { AtomicView::from_raw_parts(self.tallies_address() as _, self.blocks) };
        (lock(&self.tallies), view)
    }

    pub fn reducer_addresses(&self) -> Range<usize> {
        let start = self.tallies_address() + 8 * self.blocks;
        start..start + 4 * reducer_words(self.blocks)
    }

    /// A reducer of values of up to 8 bytes, for one launch, which no other can overlap.
    pub fn reducer(&self) -> ReducerView<'_> {
        let (start, words) = (self.reducer_addresses().start, reducer_words(self.blocks));
        // SAFETY: this part of the workspace is used through this view alone.
        unsafe { ReducerView::from_parts(AtomicView::from_raw_parts(start as _, words)) }
    }
}
