//! The hazards as people write them by hand. They run on the simulator alone.

use interwarp_gpu::atomic::{Acquire, Atomic, Relaxed, Release, Scope};
use interwarp_gpu::warp::{self, Lanes};
use interwarp_gpu::{AtomicView, KernelArg, Output, block, grid, kernel, shared};

use super::PATIENCE;

/// Zeroed words, for atomic and for plain accesses.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Memory<'a> {
    pub atomic: AtomicView<'a, u32>,
    pub plain: Output<'a, u32>,
}

impl Memory<'_> {
    #[track_caller]
    fn get(self, index: usize) -> u32 {
        // SAFETY: none; a race is harmless on the simulator.
        unsafe { self.plain.read(index) }
    }

    #[track_caller]
    fn set(self, index: usize, value: u32) {
        // SAFETY: as above.
        unsafe { self.plain.write(index, value) }
    }

    #[track_caller]
    fn load(self, index: usize) -> u32 {
        self.atomic.at(index).load(Relaxed, Scope::Device)
    }

    #[track_caller]
    fn store(self, index: usize, value: u32) {
        self.atomic.at(index).store(value, Relaxed, Scope::Device);
    }

    #[track_caller]
    fn add(self, index: usize, value: u32) -> u32 {
        self.atomic.at(index).fetch_add(value, Relaxed, Scope::Device)
    }

    /// `atomicCAS`, which is relaxed.
    #[track_caller]
    fn cas(self, index: usize, expected: u32, new: u32) -> bool {
        self.atomic.at(index).compare_exchange(expected, new, Relaxed, Scope::Device).is_ok()
    }

    fn locked<T>(self, lock: usize, work: impl FnOnce() -> T) -> T {
        while !self.cas(lock, 0, 1) {}
        let result = work();
        self.store(lock, 0);
        result
    }
}

shared! {
    fn tile() -> [u32; 64];
}

#[track_caller]
fn peek(index: usize) -> u32 {
    // SAFETY: none; a race is harmless on the simulator.
    unsafe { tile().read(index) }
}

#[track_caller]
fn poke(index: usize, value: u32) {
    // SAFETY: as above.
    unsafe { tile().write(index, value) }
}

/// One block polls a word that another writes, with plain accesses.
#[kernel]
pub fn poll_plainly(memory: Memory<'_>) {
    if grid::block_rank() == 0 {
        memory.set(0, 42);
    }
    while memory.get(0) == 0 {}
}

/// A chained table with a CAS lock for each of two buckets, and one for its nodes.
/// Plain words 0 and 1 are the heads, 2 counts the nodes, and they start at 5.
#[kernel]
pub fn chain_under_cas_locks(memory: Memory<'_>) {
    let (key, value) = (grid::rank() as u32 % 4, grid::rank() as u32);
    let bucket = key as usize % 2;
    memory.locked(bucket, || {
        let mut node = memory.get(bucket) as usize;
        while node != 0 && memory.get(node) != key {
            node = memory.get(node + 1) as usize;
        }
        if node == 0 {
            node = memory.locked(2, || {
                memory.set(2, memory.get(2) + 5);
                memory.get(2) as usize
            });
            memory.set(node, key);
            memory.set(node + 1, memory.get(bucket));
            memory.set(bucket, node as u32);
        }
        for (field, amount) in [(2, 1), (3, value), (4, value * value)] {
            memory.set(node + field, memory.get(node + field) + amount);
        }
    });
}

/// Moves the tail or the head, and then touches the cell.
#[kernel]
pub fn claim_then_touch(memory: Memory<'_>) {
    let (tail, head) = (0, 1);
    memory.set(memory.add(tail, 1) as usize, grid::rank() as u32 + 1);
    let front = memory.load(head);
    if front < memory.load(tail) && memory.cas(head, front, front + 1) {
        assert_ne!(memory.get(front as usize), 0, "popped an unwritten cell");
    }
}

/// A ring of four cells, in which a pop kills the empty cell that it finds. Each
/// thread has at most one item in it, so three threads never fill it.
#[kernel]
pub fn kill_empty_cells(memory: Memory<'_>) {
    let (tail, head, dead) = (0, 1, u32::MAX);
    let next_cell = |end| 2 + memory.add(end, 1) as usize % 4;
    for _ in 0..20 {
        assert!((0..100).any(|_| memory.cas(next_cell(tail), 0, 1)), "the queue has drained");
        let pop = |cell| !memory.cas(cell, 0, dead) && memory.cas(cell, 1, 0);
        while !pop(next_cell(head)) {}
    }
}

/// Sums 64 values, and trusts the last warp to run in step.
#[kernel]
pub fn sum_in_lockstep(_memory: Memory<'_>) {
    let me = block::rank() as usize;
    poke(me, 1);
    block::sync();
    if me < 32 {
        for step in [32, 16, 8, 4, 2, 1] {
            poke(me, peek(me) + peek(me + step));
        }
    }
}

