//! The one error type.

use interwarp_sim::Fault;

/// The result of a host call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message names the cause and, where there is one, the cure.
///
/// ```
/// use interwarp::{Device, Error, Queue};
///
/// let mut queue = Queue::<u32>::with_capacity(&Device::simulated(), 2)?;
/// assert!(matches!(queue.push(&[1, 2, 3]), Err(Error::QueueFull { accepted: 2, .. })));
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains it and its fields")]
pub enum Error {
    #[error("interwarp was built without its `cuda` feature, so only the simulator is available")]
    CudaDisabled,

    #[error("no NVIDIA driver: libcuda.so.1 is missing or is only a stub; install the driver")]
    NoDriver,

    #[error("no CUDA device {ordinal}: the driver sees {count}; check CUDA_VISIBLE_DEVICES")]
    #[non_exhaustive]
    NoDevice { ordinal: u32, count: u32 },

    #[error(
        "the NVIDIA driver is too old: it supports CUDA {found}, but {needed} is needed; update it"
    )]
    #[non_exhaustive]
    DriverTooOld { found: String, needed: String },

    #[error("{name} has compute capability {capability}, but 7.5 or later is needed")]
    #[non_exhaustive]
    GpuTooOld { name: String, capability: String },

    #[error("out of device memory for {what}; free some, or use a smaller size")]
    #[non_exhaustive]
    OutOfMemory { what: String },

    #[error("{what} of {requested} is over the limit of {limit}")]
    #[non_exhaustive]
    TooLarge { what: &'static str, requested: usize, limit: usize },

    #[error("{what} has {found} elements, but must have {expected}")]
    #[non_exhaustive]
    LengthMismatch { what: &'static str, expected: usize, found: usize },

    #[error("a buffer or container belongs to another device; create it on the one that uses it")]
    WrongDevice,

    #[error("invalid launch: {reason}")]
    #[non_exhaustive]
    InvalidLaunch { reason: String },

    #[error(
        "a cooperative grid of {requested} blocks cannot be resident; the largest that can has \
         {largest}"
    )]
    #[non_exhaustive]
    GridTooLarge { requested: usize, largest: usize },

    #[error(
        "a kernel gave up waiting for {wait}, after its deadline passed with no progress; reset \
         each owner whose `check` fails, and if the wait is meant to be long, set a longer deadline"
    )]
    #[non_exhaustive]
    Deadline { wait: &'static str },

    #[error("the queue is full: only the first {accepted} of {offered} items went in")]
    #[non_exhaustive]
    QueueFull { accepted: usize, offered: usize },

    /// All other rows went in. After a plain call, `rows` lists the refused
    /// ones. After an `_async` one it is empty, and the caller's flags mark them.
    #[error("the table is full: {refused} rows were refused; reserve more, or compact it")]
    #[non_exhaustive]
    TableFull { refused: usize, rows: Vec<usize> },

    #[error("an earlier launch failed while it used one of these arguments; clear or reset it")]
    Poisoned,

    #[error("{limit} completions of one stream are alive; wait for some, or drop them")]
    #[non_exhaustive]
    TooManyPending { limit: usize },

    #[error("the kernel `{kernel}` cannot be loaded: {reason}")]
    #[non_exhaustive]
    Ptx { kernel: &'static str, reason: String },

    #[error(
        "a kernel panicked or made an illegal access ({name}); this process cannot use the GPU \
         again; the simulator finds the source line"
    )]
    #[non_exhaustive]
    KernelFailed { name: String },

    #[error("the simulator stopped the kernel `{kernel}`: {fault}")]
    #[non_exhaustive]
    Simulator { kernel: &'static str, fault: Box<Fault> },

    #[error("the test fails with seed {seed}: {cause}")]
    #[non_exhaustive]
    Seed { seed: u64, cause: Box<dyn std::error::Error + Send + Sync> },

    #[error("the NVIDIA driver failed in {call} with {name} (code {code})")]
    #[non_exhaustive]
    Driver { call: &'static str, code: u32, name: String },
}

impl Error {
    pub(crate) fn no_memory(bytes: usize) -> Self {
        let what = format!("{bytes} bytes");
        Self::OutOfMemory { what }
    }
}

pub(crate) fn check_len(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if found != expected {
        return Err(Error::LengthMismatch { what, expected, found });
    }
    Ok(())
}
