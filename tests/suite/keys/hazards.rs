//! Keys that are easily taken for each other, and joins that are easily got wrong.

use anyhow::Result;
use interwarp::JoinKind::Inner;
use interwarp::{
    Aggregation, ColumnRef, Error, Index, JoinTable, Keys, Measures, UniqueOptions,
    group_by_columns, join, join_count, unique,
};

use super::join::{KINDS, model};
use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, sorted};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            columns_keep_their_bounds_and_their_order,
            empty_null_and_zero_are_three_keys,
            what_lies_under_a_null_is_ignored,
            a_slice_is_as_its_copy,
            long_strings_are_told_apart,
            zeros_are_one_key_and_nans_another,
            a_group_of_nulls_stays,
            joins_with_nothing_to_match,
            a_huge_result_is_counted_and_refused,
            keys_of_different_types_are_refused,
        ],
    );
}

fn ids<'a>(case: &Case, keys: impl Keys<'a>) -> Result<Vec<u32>> {
    Ok(Index::new(&case.device)?.insert(keys)?)
}

fn columns_keep_their_bounds_and_their_order(case: &Case) -> Result<()> {
    assert_eq!(ids(case, (&["ab", "a", "abc", ""], &["c", "bc", "", "abc"]))?, [0, 1, 2, 3]);
    assert_eq!(ids(case, (&[1, 2], &[2, 1]))?, [0, 1]);
    // A hash that cancelled equal columns would give them all one fingerprint, under every seed.
    let same = Vec::from_iter(0..case.size(500u32, 1_000_000));
    assert_same(&ids(case, (&same, &same))?, &same, "the ids");
    Ok(())
}

fn empty_null_and_zero_are_three_keys(case: &Case) -> Result<()> {
    let keys = [Some(""), None, Some("\0"), None, Some("")];
    assert_eq!(ids(case, &keys)?, [0, 1, 2, 1, 0]);
    let found = unique(&case.device, &keys, UniqueOptions::new().sorted())?;
    assert_eq!(found.keys()[0].to_vec::<Option<Vec<u8>>>()?, [Some(vec![]), Some(vec![0]), None]);
    Ok(())
}

fn what_lies_under_a_null_is_ignored(case: &Case) -> Result<()> {
    assert_eq!(
        ids(case, ColumnRef::new(&[5u64, 0, 9, 0]).with_validity(&[0b0010], 0)?)?,
        [0, 1, 0, 0]
    );
    assert_eq!(
        ids(case, ColumnRef::strings(&[0, 1, 3, 3], b"abc")?.with_validity(&[0b100], 0)?)?,
        [0, 0, 1]
    );
    Ok(())
}

fn a_slice_is_as_its_copy(case: &Case) -> Result<()> {
    let (offsets, bytes) =
        (case.upload(&[0, 1, 2, 3, 5, 5, 6, 8, 9, 11, 12])?, case.upload(b"xyzabcabcabc")?);
    let validity = case.upload(&[0b1110_1011u8, 0b01])?;
    let whole = ColumnRef::strings(&offsets, &bytes)?.with_validity(&validity, 0)?;
    let mut index = Index::new(&case.device)?;
    let copy =
        index.insert(&[Some("ab"), None, Some("c"), Some("ab"), Some("c"), Some("ab"), None])?;
    assert_eq!(index.insert(whole.clone().slice(3..10))?, copy);
    assert_eq!(index.insert(whole.slice(1..10).slice(2..9))?, copy);
    Ok(())
}

fn long_strings_are_told_apart(case: &Case) -> Result<()> {
    let (count, longest) = case.size((60, 5000), (1_000_000, 100_000_000));
    let mut keys = Vec::from_iter((0..count).map(|number| format!("{:x<200}{number}", "")));
    keys.extend(["y", "z", "y"].map(|end| "x".repeat(longest) + end));
    let expected = Vec::from_iter((0..count + 2).chain([count]));
    let mut index = Index::new(&case.device)?;
    assert_same(&index.insert(&keys)?, &expected, "the ids");
    assert!(index.keys_of(&[count + 1])?[0].to_vec::<String>()? == keys[count as usize + 1..][..1]);
    Ok(())
}

