//! The host's calls on the map.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use interwarp::{Error, HashMap, Stream};

use super::script::{Bits, K4V4, K4V8, K8V4, K8V8, Map, SizeClass};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        2,
        tests![
            inserted_keys_are_found_and_no_others<K4V4, K4V8, K8V4, K8V8>,
            one_of_the_duplicates_wins_and_stays<K4V4, K8V8>,
            the_last_slot_can_be_filled<K4V4, K4V8, K8V4, K8V8>,
            refused_rows_are_listed<K4V4, K8V8>,
            no_key_or_value_is_reserved<K4V4, K4V8, K8V4, K8V8>,
            tiny_maps_and_empty_batches_work<K4V4, K8V8>,
            keys_that_differ_in_few_bits_stay_apart,
            any_pod_type_is_compared_by_its_bits,
            queued_calls_fill_the_callers_buffers,
            queued_refusals_are_flagged,
        ],
    );
}

fn some<T: Copy>(values: &[T]) -> Vec<Option<T>> {
    values.iter().copied().map(Some).collect()
}

fn inserted_keys_are_found_and_no_others<C: SizeClass>(case: &Case) -> Result<()> {
    let len = case.size(700, 500_003);
    let (keys, values) = (C::Key::sequence(0..2 * len), C::Value::sequence(7..len + 7));
    let mut map = Map::<C>::with_capacity(&case.device, len)?;
    assert_eq!(map.insert(&keys[..len], &case.upload(&values)?)?.new_keys(), len);
    assert_eq!(map.len()?, len);
    assert_same(&map.get(&keys)?, &[some(&values), vec![None; len]].concat(), "the lookups");
    let entries = sorted(keys.iter().copied().zip(values));
    assert_same(&sorted(map.entries()?), &entries, "the entries");

    map.clear()?;
    assert!(map.is_empty()?);
    assert_eq!(map.get(&keys[..50])?, [None; 50]);
    Ok(())
}

fn one_of_the_duplicates_wins_and_stays<C: SizeClass>(case: &Case) -> Result<()> {
    let (rows, distinct) = (case.size(600, 600_000), 25);
    let keys: Vec<_> = (0..rows).map(|row| C::Key::nth(row % distinct)).collect();
    let values = C::Value::sequence(0..rows);
    let mut map = Map::<C>::with_capacity(&case.device, distinct)?;
    assert_eq!(map.insert(&keys, &values)?.new_keys(), distinct);
    let winners = map.get(&keys[..distinct])?;
    for (first_row, &winner) in winners.iter().enumerate() {
        assert!(values[first_row..].iter().step_by(distinct).any(|&value| Some(value) == winner));
    }
    assert_eq!(map.insert(&keys, &C::Value::sequence(rows..2 * rows))?.new_keys(), 0);
    assert_eq!(map.get(&keys[..distinct])?, winners);
    Ok(())
}

fn the_last_slot_can_be_filled<C: SizeClass>(case: &Case) -> Result<()> {
    for asked in [1, 17, 70, case.size(500, 100_000)] {
        let mut map = Map::<C>::with_slots(&case.device, asked)?;
        let slots = map.slots();
        assert!(slots >= asked);
        let (keys, values) = (C::Key::sequence(0..slots + 1), C::Value::sequence(0..slots + 1));
        assert_eq!(map.insert(&keys[..slots], &values[..slots])?.new_keys(), slots);
        assert_error!(
            map.insert(&keys, &values),
            Error::TableFull { refused: 1, rows, .. } if rows[..] == [slots],
            "full"
        );
        let expected = [some(&values[..slots]), vec![None]].concat();
        assert_same(&map.get(&keys)?, &expected, slots);
        assert_eq!(map.len()?, slots);
    }
    Ok(())
}

fn refused_rows_are_listed<C: SizeClass>(case: &Case) -> Result<()> {
    let mut map = Map::<C>::with_slots(&case.device, case.size(100, 10_000))?;
    let slots = map.slots();
    // Each of twice too many keys comes twice.
    let keys = C::Key::sequence(0..2 * slots).repeat(2);
    let values = C::Value::sequence(0..2 * slots).repeat(2);
    let Err(Error::TableFull { refused, rows, .. }) = map.insert(&keys, &values) else {
        bail!("the map was not full");
    };
    assert_eq!((refused, rows.len(), map.len()?), (2 * slots, 2 * slots, slots));
    let mut expected = some(&values);
    rows.into_iter().for_each(|row| expected[row] = None);
    assert_same(&map.get(&keys)?, &expected, "the lookups");
    Ok(())
}

fn no_key_or_value_is_reserved<C: SizeClass>(case: &Case) -> Result<()> {
    let (keys, mut values) = (C::Key::EXTREMES, C::Value::EXTREMES);
    for _ in 0..values.len() {
        let mut map = Map::<C>::with_capacity(&case.device, keys.len())?;
        assert_eq!(map.get(&keys)?, [None; 6]);
        assert_eq!(map.insert(&keys, &values)?.new_keys(), keys.len());
        let (stored, entries) = (some(&values), sorted(keys.into_iter().zip(values)));
        values.rotate_left(1);
        assert_eq!(map.insert(&keys, &values)?.new_keys(), 0);
        assert_eq!((map.get(&keys)?, sorted(map.entries()?), map.len()?), (stored, entries, 6));
    }
    Ok(())
}

