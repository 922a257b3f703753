//! The index, `unique`, `is_in` and `argsort_columns`.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;
use interwarp::SortOrder::{Ascending, Descending};
use interwarp::{ColumnRef, Index, UniqueOptions, argsort_columns, is_in, unique};

use super::device;
use super::table::{TYPES, Table, random_types};
use crate::harness::{Case, Suite};
use crate::support::assert_same;

pub fn register(suite: &mut Suite) {
    suite.everywhere(2, tests![ids_follow_first_appearance, unique_agrees_with_a_model]);
    suite.everywhere(1, tests![no_value_collides_with_a_null_under_every_seed]);
    suite.everywhere(1, tests![many_keys_come_in_pieces, keys_come_back_as_they_went_in]);
    suite.everywhere(1, tests![rows_are_ordered_stably_by_any_keys]);
}

fn ids_follow_first_appearance(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    for turn in 0..TYPES {
        let (device, types) = (device(case, turn), random_types(&mut rng, turn));
        let (mut index, mut model) = (Index::new(&device)?, HashMap::new());
        for rows in [rng.usize(..4), rng.usize(..30), case.size(70, 20_000)] {
            let table = Table::random(&device, &mut rng, &types, rows)?;
            let known = Vec::from_iter(table.keys.iter().map(|key| model.get(key).copied()));
            assert_same(&index.get(table.columns())?, &known, &types);
            let ids = Vec::from_iter(table.keys.iter().map(|key| {
                let next = model.len() as u32;
                *model.entry(key.clone()).or_insert(next)
            }));
            assert_same(&index.insert(table.columns())?, &ids, &types);
            assert_eq!(index.len(), model.len());
        }
        let all = Vec::from_iter(0..model.len() as u32);
        assert_same(&Index::new(&case.device)?.insert(index.keys())?, &all, &types);
        let some = Vec::from_iter((0..9).map(|_| rng.u32(..all.len() as u32)));
        assert_same(&index.insert(&index.keys_of(&some)?[..])?, &some, &types);
    }
    Ok(())
}

/// A key of 8 bytes is its own fingerprint, so a null's must move with the seed. This value is the
/// null's if the seed cancels out.
fn no_value_collides_with_a_null_under_every_seed(case: &Case) -> Result<()> {
    let keys = [None, Some(0xD2CB_4AF4_3F79_BA8F_u64), None, Some(0)];
    assert_eq!(Index::new(&case.device)?.insert(&keys)?, [0, 1, 0, 2]);
    Ok(())
}

fn unique_agrees_with_a_model(case: &Case) -> Result<()> {
    let mut rng = case.rng();
    for turn in 0..TYPES {
        let (device, types) = (device(case, turn + 1), random_types(&mut rng, turn));
        let table = Table::random(&device, &mut rng, &types, case.size(90, 50_000))?;
        let mut model = BTreeMap::new();
        table
            .keys
            .iter()
            .zip(0..)
            .for_each(|(key, row)| model.entry(key).or_insert((row, 0u64)).1 += 1);
        let (mut model, is_sorted) = (Vec::from_iter(model), rng.u8(..4) != 0);
        let mut options = UniqueOptions::new().with_counts().with_ids();
        if is_sorted {
            options = options.sorted()
        } else {
            model.sort_by_key(|(_, (row, _))| *row)
        }

        let found = unique(&device, table.columns(), options)?;
        let results =
            found.first_rows().to_vec()?.into_iter().zip(found.counts().expect("asked").to_vec()?);
        assert_same(&Vec::from_iter(results), &Vec::from_iter(model.iter().map(|it| it.1)), &types);
        let ids = found.ids().expect("asked").to_vec()?;
        assert_same(
            &Vec::from_iter(ids.iter().map(|&id| model[id as usize].0)),
            &Vec::from_iter(&table.keys),
            &types,
        );
        let mut again = Index::new(&case.device)?;
        again.insert(found.keys())?;
        assert_same(&again.insert(table.columns())?, &ids, &types);

        let set = Table::random(&device, &mut rng, &types, 20)?;
        let members = HashSet::<_>::from_iter(&set.keys);
        let expected = Vec::from_iter(table.keys.iter().map(|key| members.contains(key)));
        assert_same(&is_in(&device, table.columns(), set.columns())?, &expected, &types);
    }
    Ok(())
}

