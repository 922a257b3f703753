//! The ways in which `group_by_columns` adds rows up: directly, through shared memory, and after
//! sorting them once or twice. Each takes the rows whole, and in pieces.

use anyhow::Result;
use interwarp::__private::{BulkPath, Forcing};
use interwarp::{
    Aggregation, Buffer, ColumnRef, Device, Measures, RowOf, group_by, group_by_columns,
};

use super::aggregate::{check, rows_by_key, with_rows};
use crate::group::variance::figures;
use crate::harness::{Case, Suite};
use crate::support::assert_same;

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            every_way_gives_every_statistic,
            every_way_gives_the_same_reproducible_sums,
            means_and_variances_keep_their_digits,
            a_variance_that_overflows_is_never_finite,
            null_results_hold_zeros,
        ],
    );
    suite.gpu(tests![more_bins_than_a_block_can_count]);
}

const PATHS: [BulkPath; 4] =
    [BulkPath::Direct, BulkPath::Shared, BulkPath::Partitioned, BulkPath::PartitionedTwice];

/// A device that takes this `path`, and whose pieces may be the shortest.
fn device(case: &Case, path: BulkPath, has_pieces: bool) -> Device {
    let device = case.device.forcing(path);
    device.scratch().set_limit(if has_pieces { 0 } else { usize::MAX });
    device
}

/// One key has a third of the rows, and new ones appear throughout.
fn all_statistics(case: &Case, device: &Device, rows: usize) -> Result<()> {
    let mut rng = case.rng();
    let keys = Vec::from_iter((0..rows).map(|row| rng.usize(..=row / 2) * rng.usize(..3).min(1)));
    let shorts = Vec::from_iter((0..rows).map(|_| rng.i16(-900..900)));
    let floats = Vec::from_iter((0..rows).map(|_| f64::from(rng.i8(..))));
    let bitmap = Vec::from_iter((0..rows / 8 + 2).map(|_| rng.u8(..) | rng.u8(..)));
    let is_valid = |row: usize| bitmap[(row + 3) / 8] >> ((row + 3) % 8) & 1 != 0;
    let columns = [ColumnRef::new(&shorts), ColumnRef::new(&floats).with_validity(&bitmap, 3)?];
    let requests = columns.map(|it| with_rows(Aggregation::new(it, Measures::ALL)).reproducible());
    let (groups, model) = (group_by_columns(device, &keys, requests)?, rows_by_key(&keys));
    let expected = [
        Vec::from_iter(shorts.iter().map(|&it| Some(it.into()))),
        Vec::from_iter((0..rows).map(|row| is_valid(row).then_some(floats[row]))),
    ];
    let mut pairs = groups.columns().iter().zip(expected);
    pairs.try_for_each(|(found, values)| check(found, &model, &values, Measures::ALL, true))
}

fn every_way_gives_every_statistic(case: &Case) -> Result<()> {
    let rows = case.size(640, 150_000);
    for (path, has_pieces) in PATHS.into_iter().zip([true, false, true, false]) {
        all_statistics(case, &device(case, path, has_pieces), rows)?;
    }
    Ok(())
}

/// Two passes are forced with two ids in each bin, so there are over 60,000.
fn more_bins_than_a_block_can_count(case: &Case) -> Result<()> {
    let keys = Vec::from_iter((0..400_000u32).map(|row| row * 7919 % 130_001));
    let (device, model) = (device(case, BulkPath::PartitionedTwice, false), rows_by_key(&keys));
    let groups = group_by_columns(&device, &keys, [Aggregation::new(&keys, Measures::MEAN)])?;
    let values = Vec::from_iter(keys.iter().map(|&key| Some(key.into())));
    check(&groups.columns()[0], &model, &values, Measures::MEAN, false)
}

fn null_results_hold_zeros(case: &Case) -> Result<()> {
    let columns = [ColumnRef::new(&[None::<f64>]), ColumnRef::new(&[None::<i32>])];
    let requests = columns.map(|it| with_rows(Aggregation::new(it, Measures::ALL)).reproducible());
    for it in group_by_columns(&case.device, &[7], requests)?.columns() {
        let row = it.row(RowOf::Max);
        for column in [it.sum(), it.sum_sq(), it.min(), it.max(), it.mean(), it.variance(), row] {
            let bytes = Buffer::from_view(&case.device, column.unwrap().data())?.to_vec()?;
            assert_eq!(bytes.iter().max(), Some(&0));
        }
    }
    Ok(())
}

