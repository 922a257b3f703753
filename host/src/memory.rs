//! A device's allocations, and the order in which streams use them.
//!
//! Queued work outlives the borrows of the call that queued it. So each
//! allocation remembers the streams that last used it: a conflicting use on
//! another stream follows them, and freeing it waits for them. Forgetting a
//! completion therefore breaks nothing.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use interwarp_gpu::__private::{Access, Region};

use crate::backend::{Backend, StreamId};
use crate::{Error, Result};

/// No lock of this crate guards a state that a panic can leave half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A backend's stream, for as long as any allocation remembers it.
pub(crate) struct RawStream {
    pub id: StreamId,
    pub backend: Arc<dyn Backend>,
    /// Whether to destroy it, rather than leave that to another library.
    pub owned: bool,
}

impl Drop for RawStream {
    fn drop(&mut self) {
        // It fails only in a spoilt context, where nothing runs any more.
        let _ = self.backend.synchronize(self.id);
        if self.owned {
            // SAFETY: this was the last handle.
            unsafe { self.backend.destroy_stream(self.id) };
        }
    }
}

struct Record {
    bytes: usize,
    /// How the streams in `current` use it, perhaps all at once.
    access: Access,
    current: Vec<Arc<RawStream>>,
    /// The streams that used it before, which each of `current` has followed.
    previous: Vec<Arc<RawStream>>,
}

impl Record {
    /// Streams that it no longer needs go to `retired`, since dropping one can wait.
    fn join(
        &mut self,
        stream: &Arc<RawStream>,
        access: Access,
        retired: &mut Vec<Arc<RawStream>>,
    ) -> Result<()> {
        let is_this = |other: &Arc<RawStream>| Arc::ptr_eq(other, stream);
        let overlaps = access == self.access && access != Access::Exclusive;
        if overlaps && self.current.iter().any(is_this) {
            return Ok(());
        }
        let earlier = if overlaps { &self.previous } else { &self.current };
        for other in earlier.iter().filter(|other| !is_this(other)) {
            stream.backend.follow(stream.id, other.id)?;
        }
        if overlaps {
            // Forget the streams that only this record keeps alive, once they are done.
            let done = |other: &mut Arc<RawStream>| {
                Arc::strong_count(other) == 1 && other.backend.is_idle(other.id).unwrap_or(false)
            };
            retired.extend(self.current.extract_if(.., done));
        } else {
            retired.append(&mut self.previous);
            std::mem::swap(&mut self.previous, &mut self.current);
            self.access = access;
        }
        self.current.push(stream.clone());
        Ok(())
    }
}

/// One device's memory. Every handle on the device shares it.
pub(crate) struct Memory {
    pub backend: Arc<dyn Backend>,
    records: Mutex<BTreeMap<usize, Record>>,
}

impl Memory {
    pub fn new(backend: impl Backend + 'static) -> Arc<Self> {
        Arc::new(Self { backend: Arc::new(backend), records: Mutex::default() })
    }

    /// Orders `stream` after the conflicting uses of `regions`, and then runs
    /// `queue` before any other use can come between.
    pub fn using<T>(
        &self,
        stream: &Arc<RawStream>,
        regions: &[Region],
        queue: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        // Declared first, so that it is dropped after the lock.
        let mut retired = Vec::new();
        let mut records = lock(&self.records);
        // A null region stands for an output that is not wanted.
        for region in regions.iter().filter(|region| region.address != 0) {
            let owner = records.range_mut(..=region.address).next_back();
            let owner = owner
                .filter(|(start, record)| region.address + region.bytes <= **start + record.bytes);
            owner.ok_or(Error::WrongDevice)?.1.join(stream, region.access, &mut retired)?;
        }
        queue()
    }
}

/// Bytes of device memory. Dropping it waits for the work that uses them.
pub(crate) struct Allocation {
    pub memory: Arc<Memory>,
    pub address: usize,
    bytes: usize,
    /// Whether to free it, rather than leave that to another library.
    owned: bool,
}

impl Allocation {
    /// Even an empty one takes a byte, so that its address names its device.
    pub fn new(memory: &Arc<Memory>, bytes: usize) -> Result<Self> {
        let bytes = bytes.max(1);
        Ok(Self::record(memory, memory.backend.allocate(bytes)?, bytes, true))
    }

    /// The bytes are valid until this is dropped, and overlap no other allocation.
    pub unsafe fn borrowed(memory: &Arc<Memory>, address: usize, bytes: usize) -> Self {
        Self::record(memory, address, bytes, false)
    }

    fn record(memory: &Arc<Memory>, address: usize, bytes: usize, owned: bool) -> Self {
        let record =
            Record { bytes, access: Access::Exclusive, current: Vec::new(), previous: Vec::new() };
        lock(&memory.records).insert(address, record);
        let memory = memory.clone();
        Self { memory, address, bytes, owned }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let record = lock(&self.memory.records).remove(&self.address);
        for stream in record.iter().flat_map(|record| &record.current) {
            // It fails only in a spoilt context, where nothing runs any more.
            let _ = stream.backend.synchronize(stream.id);
        }
        if self.owned {
            // SAFETY: the streams that used it are drained, and no view of it is left.
            unsafe { self.memory.backend.free(self.address, self.bytes) };
        }
    }
}
