//! Concurrent data structures and synchronisation for NVIDIA GPUs.
//!
//! This is the host half of interwarp: devices, buffers, launches, and the
//! containers that own device memory. It carries its own PTX. Kernels that use
//! the containers are written against [`gpu`].
//!
//! ```
//! use interwarp::{Device, HashMap};
//!
//! let device = Device::simulated(); // or Device::open(0)?
//! let mut map = HashMap::<u64, u32>::with_capacity(&device, 1000)?;
//! map.insert(&[10, 20], &[1, 2])?;
//! assert_eq!(map.get(&[20, 30])?, [Some(2), None]);
//! # Ok::<(), interwarp::Error>(())
//! ```
//!
//! # Bulk calls
//!
//! A bulk call processes a whole array from the host. It has up to three forms:
//!
//! - The *plain* form takes any [`Input`], waits for the GPU, and returns its results.
//! - The form that ends in `_on_device` does the same, but returns buffers in place of a `Vec`.
//! - The form that ends in `_async` takes a [`Stream`] and views, and returns a [`Completion`]
//!   without waiting for its work. It never grows a table.
//!
//! An `_async` call can still take some time on the host. It may load a kernel, or allocate a
//! second area of [`Scratch`] memory. A large one waits up to 40 µs for a sample of its keys, so
//! that it can queue only the kernels that suit them. An `_async` scan, selection, scatter or sort
//! allocates its own temporary memory, which is kept until you wait for the stream.
//!
//! # Errors
//!
//! All calls share one [`Error`] type. Each call's documentation names the errors that are
//! particular to it, and leaves out these general ones:
//!
//! | A call that | Can give |
//! |---|---|
//! | allocates | [`Error::OutOfMemory`], or [`Error::TooLarge`] past a stated limit |
//! | takes a buffer, a view or a container | [`Error::WrongDevice`], [`Error::Poisoned`] |
//! | takes several of them, or an output | [`Error::LengthMismatch`] |
//! | returns a [`Completion`] | [`Error::TooManyPending`] |
//! | uses a GPU | [`Error::Driver`], or [`Error::KernelFailed`] or [`Error::KernelTimedOut`] once any kernel has |
//!
//! # Features
//!
//! | Feature | Reaches the driver | The build needs |
//! |---|---|---|
//! | `cuda`, the default | by linking it, through cust | a CUDA toolkit |
//! | `dynamic-loading` | by opening it at run time | nothing |
//!
//! With both it opens the driver at run time. With neither there is only the simulator.
//!
//! The feature `arrow` adds `ColumnRef::from_arrow` and `DeviceColumn::to_arrow`, for arrow-rs arrays.

mod column;
mod engine;
mod ops;
mod runtime;

pub use column::{ColumnRef, ColumnType, ColumnValue, Input, IntoColumn, Keys, RowNumber};
pub use interwarp_gpu as gpu;
/// Lets an enum, or a struct with padding, live in device memory. A crate with kernels
/// takes the same derive from `interwarp_gpu`.
///
/// ```
/// use interwarp::{Device, Item, Queue};
///
/// #[derive(Clone, Copy, Debug, PartialEq, Item)]
/// #[repr(u8)]
/// enum Order {
///     Buy { cents: u64 },
///     Cancel,
/// }
///
/// let mut orders = Queue::with_capacity(&Device::simulated(), 2)?;
/// orders.push(&[Order::Buy { cents: 99 }, Order::Cancel])?;
/// assert_eq!(orders.pop(1)?, [Order::Buy { cents: 99 }]);
/// # Ok::<(), interwarp::Error>(())
/// ```
#[doc(inline)]
pub use interwarp_gpu::__private::HostItem as Item;
#[doc(inline)]
pub use interwarp_gpu::__private::Item;
pub use interwarp_sim::{Fault, FaultKind, Simulation};
pub use ops::aggregate::{Aggregated, Aggregation, ColumnGroups, RowOf, group_by_columns};
pub use ops::batch_queue::BatchQueue;
pub use ops::group::{
    Aggregator, Columns, Groups, Measured, Measures, Partial, Stats, Value, Values, count_by,
    group_by, group_by_numbered,
};
pub use ops::join::{JoinKind, JoinOptions, JoinRows, JoinTable, MultiMap, join, join_count};
pub use ops::keys::{
    DeviceColumn, Index, Unique, UniqueOptions, argsort_columns, is_in, is_in_on_device, take,
    unique,
};
pub use ops::map::{CustomMap, HashMap, HashSet, Insertions, Outcome};
pub use ops::pool::Pool;
pub use ops::queue::Queue;
pub use ops::reduce::Predicate;
pub use ops::reducer::Reducer;
pub use ops::scan::{Scanner, Selector};
pub use ops::scheduler::{Deques, RunReport, Scheduler};
pub use ops::shard::Shards;
pub use ops::sketch::{BloomFilter, HyperLogLog};
pub use ops::sort::SortOrder;
pub use ops::sync::{
    Cell, Channel, GridBarrier, GroupBarrier, HostReceiver, HostSender, Latch, Mailbox, Mutex,
    OnceCell, Semaphore, Watchdog,
};
pub use runtime::{
    Buffer, Compilation, Completion, Device, Error, Grid, KernelPanic, LaunchOptions, Memory,
    PinnedBuffer, Result, Scratch, Stream, for_each_seed,
};

/// What the project's own tests need. It is no part of the API, and may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::column::InputColumn;
    pub use crate::engine::plan::Sorting;
    pub use crate::engine::{Chunk, Partitioner};
    pub use crate::ops::erased::*;
    pub use crate::ops::group::Planning;
    pub use crate::ops::scheduler::scheduler_words;
    #[cfg(cuda_backend)]
    pub use crate::runtime::ptx_of;
    pub use crate::runtime::{
        BulkPath, Forcing, open_smaller, provide_scratch, take_usage, tuning,
    };
}

/// Runs the manual's programs with the doc tests.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/algorithms.md")]
#[doc = include_str!("../../docs/checker.md")]
#[doc = include_str!("../../docs/fast-kernels.md")]
#[doc = include_str!("../../docs/guarantees.md")]
#[doc = include_str!("../../docs/host.md")]
#[doc = include_str!("../../docs/group-by.md")]
#[doc = include_str!("../../docs/keys.md")]
#[doc = include_str!("../../docs/map.md")]
#[doc = include_str!("../../docs/scheduler.md")]
#[doc = include_str!("../../docs/simulator.md")]
#[doc = include_str!("../../docs/sketches.md")]
#[doc = include_str!("../../docs/sync.md")]
struct Manual;

#[cfg(doctest)]
#[doc = include_str!("misuse.md")]
struct Misuse;
