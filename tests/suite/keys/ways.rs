//! The ways that long inputs take: an index's directory, and the joins of words.

use std::collections::HashMap;
use std::hash::Hash;

use anyhow::Result;
use interwarp::__private::Forcing;
use interwarp::{
    Buffer, ColumnRef, ColumnValue, Device, Index, JoinKind, JoinTable, UniqueOptions, is_in, join,
    join_count, unique,
};

use super::join::{KINDS, Pair, model};
use crate::harness::{Case, Suite};
use crate::support::{assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(2, tests![words_join_in_bins]);
    suite.simulator(1, tests![scratch_memory_makes_way_for_a_result]);
    suite.everywhere(1, tests![long_pieces_get_the_same_ids]);
    suite.everywhere(
        1,
        tests![
            distinct_words_join_by_a_map,
            any_estimate_and_cap_give_the_same_pairs,
            hot_keys_are_shared_among_blocks,
            runs_of_every_length_are_written,
        ],
    );
}

fn first_seen<K: Eq + Hash>(keys: impl Iterator<Item = K>) -> (Vec<u32>, Vec<u64>) {
    let (mut ids, mut first_rows) = (HashMap::new(), Vec::new());
    let id = |(key, row)| {
        *ids.entry(key).or_insert_with(|| {
            first_rows.push(row);
            first_rows.len() as u32 - 1
        })
    };
    (keys.zip(0..).map(id).collect(), first_rows)
}

/// Keys come early, late or throughout. They need records of each form and size, or fit none.
fn long_pieces_get_the_same_ids(case: &Case) -> Result<()> {
    let (mut rng, rows) = (case.rng(), case.size(650, 400_000));
    // The columns of numbers, and the longest string.
    let shapes =
        [(1, 0), (2, 0), (4, 0), (0, 15), (0, 31), (0, 63), (1, 7), (1, 23), (2, 53), (0, 64)];
    for (turn, shape @ (count, longest)) in shapes.into_iter().enumerate() {
        let device = super::device(case, turn).with_small_thresholds();
        let late = [0, rows / 20, rows / 2][(turn + case.seed as usize) % 3];
        let number = |row| {
            if row + late >= rows && rng.u8(..4) != 0 {
                rng.usize(..rows)
            } else {
                rng.usize(..rows / 60)
            }
        };
        let numbers = Vec::from_iter((0..rows).map(number));
        // They differ in their lengths, or in their last bytes.
        let spell = |number: usize| {
            let digits = (number / 8).to_be_bytes();
            [&[0; 70][..], &digits[5..]].concat()[73 - (longest.max(7) - number % 5).max(3)..]
                .to_vec()
        };
        let strings =
            Vec::from_iter(numbers.iter().map(|&number| (number % 8 != 7).then(|| spell(number))));
        let floats = Vec::from_iter(
            numbers
                .iter()
                .enumerate()
                .map(|(row, &it)| if it == 0 && row % 2 == 0 { -0.0 } else { it as f64 }),
        );
        let (bytes, shorts) = (
            Vec::from_iter(numbers.iter().map(|&it| it as u8)),
            Vec::from_iter(numbers.iter().map(|&it| it as i16)),
        );
        let mut columns = vec![
            ColumnRef::new(&floats),
            ColumnRef::new(&bytes),
            ColumnRef::new(&shorts),
            ColumnRef::new(&numbers),
        ];
        columns.truncate(count);
        columns.extend((longest != 0).then(|| ColumnRef::new(&strings)));
        let (ids, first_rows) =
            if count == 0 { first_seen(strings.iter()) } else { first_seen(numbers.iter()) };
        let found = unique(&device, columns.clone(), UniqueOptions::new().with_ids())?;
        assert_same(&found.ids().unwrap().to_vec()?, &ids, shape);
        assert_same(&found.first_rows().to_vec()?, &first_rows, shape);

        let (mut index, head) =
            (Index::new(&device)?, Vec::from_iter(columns.iter().map(|it| it.clone().slice(0..9))));
        index.insert(head.clone())?;
        let known = Vec::from_iter(ids.iter().map(|&id| (id < index.len() as u32).then_some(id)));
        assert_same(&index.get(columns.clone())?, &known, shape);
        assert_same(
            &is_in(&device, columns, head)?,
            &Vec::from_iter(known.iter().map(Option::is_some)),
            shape,
        );
    }
    Ok(())
}

fn expected(left: &[u32], right: &[u32], kind: JoinKind) -> Vec<Pair> {
    let keys =
        |side: &[u32]| Vec::from_iter(side.iter().map(|key| key.to_le_bytes().map(Ok).to_vec()));
    model(&keys(left), &keys(right), kind, false)
}

/// Joins the keys that `word` makes, with narrow row numbers or wide ones.
fn check<K: ColumnValue>(
    device: &Device,
    [left, right]: [&[u32]; 2],
    kind: JoinKind,
    is_wide: bool,
    word: fn(u32) -> K,
) -> Result<()> {
    let [ours, theirs] = [left, right].map(|side| Vec::from_iter(side.iter().copied().map(word)));
    let pairs = if is_wide {
        join::<u64>(device, &ours, &theirs, kind)?.to_vec()?
    } else {
        let narrow = join::<u32>(device, &ours, &theirs, kind)?.to_vec()?;
        narrow
            .into_iter()
            .map(|(left, right)| (left.map(u64::from), right.map(u64::from)))
            .collect()
    };
    assert_same(
        &sorted(pairs),
        &expected(left, right, kind),
        (kind, K::TYPE, left.len(), right.len()),
    );
    Ok(())
}

