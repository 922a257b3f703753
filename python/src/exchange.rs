//! DLPack's exchange API: C functions that hand tensors over, in a tenth of the time of `__dlpack__`.

use std::ffi::{c_int, c_void};
use std::ptr::{NonNull, null_mut};

use pyo3::exceptions::PyRuntimeError;
use pyo3::ffi::PyObject;
use pyo3::prelude::*;

use crate::arrow::Capsule;
use crate::device::{Result, type_error};
use crate::dlpack::{self, CUDA, Versioned};

/// `DLPackExchangeAPI`. Each function returns zero, or else has raised an exception.
#[repr(C)]
pub struct Exchange {
    version: [u32; 2],
    earlier_version: *const c_void,
    allocator: *const c_void,
    export: unsafe extern "C" fn(*mut PyObject, *mut *mut Versioned) -> c_int,
    import: unsafe extern "C" fn(*mut Versioned, *mut *mut PyObject) -> c_int,
    borrow: *const c_void,
    current_stream: unsafe extern "C" fn(i32, i32, *mut *mut c_void) -> c_int,
}

fn check(py: Python<'_>, status: c_int) -> Result<()> {
    let silent = || PyRuntimeError::new_err("the framework's exchange of tensors has failed");
    if status == 0 { Ok(()) } else { Err(PyErr::take(py).unwrap_or_else(silent).into()) }
}

impl Exchange {
    /// The functions of a class of tensors.
    pub fn of(class: &Bound<'_, PyAny>) -> Result<&'static Self> {
        let capsule = class.getattr(pyo3::intern!(class.py(), "__dlpack_c_exchange_api__"))?;
        let capsule: Capsule<'_> = capsule.cast_into().map_err(PyErr::from)?;
        let table = capsule.pointer_checked(Some(c"dlpack_exchange_api"))?;
        // SAFETY: the table lasts as long as the process, and starts with its version in all versions.
        unsafe {
            match table.cast::<u32>().read() {
                1 => Ok(table.cast().as_ref()),
                other => Err(type_error(format!("it has version {other} of DLPack"))),
            }
        }
    }

    /// What `tensor.__dlpack__` gives, but no stream is made to wait. It is of this table's class.
    pub fn export<'py>(&self, tensor: &Bound<'py, PyAny>) -> Result<Capsule<'py>> {
        let (py, mut managed) = (tensor.py(), null_mut());
        // SAFETY: the GIL is held, and on success the caller owns what `managed` points to.
        unsafe {
            check(py, (self.export)(tensor.as_ptr(), &mut managed))?;
            dlpack::own(
                py,
                NonNull::new(managed).ok_or_else(|| type_error("it has no data".into()))?,
            )
        }
    }

    /// What the class's `from_dlpack` gives.
    ///
    /// # Safety
    ///
    /// The capsule comes from [`dlpack::export`], and nobody has used it.
    pub unsafe fn import<'py>(&self, capsule: Capsule<'py>) -> Result<Bound<'py, PyAny>> {
        let (py, mut tensor) = (capsule.py(), null_mut());
        // SAFETY: the GIL is held, and on success the caller owns `tensor`.
        unsafe {
            dlpack::hand_over(capsule, |managed| check(py, (self.import)(managed, &mut tensor)))?;
            Ok(Bound::from_owned_ptr_or_err(py, tensor)?)
        }
    }

    /// The stream on which the framework now queues its work for a GPU.
    pub fn current_stream(&self, py: Python<'_>, ordinal: u32) -> Result<usize> {
        let mut stream = null_mut();
        // SAFETY: the GIL is held, and the result has a place.
        check(py, unsafe { (self.current_stream)(CUDA, ordinal as i32, &mut stream) })?;
        Ok(stream.expose_provenance())
    }
}
