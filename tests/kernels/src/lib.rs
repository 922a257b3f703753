//! The kernels of the test suite.
//!
//! Every call into a container inlines much code, which is slow to compile. So the
//! kernels are few, and take what each thread does as data.

#![no_std]

pub mod accessors;
pub mod api;
pub mod atomics;
pub mod batch_queue;
pub mod collectives;
pub mod faults;
pub mod group;
pub mod hazards;
pub mod history;
pub mod index;
pub mod keys;
pub mod launches;
pub mod limits;
pub mod litmus;
pub mod map;
pub mod math;
pub mod operators;
pub mod queue;
pub mod scan;
pub mod scheduler;
pub mod signatures;
pub mod sketch;
pub mod soak;
pub mod survey;
pub mod sync;
pub mod tables;

interwarp_gpu::kernel_module!(env!("OUT_DIR"));
