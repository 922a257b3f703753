//! The calls on rows that are sorted by hash, for tables whose slots hold their entries.
//!
//! The `findings` are the two words that [`map_survey`] leaves.

#![allow(clippy::too_many_arguments, reason = "a kernel takes each view by itself")]
#![allow(clippy::needless_range_loop, reason = "an iterator puts the array on the stack")]

use core::array::from_fn;

use interwarp_gpu::__private::map::{
    Layout, Mode, Place, RawMap, Window, bits, count, flag_rows, has_few_keys,
};
use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::warp::{self, Lanes};
use interwarp_gpu::{AtomicView, Item, Output, Pod, Shared, View, block, grid, kernel};

use super::direct::{PROBES, look_up};
use super::tile::Tile;
use super::{Frozen, InputColumn, Key, OutputColumn, Packed, Slots};
use crate::Exclusive;

/// What a lookup leaves for an absent key. A value can be the same, at a cost in time.
pub const ABSENT: u32 = 0x9D3C_6A51;
/// The rows that a thread of [`map_probe()`] or [`map_collect()`] takes.
pub const COLLECTS: usize = 8;

/// Sets the first word of `findings` if the keys are too few to be worth sorting, and the
/// second if the table is blank. It is one block, with [`has_few_keys`]'s shared memory.
#[kernel]
pub fn map_survey(
    map: RawMap<'_, View<'_, u64>>,
    keys: InputColumn<'_>,
    few: u64,
    findings: AtomicView<'_, u64>,
) {
    let [_, used] = map.census(block::rank() as usize, block::threads() as usize);
    let key = |row| keys.word::<Key>(row, 0);
    let is_few = has_few_keys(Shared::dynamic(), keys.rows(), key, few);
    let is_blank = block::all(used == 0);
    if block::rank() == 0 {
        findings.at(0).store(is_few.into(), Relaxed, Device);
        findings.at(1).store(is_blank.into(), Relaxed, Device);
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
    /// Whether no launch has changed the table since the survey.
    pub is_first: bool,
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
    if start == end {
        return;
    }
    let taken = start..start + windows.most_rows.min(end - start);
    if number.is_multiple_of(windows.per_bin) {
        flag_rows(spills, taken.end..end);
    }
    let (of, shares_rows) = (grid::shape()[0], windows.per_bin != 1);
    let window =
        Window { number, of, shares_rows, is_blank: windows.is_first && findings.get(1) != 0 };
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

/// Replaces each key by its value, or by [`ABSENT`]. Sets the word
/// of `clash` if a value is that too. The blocks move through the table in order, so
/// its lines come from the L2 cache.
#[kernel(
    instances(map_probe_key<Key>, map_probe_packed<Packed>),
    unsafe(class = [S::FORMAT as usize])
)]
pub fn map_probe<S: Slots>(
    map: Frozen<'_, S>,
    keys: Output<'_, u32>,
    findings: View<'_, u64>,
    clash: AtomicView<'_, u64>,
) {
    if findings.get(0) != 0 {
        return;
    }
    let lane = warp::lane() as usize;
    let first = Tile::first(COLLECTS as u32) + lane;
    // SAFETY: each row belongs to one thread.
    let load = |row| if row < keys.len() { unsafe { keys.read(row) } } else { 0 };
    // The keys are all loaded first. The loop stays rolled, and the warp meets after each row.
    let mut held: [_; COLLECTS] = from_fn(|nth| load(first + 32 * nth));
    let (mut row, end) = (first, (first + 32 * COLLECTS).min(keys.len() + lane));
    while row < end {
        if row < keys.len() {
            let (key, mut result) = (bits(held[0]), u64::from(ABSENT));
            let is_there = map.raw.get(map.layout(), move |_| key, |_, value| result = value);
            if is_there && result == ABSENT.into() {
                count("map.clash");
                clash.at(0).store(1, Relaxed, Device);
            }
            // SAFETY: as above.
            unsafe { keys.write(row, result as u32) };
        }
        held = from_fn(|nth| held[(nth + 1).min(COLLECTS - 1)]);
        Lanes::FULL.sync();
        row += 32;
    }
}

/// Fetches the result of each row from where the row went. It looks the keys up itself
/// if the survey called the sorting off, or after a clash.
#[kernel(
    instances(map_collect_key<Key>, map_collect_packed<Packed>),
    unsafe(class = [S::FORMAT as usize])
)]
pub fn map_collect<S: Slots>(
    map: Frozen<'_, S>,
    keys: InputColumn<'_>,
    sorted: View<'_, u32>,
    destinations: View<'_, u32>,
    values: OutputColumn<'_>,
    found: Output<'_, u8>,
    findings: View<'_, u64>,
    clash: View<'_, u64>,
    zeroes_absent: bool,
) {
    let row = |nth: usize| Tile::first(COLLECTS as u32) + warp::lane() as usize + 32 * nth;
    let last = |nth| row(nth).min(keys.rows() - 1);
    // SAFETY: each row belongs to one thread.
    let answer = |row, value: Option<u64>| unsafe {
        value.or(zeroes_absent.then_some(0)).inspect(|&value| values.set_word::<S>(row, 0, value));
        if !found.is_empty() {
            found.write(row, value.is_some().into());
        }
    };
    if findings.get(0) == 0 && clash.get(0) == 0 {
        let places: [_; COLLECTS] = from_fn(|nth| destinations.get(last(nth)));
        let mut results = [0; COLLECTS];
        for nth in 0..COLLECTS {
            results[nth] = bits(sorted.get(places[nth] as usize));
        }
        for nth in 0..COLLECTS {
            if row(nth) < keys.rows() {
                answer(row(nth), Some(results[nth]).filter(|&result| result != ABSENT.into()));
            }
        }
        return;
    }
    let mut first = Tile::first(COLLECTS as u32);
    let end = keys.rows().min(first + 32 * COLLECTS);
    while first < end {
        look_up(map, Tile::new(first, PROBES as u32, end), keys, values, found, zeroes_absent);
        first += 32 * PROBES;
    }
}
