//! Batches with no estimate of their groups.

use anyhow::Result;
use interwarp::__private::{Forcing, Planning};
use interwarp::{Aggregator, Error, Measures, Stats, Stream};

use super::{PATHS, by_key, reference};
use crate::harness::{Case, Suite};
use crate::map::Bits;
use crate::numbers::Sample;
use crate::support::{assert_error, assert_same};

pub fn register(suite: &mut Suite) {
    suite.simulator(
        1,
        tests![
            no_failed_allocation_loses_or_doubles_a_row,
            a_failed_batch_lists_the_rows_left,
            one_call_reports_no_memory_as_such,
            new_keys_that_the_sketch_takes_for_old_ones_are_kept,
            a_retry_sizes_the_table_as_a_first_try_does
        ],
    );
    suite.everywhere(4, tests![random_batches_act_like_a_btree_map]);
    suite.everywhere(
        1,
        tests![
            memory_follows_the_groups,
            updates_never_grow_a_full_table,
            a_failed_growth_leaves_the_table_whole,
            a_wrong_estimate_loses_nothing,
            idle_scratch_memory_makes_way,
        ],
    );
}

fn random_batches_act_like_a_btree_map(case: &Case) -> Result<()> {
    let (mut rng, most) = (case.rng(), case.size(600, 200_000));
    let device = case.device.forcing(PATHS.get(rng.usize(..6)).copied());
    let mut table = Aggregator::<u64, i64>::new(&device, Measures::STATS)?;
    let (mut keys, mut values) = (Vec::new(), Vec::new());
    for _ in 0..5 {
        let (rows, distinct) = (rng.usize(..most), 1 + (rng.usize(..most) >> rng.u32(..8)));
        // Scattered, consecutive and strided keys.
        let stride = rng.choice([u64::nth(0), 1, 1 << 40]).unwrap_or(1);
        let first = keys.len();
        keys.extend(
            (0..rows).map(|_| rng.u64(..distinct as u64).wrapping_sub(2).wrapping_mul(stride)),
        );
        values.extend(i64::randoms(&mut rng, rows));
        table.add(&keys[first..], &values[first..])?;
        let expected = reference(&keys, &values);
        assert_eq!(table.len()?, expected.len());
        assert_same(&by_key(table.groups()?)?, &expected, "the groups");
    }
    Ok(())
}

fn memory_follows_the_groups(case: &Case) -> Result<()> {
    let rows = case.size(2000, 2_000_000);
    for groups in [1, 100, rows / 4, rows] {
        for stride in [1, 1 << 32, 1 << (groups as u64).leading_zeros()] {
            let keys = Vec::from_iter((0..rows).map(|row| (row % groups) as u64 * stride));
            let mut table = Aggregator::<u64, u64>::new(&case.device, Measures::NONE)?;
            table.add(&keys, &keys)?;
            table.add(&keys, &keys)?;
            let slots = table.slots();
            assert!(
                (groups * 3 / 2..groups * 5 / 2 + 200).contains(&slots),
                "{slots} slots for {groups}"
            );
        }
    }
    Ok(())
}

fn updates_never_grow_a_full_table(case: &Case) -> Result<()> {
    let mut table =
        Aggregator::<u32, ()>::with_capacity(&case.device, case.size(400, 400_000), ())?;
    let (keys, slots) = (u32::sequence(0..table.capacity()), table.slots());
    // The table's sketch knows nothing of keys that come this way.
    table.add_async(&Stream::new(&case.device)?, case.upload(&keys)?.view(), (), None)?.wait()?;
    for keys in [&keys[..100], &keys, &keys.repeat(2)] {
        table.add(keys, ())?;
        assert_eq!(table.slots(), slots);
    }
    let counts = table.groups()?.columns().to_vec()?;
    assert_eq!(counts.iter().sum::<u64>(), 4 * keys.len() as u64 + 100);
    Ok(())
}

fn a_failed_growth_leaves_the_table_whole(case: &Case) -> Result<()> {
    let mut table = Aggregator::<u32, u32>::new(&case.device, Measures::STATS)?;
    table.add(&[1, 2, 1], &[3, 4, 5])?;
    assert_error!(table.reserve(1 << 38), Error::OutOfMemory { .. });
    assert_error!(table.reserve(usize::MAX), Error::TooLarge { .. });
    table.reserve(1000)?;
    assert!(table.slots() >= 2000);
    assert_eq!(by_key(table.groups()?)?, reference(&[1, 2, 1], &[3, 4, 5]));
    Ok(())
}

fn new_keys_that_the_sketch_takes_for_old_ones_are_kept(case: &Case) -> Result<()> {
    let keys = u32::sequence(0..600);
    for path in PATHS {
        let mut table = Aggregator::<u32, u32>::new(&case.device.forcing(path), Measures::STATS)?;
        table.add(&keys[..9], &keys[..9])?;
        table.overlook(&keys)?;
        table.add(&keys[9..], &keys[9..])?;
        assert_same(&by_key(table.groups()?)?, &reference(&keys, &keys), path);
    }
    Ok(())
}

