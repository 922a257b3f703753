//! Statistics by keys of any type. An index numbers the keys once, and all value columns go by those ids.

mod column;
mod piece;
mod request;
mod results;
mod sorted;
mod tallies;
mod values;

use self::piece::Piece;
pub use self::request::{Aggregation, RowOf};
pub use self::results::{Aggregated, ColumnGroups};
use self::tallies::Tallies;
use crate::column::{KeyColumns, Keys};
use crate::ops::keys::Index;
use crate::runtime::{Device, Result, check_len};

/// Statistics of some value columns for each distinct key, where [keys are of any type](Keys) and
/// values may be null. A null key is a group like any other.
///
/// For one column of plain 4- or 8-byte keys, [`group_by`](crate::group_by) is faster.
///
/// # Errors
///
/// [`TypeMismatch`](crate::Error::TypeMismatch) if some values cannot have their measures, and the
/// errors of an [`Index`].
///
/// ```
/// use interwarp::{Aggregation, Device, Measures, RowOf, group_by_columns};
///
/// let (cities, prices) = (["Oslo", "Lima", "Oslo"], [Some(2.0f32), None, Some(6.0)]);
/// let wanted = Aggregation::new(&prices, Measures::MEAN).with_row(RowOf::Max);
/// let groups = group_by_columns(&Device::simulated(), &cities, [wanted])?;
///
/// let prices = &groups.columns()[0];
/// assert_eq!(groups.keys()[0].to_vec::<String>()?, ["Oslo", "Lima"]);
/// assert_eq!(prices.mean().unwrap().to_vec::<Option<f64>>()?, [Some(4.0), None]);
/// assert_eq!(prices.row(RowOf::Max).unwrap().to_vec::<Option<u64>>()?, [Some(2), None]);
/// # Ok::<(), interwarp::Error>(())
/// ```
pub fn group_by_columns<'a, 'b>(
    device: &Device,
    keys: impl Keys<'a>,
    values: impl IntoIterator<Item = Aggregation<'b>>,
) -> Result<ColumnGroups> {
    group(device, KeyColumns::new(keys)?, values.into_iter().collect())
}

fn group<'a>(
    device: &Device,
    mut all: KeyColumns<'a>,
    values: Vec<Aggregation<'a>>,
) -> Result<ColumnGroups> {
    let (rows, key_columns, mut index) = (all.rows(), all.0.len(), Index::new(device)?);
    index.adopt(all.types())?;
    let mut requests = Vec::new();
    for Aggregation { values, request } in values {
        check_len("a value column", rows, values.len())?;
        request.check()?;
        all.0.push(values);
        requests.push(request);
    }
    let mut tallies = Tallies::new(device, &requests, rows)?;
    let wants_ids = !tallies.pairs.is_empty();
    all.each_piece(device, |piece, columns| -> Result<()> {
        let (keys, values) = columns.split_at(key_columns);
        let ids = index.insert_piece(keys, wants_ids)?.ids.filter(|_| wants_ids);
        tallies.grow(index.len())?;
        let add = |ids| Piece { tallies: &tallies, first_row: piece.start, ids, values }.add();
        ids.as_ref().map_or(Ok(()), |ids| add(ids.view()))
    })?;
    let keys = std::mem::take(&mut index.keys);
    drop(index);
    let columns = (0..requests.len()).map(|place| column::statistics(&tallies, place));
    let groups = ColumnGroups { keys, columns: columns.collect::<Result<_>>()? };
    device.stream.synchronize().map(|()| groups)
}
