//! `group_by_columns`.

use std::collections::HashMap;

use anyhow::Result;
use interwarp::__private::Forcing;
use interwarp::{
    Aggregated, Aggregation, ColumnRef, ColumnType, Device, DeviceColumn, Error, Index, Measures,
    RowOf, group_by_columns,
};

use super::table::{Table, random_types};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same};

pub fn register(suite: &mut Suite) {
    suite.everywhere(2, tests![statistics_agree_with_a_model, reproducible_sums_ignore_the_order]);
    suite.everywhere(
        1,
        tests![
            reproducible_sums_keep_extreme_values,
            reproducible_sums_lose_no_digit_to_another_group,
            every_half_float_is_widened_exactly
        ],
    );
    suite.everywhere(
        1,
        tests![
            statistics_of_plain_words_go_in_pairs,
            many_groups_come_in_pieces,
            extremes_have_rows_among_nans,
            values_must_suit_their_measures
        ],
    );
}

const ROWS: [RowOf; 4] = [RowOf::First, RowOf::Last, RowOf::Min, RowOf::Max];

/// What gives one statistic from a group's rows and values.
type Statistic<'a> = &'a dyn Fn(&[(f64, f64)]) -> f64;

/// A column of any type of number, as `f64`s.
fn numbers(column: Option<&DeviceColumn>) -> Result<Vec<Option<f64>>> {
    let column = column.expect("it was asked for");
    macro_rules! read {
        ($type:ty) => {
            column.to_vec::<Option<$type>>()?.into_iter().map(|it| it.map(|it| it as f64)).collect()
        };
    }
    Ok(match column.column_type() {
        ColumnType::Unsigned(4) => read!(u32),
        ColumnType::Unsigned(_) => read!(u64),
        ColumnType::Signed(4) => read!(i32),
        ColumnType::Signed(_) => read!(i64),
        ColumnType::Float(4) => read!(f32),
        _ => column.to_vec()?,
    })
}

/// Checks one column against the rows of each group. The values are small integers, so sums are exact.
pub fn check(
    results: &Aggregated,
    groups: &[Vec<usize>],
    values: &[Option<f64>],
    measures: Measures,
    has_rows: bool,
) -> Result<()> {
    let present = |rows: &Vec<usize>| {
        Vec::from_iter(rows.iter().filter_map(|&row| Some((row as f64, values[row]?))))
    };
    let all = Vec::from_iter(groups.iter().map(present));
    let sum = |it: &[(f64, f64)], power| it.iter().map(|it| it.1.powi(power)).sum::<f64>();
    let extreme = |it: &[(f64, f64)], sign: f64| {
        it.iter().copied().min_by(|a, b| (sign * a.1).total_cmp(&(sign * b.1))).unwrap()
    };
    let expect = |found, is_wanted: bool, name, of: Statistic<'_>| -> Result<()> {
        assert_eq!(Option::is_some(&found), is_wanted, "{name}");
        if is_wanted {
            let expected = all.iter().map(|it| (name == "count" || !it.is_empty()).then(|| of(it)));
            for (group, (found, expected)) in numbers(found)?.into_iter().zip(expected).enumerate()
            {
                let is_close = |(a, b): (f64, f64)| {
                    a == b || a.is_nan() && b.is_nan() || name == "variance" && (a - b).abs() < 1e-6
                };
                assert!(
                    found == expected || found.zip(expected).is_some_and(is_close),
                    "{name} of {group}: {found:?}, not {expected:?}"
                );
            }
            assert_eq!(found.unwrap().len(), groups.len());
        }
        Ok(())
    };
    let has = |measure| measures.contains(measure);
    expect(results.count(), has(Measures::COUNT), "count", &|it| it.len() as f64)?;
    expect(results.sum(), has(Measures::SUM), "sum", &|it| sum(it, 1))?;
    expect(results.sum_sq(), has(Measures::SUM_SQ), "sum_sq", &|it| sum(it, 2))?;
    expect(results.min(), has(Measures::MIN), "min", &|it| extreme(it, 1.0).1)?;
    expect(results.max(), has(Measures::MAX), "max", &|it| extreme(it, -1.0).1)?;
    expect(results.mean(), has(Measures::MEAN), "mean", &|it| sum(it, 1) / sum(it, 0))?;
    expect(results.variance(), has(Measures::VARIANCE), "variance", &|it| {
        (sum(it, 2) - sum(it, 1).powi(2) / sum(it, 0)) / (sum(it, 0) - 1.0)
    })?;
    expect(results.row(RowOf::First), has_rows, "first", &|it| it[0].0)?;
    expect(results.row(RowOf::Last), has_rows, "last", &|it| it[it.len() - 1].0)?;
    expect(results.row(RowOf::Min), has_rows, "row of min", &|it| extreme(it, 1.0).0)?;
    expect(results.row(RowOf::Max), has_rows, "row of max", &|it| extreme(it, -1.0).0)?;
    if has(Measures::COUNT) {
        let nulls =
            groups.iter().zip(&all).map(|(rows, present)| (rows.len() - present.len()) as u64);
        assert_same(&results.nulls().unwrap().to_vec()?, &Vec::from_iter(nulls), "nulls");
    }
    Ok(())
}

