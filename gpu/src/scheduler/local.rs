//! A warp's private deque: a ring in shared memory. In a run with priorities a shelf lies behind
//! it, on which tasks that are too early gather until they fill some chunks.

use super::pool::{CHUNK, TaskPool};
use crate::atomic::{Atomic, Relaxed, Scope::Block};
use crate::warp::{self, Lanes};
use crate::{Item, arch, block, shared};

/// What a block's warps divide among them. Two blocks fit an sm_75 multiprocessor.
const BYTES: usize = 32_256;
/// Half of a deque is kept free for children, and the other half holds any chunk.
const LEAST_TASKS: u32 = 2 * CHUNK;
/// Where a warp's count of spawns starts, so that it wraps in every run rather than rarely.
const FIRST_SPAWN: u32 = 5u32.wrapping_neg();

// Tasks need not be `Pod`, as `shared!` demands.
crate::__shared_declare!("interwarp_scheduler_tasks", BYTES);

shared! {
    /// For each warp, the places claimed in this round, and all spawns so far.
    fn counters() -> [u32; 64];
}

/// How a block's shared memory is divided.
struct Shares {
    /// The warps that get a deque. A partial warp gets one only if it is the whole block.
    warps: u32,
    capacity: u32,
    shelf_capacity: u32,
}

impl Shares {
    #[inline(always)]
    fn new<T>(pool: TaskPool<'_>, threads: u32, has_shelves: bool) -> Self {
        let tasks = (BYTES / size_of::<T>()) as u32;
        let least = if has_shelves { 2 * LEAST_TASKS } else { LEAST_TASKS };
        let warps = (threads / 32).clamp(1, tasks / least);
        // A small pool makes the deques small too, and so keeps their save area small.
        let each = (tasks / warps).min(pool.slots.saturating_mul(CHUNK).max(least));
        // A shelf holds whole chunks, and no more than the deque.
        let shelf_capacity =
            if has_shelves { (each * 2 / 5 / CHUNK).clamp(2, 4) * CHUNK } else { 0 };
        Self { warps, capacity: each - shelf_capacity, shelf_capacity }
    }
}

impl TaskPool<'_> {
    /// The most tasks that the warps of one block hold, in any kind of run.
    pub fn tasks_per_block<T>(self, threads: u32) -> usize {
        let [plain, shelved] = [false, true].map(|has_shelves| {
            let shares = Shares::new::<T>(self, threads, has_shelves);
            shares.warps * (shares.capacity + shares.shelf_capacity)
        });
        plain.max(shelved) as usize
    }
}

/// Every lane has a copy, and keeps it equal to the others'.
#[derive(Clone, Copy)]
pub(super) struct WarpDeque<T> {
    pub lanes: Lanes,
    tasks: *mut T,
    pub capacity: u32,
    /// The place of the oldest task.
    start: u32,
    pub len: u32,
    pub shelf_capacity: u32,
    pub shelved: u32,
    claimed: Atomic<'static, u32>,
    spawned: Atomic<'static, u32>,
    /// The value of `spawned` that `len` accounts for.
    counted: u32,
}

impl<T: Item> WarpDeque<T> {
    /// This warp's deque, if it has one. It touches no memory.
    #[inline(always)]
    pub fn new(pool: TaskPool<'_>, has_shelf: bool) -> Option<Self> {
        let Shares { warps, capacity, shelf_capacity } =
            Shares::new::<T>(pool, block::threads(), has_shelf);
        let warp = block::rank() / 32;
        if warp >= warps {
            return None;
        }
        let all: *mut u8 = crate::__shared_address!("interwarp_scheduler_tasks", BYTES);
        let tasks = all.cast::<T>().wrapping_add((warp * (capacity + shelf_capacity)) as usize);
        let [claimed, spawned] = [0, 1].map(|n| counters().at(warp as usize % 32 * 2 + n));
        // A mask that could differ within a block would cost a `match` at each use.
        let lanes = Lanes::first(block::threads());
        Some(Self {
            lanes,
            tasks,
            capacity,
            start: 0,
            len: 0,
            shelf_capacity,
            shelved: 0,
            claimed,
            spawned,
            counted: FIRST_SPAWN,
        })
    }

    /// Starts the count of spawns. One lane calls it, before the first round.
    #[inline(always)]
    pub fn reset(&self) {
        self.spawned.store(FIRST_SPAWN, Relaxed, Block);
    }

    #[inline(always)]
    fn place(&self, offset: u32) -> u32 {
        let place = self.start + offset;
        place.min(place.wrapping_sub(self.capacity))
    }

    /// # Safety
    ///
    /// There is a task `offset` places after the start, whose write a sync has followed.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read(&self, offset: u32) -> T {
        // SAFETY: the caller vouches for the place.
        unsafe { arch::read_shared(self.tasks.add(self.place(offset) as usize)) }
    }

    /// # Safety
    ///
    /// `offset` is below the capacity, and the place is this lane's since the last sync.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write(&self, offset: u32, task: T) {
        // SAFETY: the caller vouches for the place.
        unsafe { self.write_place(self.place(offset), task) }
    }

    /// # Safety
    ///
    /// The shelf has a task at `index`, whose write a sync has followed.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn read_shelf(&self, index: u32) -> T {
        // SAFETY: the caller vouches for the place.
        unsafe { arch::read_shared(self.tasks.add((self.capacity + index) as usize)) }
    }

    /// # Safety
    ///
    /// `index` is below the shelf's capacity, and the place is this lane's since the last sync.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn write_shelf(&self, index: u32, task: T) {
        // SAFETY: the caller vouches for the place.
        unsafe { self.write_place(self.capacity + index, task) }
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn write_place(&self, place: u32, task: T) {
        let at = self.tasks.wrapping_add(place as usize);
        // SAFETY: the caller vouches for the place.
        unsafe { if T::NO_PADDING { arch::write_shared(at, task) } else { arch::write(at, task) } }
    }

    /// The offset of the first of `count` tasks at one end.
    #[inline(always)]
    pub fn end(&self, oldest: bool, count: u32) -> u32 {
        if oldest { 0 } else { self.len - count }
    }

    /// Forgets `count` tasks at one end.
    #[inline(always)]
    pub fn remove(&mut self, oldest: bool, count: u32) {
        self.len -= count;
        if oldest {
            self.start = self.place(count);
        }
    }

    /// Starts a round of handlers, for which `kept` places are set aside.
    #[inline(always)]
    #[track_caller]
    pub fn open(&self, kept: u32) {
        if warp::lane() == 0 {
            self.claimed.store(self.len + kept, Relaxed, Block);
        }
        self.lanes.sync();
    }

    /// Sets `count` more places aside for this round, if they are free.
    #[inline(always)]
    pub fn claim(&self, count: u32) -> bool {
        if count > self.capacity {
            return false;
        }
        let fits = self.claimed.fetch_add(count, Relaxed, Block) + count <= self.capacity;
        if !fits {
            self.claimed.fetch_sub(count, Relaxed, Block);
        }
        fits
    }

    /// The offset of `count` new places, out of those that this lane has claimed.
    #[inline(always)]
    pub fn append(&self, count: u32) -> u32 {
        self.spawned.fetch_add(count, Relaxed, Block).wrapping_sub(self.counted) + self.len
    }

    /// Ends a round, and takes in the tasks that it spawned.
    #[inline(always)]
    #[track_caller]
    pub fn close(&mut self) {
        self.lanes.sync();
        let spawned = self.spawned.load(Relaxed, Block);
        self.len += spawned.wrapping_sub(self.counted);
        self.counted = spawned;
    }
}
