//! One column, wherever it lies: an argument, or a result.

mod arrays;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use bytemuck::Pod;
use interwarp::__private::{PlainBytes, bytes_of, column_like, column_of, plain_bytes};
use interwarp::{Buffer, ColumnRef, ColumnType, DeviceColumn};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::arrow::{self, Capsule};
use crate::device::{Device, Local, Owner, Result, type_error, value_error};
use crate::dlpack;
use crate::exchange::Exchange;

/// The type of row numbers, ids and counts.
pub const INT64: ColumnType = ColumnType::Signed(8);

#[pyclass(frozen, module = "interwarp._native")]
pub struct Column {
    /// It borrows from `owner`.
    reference: ColumnRef<'static>,
    /// The same values, if they are a result. It borrows from `owner` too.
    result: Option<&'static DeviceColumn>,
    owner: Owner,
    #[pyo3(get)]
    shape: Vec<usize>,
    device: Device,
}

/// The references of `columns`, as one key.
pub fn references(columns: &[Py<Column>]) -> Vec<ColumnRef<'_>> {
    columns.iter().map(|column| column.get().reference()).collect()
}

/// Where the parts of a call's result wait until all its columns are gone.
pub fn shared<T: Send + Sync + 'static>(result: T) -> Arc<Local<T>> {
    Arc::new(Local::new(result))
}

impl Column {
    /// The column that `part` borrows from `owner`.
    fn borrowing<T: Send + Sync + 'static>(
        device: &Device,
        owner: T,
        part: impl for<'a> FnOnce(&'a T) -> Result<ColumnRef<'a>>,
    ) -> Result<Self> {
        let owner = shared(owner);
        // SAFETY: the owner neither moves nor changes, and is dropped after the reference.
        let reference =
            unsafe { std::mem::transmute::<ColumnRef<'_>, ColumnRef<'static>>(part(&owner)?) };
        Ok(Self {
            shape: vec![reference.len()],
            reference,
            result: None,
            owner,
            device: device.clone(),
        })
    }

    /// One of the columns of a call's result, if it has that.
    pub fn part<T: Send + Sync + 'static>(
        device: &Device,
        owner: &Arc<Local<T>>,
        part: impl FnOnce(&T) -> Option<&DeviceColumn>,
    ) -> Option<Self> {
        // SAFETY: as above.
        let result: &'static DeviceColumn = unsafe { &*std::ptr::from_ref(part(owner)?) };
        let (reference, shape) = (ColumnRef::new(result), vec![result.len()]);
        Some(Self {
            reference,
            result: Some(result),
            owner: owner.clone(),
            shape,
            device: device.clone(),
        })
    }

    pub fn owning(device: &Device, column: DeviceColumn) -> Self {
        Self::keeping(device, column, Arc::new(()))
    }

    /// A column whose buffers are [borrowed] from `owner`.
    pub fn keeping(device: &Device, column: DeviceColumn, owner: Owner) -> Self {
        Self::part(device, &shared((column, owner)), |(column, _)| Some(column))
            .expect("it is there")
    }

    pub fn of<T: Pod>(device: &Device, column_type: ColumnType, values: Buffer<T>) -> Self {
        Self::owning(device, column_of(column_type, values, None))
    }

    /// A column of `values` that have this one's type.
    pub fn like<T: Pod>(&self, values: Buffer<T>) -> Self {
        Self::owning(&self.device, column_like(&self.reference, values))
    }

    pub fn reference(&self) -> ColumnRef<'_> {
        self.reference.clone()
    }

    pub fn column_type(&self) -> ColumnType {
        self.reference.column_type()
    }

    /// Whether its values are numbers that lie end to end, with no null, and take little time to upload.
    pub fn is_handy(&self) -> bool {
        plain_bytes(&self.reference)
            .is_some_and(|bytes| !matches!(bytes, PlainBytes::Host(host) if host.len() > 1 << 28))
    }

    /// Its values on the device, which are `T`s. They are copied only from the host.
    pub fn values<T: Pod>(&self, device: &interwarp::Device) -> Result<Buffer<T>> {
        match plain_bytes(&self.reference) {
            // SAFETY: they are aligned `T`s, which its callers only read, and drop before it.
            Some(PlainBytes::Device(view)) => Ok(unsafe {
                Buffer::from_raw(
                    device,
                    view.as_ptr().expose_provenance() as u64,
                    self.reference.len(),
                )
            }),
            Some(PlainBytes::Host(bytes)) => Ok(Buffer::from_slice(device, &cast_or_copy(bytes))?),
            None => Err(type_error("it must be numbers with no null".into())),
        }
    }

    fn result(&self) -> Result<&DeviceColumn> {
        self.result.ok_or_else(|| type_error("only a result can be exported".into()))
    }
}

/// Arrow's fixed-size bytes, and empty arrays, may lie anywhere.
fn cast_or_copy<T: Pod>(bytes: &[u8]) -> std::borrow::Cow<'_, [T]> {
    bytemuck::try_cast_slice(bytes)
        .map_or_else(|_| bytemuck::pod_collect_to_vec(bytes).into(), Into::into)
}

/// A buffer of the memory of `view`.
///
/// # Safety
///
/// It is dropped before the owner of that memory.
pub unsafe fn borrowed<T: Pod>(
    device: &interwarp::Device,
    view: interwarp::gpu::View<'_, T>,
) -> Buffer<T> {
    // SAFETY: the caller vouches for it.
    unsafe { Buffer::from_raw(device, view.as_ptr().expose_provenance() as u64, view.len()) }
}

