//! Small summaries of many keys: a Bloom filter, and a HyperLogLog count of the distinct ones.
//!
//! Any thread may call them. Every call is wait-free and relaxed, so a lookup is sure to see only
//! the inserts that happen before it. A key counts as the same one does in a column on the host.
//!
//! ```
//! use interwarp_gpu::sketch::{BloomFilterView, HyperLogLogView};
//!
//! /// Counts the distinct visitors that may be customers.
//! fn visit(customers: BloomFilterView<'_>, seen: HyperLogLogView<'_>, visitor: u64) {
//!     if customers.contains(visitor) {
//!         seen.insert(visitor);
//!     }
//! }
//! ```

pub(crate) mod bloom;
pub(crate) mod hyperloglog;
pub(crate) mod key;
pub(crate) mod xxhash;

pub use self::bloom::BloomFilterView;
pub use self::hyperloglog::HyperLogLogView;
pub use self::key::SketchKey;
