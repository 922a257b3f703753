//! Warp operations, against a CPU reference.

use anyhow::Result;
use fastrand::Rng;
use interwarp::Grid;
use interwarp_test_kernels::collectives::{
    LaneInput, LaneOutput, full_warp_sums, rotate_in_warp, shuffle_by, take_tickets,
    warp_operations,
};

use crate::block::folds;
use crate::harness::{Case, Suite};
use crate::support::{assert_same, block_threads, exactly, random_bits, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        2,
        tests![
            whole_warps_match_the_reference,
            lane_subsets_match_the_reference,
            the_full_group_is_the_whole_warp,
            shuffles_by_a_step_keep_to_the_members,
            sync_orders_shared_memory,
            converged_lanes_share_tickets,
        ],
    );
    suite.simulator(1, tests![sums_take_one_instruction_on_sm_90]);
}

const ROUNDS: usize = 2;

/// Cuts the elements of whole rounds into warps.
fn warps<T>(grid: Grid, elements: &[T]) -> impl Iterator<Item = &[T]> {
    elements.chunks(block_threads(grid)).flat_map(|block| block.chunks(32))
}

fn mask(lanes: impl IntoIterator<Item = usize>) -> u32 {
    lanes.into_iter().map(|lane| 1 << lane).sum()
}

fn random_warp(rng: &mut Rng, lanes: usize, most_groups: u64) -> Vec<LaneInput> {
    let (count, ayes) = (rng.u64(1..=most_groups), rng.u32(..=4));
    // Groups differ in one half of their key only.
    let shift = if rng.bool() { 32 } else { 0 };
    let groups: Vec<_> = (0..lanes).map(|_| rng.u64(..count) << shift).collect();
    let input = |&group: &u64| {
        let members: Vec<_> = (0..lanes).filter(|&lane| groups[lane] == group).collect();
        LaneInput {
            group,
            vote: rng.u32(..4) < ayes,
            source: members[rng.usize(..members.len())] as u32,
            term: rng.u32(..),
            value: [rng.u16(..), rng.u16(..), rng.u16(..)],
        }
    };
    groups.iter().map(input).collect()
}

fn reference(warp: &[LaneInput]) -> Vec<LaneOutput> {
    let output = |(me, input): (usize, &LaneInput)| {
        let members: Vec<_> = (0..warp.len()).filter(|&n| warp[n].group == input.group).collect();
        let voting = |vote| mask(members.iter().copied().filter(|&n| warp[n].vote == vote));
        let values: Vec<_> = members.iter().map(|&n| warp[n].value).collect();
        let rank = members.partition_point(|&n| n < me);
        LaneOutput {
            warp: mask(0..warp.len()),
            mask: mask(members.iter().copied()),
            count: members.len() as u32,
            rank: rank as u32,
            first: members[0] as u32,
            last: members[members.len() - 1] as u32,
            ballot: voting(true),
            split: voting(input.vote),
            all: voting(false) == 0,
            any: voting(true) != 0,
            sum: members.iter().map(|&n| warp[n].term).fold(0, u32::wrapping_add),
            shuffle: warp[input.source as usize].value,
            broadcast: values[0],
            folds: folds(&values)[rank],
        }
    };
    warp.iter().enumerate().map(output).collect()
}

fn compare(case: &Case, grid: Grid, most_groups: u64) -> Result<()> {
    let (mut rng, len) = (case.rng(), ROUNDS * grid.threads());
    let inputs: Vec<_> = warps(grid, &vec![(); len])
        .flat_map(|warp| random_warp(&mut rng, warp.len(), most_groups))
        .collect();
    let mut outputs = case.upload(&vec![LaneOutput::default(); len])?;
    let uploaded = case.upload(&inputs)?;
    case.device.launch_with(exactly(grid), warp_operations, (uploaded.view(), outputs.output()))?;
    let expected: Vec<_> = warps(grid, &inputs).flat_map(reference).collect();
    assert_same(&outputs.to_vec()?, &expected, grid);
    Ok(())
}

fn whole_warps_match_the_reference(case: &Case) -> Result<()> {
    case.shaped_grids(warp_operations)?.into_iter().try_for_each(|grid| compare(case, grid, 1))
}

fn lane_subsets_match_the_reference(case: &Case) -> Result<()> {
    case.shaped_grids(warp_operations)?.into_iter().try_for_each(|grid| compare(case, grid, 6))
}

