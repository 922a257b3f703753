//! A device, and what every call on one does: check for a fork, release the GIL and convert errors.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::process;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use interwarp::__private::wait_for_other_libraries;
use interwarp::{Error, Stream};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;

/// An error of the library's, or one that is Python's already.
pub struct Failure(PyErr);

pub type Result<T> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let text = error.to_string();
        Self(match error {
            Error::OutOfMemory { .. } => PyMemoryError::new_err(text),
            Error::TypeMismatch { .. } => PyTypeError::new_err(text),
            Error::InvalidData { .. }
            | Error::LengthMismatch { .. }
            | Error::RowOutOfRange { .. }
            | Error::TooLarge { .. }
            | Error::WrongDevice => PyValueError::new_err(text),
            Error::NoDriver | Error::NoDevice { .. } => PyRuntimeError::new_err(format!(
                "{text}. To try small inputs with no GPU, pass device=\"simulator\" or set \
                 INTERWARP_DEVICE=simulator"
            )),
            _ => PyRuntimeError::new_err(text),
        })
    }
}

impl From<arrow_schema::ArrowError> for Failure {
    fn from(error: arrow_schema::ArrowError) -> Self {
        value_error(error.to_string())
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Failure> for PyErr {
    fn from(Failure(error): Failure) -> Self {
        error
    }
}

pub fn type_error(text: String) -> Failure {
    Failure(PyTypeError::new_err(text))
}

pub fn value_error(text: String) -> Failure {
    Failure(PyValueError::new_err(text))
}

/// Something that only the process which made it may drop. After a fork the driver is unusable, and the
/// library's locks may be held by threads that are gone.
pub struct Local<T> {
    value: ManuallyDrop<T>,
    process: u32,
}

impl<T> Local<T> {
    pub fn new(value: T) -> Self {
        Self { value: ManuallyDrop::new(value), process: process::id() }
    }

    pub fn is_inherited(&self) -> bool {
        self.process != process::id()
    }
}

impl<T> Deref for Local<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Drop for Local<T> {
    fn drop(&mut self) {
        if !self.is_inherited() {
            // SAFETY: nothing uses it after this.
            unsafe { ManuallyDrop::drop(&mut self.value) };
        }
    }
}

/// The library's containers stay whole when a call panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub type Owner = Arc<dyn Any + Send + Sync>;

struct Opened {
    device: interwarp::Device,
    ordinal: Option<u32>,
    /// The stream that DLPack's producers make wait for their work.
    arrivals: Stream,
    /// The memory of results that other libraries have dropped. Their queued work may still use it.
    returned: Mutex<Vec<Owner>>,
}

/// A GPU, or the simulator.
#[pyclass(frozen, from_py_object, module = "interwarp._native")]
#[derive(Clone)]
pub struct Device(Arc<Local<Opened>>);

impl Device {
    /// Does `work` without the GIL.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&interwarp::Device) -> Result<T> + Send,
    ) -> Result<T> {
        self.check_process()?;
        py.detach(|| {
            let returned = std::mem::take(&mut *lock(&self.0.returned));
            if !returned.is_empty() {
                // SAFETY: it names no stream.
                unsafe { wait_for_other_libraries(&self.0.device, None) }?;
            }
            drop(returned);
            work(&self.0.device)
        })
    }

    fn check_process(&self) -> Result<()> {
        if !self.0.is_inherited() {
            return Ok(());
        }
        let text = "interwarp was used before this process was forked, and cannot be used after; start \
                    processes with the method \"spawn\"";
        Err(PyRuntimeError::new_err(text).into())
    }

    /// Waits for a producer's own stream, or else for what producers have put before [`Self::stream`].
    ///
    /// # Safety
    ///
    /// The stream is a live one of this GPU.
    pub unsafe fn await_arrivals(&self, stream: Option<usize>) -> Result<()> {
        let stream = stream.unwrap_or_else(|| self.0.arrivals.as_raw().addr());
        // SAFETY: the caller vouches for it.
        Ok(unsafe { wait_for_other_libraries(&self.0.device, Some(stream)) }?)
    }

    /// Frees `memory` in the next call, once no other library's work can use it.
    pub fn take_back(&self, memory: Owner) {
        if !self.0.is_inherited() {
            lock(&self.0.returned).push(memory);
        }
    }
}

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python<'_>, ordinal: Option<u32>) -> Result<Self> {
        py.detach(|| {
            let device = ordinal
                .map_or_else(|| Ok(interwarp::Device::simulated()), interwarp::Device::open)?;
            let (arrivals, returned) = (Stream::new(&device)?, Mutex::default());
            Ok(Self(Arc::new(Local::new(Opened { device, ordinal, arrivals, returned }))))
        })
    }

    #[getter]
    pub fn ordinal(&self) -> Option<u32> {
        self.0.ordinal
    }

    fn stream(&self) -> Result<usize> {
        self.check_process().map(|()| self.0.arrivals.as_raw().addr())
    }

    fn empty_cache(&self, py: Python<'_>) -> Result<()> {
        self.run(py, |device| Ok(device.memory().release()?))
    }

    fn set_memory_limit(&self, py: Python<'_>, bytes: Option<usize>) -> Result<()> {
        self.run(py, |device| Ok(device.memory().set_limit(bytes.unwrap_or(usize::MAX))?))
    }

    fn held_bytes(&self, py: Python<'_>) -> Result<usize> {
        self.run(py, |device| Ok(device.memory().held_bytes()))
    }
}
