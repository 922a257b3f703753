//! Threads that make a call together, but hold different objects. The call either serves
//! each its own, or ends the launch. The kernels have no PTX, and run on the simulator alone.

use std::num::NonZeroU32;

use anyhow::Result;
use interwarp::gpu::atomic::{Relaxed, Scope::Device};
use interwarp::gpu::grid::{self, ReducerView};
use interwarp::gpu::map::{Bitwise, BlockMap};
use interwarp::gpu::queue::{Team, WholeBlock};
use interwarp::gpu::scheduler::DequesView;
use interwarp::gpu::sync::{BlockLatch, BlockMutex, GroupBarrierView, WatchdogView};
use interwarp::gpu::warp::Lanes;
use interwarp::gpu::{AtomicView, Item, Output, block, kernel, shared};
use interwarp::{Deques, Error, FaultKind, Grid, GroupBarrier, LaunchOptions, Reducer, Watchdog};

use crate::harness::{Case, Suite};
use crate::support::{assert_error, sorted};

pub fn register(suite: &mut Suite) {
    suite.simulator(
        4,
        tests![
            members_with_different_owners_are_stopped,
            members_with_different_calls_on_one_deque_are_stopped,
            each_lane_gets_a_ticket_of_its_own_counter,
            a_block_sets_up_one_object_in_shared_memory,
            a_block_waits_at_one_barrier,
            a_block_reduces_through_one_reducer,
        ],
    );
}

fn one_block(threads: u32) -> LaunchOptions {
    LaunchOptions::new().blocks(1).block_threads(threads)
}

#[track_caller]
fn assert_stopped(outcome: interwarp::Result<Grid>) {
    assert_error!(
        outcome,
        Error::Simulator { fault, .. } if fault.kind == FaultKind::Panic,
        "pass different arguments"
    );
}

#[derive(Clone, Copy, Item)]
#[repr(u8)]
enum OwnerCall {
    Push,
    Pop,
    Drop,
}

/// The first member calls on deque 0 and the others on deque 1, while block 1 steals from
/// deque 0. `zeros` counts the items that nobody pushed.
#[kernel]
fn mix_up_owners(
    call: OwnerCall,
    by_block: u32,
    deques: DequesView<'_, NonZeroU32>,
    zeros: AtomicView<'_, u32>,
) {
    fn run(call: OwnerCall, deques: DequesView<'_, NonZeroU32>, team: impl Team) {
        let mut owners = [0, 1].map(|index| deques.owner(index, team).expect("it has no owner"));
        if block::rank() != 0 {
            owners.reverse();
        }
        let [mut mine, other] = owners;
        match call {
            OwnerCall::Push => _ = mine.push(Some(NonZeroU32::MIN)),
            OwnerCall::Pop => _ = mine.pop(),
            OwnerCall::Drop => return drop(mine),
        }
        std::mem::forget([mine, other]);
    }
    if grid::block_rank() == 1 {
        for item in (0..500).filter_map(|_| deques.thief(0).steal()) {
            let is_zero = std::hint::black_box(item.get()) == 0;
            zeros.at(0).fetch_add(is_zero.into(), Relaxed, Device);
        }
    } else if by_block != 0 {
        run(call, deques, WholeBlock);
    } else {
        run(call, deques, Lanes::warp());
    }
}

fn members_with_different_owners_are_stopped(case: &Case) -> Result<()> {
    for call in [OwnerCall::Push, OwnerCall::Pop, OwnerCall::Drop] {
        for by_block in [0, 1] {
            let (deques, mut zeros) = (Deques::new(&case.device, 2, 8)?, case.zeroed(1)?);
            let args = (call, by_block, deques.view(), zeros.atomic_view());
            let outcome = case.device.launch_with(one_block(4).blocks(2), mix_up_owners, args);
            assert_eq!(zeros.to_vec()?, [0], "a thief took an item that nobody pushed");
            assert_stopped(outcome);
        }
    }
    Ok(())
}

/// A warp's operations pair up by their kind, so the two calls meet.
#[kernel]
fn steal_or_own(deques: DequesView<'_, u32>) {
    if block::rank() == 0 {
        deques.thief(0).steal_half(Lanes::warp());
    } else {
        std::mem::forget(deques.owner(0, Lanes::warp()));
    }
}

