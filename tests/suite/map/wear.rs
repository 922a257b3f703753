//! Ordinary use must not wear a table down. A slowdown is counted in probes, on the simulator.

use std::slice::Chunks;

use anyhow::Result;
use interwarp::{Aggregator, Buffer, HashMap, Outcome, Stream, count_by};

use super::script::{Bits, K4V4, K8V0, K8V8, K16V16, Map, SizeClass};
use crate::harness::{Case, Suite};
use crate::support::{assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.simulator(
        1,
        tests![
            evicting_the_first_entries_keeps_the_speed<K4V4, K8V8>,
            trimming_and_shrinking_keeps_the_speed<K4V4, K8V8>,
            a_copy_between_tables_of_one_seed_is_no_slower,
            groups_go_into_a_table_of_their_seed_no_slower,
            reinserting_the_same_keys_keeps_the_speed<K4V4, K8V0, K8V8, K16V16>,
            reinserting_a_large_batch_keeps_the_speed,
        ],
    );
}

/// These also run on a GPU, and under the checker.
pub fn register_races(suite: &mut Suite) {
    suite.everywhere(2, tests![rows_with_one_key_meet_in_one_reused_slot<K4V4, K8V0, K8V8>]);
}

fn probes<T>(case: &Case, work: impl FnOnce() -> interwarp::Result<T>) -> Result<u64> {
    let before = case.counter("map.probe");
    work()?;
    Ok(case.counter("map.probe") - before)
}

fn insert<C: SizeClass>(map: &mut Map<C>, keys: &[C::Key]) -> interwarp::Result<usize> {
    Ok(map.insert(keys, &vec![C::Value::nth(0); keys.len()])?.new_keys())
}

fn keys_of<C: SizeClass>(map: &Map<C>) -> Result<Vec<C::Key>> {
    Ok(map.entries()?.into_iter().map(|(key, _)| key).collect())
}

/// Holds the lookups of `map` to three times the probes of a fresh map that is as full, both for
/// its own keys and for absent ones.
fn assert_as_if_fresh<C: SizeClass>(case: &Case, map: &Map<C>) -> Result<()> {
    let own = keys_of::<C>(map)?;
    let others = C::Key::sequence(1 << 20..(1 << 20) + own.len());
    let mut fresh = Map::<C>::with_slots(&case.device, map.slots())?;
    insert::<C>(&mut fresh, &others)?;
    for (keys, fresh_keys) in [(&own, &others), (&others, &own)] {
        let worn = probes(case, || map.contains(keys))?;
        let fresh = probes(case, || fresh.contains(fresh_keys))?;
        assert!(worn <= 3 * fresh, "{worn} probes for {fresh}");
    }
    Ok(())
}

fn evicting_the_first_entries_keeps_the_speed<C: SizeClass>(case: &Case) -> Result<()> {
    const LEN: usize = 1500;
    for (evicted, rounds) in [(LEN / 2, 8), (LEN / 12, 36)] {
        let mut map = Map::<C>::with_capacity(&case.device, LEN)?;
        insert::<C>(&mut map, &C::Key::sequence(0..LEN))?;
        for round in 0..rounds {
            assert_eq!(map.remove(&keys_of::<C>(&map)?[..evicted])?, evicted);
            let first = LEN + round * evicted;
            assert_eq!(insert::<C>(&mut map, &C::Key::sequence(first..first + evicted))?, evicted);
            if round % (rounds / 4) == 1 {
                assert_as_if_fresh::<C>(case, &map)?;
            }
        }
    }
    Ok(())
}

fn trimming_and_shrinking_keeps_the_speed<C: SizeClass>(case: &Case) -> Result<()> {
    let mut map = Map::<C>::with_capacity(&case.device, 0)?;
    insert::<C>(&mut map, &C::Key::sequence(0..8000))?;
    map.remove(&keys_of::<C>(&map)?[800..])?;
    map.shrink_to_fit()?;
    assert!(map.slots() < 1800);
    assert_as_if_fresh::<C>(case, &map)
}

