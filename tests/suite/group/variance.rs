//! The mean and the variance, against exact arithmetic.

use std::{env, fs};

use anyhow::{Context, Result, bail};
use dashu_int::IBig;
use dashu_int::ops::BitTest;
use fastrand::Rng;
use interwarp::__private::{BulkPath, Forcing};
use interwarp::{Aggregator, Device, Groups, Measures, Partial, Stats, Stream, Value, group_by};
use interwarp_test_kernels::group::{Handover, hand_over_floats, hand_over_integers};

use super::{PATHS, forcing, read};
use crate::harness::{Case, Suite, Unavailable};
use crate::support::random_bits;

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            ordinary_data_far_from_zero,
            every_path_is_accurate<u32, i32, f32, u64, i64, f64>,
            batches_and_merged_tables_are_accurate<u32, i32, f32, u64, i64, f64>,
            merged_stats_are_right_or_nan<u32, i32, f32, u64, i64, f64>,
            fields_that_were_not_measured_give_no_wrong_figure,
            sums_overflow_to_their_own_sign,
            stats_that_tell_enough_keep_their_variance,
            partials_of_a_table_that_keeps_less_give_nan,
            a_kernel_is_accurate,
            an_outlier_before_very_many_rows,
            a_crowded_cell_is_drained,
            the_sums_beside_a_variance_are_ordinary_ones,
            nists_certified_sets,
        ],
    );
    suite.host(tests![more_rows_than_a_float_can_count, partials_merge_accurately<u32, i32, f32, u64, i64, f64>]);
}

/// A type of value whose statistics can be worked out with no rounding.
trait Exact: Value {
    /// The value is this integer times 2 to the `-SCALE`.
    fn scaled(self) -> IBig;
    const SCALE: usize;
    /// Values near one end of the type or far from zero, up to `width` bits apart.
    fn cluster(rng: &mut Rng, len: usize, width: u32) -> Vec<Self>;
}

macro_rules! exact_integers {
    ($($type:ty)*) => {$(
        impl Exact for $type {
            const SCALE: usize = 0;

            fn scaled(self) -> IBig {
                self.into()
            }

            fn cluster(rng: &mut Rng, len: usize, width: u32) -> Vec<Self> {
                let centre = [Self::MIN, Self::MAX, random_bits(rng, 1)[0]][rng.usize(..3)];
                let mask = ((1u128 << width.min(Self::BITS)) - 1) as Self;
                random_bits::<Self>(rng, len).iter().map(|bits| centre ^ bits & mask).collect()
            }
        }
    )*};
}
exact_integers!(u32 i32 u64 i64);

macro_rules! exact_floats {
    ($($type:ty: $bits:ty, $powers:expr;)*) => {$(
        impl Exact for $type {
            const SCALE: usize = 400;

            fn scaled(self) -> IBig {
                IBig::try_from(f64::from(self) * 2f64.powi(400)).expect("the test's values are whole")
            }

            fn cluster(rng: &mut Rng, len: usize, width: u32) -> Vec<Self> {
                let centre = ((rng.f64() - 0.5) * 10f64.powi(rng.i32($powers))) as Self;
                let digits = Self::MANTISSA_DIGITS;
                let mask = (1 << width.min(digits + 2)) - 1;
                let near = |bits: $bits| Self::from_bits(centre.to_bits() ^ bits & mask);
                let signed = |bits: $bits| if width > digits + 8 && bits & (1 << 30) as $bits == 0 { -near(bits) } else { near(bits) };
                random_bits(rng, len).into_iter().map(signed).collect()
            }
        }
    )*};
}
exact_floats!(f32: u32, -20..20; f64: u64, -40..40;);

/// `top / bottom / 2^scale`, rounded.
fn ratio(top: IBig, bottom: IBig, scale: usize) -> f64 {
    let quotient = (top << 200) / bottom;
    let dropped = quotient.bit_len().saturating_sub(100);
    (quotient >> dropped).to_f64().value() * 2f64.powi(dropped as i32 - 200 - scale as i32)
}

