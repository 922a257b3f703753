//! A map or a set, whose types are those of the columns that it was made for.

use std::sync::Mutex;

use interwarp::__private::{check_same_type, column_like, empty_like};
use interwarp::{Buffer, ColumnRef, ColumnType, HashMap};
use pyo3::prelude::*;

use crate::column::Column;
use crate::device::{Device, Local, Result, lock, type_error};

type Gpu = interwarp::Device;
/// The bytes of a column, which has the type of the keys or of the values.
type Wrap<'a> = &'a dyn Fn(usize, Buffer<u8>) -> Column;

/// A map that knows only the sizes of its entries. A set has values of no bytes.
trait BySize: Send {
    fn len(&self) -> Result<usize>;
    fn insert(
        &mut self,
        gpu: &Gpu,
        keys: &Column,
        values: Option<&Column>,
        assigns: bool,
    ) -> Result<usize>;
    fn get(&self, gpu: &Gpu, keys: &Column, wrap: Wrap<'_>) -> Result<(Column, Buffer<u8>)>;
    fn contains(&self, gpu: &Gpu, keys: &Column) -> Result<Buffer<u8>>;
    fn remove(&mut self, gpu: &Gpu, keys: &Column) -> Result<usize>;
    fn entries(&self, wrap: Wrap<'_>) -> Result<(Column, Option<Column>)>;
}

impl<const K: usize, const V: usize> BySize for HashMap<[u8; K], [u8; V]> {
    fn len(&self) -> Result<usize> {
        Ok(self.len()?)
    }

    fn insert(
        &mut self,
        gpu: &Gpu,
        keys: &Column,
        values: Option<&Column>,
        assigns: bool,
    ) -> Result<usize> {
        let keys = keys.values(gpu)?;
        let values = values
            .map_or_else(|| Ok(Buffer::zeroed(gpu, keys.len())?), |values| values.values(gpu))?;
        Ok(if assigns {
            self.insert_or_assign(&keys, &values)
        } else {
            self.insert(&keys, &values)
        }?
        .new_keys())
    }

    fn get(&self, gpu: &Gpu, keys: &Column, wrap: Wrap<'_>) -> Result<(Column, Buffer<u8>)> {
        let (values, found) = self.get_on_device(&keys.values(gpu)?)?;
        Ok((wrap(1, interwarp::__private::into_bytes(values)), found))
    }

    fn contains(&self, gpu: &Gpu, keys: &Column) -> Result<Buffer<u8>> {
        Ok(self.contains_on_device(&keys.values(gpu)?)?)
    }

    fn remove(&mut self, gpu: &Gpu, keys: &Column) -> Result<usize> {
        Ok(self.remove(&keys.values(gpu)?)?)
    }

    fn entries(&self, wrap: Wrap<'_>) -> Result<(Column, Option<Column>)> {
        use interwarp::__private::into_bytes;
        let (keys, values) = self.entries_on_device()?;
        Ok((wrap(0, into_bytes(keys)), (V != 0).then(|| wrap(1, into_bytes(values)))))
    }
}

fn size(column: &Column) -> Result<usize> {
    match column.column_type() {
        ColumnType::Bool => Ok(1),
        ColumnType::BFloat16 => Ok(2),
        ColumnType::Signed(size @ ..=8)
        | ColumnType::Unsigned(size @ ..=8)
        | ColumnType::Float(size) => Ok(size),
        other => Err(type_error(format!(
            "a map holds numbers of up to 8 bytes, not {other}; an Index numbers keys of any type"
        ))),
    }
}

fn by_size(gpu: &Gpu, key: usize, value: usize) -> Result<Box<dyn BySize>> {
    fn with_key<const K: usize>(gpu: &Gpu, value: usize) -> Result<Box<dyn BySize>> {
        Ok(match value {
            0 => Box::new(HashMap::<[u8; K], [u8; 0]>::with_capacity(gpu, 0)?),
            1 => Box::new(HashMap::<[u8; K], [u8; 1]>::with_capacity(gpu, 0)?),
            2 => Box::new(HashMap::<[u8; K], [u8; 2]>::with_capacity(gpu, 0)?),
            4 => Box::new(HashMap::<[u8; K], [u8; 4]>::with_capacity(gpu, 0)?),
            _ => Box::new(HashMap::<[u8; K], [u8; 8]>::with_capacity(gpu, 0)?),
        })
    }
    [with_key::<1>, with_key::<2>, with_key::<4>, with_key::<8>][key.ilog2() as usize](gpu, value)
}

#[pyclass(frozen, module = "interwarp._native")]
pub struct Map {
    table: Local<Mutex<Box<dyn BySize>>>,
    /// Empty columns with the type of the keys, and with that of any values.
    types: Vec<ColumnRef<'static>>,
    device: Device,
}

impl Map {
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        columns: &[&Column],
        work: impl FnOnce(&mut dyn BySize, &Gpu, Wrap<'_>) -> Result<T> + Send,
    ) -> Result<T> {
        for ((column, expected), what) in
            columns.iter().zip(&self.types).zip(["the keys", "the values"])
        {
            check_same_type(what, &column.reference(), expected)?;
        }
        let wrap = |place: usize, bytes| {
            Column::owning(&self.device, column_like(&self.types[place], bytes))
        };
        self.device.run(py, |gpu| work(&mut **lock(&self.table), gpu, &wrap))
    }

    fn flags(&self, flags: Buffer<u8>) -> Column {
        Column::of(&self.device, ColumnType::Bool, flags)
    }
}

#[pymethods]
impl Map {
    /// An empty one, for entries like these.
    #[new]
    fn new(py: Python<'_>, device: Device, keys: &Column, values: Option<&Column>) -> Result<Self> {
        let sizes = (size(keys)?, values.map_or(Ok(0), size)?);
        let table = Local::new(device.run(py, |gpu| by_size(gpu, sizes.0, sizes.1))?.into());
        let types = [keys]
            .into_iter()
            .chain(values)
            .map(|column| empty_like(&column.reference()))
            .collect();
        Ok(Self { table, types, device })
    }

    fn __len__(&self, py: Python<'_>) -> Result<usize> {
        self.run(py, &[], |table, _, _| table.len())
    }

    fn insert(
        &self,
        py: Python<'_>,
        keys: &Column,
        values: Option<&Column>,
        assigns: bool,
    ) -> Result<usize> {
        if values.is_some() != (self.types.len() == 2) {
            return Err(type_error("a map takes values, and a set none".into()));
        }
        self.run(py, &Vec::from_iter([keys].into_iter().chain(values)), |table, gpu, _| {
            table.insert(gpu, keys, values, assigns)
        })
    }

    fn get(&self, py: Python<'_>, keys: &Column) -> Result<(Column, Column)> {
        self.run(py, &[keys], |table, gpu, wrap| {
            table.get(gpu, keys, wrap).map(|(values, found)| (values, self.flags(found)))
        })
    }

    fn contains(&self, py: Python<'_>, keys: &Column) -> Result<Column> {
        self.run(py, &[keys], |table, gpu, _| Ok(self.flags(table.contains(gpu, keys)?)))
    }

    fn remove(&self, py: Python<'_>, keys: &Column) -> Result<usize> {
        self.run(py, &[keys], |table, gpu, _| table.remove(gpu, keys))
    }

    fn entries(&self, py: Python<'_>) -> Result<(Column, Option<Column>)> {
        self.run(py, &[], |table, _, wrap| table.entries(wrap))
    }
}
