//! What the checker's reports say.

use anyhow::{Result, bail};
use interwarp::{
    Buffer, Device, Error, Fault, FaultKind, LaunchOptions, Simulation, for_each_seed,
};
use interwarp_gpu::atomic::{Acquire, Relaxed, Release, Scope, fence};
use interwarp_gpu::{AtomicView, Item, Output, block, grid, kernel, shared};
use interwarp_test_kernels::faults::{count_under_lock, wait_for_all_blocks};

use crate::harness::Suite;
use crate::support::assert_error;

pub fn register(suite: &mut Suite) {
    suite.host(tests![
        a_race_names_both_accesses_and_what_is_missing,
        unwritten_shared_memory_is_reported,
        nothing_is_reported_with_the_checker_off,
        neighbouring_bytes_and_later_launches_do_not_race,
        a_race_is_found_in_a_large_grid,
        a_wait_for_an_unstarted_block_says_so,
        a_lock_passes_under_many_seeds,
        the_failing_seed_is_named_and_replays,
    ]);
}

#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u8)]
enum Bug {
    NoOrdering,
    NarrowFence,
    NarrowAtomics,
    TwoSizes,
    NoBarrier,
    Unwritten,
    HalfWritten,
}

shared! {
    fn tile() -> [u32; 2];
}

const THREADS: u32 = 40;
const FIRST: (usize, u32) = (1, 5);

impl Bug {
    /// The block and the thread of the second access.
    fn second(self) -> (usize, u32) {
        let same_block = matches!(self, Self::NoBarrier | Self::HalfWritten);
        (if same_block { FIRST.0 } else { 2 }, 37)
    }
}

/// One thread makes an access and raises a flag. Another sees it, and makes its own.
#[kernel]
fn two_accesses(bug: Bug, words: AtomicView<'_, u32>, data: Output<'_, u32>) {
    let (me, flag) = ((grid::block_rank(), block::rank()), words.at(2));
    // SAFETY: the words are aligned for this. A race is harmless on the simulator.
    let wide = unsafe { AtomicView::from_raw_parts(words.as_ptr().cast::<u64>(), 1) };
    if me == FIRST {
        match bug {
            // SAFETY: see above.
            Bug::NoOrdering | Bug::NarrowFence => unsafe { data.write(0, 1) },
            Bug::NarrowAtomics => _ = words.at(0).fetch_add(1, Relaxed, Scope::Block),
            Bug::TwoSizes => wide.at(0).store(1, Relaxed, Scope::Device),
            // SAFETY: see above.
            Bug::NoBarrier | Bug::Unwritten | Bug::HalfWritten => unsafe { tile().write(0, 1) },
        }
        if bug == Bug::NarrowFence {
            fence(Release, Scope::Block);
        }
        flag.store(1, Relaxed, Scope::Device);
    } else if me == bug.second() {
        while flag.load(Acquire, Scope::Device) == 0 {}
        match bug {
            // SAFETY: see above.
            Bug::NoOrdering | Bug::NarrowFence => _ = unsafe { data.read(0) },
            Bug::NarrowAtomics => _ = words.at(0).fetch_add(1, Relaxed, Scope::Device),
            Bug::TwoSizes => _ = words.at(1).load(Relaxed, Scope::Device),
            // SAFETY: see above.
            Bug::NoBarrier | Bug::Unwritten => _ = unsafe { tile().read(0) },
            Bug::HalfWritten => _ = tile().at(1).fetch_add(1, Relaxed, Scope::Block),
        }
    }
}

fn checked() -> Simulation {
    Simulation::new().checked()
}

fn shape(blocks: u32, threads: u32) -> LaunchOptions {
    LaunchOptions::new().blocks(blocks).block_threads(threads)
}

fn commit(bug: Bug, device: &Device) -> interwarp::Result<()> {
    let (mut words, mut data) = (Buffer::zeroed(device, 3)?, Buffer::zeroed(device, 1)?);
    let args = (bug, words.atomic_view(), data.output());
    device.launch_with(shape(3, THREADS), two_accesses, args).map(drop)
}

fn fault_of<T>(launch: interwarp::Result<T>) -> Result<Fault> {
    match launch {
        Err(Error::Simulator { fault, .. }) => Ok(*fault),
        other => bail!("the launch gave no fault, but {:?}", other.map(drop)),
    }
}

/// The lines of this file that a report names.
fn quoted_lines(fault: &Fault) -> Vec<&'static str> {
    let line = |place: &str| {
        let number: usize = place.split(':').next()?.parse().ok()?;
        include_str!("reports.rs").lines().nth(number - 1)
    };
    fault.detail.split("reports.rs:").skip(1).filter_map(line).collect()
}

fn a_race_names_both_accesses_and_what_is_missing() -> Result<()> {
    for (bug, space, missing, code) in [
        (Bug::NoOrdering, "global", "an ordering:", ["data.read", "data.write"]),
        (Bug::NarrowFence, "global", "a wide enough scope", ["data.read", "data.write"]),
        (Bug::NarrowAtomics, "global", "a wide enough scope", ["Scope::Device", "Scope::Block"]),
        (Bug::TwoSizes, "global", "an ordering, or one size", ["words.at(1)", "wide.at(0)"]),
        (Bug::NoBarrier, "shared", "a barrier", ["tile().read", "tile().write"]),
    ] {
        for seed in 0..5 {
            let fault = fault_of(commit(bug, &Device::simulated_with(checked().seed(seed))))?;
            assert_eq!((fault.kind, fault.seed), (FaultKind::DataRace, seed), "{fault}");
            assert_eq!((fault.block as usize, fault.thread), bug.second(), "{fault}");
            for words in ["by block 1, thread 5 at", space, &format!("missing {missing}")] {
                assert!(fault.detail.contains(words), "`{fault}` does not say `{words}`");
            }
            let [later, earlier] = quoted_lines(&fault)[..] else { bail!("{fault}") };
            assert!(later.contains(code[0]) && earlier.contains(code[1]), "{fault}");
        }
    }
    Ok(())
}

