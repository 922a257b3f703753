//! A GPU or the simulator.

use std::ffi::c_void;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use interwarp_gpu::{Kernel, KernelArgs};
use interwarp_kernels::queue::queue_push;
use interwarp_sim::Simulation;

use crate::runtime::backend::sim::Simulator;
use crate::runtime::backend::{Properties, StreamId};
use crate::runtime::budget::Usage;
use crate::runtime::memory::DeviceMemory;
use crate::runtime::stream::Role;
use crate::runtime::tuning::{BulkPath, Tuning};
use crate::runtime::{Error, Grid, LaunchOptions, Memory, Result, Scratch, Stream};

/// A GPU, or the simulator. Clones are cheap, and any thread may use one.
///
/// Its own calls wait for their results. To queue work instead, use a [`Stream`].
///
/// ```
/// let device = interwarp::Device::open_or_simulate(|why| eprintln!("{why}"))?;
/// assert_eq!(device.sum(&[1u32, 2, 3])?, 6);
/// # Ok::<(), interwarp::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    /// Where the calls that wait do their work.
    pub(crate) stream: Stream,
    scratch: Arc<Scratch>,
}

impl Device {
    /// Opens a GPU by its number, in its primary context. Opening one twice gives handles that
    /// share their buffers. Neither this call nor any other changes which context is current on the
    /// calling thread.
    ///
    /// A card of compute capability 9.0 or later runs the library's sm_90 code, if its driver
    /// supports CUDA 12.3. Any other runs the sm_75 code.
    ///
    /// # Errors
    ///
    /// [`Error::NoDriver`], [`Error::NoDevice`], [`Error::DriverTooOld`] or
    /// [`Error::GpuTooOld`]; with neither [feature](crate#features), [`Error::CudaDisabled`].
    pub fn open(ordinal: u32) -> Result<Self> {
        let stream = Stream::create(gpu_memory(ordinal, u32::MAX)?, Role::Device)?;
        Ok(Self::on(stream))
    }

    /// Opens GPU 0. If the machine has no GPU or no driver, tells `explain` why,
    /// and returns the simulator. A GPU that is there but fails is an error.
    pub fn open_or_simulate(explain: impl FnOnce(&Error)) -> Result<Self> {
        match Self::open(0) {
            Err(why @ (Error::CudaDisabled | Error::NoDriver | Error::NoDevice { .. })) => {
                explain(&why);
                Ok(Self::simulated())
            }
            result => result,
        }
    }

    /// A device that runs kernels on the CPU, and reports their bugs.
    pub fn simulated() -> Self {
        Self::simulated_with(Simulation::new())
    }

    /// A device that runs kernels on the CPU, with a chosen seed, schedule or checker.
    ///
    /// ```
    /// use interwarp::{Device, Simulation};
    /// let device = Device::simulated_with(Simulation::new().seed(42));
    /// assert!(device.is_simulated());
    /// ```
    pub fn simulated_with(simulation: Simulation) -> Self {
        let stream = Stream::create(DeviceMemory::new(Simulator::new(simulation)), Role::Device);
        let stream = stream.expect("the host has 50 KB of memory for a stream");
        Self::on(stream)
    }

    fn on(stream: Stream) -> Self {
        Self { scratch: Scratch::new(stream.memory()), stream }
    }

    /// A handle on the same device that runs the sm_75 code, even on a newer
    /// card. It shares buffers and containers with this one.
    #[must_use]
    pub fn baseline(&self) -> Self {
        let stream = self.stream.clone().into_baseline();
        Self { stream, ..self.clone() }
    }

    pub(crate) fn properties(&self) -> &Properties {
        self.stream.properties()
    }

    pub(crate) fn tuning(&self) -> &Tuning {
        self.stream.tuning()
    }

    /// The scratch memory of its bulk calls.
    pub fn scratch(&self) -> &Scratch {
        &self.scratch
    }

    /// The device memory that the library holds on this card, and its cap.
    pub fn memory(&self) -> &Memory {
        &self.stream.memory().budget
    }

    /// The card's name.
    pub fn name(&self) -> &str {
        &self.properties().name
    }

    /// Whether this is the simulator.
    pub fn is_simulated(&self) -> bool {
        self.properties().simulated
    }

