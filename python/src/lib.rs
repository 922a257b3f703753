//! The native half of the Python package. It converts columns and calls the host crate.
//!
//! The Python half chooses the device, names the arguments in errors, and gives results the caller's
//! kind of array.

mod arrow;
mod column;
mod device;
mod dlpack;
mod exchange;
mod group;
mod keys;
mod map;
mod sketch;
mod sort;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::column::Column;
    #[pymodule_export]
    use crate::device::Device;
    #[pymodule_export]
    use crate::group::group_by;
    #[pymodule_export]
    use crate::keys::{Index, is_in, join, shards, unique};
    #[pymodule_export]
    use crate::map::Map;
    #[pymodule_export]
    use crate::sketch::{BloomFilter, HyperLogLog};
    #[pymodule_export]
    use crate::sort::{argsort_columns, sort, take};
}
