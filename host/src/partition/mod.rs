//! Partitioning by hash, and the scratch memory that it takes.
