//! A queue of work on a device.

use std::ffi::c_void;
use std::fs::File;
use std::io::Write;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::Duration;
use std::{env, fmt, mem};

use bytemuck::Zeroable;
use interwarp_gpu::__private::{Access, FromParts, Region, Stored};
use interwarp_gpu::grid::ReducerView;
use interwarp_gpu::{AtomicView, Item, Kernel, KernelArg, KernelArgs, Output};

use crate::runtime::backend::{Backend, Entry, Failure, Job, Launch, Properties, StreamId};
use crate::runtime::lock::lock;
use crate::runtime::memory::{Allocation, DeviceMemory};
use crate::runtime::removable::removable;
use crate::runtime::{Grid, LaunchOptions, Result};

/// How many completions with a result can be alive on one stream.
pub(crate) const REPORTS: usize = 1024;
pub(crate) const REPORT_BYTES: usize = size_of::<[usize; 4]>();

/// The reports of a stream that no completion holds.
pub(crate) struct FreeReports {
    pub zeroed: Vec<usize>,
    pub used: Vec<usize>,
}

impl FreeReports {
    /// Frees all the reports of a workspace that is zero.
    fn new() -> Self {
        Self { zeroed: (0..REPORTS).collect(), used: Vec::new() }
    }
}

/// A queue of work that runs in order, beside that of other streams. Clones are
/// the same stream.
///
/// Work that uses a buffer or a container follows any conflicting work on other
/// streams by itself. Launches that only read it, or only use it atomically,
/// can overlap. On the simulator, work runs as it is queued, unless the
/// simulation is [deferred](crate::Simulation::deferred).
///
/// ```
/// use interwarp::{Buffer, Device, Stream};
///
/// let device = Device::simulated();
/// let stream = Stream::new(&device)?;
/// let numbers = Buffer::from_slice(&device, &[1u32, 2, 3])?;
/// let mut total = Buffer::zeroed(&device, 1)?;
/// stream.sum_async(numbers.view(), total.output())?.wait()?;
/// assert_eq!(total.to_vec()?, [6]);
/// # Ok::<(), interwarp::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream {
    shared: Arc<StreamState>,
    baseline: bool,
}

struct StreamState {
    /// First, so that the stream is drained before the workspace is freed.
    raw: RawStream,
    /// What lets bulk calls run without allocating: the reports, then a tally
    /// for each block, then a reducer. Only this stream's work touches it.
    workspace: Allocation,
    free_reports: Mutex<FreeReports>,
    /// Held while a call that takes several launches is being queued.
    tallies: Mutex<()>,
}

struct RawStream {
    id: StreamId,
    memory: Arc<DeviceMemory>,
    /// Whether to destroy it, rather than leave that to another library.
    owned: bool,
}

impl Drop for RawStream {
    fn drop(&mut self) {
        let DeviceMemory { backend, tails, .. } = &*self.memory;
        // It fails only in a spoilt context, where nothing runs any more.
        let _ = tails.drain(self.id, || removable!(backend.synchronize(self.id)));
        tails.release(self.id);
        if self.owned {
            // SAFETY: this was the last handle.
            unsafe { backend.destroy_stream(self.id) };
        }
    }
}

impl Stream {
    /// The `CUstream`. On the simulator it is null, or if work is deferred, a number that
    /// only [`Self::from_raw`] understands.
    pub fn as_raw(&self) -> *mut c_void {
        self.memory().tails.release(self.id());
        self.id().0 as _
    }

    pub(crate) fn create(memory: Arc<DeviceMemory>, baseline: bool) -> Result<Self> {
        let id = memory.backend.create_stream()?;
        memory.tails.adopt(id);
        Self::equip(memory, id, true, baseline)
    }

    /// Gives the stream `id` a workspace. An `owned` stream is destroyed with its last handle.
    pub(crate) fn equip(
        memory: Arc<DeviceMemory>,
        id: StreamId,
        owned: bool,
        baseline: bool,
    ) -> Result<Self> {
        let backend = &memory.backend;
        let blocks = backend.properties().max_resident_blocks;
        let bytes = REPORTS * REPORT_BYTES + 8 * blocks + 4 * ReducerView::words(blocks);
        let baseline = baseline || !backend.properties().sm90;
        let shared = Arc::new(StreamState {
            raw: RawStream { id, memory: memory.clone(), owned },
            workspace: Allocation::new(&memory, bytes)?,
            free_reports: Mutex::new(FreeReports::new()),
            tallies: Mutex::default(),
        });
        let stream = Self { shared, baseline };
        // SAFETY: the workspace is this long, and holds only integers.
        unsafe { stream.zero(stream.shared.workspace.address, bytes)? };
        Ok(stream)
    }

