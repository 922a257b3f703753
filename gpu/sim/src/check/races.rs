//! The accesses to 16 bytes of memory, and whether a new one races with them.

use std::cmp::Reverse;

use super::clock::Epoch;
use super::event::{Reach, Scope};
use super::order::Strand;
use crate::request::CallSite;

/// Some of the 16 bytes, one bit for each.
pub(super) type Bytes = u16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Read,
    Write,
    Update,
}

/// All that decides whether two accesses need an order, apart from their blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct AccessKind {
    pub action: Action,
    pub bytes: Bytes,
    /// `None` for a plain access.
    pub scope: Option<Scope>,
}

#[derive(Clone, Copy)]
pub(super) struct AccessRecord {
    pub epoch: Epoch,
    pub block: u32,
    /// For an atomic access, the serial of the value that it wrote, or else read.
    serial: u64,
    /// When the thread first made an access of this kind, and first one with this serial.
    first_times: (u32, u32),
    pub site: CallSite,
}

impl AccessRecord {
    pub fn new(strand: &Strand, site: CallSite) -> Self {
        let (epoch, block) = (strand.now, strand.block);
        Self { epoch, block, serial: 0, first_times: (epoch.time, epoch.time), site }
    }

    pub fn with_serial(self, serial: u64) -> Self {
        Self { serial, ..self }
    }

    /// Makes it stand for an earlier access of its thread too.
    fn absorb(&mut self, earlier: &Self) {
        self.first_times.0 = self.first_times.0.min(earlier.first_times.0);
        if self.serial == earlier.serial {
            self.first_times.1 = self.first_times.1.min(earlier.first_times.1);
        }
    }

    /// The earliest that the thread may have seen write `serial`, if it has.
    fn saw(&self, serial: u64) -> Option<Epoch> {
        let time = if self.serial == serial { self.first_times.1 } else { self.first_times.0 };
        (self.serial >= serial).then_some(Epoch { time, ..self.epoch })
    }
}

/// Accesses of one kind. Most new accesses are cleared against a whole group at once.
struct Group {
    kind: AccessKind,
    /// The group's bytes that no plain write has covered since.
    live: Bytes,
    /// The block of all records, if they have the same.
    block: Option<u32>,
    /// The accesses, which include the latest of each thread.
    records: Vec<AccessRecord>,
}

impl Group {
    fn push(&mut self, mut record: AccessRecord) {
        self.block = self.block.filter(|&block| block == record.block);
        let records = &mut self.records;
        if let Some(last) = records.pop_if(|last| last.epoch.thread == record.epoch.thread) {
            record.absorb(&last);
        }
        if records.len() >= 64 && records.len() == records.capacity() {
            records.sort_by_key(|one| (one.epoch.thread, Reverse((one.epoch.time, one.serial))));
            records.dedup_by(|earlier, latest| {
                let is_same = earlier.epoch.thread == latest.epoch.thread;
                if is_same {
                    latest.absorb(earlier);
                }
                is_same
            });
            records.reserve(records.len());
        }
        records.push(record);
    }
}

/// Whether two accesses are atomic with each other: "morally strong", in PTX's words.
fn are_atomic((a, a_block): (AccessKind, u32), (b, b_block): (AccessKind, u32)) -> bool {
    let (Some(a_scope), Some(b_scope)) = (a.scope, b.scope) else { return false };
    let reach = |block, scope| Reach { block, scope };
    a.bytes == b.bytes && reach(a_block, a_scope).meets(reach(b_block, b_scope))
}

#[derive(Default)]
pub(super) struct Accesses(Vec<Group>);

impl Accesses {
    /// An earlier access that races with one of `kind` by `strand`.
    pub fn rival(&self, kind: AccessKind, strand: &Strand) -> Option<(AccessKind, AccessRecord)> {
        let mine = (kind, strand.block);
        let conflicts = |group: &&Group| {
            let writes = kind.action != Action::Read || group.kind.action != Action::Read;
            // A group of several blocks has one that is not this thread's.
            let theirs = (group.kind, group.block.unwrap_or(!strand.block));
            writes && group.live & kind.bytes != 0 && !are_atomic(mine, theirs)
        };
        self.0.iter().filter(conflicts).find_map(|group| {
            let races = |record: &&AccessRecord| {
                !strand.follows(record.epoch)
                    && !are_atomic(mine, (group.kind, record.block))
                    && !self.was_observed(group.kind, record, strand)
            };
            Some((group.kind, *group.records.iter().rfind(races)?))
        })
    }

    /// Whether `strand` follows an atomic read that saw this write, or a later one.
    /// PTX orders the write itself then, even if it is relaxed.
    fn was_observed(&self, kind: AccessKind, write: &AccessRecord, strand: &Strand) -> bool {
        let mut readers = self.0.iter().filter(|group| group.kind.action != Action::Write);
        kind.action != Action::Read
            && readers.any(|group| {
                group.records.iter().rev().any(|read| {
                    read.saw(write.serial).is_some_and(|epoch| strand.follows(epoch))
                        && are_atomic((kind, write.block), (group.kind, read.block))
                })
            })
    }

    /// Adds an access that has no rival.
    pub fn add(&mut self, kind: AccessKind, record: AccessRecord) {
        if kind.scope.is_none() && kind.action == Action::Write {
            // It follows all earlier accesses, so it stands for them.
            self.0.retain_mut(|group| {
                group.live &= !kind.bytes;
                group.live != 0
            });
        }
        match self.0.iter_mut().find(|group| group.kind == kind && group.live == kind.bytes) {
            Some(group) => group.push(record),
            None => {
                let (live, block, records) = (kind.bytes, Some(record.block), vec![record]);
                self.0.push(Group { kind, live, block, records });
            }
        }
    }
}
