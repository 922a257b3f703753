//! Joins: which rows of two tables have equal keys.

mod bins;
mod finder;
mod multimap;
mod options;
mod probe;
mod rows;
mod table;

use self::bins::BinJoin;
pub use self::multimap::MultiMap;
pub use self::options::{JoinKind, JoinOptions};
use self::probe::Probe;
pub use self::rows::JoinRows;
pub use self::table::JoinTable;
use crate::column::{KeyColumns, Keys, PlacedColumn, RowNumber};
use crate::ops::keys::{Words, chance_of_equal_rows};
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
///   The table may not fit either: one of 2^32 rows takes 114 GiB while it is built.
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
    joining(device, sides, options.into(), |bins| bins.all_rows(), |probe| probe.all_rows())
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
    joining(device, sides(left, right)?, options.into(), |bins| bins.count(), |probe| probe.count())
}

fn sides<'a: 'c, 'b: 'c, 'c>(
    left: impl Keys<'a>,
    right: impl Keys<'b>,
) -> Result<[KeyColumns<'c>; 2]> {
    let (left, right) = (KeyColumns::new(left)?, KeyColumns::new(right)?);
    left.check_types("the left keys", &right.types()).map(|()| [left, right])
}

/// Builds on the smaller side, and probes that with the other, in the cheapest way that will do.
///
/// | Keys | Way |
/// |---|---|
/// | distinct words, whose table mostly stays in the L2 cache | a map from each key to its row |
/// | other words | both sides are sorted into bins, which blocks join in shared memory |
/// | any others | an index, and the rows of each id |
fn joining<T>(
    device: &Device,
    [left, right]: [KeyColumns<'_>; 2],
    options: JoinOptions,
    by_bins: impl FnOnce(BinJoin<'_>) -> Result<Option<T>>,
    by_table: impl FnOnce(Probe<'_>) -> Result<T>,
) -> Result<T> {
    let is_swapped = left.rows() < right.rows();
    let (keys, build) = if is_swapped { (&right, &left) } else { (&left, &right) };
    let mut table = None;
    if Words::serve(build) && stays_cached(device, build, keys)? {
        table = JoinTable::of_distinct_words(device, build)?;
    }
    if table.is_none() {
        let bins = BinJoin::new(device, build, keys, options.kind, is_swapped);
        match bins.and_then(|bins| bins.map_or(Ok(None), by_bins)) {
            Ok(Some(result)) => return Ok(result),
            // The bins hold on to the scratch memory, without which the result may fit.
            Ok(None) | Err(Error::OutOfMemory { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    let table = table.map_or_else(|| JoinTable::of_any_keys(device, build), Ok);
    let table = table.map_err(|error| match error {
        Error::OutOfMemory { what } => Error::OutOfMemory {
            what: format!("{what}, to index the {} rows of a join's smaller side", build.rows()),
        },
        other => other,
    })?;
    by_table(Probe { table: &table, keys, options, is_swapped })
}

/// Whether a map of `build` is small, or a sample shows that `keys` ask mostly for a few of its entries.
fn stays_cached(device: &Device, build: &KeyColumns<'_>, keys: &KeyColumns<'_>) -> Result<bool> {
    let (tuning, entry_bytes) = (device.tuning(), 2 * Words::size(&build.types()[0]));
    if 2 * entry_bytes * build.rows() <= tuning.cached_bytes {
        return Ok(true);
    } else if keys.rows() < 2 * build.rows() {
        return Ok(false);
    }
    let sample = PlacedColumn::new(device, &keys.0[0], 0..keys.rows().min(4 * tuning.sample_rows))?;
    Ok(chance_of_equal_rows(device, Words::new(device, sample.view())?.view())? > 0.01)
}

impl JoinTable {
    fn probe<'a>(&'a self, keys: &'a KeyColumns<'a>, options: JoinOptions) -> Result<Probe<'a>> {
        keys.check_types("the left keys", &self.types)?;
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