/// The mean, the mean size and the variance of values that each occur so many times.
fn exact<V: Exact>(values: impl IntoIterator<Item = (V, u64)>) -> [f64; 3] {
    let [mut count, mut sum, mut sizes, mut squares] = [IBig::ZERO; 4];
    for (value, times) in values {
        let part = value.scaled() * times;
        squares += &part * value.scaled();
        sizes += part.signum() * &part;
        (count, sum) = (count + times, sum + part);
    }
    let (deviations, pairs) = (&count * squares - &sum * &sum, &count * (&count - 1));
    let variance = if count < 2.into() { f64::NAN } else { ratio(deviations, pairs, 2 * V::SCALE) };
    [ratio(sum, count.clone(), V::SCALE), ratio(sizes, count, V::SCALE), variance]
}

fn once<V: Copy>(values: &[V]) -> impl Iterator<Item = (V, u64)> {
    values.iter().map(|&value| (value, 1))
}

/// Whether each of the mean and the variance is right.
fn are_right([mean, variance]: [f64; 2], [true_mean, size, true_variance]: [f64; 3]) -> [bool; 2] {
    let both_nan = variance.is_nan() && true_variance.is_nan();
    let is_near = (variance - true_variance).abs() <= 1e-6 * true_variance;
    [(mean - true_mean).abs() <= 1e-9 * size, is_near || both_nan]
}

#[track_caller]
fn assert_right(found: [f64; 2], expected: [f64; 3], what: impl std::fmt::Debug) {
    assert_eq!(are_right(found, expected), [true; 2], "{found:?} for {expected:?}: {what:?}");
}

/// The mean and the variance of the groups 0, 1, 2 and so on.
pub fn figures<V: Value>(groups: Groups<u32, V>) -> Result<Vec<[f64; 2]>> {
    let (means, variances) = (read(groups.columns().mean())?, read(groups.columns().variance())?);
    let mut figures = vec![[0.0; 2]; groups.len()];
    for (row, key) in groups.keys().to_vec()?.into_iter().enumerate() {
        figures[key as usize] = [means[row], variances[row]];
    }
    Ok(figures)
}

fn of_one_group<V: Value>(device: &Device, values: &[V]) -> Result<[f64; 2]> {
    Ok(figures(group_by(device, &vec![0; values.len()], values, Measures::VARIANCE)?)?[0])
}

/// Groups of every spread from none to the whole type. Every other one starts with an outlier.
fn hard_groups<V: Exact>(rng: &mut Rng, rows: usize) -> Vec<Vec<V>> {
    let widths = [0, 1, 2, 8, 20, 31, 40, 64].into_iter().flat_map(|width| [width; 2]);
    let group = |(nth, width): (usize, u32)| {
        let len = rng.usize(1..=rows / 8);
        let outlier = V::cluster(rng, nth % 2, 64);
        [outlier, V::cluster(rng, len, width)].concat()
    };
    widths.enumerate().map(group).collect()
}

/// The rows of all groups, mixed, but with the order within each group kept.
fn mixed<V: Copy>(rng: &mut Rng, groups: &[Vec<V>]) -> (Vec<u32>, Vec<V>) {
    let keys = (0..).zip(groups).flat_map(|(key, group)| vec![key; group.len()]);
    let mut keys = Vec::from_iter(keys);
    rng.shuffle(&mut keys);
    let mut rest = Vec::from_iter(groups.iter().map(|group| group.iter()));
    let values = keys.iter().flat_map(|&key| rest[key as usize].next()).copied().collect();
    (keys, values)
}

