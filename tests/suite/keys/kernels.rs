//! An index and a multimap in a user's kernel.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use anyhow::Result;
use interwarp::{Buffer, Error, Index, MultiMap};
use interwarp_test_kernels::keys::{fold_values, folded, number_keys};

use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same};

pub fn register(suite: &mut Suite) {
    suite.everywhere(3, tests![threads_agree_on_dense_ids]);
    suite.everywhere(
        1,
        tests![
            a_full_index_keeps_its_keys,
            a_panic_loses_no_id,
            a_view_needs_its_type,
            a_multimap_gives_values_in_order
        ],
    );
}

fn numbered(case: &Case, index: &mut Index, room: usize, keys: &[f64]) -> Result<Vec<u32>> {
    let (keys, mut ids) =
        (Buffer::from_slice(&case.device, keys)?, Buffer::zeroed(&case.device, keys.len())?);
    index.with_view(room, 0, |view| {
        case.device.launch(number_keys, (view, keys.view(), ids.output()))
    })?;
    Ok(ids.to_vec()?)
}

fn threads_agree_on_dense_ids(case: &Case) -> Result<()> {
    let (mut rng, mut index) = (case.rng(), Index::new(&case.device)?);
    let (rows, distinct) = case.size((300, 40), (2_000_000, 50_000));
    index.insert(&[-0.0, f64::NAN])?;
    let mut keys = vec![0.0, -f64::NAN];
    keys.extend(
        (0..rows).map(|row| f64::from(if row < distinct { row } else { rng.u32(..distinct) })),
    );
    let ids = numbered(case, &mut index, distinct as usize, &keys)?;
    assert_eq!((&ids[..2], index.len()), (&[0, 1][..], distinct as usize + 1));
    assert_same(&index.insert(&keys)?, &ids, "from the host");
    assert_same(
        &Index::new(&case.device)?.insert(index.keys())?,
        &Vec::from_iter(0..=distinct),
        "rebuilt",
    );
    assert_eq!(index.keys_of(&ids[2..])?[0].to_vec::<f64>()?, keys[2..]);
    assert_eq!(index.insert(&[-1.0])?, [distinct + 1]);
    Ok(())
}

fn a_full_index_keeps_its_keys(case: &Case) -> Result<()> {
    let (mut index, keys) = (Index::new(&case.device)?, Vec::from_iter((0..1500).map(f64::from)));
    let ids = numbered(case, &mut index, 10, &keys)?;
    let known = Vec::from_iter(ids.iter().map(|&id| (id != u32::MAX).then_some(id)));
    assert!((10..keys.len()).contains(&index.len()), "{} keys", index.len());
    assert_eq!(known.iter().flatten().count(), index.len());
    assert_same(&index.get(&keys)?, &known, "ids");
    Ok(())
}

fn a_panic_loses_no_id(case: &Case) -> Result<()> {
    let (mut index, keys, mut ids) =
        (Index::new(&case.device)?, case.upload(&[7.0])?, case.zeroed(1)?);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        index.with_view::<_, ()>(1, 0, |view| {
            case.device.launch(number_keys, (view, keys.view(), ids.output()))?;
            resume_unwind(Box::new(()))
        })
    }));
    assert!(outcome.is_err());
    assert_eq!(index.insert(&[9.0, 7.0])?, [1, 0]);
    Ok(())
}

fn a_view_needs_its_type(case: &Case) -> Result<()> {
    let (mut words, mut nullable) = (Index::new(&case.device)?, Index::new(&case.device)?);
    words.insert(&["a"])?;
    nullable.insert(&[None, Some(1u32)])?;
    assert_error!(
        words.with_view::<u32, _>(1, 0, |_| Ok(())),
        Error::TypeMismatch { .. },
        "string"
    );
    assert_error!(
        nullable.with_view::<u32, _>(1, 0, |_| Ok(())),
        Error::TypeMismatch { .. },
        "null"
    );
    Ok(())
}

fn a_multimap_gives_values_in_order(case: &Case) -> Result<()> {
    let (device, mut rng, rows) = (&case.device, case.rng(), case.size(200, 300_000));
    for (rows, distinct) in [(0, 1), (rows, rows), (rows, rows / 9)] {
        let keys = Vec::from_iter((0..rows).map(|row| [row % distinct, 0, u32::MAX]));
        let (values, mut model) =
            (Vec::from_iter(keys.iter().map(|_| rng.u16(..))), HashMap::new());
        for (key, &value) in keys.iter().zip(&values) {
            let fold = model.entry(*key).or_insert(1);
            *fold = folded(*fold, value);
        }
        let (map, sought) = (
            MultiMap::new(device, &keys, &values)?,
            Vec::from_iter((0..distinct + 9).map(|key| [key, 0, u32::MAX])),
        );
        let (on_device, mut folds) =
            (Buffer::from_slice(device, &sought)?, Buffer::zeroed(device, sought.len())?);
        device.launch(fold_values, (map.view(), on_device.view(), folds.output()))?;
        assert_same(
            &folds.to_vec()?,
            &Vec::from_iter(sought.iter().map(|key| *model.get(key).unwrap_or(&1))),
            distinct,
        );
        assert_eq!(map.len(), rows as usize);
    }
    Ok(())
}
