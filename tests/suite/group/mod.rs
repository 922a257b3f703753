//! The aggregator and `group_by`.

mod partition;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use interwarp::{Aggregator, Error, Grid, Groups, Stats, Stream, group_by};
use interwarp_test_kernels::history::Clock;
use interwarp_test_kernels::tables::{Op, Outcome, Step, aggregate};

use crate::freeze::{self, FIRST_VICTIM};
use crate::harness::{Case, Suite};
use crate::map::{Bits, step};
use crate::numbers::{Sample, printed, stats_of};
use crate::support::{assert_error, assert_same, exactly};

pub fn register(suite: &mut Suite) {
    partition::register(suite);
    suite.everywhere(
        2,
        tests![
            group_by_matches_the_reference<u32, i32, f32, u64, i64, f64>,
            edge_values_have_exact_extremes<u32, i32, f32, u64, i64, f64>,
            partial_records_merge_as_their_values_would<i32, f64>,
            nan_spoils_only_the_sums_of_its_group,
            group_by_grows_with_the_groups,
            empty_input_has_no_groups,
            a_full_table_lists_the_refused_rows,
            queued_calls_fill_the_callers_buffers,
        ],
    );
    suite.everywhere(20, tests![no_add_is_lost_to_a_fresh_key]);
    suite.simulator(4, tests![a_frozen_add_stops_nobody]);
}

type Rows<K, V> = Vec<(K, Stats<V>)>;

pub fn reference<K: Bits, V: Sample>(keys: &[K], values: &[V]) -> Rows<K, V> {
    let mut groups = BTreeMap::<K, Vec<V>>::new();
    for (&key, &value) in keys.iter().zip(values) {
        groups.entry(key).or_default().push(value);
    }
    groups.into_iter().filter_map(|(key, values)| Some((key, stats_of(&values)?))).collect()
}

pub fn by_key<K: Bits, V: Sample>(groups: Groups<K, V>) -> Rows<K, V> {
    let mut rows: Vec<_> = groups.iter().collect();
    rows.sort_unstable_by_key(|&(key, _)| key);
    rows
}

fn group_by_matches_the_reference<V: Sample>(case: &Case) -> Result<()> {
    fn with_keys<K: Bits, V: Sample>(case: &Case) -> Result<()> {
        let (mut rng, rows) = (case.rng(), case.size(900, 300_001));
        let distinct = [K::EXTREMES.to_vec(), K::sequence(0..rows / 30)].concat();
        // The first keys are hot, and the last ones rare.
        let skewed = |_| distinct[(rng.f64().powi(3) * distinct.len() as f64) as usize];
        let keys: Vec<_> = (0..rows).map(skewed).collect();
        let values = V::randoms(&mut rng, rows);
        let groups = group_by(&case.device, &keys, &case.upload(&values)?)?;
        assert_same(&by_key(groups), &reference(&keys, &values), "the groups");
        Ok(())
    }
    with_keys::<u32, V>(case)?;
    with_keys::<u64, V>(case)
}

fn edge_values_have_exact_extremes<V: Sample>(case: &Case) -> Result<()> {
    let pairs = V::EDGES.iter().flat_map(|&a| V::EDGES.iter().flat_map(move |&b| [a, b]));
    let values: Vec<_> = pairs.collect();
    let keys: Vec<_> = (0..values.len() as u32).map(|row| row / 2).collect();
    let printed = |rows: Rows<u32, V>| Vec::from_iter(rows.into_iter().map(printed));
    let found = by_key(group_by(&case.device, &keys, &values)?);
    assert_same(&printed(found), &printed(reference(&keys, &values)), "the groups");
    Ok(())
}

fn nan_spoils_only_the_sums_of_its_group(case: &Case) -> Result<()> {
    let values = [2.0, f32::NAN, -3.0, 0.0, -0.0];
    let rows = by_key(group_by(&case.device, &[1u32, 1, 1, 2, 2], &values)?);
    let spoilt = Stats { count: 3, sum: f64::NAN, sum_sq: f64::NAN, min: -3f32, max: 2.0 };
    let zeros = Stats { count: 2, sum: 0.0, sum_sq: 0.0, min: -0f32, max: 0.0 };
    assert_eq!(printed(rows), printed([(1, spoilt), (2, zeros)]));
    Ok(())
}

