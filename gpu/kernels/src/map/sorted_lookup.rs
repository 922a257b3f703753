//! The lookup of keys that are sorted by hash, in slots that hold their entries.
//!
//! A value takes the place of its key among the sorted rows, so it is no larger. The `verdict` is
//! that of [`map_survey`](fn@super::map_survey).

#![allow(clippy::too_many_arguments, reason = "a kernel takes each view by itself")]
#![allow(clippy::needless_range_loop, reason = "an iterator puts the array on the stack")]

use core::array::from_fn;

use interwarp_gpu::__private::map::{bits, count, from_bits};
use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::warp::{self, Lanes};
use interwarp_gpu::{AtomicView, Output, Pod, View, kernel};

use super::direct::{PROBES, look_up};
use super::tile::Tile;
use super::{Frozen, InputColumn, Key, OutputColumn, Packed, Slots, Wide};

/// The rows that a thread of [`map_probe()`] or [`map_collect()`] takes.
pub const COLLECTS: usize = 8;

/// What a lookup leaves for an absent key of type `K`. A value can be the same, at a cost in time.
#[inline(always)]
fn absent<K: Pod>() -> u64 {
    bits(from_bits::<K>(0x5B1E_C7D4_9D3C_6A51))
}

/// Replaces each key by its value, or by the mark of an absent one. Sets the word
/// of `clash` if a value is that too. The blocks move through the table in order, so
/// its lines come from the L2 cache.
#[kernel(
    instances(
        map_probe_key_4<Key, u32>, map_probe_key_8<Key, u64>, map_probe_packed<Packed, u32>,
        map_probe_wide<Wide, u64>,
    ),
    unsafe(class = [S::FORMAT as usize, size_of::<K>()])
)]
pub fn map_probe<S: Slots, K: Pod>(
    map: Frozen<'_, S>,
    keys: Output<'_, K>,
    verdict: View<'_, u64>,
    clash: AtomicView<'_, u64>,
) {
    if verdict.get(0) != 0 {
        return;
    }
    let lane = warp::lane() as usize;
    let first = Tile::first(COLLECTS as u32) + lane;
    // SAFETY: each row belongs to one thread.
    let load = |row| if row < keys.len() { unsafe { keys.read(row) } } else { K::zeroed() };
    // The keys are all loaded first. The loop stays rolled, and the warp meets after each row.
    let mut held: [_; COLLECTS] = from_fn(|nth| load(first + 32 * nth));
    let (mut row, end) = (first, (first + 32 * COLLECTS).min(keys.len() + lane));
    while row < end {
        if row < keys.len() {
            let (key, mut result) = (bits(held[0]), absent::<K>());
            let is_there = map.raw.get(map.layout(), move |_| key, |_, value| result = value);
            if is_there && result == absent::<K>() {
                count("map.clash");
                clash.at(0).store(1, Relaxed, Device);
            }
            // SAFETY: as above.
            unsafe { keys.write(row, from_bits(result)) };
        }
        held = from_fn(|nth| held[(nth + 1).min(COLLECTS - 1)]);
        Lanes::FULL.sync();
        row += 32;
    }
}

/// Fetches the result of each row from where the row went. It looks the keys up itself
/// if the survey called the sorting off, or after a clash.
#[kernel(
    instances(
        map_collect_key_4<Key, u32>, map_collect_key_8<Key, u64>, map_collect_packed<Packed, u32>,
        map_collect_wide<Wide, u64>,
    ),
    unsafe(class = [S::FORMAT as usize, size_of::<K>()])
)]
pub fn map_collect<S: Slots, K: Pod>(
    map: Frozen<'_, S>,
    keys: InputColumn<'_>,
    sorted: View<'_, K>,
    destinations: View<'_, u32>,
    values: OutputColumn<'_>,
    found: Output<'_, u8>,
    verdict: View<'_, u64>,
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
    if verdict.get(0) == 0 && clash.get(0) == 0 {
        let places: [_; COLLECTS] = from_fn(|nth| destinations.get(last(nth)));
        let mut results = [0; COLLECTS];
        for nth in 0..COLLECTS {
            results[nth] = bits(sorted.get(places[nth] as usize));
        }
        for nth in 0..COLLECTS {
            if row(nth) < keys.rows() {
                answer(row(nth), Some(results[nth]).filter(|&result| result != absent::<K>()));
            }
        }
        return;
    }
    let mut first = Tile::first(COLLECTS as u32);
    let end = keys.rows().min(first + 32 * COLLECTS);
    while first < end {
        let tile = Tile::new(first, PROBES as u32, end);
        look_up::<S, PROBES>(map, tile, keys, values, found, zeroes_absent);
        first += 32 * PROBES;
    }
}
