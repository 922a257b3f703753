//! Bulk calls on the map.

use interwarp_gpu::map::MapView;
use interwarp_gpu::{AtomicView, Output, Pod, View};

use crate::family::family;
use crate::table::{export, in_step, insert_rows};

family! {
    /// Inserts each row.
    pub fn map_insert<K: Pod, V: Pod>(
        map: MapView<'_, K, V>,
        keys: View<'_, K>,
        values: View<'_, V>,
        refusals: Output<'_, u8>,
        report: AtomicView<'_, u64>,
    ) {
        insert_rows(keys.len(), refusals, report, |row| map.insert(keys.get(row), values.get(row)));
    }
    class [size_of::<K>(), size_of::<V>()];
    map_insert_4_4<u32, u32> map_insert_4_8<u32, u64> map_insert_8_4<u64, u32> map_insert_8_8<u64, u64>
}

family! {
    /// Looks each key up. An absent one leaves its value alone.
    pub fn map_get<K: Pod, V: Pod>(
        map: MapView<'_, K, V>,
        keys: View<'_, K>,
        values: Output<'_, V>,
        found: Output<'_, u8>,
    ) {
        in_step(keys.len(), |row| {
            let value = map.get(keys.get(row));
            // SAFETY: `in_step` gives each row to one thread.
            unsafe {
                if let Some(value) = value {
                    values.write(row, value);
                }
                if !found.is_empty() {
                    found.write(row, value.is_some().into());
                }
            }
        });
    }
    class [size_of::<K>(), size_of::<V>()];
    map_get_4_4<u32, u32> map_get_4_8<u32, u64> map_get_8_4<u64, u32> map_get_8_8<u64, u64>
}

family! {
    /// Exports the entries.
    pub fn map_export<K: Pod, V: Pod>(
        map: MapView<'_, K, V>,
        keys: Output<'_, K>,
        values: Output<'_, V>,
        report: AtomicView<'_, u64>,
    ) {
        export(map.indices(), keys, values, report, |index| map.entry_at(index));
    }
    class [size_of::<K>(), size_of::<V>()];
    map_export_4_4<u32, u32> map_export_4_8<u32, u64> map_export_8_4<u64, u32> map_export_8_8<u64, u64>
}
