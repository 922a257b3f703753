//! The kernels of the benchmark, written as a user would.

#![no_std]

pub mod group;
pub mod growth;
pub mod keys;
pub mod map;
pub mod scatter;
pub mod scheduler;
pub mod sort;
pub mod sync;

interwarp_gpu::kernel_module!(env!("OUT_DIR"));