fn words_join_in_bins(case: &Case) -> Result<()> {
    let (device, mut rng, rows) =
        (case.device.with_small_thresholds(), case.rng(), case.size(300, 200_000));
    for (turn, kind) in (case.seed as usize..).zip(KINDS) {
        let mut side = |rows, keys| Vec::from_iter((0..rows).map(|_| rng.u32(..keys as u32)));
        let (short, long) = (side(rows, rows), side(rows * 3 / 2, rows * 2));
        let sides = if turn % 2 == 0 { [&short[..], &long] } else { [&long[..], &short] };
        match turn % 4 {
            0 | 1 => check(&device, sides, kind, turn % 4 == 1, |key| key.wrapping_sub(1)),
            2 => check(&device, sides, kind, false, |key| u64::from(key) << 32),
            _ => check(&device, sides, kind, true, |key| key as f32),
        }?;
        if kind == JoinKind::Inner {
            check(&device, sides, kind, true, u64::from)?;
        }
        assert_eq!(
            join_count(&device, sides[0], sides[1], kind)?,
            expected(sides[0], sides[1], kind).len()
        );
    }
    Ok(())
}

fn distinct_words_join_by_a_map(case: &Case) -> Result<()> {
    let (device, mut rng, rows) = (&case.device, case.rng(), case.size(600, 300_000));
    let right = Vec::from_iter((0..100).rev());
    for (kind, keys) in KINDS.map(|kind| (kind, 150)).into_iter().chain([(JoinKind::Inner, 100)]) {
        let left = Vec::from_iter((0..rows).map(|_| rng.u32(..keys)));
        check(device, [&left, &right], kind, false, |key| key)?;
        check(device, [&right, &left], kind, keys > 100, |key| key as i16)?;
    }
    // On the simulator these are more than one piece.
    let left = Vec::from_iter((0..2100).map(|_| rng.u32(..150)));
    let pairs = join::<u64>(device, &case.upload(&left)?, &right, JoinKind::Left)?.to_vec()?;
    assert_same(&sorted(pairs), &expected(&left, &right, JoinKind::Left), "on the device");
    // A null's hidden value is a key of the table, and these bytes are not aligned.
    let table = JoinTable::new(device, &[0u32, 5])?;
    let bytes = Buffer::from_slice(device, &[9u8, 0, 0, 0, 0, 5, 0, 0, 0])?;
    let left = ColumnRef::from_bytes(interwarp::ColumnType::Unsigned(4), bytes.view().slice(1..))?
        .with_validity(&[0b10], 0)?;
    assert_eq!(
        table.join::<u32>(left, JoinKind::Inner.matching_nulls())?.to_vec()?,
        [(Some(1), Some(1))]
    );
    Ok(())
}

fn any_estimate_and_cap_give_the_same_pairs(case: &Case) -> Result<()> {
    let (device, mut rng, rows) =
        (case.device.forcing(None).with_small_thresholds(), case.rng(), case.size(1100, 300_000));
    let (left, right) = (
        Vec::from_iter((0..rows).map(|_| rng.u32(..rows / 8))),
        Vec::from_iter((0..rows / 4).map(|row| row / 2)),
    );
    check(&device, [&left, &right], JoinKind::Inner, false, |key| key)?;
    check(&device.underestimating(), [&left, &right], JoinKind::Inner, false, |key| key)?;
    for (cap, kind) in [(5 * rows as usize, JoinKind::Full), (0, JoinKind::Inner)] {
        device.scratch().set_limit(cap);
        check(&device, [&left, &right], kind, false, |key| key)?;
        assert!(device.scratch().bytes() <= cap);
    }
    Ok(())
}

/// The cap on all memory leaves room for the result, but not beside a large scratch memory.
fn scratch_memory_makes_way_for_a_result(case: &Case) -> Result<()> {
    let device = case.resimulated(|simulation| simulation).device;
    device.scratch().reserve(1 << 20)?;
    device.memory().set_limit(device.memory().used_bytes() + 10_000)?;
    check(&device, [&[7; 60], &[7; 50]], JoinKind::Inner, false, |key| key)
}

/// A warp writes short runs and long ones in different ways.
fn runs_of_every_length_are_written(case: &Case) -> Result<()> {
    for lengths in [[1, 15, 16], [14, 17, 33]] {
        // Several keys of each length, so that some share a bin.
        let right = Vec::from_iter((0..18).flat_map(|key| vec![key; lengths[key as usize % 3]]));
        check(
            &case.device,
            [&Vec::from_iter(0..=right.len() as u32), &right],
            JoinKind::Inner,
            false,
            |key| key,
        )?;
    }
    Ok(())
}

/// One key has more rows than a block's table on the right, and another more than a task on the left.
fn hot_keys_are_shared_among_blocks(case: &Case) -> Result<()> {
    let (device, rows) = (case.device.with_small_thresholds(), case.size(800, 100_000));
    let left =
        Vec::from_iter((0..rows + 1).map(|row| if row % 4 == 0 || row < 4 { row / 4 } else { 1 }));
    let right = Vec::from_iter((0..rows).map(|row| if row % 8 == 0 { row / 8 } else { 0 }));
    [JoinKind::Full, JoinKind::Semi]
        .into_iter()
        .try_for_each(|kind| check(&device, [&left, &right], kind, false, |key| key))
}
