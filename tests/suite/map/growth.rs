//! Growth, compaction and seeds.

use anyhow::Result;
use interwarp::__private::Forcing;
use interwarp::{Error, HashMap, HashSet, Outcome, Stream};

use super::script::{Bits, K4V4, K8V8, K16V16, Map, SizeClass};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.simulator(
        1,
        tests![a_small_call_is_one_launch, a_failed_first_insert_leaves_the_map_empty],
    );
    suite.everywhere(
        1,
        tests![
            a_map_grows_by_a_factor_and_shrinks<K4V4, K8V8, K16V16>,
            the_size_follows_the_keys_and_not_the_rows,
            updates_never_grow_a_full_map<K4V4, K8V8, K16V16>,
            many_rows_of_one_key_take_one_slot,
            a_large_insert_sizes_the_table_once<K4V4, K8V8>,
            a_wrong_estimate_loses_no_row<K4V4, K16V16>,
            shrinking_frees_every_removed_slot,
            endless_churn_keeps_the_size,
            a_growth_without_memory_leaves_the_map_whole,
            the_seed_picks_the_order,
        ],
    );
}

fn a_map_grows_by_a_factor_and_shrinks<C: SizeClass>(case: &Case) -> Result<()> {
    let batch = case.size(16, 10_000);
    let (keys, values) = (C::Key::sequence(0..20 * batch), C::Value::sequence(0..20 * batch));
    let mut map = Map::<C>::with_capacity(&case.device, 0)?;
    for (keys, values) in keys.chunks(batch).zip(values.chunks(batch)) {
        let (before, fits) = (map.slots(), map.len()? + batch <= map.capacity());
        assert_eq!(map.insert(keys, values)?.new_keys(), batch);
        assert!(if fits { map.slots() == before } else { 2 * map.slots() >= 3 * before });
    }
    assert!(map.slots() < 3 * keys.len());
    assert_eq!(map.remove(&keys[2 * batch..])?, 18 * batch);
    map.shrink_to_fit()?;
    assert!((4 * batch..6 * batch).contains(&map.slots()));
    assert_same(
        &sorted(map.entries()?),
        &sorted(keys.into_iter().zip(values).take(2 * batch)),
        "the entries",
    );

    map.reserve(9 * batch)?;
    assert!(map.capacity() >= 11 * batch && map.len()? == 2 * batch);
    Ok(())
}

fn the_size_follows_the_keys_and_not_the_rows(case: &Case) -> Result<()> {
    let rows = case.size(4400, 20_000_000);
    let mut set = HashSet::with_capacity(&case.device, 0)?;
    let outcomes = set.insert_each(&Vec::from_iter((0..rows as u32).map(|row| row % 5)))?;
    assert_eq!(outcomes.iter().filter(|&&outcome| outcome == Outcome::New).count(), 5);
    assert!(set.slots() < rows / 2);

    let keys = u32::sequence(0..rows / 2);
    let mut map = HashMap::with_capacity(&case.device, keys.len())?;
    let slots = map.slots();
    map.insert(&keys, &keys)?;
    assert_eq!(map.insert_or_assign(&keys, &keys)?.new_keys(), 0);
    assert_same(&map.get_or_insert(&keys, &vec![0; keys.len()])?, &keys, "the values");
    assert_eq!(map.slots(), slots);
    Ok(())
}

fn updates_never_grow_a_full_map<C: SizeClass>(case: &Case) -> Result<()> {
    let mut map = Map::<C>::with_capacity(&case.device, case.size(400, 400_000))?;
    let (len, slots) = (map.capacity(), map.slots());
    let (keys, values) = (C::Key::sequence(0..len), C::Value::sequence(0..len));
    map.insert(&keys, &values)?;
    // The most rows are first sampled.
    for (rows, copies) in [(100, 1), (len, 1), (len, 2)] {
        let (keys, values) = (keys[..rows].repeat(copies), values[..rows].repeat(copies));
        assert_eq!(map.insert_or_assign(&keys, &values)?.new_keys(), 0);
        assert_same(&map.get_or_insert(&keys, &values)?, &values, "the values");
        assert_eq!(map.slots(), slots);
    }
    // A sample may miss a few new keys, for which the table then grows afterwards.
    let keys = [keys.repeat(2), C::Key::sequence(len..len + 1)].concat();
    assert_eq!(map.insert(&keys, &vec![C::Value::nth(0); keys.len()])?.new_keys(), 1);
    assert!(map.capacity() > len);
    Ok(())
}

fn many_rows_of_one_key_take_one_slot(case: &Case) -> Result<()> {
    let (rows, mut map) = (case.size(300, 1 << 20), HashMap::with_capacity(&case.device, 0)?);
    let bytes = map.bytes();
    assert_eq!(map.insert(&vec![7u64; rows], &vec![[1u64; 64]; rows])?.new_keys(), 1);
    assert_eq!((map.bytes(), map.get(&[7])?), (bytes, vec![Some([1; 64])]));
    Ok(())
}

/// The table is so large that windows write its lines, which are not zeroed first.
fn a_large_insert_sizes_the_table_once<C: SizeClass>(case: &Case) -> Result<()> {
    let len = case.size(2400, 5_000_000);
    let (keys, values) = (C::Key::sequence(0..len), C::Value::sequence(0..len));
    let on_device = (case.upload(&keys)?, case.upload(&values)?);
    // With little scratch memory it works in chunks, and with none it goes directly.
    for limit in [usize::MAX, 8 * len, 0] {
        let device = case.device.forcing(None);
        device.scratch().set_limit(limit);
        let mut map = Map::<C>::with_capacity(&device, 0)?;
        let before = device.counter("sim.allocated");
        assert_eq!(map.insert(&on_device.0, &on_device.1)?.new_keys(), len);
        // The sketch, the table and the scratch memory.
        assert!(device.counter("sim.allocated") <= before.map(|count| count + 3));
        assert!((len * 9 / 5..len * 11 / 5).contains(&map.slots()));
        let due = sorted(keys.iter().copied().zip(values.iter().copied()));
        assert_same(&sorted(map.entries()?), &due, limit);
    }
    Ok(())
}

