//! The memory that bulk calls sort rows in.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard};

use super::budget::Reclaimable;
use super::error::{Error, Result};
use super::lock::lock;
use super::memory::{Allocation, DeviceMemory};
use super::stream::Stream;

/// The device memory in which bulk calls on tables sort their rows, which makes
/// large calls several times faster. A [`Device`](crate::Device) and its clones share one.
///
/// A call that waits enlarges it as needed, to 2.5 times the size of its input at most, and
/// leaves it for the next. It is freed before any allocation fails. An `_async` call uses what
/// is there. If another stream is still using that, the call gets a second area of the same size
/// where the cap and the free memory allow. With too little, a call works in chunks or does
/// without, and is only slower.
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
    /// Never held while waiting for the device.
    state: Mutex<ScratchState>,
}

struct ScratchState {
    /// A call that is being queued holds a clone of its area.
    areas: Vec<Arc<Allocation>>,
    /// The size of each.
    area_bytes: usize,
    limit: usize,
}

impl ScratchState {
    fn bytes(&self) -> usize {
        self.areas.len() * self.area_bytes
    }

    /// Takes out all areas but the first `kept`. Dropping them waits for the work on them.
    #[must_use]
    fn shrink_to(&mut self, kept: usize) -> Vec<Arc<Allocation>> {
        let removed = self.areas.split_off(kept.min(self.areas.len()));
        if self.areas.is_empty() {
            self.area_bytes = 0;
        }
        removed
    }
}

/// An area of scratch memory, or none, kept for one call while that is being queued.
pub(crate) struct ScratchLease<'a> {
    area: Option<(Arc<Allocation>, usize)>,
    /// Calls on one stream run in turn anyway, so they wait here and share an area.
    _turn: MutexGuard<'a, ()>,
}

impl ScratchLease<'_> {
    pub fn address(&self) -> usize {
        self.area.as_ref().map_or(0, |(area, _)| area.address)
    }

    pub fn bytes(&self) -> usize {
        self.area.as_ref().map_or(0, |&(_, bytes)| bytes)
    }
}

impl Scratch {
    pub(crate) fn new(memory: &Arc<DeviceMemory>) -> Arc<Self> {
        let state =
            Mutex::new(ScratchState { areas: Vec::new(), area_bytes: 0, limit: usize::MAX });
        let scratch = Arc::new(Self { memory: memory.clone(), state });
        memory.budget.register(Arc::<Self>::downgrade(&scratch));
        scratch
    }

    /// Takes an area in which work on `stream` follows that of no other stream.
    pub(crate) fn lease<'a>(&self, stream: &'a Stream) -> ScratchLease<'a> {
        let (_turn, mut state) = (lock(stream.scratch_turn()), self.lock());
        let is_free =
            |area: &&Arc<Allocation>| Arc::strong_count(area) == 1 && area.is_free_for(stream.id());
        let bytes = state.area_bytes;
        let area = state.areas.iter().find(is_free).cloned().or_else(|| {
            let has_room = bytes > 0 && bytes <= state.limit - state.bytes();
            let area = Arc::new(has_room.then(|| Allocation::if_free(&self.memory, bytes))?.ok()?);
            state.areas.push(area.clone());
            Some(area)
        });
        ScratchLease { area: area.map(|area| (area, bytes)), _turn }
    }

    fn lock(&self) -> MutexGuard<'_, ScratchState> {
        lock(&self.state)
    }

    /// Its present size, in all areas.
    pub fn bytes(&self) -> usize {
        self.lock().bytes()
    }

    pub(crate) fn limit(&self) -> usize {
        self.lock().limit
    }

    /// Caps its size, and releases what passes the cap. `usize::MAX` lifts the cap.
    pub fn set_limit(&self, bytes: usize) {
        self.keep(|state| {
            state.limit = bytes;
            bytes.checked_div(state.area_bytes).unwrap_or(0)
        });
    }

    /// Makes an area at least this large, or as large as the cap allows. Use it ahead
    /// of `_async` calls. If that fails, it is left empty.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        let bytes = bytes.min(self.lock().limit);
        if bytes <= self.lock().area_bytes {
            return Ok(());
        }
        self.keep(|state| if state.area_bytes < bytes { 0 } else { usize::MAX });
        let mut spare = vec![Arc::new(Allocation::new(&self.memory, bytes)?)];
        let mut state = self.lock();
        // Another thread may have come between.
        if state.area_bytes < bytes && bytes <= state.limit {
            std::mem::swap(&mut state.areas, &mut spare);
            state.area_bytes = bytes;
        }
        drop(state);
        Ok(())
    }

    /// Frees it, once the queued work that uses it is done. The memory goes to the library's
    /// cache, from which [`Memory::release`](crate::Memory::release) gives it back to the card.
    pub fn release(&self) {
        self.reclaim();
    }

    /// Frees all areas beyond the number that `count` gives, and says whether there were any.
    fn keep(&self, count: impl FnOnce(&mut ScratchState) -> usize) -> bool {
        let mut state = self.lock();
        let kept = count(&mut state);
        let removed = state.shrink_to(kept);
        drop(state);
        !removed.is_empty()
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

impl Reclaimable for Scratch {
    fn reclaim(&self) -> bool {
        self.keep(|_| 0)
    }
}

impl fmt::Debug for Scratch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scratch").field("bytes", &self.bytes()).finish()
    }
}