#[pymethods]
impl Column {
    #[staticmethod]
    fn from_dlpack(device: Device, capsule: Capsule<'_>) -> Result<Self> {
        arrays::import(device, capsule, None)
    }

    /// Takes a tensor whose class has DLPack's exchange API.
    #[staticmethod]
    fn from_tensor(device: Device, tensor: &Bound<'_, PyAny>) -> Result<Self> {
        let exchange = Exchange::of(&tensor.get_type())?;
        arrays::import(device, exchange.export(tensor)?, Some(exchange))
    }

    #[staticmethod]
    fn from_arrow_array(device: Device, schema: Capsule<'_>, array: Capsule<'_>) -> Result<Self> {
        of_arrow(schema.py(), &device, arrow::import_array(&schema, &array)?)
    }

    #[staticmethod]
    fn from_arrow_stream(device: Device, stream: Capsule<'_>) -> Result<Self> {
        of_arrow(stream.py(), &device, arrow::import_stream(&stream)?)
    }

    /// Reads what `to_bytes` writes.
    #[staticmethod]
    fn from_bytes(py: Python<'_>, device: Device, bytes: &[u8], is_bfloat16: bool) -> Result<Self> {
        let column = of_arrow(py, &device, arrow::from_bytes(bytes)?)?;
        if !is_bfloat16 {
            return Ok(column);
        } else if column.column_type() != ColumnType::Unsigned(2) {
            return Err(value_error("the stored column has the wrong type".into()));
        }
        device
            .run(py, |gpu| Ok(Self::of(&device, ColumnType::BFloat16, column.values::<u16>(gpu)?)))
    }

    /// A result in Arrow's streaming format. Arrow has no bfloat16, so those go as their bits.
    fn to_bytes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        let bytes = self.device.run(py, |gpu| {
            arrow::to_bytes(match self.column_type() {
                ColumnType::BFloat16 => {
                    column_of(ColumnType::Unsigned(2), self.values::<u16>(gpu)?, None).to_arrow()?
                }
                _ => self.result()?.to_arrow()?,
            })
        })?;
        Ok(PyBytes::new(py, &bytes))
    }

    fn __len__(&self) -> usize {
        self.reference.len()
    }

    #[getter]
    fn type_name(&self) -> String {
        self.column_type().to_string()
    }

    fn to_dlpack<'py>(
        &self,
        py: Python<'py>,
        shape: Vec<i64>,
        on_host: bool,
        is_versioned: bool,
    ) -> Result<Capsule<'py>> {
        let (result, column_type) = (self.result()?, self.column_type());
        if shape.iter().try_fold(1i64, |all, &len| all.checked_mul(len).filter(|_| len >= 0))
            != Some(result.len() as i64)
        {
            return Err(value_error(format!(
                "{} elements cannot have the shape {shape:?}",
                result.len()
            )));
        } else if result.validity().is_some() {
            return Err(type_error(
                "the result may have nulls, which only Arrow columns can hold".into(),
            ));
        } else if on_host {
            let mut bytes = self.device.run(py, |_| Ok(bytes_of(result)?))?;
            let address = if bytes.is_empty() { 0 } else { bytes.as_mut_ptr().expose_provenance() };
            return dlpack::export(
                py,
                (address, None),
                column_type,
                shape,
                is_versioned,
                Box::new(move || drop(bytes)),
            );
        }
        let (device, owner) = (self.device.clone(), self.owner.clone());
        let place = (
            if result.is_empty() { 0 } else { result.data().as_ptr().expose_provenance() },
            device.ordinal(),
        );
        dlpack::export(
            py,
            place,
            column_type,
            shape,
            is_versioned,
            Box::new(move || device.take_back(owner)),
        )
    }

    /// A tensor of a class that has DLPack's exchange API. With no `shape`, it has the column's.
    fn to_tensor<'py>(
        &self,
        of_class: &Bound<'py, PyAny>,
        shape: Option<Vec<i64>>,
        on_host: bool,
    ) -> Result<Bound<'py, PyAny>> {
        let shape = shape.unwrap_or_else(|| self.shape.iter().map(|&len| len as i64).collect());
        let (exchange, capsule) =
            (Exchange::of(of_class)?, self.to_dlpack(of_class.py(), shape, on_host, true)?);
        // SAFETY: the capsule is a new one of ours.
        unsafe { exchange.import(capsule) }
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> Result<(Capsule<'py>, Capsule<'py>)> {
        // The protocol lets a producer keep to its own type.
        drop(requested_schema);
        arrow::export(py, &self.device.run(py, |_| Ok(self.result()?.to_arrow()?))?)
    }
}

fn of_arrow(py: Python<'_>, device: &Device, array: ArrayRef) -> Result<Column> {
    // A map and a sort need a byte for each.
    if let Some(flags) = array.as_boolean_opt().filter(|flags| flags.null_count() == 0) {
        let flags = Vec::from_iter(flags.values());
        return Column::borrowing(device, flags, |flags| Ok(ColumnRef::new(flags)));
    }
    device.run(py, |_| Column::borrowing(device, array, |array| Ok(ColumnRef::from_arrow(array)?)))
}
