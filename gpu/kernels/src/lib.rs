//! The kernels behind the bulk calls of `interwarp`, which alone should use them.
//! They are no part of the API, and may change in any release.
//!
//! A `report` is a few zeroed words that the host reads afterwards. An empty
//! output stands for one that the caller does not want. Blocks are whole warps.

#![no_std]

mod family;
pub mod group;
pub mod map;
pub mod partition;
pub mod queue;
pub mod reduce;
pub mod scheduler;
mod table;
pub mod test;
pub mod vote;

interwarp_gpu::kernel_module!("../ptx");
