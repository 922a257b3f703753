//! The kernels of the `group.*` cases.
