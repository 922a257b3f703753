//! The containers and their bulk calls: what is particular to each, behind typed owners.
//! This floor knows nothing of CUDA.

pub(crate) mod aggregate;
#[cfg(feature = "arrow")]
mod arrow;
pub(crate) mod batch_queue;
pub(crate) mod erased;
pub(crate) mod group;
pub(crate) mod join;
pub(crate) mod keys;
pub(crate) mod map;
pub(crate) mod pool;
pub(crate) mod queue;
pub(crate) mod reduce;
pub(crate) mod reducer;
pub(crate) mod rows;
pub(crate) mod scan;
pub(crate) mod scheduler;
pub(crate) mod shard;
pub(crate) mod sketch;
pub(crate) mod sort;
pub(crate) mod sync;
