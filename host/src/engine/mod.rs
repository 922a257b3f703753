//! What every bulk call on keys shares.
//!
//! A [`RawTable`] holds the slots, and [fills](fill) and grows them. [`plan`] turns a device's
//! tuning and a workload into a plan, and [`run`] carries a plan out for any [`Operation`].
//! This floor knows nothing of the public containers.

mod driver;
mod fill;
mod kernels;
mod partition;
pub(crate) mod plan;
mod sketch;
mod table;

pub(crate) use self::driver::{Call, Operation, Survey, run, sort_all};
pub(crate) use self::fill::{Adding, Piece, Stop, fill};
pub(crate) use self::kernels::kernels;
pub(crate) use self::partition::Binned;
pub use self::partition::{Chunk, Partitioner};
pub(crate) use self::sketch::Sketch;
pub(crate) use self::table::{Entries, RawTable, TableMemory, exported, new_seed, slots_for};
