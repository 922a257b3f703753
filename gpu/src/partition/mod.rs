//! Partitioning rows by hash, for the bulk calls.