fn ordinary_data_far_from_zero(case: &Case) -> Result<()> {
    let seconds =
        Vec::from_iter((0..case.size(1200, 4_000_000)).map(|i| 1.7e9 + f64::from(i % 60)));
    let nanoseconds = Vec::from_iter((0..1000).map(|i| (1_700_000_000 + i) * 1_000_000_000i64));
    let of_seconds =
        exact(once(&seconds[..60]).map(|(value, _)| (value, seconds.len() as u64 / 60)));
    for path in [BulkPath::Direct, BulkPath::Shared] {
        let device = case.device.forcing(path);
        assert_eq!(of_one_group(&device, &[1e9 + 1.0, 1e9 + 2.0, 1e9 + 3.0])?, [1e9 + 2.0, 1.0]);
        assert_eq!(of_one_group(&device, &vec![1700000000.1; case.size(600, 3000)])?[1], 0.0);
        assert_eq!(of_one_group(&device, &[1e160; 2])?[1], 0.0);
        assert_eq!(of_one_group(&device, &[1e160; 300])?[1], 0.0);
        assert_right(of_one_group(&device, &seconds[..seconds.len() / 60 * 60])?, of_seconds, path);
        assert_right(of_one_group(&device, &nanoseconds)?, exact(once(&nanoseconds)), path);
        for odd in [f64::NAN, f64::INFINITY, f64::from_bits(u64::MAX)] {
            for place in [0, 299] {
                let mut values = [1.0; 300];
                values[place] = odd;
                assert!(of_one_group(&device, &values)?[1].is_nan(), "{odd} at {place}");
            }
        }
    }
    Ok(())
}

fn every_path_is_accurate<V: Exact>(case: &Case) -> Result<()> {
    let (mut rng, rows) = (case.rng(), case.size(700, 100_000));
    for path in PATHS {
        let groups = hard_groups::<V>(&mut rng, rows);
        let (keys, values) = mixed(&mut rng, &groups);
        let device = forcing(case, path, 2 * rows)?;
        // Sorted rows go to a table in an aggregator, and most often to none in `group_by`.
        let mut table = Aggregator::new(&device, Measures::VARIANCE)?;
        table.add(&keys, &values)?;
        for found in [table.groups()?, group_by(&device, &keys, &values, Measures::VARIANCE)?] {
            for (found, group) in figures(found)?.into_iter().zip(&groups) {
                assert_right(found, exact(once(group)), path);
            }
        }
    }
    Ok(())
}

fn batches_and_merged_tables_are_accurate<V: Exact>(case: &Case) -> Result<()> {
    let (mut rng, stream) = (case.rng(), Stream::new(&case.device)?);
    let groups = hard_groups::<V>(&mut rng, case.size(500, 100_000));
    let (keys, values) = mixed(&mut rng, &groups);
    let new = || Aggregator::<u32, V>::new(&case.device, Measures::ALL);
    let (mut batched, mut merged, mut queued) = (new()?, new()?, new()?);
    for rows in [0..1, 1..20, 20..keys.len() / 3, keys.len() / 3..keys.len()] {
        let mut part = new()?;
        part.add(&keys[rows.clone()], &values[rows.clone()])?;
        batched.add(&keys[rows.clone()], &values[rows])?;
        let (keys, partials) = part.partials()?;
        merged.merge_partials(&keys.to_vec()?, &partials.to_vec()?)?;
        queued.merge_partials_async(&stream, keys.view(), partials.view(), None)?.wait()?;
    }
    for (name, table) in [("batched", batched), ("merged", merged), ("queued", queued)] {
        for (found, group) in figures(table.groups()?)?.into_iter().zip(&groups) {
            assert_right(found, exact(once(group)), name);
        }
        for (key, stats) in table.groups()?.to_vec()? {
            let due = groups[key as usize].iter().copied().map(Stats::of).reduce(Stats::merged);
            let due = due.context("no group is empty")?;
            assert_eq!((stats.count, stats.min, stats.max), (due.count, due.min, due.max));
        }
    }
    Ok(())
}

fn partials_merge_accurately<V: Exact>() -> Result<()> {
    let mut rng = Rng::with_seed(1);
    for group in (0..20).flat_map(|_| hard_groups::<V>(&mut rng, 400)) {
        let all = |values: &[V]| values.iter().copied().map(Partial::of).reduce(Partial::merged);
        let found = group.chunks(7).flat_map(all).fold(Partial::default(), Partial::merged);
        assert_right([found.mean(), found.variance()], exact(once(&group)), &group);
    }
    Ok(())
}