    pub(crate) fn is_baseline(&self) -> bool {
        self.baseline
    }

    pub(crate) fn into_baseline(self) -> Self {
        Self { baseline: true, ..self }
    }

    /// Queues one of the library's kernels that takes no barrier.
    pub(crate) fn queue<A: KernelArgs, K: Kernel<A>>(
        &self,
        options: LaunchOptions,
        _kernel: K,
        args: A,
    ) -> Result<()> {
        self.enqueue::<A, K>(options, args).map(drop)
    }

    /// Fails if a launch would refuse `argument`, for being poisoned or of another device.
    pub(crate) fn check(&self, argument: impl KernelArg) -> Result<()> {
        let mut regions = Vec::new();
        argument.regions(&mut |region| regions.push(region));
        self.memory().check(&regions)
    }

    /// Queues a kernel. On the simulator, also returns the place where it will leave its error.
    pub(crate) fn enqueue<A: KernelArgs, K: Kernel<A>>(
        &self,
        options: LaunchOptions,
        args: A,
    ) -> Result<(Grid, Option<Arc<Failure>>)> {
        let entry = self.entry_with::<A, K>(options);
        let grid = options.resolve(self.backend(), entry)?;
        log_launch(entry);
        let (mut regions, mut parameters) = (Vec::with_capacity(16), Vec::with_capacity(16));
        args.regions(&mut |region| regions.push(region));
        args.parameters(&mut |parameter| parameters.push(parameter));
        let is_simulated = self.properties().simulated;
        // SAFETY: an unsafe kernel's caller vouched for this launch.
        let body = move || unsafe { K::run(args) };
        let job = is_simulated.then(|| self.job(Box::new(body), &regions));
        let failure = job.as_ref().map(|job| job.failure.clone());
        let launch = Launch {
            entry,
            blocks: grid.shape(),
            threads: grid.block_shape(),
            shared_bytes: grid.shared_bytes,
            is_cooperative: grid.cooperative,
            parameters: &parameters,
            job,
        };
        // SAFETY: `Kernel<A>` promises that the entry takes these arguments, and
        // `using` that their memory is this device's and outlives the launch.
        let queue = || unsafe { self.backend().launch(self.id(), launch) };
        self.memory().using(self.id(), self.baseline, &regions, queue)?;
        Ok((grid, failure))
    }

    /// Prepares a launch for the simulator. `body` holds nothing but a kernel's arguments.
    fn job(&self, body: Box<dyn Fn() + '_>, regions: &[Region]) -> Job {
        let words = ReducerView::words(self.properties().max_resident_blocks);
        Job {
            // SAFETY: arguments are plain bytes and device addresses, as a GPU would get them,
            // so they belong to no thread, and the records keep their memory until they have run.
            body: unsafe { mem::transmute::<Box<dyn Fn() + '_>, Box<dyn Fn() + Send>>(body) },
            memory: regions.iter().map(|it| it.address..it.address + it.bytes).collect(),
            containers: self.memory().containers(regions),
            reducer: self.reducer_address()..self.reducer_address() + 4 * words,
            failure: Arc::default(),
        }
    }

    /// Waits for all work queued so far.
    pub fn synchronize(&self) -> Result<()> {
        let (id, backend) = (self.id(), self.backend());
        self.memory().tails.drain(id, || removable!(backend.synchronize(id)))?;
        backend.take_unclaimed_failure()
    }

    /// Copies to the host after all work queued so far, and waits.
    ///
    /// # Safety
    ///
    /// Both ranges are this long, and no other stream writes the first meanwhile.
    pub(crate) unsafe fn download(&self, from: usize, to: *mut u8, bytes: usize) -> Result<()> {
        // The driver may let no other thread record an event here until the copy is over.
        self.memory().tails.seal(self.id());
        // SAFETY: the caller vouches for the ranges.
        unsafe { self.backend().download(self.id(), from, to, bytes)? };
        self.backend().take_unclaimed_failure()
    }

    /// Copies from the host after all work queued so far, and waits.
    ///
    /// # Safety
    ///
    /// Both ranges are this long, and no other stream uses the second meanwhile.
    pub(crate) unsafe fn upload(&self, from: *const u8, to: usize, bytes: usize) -> Result<()> {
        self.memory().tails.seal(self.id());
        // SAFETY: the caller vouches for the ranges.
        unsafe { self.backend().upload(self.id(), from, to, bytes)? };
        self.backend().take_unclaimed_failure()
    }

    /// Runs a bulk call of several launches, with no event between them.
    pub(crate) fn as_one<T>(&self, call: impl FnOnce() -> T) -> T {
        self.memory().tails.join(self.id(), call)
    }

    /// Runs `work`, waits for the stream, and returns how long the device spent
    /// on what `work` queued there. A GPU measures that with CUDA events.
    pub fn time<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
        let (mut work, mut result) = (Some(work), None);
        let elapsed = self.backend().time(self.id(), &mut || {
            result = work.take().map(|work| work()).transpose()?;
            Ok(())
        })?;
        // Notes that the work is over, so that the next call need not, and reports its faults.
        removable!(self.synchronize())?;
        Ok((result.expect("a backend runs the work that it times"), elapsed))
    }

