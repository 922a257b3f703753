//! Columns: the rows of a bulk call, with their type known only by its size.
//!
//! A [`Column`] lies on the host or on the device. Kernels take its views, [`InputColumn`]
//! and [`OutputColumn`]. This floor knows nothing of hashing.

mod batches;
mod copy;
mod erased;
mod input;

pub use interwarp_kernels::column::{InputColumn, OutputColumn};

pub(crate) use self::batches::{Staged, each_batch, each_staged, is_one_batch};
pub use self::erased::Column;
pub(crate) use self::erased::{check_aligned, no_output, part_of};
pub use self::input::Input;
pub(crate) use self::input::Source;
