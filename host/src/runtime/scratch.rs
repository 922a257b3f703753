//! The memory that bulk calls sort rows in.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard};

use super::error::{Error, Result};
use super::lock::lock;
use super::memory::{Allocation, DeviceMemory};

/// The device memory in which bulk calls on tables sort their rows, which makes
/// large calls several times faster. A [`Device`](crate::Device) and its clones share one.
///
/// A call that waits enlarges it as needed, to 2.5 times the size of its input
/// at most, and leaves it for the next. It is freed before any allocation fails. An `_async` call uses what is there.
/// With too little, a call works in chunks or does without, and is only slower.
///
/// ```
/// let device = interwarp::Device::simulated();
/// let scratch = device.scratch();
/// scratch.set_limit(1 << 20);
/// scratch.reserve(1 << 30)?;
/// assert_eq!(scratch.bytes(), 1 << 20);
/// scratch.release();
/// assert_eq!(scratch.bytes(), 0);
/// # Ok::<(), interwarp::Error>(())
/// ```
pub struct Scratch {
    memory: Arc<DeviceMemory>,
    /// Held while a call is being queued, and never while waiting for the device.
    state: Mutex<ScratchState>,
}

struct ScratchState {
    /// With its size.
    held: Option<(Allocation, usize)>,
    limit: usize,
}

impl ScratchState {
    /// The address and the size.
    pub fn extent(&self) -> (usize, usize) {
        self.held.as_ref().map_or((0, 0), |(allocation, bytes)| (allocation.address, *bytes))
    }
}

/// The scratch memory, kept for one call while that is being queued.
pub(crate) struct ScratchLease<'a>(MutexGuard<'a, ScratchState>);

impl ScratchLease<'_> {
    pub fn address(&self) -> usize {
        self.0.extent().0
    }

    pub fn bytes(&self) -> usize {
        self.0.extent().1
    }
}

impl Scratch {
    pub(crate) fn new(memory: &Arc<DeviceMemory>) -> Arc<Self> {
        let state = Mutex::new(ScratchState { held: None, limit: usize::MAX });
        Arc::new(Self { memory: memory.clone(), state })
    }

    pub(crate) fn lease(&self) -> ScratchLease<'_> {
        ScratchLease(self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, ScratchState> {
        lock(&self.state)
    }

    /// Its present size.
    pub fn bytes(&self) -> usize {
        self.lock().extent().1
    }

    /// Caps its size, and releases it if it is larger. `usize::MAX` lifts the cap.
    pub fn set_limit(&self, bytes: usize) {
        self.lock().limit = bytes;
        self.release_if(|held| held > bytes);
    }

    /// Makes it at least this large, or as large as the cap allows. Use it ahead
    /// of `_async` calls. If that fails, it is left empty.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        let bytes = bytes.min(self.lock().limit);
        if bytes <= self.bytes() {
            return Ok(());
        }
        self.release_if(|held| held < bytes);
        let mut spare = Some((Allocation::new(&self.memory, bytes)?, bytes));
        let mut state = self.lock();
        // Another thread may have come between.
        if state.extent().1 < bytes && bytes <= state.limit {
            std::mem::swap(&mut state.held, &mut spare);
        }
        drop(state);
        Ok(())
    }

    /// Frees it, once the queued work that uses it is done.
    pub fn release(&self) {
        self.release_if(|_| true);
    }

    fn release_if(&self, is_unfit: impl FnOnce(usize) -> bool) {
        let unfit = self.lock().held.take_if(|(_, bytes)| is_unfit(*bytes));
        drop(unfit);
    }

    /// Reserves as many of the `useful` bytes as the cap and the free memory allow, or none.
    pub(crate) fn provide(&self, useful: RangeInclusive<usize>) -> Result<()> {
        let mut bytes = self.lock().limit.min(*useful.end());
        while useful.contains(&bytes) {
            match self.reserve(bytes) {
                Err(Error::OutOfMemory { .. }) => bytes /= 2,
                outcome => return outcome,
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Scratch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scratch").field("bytes", &self.bytes()).finish()
    }
}
