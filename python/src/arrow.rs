//! Arrow's arrays, in and out of capsules and bytes.

use std::ffi::{CStr, c_char, c_int, c_void};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi, to_ffi};
use arrow_array::{Array, ArrayRef, RecordBatch, make_array, new_empty_array};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::DataType;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::device::{Result, type_error, value_error};

pub type Capsule<'py> = Bound<'py, PyCapsule>;

/// Arrow's `ArrowArrayStream`. The reader in arrow-rs takes only streams of whole tables.
#[repr(C)]
struct Stream {
    get_schema: unsafe extern "C" fn(*mut Self, *mut FFI_ArrowSchema) -> c_int,
    get_next: unsafe extern "C" fn(*mut Self, *mut FFI_ArrowArray) -> c_int,
    get_last_error: unsafe extern "C" fn(*mut Self) -> *const c_char,
    release: *const c_void,
}

fn used_up() -> crate::device::Failure {
    value_error("its Arrow capsule has been used before".into())
}

fn data_type(schema: &FFI_ArrowSchema) -> Result<DataType> {
    // Its storage would pass for plain numbers, which mean something else.
    if let Some(name) = schema.metadata()?.get("ARROW:extension:name") {
        return Err(type_error(format!(
            "it has the extension type {name}; convert it to a plain one"
        )));
    }
    match DataType::try_from(schema).map_err(|error| type_error(error.to_string()))? {
        DataType::Struct(_) => Err(type_error("it is a table; pass its columns".into())),
        data_type => Ok(data_type),
    }
}

pub fn import_array(schema: &Capsule<'_>, array: &Capsule<'_>) -> Result<ArrayRef> {
    let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
    let array = array.pointer_checked(Some(c"arrow_array"))?.cast::<FFI_ArrowArray>();
    // SAFETY: capsules of these names hold these structures. Moving the array marks it as released.
    let (schema, array) = unsafe { (schema.as_ref(), FFI_ArrowArray::from_raw(array.as_ptr())) };
    if array.is_released() {
        return Err(used_up());
    }
    data_type(schema)?;
    // SAFETY: the producer vouches for them.
    Ok(make_array(unsafe { from_ffi(array, schema) }?))
}

/// All chunks of a stream, as one array.
pub fn import_stream(capsule: &Capsule<'_>) -> Result<ArrayRef> {
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast::<Stream>().as_ptr();
    let (mut schema, mut chunks) = (FFI_ArrowSchema::empty(), Vec::new());
    // SAFETY: a capsule of this name holds a stream, which it releases when it is dropped.
    let data_type = unsafe {
        if (*stream).release.is_null() {
            return Err(used_up());
        }
        let check = |status| match (
            status,
            if status == 0 { std::ptr::null() } else { ((*stream).get_last_error)(stream) },
        ) {
            (0, _) => Ok(()),
            (_, text) if text.is_null() => {
                Err(value_error(format!("its Arrow stream failed with the code {status}")))
            }
            (_, text) => Err(value_error(CStr::from_ptr(text).to_string_lossy().into_owned())),
        };
        check(((*stream).get_schema)(stream, &mut schema))?;
        let data_type = data_type(&schema)?;
        loop {
            let mut array = FFI_ArrowArray::empty();
            check(((*stream).get_next)(stream, &mut array))?;
            if array.is_released() {
                break data_type;
            }
            chunks.push(make_array(from_ffi(array, &schema)?));
        }
    };
    if chunks.len() <= 1 {
        return Ok(chunks.pop().unwrap_or_else(|| new_empty_array(&data_type)));
    }
    capsule.py().detach(|| joined(chunks))
}

/// Strings that are too long for 32-bit offsets together get 64-bit ones.
fn joined(mut chunks: Vec<ArrayRef>) -> Result<ArrayRef> {
    let large = match chunks[0].data_type() {
        DataType::Utf8 => Some(DataType::LargeUtf8),
        DataType::Binary => Some(DataType::LargeBinary),
        _ => None,
    };
    let bytes = || chunks.iter().map(|chunk| chunk.get_buffer_memory_size()).sum::<usize>();
    if let Some(large) = large.filter(|_| bytes() > i32::MAX as usize) {
        chunks = chunks
            .iter()
            .map(|chunk| arrow_cast::cast(chunk, &large))
            .collect::<std::result::Result<_, _>>()?;
    }
    Ok(arrow_select::concat::concat(&Vec::from_iter(chunks.iter().map(AsRef::as_ref)))?)
}

/// The capsules of the schema and of the array.
pub fn export<'py>(py: Python<'py>, array: &dyn Array) -> Result<(Capsule<'py>, Capsule<'py>)> {
    let (array, schema) = to_ffi(&array.to_data())?;
    Ok((
        PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
        PyCapsule::new_with_value(py, array, c"arrow_array")?,
    ))
}

/// Arrow's streaming format, with one batch of one column.
pub fn to_bytes(array: ArrayRef) -> Result<Vec<u8>> {
    let batch = RecordBatch::try_from_iter([("column", array)])?;
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
    writer.write(&batch)?;
    Ok(writer.into_inner()?)
}

pub fn from_bytes(bytes: &[u8]) -> Result<ArrayRef> {
    let batch = StreamReader::try_new(bytes, None)?.next().transpose()?;
    batch
        .and_then(|batch| batch.columns().first().cloned())
        .ok_or_else(|| value_error("the stored column is empty".into()))
}
