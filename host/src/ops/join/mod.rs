//! Joins: which rows of two tables have equal keys.

mod options;
mod probe;
mod rows;
mod table;

pub use self::options::{JoinKind, JoinOptions};
use self::probe::Probe;
pub use self::rows::JoinRows;
pub use self::table::JoinTable;
use crate::column::{KeyColumns, Keys, RowNumber};
use crate::runtime::{Device, Error, Result};

/// The pairs of a row of `left` and a row of `right` that have equal [`Keys`], as row numbers of
/// type `R`, in no set order. `options` is a [`JoinKind`], or [`JoinOptions`].
///
/// It builds a table of the side that has fewer rows. To probe one table many times, or to take a
/// result in pieces, make a [`JoinTable`].
///
/// # Errors
///
/// - [`TypeMismatch`](crate::Error::TypeMismatch) unless both sides have the same types.
/// - [`TooLarge`](crate::Error::TooLarge) if a side has more rows than `R` can number.
/// - [`OutOfMemory`](crate::Error::OutOfMemory), with the rows of the result, if that does not fit.
///
/// ```
/// use interwarp::{Device, JoinKind, join};
///
/// let (orders, customers) = (["ann", "zed", "ann"], ["bob", "ann"]);
/// let rows = join::<u32>(&Device::simulated(), &orders, &customers, JoinKind::Left)?;
/// let mut pairs = rows.to_vec()?;
/// pairs.sort();
/// assert_eq!(pairs, [(Some(0), Some(1)), (Some(1), None), (Some(2), Some(1))]);
/// # Ok::<(), interwarp::Error>(())
/// ```
pub fn join<'a, 'b, R: RowNumber>(
    device: &Device,
    left: impl Keys<'a>,
    right: impl Keys<'b>,
    options: impl Into<JoinOptions>,
) -> Result<JoinRows<R>> {
    let sides = sides(left, right)?;
    sides.iter().try_for_each(|side| R::check_rows(side.rows()))?;
    probing(device, sides, options.into(), |probe| probe.all_rows())
}

/// The number of rows that [`join`] would give. It takes no memory for them.
///
/// ```
/// use interwarp::{Device, JoinKind, join_count};
/// assert_eq!(join_count(&Device::simulated(), &[7, 7, 8], &[7, 7], JoinKind::Inner)?, 4);
/// # Ok::<(), interwarp::Error>(())
/// ```
pub fn join_count<'a, 'b>(
    device: &Device,
    left: impl Keys<'a>,
    right: impl Keys<'b>,
    options: impl Into<JoinOptions>,
) -> Result<usize> {
    probing(device, sides(left, right)?, options.into(), |probe| probe.count())
}

fn sides<'a: 'c, 'b: 'c, 'c>(
    left: impl Keys<'a>,
    right: impl Keys<'b>,
) -> Result<[KeyColumns<'c>; 2]> {
    let (left, right) = (KeyColumns::new(left)?, KeyColumns::new(right)?);
    left.check_types("the left keys", &right.types()).map(|()| [left, right])
}

/// Builds a table of the smaller side, and gives `work` the probe of it by the other.
fn probing<T>(
    device: &Device,
    [left, right]: [KeyColumns<'_>; 2],
    options: JoinOptions,
    work: impl FnOnce(Probe<'_>) -> Result<T>,
) -> Result<T> {
    let is_swapped = left.rows() < right.rows();
    let (keys, build) = if is_swapped { (&right, &left) } else { (&left, &right) };
    work(Probe { table: &JoinTable::of(device, build)?, keys, options, is_swapped })
}

impl JoinTable {
    fn probe<'a>(&'a self, keys: &'a KeyColumns<'a>, options: JoinOptions) -> Result<Probe<'a>> {
        self.index.check_types("the left keys", keys)?;
        Ok(Probe { table: self, keys, options, is_swapped: false })
    }

    /// The rows of the join of `left` with it.
    pub fn join<'a, R: RowNumber>(
        &self,
        left: impl Keys<'a>,
        options: impl Into<JoinOptions>,
    ) -> Result<JoinRows<R>> {
        let left = KeyColumns::new(left)?;
        R::check_rows(left.rows().max(self.len()))?;
        self.probe(&left, options.into())?.all_rows()
    }

    /// The number of rows that [`Self::join`] would give.
    pub fn join_count<'a>(
        &self,
        left: impl Keys<'a>,
        options: impl Into<JoinOptions>,
    ) -> Result<usize> {
        self.probe(&KeyColumns::new(left)?, options.into())?.count()
    }

    /// Gives the rows of [`Self::join`] to `take` in pieces, each of from one to `most_rows` rows.
    /// It stops at the first error.
    ///
    /// # Panics
    ///
    /// If `most_rows` is zero.
    pub fn join_in_pieces<'a, R: RowNumber, E: From<Error>>(
        &self,
        left: impl Keys<'a>,
        options: impl Into<JoinOptions>,
        most_rows: usize,
        take: impl FnMut(JoinRows<R>) -> Result<(), E>,
    ) -> Result<(), E> {
        assert!(most_rows > 0, "a piece of a join has at least one row");
        let left = KeyColumns::new(left)?;
        R::check_rows(left.rows().max(self.len()))?;
        self.probe(&left, options.into())?.in_pieces(most_rows, take)
    }
}
