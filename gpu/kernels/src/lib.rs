//! The kernels behind the bulk calls of `interwarp`, which alone should use them.
//! They are no part of the API, and may change in any release.
//!
//! A `report` is a few zeroed words that the host reads afterwards. An empty
//! output stands for one that the caller does not want. Blocks are whole warps.
//!
//! A generic kernel's class holds all that it reads of a type: the kind of a number or
//! of a slot, or else the size of bits that it only hashes, compares and moves.

#![no_std]

pub mod column;
mod exclusive;
pub mod findings;
#[cfg(feature = "group")]
pub mod group;
#[cfg(feature = "join")]
pub mod join;
pub mod key_column;
#[cfg(feature = "keys")]
pub mod keys;
#[cfg(feature = "map")]
pub mod map;
mod modules;
#[cfg(feature = "partition")]
pub mod partition;
#[cfg(feature = "queue")]
pub mod queue;
#[cfg(feature = "reduce")]
pub mod reduce;
#[cfg(feature = "rows")]
pub mod rows;
#[cfg(feature = "scan")]
pub mod scan;
#[cfg(feature = "scheduler")]
pub mod scheduler;
#[cfg(feature = "sketch")]
pub mod sketch;
#[cfg(feature = "sort")]
pub mod sort;
#[cfg(feature = "table")]
pub mod table;
#[cfg(feature = "tally")]
pub mod tally;
pub mod test;
#[cfg(feature = "vote")]
pub mod vote;

pub use exclusive::Exclusive;
pub use modules::MODULES;
use modules::interwarp_module;

interwarp_gpu::__panic_handler!();
