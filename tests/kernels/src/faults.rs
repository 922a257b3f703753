//! Kernels with bugs, for the simulator to find. Some would hang a GPU.

use interwarp_gpu::atomic::{Acquire, Relaxed, Release, Scope};
use interwarp_gpu::warp::Lanes;
use interwarp_gpu::{AtomicView, Item, Output, block, grid, kernel, println, shared};

/// What one thread does wrong.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u32)]
pub enum Bug {
    /// Waits for a word that nobody writes.
    WaitForEver,
    /// Changes a word for ever.
    Livelock,
    /// Returns before the barrier.
    SkipBarrier,
    /// Waits at a barrier of its own.
    OtherBarrier,
    /// Takes a ballot that the rest of its warp does not.
    LoneBallot,
    /// Shuffles from a lane outside its group.
    ForeignShuffle,
    /// Reads one past the end of a view.
    GlobalOverrun,
    /// Reads one past the end of a shared array.
    SharedOverrun,
    /// Panics.
    Panic,
    /// Reads past the end of an array of its own.
    ArrayOverrun,
    /// Fails an `assert_eq!`, whose message has arguments.
    UnequalSides,
}

shared! {
    fn scratch() -> [u32; 64];
}

/// Thread `thread` of block `block` has the bug. Then all meet at a barrier.
#[kernel]
pub fn misbehave(bug: Bug, block: usize, thread: u32, words: AtomicView<'_, u32>) {
    if grid::block_rank() == block && block::rank() == thread {
        match bug {
            Bug::WaitForEver => while words.at(0).load(Acquire, Scope::Device) == 0 {},
            Bug::Livelock => while words.at(0).fetch_xor(1, Relaxed, Scope::Device) < 2 {},
            Bug::SkipBarrier => return,
            Bug::OtherBarrier => block::sync(),
            Bug::LoneBallot => _ = Lanes::warp().ballot(true),
            Bug::ForeignShuffle => _ = Lanes::converged(0).shuffle(0u32, (thread + 1) % 32),
            Bug::GlobalOverrun => _ = words.at(words.len()).load(Relaxed, Scope::Device),
            Bug::SharedOverrun => _ = scratch().at(scratch().len()).load(Relaxed, Scope::Block),
            Bug::Panic => panic!("a kernel's own message"),
            Bug::ArrayOverrun => words.at(0).store([1, 2][words.len() + 1], Relaxed, Scope::Device),
            Bug::UnequalSides => assert_eq!(words.len(), 0),
        }
    }
    block::sync();
}

/// Every block waits until all have started.
#[kernel]
pub fn wait_for_all_blocks(arrived: AtomicView<'_, u32>) {
    arrived.at(0).fetch_add(1, Release, Scope::Device);
    while (arrived.at(0).load(Acquire, Scope::Device) as usize) < grid::threads() {}
}

/// Each thread adds `rounds` to word 1, under a spin lock in word 0.
#[kernel]
pub fn count_under_lock(rounds: u32, words: AtomicView<'_, u32>) {
    let (lock, count) = (words.at(0), words.at(1));
    for _ in 0..rounds {
        while lock.compare_exchange(0, 1, Acquire, Scope::Device).is_err() {}
        count.store(count.load(Relaxed, Scope::Device) + 1, Relaxed, Scope::Device);
        lock.store(0, Release, Scope::Device);
    }
}

/// Copies out shared memory that nobody has written.
#[kernel]
pub fn read_fresh_shared(out: Output<'_, u32>) {
    for element in out.mine() {
        element.set(scratch().at(element.index() % 64).load(Relaxed, Scope::Block));
    }
}

/// Thread 1 of each block prints a few lines.
#[kernel]
pub fn announce(number: f64, bug: Bug, width: usize) {
    if block::rank() == 1 {
        println!(
            "block {} has {number}, {:.2}, {:e} and {:#06x}",
            grid::block_rank(),
            number as f32,
            1.0 / number,
            width
        );
        println!("{bug:?} is 100%s größer than {:?}, {:.30}", Some((-1i128, 'x')), number);
        println!("{:-<width$}", "");
        println!();
    }
}

/// Block 0 sets word 1 and then word 0, and block 1 reads them in the other order, with no ordering.
/// It leaves what it has read in word 2, and if `asserts`, panics unless that is 7.
#[kernel]
pub fn pass_unordered(asserts: bool, words: AtomicView<'_, u32>) {
    if grid::block_rank() == 0 {
        words.at(1).store(7, Relaxed, Scope::Device); // the missed store
        words.at(0).store(1, Relaxed, Scope::Device);
        return;
    }
    while words.at(0).load(Relaxed, Scope::Device) == 0 {}
    let seen = words.at(1).load(Relaxed, Scope::Device); // the stale load
    assert!(!asserts || seen == 7);
    words.at(2).store(seen, Relaxed, Scope::Device);
}

/// The text of this file, in which tests look up line numbers.
#[cfg(not(target_os = "cuda"))]
pub const SOURCE: &str = include_str!("faults.rs");