fn zeros_are_one_key_and_nans_another(case: &Case) -> Result<()> {
    let nans = [
        f64::NAN,
        -f64::NAN,
        f64::from_bits(f64::INFINITY.to_bits() + 1),
        f64::from_bits(u64::MAX),
    ];
    assert_eq!(ids(case, &[&[0.0, -0.0][..], &nans].concat())?, [0, 0, 1, 1, 1, 1]);
    assert_eq!(
        ids(case, &[-0.0, f32::from_bits(0xFF80_0001), 0.0, f32::NAN, f32::INFINITY])?,
        [0, 1, 0, 1, 2]
    );
    Ok(())
}

fn a_group_of_nulls_stays(case: &Case) -> Result<()> {
    let (keys, values) = ([7, 8, 7], [None, Some(2i16), None]);
    for measures in [Measures::COUNT | Measures::SUM, Measures::ALL] {
        let groups = group_by_columns(&case.device, &keys, [Aggregation::new(&values, measures)])?;
        let results = &groups.columns()[0];
        assert_eq!(groups.keys()[0].to_vec::<i32>()?, [7, 8]);
        assert_eq!(results.count().unwrap().to_vec::<u64>()?, [0, 1]);
        assert_eq!(results.nulls().unwrap().to_vec::<u64>()?, [2, 0]);
        assert_eq!(results.sum().unwrap().to_vec::<Option<i64>>()?, [None, Some(2)]);
    }
    Ok(())
}

fn joins_with_nothing_to_match(case: &Case) -> Result<()> {
    let sides: [&[Option<u8>]; 4] = [&[], &[Some(1), Some(1)], &[Some(2)], &[None, None]];
    let keys = |side: &[Option<u8>]| Vec::from_iter(side.iter().map(|key| vec![key.ok_or(())]));
    for kind in KINDS {
        for (left, right) in
            [(0, 0), (0, 1), (1, 0), (1, 2), (2, 1), (3, 3)].map(|(l, r)| (sides[l], sides[r]))
        {
            let found = sorted(join::<u64>(&case.device, left, right, kind)?.to_vec()?);
            assert_eq!(
                found,
                model(&keys(left), &keys(right), kind, false),
                "{kind:?} {left:?} {right:?}"
            );
        }
    }
    Ok(())
}

fn a_huge_result_is_counted_and_refused(case: &Case) -> Result<()> {
    let side = vec![7u32; case.size(1000, 200_000)];
    let (device, all) = (&case.device, side.len().pow(2));
    if device.is_simulated() {
        device.memory().set_limit(4 << 20)?;
    }
    assert_eq!(join_count(device, &side, &side, Inner)?, all);
    assert_error!(
        join::<u64>(device, &side, &side, Inner),
        Error::OutOfMemory { .. },
        &format!("{all} rows")
    );

    let first =
        JoinTable::new(device, &side)?.join_in_pieces::<u32, Stop>(&side, Inner, 1500, |piece| {
            Err(Stop::At(piece.to_vec()?))
        });
    let Err(Stop::At(mut pairs)) = first else { panic!("it did not stop at the first piece") };
    pairs.sort();
    pairs.dedup();
    assert_eq!(pairs.len(), 1500);
    Ok(())
}

/// Why a join in pieces has ended.
enum Stop {
    At(Vec<(Option<u32>, Option<u32>)>),
    Failed,
}

impl From<Error> for Stop {
    fn from(_: Error) -> Self {
        Self::Failed
    }
}

fn keys_of_different_types_are_refused(case: &Case) -> Result<()> {
    let device = &case.device;
    assert_error!(
        join::<u32>(device, &[-1i32], &[u32::MAX], Inner),
        Error::TypeMismatch { .. },
        "i32",
        "u32"
    );
    let table = JoinTable::new(device, (&["a"], &[1.0f64]))?;
    assert_error!(table.join_count(&["a"], Inner), Error::TypeMismatch { .. }, "(string, f64)");
    assert_error!(
        interwarp::is_in(device, &[1u8], &[true]),
        Error::TypeMismatch { .. },
        "u8",
        "bool"
    );
    Ok(())
}
