//! The races that safe code can make, which docs/guarantees.md lists. The checker reports
//! each, and passes the same program once it is mended.

use anyhow::Result;
use interwarp::gpu::atomic::{Relaxed, Scope};
use interwarp::gpu::map::MapView;
use interwarp::gpu::{AtomicView, ScatterView, View, block, grid, kernel, shared};
use interwarp::{Error, FaultKind, Grid, HashMap, LaunchOptions};

use crate::harness::{Case, Suite};
use crate::support::assert_error;

pub fn register(suite: &mut Suite) {
    suite.checked(
        8,
        tests![
            block_scope_across_blocks,
            two_sizes_through_a_cast,
            a_forgotten_barrier,
            a_scatter_to_one_place,
            a_clear_beside_another_call
        ],
    );
}

fn shape(blocks: u32, threads: u32) -> LaunchOptions {
    LaunchOptions::new().blocks(blocks).block_threads(threads)
}

#[track_caller]
fn assert_race(outcome: interwarp::Result<Grid>, words: &str) {
    assert_error!(
        outcome,
        Error::Simulator { fault, .. } if fault.kind == FaultKind::DataRace,
        "safe_races.rs",
        words
    );
}

#[kernel]
fn count_at_block_scope(total: AtomicView<'_, u32>) {
    total.at(0).fetch_add(1, Relaxed, Scope::Block);
}

fn block_scope_across_blocks(case: &Case) -> Result<()> {
    let mut total = case.zeroed(1)?;
    let mut count =
        |shape| case.device.launch_with(shape, count_at_block_scope, (total.atomic_view(),));
    count(shape(1, 2))?;
    assert_race(count(shape(2, 1)), "a wide enough scope");
    Ok(())
}

shared! {
    fn word() -> [u64; 1];
}

#[kernel]
fn pass_a_word_on(has_barrier: u32) {
    if block::rank() == 0 {
        word().set(0, 7);
    }
    block::sync();
    if block::rank() == 0 {
        word().set(0, 8);
    }
    if has_barrier != 0 {
        block::sync();
    }
    assert!([7, 8].contains(&word().get(0)));
}

fn a_forgotten_barrier(case: &Case) -> Result<()> {
    case.device.launch_with(shape(1, 2), pass_a_word_on, (1,))?;
    assert_race(case.device.launch_with(shape(1, 2), pass_a_word_on, (0,)), "a barrier");
    Ok(())
}

#[kernel]
fn scatter_ranks(places: View<'_, u32>, out: ScatterView<'_, u32>) {
    out.set(places.get(grid::rank()) as usize, grid::rank() as u32);
}

fn a_scatter_to_one_place(case: &Case) -> Result<()> {
    let (places, mut out) = (case.upload(&[1, 0, 0])?, case.zeroed(2)?);
    let mut scatter =
        |shape| case.device.launch_with(shape, scatter_ranks, (places.view(), out.scatter_view()));
    scatter(shape(2, 1))?;
    assert_race(scatter(shape(3, 1)), "plain write");
    Ok(())
}

#[kernel]
fn store_two_sizes(has_barrier: u32) {
    if block::rank() == 0 {
        word().at(0).store(1, Relaxed, Scope::Block);
    }
    if has_barrier != 0 {
        block::sync();
    }
    if block::rank() == 1 {
        word().cast::<u32>().at(1).store(2, Relaxed, Scope::Block);
    }
}

fn two_sizes_through_a_cast(case: &Case) -> Result<()> {
    case.device.launch_with(shape(1, 2), store_two_sizes, (1,))?;
    assert_race(case.device.launch_with(shape(1, 2), store_two_sizes, (0,)), "or one size");
    Ok(())
}

/// Thread 0 clears the map, and thread 1 makes the call with this number.
#[kernel]
fn clear_and_call(has_barrier: u32, call: u32, map: MapView<'_, u32, u32>) {
    if block::rank() == 0 {
        map.clear_share(0, 1);
    }
    if has_barrier != 0 {
        block::sync();
    }
    match (block::rank(), call) {
        (0, _) => {}
        (_, 0) => _ = map.insert(1, 2),
        (_, 1) => _ = map.get(1),
        (_, 2) => _ = map.remove(1),
        _ => _ = map.len(),
    }
}

fn a_clear_beside_another_call(case: &Case) -> Result<()> {
    for call in 0..4 {
        let mut map = HashMap::with_capacity(&case.device, 4)?;
        let mut launch = |has_barrier| {
            case.device.launch_with(shape(1, 2), clear_and_call, (has_barrier, call, map.view()))
        };
        launch(1)?;
        assert_race(launch(0), "a barrier");
    }
    Ok(())
}