/// The test of `unique` covers the order of each type.
fn rows_are_ordered_stably_by_any_keys(case: &Case) -> Result<()> {
    let (device, mut rng) = (&case.device, case.rng());
    for (types, order) in [([TYPES - 1, 0], Ascending), ([5, TYPES - 1], Descending)] {
        let table = Table::random(device, &mut rng, &types, case.size(60, 50_000))?;
        let mut due = Vec::from_iter(0..table.keys.len());
        due.sort_by(|&a, &b| {
            let ordering = table.keys[a].cmp(&table.keys[b]);
            if order == Ascending { ordering } else { ordering.reverse() }
        });
        assert_same(&argsort_columns(device, table.columns(), order)?.to_vec()?, &due, types);
    }
    assert!(argsort_columns::<u32>(device, &[""; 0], Ascending)?.is_empty());
    Ok(())
}

/// A cap on the scratch memory makes the pieces small.
fn many_keys_come_in_pieces(case: &Case) -> Result<()> {
    let (mut rng, rows) = (case.rng(), case.size(1200, 2_000_000));
    let device = interwarp::__private::Forcing::forcing(&device(case, 0), None);
    device.scratch().set_limit(4 * rows);
    let numbers = Vec::from_iter((0..rows).map(|row| rng.u64(..=row as u64)));
    let mut model = HashMap::new();
    let expected = Vec::from_iter(numbers.iter().map(|number| {
        let next = model.len() as u32;
        *model.entry(number).or_insert(next)
    }));
    let names = Vec::from_iter(numbers.iter().map(|number| format!("key {number}")));
    assert_same(&Index::new(&device)?.insert(&numbers)?, &expected, "numbers");
    let found = unique(&device, &names, UniqueOptions::new().sorted())?;
    let mut distinct = Vec::from_iter(model.keys().map(|number| format!("key {number}")));
    distinct.sort();
    assert_same(&found.keys()[0].to_vec::<String>()?, &distinct, "strings");
    let first_rows = found.first_rows().to_vec()?;
    assert!(first_rows.iter().zip(&distinct).all(|(&row, name)| names[row as usize] == *name));
    assert!(found.counts().is_none() && found.ids().is_none());
    Ok(())
}

fn keys_come_back_as_they_went_in(case: &Case) -> Result<()> {
    let mut index = Index::new(&case.device)?;
    assert_eq!((index.keys().len(), index.get(&["a"])?), (0, vec![None]));
    index.insert((&[-0.0f32, 1.5], &[true, false], &[*b"ab", *b"cd"], &["", "é"]))?;
    let bits = ColumnRef::bits(&[0b10], 1, 1)?;
    index.insert((&[None::<f32>], bits, &[None::<[u8; 2]>], &[Some(vec![0xFFu8])]))?;
    let [floats, flags, arrays, strings] = index.keys() else { panic!("{index:?}") };
    assert_eq!(format!("{:?}", floats.to_vec::<Option<f32>>()?), "[Some(-0.0), Some(1.5), None]");
    assert_eq!(flags.to_vec::<bool>()?, [true, false, true]);
    assert_eq!(arrays.to_vec::<Option<[u8; 2]>>()?, [Some(*b"ab"), Some(*b"cd"), None]);
    assert_eq!(strings.to_vec::<Vec<u8>>()?, [&b""[..], "é".as_bytes(), b"\xFF"]);
    assert!(matches!(floats.values::<f32>(), Err(interwarp::Error::InvalidData { .. })));
    assert_eq!(case.device.sum(index.keys_of(&[0, 1])?[0].values::<f32>()?)?, 1.5);
    assert_eq!((strings.data().len(), strings.offsets().map(|it| it.len())), (3, Some(4)));
    Ok(())
}
