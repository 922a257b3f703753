//! The host's calls on the map.

use std::collections::BTreeMap;

use anyhow::Result;
use interwarp::{Error, HashMap, HashSet, Outcome, Stream};

use super::script::{Bits, K4V4, K8V0, K8V8, K16V16, Map, SizeClass};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            every_size_of_key_and_value_works,
            one_of_the_duplicates_wins<K4V4, K8V8, K16V16>,
            the_last_slot_can_be_filled<K4V4, K8V0, K8V8, K16V16>,
            no_key_or_value_is_reserved<K4V4, K8V0, K8V8, K16V16>,
            tiny_maps_and_empty_batches_work<K4V4, K16V16>,
            keys_that_differ_in_few_bits_stay_apart,
            any_pod_type_is_compared_by_its_bits,
            queued_calls_fill_the_callers_buffers,
            a_sets_queued_calls_report_each_row,
        ],
    );
}

fn some<T: Copy>(values: &[T]) -> Vec<Option<T>> {
    values.iter().copied().map(Some).collect()
}

fn every_size_of_key_and_value_works(case: &Case) -> Result<()> {
    fn with<K: Bits, V: Bits>(case: &Case) -> Result<()> {
        let len = case.size(70, 20_003);
        let (keys, values) = (K::sequence(0..2 * len), V::sequence(7..len + 7));
        let mut map = HashMap::with_capacity(&case.device, 0)?;
        assert_eq!(map.insert(&keys[..len], &values)?.new_keys(), len);
        assert_eq!(map.remove(&keys[len - 9..])?, 9);
        let expected = [some(&values[..len - 9]), vec![None; len + 9]].concat();
        assert_same(&map.get(&keys)?, &expected, "the lookups");
        let (stored, found) = map.get_on_device(&keys)?;
        let or_zero = Vec::from_iter(expected.iter().map(|value| value.unwrap_or(V::zeroed())));
        assert_same(&stored.to_vec()?, &or_zero, "the values on the device");
        let flags = Vec::from_iter(expected.iter().map(|value| u8::from(value.is_some())));
        assert_same(&found.to_vec()?, &flags, "the flags on the device");
        let entries = sorted(keys.into_iter().zip(values).take(len - 9));
        assert_same(&sorted(map.entries()?), &entries, "the entries");
        Ok(())
    }
    fn with_key<K: Bits>(case: &Case) -> Result<()> {
        with::<K, ()>(case)?;
        with::<K, u32>(case)?;
        with::<K, u64>(case)?;
        with::<K, [u64; 2]>(case)
    }
    with_key::<u32>(case)?;
    with_key::<u64>(case)?;
    with_key::<[u64; 2]>(case)?;
    with::<u16, [u16; 3]>(case)?;
    with::<[u32; 3], [u16; 13]>(case)
}

fn one_of_the_duplicates_wins<C: SizeClass>(case: &Case) -> Result<()> {
    let (stream, rows, distinct) = (Stream::new(&case.device)?, case.size(300, 600_000), 25);
    let keys = Vec::from_iter((0..rows).map(|row| C::Key::nth(row % distinct)));
    let (values, others) = (C::Value::sequence(0..rows), C::Value::sequence(rows..2 * rows));
    let (on_device, mut outcomes) =
        ((case.upload(&keys)?, case.upload(&values)?), case.upload(&vec![Outcome::Refused; rows])?);
    let mut map = Map::<C>::with_capacity(&case.device, distinct)?;
    let insert =
        map.insert_async(&stream, on_device.0.view(), on_device.1.view(), Some(outcomes.output()))?;
    assert_eq!(insert.wait()?.new_keys(), distinct);
    let winners = outcomes.to_vec()?.into_iter().enumerate().filter(|row| row.1 == Outcome::New);
    let winners = sorted(winners.map(|(row, _)| (keys[row], values[row])));
    assert_eq!(sorted(map.entries()?), winners);

    assert_eq!(map.insert(&keys, &others)?.new_keys(), 0);
    assert_same(&some(&map.get_or_insert(&keys, &others)?), &map.get(&keys)?, "the stored values");
    assert_eq!(sorted(map.entries()?), winners);
    assert_eq!(map.insert_or_assign(&keys, &others)?.new_keys(), 0);
    for (first_row, winner) in map.get(&keys[..distinct])?.into_iter().enumerate() {
        assert!(others[first_row..].iter().step_by(distinct).any(|&value| Some(value) == winner));
    }
    assert_eq!(map.remove(&keys)?, distinct);
    Ok(())
}