/// The mean and the variance of each group, after a merge of `Stats` of `len` values each.
fn from_stats<V: Exact>(
    case: &Case,
    groups: &[Vec<V>],
    len: usize,
    has_extremes: bool,
) -> Result<Vec<[f64; 2]>> {
    let record = |values: &[V]| {
        let stats = values.iter().copied().map(Stats::of).fold(Stats::default(), Stats::merged);
        if has_extremes { stats } else { Stats { min: V::default(), max: V::default(), ..stats } }
    };
    let records =
        Vec::from_iter(groups.iter().map(|group| group.chunks(len).map(record).collect()));
    let (keys, records) = mixed(&mut case.rng(), &records);
    let mut table = Aggregator::new(&case.device, Measures::VARIANCE)?;
    table.merge(&keys, &records)?;
    figures(table.groups()?)
}

fn merged_stats_are_right_or_nan<V: Exact>(case: &Case) -> Result<()> {
    let groups = hard_groups::<V>(&mut case.rng(), case.size(200, 20_000));
    for (len, has_extremes) in [(1, true), (1, false), (2, true), (3, true), (5, false), (50, true)]
    {
        let mut unsure = 0;
        for (found, group) in from_stats(case, &groups, len, has_extremes)?.into_iter().zip(&groups)
        {
            let expected = exact(once(group));
            for (is_right, figure) in are_right(found, expected).into_iter().zip(found) {
                assert!(is_right || figure.is_nan(), "{found:?} for {expected:?} by {len}");
                unsure += usize::from(!is_right);
            }
        }
        assert!(len > 1 || unsure == 0, "a record of one value tells everything");
    }
    Ok(())
}

/// The records come from tables that keep only some measures, as `Groups::to_vec` gives them.
fn fields_that_were_not_measured_give_no_wrong_figure(case: &Case) -> Result<()> {
    fn check<V: Exact>(case: &Case, groups: &[Vec<V>]) -> Result<()> {
        let (keys, values) = mixed(&mut case.rng(), groups);
        let (min, max) = (Measures::MIN, Measures::MAX);
        let (variance, mean) = (Measures::VARIANCE, Measures::MEAN);
        for measures in [variance, variance | min, variance | max, mean | max, mean | min | max] {
            let records = group_by(&case.device, &keys, &values, measures)?.to_vec()?;
            let (keys, records): (Vec<_>, Vec<_>) = records.into_iter().unzip();
            let mut table = Aggregator::new(&case.device, variance)?;
            table.merge(&keys, &records)?;
            for (found, group) in figures(table.groups()?)?.into_iter().zip(groups) {
                let verdicts = are_right(found, exact(once(group))).into_iter().zip(found);
                let is_honest = |(is_right, figure): (bool, f64)| is_right || figure.is_nan();
                assert!(
                    verdicts.into_iter().all(is_honest),
                    "{found:?} by {measures:?} of {group:?}"
                );
            }
        }
        Ok(())
    }
    let mut rng = case.rng();
    let mut integers = Vec::from_iter((0..20).map(|len| random_bits::<i32>(&mut rng, 2 + len)));
    integers.extend([vec![-1, 1], [vec![-1_000_000_000; 8], vec![2_000_000_000; 3]].concat()]);
    check(case, &integers)?;
    check(case, &[vec![10u64.pow(19); 3], vec![0, 5, 9], vec![2, u64::MAX]])?;
    check(case, &[vec![-1.0f64, 1.0], vec![-1.0, 0.0, 1.0], vec![0.0, 7.0]])
}

fn sums_overflow_to_their_own_sign(case: &Case) -> Result<()> {
    for sign in [1.0, -1.0] {
        let mut values = [sign * 0.9e308; 600];
        values[..300].fill(sign * 1.7e308);
        let device = case.device.forcing(BulkPath::Shared);
        let stats = group_by(&device, &[0u32; 600], &values, Measures::VARIANCE)?.to_vec()?[0].1;
        assert_eq!((stats.sum, stats.sum_sq), (sign * f64::INFINITY, f64::INFINITY));
    }
    Ok(())
}

