//! Bulk calls on the aggregator.

use interwarp_gpu::__private::group::{
    self as bulk, CacheShape, Column, ColumnWith, DirectBatch, FloatMoments, IntegerMoments, Keys,
    Kind, Moments, NoMoments, Results, Totals,
};
use interwarp_gpu::atomic::{Integer, Relaxed, Scope::Device};
use interwarp_gpu::{AtomicView, KernelArg, Output, Pod, View, grid, kernel};

/// A column whose type is known only by its size: one word a row, or an even number.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C)]
pub struct Words<'a> {
    /// Aligned to 8 bytes, unless a row is one word.
    pub words: View<'a, u32>,
    /// The words of a row.
    pub per_row: usize,
}

impl Words<'_> {
    /// Two words from the start of a row on.
    #[inline(always)]
    fn pair(self, row: usize, nth: usize) -> u64 {
        // SAFETY: they are the same bytes, and aligned.
        let pairs =
            unsafe { View::from_raw_parts(self.words.as_ptr().cast(), self.words.len() / 2) };
        pairs.get(row * (self.per_row / 2) + nth)
    }

    /// The bits of a row of 4 or 8 bytes.
    #[inline(always)]
    fn get(self, row: usize) -> u64 {
        if self.per_row == 1 { self.words.get(row).into() } else { self.pair(row, 0) }
    }

    /// The totals of a row that is a `Stats` or a `Partial`.
    #[inline(always)]
    fn totals(self, row: usize, kind: Kind) -> Totals {
        let pair = |nth| self.pair(row, nth);
        let (min, max) = match self.per_row {
            8 => (pair(3) & u64::from(u32::MAX), pair(3) >> 32),
            10 => (pair(3), pair(4)),
            _ => {
                let (start, rows) = (self.words.as_ptr(), self.words.len() / self.per_row);
                // SAFETY: the only other records are totals, and they are aligned.
                return unsafe { View::from_raw_parts(start.cast(), rows) }.get(row);
            }
        };
        Totals::of_stats(kind, [pair(0), pair(1), pair(2), min, max])
    }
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
    column: ColumnWith<'_, M>,
    rows: usize,
    keys: Words<'_>,
    values: Words<'_>,
    flags: Output<'_, u8>,
    refused: AtomicView<'_, u64>,
) {
    let batch = DirectBatch { len: rows, flags, refused };
    batch.add(column.get(), |row| (keys.get(row), values.get(row)));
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
    column: ColumnWith<'_, M>,
    rows: usize,
    keys: Words<'_>,
    records: Words<'_>,
    flags: Output<'_, u8>,
    refused: AtomicView<'_, u64>,
) {
    let (column, batch) = (column.get(), DirectBatch { len: rows, flags, refused });
    batch.merge(column, |row| (keys.get(row), records.totals(row, column.terms.kind)));
}

/// Sets `streak` to the mean length of the streaks of equal keys, if that is `least` or more.
#[kernel]
pub fn group_survey(rows: usize, keys: Words<'_>, least: u32, streak: AtomicView<'_, u64>) {
    let found = bulk::streak(rows, |row| keys.get(row));
    if found >= least && grid::rank() == 0 {
        streak.at(0).store(found.into(), Relaxed, Device);
    }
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
    column: ColumnWith<'_, M>,
    keys: View<'_, K>,
    values: View<'_, W>,
    offsets: View<'_, u32>,
    survey: View<'_, u64>,
    cache: CacheShape,
    refused: AtomicView<'_, u64>,
) {
    let streak = if survey.is_empty() { 0 } else { survey.get(0) as u32 };
    if !survey.is_empty() && (streak == 0) == offsets.is_empty() {
        return;
    }
    // SAFETY: the host gives the shared memory.
    let mine = unsafe { bulk::gather(column, keys, values, offsets, streak, cache) };
    if mine != 0 {
        refused.at(0).fetch_add(mine.into(), Relaxed, Device);
    }
}

/// After gathering, flags the rows that were `refused`: those whose keys are not there.
#[kernel]
pub fn group_refusals(
    table: Keys<'_>,
    keys: Words<'_>,
    flags: Output<'_, u8>,
    refused: AtomicView<'_, u64>,
) {
    let is_full = refused.at(0).load(Relaxed, Device) != 0;
    for flag in flags.mine() {
        flag.set((is_full && table.number_of(keys.get(flag.index())).is_none()).into());
    }
}

/// Sketches the number of distinct keys.
#[kernel(instances(group_sketch_4<u32>, group_sketch_8<u64>), unsafe(class = [size_of::<K>()]))]
pub fn group_sketch<K: Pod>(keys: View<'_, K>, seed: u64, registers: AtomicView<'_, u32>) {
    // SAFETY: the host gives the shared memory.
    unsafe { bulk::sketch(keys, seed, registers) };
}

/// Copies all groups, with the totals of one column, into a larger table.
#[kernel]
pub fn group_grow(larger: Column<'_>, column: Column<'_>) {
    column.copy_to(larger);
}

/// Numbers the new groups.
#[kernel]
pub fn group_number(table: Keys<'_>, numbered: AtomicView<'_, u64>) {
    table.number_groups(numbered);
}

/// Gives each row its group's number, or all ones.
#[kernel]
pub fn group_lookup(table: Keys<'_>, keys: Words<'_>, numbers: Output<'_, u32>) {
    for row in numbers.mine() {
        row.set(table.number_of(keys.get(row.index())).flatten().unwrap_or(u64::MAX) as u32);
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
    column: ColumnWith<'_, M>,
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
    column.get().export(results, key_bytes, room);
}

/// Exports each group's key, and its totals as a `Partial`.
#[kernel]
pub fn group_export_totals(
    column: Column<'_>,
    keys: Output<'_, u32>,
    key_bytes: usize,
    totals: Output<'_, Totals>,
) {
    column.export_totals(keys, key_bytes, totals);
}
