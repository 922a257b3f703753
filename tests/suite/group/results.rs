//! The measures, the columns that hold them, and the groups' numbers.

use anyhow::Result;
use interwarp::__private::{BulkPath, Forcing};
use interwarp::{Aggregator, Error, Measures, Stats, Stream, Value, group_by, group_by_numbered};

use super::{by_key, read, reference, rows_of, skewed};
use crate::harness::{Case, Suite};
use crate::map::Bits;
use crate::numbers::{Sample, printed};
use crate::support::{assert_error, assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            any_set_of_measures_gives_the_same_figures<i32, f32, u64>,
            partial_records_merge_as_their_values_would<i32, f64>,
            one_tables_results_merge_into_another,
            columns_of_several_types_are_aligned,
            nan_spoils_only_the_sums_of_its_group,
            means_and_variances_survive_wrapped_sums,
            numbers_are_dense_and_stay,
            each_row_gets_the_number_of_its_group,
            a_new_seed_keeps_the_groups_and_their_numbers,
            queued_calls_fill_the_callers_buffers,
            empty_input_has_no_groups,
        ],
    );
}

const EACH: [Measures; 7] = [
    Measures::COUNT,
    Measures::SUM,
    Measures::SUM_SQ,
    Measures::MIN,
    Measures::MAX,
    Measures::MEAN,
    Measures::VARIANCE,
];

fn any_set_of_measures_gives_the_same_figures<V: Sample + Value>(case: &Case) -> Result<()> {
    let (mut rng, rows) = (case.rng(), case.size(300, 100_000));
    let keys = skewed::<u32>(&mut rng, rows, 20);
    let values = Vec::from_iter((0..rows).map(|_| V::small(rng.u8(..))));
    let device = case.device.forcing(BulkPath::Shared);
    // Each measure of each group, in the order of the keys.
    let figures = |measures| -> Result<[Option<Vec<String>>; 7]> {
        let groups = group_by(&device, &keys, &values, measures)?;
        let (keys, it) = (groups.keys().to_vec()?, groups.columns());
        macro_rules! each {
            ($($measure:ident)*) => {[$(read(it.$measure()).ok().map(|column| {
                sorted(keys.iter().zip(column).map(printed))
            })),*]};
        }
        Ok(each!(count sum sum_sq min max mean variance))
    };
    let all = figures(Measures::ALL)?;
    let random = |_| EACH.into_iter().filter(|_| rng.bool()).fold(Measures::NONE, |a, b| a | b);
    for measures in (0..3).map(random).chain(EACH).chain([Measures::NONE]) {
        let expected =
            EACH.iter().zip(&all).map(|(&one, all)| all.clone().filter(|_| measures.contains(one)));
        assert_same(&figures(measures)?, &Vec::from_iter(expected), measures);
    }
    assert!(all.iter().all(Option::is_some));
    Ok(())
}

fn partial_records_merge_as_their_values_would<V: Sample + Value>(case: &Case) -> Result<()> {
    let (mut rng, records) = (case.rng(), case.size(200, 50_000));
    let values = V::randoms(&mut rng, 3 * records);
    let mut keys: Vec<_> = (0..records).map(|_| rng.u64(..20)).collect();
    let row_keys: Vec<_> = keys.iter().flat_map(|&key| [key; 3]).collect();
    let merged = |three: &[V]| three.iter().map(|&value| Stats::of(value)).reduce(Stats::merged);
    let mut partials: Vec<_> = values.chunks(3).filter_map(merged).collect();
    // A record of no values changes no group, and starts none.
    keys.extend([keys[0], 99]);
    partials.extend([Stats { count: 0, ..Stats::of(V::EDGES[6]) }; 2]);

    let mut table = Aggregator::<u64, V>::new(&case.device, Measures::STATS)?;
    table.add(&row_keys[..30], &values[..30])?;
    table.merge(&keys[10..], &partials[10..])?;
    assert_same(&by_key(table.groups()?)?, &reference(&row_keys, &values), "the groups");
    Ok(())
}

fn one_tables_results_merge_into_another(case: &Case) -> Result<()> {
    for measures in [Measures::SUM, Measures::MEAN] {
        let groups = group_by(&case.device, &[4u32, 4], &[1u32, 2], measures)?;
        let (keys, partials): (Vec<_>, Vec<_>) = groups.to_vec()?.into_iter().unzip();
        let mut table = Aggregator::<u32, u32>::new(&case.device, measures)?;
        table.merge(&keys, &partials)?;
        table.add(&[4], &[6])?;
        let groups = table.groups()?;
        assert_eq!(read(groups.columns().sum())?, [9]);
        assert_eq!(
            read(groups.columns().mean()).ok(),
            (measures == Measures::MEAN).then(|| vec![3.0])
        );
    }
    Ok(())
}

