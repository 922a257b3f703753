//! The barriers between blocks, and the grids of cooperative launches.

use std::collections::BTreeSet;

use anyhow::Result;
use interwarp::{Error, GridBarrier, GroupBarrier, LaunchOptions};
use interwarp_test_kernels::sync::barriers::{locate, rotate_grid, rotate_groups};

use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, block_threads, exactly};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            one_barrier_serves_every_block_shape,
            dynamic_shared_memory_has_the_size_asked_for,
            bad_groups_are_refused
        ],
    );
}

/// Rotates numbered words by a block and one, and checks them.
pub fn rotate(
    case: &Case,
    barrier: &mut GridBarrier,
    options: LaunchOptions,
    rounds: u32,
) -> Result<()> {
    let grid = case.device.grid_for(options, rotate_grid)?;
    let (threads, step) = (grid.threads() as u32, block_threads(grid) as u32 + 1);
    let mut words = case.upload(&Vec::from_iter(0..threads))?;
    case.device.launch_with(
        options,
        rotate_grid,
        (barrier.view(), [step, rounds], words.output()),
    )?;
    let expected = Vec::from_iter((0..threads).map(|me| (me + step * rounds) % threads));
    assert_same(&words.to_vec()?, &expected, grid);
    Ok(())
}

fn one_barrier_serves_every_block_shape(case: &Case) -> Result<()> {
    let mut barrier = GridBarrier::new(&case.device)?;
    for grid in case.shaped_grids(rotate_grid)? {
        rotate(case, &mut barrier, exactly(grid), case.size(1, 50))?;
    }
    rotate(case, &mut barrier, LaunchOptions::new().grid_shape([1, 3, 1]), 2)
}

pub fn a_grid_that_cannot_be_resident_is_refused(case: &Case) -> Result<()> {
    let (mut barrier, mut words) = (GridBarrier::new(&case.device)?, case.zeroed(0)?);
    for options in [LaunchOptions::new(), LaunchOptions::new().one_block_per_sm()] {
        let most = case.device.grid_for(options, rotate_grid)?.blocks();
        let args = (barrier.view(), [0, 0], words.output());
        assert_error!(
            case.device.launch_with(options.blocks(most as u32 + 1), rotate_grid, args),
            Error::GridTooLarge { requested, largest, .. } if (*requested, *largest) == (most + 1, most),
            &format!("the largest that can has {most}")
        );
        rotate(case, &mut barrier, options, 3)?;
    }
    Ok(())
}

pub fn each_multiprocessor_gets_one_block(case: &Case) -> Result<()> {
    let places = |options| -> Result<Vec<u32>> {
        let grid = case.device.grid_for(options, locate)?;
        let mut out = case.zeroed(grid.threads())?;
        case.device.launch_with(options, locate, (0, out.output()))?;
        Ok(out.to_vec()?.iter().step_by(block_threads(grid)).map(|found| found[0]).collect())
    };
    let all = BTreeSet::from_iter(places(LaunchOptions::new().cooperative())?);
    for threads in [1, 256] {
        let found = places(LaunchOptions::new().one_block_per_sm().block_threads(threads))?;
        assert_eq!((found.len(), &BTreeSet::from_iter(found)), (all.len(), &all));
    }
    Ok(())
}

pub fn groups_meet_apart_and_again(case: &Case) -> Result<()> {
    let on_more_blocks = case
        .device
        .is_simulated()
        .then(|| case.resimulated(|simulation| simulation.resident_blocks(15)));
    let case = on_more_blocks.as_ref().unwrap_or(case);
    let few = LaunchOptions::new().block_threads(3).items(3 * 26);
    let (options, rounds) = case.size((few, 2), (LaunchOptions::new(), 100));
    let resident = case.device.grid_for(options, rotate_groups)?.blocks();
    for blocks in [1, 2, 13] {
        let mut barrier = GroupBarrier::new(&case.device, blocks)?;
        let grid = case.device.grid_for(options.groups_of(blocks), rotate_groups)?;
        assert_eq!(grid.blocks(), resident - resident % blocks as usize);
        let (ring, step) = (blocks * block_threads(grid) as u32, block_threads(grid) as u32 + 1);
        let numbers = Vec::from_iter(0..grid.threads() as u32);
        let mut words = case.upload(&numbers)?;
        for launches in 1..=2 {
            let args = (barrier.view(), [step, rounds], words.output());
            assert_eq!(case.device.launch_with(options, rotate_groups, args)?, grid);
            let source = |me: &u32| {
                me - me % ring + (me + launches * step * (rounds + me / ring % 3)) % ring
            };
            assert_same(&words.to_vec()?, &Vec::from_iter(numbers.iter().map(source)), blocks);
        }
    }
    Ok(())
}

fn bad_groups_are_refused(case: &Case) -> Result<()> {
    let grid = |options| case.device.grid_for(options, rotate_groups);
    let options = LaunchOptions::new();
    assert_error!(GroupBarrier::new(&case.device, 0), Error::InvalidLaunch { .. }, "one block");
    assert_error!(grid(options.groups_of(0)), Error::InvalidLaunch { .. }, "a group of 0");
    assert_error!(
        grid(options.groups_of(2).blocks(1)),
        Error::InvalidLaunch { .. },
        "whole groups"
    );
    assert_error!(
        grid(options.groups_of(6000).groups_of(4000)),
        Error::InvalidLaunch { .. },
        "12000"
    );
    assert_eq!(grid(options.groups_of(2).items(1))?.blocks(), 2);

    let (mut barrier, mut words) = (GroupBarrier::new(&case.device, 1 << 20)?, case.zeroed(0)?);
    let launch = case.device.launch(rotate_groups, (barrier.view(), [0, 0], words.output()));
    assert_error!(launch, Error::InvalidLaunch { .. }, "can be resident");
    Ok(())
}

fn dynamic_shared_memory_has_the_size_asked_for(case: &Case) -> Result<()> {
    let options = LaunchOptions::new().blocks(2).block_threads(33);
    for bytes in [0, 20, 50_000] {
        let mut out = case.zeroed(66)?;
        case.device.launch_with(
            options.shared_bytes(bytes),
            locate,
            (bytes as u32, out.output()),
        )?;
        let expected = [bytes as u32, (0..bytes as u32 / 4).sum()];
        assert!(out.to_vec()?.iter().all(|found| found[1..] == expected), "{bytes}");
    }
    let too_much = case.device.grid_for(options.shared_bytes(1 << 40), locate);
    assert_error!(too_much, Error::InvalidLaunch { .. }, "1099511627776 bytes");
    Ok(())
}