fn partial_records_merge_as_their_values_would<V: Sample>(case: &Case) -> Result<()> {
    let (mut rng, records) = (case.rng(), case.size(200, 50_000));
    let values = V::randoms(&mut rng, 3 * records);
    let mut keys: Vec<_> = (0..records).map(|_| rng.u64(..20)).collect();
    let row_keys: Vec<_> = keys.iter().flat_map(|&key| [key; 3]).collect();
    let merged = |three: &[V]| three.iter().map(|&value| Stats::of(value)).reduce(Stats::merged);
    let mut partials: Vec<_> = values.chunks(3).filter_map(merged).collect();
    // A record of no values changes no group, and starts none.
    keys.extend([keys[0], 99]);
    partials.extend([Stats { count: 0, ..Stats::of(V::EDGES[6]) }; 2]);

    let mut table = Aggregator::with_capacity(&case.device, 21)?;
    table.add(&row_keys[..30], &values[..30])?;
    table.merge(&keys[10..], &partials[10..])?;
    assert_same(&by_key(table.groups()?), &reference(&row_keys, &values), "the groups");
    Ok(())
}

fn group_by_grows_with_the_groups(case: &Case) -> Result<()> {
    // The first table has room for 2^9 groups on the simulator, and 2^21 on a GPU.
    let counts = case.size(vec![1, 255, 256, 257, 511, 512, 513, 1025, 2100], vec![(1 << 21) + 1]);
    for count in counts {
        let repeated = count / 4 + 1;
        let values: Vec<_> = (0..count as u32).chain(0..repeated as u32).collect();
        let keys: Vec<_> = values.iter().map(|&value| u64::nth(value as usize)).collect();
        let mut seen = vec![0; count];
        for (key, stats) in group_by(&case.device, &keys, &values)?.iter() {
            let group = stats.min as usize;
            let rows = &[stats.min; 2][..if group < repeated { 2 } else { 1 }];
            assert_eq!((key, Some(stats)), (u64::nth(group), stats_of(rows)), "of {count} groups");
            seen[group] += 1;
        }
        assert_same(&seen, &vec![1; count], "how often each group came");
    }
    Ok(())
}

fn empty_input_has_no_groups(case: &Case) -> Result<()> {
    assert_eq!(by_key(group_by::<u32, u32>(&case.device, &[], &[])?), []);
    let mut table = Aggregator::<u32, u32>::with_capacity(&case.device, 0)?;
    table.add(&[], &[])?;
    table.merge(&[], &[])?;
    assert!(table.is_empty()?);
    table.add(&[1], &[9])?;
    table.clear()?;
    assert_eq!(by_key(table.groups()?), []);
    table.add(&[1], &[2])?;
    assert_eq!(by_key(table.groups()?), reference(&[1], &[2]));
    Ok(())
}

fn a_full_table_lists_the_refused_rows(case: &Case) -> Result<()> {
    let mut table = Aggregator::with_slots(&case.device, case.size(100, 10_000))?;
    let keys = u32::sequence(0..table.slots() + 7).repeat(3);
    let values = i32::randoms(&mut case.rng(), keys.len());
    let Err(Error::TableFull { refused, rows, .. }) = table.add(&keys, &values) else {
        bail!("the table was not full");
    };
    assert_eq!((refused, rows.len(), table.len()?), (21, 21, table.slots()));
    let kept = (0..keys.len()).filter(|row| !rows.contains(row));
    let (keys, values): (Vec<_>, Vec<_>) = kept.map(|row| (keys[row], values[row])).unzip();
    assert_same(&by_key(table.groups()?), &reference(&keys, &values), "the groups");
    Ok(())
}

