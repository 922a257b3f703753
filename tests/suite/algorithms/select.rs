//! Selections and partitions.

use std::fmt::Debug;

use anyhow::Result;
use bytemuck::Pod;
use interwarp::gpu::Number;
use interwarp::{Buffer, Error, Predicate, Stream};

use super::{assert_same_bits, devices, lengths};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, random_bits};

pub fn register(suite: &mut Suite) {
    suite.everywhere(1, tests![predicates_agree_with_the_operators<u32, i32, f32, u64, i64, f64>]);
    suite.everywhere(
        1,
        tests![
            flags_pick_elements_of_any_size,
            queued_calls_fill_the_front,
            a_small_result_takes_little_memory
        ],
    );
}

fn split<T: Copy>(values: &[T], keeps: impl Fn(usize) -> bool) -> [Vec<T>; 2] {
    [true, false].map(|side| {
        (0..values.len()).filter(|&row| keeps(row) == side).map(|row| values[row]).collect()
    })
}

/// Random bits include NaNs.
fn predicates_agree_with_the_operators<T: Number>(case: &Case) -> Result<()> {
    let values = random_bits::<T>(&mut case.rng(), case.size(9000, 3_000_000));
    let (input, pivot, [device, impatient]) = (case.upload(&values)?, values[7], devices(case));
    let [kept, others] = split(&values, |row| values[row] < pivot);
    let found = impatient.partition(&input, Predicate::Lt(pivot))?;
    assert_same_bits(&found.0, &kept, "the kept");
    assert_same_bits(&found.1, &others, "the others");
    let few = &values[..300];
    for (predicate, passes) in [
        (Predicate::Ge(pivot), T::ge as fn(&T, &T) -> bool),
        (Predicate::Eq(pivot), T::eq),
        (Predicate::Ne(pivot), T::ne),
    ] {
        let [kept, _] = split(few, |row| passes(&few[row], &pivot));
        assert_same_bits(&device.select(few, predicate)?, &kept, predicate);
    }
    Ok(())
}

fn flags_pick_elements_of_any_size(case: &Case) -> Result<()> {
    fn with<T: Pod + Debug>(case: &Case, tile: usize) -> Result<()> {
        let mut rng = case.rng();
        for (turn, len) in lengths(case, tile).into_iter().enumerate() {
            let (values, share) =
                (random_bits::<T>(&mut rng, len), [0.5, 1.0, 0.0, 0.01][turn % 4]);
            let flags = Vec::from_iter((0..len).map(|_| rng.f32() < share));
            let ([kept, others], device) =
                (split(&values, |row| flags[row]), &devices(case)[turn % 2]);
            let found = device.partition(&values, &flags)?;
            assert_same_bits(&found.0, &kept, len);
            assert_same_bits(&found.1, &others, len);
        }
        Ok(())
    }
    with::<u32>(case, 8192)?;
    with::<[f32; 2]>(case, 4096)?;
    with::<[u8; 3]>(case, 4096)?;
    with::<[u32; 3]>(case, 4096)
}

fn queued_calls_fill_the_front(case: &Case) -> Result<()> {
    let (stream, values) = (Stream::new(&case.device)?, case.upload(&[1u32, 2, 3, 4])?);
    let (flags, mut kept, mut others) =
        (case.upload(&[0u8, 7, 0, 255])?, case.zeroed(4)?, case.zeroed(4)?);
    let selected = stream.select_async(values.view(), flags.view(), kept.output())?;
    assert_eq!((selected.wait()?, kept.to_vec()?), (2, vec![2, 4, 0, 0]));
    let parted =
        stream.partition_async(values.view(), Predicate::Gt(1), kept.output(), others.output())?;
    assert_eq!(
        (parted.wait()?, kept.to_vec()?, others.to_vec()?),
        (3, vec![2, 3, 4, 0], vec![1, 0, 0, 0])
    );

    assert_error!(case.device.select(&values, &[true]), Error::LengthMismatch { .. }, "the flags");
    let short = stream.select_async(values.view(), &flags, kept.output_slice(..3));
    assert_error!(short, Error::LengthMismatch { .. }, "`kept`");
    let short =
        stream.partition_async(values.view(), &flags, kept.output(), others.output_slice(..0));
    assert_error!(short, Error::LengthMismatch { .. }, "`others`");
    Ok(())
}

fn a_small_result_takes_little_memory(case: &Case) -> Result<()> {
    let values = Buffer::from_slice(&case.device, &Vec::from_iter(0..5000u64))?;
    let before = case.device.memory().used_bytes();
    let kept = case.device.select_on_device(&values, Predicate::Lt(3))?;
    assert_eq!(kept.to_vec()?, [0, 1, 2]);
    // On a GPU, other tests allocate meanwhile.
    assert!(!case.device.is_simulated() || case.device.memory().used_bytes() == before + 24);
    Ok(())
}
