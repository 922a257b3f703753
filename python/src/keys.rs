//! Distinct keys, membership, joins, shards and the index.

use std::sync::Mutex;

use interwarp::__private::{column_of, limited, negated, unique_with_wide_ids, widened};
use interwarp::gpu::SortKey;
use interwarp::{
    Buffer, ColumnType, JoinKind, Shards, SortOrder, UniqueOptions, count_by, is_in_on_device,
};
use pyo3::prelude::*;

use crate::column::{Column, INT64, borrowed, references, shared};
use crate::device::{Device, Local, Result, lock, value_error};

/// The keys, and then the first rows, the id of each row and the counts, of those that are there.
type Distinct = (Vec<Column>, [Option<Column>; 3]);

fn sorted_counts<K: SortKey>(
    device: &Device,
    gpu: &interwarp::Device,
    keys: &Column,
) -> Result<Distinct> {
    let groups = count_by::<K>(gpu, &keys.values(gpu)?)?;
    let (sorted, counts) =
        gpu.sort_pairs_on_device(groups.keys(), groups.columns(), SortOrder::Ascending)?;
    Ok((vec![keys.like(sorted)], [None, None, Some(Column::of(device, INT64, counts))]))
}

#[pyfunction]
pub fn unique(
    py: Python<'_>,
    device: Device,
    keys: Vec<Py<Column>>,
    is_sorted: bool,
    wanted: [bool; 3],
) -> Result<Distinct> {
    let [first_rows, ids, counts] = wanted;
    device.run(py, |gpu| {
        // Counting integers needs no index.
        if let ([keys], true) = (&keys[..], is_sorted && !first_rows && !ids) {
            match keys.get().column_type() {
                _ if !keys.get().is_handy() => {}
                ColumnType::Signed(4) => return sorted_counts::<i32>(&device, gpu, keys.get()),
                ColumnType::Signed(8) => return sorted_counts::<i64>(&device, gpu, keys.get()),
                ColumnType::Unsigned(4) => return sorted_counts::<u32>(&device, gpu, keys.get()),
                ColumnType::Unsigned(8) => return sorted_counts::<u64>(&device, gpu, keys.get()),
                _ => {}
            }
        }
        let options = if is_sorted { UniqueOptions::new().sorted() } else { UniqueOptions::new() };
        let options = if ids { options.with_ids() } else { options };
        let options = if counts { options.with_counts() } else { options };
        let (found, ids) = unique_with_wide_ids(gpu, references(&keys), options)?;
        let found = shared(found);
        let numbers = |numbers: &Buffer<u64>| {
            // SAFETY: the column keeps their owner.
            Column::keeping(
                &device,
                column_of(INT64, unsafe { borrowed(gpu, numbers.view()) }, None),
                found.clone(),
            )
        };
        let ids = ids.map(|ids| Column::of(&device, INT64, ids));
        let distinct = (0..keys.len())
            .flat_map(|place| Column::part(&device, &found, |it| it.keys().get(place)));
        Ok((
            distinct.collect(),
            [Some(numbers(found.first_rows())), ids, found.counts().map(numbers)],
        ))
    })
}

#[pyfunction]
pub fn is_in(
    py: Python<'_>,
    device: Device,
    keys: Vec<Py<Column>>,
    set: Vec<Py<Column>>,
    invert: bool,
) -> Result<Column> {
    device.run(py, |gpu| {
        let found = is_in_on_device(gpu, references(&keys), references(&set))?;
        Ok(Column::of(&device, ColumnType::Bool, if invert { negated(&found)? } else { found }))
    })
}

