//! Bulk calls on maps and sets.

mod column;
mod direct;
mod insert;
mod put;
mod sorted;
mod table;
mod tile;
mod whole;

pub use self::column::{In, Out, slice};
pub use self::direct::{PROBES, map_get, map_remove};
pub use self::insert::{DEPTH, map_insert};
pub use self::put::{How, map_put};
pub use self::sorted::*;
pub use self::table::{Frozen, Key, Live, Packed, Slots, Table, Tagged, Wide};
pub use self::whole::{map_census, map_export, map_rehash};
