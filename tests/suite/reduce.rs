//! The host's sums, extremes, counts and votes.

use anyhow::Result;
use interwarp::{Predicate, Stream};

use crate::harness::{Case, Suite};
use crate::numbers::{Sample, printed, stats_of};
use crate::support::assert_same;

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            unaligned_ranges_match_the_reference<u32, i32, f32, u64, i64, f64>,
            edge_values_compare_as_in_rust<u32, i32, f32, u64, i64, f64>,
            votes_match_the_reference<u32, i32, f32, u64, i64, f64>,
            empty_input_gives_the_identity<u32, i64, f32>,
            one_dissenter_is_found_anywhere,
            sums_widen_to_64_bits,
            queued_calls_write_their_results,
        ],
    );
    suite.everywhere(3, tests![float_sums_repeat_exactly]);
}

pub fn predicates<T: Copy>(operand: T) -> [Predicate<T>; 6] {
    use Predicate::{Eq, Ge, Gt, Le, Lt, Ne};
    [Eq, Ne, Lt, Le, Gt, Ge].map(|predicate| predicate(operand))
}

pub fn passes<T: Sample>(predicate: Predicate<T>, value: T) -> bool {
    match predicate {
        Predicate::Eq(operand) => value == operand,
        Predicate::Ne(operand) => value != operand,
        Predicate::Lt(operand) => value < operand,
        Predicate::Le(operand) => value <= operand,
        Predicate::Gt(operand) => value > operand,
        Predicate::Ge(operand) => value >= operand,
        _ => unreachable!("the reference lacks {predicate:?}"),
    }
}

fn unaligned_ranges_match_the_reference<T: Sample>(case: &Case) -> Result<()> {
    let (device, longest) = (&case.device, case.size(9_001, 2_000_003));
    let values = T::randoms(&mut case.rng(), longest + 8);
    let buffer = case.upload(&values)?;
    for len in [1, 2, 3, 4, 5, 31, 255, 1024, 1027, longest] {
        for range in (0..4).map(|start| start..start + len) {
            let (view, values) = (buffer.view().slice(range.clone()), &values[range.clone()]);
            let stats = stats_of(values).expect("the range is not empty");
            assert_eq!(device.sum(view)?, stats.sum, "{range:?}");
            assert_eq!(device.min(view)?, Some(stats.min), "{range:?}");
            assert_eq!(device.max(view)?, Some(stats.max), "{range:?}");
            let at_most = values.iter().filter(|&&value| value <= values[0]).count();
            assert_eq!(device.count(view, Predicate::Le(values[0]))?, at_most, "{range:?}");
        }
    }
    Ok(())
}

fn edge_values_compare_as_in_rust<T: Sample>(case: &Case) -> Result<()> {
    let (device, edges) = (&case.device, case.upload(T::EDGES)?);
    for predicate in T::EDGES.iter().copied().flat_map(predicates) {
        let each: Vec<_> = T::EDGES.iter().map(|&value| passes(predicate, value)).collect();
        let count = each.iter().filter(|&&passed| passed).count();
        assert_eq!(device.count(&edges, predicate)?, count, "{predicate:?}");
        assert_eq!(device.all(&edges, predicate)?, count == each.len(), "{predicate:?}");
        assert_eq!(device.any(&edges, predicate)?, count > 0, "{predicate:?}");
        assert_eq!(device.vote_all(&edges, 1, predicate)?, each, "{predicate:?}");
        assert_eq!(device.vote_any(&edges, 1, predicate)?, each, "{predicate:?}");
    }
    for pair in T::EDGES.iter().flat_map(|&a| T::EDGES.iter().map(move |&b| [a, b])) {
        let expected = stats_of(&pair).map(|stats| (stats.min, stats.max));
        let found = device.min(&pair)?.zip(device.max(&pair)?);
        assert_eq!(printed(found), printed(expected), "{pair:?}");
    }
    Ok(())
}

fn votes_match_the_reference<T: Sample>(case: &Case) -> Result<()> {
    let (mut rng, [zero, one]) = (case.rng(), [0, 1].map(T::small));
    for block_len in [1, 2, 4, 33, 128, 256, 1000, 2048, 2049, 5000] {
        let blocks = case.size(29, (1_000_000 / block_len).min(50_000));
        let mut values = vec![zero; blocks * block_len - block_len / 2 + 1];
        for block in values.chunks_mut(block_len) {
            let spot = [0, rng.usize(..block.len()), block.len() - 1][rng.usize(..3)];
            block[spot] = if rng.bool() { one } else { zero };
        }
        let buffer = case.upload(&values)?;
        for start in [0, 1] {
            let (view, what) = (buffer.view().slice(start..), (block_len, start));
            let any: Vec<_> = values[start..].chunks(block_len).map(|b| b.contains(&one)).collect();
            let none: Vec<_> = any.iter().map(|any| !any).collect();
            assert_same(&case.device.vote_any(view, block_len, Predicate::Gt(zero))?, &any, what);
            assert_same(&case.device.vote_all(view, block_len, Predicate::Eq(zero))?, &none, what);
        }
    }
    for block_len in [3, 1 << 62, usize::MAX] {
        assert_eq!(case.device.vote_any(&[zero, one], block_len, Predicate::Eq(one))?, [true]);
    }
    Ok(())
}

