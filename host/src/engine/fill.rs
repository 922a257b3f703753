//! The loop of every call that adds rows and waits: upload a batch, make room, add, and if the
//! table still fills up, grow it and add again.

use std::ops::Range;

use super::table::{Entries, RawTable};
use crate::column::{Column, InputColumn, each_staged};
use crate::runtime::{Error, Result};

/// How [`fill`] learns how much room the rows need.
#[derive(Clone, Copy)]
pub(crate) enum Sizing {
    /// It makes room for every row of a piece, so none is refused. A piece is at most seven
    /// times the new keys so far, so the table follows the keys rather than the rows.
    ByRows,
    /// It estimates the distinct keys, which have 4 or 8 bytes. If that proves too low it adds
    /// the rows again, so [`Entries::copy`] must overwrite the entries that it meets.
    ByEstimate,
}

/// Some rows for which there should be room.
pub(crate) struct Piece<'a> {
    /// Which rows of the call they are.
    pub rows: Range<usize>,
    /// Those rows of each column. The first has the keys.
    pub columns: Vec<InputColumn<'a>>,
    /// An estimate of their distinct keys, if one was made.
    pub distinct: Option<usize>,
}

/// Why and where [`fill`] stopped.
pub(crate) struct Stop {
    pub error: Error,
    /// The batch that failed. All rows before it are in, and none after it.
    pub rows: Range<usize>,
    /// If the table filled up and could not grow, how many rows of the batch it refused.
    pub refused: Option<usize>,
}

/// Adds equally long `columns`, of which the first has the keys. `add` must wait for its piece.
pub(crate) fn fill<E: Entries>(
    table: &mut RawTable<E>,
    columns: &[Column<'_>],
    sizing: Sizing,
    mut add: impl FnMut(&RawTable<E>, &Piece<'_>) -> Result<()>,
) -> Result<(), Stop> {
    let (device, mut first_len) = (table.device().clone(), None);
    each_staged(&device, columns, |rows, staged| {
        let mut refused = None;
        let outcome = staged.and_then(|staged| {
            let whole = Piece { rows: rows.clone(), columns: staged.views(), distinct: None };
            match sizing {
                Sizing::ByRows => by_rows(table, whole, &mut first_len, &mut add),
                Sizing::ByEstimate => by_estimate(table, whole, &mut refused, &mut add),
            }
        });
        outcome.map_err(|error| Stop { error, rows, refused })
    })
}

/// `first_len` is the number of keys when the call began, once that is known.
fn by_rows<E: Entries>(
    table: &mut RawTable<E>,
    whole: Piece<'_>,
    first_len: &mut Option<usize>,
    mut add: impl FnMut(&RawTable<E>, &Piece<'_>) -> Result<()>,
) -> Result<()> {
    let (least, mut done) = (table.device().tuning().least_piece, 0);
    while done < whole.rows.len() {
        let census = table.census()?;
        let new_keys = census.len - *first_len.get_or_insert(census.len);
        let room = table.capacity().saturating_sub(census.used);
        let len = room.max(census.len / 4).max(7 * new_keys).max(least);
        let part = done..whole.rows.len().min(done + len);
        table.make_room(census, part.len())?;
        let columns = whole.columns.iter().map(|column| column.slice(part.clone())).collect();
        let rows = whole.rows.start + part.start..whole.rows.start + part.end;
        add(table, &Piece { rows, columns, distinct: None })?;
        done = part.end;
    }
    Ok(())
}

/// If the table fills up, `refused` gets the number of rows that it left out at first.
fn by_estimate<E: Entries>(
    table: &mut RawTable<E>,
    whole: Piece<'_>,
    refused: &mut Option<usize>,
    mut add: impl FnMut(&RawTable<E>, &Piece<'_>) -> Result<()>,
) -> Result<()> {
    let piece = Piece { distinct: Some(table.make_room_for(whole.columns[0])?), ..whole };
    match add(table, &piece) {
        Err(Error::TableFull { refused: rows, .. }) => {
            table.retry(*refused.insert(rows), |table| add(table, &piece))
        }
        outcome => outcome,
    }
}
