//! The map's rare paths: the value that is stored as zero, keys far from home, and
//! values behind a lock.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use interwarp::{Buffer, Device, HashMap, LaunchOptions};
use interwarp_gpu::map::MapView;
use interwarp_gpu::{View, grid, kernel};

use super::rivals;
use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    suite.checked(
        2000,
        tests![
            readers_see_the_highest_value_arrive_in_order,
            a_key_that_comes_back_has_its_new_value,
            readers_see_long_values_whole_and_in_order,
        ],
    );
    suite.checked(500, tests![rivals_for_the_last_slot_all_find_the_key]);
}

#[kernel]
fn rise_to_the_highest(map: MapView<'_, u64, u64>, key: u64) {
    if grid::block_rank() == 0 {
        assert_eq!(map.insert(key, 5), Ok(true));
        assert_eq!(map.insert_or_assign(key, u64::MAX), Ok(false));
        return;
    }
    let mut last = None;
    let mut sightings = 0;
    while sightings < 3 {
        let now = map.get(key);
        assert!(now >= last, "the value goes back from {last:?} to {now:?}");
        sightings += u32::from(now == Some(u64::MAX));
        last = now;
    }
}

/// On the baseline, that value's word looks like one that has yet to be written.
/// The highest key lies beside the table, and keeps its value behind a lock.
fn readers_see_the_highest_value_arrive_in_order(case: &Case) -> Result<()> {
    let device = case.on_baseline().device;
    let mut map = HashMap::with_slots(&device, 1)?;
    for key in [1, u64::MAX] {
        device.launch_with(rivals(), rise_to_the_highest, (map.view(), key))?;
    }
    Ok(())
}

/// Eleven lines, the least prime above those that a key tries before it counts as far.
const SLOTS: usize = 88;

#[kernel]
fn insert_and_find(map: MapView<'_, u64, u64>, keys: View<'_, u64>) {
    for key in (0..keys.len()).map(|index| keys.get(index)) {
        map.insert(key, 5).expect("the key has a slot");
        assert_eq!(map.get(key), Some(5), "a key is absent after its insert");
    }
}

/// A map that has taken `keys` in their order.
fn filled(device: &Device, keys: &[u64]) -> Result<HashMap<u64, u64>> {
    let (mut map, keys) = (HashMap::with_slots(device, SLOTS)?, Buffer::from_slice(device, keys)?);
    let alone = LaunchOptions::new().blocks(1).block_threads(1);
    device.launch_with(alone, insert_and_find, (map.view(), keys.view()))?;
    Ok(map)
}

/// Keys that fill the map, and of which only the last goes far.
fn keys_with_the_last_far() -> Result<Vec<u64>> {
    let mut keys = Vec::new();
    for key in 0..1000 {
        keys.push(key);
        let device = Device::simulated();
        let is_last = filled(&device, &keys)?.slots() == keys.len();
        if (device.counter("map.far") != Some(0)) != is_last {
            keys.pop();
        } else if is_last {
            return Ok(keys);
        }
    }
    bail!("no key goes far")
}

/// A stale record of how far keys have gone would say "full", or "absent".
fn rivals_for_the_last_slot_all_find_the_key(case: &Case) -> Result<()> {
    static KEYS: LazyLock<Vec<u64>> = LazyLock::new(|| keys_with_the_last_far().unwrap());
    let (near, far) = KEYS.split_at(KEYS.len() - 1);
    let (mut map, far) = (filled(&case.device, near)?, case.upload(far)?);
    case.device.launch_with(rivals(), insert_and_find, (map.view(), far.view()))?;
    assert_ne!(case.counter("map.far"), 0);
    Ok(())
}

/// Whoever adds the key is the only one to remove it.
#[kernel]
fn take_turns(map: MapView<'_, u64, u64>) {
    let (key, me) = (u64::MAX, grid::block_rank() as u64);
    for _ in 0..8 {
        if map.insert(key, me) == Ok(true) {
            assert_eq!(map.get(key), Some(me), "the key has the value of an earlier insert");
            assert!(map.remove(key));
        }
    }
}

/// On the baseline the highest key has no version, so its lock looks the same after each removal.
fn a_key_that_comes_back_has_its_new_value(case: &Case) -> Result<()> {
    let device = case.on_baseline().device;
    let mut map = HashMap::with_slots(&device, 1)?;
    device.launch_with(rivals(), take_turns, (map.view(),))?;
    Ok(())
}

#[kernel]
fn count_up(map: MapView<'_, u64, [u64; 2]>) {
    const END: u64 = 6;
    if grid::block_rank() == 0 {
        for count in 1..=END {
            assert_eq!(map.insert_or_assign(1, [count; 2]), Ok(count == 1));
        }
        return;
    }
    let mut last = 0;
    while last < END {
        let [count, copy] = map.get(1).unwrap_or_default();
        assert!(count == copy && count >= last, "[{count}, {copy}] follows {last}");
        last = count;
    }
}

/// Every second write goes to the copy that a slow reader is still reading.
fn readers_see_long_values_whole_and_in_order(case: &Case) -> Result<()> {
    let mut map = HashMap::with_slots(&case.device, 1)?;
    case.device.launch_with(rivals(), count_up, (map.view(),))?;
    Ok(())
}