fn the_last_slot_can_be_filled<C: SizeClass>(case: &Case) -> Result<()> {
    let stream = Stream::new(&case.device)?;
    for asked in [1, 70, case.size(200, 100_000)] {
        let mut map = Map::<C>::with_slots(&case.device, asked)?;
        let (slots, rows) = (map.slots(), map.slots() + 9);
        assert!(slots >= asked);
        let values = C::Value::sequence(0..rows);
        let (keys, on_device) = (case.upload(&C::Key::sequence(0..rows))?, case.upload(&values)?);
        let mut outcomes = case.upload(&vec![Outcome::Refused; rows])?;
        for accepted in [Outcome::New, Outcome::Present] {
            let insert =
                map.insert_async(&stream, keys.view(), on_device.view(), Some(outcomes.output()))?;
            assert_error!(insert.wait(), Error::TableFull { refused: 9, .. }, "full");
            let expected = outcomes.to_vec()?.into_iter().zip(&values);
            let expected = expected.map(|(outcome, &value)| (outcome == accepted).then_some(value));
            assert_same(&map.get(&keys)?, &Vec::from_iter(expected), slots);
            assert_eq!(map.len()?, slots);
        }
    }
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
        map.compact()?;
        assert_eq!((map.get(&keys)?, sorted(map.entries()?), map.len()?), (stored, entries, 6));
        map.insert_or_assign(&keys, &values)?;
        assert_eq!(map.get(&keys)?, some(&values));
        assert_eq!((map.remove(&keys)?, map.contains(&keys)?, map.len()?), (6, vec![false; 6], 0));
    }
    Ok(())
}

fn tiny_maps_and_empty_batches_work<C: SizeClass>(case: &Case) -> Result<()> {
    let (key, value) = (C::Key::nth(0), C::Value::nth(1));
    for capacity in [0, 1] {
        let mut map = Map::<C>::with_capacity(&case.device, capacity)?;
        assert_eq!((map.insert(&[], &[])?.new_keys(), map.remove(&[])?), (0, 0));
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

fn a_sets_queued_calls_report_each_row(case: &Case) -> Result<()> {
    let (stream, keys) = (Stream::new(&case.device)?, case.upload(&[1u32, 2, 3])?);
    let (mut outcomes, mut flags, mut all) =
        (case.upload(&[Outcome::Refused; 3])?, case.upload(&[7; 3])?, case.zeroed(3)?);
    let mut set = HashSet::with_capacity(&case.device, 9)?;
    set.insert(&[2])?;
    let short = set.insert_async(&stream, keys.view(), Some(outcomes.output_slice(1..)));
    assert_error!(short, Error::LengthMismatch { expected: 3, found: 2, .. }, "outcomes");

    assert_eq!(
        set.insert_async(&stream, keys.view(), Some(outcomes.output()))?.wait()?.new_keys(),
        2
    );
    assert_eq!(outcomes.to_vec()?, [Outcome::New, Outcome::Present, Outcome::New]);
    set.remove(&[1])?;
    set.contains_async(&stream, keys.view(), flags.output())?.wait()?;
    assert_eq!(flags.to_vec()?, [0, 1, 1]);
    set.remove(&[3])?;
    assert_eq!((set.keys_async(&stream, all.output())?.wait()?, all.to_vec()?), (1, vec![2, 0, 0]));
    assert_eq!(set.remove_async(&stream, keys.view(), Some(flags.output()))?.wait()?, 1);
    assert_eq!(flags.to_vec()?, [0, 1, 0]);
    Ok(())
}
