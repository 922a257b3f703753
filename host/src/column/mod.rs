//! Columns: the rows of a bulk call, with their type known only by its size.
//!
//! A [`Column`] lies on the host or on the device. Kernels take its views, [`InputColumn`]
//! and [`OutputColumn`]. A [`ColumnRef`] also knows its type, and may have strings and nulls.
//! This floor knows nothing of hashing.

mod batches;
mod copy;
mod erased;
mod input;
mod keys;
mod pieces;
mod reference;
mod row_number;
mod types;
mod values;

pub use interwarp_kernels::column::{InputColumn, OutputColumn};

pub(crate) use self::batches::{Staged, each_batch, each_staged, is_one_batch};
pub use self::erased::Column;
pub(crate) use self::erased::{check_aligned, no_output, part_of};
pub use self::input::Input;
pub(crate) use self::input::Source;
pub use self::keys::{IntoColumn, Keys};
pub(crate) use self::keys::{KeyColumns, ToColumn, ToColumns, name_of_types};
pub(crate) use self::pieces::PlacedColumn;
pub use self::reference::ColumnRef;
pub(crate) use self::reference::{Bytes, FlagBytes, Offsets};
pub use self::row_number::RowNumber;
pub use self::types::ColumnType;
pub(crate) use self::types::FullType;
pub use self::values::ColumnValue;
pub(crate) use self::values::Decode;
