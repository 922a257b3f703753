//! The paths that sort a batch by hash, forced at small sizes and chosen at large ones.

use std::collections;

use anyhow::Result;
use interwarp::__private::{BulkPath, Forcing};
use interwarp::{Device, Error, HashMap, Stream};

use super::script::{Bits, K4V4, K8V0, K8V8, Map, SizeClass};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            each_path_agrees_with_the_standard_map<K4V4, K8V0, K8V8>,
            the_other_sizes_take_the_sorted_paths,
            a_sorted_build_fills_the_last_slot<K4V4, K8V8>,
            a_hot_key_spills_to_all_blocks,
            a_value_may_look_like_absence<K4V4, K8V8>,
            a_cap_on_the_scratch_makes_chunks,
            the_survey_skips_the_sorting_of_few_keys,
        ],
    );
    suite.simulator(1, tests![the_simulator_chooses_the_sorted_paths_by_itself]);
    suite.gpu(tests![sizes_around_each_threshold_work]);
}

/// A device whose tables take `path`, even in `_async` calls.
fn forcing(case: &Case, path: BulkPath) -> Result<Device> {
    let device = case.device.forcing(path);
    device.scratch().reserve(case.size(1 << 16, 1 << 25))?;
    Ok(device)
}

/// Builds a map from `keys`, removes some, assigns to the second half and to new
/// keys, and looks all up. A key's value depends only on the key and the call.
fn audit<K: Bits, V: Bits>(device: &Device, slots: usize, keys: &[K], new: &[K]) -> Result<()> {
    let (stream, mut map) = (Stream::new(device)?, HashMap::<K, V>::with_slots(device, slots)?);
    let mut model = collections::HashMap::new();
    let put = |map: &mut HashMap<K, V>,
               keys: &[K],
               call: u8,
               model: &mut collections::HashMap<K, V>| {
        let value = |key: &K| match bytemuck::bytes_of(key)[0] ^ call {
            byte @ 32.. => V::nth(byte.into()),
            byte => V::EXTREMES[usize::from(byte) % 6],
        };
        let (values, before) = (Vec::from_iter(keys.iter().map(value)), model.len());
        let on_device = (
            interwarp::Buffer::from_slice(device, keys)?,
            interwarp::Buffer::from_slice(device, &values)?,
        );
        let queue = if call == 1 { HashMap::insert_or_assign_async } else { HashMap::insert_async };
        let new_keys =
            queue(map, &stream, on_device.0.view(), on_device.1.view(), None)?.wait()?.new_keys();
        for (&key, value) in keys.iter().zip(values) {
            model
                .entry(key)
                .and_modify(|old| *old = if call == 1 { value } else { *old })
                .or_insert(value);
        }
        assert_eq!((before + new_keys, map.len()?), (model.len(), model.len()));
        anyhow::Ok(())
    };
    put(&mut map, keys, 0, &mut model)?;
    let gone = &keys[..keys.len() / 16];
    map.remove(gone)?;
    gone.iter().for_each(|key| _ = model.remove(key));
    put(&mut map, &[&keys[keys.len() / 2..], &new[..new.len() / 2]].concat(), 1, &mut model)?;
    put(&mut map, &keys[keys.len() / 32..keys.len() / 4], 2, &mut model)?;

    let asked = [keys, new].concat();
    let expected = Vec::from_iter(asked.iter().map(|key| model.get(key).copied()));
    assert_same(&map.get(&asked)?, &expected, "the lookups");
    assert_same(&sorted(map.entries()?), &sorted(model), "the entries");
    Ok(())
}

fn each_path_agrees_with_the_standard_map<C: SizeClass>(case: &Case) -> Result<()> {
    let distinct = case.size(500, 300_000);
    let mut keys = [
        C::Key::sequence(0..distinct),
        C::Key::sequence(0..distinct / 8),
        C::Key::EXTREMES.to_vec(),
    ]
    .concat();
    case.rng().shuffle(&mut keys);
    let new = C::Key::sequence(distinct..distinct + distinct / 8);
    for path in [BulkPath::Direct, BulkPath::Partitioned, BulkPath::PartitionedTwice] {
        audit::<C::Key, C::Value>(&forcing(case, path)?, distinct * 5 / 4, &keys, &new)?;
        assert_ne!(
            case.device.counter("map.window").map(|rows| rows == 0),
            Some(path != BulkPath::Direct)
        );
    }
    assert_ne!(case.device.counter("map.spill"), Some(0));
    Ok(())
}

fn the_other_sizes_take_the_sorted_paths(case: &Case) -> Result<()> {
    fn with<K: Bits, V: Bits>(case: &Case) -> Result<()> {
        let (len, before) = (case.size(150, 100_000), case.device.counter("map.window"));
        let device = forcing(case, BulkPath::Partitioned)?;
        audit::<K, V>(&device, 2 * len, &K::sequence(0..len), &K::sequence(len..len + 20))?;
        assert!(before.is_none() || case.device.counter("map.window") > before);
        Ok(())
    }
    with::<u32, ()>(case)?;
    with::<u32, u64>(case)?;
    with::<u64, u32>(case)
}

