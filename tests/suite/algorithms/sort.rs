//! Radix sorts.

use std::cmp::Ordering;
use std::fmt::Debug;

use anyhow::Result;
use bytemuck::Pod;
use interwarp::SortOrder::{self, Ascending, Descending};
use interwarp::gpu::SortKey;
use interwarp::{Device, Error, Stream};

use super::{assert_same_bits, devices, lengths};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, random_bits};

pub fn register(suite: &mut Suite) {
    suite.everywhere(1, tests![each_call_is_stable<u8, i16, u32, f32, i64, f64, u128>]);
    suite.everywhere(
        1,
        tests![
            any_length_is_sorted,
            passes_with_one_digit_are_left_out,
            special_floats_have_their_places,
            values_may_have_any_size,
            outputs_must_fit
        ],
    );
    suite.simulator(1, tests![late_tiles_are_counted]);
}

trait Key: SortKey + Debug {
    fn compare(&self, other: &Self) -> Ordering;
}

macro_rules! keys {
    ($compare:expr; $($key:ty),*) => {$(
        impl Key for $key {
            fn compare(&self, other: &Self) -> Ordering {
                let compare: fn(&Self, &Self) -> Ordering = $compare;
                compare(self, other)
            }
        }
    )*};
}

keys!(Ord::cmp; u8, i16, u32, i64, u64, u128);
keys!(|a, b| a.is_nan().cmp(&b.is_nan()).then(a.total_cmp(b)); f32, f64);

/// The rows in the order of a stable sort.
fn order_of<K: Key>(keys: &[K], order: SortOrder) -> Vec<usize> {
    let mut rows = Vec::from_iter(0..keys.len());
    rows.sort_by(|&a, &b| match order {
        Ascending => keys[a].compare(&keys[b]),
        Descending => keys[b].compare(&keys[a]),
    });
    rows
}

fn picked<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}

fn check_pairs<K: Key, V: Pod + Debug>(
    device: &Device,
    keys: &[K],
    values: &[V],
    order: SortOrder,
) -> Result<()> {
    let (rows, found) = (order_of(keys, order), device.sort_pairs(keys, values, order)?);
    assert_same_bits(&found.0, &picked(keys, &rows), (order, keys.len()));
    assert_same_bits(&found.1, &picked(values, &rows), (order, keys.len()));
    Ok(())
}

/// Each key comes about three times. The order among NaNs is open, so all have the same bits.
fn each_call_is_stable<K: Key + PartialEq>(case: &Case) -> Result<()> {
    let (mut rng, len, [device, impatient]) = (case.rng(), case.size(300, 300_000), devices(case));
    let mut distinct = random_bits::<K>(&mut rng, len / 3);
    #[allow(clippy::eq_op, reason = "it finds NaNs")]
    distinct
        .iter_mut()
        .filter(|key| key != key)
        .for_each(|nan| bytemuck::bytes_of_mut(nan).fill(0xFF));
    let keys = Vec::from_iter((0..len).map(|_| distinct[rng.usize(..distinct.len())]));
    let (one, other) =
        if case.seed.is_multiple_of(2) { (Ascending, Descending) } else { (Descending, Ascending) };
    let rows = order_of(&keys, one);
    assert_same_bits(&device.sort(&keys, one)?, &picked(&keys, &rows), one);
    assert_same(&impatient.argsort(&keys, one)?, &rows, one);
    check_pairs(&device, &keys, &random_bits::<f32>(&mut rng, len), other)
}

fn any_length_is_sorted(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    for (turn, len) in lengths(case, case.size(2048, 8192)).into_iter().enumerate() {
        let device = &devices(case)[turn % 2];
        let keys = random_bits::<i16>(&mut rng, len);
        let rows = device.argsort_on_device::<_, i32>(&keys, Ascending)?.to_vec()?;
        assert_same(
            &Vec::from_iter(rows.iter().map(|&row| row as usize)),
            &order_of(&keys, Ascending),
            len,
        );
        // The last digit is the one that a short tile's missing rows get.
        let mut keys = random_bits::<u32>(&mut rng, len.min(case.size(100, len)));
        keys.iter_mut().step_by(3).for_each(|key| *key |= 0xFF00_FFFF);
        let found = device.sort(&keys, Ascending)?;
        keys.sort_unstable();
        assert_same(&found, &keys, len);
    }
    Ok(())
}

/// An odd and an even number of passes must both end in the output.
fn passes_with_one_digit_are_left_out(case: &Case) -> Result<()> {
    let (mut rng, len) = (case.rng(), case.size(50, 100_000));
    for mask in [0u64, 0x0F00, 0xFF00_0000_0000_00FF, 0x00F0_0101_0000] {
        let keys =
            Vec::from_iter((0..len).map(|_| rng.i64(..) & mask as i64 ^ 0x1122_3344_5566_7788));
        check_pairs(&case.device, &keys, &random_bits::<u64>(&mut rng, len), Descending)?;
    }
    assert!(case.device.counter("sort.left_out") != Some(0));
    Ok(())
}

fn special_floats_have_their_places(case: &Case) -> Result<()> {
    let (inf, nan) = (f32::INFINITY, f32::NAN.abs());
    let keys = [-nan, 0.0, inf, -0.0, nan, -inf, -1.0];
    let mut expected = [-inf, -1.0, -0.0, 0.0, inf, nan, -nan];
    assert_same_bits(&case.device.sort(&keys, Ascending)?, &expected, Ascending);
    expected.reverse();
    assert_same_bits(&case.device.sort(&keys, Descending)?, &expected, Descending);
    Ok(())
}

fn values_may_have_any_size(case: &Case) -> Result<()> {
    let (mut rng, len) = (case.rng(), case.size(200, 100_000));
    let (device, keys) = (&case.device, random_bits::<u8>(&mut rng, len));
    check_pairs(device, &keys, &random_bits::<u8>(&mut rng, len), Ascending)?;
    check_pairs(device, &keys, &random_bits::<[u16; 4]>(&mut rng, len), Ascending)?;
    check_pairs(device, &keys, &random_bits::<[u32; 5]>(&mut rng, len), Descending)?;
    assert_eq!(device.sort_pairs(&[2u8, 1], &[(); 2], Ascending)?, (vec![1, 2], vec![(); 2]));
    Ok(())
}

fn outputs_must_fit(case: &Case) -> Result<()> {
    let (stream, keys) = (Stream::new(&case.device)?, case.upload(&[3u32, 1, 2])?);
    let (mut short, mut right) = (case.zeroed::<u32>(2)?, case.zeroed(3)?);
    let outcome = stream.sort_async(keys.view(), Ascending, short.output());
    assert_error!(outcome, Error::LengthMismatch { .. }, "`sorted`");
    let outcome = stream.argsort_async(keys.view(), Ascending, short.output());
    assert_error!(outcome, Error::LengthMismatch { .. }, "`rows`");
    let outcome = stream.sort_pairs_async(
        keys.view(),
        keys.view(),
        Ascending,
        right.output(),
        short.output(),
    );
    assert_error!(outcome, Error::LengthMismatch { .. }, "`sorted_values`");
    assert_error!(
        case.device.sort_pairs(&keys, &short, Ascending),
        Error::LengthMismatch { .. },
        "`values`"
    );
    Ok(())
}

fn late_tiles_are_counted(case: &Case) -> Result<()> {
    let ([_, impatient], keys) = (devices(case), random_bits::<u8>(&mut case.rng(), 5000));
    assert_same(&impatient.argsort(&keys, Descending)?, &order_of(&keys, Descending), "the rows");
    assert!(case.counter("sort.late_tile") > 0);
    Ok(())
}
