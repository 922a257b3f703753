//! A device's allocations, and the order in which streams use them.
//!
//! Queued work outlives the borrows of the call that queued it. So each
//! allocation remembers the work that last used it: a conflicting use on another
//! stream follows that work, and freeing it waits for it. Forgetting a
//! completion therefore breaks nothing.
//!
//! Borrowed allocations may overlap any other, and a view does not say which one it
//! came from. So a use counts as a use of every allocation with which it shares a byte.
//! Two uses of one byte then meet in each record that holds it, and those records stay
//! right when any other is removed. An empty view uses nothing.
//!
//! Each record has a lock of its own, which is held while a use is being queued. The lock on
//! the list of records is never held with any other, or during a call of the driver.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use interwarp_gpu::__private::{Access, Region};

use crate::runtime::backend::{Backend, ContainerUse, Place, StreamId};
use crate::runtime::budget::Memory;
pub(crate) use crate::runtime::lock::lock;
use crate::runtime::ranges::{RangeId, Ranges};
use crate::runtime::removable::removable;
use crate::runtime::work::{Origin, Tails, Work};
use crate::runtime::{Error, Result};

/// A way of using memory. The two targets access some words at different widths,
/// so their atomics must not overlap.
#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Exclusive,
    Read,
    Atomic {
        baseline: bool,
    },
}

impl Phase {
    fn of(region: &Region, baseline: bool) -> Self {
        match region.access {
            Access::Exclusive => Self::Exclusive,
            Access::Read => Self::Read,
            Access::Atomic => Self::Atomic { baseline },
        }
    }
}

#[derive(Default)]
struct Record {
    /// Present if it holds a container, and set once a launch that was cut short has broken that.
    is_broken: Option<Arc<AtomicBool>>,
    is_poisoned: bool,
    /// If it holds a barrier, the blocks that meet there: one stands for any number.
    group: Option<u32>,
    /// Set if it is a watchdog's word.
    alarm: Weak<Alarm>,
    phase: Phase,
    /// Each stream's last use in this phase. They may run at the same time.
    current: Vec<Arc<Work>>,
    /// The uses of the phase before, which all of `current` follow.
    previous: Vec<Arc<Work>>,
    copy: Option<HostCopy>,
}

/// What the first bytes of an allocation hold, until they are next written.
#[derive(Clone)]
pub(super) struct HostCopy {
    pub address: usize,
    pub bytes: Arc<[u8]>,
}

