//! Turns a call's results on the device into the vector that its caller gets.

use bytemuck::Pod;

use crate::runtime::{Buffer, Result};

/// Downloads flags that are each 1 or 0.
pub(super) fn download_flags(flags: &Buffer<u8>) -> Result<Vec<bool>> {
    // The vector keeps its memory.
    Ok(flags.to_vec()?.into_iter().map(|flag| flag != 0).collect())
}

/// Downloads two equally long columns, and makes one element of each row.
pub(super) fn download_zipped<A: Pod, B: Pod, T>(
    left: &Buffer<A>,
    right: &Buffer<B>,
    join: impl Fn(A, B) -> T + Sync,
) -> Result<Vec<T>> {
    let (left, right) = (left.to_vec()?, right.to_vec()?);
    Ok(left.into_iter().zip(right).map(|(left, right)| join(left, right)).collect())
}
