//! The loop of every call that adds rows and waits: upload a batch, make room, add, and if the
//! table still fills up, grow it and add again.

use std::ops::Range;

use super::table::{Entries, RawTable, Room};
use crate::column::{Column, InputColumn, each_staged};
use crate::runtime::{Error, Result};

/// How a kind of table takes its rows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Adding {
    /// A row that is added twice does no harm. Each piece says how many keys it added.
    Inserts,
    /// Each row must count once. So if the table fills up, the piece goes into a new one, and
    /// [`Entries::copy`] must overwrite the entries that it meets there. Keys have 4 or 8 bytes.
    Updates,
}

/// Some rows for which there should be room.
pub(crate) struct Piece<'a> {
    /// Which rows of the call they are.
    pub rows: Range<usize>,
    /// Those rows of each column. The first has the keys.
    pub columns: Vec<InputColumn<'a>>,
    pub room: Room,
    /// Whether some of these rows are in already, and the others were refused.
    pub is_retry: bool,
}

/// Why and where [`fill`] stopped.
pub(crate) struct Stop {
    pub error: Error,
    /// The batch that failed. All rows before it are in, and none after it.
    pub rows: Range<usize>,
    /// If the table filled up and could not grow, how many rows of the batch it refused.
    pub refused: Option<usize>,
}

/// Adds equally long `columns`, of which the first has the keys. `add` must wait for its piece,
/// and returns the number of new keys if it knows that.
pub(crate) fn fill<E: Entries>(
    table: &mut RawTable<E>,
    columns: &[Column<'_>],
    adding: Adding,
    mut add: impl FnMut(&RawTable<E>, &Piece<'_>) -> Result<Option<usize>>,
) -> Result<(), Stop> {
    let device = table.device().clone();
    each_staged(&device, columns, |rows, staged| {
        let mut refused = None;
        let outcome = staged.and_then(|staged| {
            let columns = staged.views();
            // A few updates go to the table directly, however many keys they have.
            let is_plain = rows.len() < device.tuning().gather_rows[0] && table.fits(rows.len());
            let wants_estimate = adding == Adding::Updates && !is_plain;
            let room =
                table.make_room_for(columns[0], wants_estimate, adding == Adding::Inserts)?;
            let piece = Piece { rows: rows.clone(), columns, room, is_retry: false };
            table.expect_inserts(room.new_keys);
            match add(table, &piece) {
                Ok(added) => table.settle(room.new_keys, added.unwrap_or(room.new_keys)),
                Err(Error::TableFull { refused: left, .. }) => {
                    table.expect_anything();
                    refused = Some(left);
                    match adding {
                        Adding::Inserts => insert_again(table, piece, left, &mut add),
                        Adding::Updates => table.retry(left, |table| add(table, &piece).map(drop)),
                    }
                }
                Err(error) => {
                    table.expect_anything();
                    // It had no keys, and some of its lines may hold garbage.
                    room.is_unwritten.then(|| table.clear(0)).transpose().and(Err(error))
                }
            }
        });
        outcome.map_err(|error| Stop { error, rows, refused })
    })
}

/// Grows a table that has `refused` some rows of `piece`, until it takes them all.
fn insert_again<E: Entries>(
    table: &mut RawTable<E>,
    piece: Piece<'_>,
    mut refused: usize,
    mut add: impl FnMut(&RawTable<E>, &Piece<'_>) -> Result<Option<usize>>,
) -> Result<()> {
    let piece = Piece { room: Room::default(), is_retry: true, ..piece };
    loop {
        // The refused rows may all have one key.
        table.reserve(refused.min(table.slots()))?;
        table.expect_anything();
        match add(table, &piece) {
            Err(Error::TableFull { refused: left, .. }) => refused = left,
            outcome => return outcome.and_then(|_| table.grow_if_overfull()),
        }
    }
}