/// The name of a bulk call, and the numbers that pick its kernels.
pub(crate) type CallKind = (&'static str, [usize; 3]);

type SharedRecord = Arc<Mutex<Record>>;

impl Record {
    fn check(&self) -> Result<()> {
        let is_broken = self.is_broken.as_ref().is_some_and(|it| it.load(Relaxed));
        if self.is_poisoned || is_broken { Err(Error::Poisoned) } else { Ok(()) }
    }

    fn overlaps(&self, phase: Phase) -> bool {
        phase == self.phase && phase != Phase::Exclusive
    }

    /// The work that a use in `phase` must follow.
    fn conflicts(&self, phase: Phase) -> &[Arc<Work>] {
        if self.overlaps(phase) { &self.previous } else { &self.current }
    }

    fn add(&mut self, phase: Phase, work: &Arc<Work>) {
        self.copy.take_if(|_| phase != Phase::Read);
        if self.overlaps(phase) {
            self.current.retain(|old| old.stream != work.stream && !old.is_over());
        } else {
            let before = std::mem::take(&mut self.current);
            removable!(self.previous = before;);
            self.phase = phase;
        }
        self.current.push(work.clone());
    }
}

fn addresses(region: &Region) -> Range<usize> {
    region.address..region.address + region.bytes
}

/// One device's memory. Every handle on the device shares it.
pub(crate) struct DeviceMemory {
    pub backend: Arc<dyn Backend>,
    pub tails: Tails,
    pub budget: Memory,
    /// The kinds of bulk call whose kernels have been compiled side by side.
    pub compiled: Mutex<HashSet<CallKind>>,
    /// The streams hold it, since it holds allocations.
    pub leftovers: Mutex<Weak<Leftovers>>,
    records: Mutex<Ranges<SharedRecord>>,
}

impl DeviceMemory {
    pub fn new(backend: impl Backend + 'static) -> Arc<Self> {
        let backend: Arc<dyn Backend> = Arc::new(backend);
        let (tails, budget) = (Tails::new(backend.clone()), Memory::new(backend.clone()));
        Arc::new(Self {
            backend,
            tails,
            budget,
            compiled: Mutex::default(),
            leftovers: Mutex::default(),
            records: Mutex::default(),
        })
    }

    /// Whether one allocation holds all of `addresses`.
    pub fn is_known(&self, addresses: Range<usize>) -> bool {
        lock(&self.records).covers(addresses)
    }

    /// The records of the allocations that share a byte with `addresses`.
    fn sharing(&self, addresses: Range<usize>) -> Vec<SharedRecord> {
        lock(&self.records).sharing(addresses).map(|record| record.clone()).collect()
    }

    pub(super) fn keep_copy(&self, copy: HostCopy) {
        let records = self.sharing(copy.address..copy.address + copy.bytes.len());
        records.iter().for_each(|record| lock(record).copy = Some(copy.clone()));
    }

    /// The copy that the host has kept of the allocation at `address`.
    pub(super) fn kept_copy(&self, address: usize) -> Option<HostCopy> {
        self.sharing(address..address + 1).iter().find_map(|record| lock(record).copy.clone())
    }

    /// Each region with each record that it uses. It fails if one lies outside the device's memory.
    fn uses<'a>(&self, regions: &'a [Region]) -> Result<Vec<(SharedRecord, &'a Region)>> {
        let (records, mut uses) = (&mut *lock(&self.records), Vec::with_capacity(regions.len()));
        // A null region is empty, and has no owner.
        for region in regions.iter().filter(|region| region.address != 0) {
            if !records.covers(addresses(region)) {
                return Err(Error::WrongDevice);
            }
            uses.extend(records.sharing(addresses(region)).map(|record| (record.clone(), region)));
        }
        Ok(uses)
    }

    /// What a launch that uses `region` must do: be cooperative in groups of so
    /// many blocks, and check an alarm afterwards.
    pub fn demands(&self, region: &Region) -> (Option<u32>, Option<Arc<Alarm>>) {
        self.sharing(addresses(region)).iter().fold((None, None), |(group, alarm), record| {
            let record = lock(record);
            (group.or(record.group), alarm.or_else(|| record.alarm.upgrade()))
        })
    }

    /// The containers that a launch on `regions` uses.
    pub fn containers(&self, regions: &[Region]) -> Vec<ContainerUse> {
        let container = |(record, region): (SharedRecord, &Region)| {
            let is_broken = lock(&record).is_broken.clone()?;
            Some(ContainerUse { is_broken, may_change: region.access != Access::Read })
        };
        self.uses(regions).unwrap_or_default().into_iter().filter_map(container).collect()
    }

    /// Fails as [`Self::using`] would on these regions.
    pub fn check(&self, regions: &[Region]) -> Result<()> {
        self.uses(regions)?.iter().try_for_each(|(record, _)| lock(record).check())
    }

    /// Orders `stream` after the conflicting uses of `regions`, and then runs `queue` before any
    /// other use of them can come between. It returns the work that covers what was queued.
    pub fn using(
        &self,
        stream: StreamId,
        baseline: bool,
        regions: &[Region],
        origin: Origin,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<Arc<Work>> {
        let mut uses = self.uses(regions)?;
        // All threads lock records in this order, so none waits for another in a ring.
        uses.sort_by_key(|(record, _)| Arc::as_ptr(record));
        let by_record = uses.chunk_by(|a, b| Arc::ptr_eq(&a.0, &b.0));
        let mut locked = Vec::from_iter(by_record.map(|uses| (lock(&uses[0].0), uses)));
        locked.iter().try_for_each(|(record, _)| record.check())?;
        for (record, uses) in &locked {
            for earlier in uses.iter().flat_map(|it| record.conflicts(Phase::of(it.1, baseline))) {
                if earlier.stream != stream
                    && let Some(end) = earlier.end()
                {
                    self.tails.seal(stream);
                    removable!(self.backend.follow(stream, end))?;
                }
            }
        }
        let work = self.tails.append(stream, origin, queue)?;
        for (record, uses) in &mut locked {
            for (_, region) in *uses {
                removable!(record.add(Phase::of(region, baseline), &work););
            }
        }
        Ok(work)
    }
}

/// The word in which a wait says that it gave up. A pending launch shares it with
/// its owner. It is never lowered, so a reset cannot hide it from that launch.
pub(crate) struct Alarm(pub Allocation);

/// Bytes of device memory or of pinned memory. Dropping it waits for the work that uses them.
pub(crate) struct Allocation {
    pub memory: Arc<DeviceMemory>,
    pub address: usize,
    bytes: usize,
    /// Where to free it, unless that is left to another library.
    owned: Option<Place>,
    id: RangeId,
    record: SharedRecord,
}

impl Allocation {
    /// Allocates device memory, and if there is none, first frees what is idle.
    pub fn new(memory: &Arc<DeviceMemory>, bytes: usize) -> Result<Self> {
        memory.budget.making_room(|| Self::if_free(memory, bytes))
    }

    /// Allocates device memory, without freeing any other or waiting for any work.
    /// Even an empty allocation takes a byte, so that its address names its device.
    pub fn if_free(memory: &Arc<DeviceMemory>, bytes: usize) -> Result<Self> {
        let address = memory.budget.allocate(bytes.max(1))?;
        Ok(Self::record(memory, address, bytes.max(1), Some(Place::Device)))
    }

    /// Allocates page-locked host memory.
    pub fn pinned(memory: &Arc<DeviceMemory>, bytes: usize) -> Result<Self> {
        Self::of_host(memory, Place::Pinned, bytes)
    }

    /// Allocates either kind of page-locked host memory.
    pub fn of_host(memory: &Arc<DeviceMemory>, place: Place, bytes: usize) -> Result<Self> {
        let address = memory.backend.allocate(place, bytes.max(1))?;
        Ok(Self::record(memory, address, bytes.max(1), Some(place)))
    }

    /// Takes bytes that another library owns. They may overlap any other allocation.
    ///
    /// # Safety
    ///
    /// They are valid until this is dropped.
    pub unsafe fn borrowed(memory: &Arc<DeviceMemory>, address: usize, bytes: usize) -> Self {
        // Other libraries give empty arrays any address, even a misaligned one.
        Self::record(memory, if bytes == 0 { 0 } else { address }, bytes, None)
    }

    fn record(
        memory: &Arc<DeviceMemory>,
        address: usize,
        bytes: usize,
        owned: Option<Place>,
    ) -> Self {
        let record = SharedRecord::default();
        let id =
            lock(&memory.records).insert(address..address + bytes, owned.is_some(), record.clone());
        Self { memory: memory.clone(), address, bytes, owned, id, record }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn addresses(&self) -> Range<usize> {
        self.address..self.address + self.bytes
    }

    fn with_record<T>(&self, f: impl FnOnce(&mut Record) -> T) -> T {
        f(&mut lock(&self.record))
    }

    /// Lets a launch that is cut short poison it, until `settle_for_overwrite`.
    pub fn make_fragile(&self) {
        self.with_record(|record| record.is_broken = Some(Arc::default()));
    }

    /// Refuses the launches that use it.
    pub fn poison(&self) {
        self.with_record(|record| record.is_poisoned = true);
    }

    /// Makes the launches that use it cooperative, in whole groups of `blocks`.
    pub fn set_group(&self, blocks: u32) {
        self.with_record(|record| record.group = Some(blocks));
    }

    /// Makes the launches that use it check `alarm`.
    pub fn set_alarm(&self, alarm: &Arc<Alarm>) {
        self.with_record(|record| record.alarm = Arc::downgrade(alarm));
    }

    fn conflicts(&self, phase: Phase) -> Vec<Arc<Work>> {
        // Work that was queued before this was borrowed is only in the other records.
        let records = self.memory.sharing(self.addresses());
        records.iter().flat_map(|record| lock(record).conflicts(phase).to_vec()).collect()
    }

    fn wait_for_conflicts(&self, phase: Phase) -> Result<()> {
        self.conflicts(phase).iter().try_for_each(|work| removable!(work.wait()))
    }

    /// Whether a use on `stream` would have to follow no work of any other stream.
    pub fn is_free_for(&self, stream: StreamId) -> bool {
        let is_over = |work: &Work| work.end().is_none() || work.is_over();
        self.conflicts(Phase::Exclusive).iter().all(|work| work.stream == stream || is_over(work))
    }

    /// Whether all work that uses it is over. It fails if a kernel has.
    pub fn is_idle(&self) -> Result<bool> {
        let uses = self.conflicts(Phase::Exclusive);
        let mut ends = uses.iter().filter_map(|work| work.end());
        ends.try_fold(true, |is_idle, end| Ok(is_idle && self.memory.backend.is_reached(end)?))
    }

    /// Waits for the work of other streams that writes it.
    pub fn settle_for_read_on(&self, stream: StreamId) -> Result<()> {
        let mut others = self.conflicts(Phase::Read).into_iter().filter(|it| it.stream != stream);
        others.try_for_each(|work| removable!(work.wait()))
    }

    /// Waits for the work that writes it.
    pub fn settle_for_read(&self) -> Result<()> {
        removable!(self.wait_for_conflicts(Phase::Read))
    }

    /// Waits for all work that uses it, and forgets its past.
    pub fn settle_for_overwrite(&mut self) -> Result<()> {
        removable!(self.wait_for_conflicts(Phase::Exclusive))?;
        self.memory.sharing(self.addresses()).iter().for_each(|record| lock(record).copy = None);
        self.with_record(|record| {
            (record.is_poisoned, record.phase) = (false, Phase::Exclusive);
            record.is_broken.iter().for_each(|is_broken| is_broken.store(false, Relaxed));
            record.current.clear();
            record.previous.clear();
        });
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let uses = self.with_record(|record| record.conflicts(Phase::Exclusive).to_vec());
        // It fails only in a spoilt context, where nothing runs any more.
        let _ = uses.iter().try_for_each(|work| removable!(work.wait()));
        lock(&self.memory.records).remove(self.id);
        let (DeviceMemory { backend, budget, .. }, Self { address, bytes, .. }) =
            (&*self.memory, &*self);
        // SAFETY: the work that used it is over, and no view of it is left.
        unsafe {
            match self.owned {
                Some(Place::Device) => budget.free(*address, *bytes),
                Some(place) => backend.free(place, *address, *bytes),
                None if self.memory.sharing(self.addresses()).is_empty() => {
                    backend.retire(self.addresses())
                }
                None => {}
            }
        }
    }
}

/// Live words whose owner is gone, each with its alarm, while a kernel still has them.
///
/// To drop them at once would wait for that kernel, which may in turn wait for something that the
/// host drops next. They are freed when a later channel comes or goes, or else with the device's last
/// stream.
#[derive(Default)]
pub(crate) struct Leftovers(Mutex<Vec<(Allocation, Arc<Alarm>)>>);

impl Leftovers {
    /// The ones that `shared` names, which are new if no stream holds them any more.
    pub fn of(shared: &Mutex<Weak<Self>>) -> Arc<Self> {
        let mut shared = lock(shared);
        let leftovers = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&leftovers);
        leftovers
    }

    pub fn add(&self, words: Allocation, alarm: Arc<Alarm>) {
        lock(&self.0).push((words, alarm));
        self.free_idle();
    }

    pub fn free_idle(&self) {
        // The check fails only in a spoilt context, where nothing runs any more.
        lock(&self.0).retain(|(words, _)| matches!(words.is_idle(), Ok(false)));
    }
}
