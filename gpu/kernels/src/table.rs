//! Bulk calls on the map and the aggregator.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::map::{AggregatorView, InsertError, MapView, Stats};
use interwarp_gpu::warp::{self, Lanes};
use interwarp_gpu::{AtomicView, Item, Number, Output, Pod, View, grid};

use crate::family::family;

/// Calls `visit` on this thread's share of `0..len`. The warp meets after each
/// round, so that its accesses to input and output stay side by side.
#[inline(always)]
fn in_step(len: usize, mut visit: impl FnMut(usize)) {
    let lane = warp::lane() as usize;
    let mut first = grid::rank() - lane;
    while first < len {
        if first + lane < len {
            visit(first + lane);
        }
        Lanes::FULL.sync();
        first += grid::threads();
    }
}

/// Runs `insert` on each row. Reports how many were new and how many were
/// refused, and flags the refused ones.
#[inline(always)]
fn insert_rows(
    rows: usize,
    refusals: Output<'_, u8>,
    report: AtomicView<'_, u64>,
    insert: impl Fn(usize) -> Result<bool, InsertError>,
) {
    let (mut new, mut refused) = (0, 0);
    in_step(rows, |row| {
        let outcome = insert(row);
        new += u32::from(outcome == Ok(true));
        refused += u32::from(outcome.is_err());
        if !refusals.is_empty() {
            // SAFETY: `in_step` gives each row to one thread.
            unsafe { refusals.write(row, outcome.is_err().into()) };
        }
    });
    // A grid of resident blocks leaves a warp far fewer than 2^32 rows.
    let (new, refused) = (Lanes::FULL.sum(new), Lanes::FULL.sum(refused));
    if warp::lane() == 0 {
        report.at(0).fetch_add(new.into(), Relaxed, Device);
        report.at(1).fetch_add(refused.into(), Relaxed, Device);
    }
}

/// Packs the entries into `keys` and `values` while they fit. Reports their
/// number, and the room.
#[inline(always)]
fn export<K: Item, V: Item>(
    indices: usize,
    keys: Output<'_, K>,
    values: Output<'_, V>,
    report: AtomicView<'_, u64>,
    entry_at: impl Fn(usize) -> Option<(K, V)>,
) {
    if grid::rank() == 0 {
        report.at(1).store(keys.len() as u64, Relaxed, Device);
    }
    in_step(indices, |index| {
        let Some((key, value)) = entry_at(index) else {
            return;
        };
        let row = Lanes::converged(0).tickets(report.at(0)) as usize;
        if row < keys.len() {
            // SAFETY: no other thread gets this ticket.
            unsafe {
                keys.write(row, key);
                values.write(row, value);
            }
        }
    });
}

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
