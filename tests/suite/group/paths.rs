//! Each way that a batch can take, and the choice among them.

use anyhow::{Result, bail};
use interwarp::__private::{BulkPath, Forcing, Planning};
use interwarp::{Aggregator, Error, Measures, Stream, Value, count_by, group_by};

use super::{PATHS, Rows, by_key, forcing, reference, skewed};
use crate::harness::{Case, Suite};
use crate::map::Bits;
use crate::numbers::{Sample, printed};
use crate::support::{assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            every_path_matches_the_reference<u32, i32, f32, u64, i64, f64>,
            edge_values_have_exact_extremes<u32, i32, f32, u64, i64, f64>,
            no_add_is_lost_to_a_few_fresh_keys,
            every_path_counts_without_values,
            a_warp_fills_a_table_at_either_pace,
            a_full_table_flags_the_refused_rows,
            a_cap_on_the_scratch_memory_changes_no_result,
            streaks_of_equal_keys_need_no_partitioning,
            a_few_hot_keys_need_no_partitioning,
            both_sides_of_each_threshold_are_right,
        ],
    );
}

fn every_path_matches_the_reference<V: Sample + Value>(case: &Case) -> Result<()> {
    fn with_keys<K: Bits, V: Sample + Value>(case: &Case, path: BulkPath) -> Result<()> {
        let (mut rng, rows) = (case.rng(), case.size(900, 300_001));
        let (device, keys) = (forcing(case, path, rows)?, skewed::<K>(&mut rng, rows, rows / 6));
        let values = V::randoms(&mut rng, rows);
        let mut table = Aggregator::new(&device, Measures::ALL)?;
        table.add(&keys, &case.upload(&values)?)?;
        assert_same(&by_key(table.groups()?)?, &reference(&keys, &values), path);
        Ok(())
    }
    for (path, turn) in PATHS.into_iter().zip(case.seed..) {
        // On the simulator the seeds take turns with the two sizes of key.
        if case.size(turn % 2 == 0, true) {
            with_keys::<u32, V>(case, path)?;
        }
        if case.size(turn % 2 == 1, true) {
            with_keys::<u64, V>(case, path)?;
        }
    }
    // Some keys fitted a block's cache, and some did not.
    assert_ne!(case.device.counter("group.cached"), Some(0));
    assert_ne!(case.device.counter("group.missed"), Some(0));
    Ok(())
}

fn edge_values_have_exact_extremes<V: Sample + Value>(case: &Case) -> Result<()> {
    let pairs = V::EDGES.iter().flat_map(|&a| V::EDGES.iter().flat_map(move |&b| [a, b]));
    // Fewer rows would bypass the cache.
    let values: Vec<_> = pairs.cycle().take(256).collect();
    let keys: Vec<_> = (0..256u32).map(|row| row / 2).collect();
    let printed = |rows: Rows<u32, V>| Vec::from_iter(rows.into_iter().map(printed));
    for path in [BulkPath::Direct, BulkPath::Shared] {
        let found = by_key(group_by(&case.device.forcing(path), &keys, &values, Measures::STATS)?)?;
        assert_same(&printed(found), &printed(reference(&keys, &values)), path);
    }
    Ok(())
}

/// Values near 2^32 carry between the halves of a cached sum on nearly every add.
fn no_add_is_lost_to_a_few_fresh_keys(case: &Case) -> Result<()> {
    let (rows, few) = (case.size(1100, 1 << 21), [u64::nth(0), 0, u64::MAX]);
    for (path, distinct) in PATHS.into_iter().flat_map(|path| [(path, 1), (path, 3)]) {
        let keys = Vec::from_iter((0..rows).map(|row| few[row % distinct]));
        let (ones, large) = (vec![1u64; rows], vec![u32::MAX - 1; rows]);
        let measures = [Measures::SUM; 3];
        let groups = group_by(
            &forcing(case, path, rows)?,
            &keys,
            (&ones, &large, &vec![0.5f64; rows]),
            measures,
        )?;
        let (ones, large, halves) = groups.columns();
        let (ones, large, halves) =
            (super::read(ones.sum())?, super::read(large.sum())?, super::read(halves.sum())?);
        assert_eq!(sorted(groups.keys().to_vec()?), sorted(few[..distinct].to_vec()));
        for (row, key) in groups.keys().to_vec()?.into_iter().enumerate() {
            let count = keys.iter().filter(|&&other| other == key).count() as u64;
            let expected = (count, count * u64::from(u32::MAX - 1), count as f64 / 2.0);
            assert_eq!((ones[row], large[row], halves[row]), expected, "{path:?}");
        }
    }
    Ok(())
}