fn a_wrong_estimate_loses_nothing(case: &Case) -> Result<()> {
    for path in PATHS {
        let device = case.device.forcing(path).underestimating();
        let mut table = Aggregator::<u32, u32>::new(&device, Measures::STATS)?;
        let keys = u32::sequence(0..case.size(600, 60_000));
        table.add(&keys[..9], &keys[..9])?;
        let numbers = table.numbers(&keys[..9])?.to_vec()?;
        table.add(&keys, &keys)?;
        let all = [&keys[..9], &keys].concat();
        assert_same(&by_key(table.groups()?)?, &reference(&all, &all), path);
        assert_eq!(table.numbers(&keys[..9])?.to_vec()?, numbers);
    }
    Ok(())
}

fn no_failed_allocation_loses_or_doubles_a_row(case: &Case) -> Result<()> {
    let (keys, mut outcomes) = (u32::sequence(0..150), Vec::new());
    for allocation in 6..16 {
        let device = case.resimulated(|simulation| simulation.fail_allocation(allocation)).device;
        let mut table = Aggregator::<u32, u32>::new(&device.underestimating(), Measures::STATS)?;
        let (outcome, left) = match table.add(&keys, &keys) {
            Ok(()) => break,
            Err(Error::TableFull { rows, .. }) => {
                ("partly", rows.iter().map(|&row| keys[row]).collect())
            }
            Err(error) => {
                assert_error!(Err::<(), _>(error), Error::OutOfMemory { .. });
                ("not at all", keys.clone())
            }
        };
        outcomes.push(outcome);
        table.add(&left, &left)?;
        assert_same(&by_key(table.groups()?)?, &reference(&keys, &keys), allocation);
    }
    assert!(outcomes.contains(&"partly") && outcomes.contains(&"not at all"), "{outcomes:?}");
    Ok(())
}

/// The simulator uploads 32 KB at a time, which is 682 of these rows. The table grows for the
/// first two batches.
fn a_failed_batch_lists_the_rows_left(case: &Case) -> Result<()> {
    let (keys, mut firsts) = (Vec::from_iter(0..1400u64), Vec::new());
    let partials = Vec::from_iter(keys.iter().map(|&key| Stats::of(key)));
    for allocation in 6.. {
        let device = case.resimulated(|simulation| simulation.fail_allocation(allocation)).device;
        let mut table = Aggregator::<u64, u64>::new(&device, Measures::STATS)?;
        let first = match table.merge(&keys, &partials) {
            Ok(()) if device.counter("sim.allocated") <= Some(allocation) => break,
            // A batch that cannot go up early goes up in its turn.
            Ok(()) => keys.len(),
            Err(Error::TableFull { refused, rows, .. }) => {
                assert_eq!(rows, Vec::from_iter(keys.len() - refused..keys.len()));
                rows[0]
            }
            Err(error) => {
                assert_error!(Err::<(), _>(error), Error::OutOfMemory { .. });
                0
            }
        };
        assert_same(
            &by_key(table.groups()?)?,
            &reference(&keys[..first], &keys[..first]),
            allocation,
        );
        firsts.push(first);
    }
    assert!([0, 682, 1400].iter().all(|first| firsts.contains(first)), "{firsts:?}");
    Ok(())
}

/// These keys take two uploads.
fn one_call_reports_no_memory_as_such(case: &Case) -> Result<()> {
    let keys = Vec::from_iter((0..4200u64).map(|row| row / 100));
    for allocation in 2.. {
        let device = case.resimulated(|simulation| simulation.fail_allocation(allocation)).device;
        match interwarp::count_by(&device, &keys) {
            Ok(groups) => {
                assert_eq!(groups.len(), 42);
                break;
            }
            failed => assert_error!(failed, Error::OutOfMemory { .. }),
        }
    }
    Ok(())
}

fn a_retry_sizes_the_table_as_a_first_try_does(case: &Case) -> Result<()> {
    let (keys, mut slots) = (u32::sequence(0..600), Vec::new());
    for allocation in 4.. {
        let device = case.resimulated(|simulation| simulation.fail_allocation(allocation)).device;
        let mut table = Aggregator::<u32, ()>::new(&device, ())?;
        let has_failed = table.add(&keys, ()).is_err();
        if has_failed {
            table.add(&keys, ())?;
        }
        slots.push(table.slots());
        if !has_failed {
            break;
        }
    }
    assert!(slots.len() > 2 && slots.iter().all(|&count| count == slots[0]), "{slots:?}");
    Ok(())
}

fn idle_scratch_memory_makes_way(case: &Case) -> Result<()> {
    let device = case.device.forcing(None);
    device.scratch().reserve(1000)?;
    assert_error!(
        Aggregator::<u32, u32>::with_capacity(&device, 1 << 38, Measures::SUM),
        Error::OutOfMemory { .. }
    );
    assert_eq!(device.scratch().bytes(), 0);
    Ok(())
}
