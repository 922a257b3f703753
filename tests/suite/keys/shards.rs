//! Shards, and the helpers of the Python package.

use anyhow::Result;
use interwarp::__private::{bytes_of, column_of, limited, packed};
use interwarp::{ColumnType, Error, Shards};
use xxhash_rust::xxh64::xxh64;

use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same};

pub fn register(suite: &mut Suite) {
    suite.everywhere(1, tests![shards_follow_the_documented_hash, strided_arrays_are_packed]);
}

fn shards_follow_the_documented_hash(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    for (rows, count) in [(0, 3), (9, 1), (case.size(300, 300_000), 7)] {
        let numbers = Vec::from_iter((0..rows).map(|_| rng.u32(..99)));
        let names = Vec::from_iter(numbers.iter().map(|number| "x".repeat(*number as usize % 5)));
        let shard = |row: usize| {
            let hash = xxh64(names[row].as_bytes(), xxh64(&numbers[row].to_le_bytes(), 0));
            (hash as u32 as usize * count) >> 32
        };
        let (shards, mut order) =
            (Shards::new(&case.device, (&numbers, &names), count)?, Vec::from_iter(0..rows));
        order.sort_by_key(|&row| shard(row));
        assert_same(
            &shards.rows().to_vec()?,
            &Vec::from_iter(order.iter().map(|&row| row as u32)),
            count,
        );
        assert_eq!(
            shards.sizes(),
            Vec::from_iter((0..count).map(|it| (0..rows).filter(|&row| shard(row) == it).count()))
        );
        assert_same(
            &shards.arrange(&names)?.to_vec::<String>()?,
            &Vec::from_iter(order.iter().map(|&row| names[row].clone())),
            count,
        );
        assert_error!(shards.arrange(&[1u8]), Error::LengthMismatch { .. });
    }
    assert_error!(Shards::new(&case.device, &[1], 0), Error::InvalidData { .. }, "shards");
    Ok(())
}

fn strided_arrays_are_packed(case: &Case) -> Result<()> {
    let (device, bytes) = (&case.device, case.upload(&Vec::from_iter(0..24u8))?);
    // Three rows of four 2-byte elements, transposed and with the rows reversed.
    let turned = column_of(
        ColumnType::Bytes(2),
        packed(device, bytes.view(), 16, &[(2, 2), (3, -8)], 2)?,
        None,
    );
    assert_eq!(bytes_of(&turned)?, [16, 17, 8, 9, 0, 1, 18, 19, 10, 11, 2, 3]);
    assert_eq!(packed(device, bytes.view(), 23, &[(3, 0)], 1)?.to_vec()?, [23; 3]);
    assert_eq!(limited(&case.upload(&[1, u64::MAX])?, 5)?.to_vec()?, [1, 5]);
    Ok(())
}
