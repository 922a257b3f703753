//! Block votes, reductions and scans, against a CPU reference.

use std::fmt::Debug;

use anyhow::Result;
use interwarp::Grid;
use interwarp::gpu::{Kernel, Output, View};
use interwarp_test_kernels::collectives::{
    Digit, Folds, block_folds_large, block_folds_small, block_sums, block_votes, compose,
    copied_collectives, two_leader_sections,
};

use crate::harness::{Case, Suite};
use crate::support::{assert_same, block_threads, exactly, random_bits};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        2,
        tests![
            folds_of_3_bytes_keep_their_order,
            folds_of_24_bytes_keep_their_order,
            votes_count_partial_warps,
            ones_sum_to_the_block_size,
            sums_need_no_lockstep,
            two_leader_sections_do_not_deadlock,
            collectives_survive_being_copied_into_branches,
        ],
    );
    suite.simulator(40, tests![back_to_back_folds_leave_each_other_alone]);
}

/// What each of the threads with these values should get.
pub fn folds<T: Digit>(values: &[[T; 3]]) -> Vec<Folds<T>> {
    let total = values.iter().copied().fold(Default::default(), compose);
    let mut inclusive = Default::default();
    let fold = |(rank, &value)| {
        let exclusive = inclusive;
        inclusive = compose(exclusive, value);
        Folds { reduced: total, has_exclusive: rank > 0, exclusive, inclusive, total }
    };
    values.iter().enumerate().map(fold).collect()
}

fn compare_folds<T: Digit + PartialEq + Debug>(
    case: &Case,
    kernel: impl for<'a> Kernel<(View<'a, [T; 3]>, Output<'a, Folds<T>>)>,
    grid: Grid,
    rounds: usize,
) -> Result<()> {
    let values = random_bits::<[T; 3]>(&mut case.rng(), rounds * grid.threads());
    let mut out = case.upload(&vec![Folds::default(); values.len()])?;
    let input = case.upload(&values)?;
    case.device.launch_with(exactly(grid), kernel, (input.view(), out.output()))?;
    let expected: Vec<_> = values.chunks(block_threads(grid)).flat_map(folds).collect();
    assert_same(&out.to_vec()?, &expected, grid);
    Ok(())
}

fn folds_of_3_bytes_keep_their_order(case: &Case) -> Result<()> {
    let mut grids = case.shaped_grids(block_folds_small)?.into_iter();
    grids.try_for_each(|grid| compare_folds(case, block_folds_small, grid, 3))
}

fn folds_of_24_bytes_keep_their_order(case: &Case) -> Result<()> {
    let mut grids = case.shaped_grids(block_folds_large)?.into_iter();
    grids.try_for_each(|grid| compare_folds(case, block_folds_large, grid, 2))
}

/// A warp of one lane is the likeliest to run a whole call ahead of the others.
fn back_to_back_folds_leave_each_other_alone(case: &Case) -> Result<()> {
    compare_folds(case, block_folds_small, case.grid(block_folds_small, 1, 65)?, 6)
}

fn votes_count_partial_warps(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    for grid in case.shaped_grids(block_votes)? {
        let size = block_threads(grid);
        let mut votes = Vec::new();
        for majority in [false, true] {
            // The last of these is no thread, which leaves the vote unanimous.
            for dissenter in [0, rng.usize(..size), size - 1, size] {
                let vote = |rank| u8::from(majority != (rank % size == dissenter));
                votes.extend((0..grid.threads()).map(vote));
            }
        }
        votes.extend((0..grid.threads()).map(|_| rng.u8(..2)));

        let (input, mut out) = (case.upload(&votes)?, case.upload(&vec![[9; 3]; votes.len()])?);
        case.device.launch_with(exactly(grid), block_votes, (input.view(), out.output()))?;
        let tally = |block: &[u8]| {
            let ayes = block.iter().filter(|&&vote| vote == 1).count();
            vec![[ayes as u32, (ayes == size).into(), (ayes > 0).into()]; size]
        };
        assert_same(&out.to_vec()?, &Vec::from_iter(votes.chunks(size).flat_map(tally)), grid);
    }
    Ok(())
}

fn ones_sum_to_the_block_size(case: &Case) -> Result<()> {
    for grid in case.shaped_grids(block_sums)? {
        let mut values = case.upload(&vec![1; grid.threads()])?;
        case.device.launch_with(exactly(grid), block_sums, (values.output(),))?;
        assert_same(&values.to_vec()?, &vec![block_threads(grid) as u32; grid.threads()], grid);
    }
    Ok(())
}

fn sums_need_no_lockstep(case: &Case) -> Result<()> {
    let grid = case.full_grid(block_sums)?;
    let values = random_bits::<u32>(&mut case.rng(), 8 * grid.threads());
    let mut buffer = case.upload(&values)?;
    case.device.launch(block_sums, (buffer.output(),))?;
    let sums = |block: &[u32]| vec![block.iter().copied().fold(0, u32::wrapping_add); block.len()];
    let expected: Vec<_> = values.chunks(block_threads(grid)).flat_map(sums).collect();
    assert_same(&buffer.to_vec()?, &expected, grid);
    Ok(())
}

fn two_leader_sections_do_not_deadlock(case: &Case) -> Result<()> {
    for (first, grid) in (1..).zip(case.shaped_grids(two_leader_sections)?) {
        let mut out = case.zeroed(3 * grid.threads())?;
        case.device.launch_with(exactly(grid), two_leader_sections, (first, 500, out.output()))?;
        assert_same(&out.to_vec()?, &vec![first + 500; out.len()], grid);
    }
    Ok(())
}

fn collectives_survive_being_copied_into_branches(case: &Case) -> Result<()> {
    let (grid, rounds) = (case.grid(copied_collectives, 1, 96)?, 40);
    let values = random_bits::<u32>(&mut case.rng(), rounds * grid.threads());
    let (input, mut out) = (case.upload(&values)?, case.zeroed(2 * rounds)?);
    let args = (input.view(), rounds, out.atomic_view());
    case.device.launch_with(exactly(grid), copied_collectives, args)?;
    let results = |round: &[u32]| [round.iter().map(|value| value % 2).sum(), round[5]];
    let expected: Vec<_> = values.chunks(grid.threads()).flat_map(results).collect();
    assert_same(&out.to_vec()?, &expected, grid);
    Ok(())
}
