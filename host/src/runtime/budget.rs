//! How much device memory the library holds, and its cap.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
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
    /// Held while idle memory is being given back, when it is neither idle nor free.
    emptying: Mutex<()>,
    /// How often that has been done. It rises under that lock, once the memory is free.
    emptyings: AtomicU64,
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
        Self {
            backend,
            account,
            reclaimable: Mutex::default(),
            emptying: Mutex::default(),
            emptyings: 0.into(),
        }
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
        let _emptying = lock(&self.emptying);
        self.reclaim();
        self.backend.trim_pinned();
        self.empty_cache()
    }

    /// The caller holds the lock `emptying`.
    fn empty_cache(&self) -> Result<()> {
        self.backend.trim(0)?;
        self.emptyings.fetch_add(1, Release);
        Ok(())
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

    /// Runs `attempt`, and if that finds no memory, frees what is idle and runs it again. It also
    /// runs it again if another thread has done the freeing meanwhile.
    pub(crate) fn making_room<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        // It pairs with the release in `empty_cache`, so the attempt follows each emptying that it counts.
        let earlier = self.emptyings.load(Acquire);
        match attempt() {
            Err(Error::OutOfMemory { .. }) if self.free_idle()? != earlier => attempt(),
            outcome => outcome,
        }
    }

    /// Gives back any idle memory, and returns the number of emptyings.
    fn free_idle(&self) -> Result<u64> {
        let _emptying = lock(&self.emptying);
        let had_cache = self.backend.held_bytes() > self.used_bytes();
        if self.reclaim() || had_cache {
            self.empty_cache()?;
        }
        Ok(self.emptyings.load(Acquire))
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

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::sync::Barrier;
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::SeqCst;
    use std::thread;
    use std::time::Duration;

    use interwarp_sim::Simulation;

    use super::*;
    use crate::runtime::backend::sim::Simulator;

    /// Memory that takes a while to free.
    #[derive(Default)]
    struct Idle {
        is_taken: AtomicBool,
        is_free: AtomicBool,
    }

    impl Reclaimable for Idle {
        fn reclaim(&self) -> bool {
            if self.is_taken.swap(true, SeqCst) {
                return false;
            }
            thread::sleep(Duration::from_millis(20));
            self.is_free.store(true, SeqCst);
            true
        }
    }

    #[test]
    fn threads_that_run_out_together_both_get_the_idle_memory() {
        let memory = Memory::new(Arc::new(Simulator::new(Simulation::new())));
        let (idle, both_failed) = (Arc::<Idle>::default(), Barrier::new(2));
        memory.register(Arc::<Idle>::downgrade(&idle));
        let allocate = || {
            let is_first = Cell::new(true);
            memory.making_room(|| {
                let is_free = idle.is_free.load(SeqCst);
                if is_first.take() {
                    both_failed.wait();
                }
                if is_free { Ok(()) } else { Err(Error::no_memory(1)) }
            })
        };
        thread::scope(|scope| {
            scope.spawn(|| allocate().unwrap());
            allocate().unwrap();
        });
    }
}