fn a_sorted_build_fills_the_last_slot<C: SizeClass>(case: &Case) -> Result<()> {
    let device = forcing(case, BulkPath::Partitioned)?;
    let (stream, mut map) =
        (Stream::new(&device)?, Map::<C>::with_slots(&device, case.size(300, 100_000))?);
    let (keys, values) =
        (C::Key::sequence(0..map.slots() + 9), C::Value::sequence(0..map.slots() + 9));
    let on_device = (case.upload(&keys)?, case.upload(&values)?);
    let insert = map.insert_async(&stream, on_device.0.view(), on_device.1.view(), None)?;
    assert_error!(insert.wait(), Error::TableFull { refused: 9, .. });
    let found = map.get(&keys)?.into_iter().zip(values);
    assert_eq!(found.filter(|&(found, value)| found == Some(value)).count(), map.slots());
    Ok(())
}

fn a_hot_key_spills_to_all_blocks(case: &Case) -> Result<()> {
    let (len, device) = (case.size(100, 10_000), forcing(case, BulkPath::PartitionedTwice)?);
    let mut keys = [u32::sequence(0..len), vec![7; 15 * len]].concat();
    case.rng().shuffle(&mut keys);
    let mut map = HashMap::with_capacity(&device, 4 * len)?;
    let on_device = case.upload(&keys)?;
    let insert =
        map.insert_async(&Stream::new(&device)?, on_device.view(), on_device.view(), None)?;
    assert_eq!(insert.wait()?.new_keys(), len + 1);
    assert!(case.device.counter("map.window").is_none_or(|rows| rows < 4 * len as u64));
    assert_same(&map.get(&keys)?, &Vec::from_iter(keys.into_iter().map(Some)), "the lookups");
    Ok(())
}

fn a_value_may_look_like_absence<C: SizeClass>(case: &Case) -> Result<()> {
    // What a sorted lookup leaves for an absent key.
    let (absent, other) = (C::Value::of(0x5B1E_C7D4_9D3C_6A51), C::Value::of(5));
    let [a, b, c] = [1, 2, 3].map(C::Key::of);
    let mut map = Map::<C>::with_capacity(&forcing(case, BulkPath::Partitioned)?, 100)?;
    map.insert(&[a, b], &[absent, other])?;
    assert_eq!(map.get(&[c, b])?, [None, Some(other)]);
    assert_ne!(case.device.counter("map.clash").map(|clashes| clashes > 0), Some(true));
    assert_eq!(
        (map.get(&[a, c, b])?, map.contains(&[c, a])?),
        (vec![Some(absent), None, Some(other)], vec![false, true])
    );
    assert_ne!(case.device.counter("map.clash"), Some(0));
    Ok(())
}

fn a_cap_on_the_scratch_makes_chunks(case: &Case) -> Result<()> {
    let (len, device) = (case.size(400, 400_000), case.device.forcing(BulkPath::Partitioned));
    let (keys, values) = (u32::sequence(0..len), u32::sequence(len..2 * len));
    for limit in [0, 4 * len, usize::MAX] {
        device.scratch().set_limit(limit);
        let mut map = HashMap::with_capacity(&device, len)?;
        assert_eq!(map.insert(&keys, &values)?.new_keys(), len);
        assert_same(&map.get(&keys)?, &Vec::from_iter(values.iter().copied().map(Some)), limit);
        assert!(device.scratch().bytes() <= limit.min(20 * len));
        assert_ne!(case.device.counter("map.window").map(|rows| rows == 0), Some(limit != 0));
    }
    Ok(())
}

fn the_survey_skips_the_sorting_of_few_keys(case: &Case) -> Result<()> {
    let (rows, device) = (case.size(600, 500_000), forcing(case, BulkPath::Shared)?);
    for distinct in [1, 50, rows] {
        let keys = Vec::from_iter((0..rows).map(|row| u32::nth(row % distinct)));
        audit::<u32, u32>(&device, 2 * rows, &keys, &[])?;
        assert_ne!(case.device.counter("map.window").map(|rows| rows == 0), Some(distinct == rows));
    }
    Ok(())
}

fn the_simulator_chooses_the_sorted_paths_by_itself(case: &Case) -> Result<()> {
    // What a sorted lookup leaves for an absent key, and so notes when it is a value.
    const ABSENT: u32 = 0x9D3C_6A51;
    for (len, is_sorted) in [(1000, false), (2200, true)] {
        let (mut map, keys) =
            (HashMap::with_slots(&case.device, 38 * len / 10)?, u32::sequence(0..len));
        map.insert(&keys, &vec![ABSENT; len])?;
        assert_same(&map.get(&keys)?, &vec![Some(ABSENT); len], len);
        let counts = [case.counter("map.window"), case.counter("map.clash")];
        assert_eq!(counts.map(|count| count > 0), [is_sorted; 2]);
    }
    Ok(())
}

/// The thresholds are in the table's bytes, and in the rows for each of its lines.
fn sizes_around_each_threshold_work(case: &Case) -> Result<()> {
    let device = case.device.forcing(None);
    for (mebibytes, per_line) in [(39, 2), (41, 2), (112, 2), (113, 2), (399, 4), (401, 4)] {
        let mut map = HashMap::with_slots(&device, mebibytes << 17)?;
        let threshold = per_line * map.slots() / 16;
        let keys = u32::sequence(0..threshold + 1);
        let (all, last) = (case.upload(&keys)?, keys.len() - 1);
        for rows in [threshold - 1, threshold] {
            map.clear()?;
            assert_eq!(
                map.insert(all.view().slice(..rows), all.view().slice(1..=rows))?.new_keys(),
                rows
            );
            let found = map.get(all.view().slice(last + 1 - rows..))?;
            let expected = (last + 1 - rows..=last).map(|row| (row < rows).then(|| keys[row + 1]));
            assert_same(&found, &Vec::from_iter(expected), (mebibytes, rows));
        }
    }
    Ok(())
}