fn the_full_group_is_the_whole_warp(case: &Case) -> Result<()> {
    let values = random_bits::<u32>(&mut case.rng(), 32 * 21);
    let mut buffer = case.upload(&values)?;
    case.device.launch(full_warp_sums, (buffer.output(),))?;
    let sums = |warp: &[u32]| [warp.iter().copied().fold(0, u32::wrapping_add); 32];
    assert_same(&buffer.to_vec()?, &Vec::from_iter(values.chunks(32).flat_map(sums)), "the sums");
    Ok(())
}

fn shuffles_by_a_step_keep_to_the_members(case: &Case) -> Result<()> {
    let (mut rng, grid) = (case.rng(), case.grid(shuffle_by, 2, 77)?);
    for (step, in_halves) in
        [0, 1, 5, 16, 31, 32, u32::MAX].into_iter().flat_map(|it| [(it, false), (it, true)])
    {
        let votes =
            Vec::from_iter((0..grid.threads()).map(|_| [u32::from(in_halves && rng.bool()); 3]));
        let mut buffer = case.upload(&votes)?;
        case.device.launch_with(exactly(grid), shuffle_by, (step, buffer.output()))?;
        let heard = |warp: &[[u32; 3]]| {
            Vec::from_iter((0..warp.len() as u32).map(|me| {
                let is_member = |&lane: &u32| warp.get(lane as usize) == warp.get(me as usize);
                [Some(me ^ step), me.checked_sub(step), me.checked_add(step)]
                    .map(|lane| lane.filter(is_member).unwrap_or(me))
            }))
        };
        assert_same(&buffer.to_vec()?, &Vec::from_iter(warps(grid, &votes).flat_map(heard)), grid);
    }
    Ok(())
}

fn sync_orders_shared_memory(case: &Case) -> Result<()> {
    for grid in case.shaped_grids(rotate_in_warp)? {
        let values = random_bits::<u32>(&mut case.rng(), ROUNDS * grid.threads());
        let mut buffer = case.upload(&values)?;
        case.device.launch_with(exactly(grid), rotate_in_warp, (buffer.output(),))?;
        let rotated = |warp: &[u32]| [&warp[warp.len() - 1..], &warp[..warp.len() - 1]].concat();
        let expected: Vec<_> = warps(grid, &values).flat_map(rotated).collect();
        assert_same(&buffer.to_vec()?, &expected, grid);
    }
    Ok(())
}

fn converged_lanes_share_tickets(case: &Case) -> Result<()> {
    const COUNTERS: u32 = 3;
    let (mut rng, grid) = (case.rng(), case.full_grid(take_tickets)?);
    // One choice names no counter, so some lanes stay away.
    let choices: Vec<_> = (0..grid.threads()).map(|_| rng.u32(..=COUNTERS)).collect();
    let (mut counters, mut out) = (case.zeroed(COUNTERS as usize)?, case.zeroed(choices.len())?);
    let uploaded = case.upload(&choices)?;
    let args = (uploaded.view(), counters.atomic_view(), out.output());
    case.device.launch_with(exactly(grid), take_tickets, args)?;

    let results: Vec<_> = choices.into_iter().zip(out.to_vec()?).collect();
    for (counter, total) in (0..).zip(counters.to_vec()?) {
        let tickets = results.iter().filter(|(choice, _)| *choice == counter);
        let tickets = sorted(tickets.map(|&(_, [ticket, _])| ticket));
        assert_same(&tickets, &Vec::from_iter(0..total), "the tickets");
    }
    for warp in warps(grid, &results) {
        for (lane, &(choice, [_, group])) in warp.iter().enumerate() {
            let agrees = |&other: &usize| (warp[other].0, warp[other].1[1]) == (choice, group);
            if choice < COUNTERS {
                assert_eq!(u64::from(mask((0..32).filter(agrees))), group, "lane {lane}");
            }
        }
    }
    assert!(results.iter().any(|(_, [_, group])| group.count_ones() > 1), "all lanes were alone");
    Ok(())
}

fn sums_take_one_instruction_on_sm_90(case: &Case) -> Result<()> {
    compare(case, case.grid(warp_operations, 1, 32)?, 1)?;
    assert_eq!(case.counter("warp.redux") == 0, case.baseline);
    Ok(())
}