fn more_rows_than_a_float_can_count() -> Result<()> {
    let ones = (0..53).fold(Partial::of(1.0f64), |ones, _| ones.merged(ones));
    let all = Partial::of(0.0).merged(ones);
    assert_right([all.mean(), all.variance()], exact([(0.0, 1), (1.0, 1 << 53)]), all);
    Ok(())
}

fn stats_that_tell_enough_keep_their_variance(case: &Case) -> Result<()> {
    fn check<V: Exact>(case: &Case, values: Vec<V>, len: usize, has_extremes: bool) -> Result<()> {
        let expected = exact(once(&values));
        assert_right(from_stats(case, &[values], len, has_extremes)?[0], expected, len);
        Ok(())
    }
    let trillions = vec![1_000_000_000_000u64, 2_000_000_000_000];
    check(case, trillions.clone(), 1, true)?;
    check(case, trillions.clone(), 2, true)?;
    check(case, Vec::from_iter((0..100).map(|row| i64::MIN + row * 1000)), 30, true)?;
    check(case, Vec::from_iter(0..100u32), 30, false)?;
    check(case, Vec::from_iter(0..100i64), 30, true)?;
    check(case, vec![0u64; 9], 3, true)?;
    check(case, Vec::from_iter((0..100).map(|row| f64::from(row) / 7.0)), 30, false)?;
    check(case, vec![1e9 + 0.1, 1e9 + 0.1, 1e9 + 0.2, 1e9 + 0.2], 2, true)?;

    let [mean, variance] = from_stats(case, &[trillions.repeat(3)], 6, true)?[0];
    assert!(mean == 1.5e12 && variance.is_nan());
    let [mean, variance] = from_stats(case, &[vec![1e9 + 1.0, 1e9 + 2.0, 1e9 + 3.0]], 3, true)?[0];
    assert!(mean == 1e9 + 2.0 && variance.is_nan());
    let wrapped = from_stats(case, &[[1, u64::MAX].repeat(3)], 6, true)?[0];
    assert!(wrapped.iter().all(|figure| figure.is_nan()));
    Ok(())
}

fn partials_of_a_table_that_keeps_less_give_nan(case: &Case) -> Result<()> {
    fn check<V: Value>(case: &Case, values: [V; 2]) -> Result<()> {
        for measures in [Measures::COUNT, Measures::MEAN] {
            let mut less = Aggregator::<u32, V>::new(&case.device, measures)?;
            less.add(&[0, 0], &values)?;
            let (keys, partials) = less.partials()?;
            let mut table = Aggregator::new(&case.device, Measures::VARIANCE)?;
            table.merge_partials(&keys, &partials)?;
            let [mean, variance] = figures(table.groups()?)?[0];
            assert!(variance.is_nan());
            assert!(if measures == Measures::MEAN { mean == 2.0 } else { mean.is_nan() });
        }
        Ok(())
    }
    check(case, [1u64, 3]).and(check(case, [1f32, 3.0]))
}

fn a_kernel_is_accurate(case: &Case) -> Result<()> {
    macro_rules! check {
        ($kernel:ident, $type:ty) => {
            for group in hard_groups::<$type>(&mut case.rng(), case.size(100, 100_000)) {
                let (values, expected) = (case.upload(&group)?, exact(once(&group)));
                for way in [Handover::Add, Handover::Stats, Handover::Partial] {
                    let mut table =
                        Aggregator::<u32, $type>::new(&case.device, Measures::VARIANCE)?;
                    case.device.launch($kernel, (table.view(), values.view(), way))?;
                    assert_right(figures(table.groups()?)?[0], expected, way);
                }
            }
        };
    }
    check!(hand_over_floats, f64);
    check!(hand_over_integers, i64);
    Ok(())
}

