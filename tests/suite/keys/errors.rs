//! Bad columns are refused, and an index outlasts every failure.

use anyhow::Result;
use interwarp::__private::Forcing;
use interwarp::{
    Aggregation, ColumnRef, ColumnType, Error, Index, JoinKind, Measures, RowOf, UniqueOptions,
    group_by_columns, join, unique,
};

use crate::harness::{Case, Suite};
use crate::support::assert_error;

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![bad_offsets_are_an_error, bad_shapes_are_named, the_wrong_reading_is_named],
    );
    suite.simulator(
        1,
        tests![an_index_outlasts_each_failed_allocation, other_calls_free_all_when_they_fail],
    );
}

fn bad_offsets_are_an_error(case: &Case) -> Result<()> {
    let (mut index, bytes) = (Index::new(&case.device)?, case.upload(b"abcd")?);
    for (offsets, row) in [
        ([0, 3, 2, 4], 1),
        ([0, 1, 2, 5], 2),
        ([0, -1, 2, 4], 0),
        ([3, 3, 3, 1], 2),
        ([9, 9, 9, 9], 0),
    ] {
        let on_device = case.upload(&offsets)?;
        for column in
            [ColumnRef::strings(&offsets, b"abcd")?, ColumnRef::strings(&on_device, &bytes)?]
        {
            assert_error!(
                index.insert(column),
                Error::InvalidData { .. },
                &format!("at row {row}")
            );
        }
    }
    assert_eq!(index.insert(ColumnRef::strings(&[1u64, 2, 4], &bytes)?)?, [0, 1]);
    Ok(())
}

fn bad_shapes_are_named(case: &Case) -> Result<()> {
    let mut index = Index::new(&case.device)?;
    assert_error!(
        index.insert((&[1, 2], &[1])),
        Error::LengthMismatch { expected: 2, found: 1, .. }
    );
    assert_error!(
        index.insert(Vec::<ColumnRef<'_>>::new()),
        Error::LengthMismatch { .. },
        "key columns"
    );
    assert_error!(index.insert(vec![ColumnRef::new(&[1]); 17]), Error::TooLarge { limit: 16, .. });
    assert_eq!(index.insert(vec![ColumnRef::new(&[1, 2, 1]); 16])?, [0, 1, 0]);
    assert_error!(index.keys_of(&[0, 2]), Error::RowOutOfRange { index: 1, len: 2, .. });
    assert_error!(ColumnRef::strings(&[0u32; 0], b""), Error::LengthMismatch { .. }, "offsets");
    assert_error!(ColumnRef::bits(&[0], 1, 8), Error::LengthMismatch { expected: 2, .. });
    assert_error!(
        ColumnRef::new(&[0; 9]).with_validity(&[0], 0),
        Error::LengthMismatch { .. },
        "validity"
    );
    assert_error!(
        ColumnRef::from_bytes(ColumnType::Bytes(2), b"abc"),
        Error::InvalidData { .. },
        "3 bytes"
    );
    for unknown in
        [ColumnType::Bytes(0), ColumnType::Float(3), ColumnType::Signed(0), ColumnType::String]
    {
        assert_error!(ColumnRef::from_bytes(unknown, b""), Error::InvalidData { .. }, "no type");
    }
    Ok(())
}

fn the_wrong_reading_is_named(case: &Case) -> Result<()> {
    let mut index = Index::new(&case.device)?;
    index.insert(&[Some(&b"a"[..]), Some(b"\xFF"), None])?;
    let column = &index.keys()[0];
    assert_error!(column.to_vec::<u8>(), Error::TypeMismatch { .. }, "string", "u8");
    assert_error!(column.to_vec::<String>(), Error::InvalidData { .. }, "row 1 is not UTF-8");
    assert_error!(column.to_vec::<Vec<u8>>(), Error::InvalidData { .. }, "row 2 is null");
    Ok(())
}

/// Runs `test` with each allocation failing in turn, until it needs no more of them.
fn failing_each(case: &Case, test: impl Fn(&interwarp::Device) -> Result<()>) -> Result<()> {
    for failing in 1.. {
        let case = case.resimulated(|simulation| simulation.fail_allocation(failing));
        let before = case.device.memory().used_bytes();
        let outcome = test(&case.device.colliding());
        case.device.scratch().release();
        match outcome {
            Err(error) if !matches!(error.downcast_ref(), Some(Error::OutOfMemory { .. })) => {
                return Err(error);
            }
            _ => assert_eq!(case.device.memory().used_bytes(), before),
        }
        if case.counter("sim.allocated") <= failing {
            break;
        }
    }
    Ok(())
}

fn an_index_outlasts_each_failed_allocation(case: &Case) -> Result<()> {
    let batches =
        [vec![Some("a"), Some("b")], vec![None, Some("b"), Some("c"), Some("dd"), Some("e")]];
    failing_each(case, |device| {
        let mut index = Index::new(device)?;
        for (batch, ids) in batches.iter().zip([vec![0, 1], vec![2, 1, 3, 4, 5]]) {
            let found = index.insert(batch).or_else(|_| index.insert(batch))?;
            let keys = index.keys_of(&found)?[0].to_vec::<Option<String>>()?;
            assert!(keys.iter().map(Option::as_deref).eq(batch.iter().copied()), "{keys:?}");
            assert_eq!(found, ids);
        }
        Ok(())
    })
}

fn other_calls_free_all_when_they_fail(case: &Case) -> Result<()> {
    failing_each(case, |device| {
        let options = UniqueOptions::new().sorted().with_counts().with_ids();
        assert_eq!(unique(device, &[2u8, 1, 2], options)?.first_rows().to_vec()?, [1, 0]);
        assert_eq!(join::<u32>(device, &[1u8, 2, 3], &[1u8, 1], JoinKind::Full)?.len(), 4);
        assert_eq!(join::<u32>(device, &["a", "b"], &["b", "b"], JoinKind::Left)?.len(), 3);
        let request = Aggregation::new(&[Some(1.0), None], Measures::MIN | Measures::SUM);
        assert_eq!(
            group_by_columns(device, &[1u8, 2], [request.reproducible().with_row(RowOf::Min)])?
                .len(),
            2
        );
        Ok(())
    })
}