/// Holds the probes with which `fill` takes `keys` in 20 batches to twice those of scattered keys.
fn assert_as_if_scattered(
    case: &Case,
    keys: &[u32],
    fill: impl Fn(Chunks<'_, u32>) -> interwarp::Result<()>,
) -> Result<()> {
    let scattered = u32::sequence(0..keys.len());
    let [ordered, scattered] =
        [keys, &scattered].map(|keys| probes(case, || fill(keys.chunks(keys.len() / 20))));
    let (ordered, scattered) = (ordered?, scattered?);
    assert!(ordered <= 2 * scattered, "{ordered} probes for {scattered}");
    Ok(())
}

/// On the simulator all tables start with one seed.
fn assert_fit_for_a_map(case: &Case, keys: &[u32]) -> Result<()> {
    assert_as_if_scattered(case, keys, |mut batches| {
        let mut copy = HashMap::with_capacity(&case.device, 0)?;
        batches.try_for_each(|keys| copy.insert(keys, keys).map(drop))
    })
}

fn a_copy_between_tables_of_one_seed_is_no_slower(case: &Case) -> Result<()> {
    let mut map = HashMap::with_capacity(&case.device, 0)?;
    insert::<K4V4>(&mut map, &u32::sequence(0..4000))?;
    assert_fit_for_a_map(case, &keys_of::<K4V4>(&map)?)
}

fn groups_go_into_a_table_of_their_seed_no_slower(case: &Case) -> Result<()> {
    let (device, keys) = (&case.device, u32::sequence(0..3000));
    let mut table = Aggregator::<u32, ()>::new(device, ())?;
    table.add(&keys, ())?;
    for groups in [table.groups()?, count_by(device, &keys)?] {
        let keys = groups.keys().to_vec()?;
        assert_fit_for_a_map(case, &keys)?;
        assert_as_if_scattered(case, &keys, |mut batches| {
            let mut copy = Aggregator::<u32, ()>::new(device, ())?;
            batches.try_for_each(|keys| copy.add(keys, ()))
        })?;
    }
    Ok(())
}

fn reinserting_the_same_keys_keeps_the_speed<C: SizeClass>(case: &Case) -> Result<()> {
    let (keys, values) = (C::Key::sequence(0..30), C::Value::sequence(0..30));
    let (stream, on_device) =
        (Stream::new(&case.device)?, (case.upload(&keys)?, case.upload(&values)?));
    let mut map = Map::<C>::with_capacity(&case.device, 10_000)?;
    let first = probes(case, || map.insert(&keys, &values))?;
    for round in 0..60 {
        assert_eq!(map.remove(&keys)?, keys.len());
        let again = probes(case, || match round % 4 {
            0 => map.insert(&keys, &values).map(drop),
            1 => map.insert_or_assign(&keys, &values).map(drop),
            2 => map.get_or_insert(&keys, &values).map(drop),
            _ => map
                .insert_async(&stream, on_device.0.view(), on_device.1.view(), None)?
                .wait()
                .map(drop),
        })?;
        // The baseline fetches values of 8 bytes by a lookup of its own.
        let searches = if case.baseline && round % 4 == 2 { 4 } else { 3 };
        assert!(again <= searches * first + 5, "{again} probes for {first} in round {round}");
    }
    assert_eq!((map.len()?, map.used_slots()?), (keys.len(), keys.len()));
    assert_as_if_fresh::<C>(case, &map)
}

/// So many rows are sorted into windows, which pass over erased slots.
fn reinserting_a_large_batch_keeps_the_speed(case: &Case) -> Result<()> {
    let (mut map, keys) = (HashMap::with_slots(&case.device, 4200)?, u32::sequence(0..600));
    for _ in 0..5 {
        map.remove(&keys)?;
        insert::<K4V4>(&mut map, &keys)?;
        assert_eq!(map.used_slots()?, keys.len());
    }
    assert!(case.counter("map.window") > 0);
    Ok(())
}

/// Half the keys are still there, some of them behind erased slots, and each key has four rows.
fn rows_with_one_key_meet_in_one_reused_slot<C: SizeClass>(case: &Case) -> Result<()> {
    let (len, mut rng) = (case.size(60, 200_000), case.rng());
    let (device, stream) = (&case.device, Stream::new(&case.device)?);
    let keys = [C::Key::EXTREMES.to_vec(), C::Key::sequence(0..len)].concat();
    let mut map = Map::<C>::with_slots(device, 2 * keys.len())?;
    let mut values = Vec::from_iter(keys.iter().map(|_| C::Value::awkward(&mut rng)));
    map.insert(&keys, &values)?;
    for _ in 0..3 {
        let gone = Vec::from_iter((0..keys.len()).filter(|_| rng.bool()));
        map.remove(&Vec::from_iter(gone.iter().map(|&nth| keys[nth])))?;
        gone.iter().for_each(|&nth| values[nth] = C::Value::awkward(&mut rng));
        let mut rows = Vec::from_iter((0..4 * keys.len()).map(|row| row / 4));
        rng.shuffle(&mut rows[keys.len()..]);
        let (asked, due): (Vec<_>, Vec<_>) =
            rows.iter().map(|&nth| (keys[nth], values[nth])).unzip();

        let (asked, offered) = (case.upload(&asked)?, case.upload(&due)?);
        let (mut stored, mut outcomes) =
            (case.zeroed(rows.len())?, Buffer::zeroed(device, rows.len())?);
        let (to, each) = (stored.output(), Some(outcomes.output()));
        let inserted = map.get_or_insert_async(&stream, asked.view(), offered.view(), to, each)?;
        assert_eq!(inserted.wait()?.new_keys(), gone.len());
        assert_same(&stored.to_vec()?, &due, "the values");
        let new =
            rows.iter().zip(outcomes.to_vec()?).filter(|&(_, outcome)| outcome == Outcome::New);
        assert_same(&sorted(new.map(|(&nth, _)| nth)), &gone, "the new keys");
        assert_same(
            &sorted(map.entries()?),
            &sorted(keys.iter().copied().zip(values.clone())),
            "the entries",
        );
        assert_eq!(map.len()?, keys.len());
    }
    assert!(map.used_slots()? < keys.len() * 3 / 2);
    Ok(())
}
