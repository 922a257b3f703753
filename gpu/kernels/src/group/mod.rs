//! Bulk calls on the aggregator.

use interwarp_gpu::group::{AggregatorView, Stats};
use interwarp_gpu::{AtomicView, Number, Output, Pod, View};

use crate::family::family;
use crate::table::{export, insert_rows};

family! {
    /// Merges one record for each key: from `values` if it is not empty, else from `partials`.
    pub fn aggregate<K: Pod, V: Number>(
        table: AggregatorView<'_, K, V>,
        keys: View<'_, K>,
        values: View<'_, V>,
        partials: View<'_, Stats<V>>,
        refusals: Output<'_, u8>,
        report: AtomicView<'_, u64>,
    ) {
        insert_rows(keys.len(), refusals, report, |row| {
            let stats = if values.is_empty() { partials.get(row) } else { Stats::of(values.get(row)) };
            table.merge(keys.get(row), stats).map(|()| false)
        });
    }
    class [size_of::<K>(), V::KIND];
    aggregate_4_u32<u32, u32> aggregate_4_i32<u32, i32> aggregate_4_f32<u32, f32>
    aggregate_4_u64<u32, u64> aggregate_4_i64<u32, i64> aggregate_4_f64<u32, f64>
    aggregate_8_u32<u64, u32> aggregate_8_i32<u64, i32> aggregate_8_f32<u64, f32>
    aggregate_8_u64<u64, u64> aggregate_8_i64<u64, i64> aggregate_8_f64<u64, f64>
}

family! {
    /// Exports the groups.
    pub fn groups<K: Pod, V: Number>(
        table: AggregatorView<'_, K, V>,
        keys: Output<'_, K>,
        stats: Output<'_, Stats<V>>,
        report: AtomicView<'_, u64>,
    ) {
        export(table.indices(), keys, stats, report, |index| table.entry_at(index));
    }
    class [size_of::<K>(), V::KIND];
    groups_4_u32<u32, u32> groups_4_i32<u32, i32> groups_4_f32<u32, f32>
    groups_4_u64<u32, u64> groups_4_i64<u32, i64> groups_4_f64<u32, f64>
    groups_8_u32<u64, u32> groups_8_i32<u64, i32> groups_8_f32<u64, f32>
    groups_8_u64<u64, u64> groups_8_i64<u64, i64> groups_8_f64<u64, f64>
}