/// A marker and its payload as a `volatile float2`, whose halves are atomic apart.
#[kernel]
pub fn send_two_words(memory: Memory<'_>) {
    if grid::block_rank() == 0 {
        memory.store(1, 42);
        memory.store(0, 1);
    }
    while memory.load(0) == 0 {}
    assert_eq!(memory.load(1), 42, "a marker came with an old payload");
}

/// Data and then a flag, with no fence.
#[kernel]
pub fn flag_without_fence(memory: Memory<'_>) {
    if grid::block_rank() == 0 {
        memory.set(0, 42);
        memory.store(0, 1);
    }
    while memory.load(0) == 0 {}
    memory.set(1 + grid::rank(), memory.get(0));
}

fn meet_at(counter: Atomic<'_, u32>, blocks: usize) {
    counter.fetch_add(1, Release, Scope::Device);
    while (counter.load(Acquire, Scope::Device) as usize) < blocks {}
}

/// Every block waits for all the others, resident or not.
#[kernel]
pub fn wait_for_unstarted(memory: Memory<'_>) {
    meet_at(memory.atomic.at(0), grid::blocks());
}

/// Pairs of blocks meet at one counter, twice.
#[kernel]
pub fn reuse_a_counter(memory: Memory<'_>) {
    let me = grid::block_rank();
    for round in 1..=2 {
        memory.set(2 * me + round, 1);
        meet_at(memory.atomic.at(me / 2), 2);
        assert_eq!(memory.get(2 * (me ^ 1) + round), 1);
    }
}

/// A table of eight slots in shared memory, each with a fresh, working or done word.
#[kernel]
pub fn guard_slots_with_a_word(_memory: Memory<'_>) {
    let (fresh, working, done, key) = (0, 1, 2, block::rank() % 5);
    poke(block::rank() as usize, 0);
    block::sync();
    for slot in (0..8).map(|step| (key as usize * 2 + step) % 8) {
        let state = tile().at(slot);
        if state.compare_exchange(fresh, working, Relaxed, Scope::Block).is_ok() {
            poke(8 + slot, key);
            state.store(done, Relaxed, Scope::Block);
        }
        while state.load(Relaxed, Scope::Block) != done {}
        if peek(8 + slot) == key {
            tile().at(16 + slot).fetch_add(1, Relaxed, Scope::Block);
            return;
        }
    }
}

/// A vote by warps and then by the block, which counts only whole warps. The last
/// thread's value is not zero.
#[kernel]
pub fn vote_by_whole_warps(_memory: Memory<'_>) {
    let all_zero = Lanes::warp().all(block::rank() != block::threads() - 1);
    if warp::lane() == 0 {
        poke(block::rank() as usize / 32, all_zero.into());
    }
    block::sync();
    assert!((0..block::threads() as usize / 32).any(|warp| peek(warp) == 0), "all got zero");
}

/// Reads the next thread's result after a block barrier.
#[kernel]
pub fn read_across_a_block_barrier(memory: Memory<'_>) {
    memory.set(grid::rank(), 1);
    block::sync();
    memory.add(0, memory.get((grid::rank() + 1) % grid::threads()));
}

/// Counts the primes below `limit` with a tree in each block. `barriers` says
/// whether it has those between the levels.
fn count_by_tree(memory: Memory<'_>, limit: usize, barriers: bool) {
    let (me, number) = (block::rank() as usize, grid::rank());
    if number >= limit {
        return;
    }
    poke(me, (number > 1 && (2..number).all(|factor| number % factor != 0)).into());
    block::sync();
    let mut half = block::threads() as usize / 2;
    while half > 0 {
        if me < half {
            poke(me, peek(me) + peek(me + half));
        }
        if barriers {
            block::sync();
        }
        half /= 2;
    }
    if me == 0 {
        memory.add(0, peek(0));
    }
}

/// The threads past the limit return before the barrier.
#[kernel]
pub fn count_primes_and_return(memory: Memory<'_>) {
    count_by_tree(memory, 100, true);
}

/// The barrier between the levels is missing.
#[kernel]
pub fn count_primes_unordered(memory: Memory<'_>) {
    count_by_tree(memory, grid::threads(), false);
}

/// Halving a size that is no power of two drops elements. It has one block of 48.
#[kernel]
pub fn count_primes_by_halves(memory: Memory<'_>) {
    count_by_tree(memory, 48, true);
    assert!(block::rank() != 0 || memory.load(0) == 15, "primes were dropped");
}

/// One thread relocks a spin lock until another, which needs it, sets a flag.
#[kernel]
pub fn relock_a_spin_lock(memory: Memory<'_>) {
    let (lock, asking, flag) = (0, 1, 2);
    if grid::rank() == 1 {
        memory.store(asking, 1);
        return memory.locked(lock, || memory.store(flag, 1));
    }
    let mut turns_after_asking = 0;
    while memory.locked(lock, || {
        let is_unset = memory.add(flag, 0) == 0;
        if is_unset && memory.load(asking) == 1 {
            (0..PATIENCE).for_each(|_| _ = memory.add(3, 1));
            turns_after_asking += 1;
        }
        is_unset
    }) {
        assert!(turns_after_asking <= 1, "it relocked while the other waited");
    }
}
