//! Partitions rows by hash.