fn a_wrong_estimate_loses_no_row<C: SizeClass>(case: &Case) -> Result<()> {
    let (len, device) = (case.size(300, 30_000), case.device.underestimating());
    let (keys, values) = (C::Key::sequence(0..len).repeat(2), C::Value::sequence(0..len).repeat(2));
    let mut map = Map::<C>::with_capacity(&device, 0)?;
    assert_eq!(map.insert(&keys[..len / 10], &values[..len / 10])?.new_keys(), len / 10);
    let outcomes = map.insert_each(&keys, &values)?;
    let new = (0..2 * len).filter(|&row| outcomes[row] == Outcome::New).map(|row| row % len);
    assert_same(&sorted(new), &Vec::from_iter(len / 10..len), "the new keys");
    assert!(!outcomes.contains(&Outcome::Refused) && map.len()? <= map.capacity());

    let mut map = Map::<C>::with_capacity(&device, 0)?;
    assert_same(&map.get_or_insert(&keys, &values)?, &values, "the values");
    assert_eq!(Map::<C>::with_capacity(&device, 0)?.insert(&keys, &values)?.new_keys(), len);
    Ok(())
}

fn a_small_call_is_one_launch(case: &Case) -> Result<()> {
    let (mut map, keys) = (HashMap::with_capacity(&case.device, 100)?, u32::sequence(0..40));
    for _ in 0..20 {
        map.insert(&keys, &keys)?;
        map.get(&keys)?;
    }
    assert_eq!(case.counter("kernels.launched"), 40);
    Ok(())
}

fn a_failed_first_insert_leaves_the_map_empty(case: &Case) -> Result<()> {
    let (keys, mut failures) = (u32::sequence(0..2400), 0);
    for allocation in 3.. {
        let device = case.resimulated(|simulation| simulation.fail_allocation(allocation)).device;
        let Ok(mut map) = HashMap::with_capacity(&device, 0) else { continue };
        let Err(error) = map.insert(&keys, &keys) else { break };
        assert_error!(Err::<(), _>(error), Error::OutOfMemory { .. });
        assert_eq!((map.len()?, map.entries()?), (0, vec![]));
        failures += 1;
    }
    assert!(failures >= 3);
    Ok(())
}

/// The highest key lies beside the slots, so it hides a removed one from a count.
fn shrinking_frees_every_removed_slot(case: &Case) -> Result<()> {
    let (stream, mut set) = (Stream::new(&case.device)?, HashSet::with_slots(&case.device, 16)?);
    let keys = case.upload(&Vec::from_iter((0..16).chain([u64::MAX])))?;
    set.insert_async(&stream, keys.view(), None)?.wait()?;
    set.remove(&[0])?;
    assert_eq!((set.len()?, set.used_slots()?), (16, 16));
    set.shrink_to_fit()?;
    assert_eq!((set.len()?, set.used_slots()?, set.slots()), (16, 15, 16));
    set.clear_async(&stream)?.wait()?;
    assert_eq!((set.len()?, set.used_slots()?), (0, 0));
    Ok(())
}

fn endless_churn_keeps_the_size(case: &Case) -> Result<()> {
    let batch = case.size(20, 20_000);
    let mut set = HashSet::with_capacity(&case.device, 4 * batch)?;
    let (slots, keys) =
        (set.slots(), |round: usize| u32::sequence(round * batch..(round + 1) * batch));
    for round in 0..40 {
        assert_eq!(set.insert(&keys(round))?.new_keys(), batch);
        if let Some(old) = round.checked_sub(3) {
            assert_eq!(set.remove(&keys(old))?, batch);
        }
    }
    assert_eq!(set.slots(), slots);
    assert_same(&sorted(set.keys()?), &sorted((37..40).flat_map(keys)), "the keys");
    // Removed keys never crowded the table so much that a probe went far.
    assert!(case.device.counter("map.far").unwrap_or(0) == 0);
    Ok(())
}

fn a_growth_without_memory_leaves_the_map_whole(case: &Case) -> Result<()> {
    let mut map = HashMap::<u32, u64>::with_capacity(&case.device, 0)?;
    map.insert(&[1, 2], &[3, 4])?;
    assert_error!(map.reserve(1 << 38), Error::OutOfMemory { .. });
    assert_error!(map.reserve(usize::MAX), Error::TooLarge { .. }, "capacity");
    map.insert(&[5], &[6])?;
    assert_eq!(sorted(map.entries()?), [(1, 3), (2, 4), (5, 6)]);
    Ok(())
}

/// An export follows the slots, and one key at a time always takes the same slot.
fn the_seed_picks_the_order(case: &Case) -> Result<()> {
    let order = |seed: Option<u64>| -> Result<_> {
        let mut set = HashSet::with_capacity(&case.device, 100)?;
        seed.map(|seed| set.set_seed(seed)).transpose()?;
        (0..20u32).try_for_each(|key| set.insert(&[key]).map(drop))?;
        Ok((set.seed(), set.keys()?))
    };
    assert_eq!(order(Some(5))?, order(Some(5))?);
    assert_ne!(order(Some(4))?.1, order(Some(5))?.1);
    assert_eq!(order(None)? == order(None)?, case.device.is_simulated());
    Ok(())
}
