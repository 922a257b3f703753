//! Running sums.

use anyhow::Result;
use interwarp::gpu::Number;
use interwarp::{Error, Stream};

use super::{devices, lengths};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, random_bits};

pub fn register(suite: &mut Suite) {
    suite.everywhere(1, tests![integers_wrap, floats_add_up, slices_need_no_alignment]);
}

fn running<T: Number>(values: &[T], add: fn(T, T) -> T) -> Vec<T> {
    let mut sums = vec![T::default()];
    values.iter().for_each(|&value| sums.push(add(sums[sums.len() - 1], value)));
    sums
}

fn check<T: Number>(
    case: &Case,
    add: fn(T, T) -> T,
    values: impl Fn(usize) -> Vec<T>,
) -> Result<()> {
    for len in lengths(case, (80 << 10) / size_of::<T>()) {
        let (values, [device, impatient]) = (values(len), devices(case));
        let sums = running(&values, add);
        assert_same(&device.exclusive_sum(&values)?, &sums[..len], len);
        assert_same(&impatient.inclusive_sum(&values)?, &sums[1..], len);
    }
    Ok(())
}

fn integers_wrap(case: &Case) -> Result<()> {
    check(case, i32::wrapping_add, |len| random_bits(&mut case.rng(), len))?;
    check(case, u64::wrapping_add, |len| random_bits(&mut case.rng(), len))
}

/// The sums stay small whole numbers, so they are exact in any grouping.
fn floats_add_up(case: &Case) -> Result<()> {
    let small = |len| random_bits::<i8>(&mut case.rng(), len).into_iter().map(|n| n % 8);
    check(case, |a: f32, b| a + b, |len| small(len).map(f32::from).collect())?;
    check(case, |a: f64, b| a + b, |len| small(len).map(f64::from).collect())?;
    let sums = case.device.inclusive_sum(&[1.0, f32::INFINITY, 1.0, f32::NAN, 1.0])?;
    assert_eq!(format!("{sums:?}"), "[1.0, inf, inf, NaN, NaN]");
    Ok(())
}

fn slices_need_no_alignment(case: &Case) -> Result<()> {
    let (stream, len) = (Stream::new(&case.device)?, case.size(21_001, 1_000_001));
    let values = random_bits::<u32>(&mut case.rng(), len + 8);
    let input = case.upload(&values)?;
    for (from, to) in [(1, 4), (4, 3), (4, 4)] {
        let (part, mut out) = (input.view().slice(from..from + len), case.zeroed(len + 8)?);
        stream.inclusive_sum_async(part, out.output_slice(to..to + len))?.wait()?;
        let mut expected = vec![0; len + 8];
        expected[to - 1..to + len]
            .copy_from_slice(&running(&values[from..from + len], u32::wrapping_add));
        assert_same(&out.to_vec()?, &expected, (from, to));
    }
    let outcome = stream.exclusive_sum_async(input.view(), case.zeroed(3)?.output());
    assert_error!(outcome, Error::LengthMismatch { found: 3, .. }, "`out`");
    Ok(())
}
