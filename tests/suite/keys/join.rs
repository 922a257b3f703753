//! Joins of every kind.

use std::collections::HashMap;

use anyhow::Result;
use interwarp::JoinKind::{self, Anti, Full, Inner, Left, Right, Semi};
use interwarp::{JoinOptions, JoinTable, join, join_count};

use super::device;
use super::table::{Key, Table, random_types};
use crate::harness::{Case, Suite};
use crate::support::{assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(2, tests![each_kind_agrees_with_a_model]);
    suite.everywhere(1, tests![a_table_is_probed_in_batches_and_pieces]);
}

pub const KINDS: [JoinKind; 6] = [Inner, Left, Right, Full, Semi, Anti];

pub type Pair = (Option<u64>, Option<u64>);

pub fn model(left: &[Key], right: &[Key], kind: JoinKind, matching_nulls: bool) -> Vec<Pair> {
    let mut rows_of = HashMap::<_, Vec<u64>>::new();
    for (key, row) in
        right.iter().zip(0..).filter(|(key, _)| matching_nulls || !key.contains(&Err(())))
    {
        rows_of.entry(key).or_default().push(row);
    }
    let (mut pairs, mut is_matched) = (Vec::new(), vec![false; right.len()]);
    for (key, row) in left.iter().zip(0..) {
        let matches = rows_of.get(key).map_or(&[][..], |rows| rows);
        matches.iter().for_each(|&other| is_matched[other as usize] = true);
        match (kind, matches.is_empty()) {
            (Inner | Left | Right | Full, false) => {
                pairs.extend(matches.iter().map(|&other| (Some(row), Some(other))))
            }
            (Left | Full | Anti, true) | (Semi, false) => pairs.push((Some(row), None)),
            _ => {}
        }
    }
    pairs.extend(
        (0..right.len())
            .filter(|&row| matches!(kind, Right | Full) && !is_matched[row])
            .map(|row| (None, Some(row as u64))),
    );
    sorted(pairs)
}

fn options(kind: JoinKind, matching_nulls: bool) -> JoinOptions {
    if matching_nulls { kind.matching_nulls() } else { kind.into() }
}

/// Each kind gets each side as the smaller one.
fn each_kind_agrees_with_a_model(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    for turn in 0..2 * KINDS.len() {
        let (device, kind, matching_nulls) =
            (device(case, turn / 2 + turn), KINDS[turn / 2], rng.bool());
        let (types, sizes) = (
            random_types(&mut rng, turn + case.seed as usize),
            [rng.usize(..60), case.size(100, 30_000)],
        );
        let left = Table::random(&device, &mut rng, &types, sizes[turn % 2])?;
        let right = Table::random(&device, &mut rng, &types, sizes[1 - turn % 2])?;
        let (expected, options) =
            (model(&left.keys, &right.keys, kind, matching_nulls), options(kind, matching_nulls));

        let rows = join::<u32>(&device, left.columns(), right.columns(), options)?;
        let wide = rows
            .to_vec()?
            .into_iter()
            .map(|(left, right)| (left.map(u64::from), right.map(u64::from)));
        assert_same(&sorted(wide), &expected, (options, &types));
        assert_eq!(join_count(&device, left.columns(), right.columns(), options)?, expected.len());
        let has = [
            rows.right().is_some(),
            rows.left_validity().is_some(),
            rows.right_validity().is_some(),
        ];
        assert_eq!(
            has,
            [
                !matches!(kind, Semi | Anti),
                matches!(kind, Right | Full),
                matches!(kind, Left | Full)
            ]
        );
    }
    Ok(())
}

/// The left side has several pieces, under a cap on the scratch memory. One table has no key twice.
fn a_table_is_probed_in_batches_and_pieces(case: &Case) -> Result<()> {
    let (mut rng, rows) = (case.rng(), case.size(700, 300_000));
    let device = interwarp::__private::Forcing::forcing(&case.device, None);
    device.scratch().set_limit(0);
    let keys = |numbers: &[u8]| Vec::from_iter(numbers.iter().map(|&number| vec![Ok(number)]));
    for (right, kinds) in
        [(vec![9u8, 200, 3, 5], &KINDS[1..4]), (vec![7, 200, 7, 1, 7, 200], &KINDS[3..])]
    {
        let table = JoinTable::new(&device, &right)?;
        for &kind in kinds {
            let left = Vec::from_iter((0..rows).map(|_| rng.u8(..10)));
            let expected = model(&keys(&left), &keys(&right), kind, false);
            assert_same(&sorted(table.join::<u64>(&left, kind)?.to_vec()?), &expected, kind);
            assert_eq!(table.join_count(&left, kind)?, expected.len());
            let mut pairs = Vec::new();
            table.join_in_pieces(&left, kind, rows / 7, |piece| {
                assert!((1..=rows / 7).contains(&piece.len()));
                piece.to_vec().map(|piece| pairs.extend(piece))
            })?;
            assert_same(&sorted(pairs), &expected, kind);
        }
    }
    Ok(())
}