fn empty_input_gives_the_identity<T: Sample>(case: &Case) -> Result<()> {
    let (device, buffer) = (&case.device, case.upload(&[T::small(1); 3])?);
    let (nothing, one) = (case.upload::<T>(&[])?, Predicate::Eq(T::small(1)));
    for view in [nothing.view(), buffer.view().slice(1..1), buffer.view().slice(3..)] {
        assert_eq!(device.sum(view)?, T::small(0).into());
        assert_eq!((device.min(view)?, device.max(view)?), (None, None));
        assert_eq!(device.count(view, one)?, 0);
        assert_eq!((device.all(view, one)?, device.any(view, one)?), (true, false));
        assert!(device.vote_all(view, 4, one)?.is_empty());
    }
    Ok(())
}

fn one_dissenter_is_found_anywhere(case: &Case) -> Result<()> {
    let (device, len) = (&case.device, case.size(4099, 5_000_003));
    let mut values = vec![0i32; 2 * len - 1];
    values[len - 1] = -1;
    let buffer = case.upload(&values)?;
    for spot in [0, 1, 2, 3, 4, len / 2, len - 4, len - 3, len - 2, len - 1] {
        let view = buffer.view().slice(len - 1 - spot..).slice(..len);
        assert!(!device.all(view, Predicate::Eq(0))?, "at {spot}");
        assert!(device.any(view, Predicate::Lt(0))?, "at {spot}");
    }
    for beside in [buffer.view().slice(..len - 1), buffer.view().slice(len..)] {
        assert!(device.all(beside, Predicate::Eq(0))? && !device.any(beside, Predicate::Lt(0))?);
    }
    Ok(())
}

fn sums_widen_to_64_bits(case: &Case) -> Result<()> {
    let device = &case.device;
    assert_eq!(device.sum(&[u32::MAX; 1000])?, 1000 * u64::from(u32::MAX));
    assert_eq!(device.sum(&[i32::MIN; 1000])?, 1000 * i64::from(i32::MIN));
    assert_eq!(device.sum(&[f32::MAX; 4])?, 4.0 * f64::from(f32::MAX));
    assert_eq!(device.sum(&[u64::MAX, 2])?, 1);
    assert!(device.sum(&[1.0, f64::NAN])?.is_nan());
    Ok(())
}

fn float_sums_repeat_exactly(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    let spread = |_| (rng.f64() - 0.5) * 2f64.powi(rng.i32(..).rem_euclid(30));
    let values: Vec<_> = (0..case.size(5000, 3_000_000)).map(spread).collect();
    let first = case.device.sum(&values)?;
    let magnitude: f64 = values.iter().map(|value| value.abs()).sum();
    assert!((first - values.iter().sum::<f64>()).abs() < 1e-9 * magnitude);
    let buffer = case.upload(&values)?;
    for _ in 0..10 {
        assert_eq!(case.device.sum(&buffer)?.to_bits(), first.to_bits());
    }
    Ok(())
}

fn queued_calls_write_their_results(case: &Case) -> Result<()> {
    let (stream, buffer) = (Stream::new(&case.device)?, case.upload(&[4, -7, 0, 0, 9])?);
    let (input, zero) = (buffer.view(), Predicate::Eq(0));
    let (mut sum, mut count) = (case.zeroed(1)?, case.zeroed(1)?);
    let (mut extremes, mut flags) = (case.zeroed::<i32>(4)?, case.upload(&[7; 9])?);
    let completions = [
        stream.sum_async(input, sum.output())?,
        stream.count_async(input, zero, count.output())?,
        stream.min_async(input, extremes.output_slice(0..1))?,
        stream.max_async(input, extremes.output_slice(1..2))?,
        stream.min_async(input.slice(..0), extremes.output_slice(2..3))?,
        stream.max_async(input.slice(..0), extremes.output_slice(3..4))?,
        stream.all_async(input, zero, flags.output_slice(0..1))?,
        stream.any_async(input, zero, flags.output_slice(1..2))?,
        stream.vote_all_async(input, 2, zero, flags.output_slice(2..5))?,
        stream.vote_any_async(input, 2, Predicate::Gt(0), flags.output_slice(5..8))?,
    ];
    completions.into_iter().try_for_each(|completion| completion.wait())?;
    assert_eq!((sum.to_vec()?, count.to_vec()?), (vec![6], vec![2]));
    assert_eq!(extremes.to_vec()?, [-7, 9, i32::MAX, i32::MIN]);
    assert_eq!(flags.to_vec()?, [0, 1, 0, 1, 0, 1, 0, 1, 7]);
    Ok(())
}
