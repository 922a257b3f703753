//! The hazards of docs/hazards.md: each program as people write it by hand, which
//! the checker must catch, and on the library, where it must pass.
//!
//! The hand-written deque and its cure are with the scheduler's tests.

mod caught;
mod faulty;

use std::collections::BTreeMap;

use anyhow::Result;
use interwarp::{GridBarrier, Latch, LaunchOptions, Mutex, Pool, Queue, Watchdog};
use interwarp_test_kernels::hazards::{
    SLOTS, await_answer, count_in_shared, offer_and_take, summarise_blocks,
};
use interwarp_test_kernels::sync::locks::relock_until_set;
use interwarp_test_kernels::sync::pool::{NIL, chain};

use crate::grid::primes_are_counted;
use crate::harness::{Case, Suite};
use crate::support::{assert_same, block_threads, exactly};
use crate::sync::barriers::{
    a_grid_that_cannot_be_resident_is_refused, each_multiprocessor_gets_one_block,
    groups_meet_apart_and_again, rotate,
};
use crate::sync::messages::{cells_never_tear, each_message_arrives_once_and_whole};

pub fn register(suite: &mut Suite) {
    caught::register(suite);
    suite.everywhere(
        4,
        tests![
            a_flag_is_seen_with_its_data,
            a_chained_table_keeps_every_row,
            a_small_queue_loses_nothing_over_many_laps,
            blocks_of_any_size_sum_and_vote,
            cells_never_tear,
            each_message_arrives_once_and_whole,
            a_grid_that_cannot_be_resident_is_refused,
            each_multiprocessor_gets_one_block,
            groups_meet_apart_and_again,
            a_shared_table_counts_or_says_full,
            a_neighbour_in_another_block_is_up_to_date,
            a_relocking_thread_lets_another_in,
        ],
    );
    suite.everywhere(2, tests![primes_are_counted]);
}

fn a_flag_is_seen_with_its_data(case: &Case) -> Result<()> {
    let grid = case.full_grid(await_answer)?;
    let (mut flag, mut data) = (Latch::new(&case.device, 1)?, case.zeroed(grid.threads())?);
    case.device.launch_with(
        exactly(grid).cooperative(),
        await_answer,
        (flag.view(), data.output()),
    )?;
    assert_same(&data.to_vec()?, &vec![42; grid.threads()], "the answers");
    Ok(())
}

fn a_chained_table_keeps_every_row(case: &Case) -> Result<()> {
    let (mut rng, (rows, keys, buckets)) =
        (case.rng(), case.size((400, 30, 7), (1_000_000, 5000, 1009)));
    let rows = Vec::from_iter((0..rows).map(|_| [rng.u32(..keys), rng.u32(..100)]));
    let mut heads = Mutex::many(&case.device, buckets, NIL)?;
    let mut pool = Pool::with_capacity(&case.device, keys as usize)?;
    case.device.launch(chain, (heads.views(), pool.view(), case.upload(&rows)?.view()))?;

    let mut expected = BTreeMap::<_, [u32; 3]>::new();
    for [key, value] in rows {
        let [count, sum, squares] = expected.entry(key).or_default();
        (*count, *sum, *squares) = (*count + 1, *sum + value, *squares + value * value);
    }
    let (nodes, mut found) = (pool.to_vec()?, BTreeMap::new());
    for mut index in heads.to_vec()? {
        while index != NIL {
            let [key, next, stats @ ..] = nodes[index as usize];
            assert_eq!(found.insert(key, stats), None, "key {key} is there twice");
            index = next;
        }
    }
    assert_eq!((pool.allocated()?, found), (expected.len(), expected));
    Ok(())
}