fn every_path_counts_without_values(case: &Case) -> Result<()> {
    fn with_keys<K: Bits>(case: &Case, path: BulkPath) -> Result<()> {
        let rows = case.size(600, 300_001);
        let keys = skewed::<K>(&mut case.rng(), rows, rows / 6);
        let expected = reference(&keys, &vec![0u32; rows]);
        let expected = Vec::from_iter(expected.into_iter().map(|(key, stats)| (key, stats.count)));
        let found = count_by(&forcing(case, path, rows)?, &keys)?.to_vec()?;
        assert_same(&sorted(found), &expected, path);
        Ok(())
    }
    PATHS
        .into_iter()
        .try_for_each(|path| with_keys::<u32>(case, path).and(with_keys::<u64>(case, path)))
}

/// A batch with a thread for each row loads whole lines, and a longer one four slots at a time.
fn a_warp_fills_a_table_at_either_pace(case: &Case) -> Result<()> {
    let (device, stream) = (case.device.forcing(BulkPath::Direct), Stream::new(&case.device)?);
    for repeats in [1, case.size(24, 240)] {
        let mut table = Aggregator::<u64, ()>::with_capacity(&device, case.size(50, 5000), ())?;
        let distinct = u64::sequence(0..table.slots());
        let (keys, before) =
            (case.upload(&distinct.repeat(repeats))?, device.counter("group.hasty"));
        table.add_async(&stream, keys.view(), (), None)?.wait()?;
        assert!(before.is_none() || (device.counter("group.hasty") > before) == (repeats == 1));

        // A lookup stops early unless the claim has left its hints.
        let (rows, numbers) = (table.groups()?.to_vec()?, table.numbers(&distinct)?.to_vec()?);
        let found = Vec::from_iter(numbers.iter().map(|&number| rows[number as usize]));
        assert_same(
            &found,
            &Vec::from_iter(distinct.iter().map(|&key| (key, repeats as u64))),
            repeats,
        );
    }
    Ok(())
}

fn a_full_table_flags_the_refused_rows(case: &Case) -> Result<()> {
    for path in PATHS {
        let (device, stream) = (forcing(case, path, 100_000)?, Stream::new(&case.device)?);
        let mut table = Aggregator::<u32, (i32, i32)>::with_capacity(
            &device,
            case.size(50, 5000),
            [Measures::STATS; 2],
        )?;
        let keys = u32::sequence(0..table.slots() + 7).repeat(3);
        let values = i32::randoms(&mut case.rng(), keys.len());
        let (on_device, mut flags) =
            ((case.upload(&keys)?, case.upload(&values)?), case.upload(&vec![7; keys.len()])?);
        let columns = (on_device.1.view(), on_device.1.view());
        let outcome =
            table.add_async(&stream, on_device.0.view(), columns, Some(flags.output()))?.wait();
        let Err(Error::TableFull { refused, .. }) = outcome else {
            bail!("the table was not full");
        };
        let kept =
            Vec::from_iter(flags.to_vec()?.into_iter().zip(0..).filter(|&(flag, _)| flag == 0));
        assert_eq!(
            (refused, kept.len(), table.len()?),
            (21, keys.len() - 21, table.slots()),
            "{path:?}"
        );
        let (keys, values): (Vec<_>, Vec<_>) =
            kept.iter().map(|&(_, row): &(_, usize)| (keys[row], values[row])).unzip();
        let groups = table.groups()?;
        for measured in [&groups.columns().0, &groups.columns().1] {
            assert_same(
                &super::rows_of(groups.keys(), measured)?,
                &reference(&keys, &values),
                path,
            );
        }

        table.clear()?;
        let (keys, values) = (on_device.0.view().slice(..9), on_device.1.view().slice(..9));
        table.add_async(&stream, keys, (values, values), Some(flags.output_slice(..9)))?.wait()?;
        assert_eq!(flags.to_vec()?[..9], [0; 9]);
    }
    Ok(())
}

fn a_cap_on_the_scratch_memory_changes_no_result(case: &Case) -> Result<()> {
    let (mut rng, rows) = (case.rng(), case.size(2100, 3_200_000));
    let (keys, values) = (skewed::<u32>(&mut rng, rows, rows / 10), u32::randoms(&mut rng, rows));
    let expected = reference(&keys, &values);
    let (keys, values) = (case.upload(&keys)?, case.upload(&values)?);
    let twice = Some(BulkPath::PartitionedTwice);
    for (path, cap) in [(None, usize::MAX), (None, rows), (twice, 6 * rows)] {
        let device = case.device.forcing(path);
        device.scratch().set_limit(cap);
        let mut table = Aggregator::with_capacity(&device, rows, Measures::STATS)?;
        table
            .add_async(
                &Stream::new(&device)?,
                keys.view().slice(..0),
                values.view().slice(..0),
                None,
            )?
            .wait()?;
        table.add(&keys, &values)?;
        assert_same(&by_key(table.groups()?)?, &expected, cap);
        // A byte for each row would hold too few of them to be worth sorting.
        let useful = if cap == rows { 0..=0 } else { 6 * rows..=cap.min(20 * rows) };
        assert!(useful.contains(&device.scratch().bytes()));
    }
    // A queued call does without.
    let device = case.device.forcing(None);
    let mut table = Aggregator::with_capacity(&device, rows, Measures::STATS)?;
    table.add_async(&Stream::new(&device)?, keys.view(), values.view(), None)?.wait()?;
    assert_eq!(device.scratch().bytes(), 0);
    assert_same(&by_key(table.groups()?)?, &expected, "the queued groups");
    Ok(())
}