fn tiny_maps_and_empty_batches_work<C: SizeClass>(case: &Case) -> Result<()> {
    let (key, value) = (C::Key::nth(0), C::Value::nth(1));
    for capacity in [0, 1] {
        let mut map = Map::<C>::with_capacity(&case.device, capacity)?;
        assert_eq!(map.insert(&[], &[])?.new_keys(), 0);
        assert_eq!((map.get(&[])?, map.get(&[key])?, map.entries()?), (vec![], vec![None], vec![]));
        map.insert(&[key], &[value])?;
        assert_eq!(map.entries()?, [(key, value)]);
    }
    Ok(())
}

fn keys_that_differ_in_few_bits_stay_apart(case: &Case) -> Result<()> {
    let count = case.size(64, 1 << 16);
    let keys = [0, 16, 32, 48].into_iter().flat_map(|shift| (1..count).map(move |n| n << shift));
    let keys: Vec<u64> = keys.flat_map(|key: u64| [key, !key]).collect();
    let rows: Vec<_> = (0..keys.len() as u32).collect();
    let mut map = HashMap::with_capacity(&case.device, keys.len())?;
    assert_eq!(map.insert(&keys, &rows)?.new_keys(), keys.len());
    assert_same(&map.get(&keys)?, &some(&rows), "the lookups");
    Ok(())
}

fn any_pod_type_is_compared_by_its_bits(case: &Case) -> Result<()> {
    let mut floats = HashMap::<f32, [u8; 8]>::with_capacity(&case.device, 4)?;
    floats.insert(&[0.0, -0.0, f32::NAN], &[*b"positive", *b"negative", *b"no float"])?;
    let found = floats.get(&[f32::NAN, -f32::NAN, -0.0, 0.0])?;
    assert_eq!(found, [Some(*b"no float"), None, Some(*b"negative"), Some(*b"positive")]);

    let mut pairs = HashMap::<[i32; 2], i32>::with_capacity(&case.device, 4)?;
    pairs.insert(&[[-1, -1], [-1, 0]], &[-1, i32::MIN])?;
    assert_eq!(pairs.get(&[[-1, 0], [0, -1], [-1, -1]])?, [Some(i32::MIN), None, Some(-1)]);
    Ok(())
}

fn queued_calls_fill_the_callers_buffers(case: &Case) -> Result<()> {
    let stream = Stream::new(&case.device)?;
    let (keys, values) = (case.upload(&[1u64, 2, 3, 4])?, case.upload(&[10u32, 20, 30])?);
    let (mut found, mut flags) = (case.upload(&[7; 4])?, case.upload(&[7; 4])?);
    let (mut all_keys, mut all_values) = (case.zeroed(5)?, case.zeroed(5)?);
    let mut map = HashMap::with_capacity(&case.device, 10)?;

    let insert = map.insert_async(&stream, keys.view().slice(..3), values.view(), None)?;
    let get = map.get_async(&stream, keys.view(), found.output(), Some(flags.output()))?;
    let export = map.entries_async(&stream, all_keys.output(), all_values.output())?;
    assert_eq!((export.wait()?, insert.wait()?.new_keys()), (3, 3));
    get.wait()?;
    assert_eq!((found.to_vec()?, flags.to_vec()?), (vec![10, 20, 30, 7], vec![1, 1, 1, 0]));
    let entries: BTreeMap<_, _> =
        all_keys.to_vec()?.into_iter().zip(all_values.to_vec()?).collect();
    assert_eq!(entries, [(0, 0), (1, 10), (2, 20), (3, 30)].into());

    map.get_async(&stream, keys.view().slice(..2), found.output_slice(2..), None)?.wait()?;
    assert_eq!(found.to_vec()?, [10, 20, 10, 20]);

    let cramped =
        map.entries_async(&stream, all_keys.output_slice(..2), found.output_slice(..2))?;
    assert_error!(cramped.wait(), Error::LengthMismatch { expected: 3, found: 2, .. });
    assert_eq!(found.to_vec()?[2..], [10, 20], "it wrote past its output");
    Ok(())
}

fn queued_refusals_are_flagged(case: &Case) -> Result<()> {
    let stream = Stream::new(&case.device)?;
    let mut map = HashMap::with_slots(&case.device, 40)?;
    let keys = case.upload(&u32::sequence(0..map.slots() + 9))?;
    let mut flags = case.upload(&vec![7; keys.len()])?;
    let insert = map.insert_async(&stream, keys.view(), keys.view(), Some(flags.output()))?;
    assert_error!(insert.wait(), Error::TableFull { refused: 9, rows, .. } if rows.is_empty());
    let absent: Vec<_> = map.get(&keys)?.iter().map(|value| u8::from(value.is_none())).collect();
    assert_eq!(flags.to_vec()?, absent);

    let unflagged = map.insert_async(&stream, keys.view(), keys.view(), None)?;
    assert_error!(unflagged.wait(), Error::TableFull { refused: 9, .. });
    Ok(())
}