fn a_small_queue_loses_nothing_over_many_laps(case: &Case) -> Result<()> {
    let capacity = case.size(4, 1000);
    let mut queue = Queue::with_capacity(&case.device, capacity)?;
    let mut tallies = case.zeroed(case.size(600, 10_000_000))?;
    case.device.launch(offer_and_take, (queue.view(), tallies.atomic_view()))?;
    let mut tallies = tallies.to_vec()?;
    queue.pop(capacity)?.into_iter().for_each(|item| tallies[item as usize] -= 1);
    assert_same(&tallies, &vec![0; tallies.len()], "pushes less pops");
    // No cell has died.
    Ok(queue.push(&vec![0; capacity])?)
}

fn blocks_of_any_size_sum_and_vote(case: &Case) -> Result<()> {
    for threads in [1, 33, 48, 64] {
        let options = LaunchOptions::new().block_threads(threads);
        let grid = case.device.grid_for(case.size(options.blocks(4), options), summarise_blocks)?;
        // Block 0 has only zeros, block 1 only in its whole warps, and the rest none.
        let value = |me: u32| me * u32::from(me >= threads + (threads - 1) / 32 * 32);
        let values = Vec::from_iter((0..grid.threads() as u32).map(value));
        let mut out = case.zeroed(2 * grid.blocks())?;
        case.device.launch_with(
            exactly(grid),
            summarise_blocks,
            (case.upload(&values)?.view(), out.atomic_view()),
        )?;
        let sums = values.chunks(block_threads(grid)).map(|block| block.iter().sum::<u32>());
        assert_same(
            &out.to_vec()?,
            &Vec::from_iter(sums.flat_map(|sum| [sum, (sum == 0).into()])),
            grid,
        );
    }
    Ok(())
}

fn a_shared_table_counts_or_says_full(case: &Case) -> Result<()> {
    let (mut rng, watchdog) = (case.rng(), Watchdog::new(&case.device)?);
    for distinct in [SLOTS, 2 * SLOTS] {
        let keys =
            Vec::from_iter((0..case.size(400, 1_000_000)).map(|_| 4 * rng.u32(..distinct as u32)));
        let mut totals = case.zeroed(4 * distinct)?;
        case.device.launch(
            count_in_shared,
            (case.upload(&keys)?.view(), watchdog.view(), totals.atomic_view()),
        )?;
        let (totals, mut missing) = (totals.to_vec()?, vec![0u32; 4 * distinct]);
        keys.iter().for_each(|&key| missing[key as usize] += 1);
        let (refused, counts) = totals.split_last().expect("there are totals");
        for (missing, count) in missing.iter_mut().zip(counts) {
            *missing = missing.checked_sub(*count).expect("a key got another's rows");
        }
        assert_eq!((missing.iter().sum::<u32>(), *refused > 0), (*refused, distinct > SLOTS));
    }
    Ok(())
}

fn a_neighbour_in_another_block_is_up_to_date(case: &Case) -> Result<()> {
    rotate(case, &mut GridBarrier::new(&case.device)?, LaunchOptions::new(), case.size(4, 1000))
}

/// Longer than the simulator keeps a thread away for two steps.
const PATIENCE: u32 = 20_000;

/// Lanes of one warp, two blocks, and then a crowd: on a GPU, all that can be resident.
fn a_relocking_thread_lets_another_in(case: &Case) -> Result<()> {
    let grid = |blocks, threads| case.grid(relock_until_set, blocks, threads);
    let crowd = case.size(grid(2, 3)?, case.full_grid(relock_until_set)?);
    for grid in [grid(1, 2)?, grid(2, 1)?, crowd] {
        let (mut mutex, mut words) = (Mutex::new(&case.device, 0)?, case.zeroed(4)?);
        let args = (mutex.view(), PATIENCE, words.atomic_view());
        case.device.launch_with(exactly(grid).cooperative(), relock_until_set, args)?;
        assert_eq!(mutex.get()?, 1);
        let late_turns = words.to_vec()?[2] as usize;
        assert!(late_turns < grid.threads(), "one of {grid} relocked while another waited");
    }
    Ok(())
}