fn streaks_of_equal_keys_need_no_partitioning(case: &Case) -> Result<()> {
    let (device, rows) = (case.device.forcing(None), case.size(4200, 7_000_000));
    let values = u32::randoms(&mut case.rng(), rows);
    for streak in [1, 30] {
        let keys = Vec::from_iter((0..rows).map(|row| u32::nth(row / streak % (rows / 40))));
        let groups =
            group_by(&device, &case.upload(&keys)?, &case.upload(&values)?, Measures::STATS)?;
        assert_same(&by_key(groups)?, &reference(&keys, &values), streak);
        assert!(device.counter("group.streaks").is_none_or(|count| (count > 0) == (streak > 1)));
    }
    Ok(())
}

fn a_few_hot_keys_need_no_partitioning(case: &Case) -> Result<()> {
    let (device, mut rng, rows) =
        (case.device.forcing(None), case.rng(), case.size(4200, 7_000_000));
    let values = u32::randoms(&mut rng, rows);
    for hot_percent in [30, 90] {
        let key = |row: usize| match rng.u32(..100) < hot_percent {
            true => u32::nth(rng.usize(..5)),
            false => u32::nth(row % (rows / 8)),
        };
        let keys = Vec::from_iter((0..rows).map(key));
        let groups =
            group_by(&device, &case.upload(&keys)?, &case.upload(&values)?, Measures::STATS)?;
        assert_same(&by_key(groups)?, &reference(&keys, &values), hot_percent);
        assert!(
            device.counter("group.skewed").is_none_or(|count| (count > 0) == (hot_percent > 50))
        );
    }
    Ok(())
}

/// A queued call plans for half its table's slots, and a waiting one for its estimate.
fn both_sides_of_each_threshold_are_right(case: &Case) -> Result<()> {
    let (device, stream) = (case.device.forcing(None), Stream::new(&case.device)?);
    let (new, most) = (
        |groups| Aggregator::<u64, u64>::with_capacity(&device, groups, Measures::STATS),
        case.size(2300, 6 << 20),
    );
    let planner = new(0)?;
    // The rows change, with few groups and with many, and then the groups do.
    let lines: [&dyn Fn(usize) -> (usize, usize); 3] =
        [&|n| (n, 1), &|n| (n, n.div_ceil(4)), &|n| (most, n)];
    let (mut seen, mut points) = (Vec::new(), Vec::new());
    for line in lines {
        let path = |n| planner.path_for(line(n).0, line(n).1);
        let steps = std::iter::successors(Some(1), |&n| (n < most).then(|| most.min(2 * n)));
        for ends in Vec::from_iter(steps).windows(2).filter(|ends| path(ends[0]) != path(ends[1])) {
            let (mut below, mut above) = (ends[0], ends[1]);
            while above - below > 1 {
                let middle = below.midpoint(above);
                *(if path(middle) == path(below) { &mut below } else { &mut above }) = middle;
            }
            seen.extend([path(below), path(above)]);
            points.extend([line(below), line(above)]);
        }
    }
    assert!(PATHS.iter().all(|path| seen.contains(path)), "the paths are {seen:?}");

    device.scratch().reserve(40 * most)?;
    for (rows, groups) in points {
        let keys = case.upload(&Vec::from_iter((0..rows).map(|row| u64::nth(row % groups))))?;
        let values = case.upload(&Vec::from_iter(0..rows as u64))?;
        let mut table = new(groups)?;
        table.add_async(&stream, keys.view(), values.view(), None)?.wait()?;
        let found = table.groups()?.to_vec()?;
        assert_eq!(found.len(), groups);
        for (key, stats) in found {
            let mine = (stats.min..rows as u64).step_by(groups);
            let expected = (u64::nth(stats.min as usize), mine.clone().count() as u64, mine.sum());
            assert_eq!(
                (key, stats.count, stats.sum),
                expected,
                "of {rows} rows in {groups} groups"
            );
        }
    }
    Ok(())
}
