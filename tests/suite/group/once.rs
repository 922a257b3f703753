//! The ways that `group_by` takes by itself, most of which need no table.

use anyhow::Result;
use interwarp::__private::{BulkPath, Forcing};
use interwarp::{Aggregator, Device, Error, Measures, Stream, Value, count_by, group_by};

use super::{by_key, forcing, reference, skewed};
use crate::harness::{Case, Suite};
use crate::map::Bits;
use crate::numbers::Sample;
use crate::support::{assert_error, assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            one_block_groups_a_small_call<u32, i64, f32, f64>,
            results_that_are_written_again_read_anew,
            whole_bins_go_straight_to_the_results,
            the_bin_of_a_hot_key_goes_to_a_table,
            a_rare_tail_behind_few_groups_is_not_lost,
            a_wrong_estimate_loses_no_group,
        ],
    );
    suite.simulator(1, tests![a_small_call_is_one_launch, no_failed_allocation_gives_wrong_groups]);
}

/// Checks the groups of `keys`, and returns how many of them needed no table.
fn audit<K: Bits, V: Sample + Value>(
    case: &Case,
    device: &Device,
    keys: &[K],
) -> Result<Option<u64>> {
    let (values, before) = (V::randoms(&mut case.rng(), keys.len()), device.counter("group.whole"));
    let (due, input) = (reference(keys, &values), (case.upload(keys)?, case.upload(&values)?));
    assert_same(
        &by_key(group_by(device, &input.0, &input.1, Measures::STATS)?)?,
        &due,
        "the groups",
    );
    let whole = device.counter("group.whole").zip(before).map(|(after, before)| after - before);
    let counts = Vec::from_iter(due.iter().map(|(key, stats)| (*key, stats.count)));
    assert_same(&sorted(count_by(device, keys)?.to_vec()?), &counts, "the counts");
    Ok(whole)
}

/// So many rows, among which each of so many keys is about equally common.
fn even(case: &Case, rows: usize, groups: usize) -> Vec<u64> {
    let mut keys = Vec::from_iter((0..rows).map(|row| u64::nth(row % groups)));
    case.rng().shuffle(&mut keys);
    keys
}

fn one_block_groups_a_small_call<V: Sample + Value>(case: &Case) -> Result<()> {
    let (device, most) = (&case.device, case.size(200, 1 << 15));
    for rows in [0, 1, 33, most] {
        let whole = audit::<u32, V>(case, device, &skewed(&mut case.rng(), rows, 20))?;
        assert_ne!(whole.map(|groups| groups > 0), Some(rows == 0));
    }
    // These keys are too many for the block.
    assert!(
        audit::<u64, V>(case, device, &u64::sequence(0..most))?.is_none_or(|groups| groups == 0)
    );
    Ok(())
}

/// The host keeps a copy of the results of a small call.
fn results_that_are_written_again_read_anew(case: &Case) -> Result<()> {
    let mut groups = group_by(&case.device, &[1u32, 1], &[2u32, 3], Measures::SUM)?;
    assert_eq!((groups.keys().to_vec()?, groups.to_vec()?[0].1.sum), (vec![1], 5));
    let mut table = Aggregator::<u32, u32>::new(&case.device, Measures::SUM)?;
    table.add(&[8], &[9])?;
    let _unwaited = table.groups_async(&Stream::new(&case.device)?, &mut groups)?;
    assert_eq!((groups.to_vec()?[0].1.sum, groups.keys().to_vec()?), (9, vec![8]));
    Ok(())
}

fn whole_bins_go_straight_to_the_results(case: &Case) -> Result<()> {
    let rows = case.size(2400, 8_000_000);
    for groups in [rows / 6, rows] {
        let keys = [even(case, rows, groups), u64::EXTREMES.to_vec()].concat();
        let whole = audit::<u64, u32>(case, &case.device, &keys)?;
        assert!(whole.is_none_or(|whole| whole as usize > groups / 2), "{whole:?} of {groups}");
    }
    Ok(())
}

fn the_bin_of_a_hot_key_goes_to_a_table(case: &Case) -> Result<()> {
    let groups = case.size(500, 500_000);
    let mut keys = [even(case, groups, groups), vec![7; groups / 2], vec![8; groups / 4]].concat();
    case.rng().shuffle(&mut keys);
    for path in [BulkPath::Partitioned, BulkPath::PartitionedTwice] {
        let whole = audit::<u64, f64>(case, &forcing(case, path, keys.len())?, &keys)?;
        assert!(whole.is_none_or(|whole| (1..groups + 2).contains(&(whole as usize))), "{whole:?}");
    }
    Ok(())
}

/// The sample most often meets only the common keys.
fn a_rare_tail_behind_few_groups_is_not_lost(case: &Case) -> Result<()> {
    let rows = case.size(2000, 4_000_000);
    for rare in [0, rows / 2000, rows / 500, rows / 20] {
        let mut keys = [even(case, rows, 5), u64::sequence(5..5 + rare)].concat();
        case.rng().shuffle(&mut keys);
        audit::<u64, u32>(case, &case.device, &keys)?;
    }
    Ok(())
}

fn a_wrong_estimate_loses_no_group(case: &Case) -> Result<()> {
    let keys = even(case, case.size(900, 90_000), case.size(600, 60_000));
    for path in [BulkPath::Shared, BulkPath::Partitioned, BulkPath::PartitionedTwice] {
        audit::<u64, u32>(case, &forcing(case, path, keys.len())?.underestimating(), &keys)?;
    }
    Ok(())
}

fn a_small_call_is_one_launch(case: &Case) -> Result<()> {
    let groups = group_by(&case.device, &even(case, 150, 10), &[0.5; 150], Measures::SUM)?;
    assert_eq!(groups.columns().sum().map(|sums| sums.to_vec()).transpose()?, Some(vec![7.5; 10]));
    assert_eq!(case.counter("kernels.launched"), 1);
    Ok(())
}

fn no_failed_allocation_gives_wrong_groups(case: &Case) -> Result<()> {
    let keys = [even(case, 200, 200), vec![7; 300]].concat();
    let due = sorted(u64::sequence(0..200).into_iter().map(|key| (key, 1)).chain([(7, 300)]));
    for allocation in 3.. {
        let case = case.resimulated(|simulation| simulation.fail_allocation(allocation));
        let Ok(device) = forcing(&case, BulkPath::Partitioned, keys.len()) else { continue };
        match count_by(&device, &keys) {
            Ok(groups) => assert_same(&sorted(groups.to_vec()?), &due, allocation),
            failed => assert_error!(failed, Error::OutOfMemory { .. }),
        }
        if case.counter("sim.allocated") < allocation {
            break;
        }
    }
    Ok(())
}
