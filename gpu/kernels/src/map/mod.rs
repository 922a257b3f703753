//! Bulk calls on maps and sets.

mod column;
mod direct;
mod table;
mod whole;

pub use self::column::{In, Out};
pub use self::direct::{map_get, map_put, map_remove};
pub use self::table::{Frozen, Key, Live, Packed, Slots, Table, Tagged, Wide};
pub use self::whole::{map_census, map_export, map_rehash};