/// The outlier is the pivot, so the sums cancel to one part in as many as there are rows.
fn an_outlier_before_very_many_rows(case: &Case) -> Result<()> {
    let (outlier, usual) = (-3.3e7, 1e9 + 0.1);
    let with_outlier = |device| -> Result<_> {
        let mut table = Aggregator::<u32, f64>::new(device, Measures::VARIANCE)?;
        table.add(&[0], &[outlier])?;
        Ok(table)
    };
    // Records stand in for 2^40 rows.
    let (count, records) = (0x1234_5678, case.size(200, 4000));
    let record = Stats { count, sum: usual * count as f64, ..Stats::of(usual) };
    let mut table = with_outlier(&case.device)?;
    table.merge(&vec![0; records], &vec![record; records])?;
    let expected = exact([(outlier, 1), (usual, count * records as u64)]);
    assert_right(figures(table.groups()?)?[0], expected, "records");

    let rows = case.size(600, 30_000_000);
    let (expected, mut values) = (exact([(outlier, 1), (usual, rows as u64)]), vec![usual; rows]);
    let mut table = with_outlier(&case.device)?;
    case.device
        .launch(hand_over_floats, (table.view(), case.upload(&values)?.view(), Handover::Add))?;
    assert_right(figures(table.groups()?)?[0], expected, "a kernel");
    values.insert(0, outlier);
    for path in [BulkPath::Direct, BulkPath::Shared] {
        assert_right(of_one_group(&case.device.forcing(path), &values)?, expected, path);
    }
    Ok(())
}

/// One key has most rows, among so many others that the cache has no copies of its cells.
fn a_crowded_cell_is_drained(case: &Case) -> Result<()> {
    let (rows, others) = case.size((4000, 12), (40_000_000, 2000));
    let key = |row: u32| if row % 100 == 99 { 1 + row / 100 % others } else { 0 };
    let keys = Vec::from_iter((0..rows).map(key));
    let values = Vec::from_iter((0..rows).map(|row| if row < 256 { 0.3 } else { 1e9 + 0.1 }));
    let (keys, values) = (case.upload(&keys)?, case.upload(&values)?);
    let device = case.device.forcing(BulkPath::Shared);
    let found = figures(group_by(&device, &keys, &values, Measures::VARIANCE)?)?[0];
    assert_right(found, exact([(0.3, 254), (1e9 + 0.1, u64::from(rows / 100 * 99 - 254))]), rows);
    assert_ne!(device.counter("group.crowded"), Some(0));
    Ok(())
}

/// Offsets from a far pivot would round these sums, which are exact in any order.
fn the_sums_beside_a_variance_are_ordinary_ones(case: &Case) -> Result<()> {
    let mut values = vec![1.0; case.size(900, 1_000_000)];
    values[0] = 2f64.powi(52);
    for path in [BulkPath::Direct, BulkPath::Shared] {
        let (device, keys) = (case.device.forcing(path), vec![0u32; values.len()]);
        let groups = group_by(&device, &keys, &values, Measures::VARIANCE)?;
        assert_eq!(read(groups.columns().sum())?, [values.iter().sum::<f64>()]);
    }
    Ok(())
}

/// The univariate sets of NIST's Statistical Reference Datasets, in `$INTERWARP_DATA/nist`.
fn nists_certified_sets(case: &Case) -> Result<()> {
    let Some(data) = env::var_os("INTERWARP_DATA") else {
        bail!(Unavailable("INTERWARP_DATA is not set".to_owned()));
    };
    let files = Vec::from_iter(fs::read_dir(std::path::Path::new(&data).join("nist"))?);
    assert!(!files.is_empty());
    for file in files {
        let (path, text) = file.and_then(|it| Ok((it.path(), fs::read_to_string(it.path())?)))?;
        let certified = |label: &str| -> Result<f64> {
            let rest = text.split_once(label).context("a certified value is missing")?.1;
            Ok(rest.split_whitespace().next().unwrap_or_default().parse()?)
        };
        let lines = text.lines().skip(60).flat_map(str::split_whitespace);
        let values = lines.map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        for way in [BulkPath::Direct, BulkPath::Shared] {
            let [mean, variance] = of_one_group(&case.device.forcing(way), &values)?;
            for (found, due) in [(mean, certified("ybar:")?), (variance, certified(" s:")?.powi(2))]
            {
                assert!(
                    (found / due - 1.0).abs() < 5e-8,
                    "{found} for {due} in {}",
                    path.display()
                );
            }
        }
    }
    Ok(())
}
