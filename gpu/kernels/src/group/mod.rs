//! Bulk calls on the aggregator.

mod whole;

use interwarp_gpu::__private::group::{
    self as bulk, CacheShape, DirectBatch, FloatMoments, IntegerMoments, Keys, Kind, Moments,
    NoMoments, Results, Totals, ValueColumn, ValueColumnWith,
};
use interwarp_gpu::__private::map::SlotOrder;
use interwarp_gpu::__private::partition::sketch_some;
use interwarp_gpu::atomic::{Integer, Relaxed, Scope::Device};
use interwarp_gpu::{AtomicView, Output, Pod, Shared, View, grid, kernel};

pub use self::whole::{WholeBinsWith, group_whole};
use crate::Exclusive;
use crate::column::InputColumn;
use crate::findings::Findings;

/// The totals of a row that is a `Stats` or a `Partial`.
#[inline(always)]
fn totals(records: InputColumn<'_>, row: usize, kind: Kind) -> Totals {
    // SAFETY: both kinds of record are aligned to 8 bytes.
    let (words, partials) = unsafe { (records.elements::<u64>(), records.elements()) };
    let word = |nth| words.get(row * (records.size() / 8) + nth);
    let (min, max) = match records.size() {
        32 => (word(3) & u64::from(u32::MAX), word(3) >> 32),
        40 => (word(3), word(4)),
        _ => return partials.get(row),
    };
    Totals::of_stats(kind, [word(0), word(1), word(2), min, max])
}

/// Counts each value straight in the table.
#[kernel(
    instances(
        group_add_plain<NoMoments>, group_add_integer<IntegerMoments>,
        group_add_float<FloatMoments>,
    ),
    unsafe(class = [M::ID])
)]
pub fn group_add<M: Moments>(
    column: Exclusive<ValueColumnWith<'_, M>>,
    keys: InputColumn<'_>,
    values: InputColumn<'_>,
    flags: Output<'_, u8>,
    refused: AtomicView<'_, u64>,
) {
    let batch = DirectBatch { len: keys.rows(), flags, refused };
    batch.add(column.get(), |row| (keys.bits(row), values.bits(row)));
}

/// Merges each record straight into the table, and skips those that stand for no rows.
#[kernel(
    instances(
        group_merge_plain<NoMoments>, group_merge_integer<IntegerMoments>,
        group_merge_float<FloatMoments>,
    ),
    unsafe(class = [M::ID])
)]
pub fn group_merge<M: Moments>(
    column: Exclusive<ValueColumnWith<'_, M>>,
    keys: InputColumn<'_>,
    records: InputColumn<'_>,
    flags: Output<'_, u8>,
    refused: AtomicView<'_, u64>,
) {
    let (column, batch) = (column.get(), DirectBatch { len: keys.rows(), flags, refused });
    batch.merge(column, |row| (keys.bits(row), totals(records, row, column.terms.kind)));
}

/// Leaves a verdict other than zero if a cache of `slots` slots can gather the rows as they lie,
/// and after it the number of groups, if the sample tells that. It is one block, with shared
/// memory to count a sample in.
#[kernel]
pub fn group_survey(keys: InputColumn<'_>, slots: u32, findings: Findings<'_>) {
    let found = bulk::survey(Shared::dynamic(), keys.rows(), slots, |row| keys.bits(row));
    if grid::rank() == 0 {
        findings.publish(found.verdict, found.groups);
    }
}

/// Sketches the distinct keys that are not in the table, among one of each `stride` rows.
#[kernel]
pub fn group_sketch(
    table: Exclusive<Keys<'_>>,
    keys: InputColumn<'_>,
    stride: usize,
    registers: AtomicView<'_, u32>,
) {
    let absent = |row| table.hash_if_absent(keys.bits(row));
    // SAFETY: the host gives the shared memory.
    unsafe { sketch_some(keys.rows(), stride, registers, absent) };
}

