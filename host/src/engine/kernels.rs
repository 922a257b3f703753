//! The engine's kernels by name, so that they can be compiled early.

use interwarp_kernels::partition::partition_offsets;
use interwarp_kernels::table::table_census;

use crate::runtime::{Device, Entry};

/// Those that size a table and sort rows, for keys of `key` bytes.
pub(crate) fn kernels(device: &Device, key: usize) -> Vec<Entry> {
    let sorting = format!("partition_count_{key} partition_offsets partition_scatter_{key}!");
    let sizing = format!("table_census table_sketch_{key}");
    [
        device.entries_beside(partition_offsets, &sorting),
        device.entries_beside(table_census, &sizing),
    ]
    .concat()
}