fn members_with_different_calls_on_one_deque_are_stopped(case: &Case) -> Result<()> {
    let deques = Deques::new(&case.device, 1, 8)?;
    assert_stopped(case.device.launch_with(one_block(2), steal_or_own, (deques.view(),)));
    Ok(())
}

#[kernel]
fn tickets_of_three_counters(counters: AtomicView<'_, u64>, out: Output<'_, [u64; 2]>) {
    for element in out.mine() {
        let counter = element.index() % 3;
        element.set([counter as u64, Lanes::warp().tickets(counters.at(counter))]);
    }
}

fn each_lane_gets_a_ticket_of_its_own_counter(case: &Case) -> Result<()> {
    let (mut counters, mut out) = (case.zeroed(3)?, case.zeroed(45)?);
    let args = (counters.atomic_view(), out.output());
    case.device.launch_with(one_block(45), tickets_of_three_counters, args)?;
    assert_eq!(counters.to_vec()?, [15; 3]);
    let expected = (0..3).flat_map(|counter| (0..15).map(move |ticket| [counter, ticket]));
    assert_eq!(sorted(out.to_vec()?), Vec::from_iter(expected));
    Ok(())
}

const MAP_WORDS: usize = BlockMap::<u32, u32>::words_for(16);

shared! {
    fn words() -> [u64; 2 * MAP_WORDS];
}

#[derive(Clone, Copy, Item)]
#[repr(u8)]
enum Differing {
    MutexWords,
    MapWords,
    MapLength,
    NoWords,
    MapSeed,
    ClearedMap,
    FlushedMap,
}

#[kernel]
fn set_up_two(differing: Differing, watchdog: WatchdogView<'_>) {
    let half = |nth: usize| words().slice(nth * MAP_WORDS..).slice(..MAP_WORDS);
    let map = |words, seed| BlockMap::<u32, u32>::new(words, Bitwise, seed, watchdog);
    let me = block::rank() as usize / 32;
    // The checker would otherwise report the unwritten words first.
    let maps = [map(half(0), 0), map(half(1), 0)];
    match differing {
        Differing::MutexWords => _ = BlockMutex::new(half(me), 0u32, watchdog),
        Differing::MapWords => _ = map(half(me), 0),
        Differing::NoWords => _ = BlockLatch::many(words().slice(..8 * (1 - me)), 1, watchdog),
        Differing::MapLength => _ = map(words().slice(..MAP_WORDS << me), 0),
        Differing::MapSeed => _ = map(half(0), me as u64),
        Differing::ClearedMap => maps[me].clear(),
        Differing::FlushedMap => _ = maps[me].flush_with(|_, _| Ok(())),
    }
}

fn a_block_sets_up_one_object_in_shared_memory(case: &Case) -> Result<()> {
    use Differing::{ClearedMap, FlushedMap, MapLength, MapSeed, MapWords, MutexWords, NoWords};
    for differing in [MutexWords, MapWords, MapLength, NoWords, MapSeed, ClearedMap, FlushedMap] {
        let watchdog = Watchdog::new(&case.device)?;
        let args = (differing, watchdog.view());
        case.device.launch_with(one_block(32), set_up_two, args)?;
        assert_stopped(case.device.launch_with(one_block(33), set_up_two, args));
    }
    Ok(())
}

#[kernel]
fn wait_at_two(alone: GroupBarrierView<'_>, pairs: GroupBarrierView<'_>) {
    let _ = if block::rank() == 0 { alone } else { pairs }.wait();
}

fn a_block_waits_at_one_barrier(case: &Case) -> Result<()> {
    let barrier = |blocks| GroupBarrier::new(&case.device, blocks);
    let (mut alone, mut pairs) = (barrier(1)?, barrier(2)?);
    let args = (alone.view(), pairs.view());
    assert_stopped(case.device.launch_with(one_block(2).blocks(2), wait_at_two, args));
    Ok(())
}

#[kernel]
fn reduce_through_two(a: ReducerView<'_>, b: ReducerView<'_>) {
    if block::rank() == 0 { a } else { b }.reduce(1u32, 0, |x, y| x + y);
}

fn a_block_reduces_through_one_reducer(case: &Case) -> Result<()> {
    let reducer = || Reducer::for_blocks(&case.device, 2);
    let (mut a, mut b) = (reducer()?, reducer()?);
    let args = (a.view(), b.view());
    assert_stopped(case.device.launch_with(one_block(2).blocks(2), reduce_through_two, args));
    Ok(())
}