fn unwritten_shared_memory_is_reported() -> Result<()> {
    for (bug, code) in [(Bug::Unwritten, "tile().read"), (Bug::HalfWritten, "tile().at(1)")] {
        let fault = fault_of(commit(bug, &Device::simulated_with(checked())))?;
        assert_eq!(fault.kind, FaultKind::UnwrittenShared, "{fault}");
        assert_eq!((fault.block as usize, fault.thread), bug.second(), "{fault}");
        assert!(quoted_lines(&fault)[0].contains(code), "{fault}");
    }
    Ok(())
}

fn nothing_is_reported_with_the_checker_off() -> Result<()> {
    for bug in [Bug::NoOrdering, Bug::TwoSizes, Bug::Unwritten] {
        commit(bug, &Device::simulated())?;
    }
    Ok(())
}

#[kernel]
fn increment_bytes(bytes: Output<'_, u8>) {
    bytes.mine().for_each(|byte| byte.set(byte.get() + 1));
}

fn neighbouring_bytes_and_later_launches_do_not_race() -> Result<()> {
    let device = Device::simulated_with(checked());
    let mut bytes = Buffer::zeroed(&device, 500)?;
    for (blocks, threads) in [(7, 3), (2, 65), (40, 1)] {
        device.launch_with(shape(blocks, threads), increment_bytes, (bytes.output(),))?;
    }
    assert_eq!(bytes.to_vec()?, [3; 500]);
    Ok(())
}

/// Each thread writes its element, and the last to arrive reads them all.
/// Thread `careless` arrives without a release.
#[kernel]
fn last_reads_all(careless: usize, arrived: AtomicView<'_, u32>, data: Output<'_, u32>) {
    data.mine().for_each(|element| element.set(1));
    if grid::rank() != careless {
        fence(Release, Scope::Device);
    }
    if arrived.at(0).fetch_add(1, Acquire, Scope::Device) as usize == grid::threads() - 1 {
        // SAFETY: a race is harmless on the simulator.
        assert!((0..data.len()).all(|index| unsafe { data.read(index) } == 1));
    }
}

fn a_race_is_found_in_a_large_grid() -> Result<()> {
    let device = Device::simulated_with(checked());
    let launch = |careless| {
        let (mut arrived, mut data) = (Buffer::zeroed(&device, 1)?, Buffer::zeroed(&device, 9000)?);
        let args = (careless, arrived.atomic_view(), data.output());
        device.launch_with(shape(90, 100), last_reads_all, args)
    };
    launch(usize::MAX)?;
    let fault = fault_of(launch(8642))?;
    assert!(fault.detail.contains("by block 86, thread 42 at"), "{fault}");
    Ok(())
}

fn a_wait_for_an_unstarted_block_says_so() -> Result<()> {
    let device = Device::simulated_with(checked().resident_blocks(3));
    let meet = |blocks| {
        let mut arrived = Buffer::zeroed(&device, 1)?;
        device.launch_with(shape(blocks, 2), wait_for_all_blocks, (arrived.atomic_view(),))
    };
    meet(3)?;
    let fault = fault_of(meet(5))?;
    assert_eq!(fault.kind, FaultKind::Deadlock);
    assert!(fault.detail.contains("2 of the grid's blocks cannot start"), "{fault}");
    Ok(())
}

fn a_lock_passes_under_many_seeds() -> Result<()> {
    let mut runs = 0;
    for_each_seed(checked(), 0..30, |device| {
        let mut words = Buffer::zeroed(device, 2)?;
        device.launch_with(shape(4, 5), count_under_lock, (3, words.atomic_view()))?;
        assert_eq!(words.to_vec()?, [0, 60]);
        runs += 1;
        Ok(())
    })?;
    assert_eq!(runs, 30);
    Ok(())
}

/// Adds one to word 1, under a lock that orders nothing.
#[kernel]
fn count_under_relaxed_lock(words: AtomicView<'_, u32>) {
    let (lock, count) = (words.at(0), words.at(1));
    while lock.swap(1, Relaxed, Scope::Device) == 1 {}
    count.store(count.load(Relaxed, Scope::Device) + 1, Relaxed, Scope::Device);
    lock.store(0, Relaxed, Scope::Device);
}

fn the_failing_seed_is_named_and_replays() -> Result<()> {
    let count = |simulation, seeds| {
        for_each_seed(simulation, seeds, |device| {
            let mut words = Buffer::zeroed(device, 2)?;
            device.launch_with(shape(2, 1), count_under_relaxed_lock, (words.atomic_view(),))?;
            assert_eq!(words.to_vec()?[1], 2, "an update is lost");
            Ok(())
        })
    };
    count(Simulation::new(), 10..100)?;
    let Err(Error::Seed { seed, .. }) = count(checked(), 10..100) else { bail!("no seed fails") };
    count(checked(), 10..seed)?;
    let named = &format!("seed {seed}:");
    assert_error!(count(checked(), seed..seed + 1), Error::Seed { .. }, named, "an update is lost");

    let racing = for_each_seed(checked(), [7], |device| Ok(commit(Bug::NoOrdering, device)?));
    assert_error!(racing, Error::Seed { seed: 7, .. }, "data race", "two_accesses");
    Ok(())
}