/// In the first order the values grow, so that later pieces raise the groups' levels by one, two or many.
fn every_way_gives_the_same_reproducible_sums(case: &Case) -> Result<()> {
    let (mut rng, len) = (case.rng(), case.size(600, 400_000));
    let mut rows = Vec::from_iter((0..len).map(|row| {
        let power = row * 30 * (row % 10) / len - 150;
        ((row % 10) as u8, (rng.f64() - 0.5) * 2f64.powi(power - rng.i32(0..40)))
    }));
    let sums = |rows: &[(u8, f64)], path, has_pieces| -> Result<Vec<u64>> {
        let (keys, values): (Vec<u8>, Vec<f64>) = rows.iter().copied().unzip();
        let request = Aggregation::new(&values, Measures::SUM).reproducible();
        let groups = group_by_columns(&device(case, path, has_pieces), &keys, [request])?;
        let sums = groups.columns()[0].sum().unwrap().to_vec::<f64>()?;
        Ok(sums.into_iter().map(f64::to_bits).collect())
    };
    let first = sums(&rows, BulkPath::Direct, true)?;
    for (key, &sum) in first.iter().enumerate() {
        let values = || rows.iter().skip(key).step_by(10).map(|row| row.1);
        let error = f64::from_bits(sum) - values().sum::<f64>();
        assert!(error.abs() <= 1e-13 * values().map(f64::abs).sum::<f64>(), "key {key}: {error}");
    }
    assert_same(&sums(&rows, BulkPath::Partitioned, true)?, &first, "growing");
    // The first ten rows keep the groups in their order.
    rng.shuffle(&mut rows[10..]);
    assert_same(&sums(&rows, BulkPath::Shared, false)?, &first, "shuffled");
    Ok(())
}

/// Each group's values are a huge base plus small steps, and their sums wrap or round.
fn means_and_variances_keep_their_digits(case: &Case) -> Result<()> {
    let (mut rng, rows) = (case.rng(), case.size(560, 2_000_000));
    let step = |row: usize| match row % 4 {
        0 => 0,
        // All are equal but the first, or but the last.
        1 => 4000 * i64::from(row == 1),
        2 => -i64::from(row == rows - 2),
        _ => row as i64 / 4 + rng.i64(..).rem_euclid(9),
    };
    let (keys, steps) =
        (Vec::from_iter((0..rows).map(|row| row as u8 % 4)), Vec::from_iter((0..rows).map(step)));
    let (top, bottom, time) = (u64::MAX - (1 << 30), i64::MIN + 7, 1.7e18 + 256.0);
    let unsigned = Vec::from_iter(steps.iter().map(|&step| top.wrapping_add_signed(step)));
    let signed = Vec::from_iter(steps.iter().map(|step| bottom + step));
    let floats = Vec::from_iter(steps.iter().map(|&step| time + 256.0 * step as f64));
    let columns = [
        (ColumnRef::new(&unsigned), top as f64, 1.0),
        (ColumnRef::new(&signed), bottom as f64, 1.0),
        (ColumnRef::new(&floats), time, 256.0),
    ];
    for (path, has_pieces) in [(BulkPath::Direct, true), (BulkPath::Shared, false)] {
        let requests = columns.iter().map(|it| Aggregation::new(it.0.clone(), Measures::VARIANCE));
        let groups = group_by_columns(&device(case, path, has_pieces), &keys, requests)?;
        for (results, (_, base, unit)) in groups.columns().iter().zip(&columns) {
            let means = results.mean().unwrap().to_vec::<f64>()?;
            for (key, variance) in
                results.variance().unwrap().to_vec::<f64>()?.into_iter().enumerate()
            {
                let [count, sum, squares] = [0, 1, 2].map(|power| {
                    steps
                        .iter()
                        .skip(key)
                        .step_by(4)
                        .map(|&it| i128::from(it).pow(power))
                        .sum::<i128>()
                });
                let mean = base + unit * sum as f64 / count as f64;
                let due = unit * unit * (count * squares - sum * sum) as f64
                    / (count * (count - 1)) as f64;
                let slack = if *unit == 1.0 { 2.0 } else { count as f64 } * f64::EPSILON;
                assert!((means[key] / mean - 1.0).abs() <= slack, "{path:?}: the mean of {key}");
                assert!(
                    (variance - due).abs() <= 1e-9 * due,
                    "{path:?}: {variance}, not {due}, for {key}"
                );
            }
        }
    }
    Ok(())
}

/// Each group has one value in the first half of the rows, and another in the second.
fn a_variance_that_overflows_is_never_finite(case: &Case) -> Result<()> {
    let (huge, infinity, rows) = (f64::MAX, f64::INFINITY, case.size(400, 300_000));
    let overflowing = [[huge, -huge], [-huge, huge], [0.0, huge], [1e155, -1e155]];
    let undefined = [[huge, -infinity], [1.0, infinity], [huge, f64::NAN]];
    let groups = [&[[huge, huge]], &overflowing[..], &undefined].concat();
    let keys = Vec::from_iter((0..rows as u32).map(|row| row % 8));
    let values = Vec::from_iter((0..rows).map(|row| groups[row % 8][2 * row / rows]));
    for (path, has_pieces) in [(BulkPath::Direct, true), (BulkPath::Shared, false)] {
        let device = device(case, path, has_pieces);
        let request = Aggregation::new(&values, Measures::VARIANCE);
        let by_columns = group_by_columns(&device, &keys, [request])?;
        let by_columns = by_columns.columns()[0].variance().unwrap().to_vec::<f64>()?;
        let plain = figures(group_by(&device, &keys, &values, Measures::VARIANCE)?)?;
        for found in [by_columns, plain.into_iter().map(|[_, variance]| variance).collect()] {
            assert_eq!(found[0], 0.0, "{path:?}");
            assert!(found[1..5].iter().all(|it| it.is_nan() || *it == infinity), "{found:?}");
            assert!(found[5..8].iter().all(|it| it.is_nan()), "{found:?}");
        }
    }
    Ok(())
}