    /// How often the event `name` has happened on this simulator, or `None` on a
    /// GPU. The library counts its fast and slow paths, to show tests which ran.
    /// Only the names that start with `sim.` stay from release to release.
    pub fn counter(&self, name: &str) -> Option<u64> {
        self.stream.backend().counter(name)
    }

    pub(crate) fn wait_for_other_libraries(&self, stream: Option<usize>) -> Result<()> {
        self.stream.backend().wait_for_other_libraries(stream.map(StreamId))
    }

    /// The `CUcontext`, or null on the simulator.
    pub fn raw_context(&self) -> *mut c_void {
        self.properties().context as _
    }

    /// Runs a kernel with as many blocks as the device can run at once, and waits for it.
    ///
    /// The compiler checks `args` against the kernel's signature.
    ///
    /// # Errors
    ///
    /// Before it runs: [`Error::Ptx`], [`Error::InvalidLaunch`] or [`Error::GridTooLarge`].
    /// Afterwards: [`Error::Deadline`], [`Error::KernelFailed`] or [`Error::Simulator`].
    ///
    /// ```standalone_crate
    /// use interwarp::{Buffer, Device};
    /// use interwarp_gpu::{Output, kernel};
    /// # interwarp_gpu::kernel_module!();
    ///
    /// #[kernel]
    /// fn multiples(step: usize, out: Output<'_, usize>) {
    ///     out.mine().for_each(|element| element.set(step * element.index()));
    /// }
    ///
    /// # fn main() -> interwarp::Result<()> {
    /// let device = Device::simulated();
    /// let mut out = Buffer::zeroed(&device, 3)?;
    /// device.launch(multiples, (5, out.output()))?;
    /// assert_eq!(out.to_vec()?, [0, 5, 10]);
    /// # Ok(())
    /// # }
    /// ```
    pub fn launch<A: KernelArgs>(&self, kernel: impl Kernel<A>, args: A) -> Result<Grid> {
        self.launch_with(LaunchOptions::new(), kernel, args)
    }

    /// Runs a kernel with a chosen block or grid, and waits for it.
    pub fn launch_with<A: KernelArgs>(
        &self,
        options: LaunchOptions,
        kernel: impl Kernel<A>,
        args: A,
    ) -> Result<Grid> {
        self.stream.launch_with(options, kernel, args)?.wait()
    }

    /// The grid that [`Self::launch_with`] would use. It also loads the kernel,
    /// which the first launch would otherwise wait for. For a launch that takes a
    /// group barrier, give its size to [`LaunchOptions::groups_of`].
    pub fn grid_for<A, K: Kernel<A>>(&self, options: LaunchOptions, _kernel: K) -> Result<Grid> {
        options.resolve(self.stream.backend(), self.stream.entry_with::<A, K>(options))
    }
}

impl Stream {
    /// Creates a stream. Dropping its last handle waits for its work.
    pub fn new(device: &Device) -> Result<Self> {
        Ok(Self::create(device.stream.memory().clone(), Role::User)?.like(&device.stream))
    }

    /// Queues work on a `CUstream` that another library owns, such as cust or cudarc.
    ///
    /// # Safety
    ///
    /// `raw` belongs to the device's primary context, and is not
    /// `CU_STREAM_PER_THREAD`, which is another stream in each thread. It stays
    /// alive until this stream, its clones and its completions have been dropped.
    pub unsafe fn from_raw(device: &Device, raw: *mut c_void) -> Result<Self> {
        let memory = device.stream.memory().clone();
        Ok(Self::equip(memory, StreamId(raw as usize), Role::Foreign)?.like(&device.stream))
    }
}

/// Names the device, the target, and the compiler that made the library's kernels.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entry = self.stream.entry::<_, queue_push>();
        let target = if entry.baseline { "sm_75" } else { "sm_90" };
        let compiler = self.stream.backend().compiler(entry);
        write!(f, "{} ({target} code from {compiler})", self.name())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.name()).finish()
    }
}

