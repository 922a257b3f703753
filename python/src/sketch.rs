//! The Bloom filter and HyperLogLog.

use std::sync::Mutex;

use interwarp::ColumnType;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::column::{Column, references};
use crate::device::{Device, Local, Result, lock};

/// Declares the class of a sketch, with the calls that both have and then its own.
macro_rules! sketch {
    ($name:ident { $($methods:tt)* }) => {
        #[pyclass(frozen, module = "interwarp._native")]
        pub struct $name(Local<Mutex<interwarp::$name>>, Device);

        impl $name {
            fn made(py: Python<'_>, device: Device, make: impl FnOnce(&interwarp::Device) -> interwarp::Result<interwarp::$name> + Send) -> Result<Self> {
                Ok(Self(Local::new(device.run(py, |gpu| Ok(make(gpu)?))?.into()), device))
            }
        }

        #[pymethods]
        impl $name {
            #[staticmethod]
            fn from_bytes(py: Python<'_>, device: Device, bytes: &[u8]) -> Result<Self> {
                Self::made(py, device, |gpu| interwarp::$name::from_bytes(gpu, bytes))
            }

            fn to_bytes<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
                Ok(PyBytes::new(py, &self.1.run(py, |_| Ok(lock(&self.0).to_bytes()?))?))
            }

            fn merge(&self, py: Python<'_>, other: &Self) -> Result<()> {
                self.1.run(py, |_| {
                    // All threads take two locks in the order of their addresses.
                    let (mut ours, theirs) = match std::ptr::from_ref(self).cmp(&std::ptr::from_ref(other)) {
                        std::cmp::Ordering::Equal => return Ok(()),
                        std::cmp::Ordering::Less => (lock(&self.0), lock(&other.0)),
                        std::cmp::Ordering::Greater => {
                            let theirs = lock(&other.0);
                            (lock(&self.0), theirs)
                        }
                    };
                    Ok(ours.merge(&theirs)?)
                })
            }

            $($methods)*
        }
    };
}

sketch!(BloomFilter {
    #[new]
    fn new(py: Python<'_>, device: Device, keys: usize, rate: f64) -> Result<Self> {
        Self::made(py, device, |gpu| interwarp::BloomFilter::with_capacity(gpu, keys, rate))
    }

    fn insert(&self, py: Python<'_>, keys: &Column) -> Result<()> {
        self.1.run(py, |_| Ok(lock(&self.0).insert(keys.reference())?))
    }

    fn contains(&self, py: Python<'_>, keys: &Column) -> Result<Column> {
        self.1.run(py, |_| {
            let found = lock(&self.0).contains_on_device(keys.reference())?;
            Ok(Column::of(&self.1, ColumnType::Bool, found))
        })
    }
});

sketch!(HyperLogLog {
    #[new]
    fn new(py: Python<'_>, device: Device, precision: u8) -> Result<Self> {
        Self::made(py, device, |gpu| interwarp::HyperLogLog::new(gpu, precision))
    }

    fn insert(&self, py: Python<'_>, keys: Vec<Py<Column>>) -> Result<()> {
        self.1.run(py, |_| Ok(lock(&self.0).insert(references(&keys))?))
    }

    fn estimate(&self, py: Python<'_>) -> Result<f64> {
        self.1.run(py, |_| Ok(lock(&self.0).estimate()?))
    }
});
