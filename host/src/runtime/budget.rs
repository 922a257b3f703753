//! How much device memory the library holds, and its cap.

use std::sync::{Arc, Mutex, Weak};
use std::{fmt, mem};

use crate::runtime::backend::{Backend, Place};
use crate::runtime::lock::lock;
use crate::runtime::{Error, Result};

/// Holds memory that only saves time, and so makes way for any allocation.
pub(crate) trait Reclaimable: Send + Sync {
    /// Frees it, and says whether there was any.
    fn reclaim(&self) -> bool;
}

/// The bytes that the library has allocated on a device.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Those that are in use now.
    pub held: usize,
    /// The most that have been in use since the last reading.
    pub peak: usize,
}

/// The device memory that the library holds on one card. All handles on that card share it.
///
/// Freed memory is cached for the next allocation, which makes both nearly free. The cache and
/// any idle [scratch memory](crate::Scratch) are given back before an allocation fails.
///
/// ```
/// use interwarp::{Buffer, Device, Error};
///
/// let device = Device::simulated();
/// let memory = device.memory();
/// memory.set_limit(memory.used_bytes() + 1000)?;
/// let first = Buffer::<u8>::zeroed(&device, 600)?;
/// assert!(matches!(Buffer::<u8>::zeroed(&device, 600), Err(Error::OutOfMemory { .. })));
/// drop(first);
/// memory.release()?;
/// assert_eq!(memory.held_bytes(), memory.used_bytes());
/// # Ok::<(), Error>(())
/// ```
pub struct Memory {
    backend: Arc<dyn Backend>,
    account: Mutex<Account>,
    reclaimable: Mutex<Vec<Weak<dyn Reclaimable>>>,
}

struct Account {
    usage: Usage,
    /// The bytes of the allocations that are under way.
    pending: usize,
    limit: usize,
}

impl Memory {
    pub(crate) fn new(backend: Arc<dyn Backend>) -> Self {
        let account =
            Mutex::new(Account { usage: Usage::default(), pending: 0, limit: usize::MAX });
        Self { backend, account, reclaimable: Mutex::default() }
    }

    /// The bytes of all buffers, containers, streams and scratch memory.
    pub fn used_bytes(&self) -> usize {
        lock(&self.account).usage.held
    }

    /// The bytes that are in use or cached, and that other programs therefore cannot have.
    /// The driver hands them out in blocks of up to 32 MiB, which count in whole.
    pub fn held_bytes(&self) -> usize {
        self.backend.held_bytes().max(self.used_bytes())
    }

    /// The cap, or `usize::MAX` if there is none.
    pub fn limit(&self) -> usize {
        lock(&self.account).limit
    }

    /// Caps the memory. An allocation that would take [`Self::used_bytes`] past the cap gives
    /// [`Error::OutOfMemory`], and the cache shrinks to fit, up to the driver's rounding.
    /// Existing buffers and containers stay, even if they pass it. `usize::MAX` lifts the cap.
    pub fn set_limit(&self, bytes: usize) -> Result<()> {
        lock(&self.account).limit = bytes;
        if self.used_bytes() > bytes {
            self.reclaim();
        }
        self.fit_cache(bytes)
    }

    /// Gives back the cache and the scratch memory, and the pinned host memory through which
    /// copies go. That may wait for every kernel that runs on the card.
    pub fn release(&self) -> Result<()> {
        self.reclaim();
        self.backend.trim_pinned();
        self.backend.trim(0)
    }

    fn fit_cache(&self, limit: usize) -> Result<()> {
        let is_over = limit < usize::MAX && self.backend.held_bytes() > limit;
        if is_over { self.backend.trim(limit) } else { Ok(()) }
    }

    /// Reads the usage, and starts a new peak from what is in use now.
    pub(crate) fn take_usage(&self) -> Usage {
        let usage = &mut lock(&self.account).usage;
        mem::replace(usage, Usage { held: usage.held, peak: usage.held })
    }

    pub(crate) fn register(&self, holder: Weak<dyn Reclaimable>) {
        let holders = &mut *lock(&self.reclaimable);
        holders.retain(|holder| holder.strong_count() > 0);
        holders.push(holder);
    }

    fn reclaim(&self) -> bool {
        let holders = Vec::from_iter(lock(&self.reclaimable).iter().filter_map(Weak::upgrade));
        holders.iter().filter(|holder| holder.reclaim()).count() > 0
    }

    /// Runs `attempt`, and if that finds no memory, frees what is idle and runs it again.
    pub(crate) fn making_room<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(error @ Error::OutOfMemory { .. }) => {
                let had_cache = self.backend.held_bytes() > self.used_bytes();
                if !(self.reclaim() || had_cache) {
                    return Err(error);
                }
                self.backend.trim(0).and_then(|()| attempt())
            }
            outcome => outcome,
        }
    }

    /// Allocates within the cap, and frees nothing to make room. `bytes` is not zero.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<usize> {
        let limit = {
            let Account { usage, pending, limit } = &mut *lock(&self.account);
            if bytes > limit.saturating_sub(usage.held + *pending) {
                return Err(match *limit {
                    usize::MAX => Error::no_memory(bytes),
                    limit => Error::OutOfMemory {
                        what: format!("{bytes} bytes, under the cap of {limit}"),
                    },
                });
            }
            *pending += bytes;
            *limit
        };
        let outcome = self.backend.allocate(Place::Device, bytes);
        let mut account = lock(&self.account);
        account.pending -= bytes;
        let address = outcome?;
        account.usage.held += bytes;
        account.usage.peak = account.usage.peak.max(account.usage.held);
        drop(account);
        // It fails only in a spoilt context, which the next call reports.
        let _ = self.fit_cache(limit);
        Ok(address)
    }

    /// # Safety
    ///
    /// [`Self::allocate`] gave `address` for these `bytes`, and no queued work uses it.
    pub(crate) unsafe fn free(&self, address: usize, bytes: usize) {
        // SAFETY: the caller vouches for it.
        unsafe { self.backend.free(Place::Device, address, bytes) };
        lock(&self.account).usage.held -= bytes;
        let _ = self.fit_cache(self.limit());
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory").field("used_bytes", &self.used_bytes()).finish_non_exhaustive()
    }
}
