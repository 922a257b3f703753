//! The device-wide reduction.

use anyhow::Result;
use interwarp::{Grid, LaunchOptions, Reducer};
use interwarp_test_kernels::collectives::{compose, count_primes, grid_compose, grid_sum};

use crate::harness::{Case, Suite};
use crate::support::{assert_same, block_threads, exactly, random_bits};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        2,
        tests![
            every_block_shape_reduces_in_order,
            grids_larger_than_resident_reduce_in_order,
            float_sums_repeat_exactly,
        ],
    );
}

/// All grids share one reducer, which each launch must leave ready for the next.
fn compare(case: &Case, grids: &[Grid]) -> Result<()> {
    let most_blocks = grids.iter().map(|grid| grid.blocks()).max().unwrap_or(0);
    let (mut rng, mut reducer) = (case.rng(), Reducer::for_blocks(&case.device, most_blocks)?);
    for &grid in grids {
        let values = random_bits::<[u32; 3]>(&mut rng, grid.threads());
        let (input, mut out) = (case.upload(&values)?, case.upload(&vec![[9; 4]; values.len()])?);
        let args = (input.view(), reducer.view(), out.output());
        case.device.launch_with(exactly(grid), grid_compose, args)?;

        let (results, size) = (out.to_vec()?, block_threads(grid));
        let last_block = results.iter().position(|result| result[0] == 1).unwrap_or(0) / size;
        let [a, b, c] = values.into_iter().fold([0; 3], compose);
        let mut expected = vec![[0; 4]; results.len()];
        expected[last_block * size..][..size].fill([1, a, b, c]);
        assert_same(&results, &expected, grid);
    }
    Ok(())
}

fn every_block_shape_reduces_in_order(case: &Case) -> Result<()> {
    let mut grids = case.shaped_grids(grid_compose)?;
    grids.extend([case.grid(grid_compose, 1, 1)?, case.full_grid(grid_compose)?]);
    compare(case, &grids)
}

fn grids_larger_than_resident_reduce_in_order(case: &Case) -> Result<()> {
    let cuboid = LaunchOptions::new().grid_shape(case.size([3, 4, 2], [30, 21, 11]));
    let grids = [
        case.grid(grid_compose, case.size(101, 20_011), 1)?,
        case.grid(grid_compose, case.size(50, 100_003), 7)?,
        case.grid(grid_compose, case.size(10, 5000), case.size(64, 256))?,
        case.device.grid_for(cuboid.block_shape([11, 3, 1]), grid_compose)?,
    ];
    compare(case, &grids)
}

fn float_sums_repeat_exactly(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    let spread = |_| (rng.f32() - 0.5) * (1 << rng.u32(..20)) as f32;
    let values: Vec<_> = (0..case.size(3001, 3_000_001)).map(spread).collect();
    let (input, mut out) = (case.upload(&values)?, case.zeroed(1)?);
    let grid = case.grid(grid_sum, case.size(12, 3000), case.size(33, 256))?;
    let mut reducer = Reducer::for_blocks(&case.device, grid.blocks())?;
    let mut sums = Vec::new();
    for _ in 0..10 {
        out.zero()?;
        let args = (input.view(), reducer.view(), out.atomic_view());
        case.device.launch_with(exactly(grid), grid_sum, args)?;
        sums.push(out.to_vec()?[0]);
    }
    assert_eq!(sums, [sums[0]; 10]);
    let wide = || values.iter().map(|&value| f64::from(value));
    let error = f64::from(sums[0]) - wide().sum::<f64>();
    assert!(error.abs() < 1e-6 * wide().map(f64::abs).sum::<f64>(), "off by {error}");
    Ok(())
}

pub fn primes_are_counted(case: &Case) -> Result<()> {
    let known = [(0, 0), (3, 1), (100_000, 9_592), (1_000_000, 78_498), (10_000_000, 664_579)];
    let mut reducer = Reducer::new(&case.device)?;
    for &(limit, primes) in &known[..case.size(3, 5)] {
        for options in [LaunchOptions::new(), LaunchOptions::new().block_threads(100)] {
            let mut out = case.upload(&[u32::MAX])?;
            let args = (limit, reducer.view(), out.atomic_view());
            case.device.launch_with(options, count_primes, args)?;
            assert_eq!(out.to_vec()?, [primes], "below {limit}");
        }
    }
    Ok(())
}
