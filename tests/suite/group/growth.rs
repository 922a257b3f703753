//! Batches with no estimate of their groups.

use anyhow::{Result, bail};
use interwarp::{Aggregator, Bins, Error, Measures};

use super::{PATHS, by_key, reference};
use crate::harness::{Case, Suite};
use crate::map::Bits;
use crate::numbers::Sample;
use crate::support::{assert_error, assert_same};

pub fn register(suite: &mut Suite) {
    suite.everywhere(4, tests![random_batches_act_like_a_btree_map]);
    suite.everywhere(
        1,
        tests![
            memory_follows_the_groups,
            a_failed_growth_leaves_the_table_whole,
            keys_that_fool_the_estimate_are_listed,
        ],
    );
}

fn random_batches_act_like_a_btree_map(case: &Case) -> Result<()> {
    let (mut rng, most) = (case.rng(), case.size(600, 200_000));
    let device = case.device.forcing(PATHS.get(rng.usize(..6)).copied());
    let mut table = Aggregator::<u64, i64>::new(&device, Measures::STATS)?;
    let (mut keys, mut values) = (Vec::new(), Vec::new());
    for _ in 0..5 {
        let (rows, distinct) = (rng.usize(..most), 1 + (rng.usize(..most) >> rng.u32(..8)));
        // Scattered, consecutive and strided keys.
        let stride = rng.choice([u64::nth(0), 1, 1 << 40]).unwrap_or(1);
        let first = keys.len();
        keys.extend(
            (0..rows).map(|_| rng.u64(..distinct as u64).wrapping_sub(2).wrapping_mul(stride)),
        );
        values.extend(i64::randoms(&mut rng, rows));
        table.add(&keys[first..], &values[first..])?;
        let expected = reference(&keys, &values);
        assert_eq!(table.len()?, expected.len());
        assert_same(&by_key(table.groups()?)?, &expected, "the groups");
    }
    Ok(())
}

fn memory_follows_the_groups(case: &Case) -> Result<()> {
    let rows = case.size(4000, 4_000_000);
    for groups in [1, 100, rows / 4, rows] {
        for stride in [1, 1 << 10] {
            let keys = Vec::from_iter((0..rows).map(|row| (row % groups) as u32 * stride));
            let mut table = Aggregator::<u32, u32>::new(&case.device, Measures::NONE)?;
            table.add(&keys, &keys)?;
            let slots = table.slots();
            assert!(
                (groups * 3 / 2..groups * 5 / 2 + 200).contains(&slots),
                "{slots} slots for {groups}"
            );
        }
    }
    Ok(())
}

fn a_failed_growth_leaves_the_table_whole(case: &Case) -> Result<()> {
    let mut table = Aggregator::<u32, u32>::new(&case.device, Measures::STATS)?;
    table.add(&[1, 2, 1], &[3, 4, 5])?;
    assert_error!(table.reserve(1 << 38), Error::OutOfMemory { .. });
    assert_error!(table.reserve(usize::MAX), Error::TooLarge { .. });
    table.reserve(1000)?;
    assert!(table.slots() >= 2000);
    assert_eq!(by_key(table.groups()?)?, reference(&[1, 2, 1], &[3, 4, 5]));
    Ok(())
}

/// They all fall into one register of the sketch, which only the table's secret seed allows.
fn keys_that_fool_the_estimate_are_listed(case: &Case) -> Result<()> {
    let mut table = Aggregator::<u32, u32>::new(&case.device, Measures::STATS)?;
    let registers = Bins { seed: table.salt(), count: 1024 };
    let keys = Vec::from_iter((0..).filter(|&key| registers.of(key) == 0).take(200));
    let Err(Error::TableFull { refused, rows, .. }) = table.add(&keys, &keys) else {
        bail!("the estimate was not fooled");
    };
    assert_eq!((refused, rows.len()), (200 - table.slots(), 200 - table.slots()));
    let left = Vec::from_iter(rows.iter().map(|&row| keys[row]));
    table.reserve(refused)?;
    table.add(&left, &left)?;
    assert_same(&by_key(table.groups()?)?, &reference(&keys, &keys), "the groups");
    Ok(())
}