fn queued_calls_fill_the_callers_buffers(case: &Case) -> Result<()> {
    let stream = Stream::new(&case.device)?;
    let (keys, values) = (case.upload(&[5u32, 6, 5])?, case.upload(&[1, -2, 3])?);
    let partials = case.upload(&[7, 8, 9].map(Stats::of))?;
    let (mut flags, mut out_keys) = (case.upload(&[7; 3])?, case.zeroed(3)?);
    let mut out_stats = case.zeroed::<Stats<i32>>(3)?;
    let mut table = Aggregator::with_capacity(&case.device, 4)?;

    let add = table.add_async(&stream, keys.view(), values.view(), Some(flags.output()))?;
    let merge = table.merge_async(&stream, keys.view(), partials.view(), None)?;
    assert_eq!(table.groups_async(&stream, out_keys.output(), out_stats.output())?.wait()?, 2);
    add.wait().and(merge.wait())?;
    assert_eq!(flags.to_vec()?, [0; 3]);
    let mut rows: Vec<_> =
        out_keys.to_vec()?.into_iter().zip(out_stats.to_vec()?).take(2).collect();
    rows.sort_by_key(|&(key, _)| key);
    assert_eq!(rows, reference(&[5, 6, 5, 5, 6, 5], &[1, -2, 3, 7, 8, 9]));

    let cramped =
        table.groups_async(&stream, out_keys.output_slice(..1), out_stats.output_slice(..1));
    assert_error!(cramped?.wait(), Error::LengthMismatch { expected: 2, found: 1, .. });
    Ok(())
}

/// Runs `steps` on a fresh table. A thread gets only keys that it has added, or that nobody adds.
fn audit(case: &Case, grid: Grid, steps: &[Step<u64, u64>]) -> Result<()> {
    let adds = steps.iter().filter(|step| step.op == Op::Insert);
    let (keys, values): (Vec<_>, Vec<_>) = adds.map(|step| (step.key, step.value)).unzip();
    let expected = reference(&keys, &values);

    let mut table = Aggregator::with_slots(&case.device, expected.len())?;
    let (mut steps, mut no_clock) = (case.upload(steps)?, case.zeroed(0)?);
    let args = (table.view(), steps.output(), Clock(no_clock.atomic_view()));
    case.device.launch_with(exactly(grid), aggregate, args)?;
    assert_same(&by_key(table.groups()?), &expected, "the groups");
    for step in steps.to_vec()? {
        let total = expected.iter().find(|(key, _)| *key == step.key).map(|(_, stats)| stats.count);
        let is_right = match (step.op, total) {
            (Op::Insert, _) => step.outcome == Outcome::Added,
            (Op::Get, None) => step.outcome == Outcome::Absent,
            (Op::Get, Some(n)) => step.outcome == Outcome::Present && (1..=n).contains(&step.value),
            _ => true,
        };
        assert!(is_right, "{step:?}");
    }
    Ok(())
}

fn no_add_is_lost_to_a_fresh_key(case: &Case) -> Result<()> {
    let grid = case.full_grid(aggregate)?;
    let keys = [u64::nth(0), u64::nth(1), 0, u64::MAX];
    let round = |op| (0..grid.threads()).map(move |thread| step(op, keys[thread % 4], 1));
    let absent = [step(Op::Get, 12345, 0)];
    audit(case, grid, &Vec::from_iter(round(Op::Insert).chain(round(Op::Get)).chain(absent)))
}

/// The others add to the victim's key, and to enough more to fill the table.
fn a_frozen_add_stops_nobody(case: &Case) -> Result<()> {
    let (mut rng, victim) = (case.rng(), FIRST_VICTIM as usize);
    let threads = victim + 3;
    let plan = |index: usize| {
        let (round, thread) = (index / threads, index % threads);
        let is_other = round >= 2 && (thread == 0 || thread > victim);
        let op = if index == victim || is_other { Op::Insert } else { Op::Rest };
        let key = if round <= 2 { 0 } else { 3 * (round - 3) + 1 + thread.saturating_sub(victim) };
        step(op, u64::nth(key), rng.u64(..))
    };
    let steps: Vec<_> = (0..8 * threads).map(plan).collect();
    freeze::sweep(case, FIRST_VICTIM..FIRST_VICTIM + 1, 1, |case| {
        audit(case, case.grid(aggregate, 1, threads as u32)?, &steps)
    })
}