fn columns_of_several_types_are_aligned(case: &Case) -> Result<()> {
    // On the simulator, that is more than one upload.
    let (mut rng, rows) = (case.rng(), case.size(4200, 200_000));
    let keys = skewed::<u64>(&mut rng, rows, rows / 100);
    let (floats, longs) = (f32::randoms(&mut rng, rows), i64::randoms(&mut rng, rows));
    let groups =
        group_by(&case.device, &keys, (&floats, &case.upload(&longs)?), [Measures::STATS; 2])?;
    assert_same(
        &rows_of(groups.keys(), &groups.columns().0)?,
        &reference(&keys, &floats),
        "the floats",
    );
    assert_same(
        &rows_of(groups.keys(), &groups.columns().1)?,
        &reference(&keys, &longs),
        "the integers",
    );
    Ok(())
}

fn nan_spoils_only_the_sums_of_its_group(case: &Case) -> Result<()> {
    let values = [2.0, f32::NAN, -3.0, 0.0, -0.0, -0.0];
    let groups = group_by(&case.device, &[1u32, 1, 1, 2, 2, 3], &values, Measures::ALL)?;
    let (means, variances) = (read(groups.columns().mean())?, read(groups.columns().variance())?);
    let derived = groups.keys().to_vec()?.into_iter().zip(means.into_iter().zip(variances));
    assert_eq!(
        sorted(derived.map(printed)),
        ["(1, (NaN, NaN))", "(2, (0.0, 0.0))", "(3, (0.0, NaN))"]
    );
    let spoilt = Stats { count: 3, sum: f64::NAN, sum_sq: f64::NAN, min: -3f32, max: 2.0 };
    let zeros = Stats { count: 2, sum: 0.0, sum_sq: 0.0, min: -0f32, max: 0.0 };
    let negative = Stats { count: 1, max: -0.0, ..zeros };
    assert_eq!(printed(by_key(groups)?), printed([(1, spoilt), (2, zeros), (3, negative)]));
    Ok(())
}

fn means_and_variances_survive_wrapped_sums(case: &Case) -> Result<()> {
    /// The values are `first`, and then steps of `step`.
    fn check<V: Value>(case: &Case, first: i128, step: i128, convert: fn(i128) -> V) -> Result<()> {
        let rows = if step == 0 { 2000 } else { 300 };
        let values = Vec::from_iter((0..rows).map(|row| convert(first + row * step)));
        let mean = (2 * first + (rows - 1) * step) as f64 / 2.0;
        let variance = (step as f64).powi(2) * (rows * (rows + 1)) as f64 / 12.0;
        for path in [BulkPath::Direct, BulkPath::Shared] {
            let measures = Measures::MEAN | Measures::VARIANCE;
            let groups =
                group_by(&case.device.forcing(path), &vec![0u32; values.len()], &values, measures)?;
            let found = [read(groups.columns().mean())?[0], read(groups.columns().variance())?[0]];
            let is_near = |found: f64, true_value: f64| {
                (found - true_value).abs() <= 1e-11 * true_value.abs()
            };
            assert!(
                is_near(found[0], mean) && is_near(found[1], variance),
                "{found:?} from {first} by {step}"
            );
        }
        Ok(())
    }
    for (first, step) in [(1, 1), (5, 0), (u32::MAX as i128, -1), (0, 14_000_000)] {
        check(case, first, step, |value| value as u32)?;
        check(case, first + i128::from(i32::MIN), step, |value| value as i32)?;
    }
    // Nanoseconds since 1970, the ends of the range, and all of it.
    for (first, step) in [
        (1_800_000_000_000_000_000, 0),
        (1_800_000_000_000_000_000, 1000),
        (u64::MAX as i128, -3),
        (0, 1 << 55),
    ] {
        check(case, first, step, |value| value as u64)?;
        check(case, first + i128::from(i64::MIN), step, |value| value as i64)?;
    }
    // An hour of them has squared deviations past 2^64.
    check(case, 1_700_000_000_000_000_000, 12_000_000_000, |value| value as i64)?;
    check(case, -100, 3, |value| value as f32)?;
    check(case, 1000, -7, |value| value as f64)
}

fn numbers_are_dense_and_stay(case: &Case) -> Result<()> {
    let (mut rng, rows) = (case.rng(), case.size(300, 300_000));
    let mut table = Aggregator::<u32, u32>::new(&case.device, Measures::NONE)?;
    let mut batches = Vec::new();
    for distinct in [3, rows / 10, rows] {
        let keys = skewed::<u32>(&mut rng, rows, distinct);
        table.add(&keys, &keys)?;
        batches.push((table.numbers(&keys)?.to_vec()?, keys));
    }
    let distinct = table.groups()?.keys().to_vec()?;
    for (numbers, keys) in &batches {
        assert_same(
            &Vec::from_iter(numbers.iter().map(|&n| distinct[n as usize])),
            keys,
            "the keys",
        );
    }
    assert_same(
        &table.numbers(&distinct)?.to_vec()?,
        &Vec::from_iter(0..distinct.len() as u32),
        "the numbers",
    );

    table.clear()?;
    table.add(&[8], &[0])?;
    assert_eq!(table.numbers(&[distinct[0], 8])?.to_vec()?, [u32::MAX, 0]);
    Ok(())
}