#[cfg(cuda_backend)]
fn gpu_memory(ordinal: u32, most_shared_bytes: u32) -> Result<Arc<DeviceMemory>> {
    use std::collections::BTreeMap;
    use std::sync::{Mutex, Weak};

    static OPEN: Mutex<BTreeMap<[u32; 2], Weak<DeviceMemory>>> = Mutex::new(BTreeMap::new());
    let mut open = crate::runtime::lock::lock(&OPEN);
    if let Some(memory) = open.get(&[ordinal, most_shared_bytes]).and_then(Weak::upgrade) {
        return Ok(memory);
    }
    let memory =
        DeviceMemory::new(crate::runtime::backend::cuda::Gpu::open(ordinal, most_shared_bytes)?);
    open.insert([ordinal, most_shared_bytes], Arc::downgrade(&memory));
    Ok(memory)
}

#[cfg(not(cuda_backend))]
fn gpu_memory(_: u32, _: u32) -> Result<Arc<DeviceMemory>> {
    Err(Error::CudaDisabled)
}

/// Opens a GPU as if a block had at most `most_shared_bytes` of shared memory, as on a smaller card.
pub fn open_smaller(ordinal: u32, most_shared_bytes: u32) -> Result<Device> {
    Ok(Device::on(Stream::create(gpu_memory(ordinal, most_shared_bytes)?, Role::Device)?))
}

/// The device memory that the library holds, and the most that it has held since the last call.
pub fn take_usage(device: &Device) -> Usage {
    device.stream.memory().budget.take_usage()
}

/// The PTX that this device would load for a kernel, so that another library can launch it.
#[cfg(cuda_backend)]
pub fn ptx_of<A, K: Kernel<A>>(device: &Device, _kernel: K) -> Result<String> {
    crate::runtime::backend::cuda::ptx_of(device.stream.entry::<A, K>())
}

/// The numbers from which the device's bulk calls are planned.
pub fn tuning(device: &Device) -> &Tuning {
    device.tuning()
}

/// Enlarges the scratch memory as a call that waits does, to one of the `useful` sizes.
pub fn provide_scratch(device: &Device, useful: RangeInclusive<usize>) -> Result<()> {
    device.scratch.provide(useful)
}

/// Lets tests choose the path of bulk calls.
pub trait Forcing {
    /// A handle with scratch memory of its own, whose tables take `path` at any
    /// size, provided that the scratch memory holds a row.
    #[must_use]
    fn forcing(&self, path: impl Into<Option<BulkPath>>) -> Self;

    /// A handle whose estimates of distinct keys are a sixteenth of the truth.
    #[must_use]
    fn underestimating(&self) -> Self;

    /// A handle whose scans and sorts never wait for a tile, but work it out themselves.
    #[must_use]
    fn impatient(&self) -> Self;

    /// A handle whose indices start with a hash function of two bits, and widen it as they must.
    #[must_use]
    fn colliding(&self) -> Self;

    /// A handle whose calls on keys of any type change their ways at the simulator's sizes.
    #[must_use]
    fn with_small_thresholds(&self) -> Self;
}

impl Forcing for Device {
    fn forcing(&self, path: impl Into<Option<BulkPath>>) -> Self {
        Self::on(self.stream.retuned(|tuning| tuning.forced_path = path.into()))
    }

    fn underestimating(&self) -> Self {
        Self { stream: self.stream.retuned(|tuning| tuning.underestimates = true), ..self.clone() }
    }

    fn with_small_thresholds(&self) -> Self {
        Self { stream: self.stream.retuned(Tuning::lower_thresholds_for_keys), ..self.clone() }
    }

    fn colliding(&self) -> Self {
        Self { stream: self.stream.retuned(|tuning| tuning.fingerprint_bits = 2), ..self.clone() }
    }

    fn impatient(&self) -> Self {
        Self { stream: self.stream.retuned(|tuning| tuning.tile_patience = 0), ..self.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::Report;

    /// Each host thread in a plain call holds a few.
    #[test]
    fn plain_calls_never_run_out_of_reports() -> Result<()> {
        let device = Device::simulated_with(Simulation::new().deferred());
        for _ in 0..2 {
            let reports =
                (0..2500).map(|_| Report::new(&device.stream)).collect::<Result<Vec<_>>>()?;
            assert!(
                reports
                    .into_iter()
                    .all(|report| matches!(report.read::<[u64; 4]>(), Ok([0, 0, 0, 0])))
            );
        }
        Ok(())
    }
}
