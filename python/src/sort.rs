//! Sorting, and fetching rows by their numbers.

use interwarp::__private::plain_bytes;
use interwarp::gpu::SortKey;
use interwarp::{ColumnType, SortOrder};
use pyo3::prelude::*;

use crate::column::{Column, INT64, references};
use crate::device::{Device, Result};

fn order(is_descending: bool) -> SortOrder {
    if is_descending { SortOrder::Descending } else { SortOrder::Ascending }
}

/// The values in order, or else their rows. It gives `None` unless a radix sort can take them as they are.
#[pyfunction]
pub fn sort(
    py: Python<'_>,
    device: Device,
    values: Py<Column>,
    is_descending: bool,
    gives_rows: bool,
) -> Result<Option<Column>> {
    fn typed<K: SortKey>(
        device: &Device,
        gpu: &interwarp::Device,
        values: &Column,
        order: SortOrder,
        gives_rows: bool,
    ) -> Result<Column> {
        let keys = values.values::<K>(gpu)?;
        Ok(match gives_rows {
            true => Column::of(device, INT64, gpu.argsort_on_device::<K, u64>(&keys, order)?),
            false => values.like(gpu.sort_on_device(&keys, order)?),
        })
    }
    let typed = match values.get().column_type() {
        _ if plain_bytes(&values.get().reference()).is_none() => return Ok(None),
        ColumnType::Bool | ColumnType::Unsigned(1) => typed::<u8>,
        ColumnType::Unsigned(2) => typed::<u16>,
        ColumnType::Unsigned(4) => typed::<u32>,
        ColumnType::Unsigned(8) => typed::<u64>,
        ColumnType::Signed(1) => typed::<i8>,
        ColumnType::Signed(2) => typed::<i16>,
        ColumnType::Signed(4) => typed::<i32>,
        ColumnType::Signed(8) => typed::<i64>,
        ColumnType::Signed(16) => typed::<i128>,
        ColumnType::Float(4) => typed::<f32>,
        ColumnType::Float(8) => typed::<f64>,
        _ => return Ok(None),
    };
    device.run(py, |gpu| {
        typed(&device, gpu, values.get(), order(is_descending), gives_rows).map(Some)
    })
}

#[pyfunction]
pub fn argsort_columns(
    py: Python<'_>,
    device: Device,
    keys: Vec<Py<Column>>,
    is_descending: bool,
) -> Result<Column> {
    device.run(py, |gpu| {
        let rows = interwarp::argsort_columns::<u64>(gpu, references(&keys), order(is_descending))?;
        Ok(Column::of(&device, INT64, rows))
    })
}

#[pyfunction]
pub fn take(
    py: Python<'_>,
    device: Device,
    column: Py<Column>,
    rows: Py<Column>,
) -> Result<Column> {
    device.run(py, |gpu| {
        Ok(Column::owning(
            &device,
            interwarp::take(gpu, column.get().reference(), rows.get().reference())?,
        ))
    })
}
