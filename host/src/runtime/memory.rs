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

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use interwarp_gpu::__private::{Access, Region};

use crate::runtime::backend::{Backend, ContainerUse, StreamId};
pub(crate) use crate::runtime::lock::lock;
use crate::runtime::ranges::{RangeId, Ranges};
use crate::runtime::removable::removable;
use crate::runtime::work::{Tails, Work};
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
}

impl Record {
    fn overlaps(&self, phase: Phase) -> bool {
        phase == self.phase && phase != Phase::Exclusive
    }

    /// The work that a use in `phase` must follow.
    fn conflicts(&self, phase: Phase) -> &[Arc<Work>] {
        if self.overlaps(phase) { &self.previous } else { &self.current }
    }

    fn add(&mut self, phase: Phase, work: &Arc<Work>) {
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

/// Fails if a region lies outside the device's memory, or in a poisoned allocation.
fn check(records: &mut Ranges<Record>, regions: &[Region]) -> Result<()> {
    let is_poisoned = |record: &mut Record| {
        record.is_poisoned || record.is_broken.as_ref().is_some_and(|it| it.load(Relaxed))
    };
    // A null region is empty, and has no owner.
    for region in regions.iter().filter(|region| region.address != 0) {
        if !records.covers(addresses(region)) {
            return Err(Error::WrongDevice);
        } else if records.sharing(addresses(region)).any(is_poisoned) {
            return Err(Error::Poisoned);
        }
    }
    Ok(())
}

/// One device's memory. Every handle on the device shares it.
pub(crate) struct DeviceMemory {
    pub backend: Arc<dyn Backend>,
    pub tails: Tails,
    records: Mutex<Ranges<Record>>,
    usage: Mutex<Usage>,
}

/// The bytes that the library has allocated on a device.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Those that it holds now.
    pub held: usize,
    /// The most that it has held since the last reading.
    pub peak: usize,
}

impl DeviceMemory {
    pub fn new(backend: impl Backend + 'static) -> Arc<Self> {
        let backend: Arc<dyn Backend> = Arc::new(backend);
        let (records, usage) = Default::default();
        Arc::new(Self { tails: Tails::new(backend.clone()), backend, records, usage })
    }

    /// Reads the usage, and starts a new peak from what is held now.
    pub fn take_usage(&self) -> Usage {
        let usage = &mut *lock(&self.usage);
        std::mem::replace(usage, Usage { held: usage.held, peak: usage.held })
    }

    /// What a launch that uses `region` must do: be cooperative in groups of so
    /// many blocks, and check an alarm afterwards.
    pub fn demands(&self, region: &Region) -> (Option<u32>, Option<Arc<Alarm>>) {
        let records = &mut *lock(&self.records);
        records.sharing(addresses(region)).fold((None, None), |(group, alarm), record| {
            (group.or(record.group), alarm.or_else(|| record.alarm.upgrade()))
        })
    }

    /// The containers that a launch on `regions` uses.
    pub fn containers(&self, regions: &[Region]) -> Vec<ContainerUse> {
        let (records, mut containers) = (&mut *lock(&self.records), Vec::new());
        for region in regions {
            let may_change = region.access != Access::Read;
            let flags = records.sharing(addresses(region)).filter_map(|it| it.is_broken.clone());
            containers.extend(flags.map(|is_broken| ContainerUse { is_broken, may_change }));
        }
        containers
    }

    /// Fails as [`Self::using`] would on these regions.
    pub fn check(&self, regions: &[Region]) -> Result<()> {
        check(&mut lock(&self.records), regions)
    }

    /// Orders `stream` after the conflicting uses of `regions`, and then runs
    /// `queue` before any other use can come between.
    pub fn using(
        &self,
        stream: StreamId,
        baseline: bool,
        regions: &[Region],
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let records = &mut *lock(&self.records);
        check(records, regions)?;
        for region in regions {
            for record in records.sharing(addresses(region)) {
                for earlier in record.conflicts(Phase::of(region, baseline)) {
                    if earlier.stream != stream
                        && let Some(end) = earlier.end()
                    {
                        self.tails.seal(stream);
                        removable!(self.backend.follow(stream, end))?;
                    }
                }
            }
        }
        let work = self.tails.append(stream, queue)?;
        for region in regions {
            for record in records.sharing(addresses(region)) {
                removable!(record.add(Phase::of(region, baseline), &work););
            }
        }
        Ok(())
    }
}

/// The word in which a wait says that it gave up. A pending launch shares it with
/// its owner. It is never lowered, so a reset cannot hide it from that launch.
pub(crate) struct Alarm(pub Allocation);

/// Bytes of device memory. Dropping it waits for the work that uses them.
pub(crate) struct Allocation {
    pub memory: Arc<DeviceMemory>,
    pub address: usize,
    bytes: usize,
    /// Whether to free it, rather than leave that to another library.
    owned: bool,
    record: RangeId,
}

impl Allocation {
    /// Even an empty one takes a byte, so that its address names its device.
    pub fn new(memory: &Arc<DeviceMemory>, bytes: usize) -> Result<Self> {
        let bytes = bytes.max(1);
        let address = memory.backend.allocate(bytes)?;
        let usage = &mut *lock(&memory.usage);
        usage.held += bytes;
        usage.peak = usage.peak.max(usage.held);
        Ok(Self::record(memory, address, bytes, true))
    }

    /// Takes bytes that another library owns. They may overlap any other allocation.
    ///
    /// # Safety
    ///
    /// They are valid until this is dropped.
    pub unsafe fn borrowed(memory: &Arc<DeviceMemory>, address: usize, bytes: usize) -> Self {
        // Other libraries give empty arrays any address, even a misaligned one.
        Self::record(memory, if bytes == 0 { 0 } else { address }, bytes, false)
    }

    fn record(memory: &Arc<DeviceMemory>, address: usize, bytes: usize, owned: bool) -> Self {
        let record =
            lock(&memory.records).insert(address..address + bytes, owned, Record::default());
        Self { memory: memory.clone(), address, bytes, owned, record }
    }

    fn addresses(&self) -> Range<usize> {
        self.address..self.address + self.bytes
    }

    fn with_record<T>(&self, f: impl FnOnce(&mut Record) -> T) -> T {
        f(lock(&self.memory.records).get(self.record))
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

    fn wait_for_conflicts(&self, phase: Phase) -> Result<()> {
        // Work that was queued before this was borrowed is only in the other records.
        let conflicts: Vec<_> = lock(&self.memory.records)
            .sharing(self.addresses())
            .flat_map(|record| record.conflicts(phase).iter().cloned())
            .collect();
        conflicts.iter().try_for_each(|work| removable!(work.wait()))
    }

    /// Waits for the work that writes it.
    pub fn settle_for_read(&self) -> Result<()> {
        removable!(self.wait_for_conflicts(Phase::Read))
    }

    /// Waits for all work that uses it, and forgets its past.
    pub fn settle_for_overwrite(&mut self) -> Result<()> {
        removable!(self.wait_for_conflicts(Phase::Exclusive))?;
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
        let mut records = lock(&self.memory.records);
        records.remove(self.record);
        if self.owned {
            drop(records);
            // SAFETY: the work that used it is over, and no view of it is left.
            unsafe { self.memory.backend.free(self.address, self.bytes) };
            lock(&self.memory.usage).held -= self.bytes;
        } else if records.sharing(self.addresses()).next().is_none() {
            self.memory.backend.retire(self.addresses());
        }
    }
}
