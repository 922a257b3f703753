//! Each block pushes and pops at the bottom of its own deque while others steal
//! from the top. Written by hand, that fails. These kernels run on the simulator
//! alone; `deques.rs` runs the same program on the GPU.

use anyhow::{Result, ensure};
use interwarp::gpu::atomic::{Acquire, Relaxed, Release, Scope::Device};
use interwarp::gpu::queue::WholeBlock;
use interwarp::gpu::scheduler::DequesView;
use interwarp::gpu::{AtomicView, Output, grid, kernel};
use interwarp::{Buffer, Deques, Error, FaultKind, LaunchOptions, Simulation, for_each_seed};

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    suite.host(tests![
        by_hand_a_thief_reads_an_unwritten_item,
        by_hand_owner_and_thief_take_the_same_item,
        the_same_program_on_our_deque_is_right,
    ]);
}

const BLOCKS: usize = 3;
const ITEMS: usize = 8;
const SEEDS: std::ops::Range<u64> = 0..300;

enum Call {
    Push(u32),
    Pop,
    Steal(usize),
}

/// Pushes two items, steals from the next block, and pops its own dry, four times.
fn program(tally: AtomicView<'_, u32>, mut deque: impl FnMut(Call) -> Option<u32>) {
    let me = grid::block_rank();
    let count = |item: u32| _ = tally.at(item as usize).fetch_add(1, Relaxed, Device);
    for item in (me * ITEMS..(me + 1) * ITEMS).step_by(2) {
        deque(Call::Push(item as u32));
        deque(Call::Push(item as u32 + 1));
        (0..2).filter_map(|_| deque(Call::Steal((me + 1) % BLOCKS))).for_each(count);
        std::iter::from_fn(|| deque(Call::Pop)).for_each(count);
    }
}

/// The textbook deque, with no fence between the owner's store and its load.
/// Unless it is `ordered`, it lacks its release and acquire too.
#[kernel]
fn by_hand(
    tally: AtomicView<'_, u32>,
    ends: AtomicView<'_, i32>,
    items: Output<'_, u32>,
    ordered: u32,
) {
    let me = grid::block_rank();
    let (top, bottom) = (|block| ends.at(2 * block), |block| ends.at(2 * block + 1));
    let set_bottom = |end| match ordered {
        0 => bottom(me).store(end, Relaxed, Device),
        _ => bottom(me).store(end, Release, Device),
    };
    // Atomics keep the second fault apart from the first.
    // SAFETY: it is the same memory. A race is harmless on the simulator.
    let cells = unsafe { AtomicView::from_raw_parts(items.as_ptr(), items.len()) };
    let read = |block, index: i32| match ordered {
        // SAFETY: as above.
        0 => unsafe { items.read(block * ITEMS + index as usize) },
        _ => cells.at(block * ITEMS + index as usize).load(Relaxed, Device),
    };
    let win = |block, first| top(block).compare_exchange(first, first + 1, Relaxed, Device).is_ok();
    program(tally, |call| match call {
        Call::Push(item) => {
            let end = bottom(me).load(Relaxed, Device);
            cells.at(me * ITEMS + end as usize).store(item, Relaxed, Device);
            set_bottom(end + 1);
            None
        }
        Call::Pop => {
            let last = bottom(me).load(Relaxed, Device) - 1;
            set_bottom(last);
            let first = top(me).load(Relaxed, Device);
            let is_mine = first < last || first == last && win(me, first);
            if first >= last {
                set_bottom(last + 1);
            }
            is_mine.then(|| read(me, last))
        }
        Call::Steal(victim) => {
            let first = top(victim).load(Relaxed, Device);
            let item = (first < bottom(victim).load(Acquire, Device)).then(|| read(victim, first));
            item.filter(|_| win(victim, first))
        }
    });
}

#[kernel]
fn on_ours(tally: AtomicView<'_, u32>, deques: DequesView<'_, u32>) {
    let mut owner = deques.owner(grid::block_rank(), WholeBlock).expect("it has no other owner");
    program(tally, |call| match call {
        Call::Push(item) => owner.push(Some(item)).map(|()| None).expect("it has room for all"),
        Call::Pop => owner.pop(),
        Call::Steal(victim) => deques.thief(victim).steal(),
    });
}

/// Runs the program under the checker, on our deque or on one by hand.
fn check(ordered_by_hand: Option<bool>) -> interwarp::Result<()> {
    for_each_seed(Simulation::new().checked(), SEEDS, |device| {
        let options = LaunchOptions::new().blocks(BLOCKS as u32).block_threads(1);
        let mut tally = Buffer::zeroed(device, BLOCKS * ITEMS)?;
        if let Some(ordered) = ordered_by_hand {
            let mut ends = Buffer::zeroed(device, 2 * BLOCKS)?;
            let mut items = Buffer::zeroed(device, BLOCKS * ITEMS)?;
            let args = (tally.atomic_view(), ends.atomic_view(), items.output(), ordered.into());
            device.launch_with(options, by_hand, args)?;
        } else {
            let deques = Deques::new(device, BLOCKS, ITEMS)?;
            device.launch_with(options, on_ours, (tally.atomic_view(), deques.view()))?;
        }
        let tally = tally.to_vec()?;
        assert!(tally.iter().all(|&count| count <= 1), "an item was taken twice");
        assert!(!tally.contains(&0), "an item was lost");
        Ok(())
    })
}

fn by_hand_a_thief_reads_an_unwritten_item() -> Result<()> {
    let Err(Error::Seed { cause, .. }) = check(Some(false)) else { panic!("no seed fails") };
    let error = cause.downcast_ref();
    let is_race =
        matches!(error, Some(Error::Simulator { fault, .. }) if fault.kind == FaultKind::DataRace);
    ensure!(is_race, "the wrong failure: {cause}");
    Ok(())
}

fn by_hand_owner_and_thief_take_the_same_item() -> Result<()> {
    let error = check(Some(true)).expect_err("no seed fails");
    ensure!(error.to_string().contains("taken twice"), "the wrong failure: {error}");
    Ok(())
}

fn the_same_program_on_our_deque_is_right() -> Result<()> {
    Ok(check(None)?)
}
