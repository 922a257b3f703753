//! The integers that can number rows.

use bytemuck::Pod;

/// The number of a row, from 0: a `u32`, `u64`, `usize`, `i32` or `i64`. A negative one is out of
/// range. [`Device::gather`](crate::Device::gather) has an example.
pub trait RowNumber: Pod + sealed::Counts {}

mod sealed {
    use crate::runtime::{Error, Result};

    pub trait Counts {
        /// How many rows it can tell apart.
        const ROWS: usize;

        /// Fails if it cannot number so many rows.
        fn check_rows(rows: usize) -> Result<()> {
            if rows <= Self::ROWS {
                return Ok(());
            }
            let what = "for row numbers of this type, a length";
            Err(Error::TooLarge { what, requested: rows, limit: Self::ROWS })
        }
    }
}

macro_rules! row_numbers {
    ($($number:ty),*) => {$(
        impl RowNumber for $number {}

        impl sealed::Counts for $number {
            const ROWS: usize = (<$number>::MAX as usize).saturating_add(1);
        }
    )*};
}

row_numbers!(u32, u64, usize, i32, i64);
