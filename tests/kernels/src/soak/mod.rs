//! The soak: every task of a scheduler uses a queue, a map and a lock, and signs for each use.
//!
//! Task `n` puts item `n` in the map and the queue. It then pops any item, whose entry the
//! queue's ordering must let it find, and removes that entry.

pub mod ranked;
pub mod relay;

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::map::MapView;
use interwarp_gpu::queue::QueueView;
use interwarp_gpu::scheduler::{SchedulerView, Workers};
use interwarp_gpu::sync::{Many, MutexView};
use interwarp_gpu::{AtomicView, KernelArg, kernel};

/// The tasks that start a round.
pub const SEEDS: u32 = 16;
/// The children of a task, while items are left.
pub const FAN: u32 = 4;

/// An event, for which each item's entry in the ledger has a count of three bits.
pub trait Counted: Copy {
    /// Which of the counts is its own.
    fn place(self) -> u32;

    /// What it adds to the ledger.
    #[inline(always)]
    fn unit(self) -> u32 {
        1 << (3 * self.place())
    }

    /// Its unit if it has happened, and otherwise zero.
    #[inline(always)]
    fn when(self, has_happened: bool) -> u32 {
        u32::from(has_happened) * self.unit()
    }
}

/// What happens to each item once.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
#[allow(missing_docs, reason = "each is named after its call")]
pub enum Event {
    Run,
    Insert,
    Push,
    Pop,
    Get,
    Remove,
    /// Its task assigned to a key that many share.
    AssignShared,
    /// Its task then found that key.
    GetShared,
    Lock,
}

impl Counted for Event {
    #[inline(always)]
    fn place(self) -> u32 {
        self as u32
    }
}

/// What travels with a checksum.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each is named after its place")]
pub enum Payload {
    Task,
    QueueItem,
    MapValue,
    LockValue,
}

/// A number below a checksum of it and of `salt`.
#[inline(always)]
pub fn seal(number: u32, salt: u32) -> u64 {
    let mixed = (number ^ salt.wrapping_mul(0x9E37_79B9)).wrapping_mul(0x2C1B_3C6D);
    u64::from(!(mixed ^ mixed >> 15)) << 32 | u64::from(number)
}

/// The queue's item: three words, each of which depends on the number.
#[inline(always)]
pub fn parcel(number: u32, round: u32) -> [u64; 3] {
    let word = seal(number, round);
    [word, !word, word.rotate_left(21)]
}

/// A lock's value after so many tasks, whose numbers have this sum. It spans three of its words.
#[inline(always)]
pub fn guarded(count: u32, sum: u32) -> [u32; 4] {
    [count, sum, count ^ sum, count.wrapping_add(sum)]
}

/// One round.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Round<'a> {
    /// It salts the checksums, so that nothing left from an earlier round passes.
    pub number: u32,
    /// Not zero if the oldest tasks run first.
    pub oldest_first: u32,
    /// It has a place for each thread.
    pub queue: QueueView<'a, [u64; 3]>,
    /// It starts empty.
    pub map: MapView<'a, u64, u64>,
    /// A power of two of them.
    pub locks: Many<MutexView<'a, [u32; 4]>>,
    /// The [`Event`]s of each item.
    pub ledger: AtomicView<'a, u32>,
    /// How often each shared key was new. There are as many as locks.
    pub founders: AtomicView<'a, u32>,
    /// How many of each [`Payload`] failed their checksum.
    pub torn: AtomicView<'a, u32>,
}

impl Round<'_> {
    #[inline(always)]
    fn is_whole(self, payload: Payload, is_whole: bool) -> bool {
        if !is_whole {
            self.torn.at(payload as usize).fetch_add(1, Relaxed, Device);
        }
        is_whole
    }

    #[inline(always)]
    fn sign(self, item: u32, events: u32) {
        self.ledger.at(item as usize).fetch_add(events, Relaxed, Device);
    }

    /// The key that `item` shares, whose number follows those of the items.
    #[inline(always)]
    fn shared_key(self, item: u32) -> u32 {
        self.ledger.len() as u32 + (item & (self.founders.len() as u32 - 1))
    }

    /// A value names the item whose task wrote it, and is salted with its key.
    #[inline(always)]
    fn produce(self, item: u32) -> u32 {
        let (mut events, mut key) = (0, item);
        // One call site for both keys keeps the code small.
        loop {
            let outcome = self.map.insert_or_assign(seal(key, self.number), seal(item, key));
            if key != item {
                let founders = self.founders.at(key as usize - self.ledger.len());
                if outcome == Ok(true) {
                    founders.fetch_add(1, Relaxed, Device);
                }
                events += Event::AssignShared.when(outcome.is_ok());
                break;
            }
            (events, key) = (Event::Insert.when(outcome == Ok(true)), self.shared_key(item));
        }
        events + Event::Push.when(self.queue.try_push(parcel(item, self.number)).is_ok())
    }

    /// Takes some item out of the queue and the map. Returns the events of `own`.
    #[inline(always)]
    fn consume(self, own: u32) -> u32 {
        let Some(words) = self.queue.try_pop() else { return 0 };
        let [item, shared] = [words[0] as u32, self.shared_key(own)];
        let [a, b, c] = parcel(item, self.number);
        if !self.is_whole(Payload::QueueItem, (a ^ words[0]) | (b ^ words[1]) | (c ^ words[2]) == 0)
        {
            return 0;
        }
        let mut key = item;
        loop {
            let is_found = self.map.get(seal(key, self.number)).is_some_and(|value| {
                self.is_whole(Payload::MapValue, value == seal(value as u32, key))
            });
            if key == shared {
                return Event::GetShared.when(is_found);
            }
            let is_removed = self.map.remove(seal(item, self.number));
            let events = Event::Get.when(is_found) + Event::Remove.when(is_removed);
            self.sign(item, Event::Pop.unit() + events);
            key = shared;
        }
    }

    #[inline(always)]
    fn add_under_lock(self, item: u32) -> u32 {
        let index = item as usize & (self.founders.len() - 1);
        let Ok(mut value) = self.locks.at(index).lock() else { return 0 };
        let [count, sum, c, d] = *value;
        let [.., due_c, due_d] = guarded(count, sum);
        self.is_whole(Payload::LockValue, (c, d) == (due_c, due_d));
        *value = guarded(count + 1, sum.wrapping_add(item));
        Event::Lock.unit()
    }
}

/// Runs a round from its seeds.
#[kernel]
pub fn run_round(scheduler: SchedulerView<'_, u64>, round: Round<'_>) {
    let workers = Workers::threads();
    let workers = if round.oldest_first != 0 { workers.oldest_first() } else { workers };
    let _ = scheduler.run(workers, (), |task, (), context| {
        let item = task as u32;
        if !round.is_whole(Payload::Task, task == seal(item, round.number)) {
            return None;
        }
        let first = SEEDS + FAN * item;
        let children = (round.ledger.len() as u32).saturating_sub(first).min(FAN);
        let Ok(mut room) = context.reserve(children) else { return Some(task) };
        room.spawn_many(children, |child| seal(first + child, round.number));

        let events = round.produce(item) + round.add_under_lock(item) + round.consume(item);
        round.sign(item, Event::Run.unit() + events);
        None
    });
}
