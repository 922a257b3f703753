//! Kernels on the map.
