//! What every bulk call on keys shares.
//!
//! A [`RawTable`] holds the slots, and [fills](fill) and grows them. [`plan`] turns a device's
//! tuning and a workload into a plan, and [`run`] carries a plan out for any [`Operation`].
//! This floor knows nothing of the public containers.

mod driver;
mod fill;
mod partition;
pub(crate) mod plan;
mod sketch;
mod table;

pub(crate) use self::driver::{Call, Operation, Survey, run};
pub(crate) use self::fill::{Piece, Sizing, Stop, fill};
pub use self::partition::{Chunk, Partitioner};
pub(crate) use self::table::{Entries, RawTable, TableMemory, exported, slots_for};