fn each_row_gets_the_number_of_its_group(case: &Case) -> Result<()> {
    // On the simulator, that is more than one upload.
    let keys = skewed::<u64>(&mut case.rng(), case.size(4200, 200_000), 40);
    let (groups, numbers) = group_by_numbered(&case.device, &keys, (), ())?;
    let distinct = groups.keys().to_vec()?;
    let found = Vec::from_iter(numbers.to_vec()?.iter().map(|&number| distinct[number as usize]));
    assert_same(&found, &keys, "the keys");
    Ok(())
}

fn a_new_seed_keeps_the_groups_and_their_numbers(case: &Case) -> Result<()> {
    let keys = u32::sequence(0..case.size(100, 100_000));
    let mut table =
        Aggregator::<u32, u32>::with_capacity(&case.device, keys.len(), Measures::STATS)?;
    // New groups are numbered much in the order of their slots, which shows the hash.
    let mut orders = Vec::new();
    for seed in [1, 2] {
        table.clear()?;
        table.set_seed(seed)?;
        table.add(&keys, &keys)?;
        orders.push(table.numbers(&keys)?.to_vec()?);
    }
    let moved = orders[0].iter().zip(&orders[1]).filter(|(one, two)| one.abs_diff(**two) > 16);
    assert!(moved.count() > keys.len() / 2);

    let slots = table.slots();
    table.set_seed(3)?;
    assert_eq!((table.seed(), table.slots()), (3, slots));
    assert!((keys.len()..slots).contains(&table.capacity()));
    table.add(&keys, &keys)?;
    assert_same(&table.numbers(&keys)?.to_vec()?, &orders[1], "the numbers");
    let twice = keys.repeat(2);
    assert_same(&by_key(table.groups()?)?, &reference(&twice, &twice), "the groups");
    Ok(())
}

fn queued_calls_fill_the_callers_buffers(case: &Case) -> Result<()> {
    let stream = Stream::new(&case.device)?;
    let (keys, values) = (case.upload(&[5u32, 6, 5])?, case.upload(&[1, -2, 3])?);
    let partials = case.upload(&[7, 8, 9].map(Stats::of))?;
    let (mut flags, mut numbers) = (case.upload(&[7; 3])?, case.zeroed(3)?);
    let mut table = Aggregator::<u32, i32>::with_capacity(&case.device, 4, Measures::STATS)?;
    let mut groups = table.blank_groups(3)?;

    let add = table.add_async(&stream, keys.view(), values.view(), Some(flags.output()))?;
    let merge = table.merge_async(&stream, keys.view(), partials.view(), None)?;
    let lookup = table.numbers_async(&stream, keys.view(), numbers.output())?;
    assert_eq!(table.groups_async(&stream, &mut groups)?.wait()?, 2);
    add.wait().and(merge.wait()).and(lookup.wait())?;
    assert_eq!(flags.to_vec()?, [0; 3]);
    let (rows, numbers) = (groups.to_vec()?, numbers.to_vec()?);
    let expected = reference(&[5, 6, 5, 5, 6, 5], &[1, -2, 3, 7, 8, 9]);
    assert_eq!([rows[numbers[0] as usize], rows[numbers[1] as usize]], expected[..]);
    assert_eq!(rows[2], (0, bytemuck::Zeroable::zeroed()));

    let cramped = table.groups_async(&stream, &mut table.blank_groups(1)?);
    assert_error!(cramped?.wait(), Error::LengthMismatch { expected: 2, found: 1, .. });
    Ok(())
}

fn empty_input_has_no_groups(case: &Case) -> Result<()> {
    assert!(group_by::<u32, u32>(&case.device, &[], &[], Measures::ALL)?.is_empty());
    let mut table = Aggregator::<u32, u32>::new(&case.device, Measures::STATS)?;
    table.add(&[], &[])?;
    table.merge(&[], &[])?;
    assert!(table.is_empty()? && table.numbers(&[])?.is_empty());
    table.add(&[u32::nth(1)], &[9])?;
    table.clear()?;
    assert_eq!(by_key(table.groups()?)?, []);
    table.add(&[1], &[2])?;
    assert_eq!(by_key(table.groups()?)?, reference(&[1], &[2]));
    Ok(())
}
