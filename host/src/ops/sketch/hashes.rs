//! The hash of a key that never changes, which docs/sketches.md describes.

use interwarp_kernels::key_column::KeyColumn;
use interwarp_kernels::sketch::hyperloglog_hash;

use crate::ops::keys::{over, written};
use crate::runtime::{Buffer, Device, Result};

/// Queues the hashing of each row.
pub(crate) fn public_hashes(device: &Device, columns: &[KeyColumn<'_>]) -> Result<Buffer<u64>> {
    written(device, columns[0].rows, |out| {
        columns.iter().enumerate().try_for_each(|(place, &column)| {
            device.stream.queue(over(column.rows), hyperloglog_hash, (column, place == 0, out))
        })
    })
}
