//! The kernels of the `sched.*` cases.
