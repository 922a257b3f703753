//! The survey of a call's keys, and the insert of rows that are sorted by hash into slots that hold
//! their entries.
//!
//! The `findings` are the two words that [`map_survey`] leaves.

#![allow(clippy::too_many_arguments, reason = "a kernel takes each view by itself")]

use interwarp_gpu::__private::map::{
    Layout, Mode, Place, RawMap, Window, bits, flag_rows, has_few_keys,
};
use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::{AtomicView, Item, Pod, Shared, View, block, grid, kernel};

use super::{InputColumn, Key};
use crate::Exclusive;
use crate::findings::Findings;

/// Sets the first word of `findings` if the keys are too few to be worth sorting, and the
/// second if the table is blank. It is one block, with [`has_few_keys`]'s shared memory.
#[kernel]
pub fn map_survey(
    map: RawMap<'_, View<'_, u64>>,
    keys: InputColumn<'_>,
    few: u64,
    findings: Findings<'_>,
) {
    let [_, used] = map.census(block::rank() as usize, block::threads() as usize);
    let key = |row| keys.word::<Key>(row, 0);
    let is_few = has_few_keys(Shared::dynamic(), keys.rows(), key, few);
    let is_blank = block::all(used == 0);
    if block::rank() == 0 {
        findings.publish(is_few.into(), is_blank.into());
    }
}

/// How a build shares the work among its blocks.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct Windows {
    /// What becomes of a key that is there. It is not [`Mode::Fetch`].
    pub mode: Mode,
    /// How many windows each bin has.
    pub per_bin: u32,
    /// The most rows of a bin that its blocks take. The rest spill, so that all blocks share them.
    pub most_rows: u32,
    /// Whether there was a survey, and no launch has changed the table since.
    pub is_first: bool,
    /// Whether the table is new, and its lines hold garbage, which this launch must overwrite.
    pub is_unwritten: bool,
}

/// Inserts the rows of one window with each block, and flags those that spill. Reports
/// how many were new. A block has dynamic shared memory for its window.
#[kernel(
    instances(
        map_build_4_0<u32, ()>, map_build_4_4<u32, u32>, map_build_4_8<u32, u64>,
        map_build_8_0<u64, ()>, map_build_8_4<u64, u32>, map_build_8_8<u64, u64>,
    ),
    unsafe(class = [size_of::<K>(), size_of::<V>()])
)]
pub fn map_build<K: Pod, V: Pod>(
    map: Exclusive<RawMap<'_, AtomicView<'_, u64>>>,
    keys: View<'_, K>,
    values: View<'_, V>,
    offsets: View<'_, u32>,
    windows: Windows,
    findings: View<'_, u64>,
    spills: AtomicView<'_, u32>,
    report: AtomicView<'_, u64>,
) {
    let number = grid::block_index()[0];
    let bin = (number / windows.per_bin) as usize;
    let (start, end) = (offsets.get(bin), offsets.get(bin + 1));
    if start == end && !windows.is_unwritten {
        return;
    }
    let taken = start..start + windows.most_rows.min(end - start);
    if number.is_multiple_of(windows.per_bin) {
        flag_rows(spills, taken.end..end);
    }
    let (of, shares_rows) = (grid::shape()[0], windows.per_bin != 1);
    let is_blank = windows.is_unwritten || (windows.is_first && findings.get(1) != 0);
    let window = Window { number, of, shares_rows, is_blank };
    let format = const { Layout::new(size_of::<K>(), size_of::<V>(), true, Place::Global) }.format;
    let entry = |row: u32| {
        let value = if size_of::<V>() == 0 { 0 } else { bits(values.get(row as usize)) };
        (bits(keys.get(row as usize)), value)
    };
    // SAFETY: the host gives each window one block, with its memory.
    let new = unsafe { map.put_window(format, windows.mode, window, taken, entry, spills) };
    if block::thread_index()[0] == 0 {
        report.at(0).fetch_add(new.into(), Relaxed, Device);
    }
}
