//! Growth, compaction and seeds.

use anyhow::Result;
use interwarp::{Error, HashMap, HashSet, Outcome, Stream};

use super::script::{Bits, K4V4, K8V8, K16V16, Map, SizeClass};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            a_map_grows_by_a_factor_and_shrinks<K4V4, K8V8, K16V16>,
            the_size_follows_the_keys_and_not_the_rows,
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
