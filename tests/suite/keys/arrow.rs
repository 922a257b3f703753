//! Columns from and to arrow-rs arrays.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::{ArrayRef, Int32Array, NullArray, StringArray, new_empty_array};
use arrow_cast::cast;
use arrow_schema::DataType as T;
use arrow_schema::TimeUnit::{Millisecond, Second};
use interwarp::{
    Aggregation, ColumnRef, Error, Index, Measures, UniqueOptions, group_by_columns, is_in, unique,
};

use crate::harness::{Case, Suite};
use crate::support::assert_error;

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![keys_keep_their_type, only_like_values_are_compared, extremes_keep_their_type],
    );
}

fn dictionary(values: T) -> T {
    T::Dictionary(Box::new(T::Int8), Box::new(values))
}

fn array(numbers: &[Option<i32>], data_type: &T) -> Result<ArrayRef> {
    let numbers: ArrayRef = Arc::new(Int32Array::from(numbers.to_vec()));
    let via = match data_type {
        T::Binary | T::BinaryView | T::Dictionary(..) => T::Utf8,
        T::FixedSizeBinary(_) => T::Binary,
        _ => T::Int64,
    };
    Ok(cast(&cast(&numbers, &via)?, data_type)?)
}

fn keys_keep_their_type(case: &Case) -> Result<()> {
    let strings =
        [T::Utf8, T::LargeUtf8, T::Utf8View, T::Binary, T::BinaryView, T::FixedSizeBinary(4)];
    let times = [T::Date32, T::Timestamp(Second, Some("+01:00".into())), T::Duration(Second)];
    let numbers = [
        T::Boolean,
        T::UInt8,
        T::Int64,
        T::Float16,
        T::Float64,
        T::Decimal128(20, 2),
        T::Decimal256(50, 2),
    ];
    for data_type in
        [&strings[..], &times, &numbers, &[dictionary(T::Utf8), dictionary(T::Int64)]].concat()
    {
        let rows = array(
            &[Some(9), Some(8), Some(7), Some(12), None, Some(0), Some(12), None],
            &data_type,
        )?
        .slice(3, 5);
        let found = unique(&case.device, ColumnRef::from_arrow(&rows)?, UniqueOptions::new())?;
        assert_eq!(&found.keys()[0].to_arrow()?, &rows.slice(0, 3));
        let none = new_empty_array(&data_type);
        assert_eq!(
            &unique(&case.device, ColumnRef::from_arrow(&none)?, UniqueOptions::new())?.keys()[0]
                .to_arrow()?,
            &none
        );
    }
    let (mut index, numbers) = (Index::new(&case.device)?, Vec::from_iter((0..140).map(Some)));
    for half in numbers.chunks(70) {
        index.insert(ColumnRef::from_arrow(&array(half, &dictionary(T::Utf8))?)?)?;
    }
    assert_eq!(&index.keys()[0].to_arrow()?, &array(&numbers, &T::Utf8)?);
    let found = unique(&case.device, &[Some("b"), None], UniqueOptions::new())?;
    assert_eq!(
        &found.keys()[0].to_arrow()?,
        &cast(&StringArray::from(vec![Some("b"), None]), &T::LargeUtf8)?
    );
    Ok(())
}

fn only_like_values_are_compared(case: &Case) -> Result<()> {
    let compared = |a: T, b: T| -> Result<_> {
        let (keys, set) = (array(&[Some(1), Some(2)], &a)?, array(&[Some(3), Some(2)], &b)?);
        Ok(is_in(&case.device, ColumnRef::from_arrow(&keys)?, ColumnRef::from_arrow(&set)?))
    };
    for (a, b) in [
        (dictionary(T::Utf8), dictionary(T::Utf8)),
        (T::Utf8View, T::Utf8),
        (T::Decimal128(9, 1), T::Decimal128(20, 1)),
    ] {
        assert_eq!(compared(a, b)??, [false, true]);
    }
    assert_error!(
        compared(T::Timestamp(Second, None), T::Timestamp(Millisecond, None))?,
        Error::TypeMismatch { .. },
        "Timestamp"
    );
    assert_error!(
        compared(T::Decimal128(9, 1), T::Decimal128(9, 2))?,
        Error::TypeMismatch { .. },
        "scale 2"
    );
    let mut days = Index::new(&case.device)?;
    days.insert(ColumnRef::from_arrow(&array(&[Some(1)], &T::Date32)?)?)?;
    assert_error!(days.get(&[1i32]), Error::TypeMismatch { .. }, "Date32");
    let mut decimals = Index::new(&case.device)?;
    for (value, precision) in [(1, 2), (1000, 9)] {
        decimals.insert(ColumnRef::from_arrow(&array(
            &[Some(value)],
            &T::Decimal128(precision, 1),
        )?)?)?;
    }
    assert_error!(decimals.keys()[0].to_arrow(), Error::InvalidData { .. }, "precision");
    assert_error!(ColumnRef::from_arrow(&NullArray::new(1)), Error::TypeMismatch { .. }, "Null");
    Ok(())
}

fn extremes_keep_their_type(case: &Case) -> Result<()> {
    let days = array(&[Some(5), Some(3), None], &T::Date32)?;
    let group = |measures| {
        group_by_columns(
            &case.device,
            &[1, 1, 2],
            [Aggregation::new(ColumnRef::from_arrow(&days)?, measures)],
        )
    };
    assert_eq!(&group(Measures::MIN)?.columns()[0].min().unwrap().to_arrow()?, &days.slice(1, 2));
    assert_error!(group(Measures::SUM), Error::TypeMismatch { .. }, "Date32");
    Ok(())
}
