//! Small summaries of many keys.

mod bloom;
pub(crate) mod hashes;
mod hyperloglog;
mod parquet;

pub use self::bloom::BloomFilter;
pub use self::hyperloglog::HyperLogLog;