/// Counts each value through shared memory, and adds the rows left out to `refused`.
/// After a survey, either the launch on the bins runs, or the one on the input.
#[kernel(
    instances(
        group_gather_4_4_plain<u32, u32, NoMoments>, group_gather_4_8_plain<u32, u64, NoMoments>,
        group_gather_8_4_plain<u64, u32, NoMoments>, group_gather_8_8_plain<u64, u64, NoMoments>,
        group_gather_4_4_integer<u32, u32, IntegerMoments>,
        group_gather_4_8_integer<u32, u64, IntegerMoments>,
        group_gather_8_4_integer<u64, u32, IntegerMoments>,
        group_gather_8_8_integer<u64, u64, IntegerMoments>,
        group_gather_4_4_float<u32, u32, FloatMoments>,
        group_gather_4_8_float<u32, u64, FloatMoments>,
        group_gather_8_4_float<u64, u32, FloatMoments>,
        group_gather_8_8_float<u64, u64, FloatMoments>,
    ),
    unsafe(class = [size_of::<K>(), size_of::<W>(), M::ID])
)]
pub fn group_gather<K: Integer, W: Pod, M: Moments>(
    column: Exclusive<ValueColumnWith<'_, M>>,
    keys: View<'_, K>,
    values: View<'_, W>,
    offsets: View<'_, u32>,
    survey: View<'_, u64>,
    cache: CacheShape,
    refused: AtomicView<'_, u64>,
) {
    let verdict = if survey.is_empty() { 0 } else { survey.get(0) as u32 };
    if !survey.is_empty() && (verdict == 0) == offsets.is_empty() {
        return;
    }
    // SAFETY: the host gives the shared memory.
    let mine = unsafe { bulk::gather(*column, keys, values, offsets, verdict, cache) };
    if mine != 0 {
        refused.at(0).fetch_add(mine.into(), Relaxed, Device);
    }
}

/// After gathering, flags the rows that were `refused`: those whose keys are not there.
#[kernel]
pub fn group_refusals(
    table: Exclusive<Keys<'_>>,
    keys: InputColumn<'_>,
    flags: Output<'_, u8>,
    refused: AtomicView<'_, u64>,
) {
    let is_full = refused.at(0).load(Relaxed, Device) != 0;
    for flag in flags.mine() {
        flag.set((is_full && table.number_of(keys.bits(flag.index())).is_none()).into());
    }
}

/// Copies all groups, with the totals of one column, into a larger table.
#[kernel]
pub fn group_grow(larger: Exclusive<ValueColumn<'_>>, column: Exclusive<ValueColumn<'_>>) {
    column.copy_to(*larger);
}

/// Numbers the new groups.
#[kernel]
pub fn group_number(table: Exclusive<Keys<'_>>, order: SlotOrder, numbered: AtomicView<'_, u64>) {
    table.number_groups(order, numbered);
}

/// Gives each row its group's number, or all ones.
#[kernel]
pub fn group_lookup(table: Exclusive<Keys<'_>>, keys: InputColumn<'_>, numbers: Output<'_, u32>) {
    for row in numbers.mine() {
        row.set(table.number_of(keys.bits(row.index())).flatten().unwrap_or(u64::MAX) as u32);
    }
}

/// Exports one value column. Reports the number of groups, and the room.
#[kernel(
    instances(
        group_export_plain<NoMoments>, group_export_integer<IntegerMoments>,
        group_export_float<FloatMoments>,
    ),
    unsafe(class = [M::ID])
)]
pub fn group_export<M: Moments>(
    column: Exclusive<ValueColumnWith<'_, M>>,
    order: SlotOrder,
    results: Results<'_>,
    key_bytes: usize,
    room: usize,
    numbered: View<'_, u64>,
    report: AtomicView<'_, u64>,
) {
    if grid::rank() == 0 {
        report.at(0).store(numbered.get(0), Relaxed, Device);
        report.at(1).store(room as u64, Relaxed, Device);
    }
    column.get().export(order, results, key_bytes, room);
}

/// Exports each group's key, and its totals as a `Partial`.
#[kernel]
pub fn group_export_totals(
    column: Exclusive<ValueColumn<'_>>,
    order: SlotOrder,
    keys: Output<'_, u32>,
    key_bytes: usize,
    totals: Output<'_, Totals>,
) {
    column.export_totals(order, keys, key_bytes, totals);
}