/// A side that `has_nulls` gets a null for a missing row, and another the number of its rows.
#[pyfunction]
pub fn join(
    py: Python<'_>,
    device: Device,
    sides: [Vec<Py<Column>>; 2],
    how: &str,
    matching_nulls: bool,
    has_nulls: [bool; 2],
) -> Result<(Column, Option<Column>)> {
    let kind = match how {
        "inner" => JoinKind::Inner,
        "left" => JoinKind::Left,
        "right" => JoinKind::Right,
        "full" => JoinKind::Full,
        "semi" => JoinKind::Semi,
        "anti" => JoinKind::Anti,
        _ => return Err(value_error(format!("there is no kind of join {how:?}"))),
    };
    device.run(py, |gpu| {
        let options = if matching_nulls { kind.matching_nulls() } else { kind.into() };
        let rows = shared(interwarp::join::<u64>(
            gpu,
            references(&sides[0]),
            references(&sides[1]),
            options,
        )?);
        let side =
            |side: usize, numbers: &Buffer<u64>, validity: Option<&Buffer<u8>>| -> Result<_> {
                if validity.is_some() && !has_nulls[side] {
                    return Ok(Column::of(
                        &device,
                        INT64,
                        limited(numbers, sides[side][0].get().reference().len() as u64)?,
                    ));
                }
                // SAFETY: the column keeps their owner.
                let column = unsafe {
                    column_of(
                        INT64,
                        borrowed(gpu, numbers.view()),
                        validity.map(|flags| borrowed(gpu, flags.view())),
                    )
                };
                Ok(Column::keeping(&device, column, rows.clone()))
            };
        Ok((
            side(0, rows.left(), rows.left_validity())?,
            rows.right().map(|right| side(1, right, rows.right_validity())).transpose()?,
        ))
    })
}

/// The rows in the order of their shards, and the size of each shard.
#[pyfunction]
pub fn shards(
    py: Python<'_>,
    device: Device,
    keys: Vec<Py<Column>>,
    count: usize,
) -> Result<(Column, Vec<usize>)> {
    device.run(py, |gpu| {
        let shards = Shards::new(gpu, references(&keys), count)?;
        Ok((Column::of(&device, INT64, widened(shards.rows())?), shards.sizes().to_vec()))
    })
}

#[pyclass(frozen, module = "interwarp._native")]
pub struct Index(Local<Mutex<interwarp::Index>>, Device);

#[pymethods]
impl Index {
    #[new]
    fn new(py: Python<'_>, device: Device) -> Result<Self> {
        let index = device.run(py, |gpu| Ok(interwarp::Index::new(gpu)?))?;
        Ok(Self(Local::new(index.into()), device))
    }

    fn __len__(&self, py: Python<'_>) -> Result<usize> {
        self.1.run(py, |_| Ok(lock(&self.0).len()))
    }

    fn insert(&self, py: Python<'_>, keys: Vec<Py<Column>>) -> Result<Column> {
        self.1.run(py, |_| {
            Ok(Column::of(
                &self.1,
                INT64,
                widened(&lock(&self.0).insert_on_device(references(&keys))?)?,
            ))
        })
    }

    fn get(&self, py: Python<'_>, keys: Vec<Py<Column>>) -> Result<(Column, Column)> {
        self.1.run(py, |_| {
            let (ids, found) = lock(&self.0).get_on_device(references(&keys))?;
            Ok((
                Column::of(&self.1, INT64, widened(&ids)?),
                Column::of(&self.1, ColumnType::Bool, found),
            ))
        })
    }

    /// Copies of the keys of `ids`, or of all.
    fn keys_of(&self, py: Python<'_>, ids: Option<Py<Column>>) -> Result<Vec<Column>> {
        self.1.run(py, |gpu| {
            let index = lock(&self.0);
            let columns = match ids.as_ref().map(|ids| (ids.get(), ids.get().column_type())) {
                None => index.keys_of(&Vec::from_iter(0..index.len() as u32))?,
                Some((ids, ColumnType::Signed(4))) => index.keys_of::<i32>(&ids.values(gpu)?)?,
                Some((ids, ColumnType::Signed(8))) => index.keys_of::<i64>(&ids.values(gpu)?)?,
                Some((_, other)) => {
                    return Err(crate::device::type_error(format!(
                        "they have the type {other}, but must have i32 or i64"
                    )));
                }
            };
            Ok(columns.into_iter().map(|column| Column::owning(&self.1, column)).collect())
        })
    }
}
