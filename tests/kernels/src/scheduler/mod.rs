//! Kernels for the deques and the scheduler.

pub mod deques;
pub mod forest;
pub mod knapsack;
pub mod needless;
pub mod queens;
pub mod spans;
