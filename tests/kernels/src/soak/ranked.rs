//! Tasks with priorities, each of which updates a map and uses an index, a multimap and both sketches.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::index::{IndexView, MultiMapView};
use interwarp_gpu::map::MapView;
use interwarp_gpu::scheduler::{SchedulerView, Workers};
use interwarp_gpu::sketch::{BloomFilterView, HyperLogLogView};
use interwarp_gpu::{AtomicView, KernelArg, kernel};

use super::{Counted, FAN, SEEDS, seal};

/// What happens to each item once.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum Event {
    /// Its task ran, and was whole.
    Run,
    /// It was added to the total of a key that many share.
    Update,
    /// The index gave its key an id.
    Number,
    /// The multimap had the right values for its shared key.
    List,
    /// The filter had its key, once that was added.
    Filter,
}

impl Counted for Event {
    #[inline(always)]
    fn place(self) -> u32 {
        self as u32
    }
}

/// The key of `item` in the index and the sketches. Two siblings race to add it.
#[inline(always)]
pub fn index_key(item: u32, round: u32) -> u64 {
    seal(item / 2, round)
}

/// The values of `key` in the multimap, which are up to three.
#[inline(always)]
pub fn listed(key: u32) -> impl Iterator<Item = u64> {
    (0..key % 4).map(move |place| seal(key, place))
}

/// One round.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Round<'a> {
    /// It salts the tasks and the keys, so that nothing left from an earlier round passes.
    pub number: u32,
    /// The number of shared keys, which is a power of two.
    pub keys: u32,
    /// The wrapping sum of the tasks of each shared key. It starts empty.
    pub totals: MapView<'a, u64, u64>,
    /// It starts empty.
    pub index: IndexView<'a, u64>,
    /// What is [`listed`] for each shared key.
    pub lists: MultiMapView<'a, u32, u64>,
    /// It gets the keys of the index.
    pub filter: BloomFilterView<'a>,
    /// So does this.
    pub counter: HyperLogLogView<'a>,
    /// The id that each item got.
    pub ids: AtomicView<'a, u32>,
    /// The [`Event`]s of each item.
    pub ledger: AtomicView<'a, u32>,
}

impl Round<'_> {
    /// Returns the events of the task's item.
    #[inline(always)]
    fn work(self, task: u64) -> u32 {
        let item = task as u32;
        let (shared, key) = (item & (self.keys - 1), index_key(item, self.number));
        let add = |total: u64| total.wrapping_add(task);
        let is_added = self.totals.insert_or_update(seal(shared, self.number), task, add).is_ok();
        let id = self.index.insert(key);
        self.ids.at(item as usize).store(id.unwrap_or(u32::MAX), Relaxed, Device);
        self.filter.insert(key);
        self.counter.insert(key);
        Event::Update.when(is_added)
            + Event::Number.when(id.is_ok())
            + Event::List.when(self.lists.get(shared).iter().eq(listed(shared)))
            + Event::Filter.when(self.filter.contains(key))
    }
}

/// Runs a round from its seeds. A task's checksum is its priority, so most tasks wait for their turn.
#[kernel]
pub fn run_ranked(scheduler: SchedulerView<'_, u64>, round: Round<'_>) {
    let priority = |task: &u64| f64::from((task >> 32) as u32);
    let _ = scheduler.run_by_priority(Workers::threads(), priority, (), |task, (), context| {
        let item = task as u32;
        if task != seal(item, round.number) {
            return None;
        }
        let first = SEEDS + FAN * item;
        let children = (round.ledger.len() as u32).saturating_sub(first).min(FAN);
        let Ok(mut room) = context.reserve(children) else { return Some(task) };
        room.spawn_many(children, |child| seal(first + child, round.number));

        let events = Event::Run.unit() + round.work(task);
        round.ledger.at(item as usize).fetch_add(events, Relaxed, Device);
        None
    });
}
