//! The node pool.

use anyhow::Result;
use interwarp::{Error, Grid, Pool};
use interwarp_test_kernels::sync::pool::churn_nodes;

use crate::freeze::{FIRST_VICTIM, sweep};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, exactly, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(4, tests![no_node_has_two_owners, a_pool_gives_exactly_its_capacity]);
    suite.simulator(1, tests![a_frozen_warp_stops_no_other]);
}

/// Returns how often the pool was exhausted.
pub fn churn(case: &Case, pool: &mut Pool<[u32; 2]>, grid: Grid, rounds: u32) -> Result<u32> {
    let (before, mut out) = (pool.allocated()?, case.zeroed(grid.threads())?);
    case.device.launch_with(exactly(grid), churn_nodes, (pool.view(), rounds, out.output()))?;
    let (results, nodes) = (out.to_vec()?, pool.to_vec()?);
    assert!(results.iter().all(|result| result[2] == 0), "a node changed under its owner");
    let kept = || results.iter().zip(0..).filter(|(result, _)| result[0] != u32::MAX);
    assert!(kept().all(|(result, me)| nodes[result[0] as usize] == [me, rounds]));
    assert!(sorted(kept().map(|(result, _)| result[0])).is_sorted_by(|a, b| a < b));
    assert_eq!(pool.allocated()?, before + kept().count());
    Ok(results.iter().map(|result| result[1]).sum())
}

fn no_node_has_two_owners(case: &Case) -> Result<()> {
    let (grid, rounds) = (case.full_grid(churn_nodes)?, case.size(3, 50));
    let mut enough = Pool::with_capacity(&case.device, grid.threads())?;
    assert_eq!(churn(case, &mut enough, grid, rounds)?, 0);
    let mut scarce = Pool::with_capacity(&case.device, 5)?;
    assert_ne!(churn(case, &mut scarce, grid, rounds)?, 0);
    Ok(())
}

fn a_pool_gives_exactly_its_capacity(case: &Case) -> Result<()> {
    let grid = case.grid(churn_nodes, 2, 33)?;
    for capacity in [0, 1, 65] {
        let mut pool = Pool::with_capacity(&case.device, capacity)?;
        for _ in 0..2 {
            assert_eq!(churn(case, &mut pool, grid, 1)? as usize, 66 - capacity);
            assert_eq!(churn(case, &mut pool, grid, 1)?, 66);
            pool.clear()?;
        }
    }
    assert_error!(Pool::<u32>::with_capacity(&case.device, 1 << 32), Error::TooLarge { .. });
    Ok(())
}

fn a_frozen_warp_stops_no_other(case: &Case) -> Result<()> {
    sweep(case, FIRST_VICTIM..FIRST_VICTIM + 1, 4, |case| {
        let grid = case.grid(churn_nodes, 1, FIRST_VICTIM + 1)?;
        let mut pool = Pool::with_capacity(&case.device, grid.threads())?;
        assert_eq!(churn(case, &mut pool, grid, 3)?, 0);
        Ok(())
    })
}