    pub(crate) fn id(&self) -> StreamId {
        self.shared.raw.id
    }

    pub(crate) fn memory(&self) -> &Arc<DeviceMemory> {
        &self.shared.workspace.memory
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.memory().backend
    }

    pub(crate) fn properties(&self) -> &Properties {
        self.backend().properties()
    }

    pub(crate) fn entry<A, K: Kernel<A>>(&self) -> Entry {
        Entry {
            module: K::module(),
            name: K::entry(),
            bounds: K::bounds(),
            baseline: self.baseline,
            is_lean: false,
        }
    }

    /// The kernel's entry for this stream's target, to be compiled as `options` ask.
    pub(crate) fn entry_with<A, K: Kernel<A>>(&self, options: LaunchOptions) -> Entry {
        Entry { is_lean: options.is_lean, ..self.entry::<A, K>() }
    }

    /// Queues the zeroing of an allocated range, for whose contents zero is
    /// valid, and which no other stream uses until this one is done with it.
    /// No record learns of it, so the caller must keep the range allocated until then.
    pub(crate) unsafe fn zero(&self, address: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the range.
        unsafe { self.backend().zero(self.id(), address, bytes) }
    }

    /// Queues the zeroing of `elements` as a launch would be queued: after the work that uses
    /// them, and before any later use of them, or their freeing.
    pub(crate) fn queue_zeroing<T: Item + Zeroable>(&self, elements: Output<'_, T>) -> Result<()> {
        let (address, bytes) = (elements.as_ptr().addr(), elements.len() * size_of::<T>());
        let region = Region { address, bytes, access: Access::Exclusive };
        // SAFETY: zero is a valid `T`, and `using` keeps the memory and orders its other uses.
        let zero = || unsafe { self.zero(address, bytes) };
        self.memory().using(self.id(), self.baseline, &[region], zero)
    }

    pub(crate) fn free_reports(&self) -> MutexGuard<'_, FreeReports> {
        lock(&self.shared.free_reports)
    }

    pub(crate) fn report_address(&self, index: usize) -> usize {
        self.shared.workspace.address + index * REPORT_BYTES
    }

    /// A word for each block, for launches queued while the guard is held.
    pub(crate) fn tallies(&self) -> (MutexGuard<'_, ()>, AtomicView<'_, u64>) {
        let blocks = self.properties().max_resident_blocks;
        // SAFETY: this part of the workspace is used through this view alone.
        let view = unsafe { AtomicView::from_raw_parts(self.report_address(REPORTS) as _, blocks) };
        (lock(&self.shared.tallies), view)
    }

    fn reducer_address(&self) -> usize {
        self.report_address(REPORTS) + 8 * self.properties().max_resident_blocks
    }

    /// A reducer for one launch on this stream, which no other can overlap.
    pub(crate) fn reducer(&self) -> ReducerView<'_> {
        let blocks = self.properties().max_resident_blocks;
        let start = self.reducer_address();
        // SAFETY: this part of the workspace is used through this view alone.
        unsafe {
            ReducerView::from_parts(AtomicView::from_raw_parts(
                start as _,
                ReducerView::words(blocks),
            ))
        }
    }
}

/// For the project's checks of coverage: adds the kernel's crate and name to the file
/// `INTERWARP_LAUNCH_LOG`. A line that is not written counts there as a kernel not launched.
fn log_launch(entry: Entry) {
    static LOG: LazyLock<Option<File>> = LazyLock::new(|| {
        File::options().append(true).create(true).open(env::var_os("INTERWARP_LAUNCH_LOG")?).ok()
    });
    if let Some(mut log) = LOG.as_ref() {
        let _ = log.write_all(format!("{} {}\n", entry.module.name, entry.name).as_bytes());
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stream").field(&(self.id().0 as *const c_void)).finish()
    }
}
