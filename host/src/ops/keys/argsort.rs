//! Orders rows by keys of any type, through their ranks among the distinct keys.

use super::{UniqueOptions, unique_with_ids};
use crate::column::{KeyColumns, Keys, RowNumber};
use crate::ops::sort::SortOrder;
use crate::runtime::{Buffer, Device, Result};

/// The numbers of the rows, in the order of their [`Keys`]. [`take`](crate::take) brings any column
/// into that order. For one column of numbers with no nulls, [`Device::argsort`] is faster.
///
/// Keys are ordered by their first column, then by the second, and so on. Strings sort by their bytes.
/// NaN is greater than all numbers, and a null is greater still. Equal keys, such as `0.0` and `-0.0`,
/// keep their order, in a descending sort too.
///
/// # Errors
///
/// [`Error::TooLarge`](crate::Error::TooLarge) if there are more rows than `R` can number, and the
/// errors of an [`Index`](crate::Index).
///
/// ```
/// use interwarp::{Device, SortOrder, argsort_columns};
///
/// let (cities, years) = (["Oslo", "Lima", "Oslo"], [None, Some(2025), Some(2024)]);
/// let rows = argsort_columns::<u32>(&Device::simulated(), (&cities, &years), SortOrder::Ascending)?;
/// assert_eq!(rows.to_vec()?, [1, 2, 0]);
/// # Ok::<(), interwarp::Error>(())
/// ```
pub fn argsort_columns<'a, R: RowNumber>(
    device: &Device,
    keys: impl Keys<'a>,
    order: SortOrder,
) -> Result<Buffer<R>> {
    let keys = KeyColumns::new(keys)?;
    R::check_rows(keys.rows())?;
    let ranks = unique_with_ids(device, &keys, UniqueOptions::new().sorted().with_ids(), Ok)?.1;
    device.argsort_on_device(&ranks.expect("they were asked for"), order)
}