pub fn rows_by_key<K: Eq + std::hash::Hash>(keys: &[K]) -> Vec<Vec<usize>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    keys.iter().enumerate().for_each(|(row, key)| groups.entry(key).or_default().push(row));
    crate::support::sorted(groups.into_values())
}

pub fn with_rows(request: Aggregation<'_>) -> Aggregation<'_> {
    ROWS.into_iter().fold(request, Aggregation::with_row)
}

/// Each type of value, with and without nulls, in short pieces and long.
fn statistics_agree_with_a_model(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    for turn in 0..4 {
        let (device, types) = (
            super::device(case, turn).with_small_thresholds(),
            random_types(&mut rng, 3 * turn + case.seed as usize),
        );
        let rows = if turn % 2 == 0 { rng.usize(..60) } else { case.size(320, 200_000) };
        let table = Table::random(&device, &mut rng, &types, rows)?;
        let has_nulls = (turn / 2 + case.seed as usize).is_multiple_of(2);
        let small =
            Vec::from_iter((0..rows).map(|_| (!has_nulls || rng.u8(..3) != 0).then(|| rng.i8(..))));
        macro_rules! column {
            ($convert:expr) => {{
                let values = Vec::from_iter(small.iter().map(|it| it.map($convert)));
                (Vec::from_iter(values.iter().map(|it| it.map(|it| it as i64 as f64))), values)
            }};
        }
        let (flags, bytes, shorts) =
            (column!(|it| it > 0), column!(|it| it as u8), column!(i16::from));
        let (longs, floats, doubles) = (column!(i64::from), column!(f32::from), column!(f64::from));
        let columns = [
            (&flags.0, ColumnRef::new(&flags.1)),
            (&bytes.0, ColumnRef::new(&bytes.1)),
            (&shorts.0, ColumnRef::new(&shorts.1)),
            (&longs.0, ColumnRef::new(&longs.1)),
            (&floats.0, ColumnRef::new(&floats.1)),
            (&doubles.0, ColumnRef::new(&doubles.1)),
        ];
        let choices = [
            Measures::SUM,
            Measures::MEAN,
            Measures::ALL,
            Measures::COUNT | Measures::SUM,
            Measures::NONE,
        ];
        let wanted = columns
            .each_ref()
            .map(|_| (choices[rng.usize(..choices.len())], rng.u8(..3) == 0, rng.bool()));
        let requests = columns.iter().zip(wanted).map(
            |((_, column), (measures, has_rows, is_reproducible))| {
                let request = Aggregation::new(column.clone(), measures);
                let request = if has_rows { with_rows(request) } else { request };
                if is_reproducible { request.reproducible() } else { request }
            },
        );
        let (groups, model) =
            (group_by_columns(&device, table.columns(), requests)?, rows_by_key(&table.keys));
        for ((results, (values, _)), (measures, has_rows, _)) in
            groups.columns().iter().zip(&columns).zip(wanted)
        {
            check(results, &model, values, measures, has_rows)?;
        }
        let mut index = Index::new(&device)?;
        index.insert(table.columns())?;
        assert_same(&index.insert(groups.keys())?, &Vec::from_iter(0..model.len() as u32), &types);
    }
    Ok(())
}

/// Three columns of floats make a pair and one by itself, and those of integers another pair.
fn statistics_of_plain_words_go_in_pairs(case: &Case) -> Result<()> {
    let (mut rng, rows) = (case.rng(), case.size(131, 3_000_001));
    let keys = Vec::from_iter((0..rows).map(|_| rng.usize(..rows / 20)));
    let integers = [(); 5].map(|()| Vec::from_iter((0..rows).map(|_| i64::from(rng.i8(..)))));
    let floats =
        integers.each_ref().map(|column| Vec::from_iter(column.iter().map(|&it| it as f64)));
    let column = |place: usize| {
        if place % 2 == 1 {
            ColumnRef::new(&integers[place])
        } else {
            ColumnRef::new(&floats[place])
        }
    };
    let requests = (0..5).map(|place| Aggregation::new(column(place), Measures::SUM));
    let (groups, model) = (group_by_columns(&case.device, &keys, requests)?, rows_by_key(&keys));
    groups.columns().iter().zip(floats).try_for_each(|(results, values)| {
        check(results, &model, &Vec::from_iter(values.into_iter().map(Some)), Measures::SUM, false)
    })
}

/// A cap on the scratch memory cuts the rows into pieces, in each of which new groups appear.
fn many_groups_come_in_pieces(case: &Case) -> Result<()> {
    let (device, mut rng, rows) =
        (case.device.forcing(None), case.rng(), case.size(700, 1_000_000));
    device.scratch().set_limit(case.size(0, 15 << 20));
    let keys = Vec::from_iter((0..rows).map(|row| rng.usize(..=row / 3)));
    let values =
        Vec::from_iter(keys.iter().map(|key| (key % 7 != 0).then(|| f64::from(rng.i8(..)))));
    let requests = [
        with_rows(Aggregation::new(&values, Measures::ALL)).reproducible(),
        Aggregation::new(&values, Measures::MEAN),
    ];
    let groups = group_by_columns(&device, &keys, requests)?;
    check(&groups.columns()[0], &rows_by_key(&keys), &values, Measures::ALL, true)?;
    check(&groups.columns()[1], &rows_by_key(&keys), &values, Measures::MEAN, false)
}

fn reproducible_sums(device: &Device, rows: &[(u8, f64)]) -> Result<Vec<f64>> {
    let (keys, values): (Vec<u8>, Vec<f64>) = rows.iter().copied().unzip();
    let groups =
        group_by_columns(device, &keys, [Aggregation::new(&values, Measures::SUM).reproducible()])?;
    let mut sums = Vec::from_iter(
        groups.keys()[0]
            .to_vec::<u8>()?
            .into_iter()
            .zip(groups.columns()[0].sum().unwrap().to_vec()?),
    );
    sums.sort_by_key(|&(key, _)| key);
    Ok(sums.into_iter().map(|(_, sum)| sum).collect())
}

/// Each value is an integer of up to 100 bits times its group's scale, so the exact sums fit an `i128`.
fn reproducible_sums_ignore_the_order(case: &Case) -> Result<()> {
    let (mut rng, scales, mut exact) =
        (case.rng(), [-200, -100, 0, 900].map(|power| 2f64.powi(power)), [0i128; 4]);
    let mut rows = Vec::from_iter((0..case.size(400, 1_000_000)).map(|row| {
        let integer = i128::from(rng.i64(-1 << 51..1 << 53)) << rng.u32(..47);
        exact[row % 4] += integer;
        (row as u8 % 4, integer as f64 * scales[row % 4])
    }));
    let sums = reproducible_sums(&case.device, &rows)?;
    for ((sum, exact), scale) in sums.iter().zip(exact).zip(scales) {
        assert!(
            (sum / scale / exact as f64 - 1.0).abs() <= 2.0 * f64::EPSILON,
            "{sum} for {exact}"
        );
    }
    rng.shuffle(&mut rows);
    let capped = case.device.forcing(None);
    capped.scratch().set_limit(0);
    assert_eq!(reproducible_sums(&capped, &rows)?, sums);
    Ok(())
}

/// Each group has its own scale, however far from the others.
fn reproducible_sums_lose_no_digit_to_another_group(case: &Case) -> Result<()> {
    for (gap, scale) in
        [0, 68, 69, 70, 71].into_iter().zip([f64::MIN_POSITIVE, 1.0].into_iter().cycle())
    {
        let (large, small) = (2f64.powi(gap) * scale, (1.0 + f64::EPSILON) * scale);
        let sums = reproducible_sums(&case.device, &[(0, large), (1, -small), (1, scale)])?;
        assert_eq!(sums, [large, scale - small], "a gap of {gap}");
    }
    assert_eq!(reproducible_sums(&case.device, &[(0, 0.0), (1, -0.0)])?, [0.0; 2]);
    Ok(())
}

fn reproducible_sums_keep_extreme_values(case: &Case) -> Result<()> {
    let (tiny, huge, infinity) = (f64::from_bits(1), f64::MAX, f64::INFINITY);
    let groups: [(&[f64], f64); 12] = [
        (&[0.1; 10], 1.0),
        (&[1e-30, 2e-30], 1e-30 + 2e-30),
        (&[1e30, 0.5, -1e30], 0.5),
        (&[-1.0, tiny], -1.0),
        (&[tiny, tiny, -f64::MIN_POSITIVE], 2.0 * tiny - f64::MIN_POSITIVE),
        (&[huge, huge, -huge], huge),
        (&[huge, huge], infinity),
        (&[-0.0], 0.0),
        (&[infinity, 1.0, infinity], infinity),
        (&[-infinity, huge], -infinity),
        (&[infinity, -infinity], f64::NAN),
        (&[1.0, -f64::NAN], f64::NAN),
    ];
    let rows = Vec::from_iter(
        groups
            .iter()
            .zip(0..)
            .flat_map(|((values, _), key)| values.iter().map(move |&value| (key, value))),
    );
    let sums = reproducible_sums(&case.device, &rows)?;
    assert_eq!(
        Vec::from_iter(sums.iter().map(|sum| sum.to_bits())),
        groups.map(|(_, sum)| sum.to_bits()),
        "{sums:?}"
    );
    Ok(())
}

fn every_half_float_is_widened_exactly(case: &Case) -> Result<()> {
    let edges = [0x8000, 0x3FF, 0x400, 0x7BFF, 0x7C00, 0xFC00, 0x7C01, 0x7F80, 0x7F81];
    let all = Vec::from_iter((0..=u16::MAX).step_by(case.size(523, 1)).chain(edges));
    for (column_type, fraction) in [(ColumnType::Float(2), 10), (ColumnType::BFloat16, 7)] {
        let value = |&bits: &u16| {
            let (exponent, digits, top) = (
                i32::from((bits & 0x7FFF) >> fraction),
                f64::from(bits % (1 << fraction)),
                0x7FFF >> fraction,
            );
            let size = match exponent {
                _ if exponent == top => f64::INFINITY * f64::from(u8::from(digits == 0.0)),
                _ => {
                    (digits / 2f64.powi(fraction) + f64::from(exponent.min(1)))
                        * 2f64.powi(exponent.max(1) - top / 2)
                }
            };
            format!("{:?}", if bits >> 15 == 1 { -size } else { size } as f32)
        };
        let values = ColumnRef::from_bytes(column_type, bytemuck::cast_slice::<_, u8>(&all))?;
        let groups = group_by_columns(
            &case.device,
            &Vec::from_iter(0..all.len()),
            [Aggregation::new(values, Measures::MAX)],
        )?;
        let widened = Vec::from_iter(
            groups.columns()[0].max().unwrap().to_vec::<f32>()?.iter().map(|it| format!("{it:?}")),
        );
        assert_same(&widened, &Vec::from_iter(all.iter().map(value)), column_type);
    }
    Ok(())
}

fn extremes_have_rows_among_nans(case: &Case) -> Result<()> {
    let (keys, values) = (
        [1, 1, 1, 2, 2, 2, 3],
        [Some(f32::NAN), Some(0.0), Some(-0.0), None, Some(-f32::NAN), Some(f32::NAN), None],
    );
    let groups = group_by_columns(
        &case.device,
        &keys,
        [with_rows(Aggregation::new(&values, Measures::NONE))],
    )?;
    let rows =
        ROWS.map(|value| groups.columns()[0].row(value).unwrap().to_vec::<Option<u64>>().unwrap());
    assert_eq!(rows, [[0, 4], [2, 5], [2, 4], [1, 4]].map(|[a, b]| [Some(a), Some(b), None]));
    Ok(())
}

fn values_must_suit_their_measures(case: &Case) -> Result<()> {
    let (device, names) = (&case.device, [None, Some("ann"), Some("bob")]);
    let group = |request| group_by_columns(device, &[1, 1, 1], [request]);
    assert_error!(
        group(Aggregation::new(&names, Measures::SUM)),
        Error::TypeMismatch { .. },
        "string"
    );
    assert_error!(
        group(Aggregation::new(&[1i128; 3], Measures::NONE).with_row(RowOf::Max)),
        Error::TypeMismatch { .. },
        "i128"
    );
    assert_error!(group(Aggregation::new(&[1, 2], Measures::SUM)), Error::LengthMismatch { .. });
    let groups = group(Aggregation::new(&names, Measures::COUNT).with_row(RowOf::First))?;
    let it = &groups.columns()[0];
    assert_eq!([numbers(it.count())?, numbers(it.row(RowOf::First))?], [[Some(2.0)], [Some(1.0)]]);

    assert_eq!(group_by_columns(device, &names, [])?.len(), 3);
    let none = group_by_columns(
        device,
        &[0u8; 0][..],
        [with_rows(Aggregation::new(&[0f32; 0], Measures::ALL)).reproducible()],
    )?;
    check(&none.columns()[0], &[], &[], Measures::ALL, true)
}
