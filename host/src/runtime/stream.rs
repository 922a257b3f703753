//! A queue of work on a device.

use std::ffi::c_void;
use std::fs::File;
use std::io::Write;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::Duration;
use std::{env, fmt, mem};

use interwarp_gpu::__private::Region;
use interwarp_gpu::grid::ReducerView;
use interwarp_gpu::{AtomicView, Kernel, KernelArg, KernelArgs};

use crate::runtime::backend::{
    Backend, Entry, Failure, Job, Launch, Properties, StreamId, Transfer,
};
use crate::runtime::echo::Echo;
use crate::runtime::left::Left;
use crate::runtime::memory::{DeviceMemory, Leftovers};
use crate::runtime::removable::removable;
use crate::runtime::work::{Origin, Work};
use crate::runtime::workspace::Workspace;
use crate::runtime::{Grid, LaunchOptions, Result, Tuning};

/// A CUDA stream: a queue of work that runs in order, and can overlap with the work of other
/// streams. Clones refer to the same stream.
///
/// Work that uses a buffer or a container automatically waits for conflicting work on other
/// streams. Launches that only read it can overlap. So can launches that only use it atomically,
/// unless one runs the sm_75 code and the other the sm_90 code.
///
/// On the simulator, work runs as soon as it is queued, unless the simulation is
/// [deferred](crate::Simulation::deferred) or the stream has a kernel that talks to the host.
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
    tuning: Arc<Tuning>,
}

struct StreamState {
    /// First, so that the stream is drained before the workspace is freed.
    raw: RawStream,
    workspace: Workspace,
    echo: Echo,
    leftovers: Arc<Leftovers>,
    left: Arc<Left>,
    role: Role,
    /// Held while a call that takes scratch memory is being queued.
    scratch_turn: Mutex<()>,
}

/// Whose a stream is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// A device's own, on which its plain calls run. No user sees a completion of it.
    Device,
    /// A user's.
    User,
    /// Another library's, which destroys it.
    Foreign,
}

/// A launch that has been queued.
pub(crate) struct Queued {
    pub grid: Grid,
    pub work: Arc<Work>,
    /// On the simulator, where it will leave its error.
    pub failure: Option<Arc<Failure>>,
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
        if self.properties().has_raw_streams { self.id().0 as _ } else { std::ptr::null_mut() }
    }

    pub(crate) fn create(memory: Arc<DeviceMemory>, role: Role) -> Result<Self> {
        let id = memory.budget.making_room(|| memory.backend.create_stream())?;
        memory.tails.adopt(id);
        Self::equip(memory, id, role)
    }

    /// Gives the stream `id` a workspace.
    pub(crate) fn equip(memory: Arc<DeviceMemory>, id: StreamId, role: Role) -> Result<Self> {
        let properties = memory.backend.properties();
        let (baseline, tuning) = (!properties.sm90, Arc::new(Tuning::for_device(properties)));
        let raw = RawStream { id, memory, owned: role != Role::Foreign };
        let workspace = Workspace::new(&raw.memory, id)?;
        let (echo, scratch_turn) = (Echo::new(&raw.memory), Mutex::default());
        let (leftovers, left) = (Leftovers::of(&raw.memory.leftovers), Left::new(&raw.memory));
        let shared =
            Arc::new(StreamState { raw, workspace, echo, leftovers, left, role, scratch_turn });
        Ok(Self { shared, baseline, tuning })
    }

    /// Takes the target and the tuning of `other`.
    pub(super) fn like(self, other: &Self) -> Self {
        Self { shared: self.shared, ..other.clone() }
    }

    /// A handle on this stream with a changed tuning.
    pub(super) fn retuned(&self, change: impl FnOnce(&mut Tuning)) -> Self {
        let mut stream = self.clone();
        change(Arc::make_mut(&mut stream.tuning));
        stream
    }

    pub(crate) fn tuning(&self) -> &Tuning {
        &self.tuning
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
        self.enqueue::<A, K>(options, args, self.library_origin()).map(drop)
    }

    /// What the library's own work on this stream counts as.
    pub(crate) fn library_origin(&self) -> Origin {
        if self.is_for_plain_calls() { Origin::PlainCall } else { Origin::Other }
    }

    pub(crate) fn is_for_plain_calls(&self) -> bool {
        self.shared.role == Role::Device
    }

    /// Runs `queue` once the stream follows the conflicting uses of `regions`.
    pub(crate) fn using(
        &self,
        regions: &[Region],
        origin: Origin,
        queue: impl FnOnce() -> Result<()>,
    ) -> Result<Arc<Work>> {
        self.memory().using(self.id(), self.baseline, regions, origin, queue)
    }

    /// Fails if a launch would refuse `argument`, for being poisoned or of another device.
    pub(crate) fn check(&self, argument: impl KernelArg) -> Result<()> {
        let mut regions = Vec::new();
        argument.regions(&mut |region| regions.push(region));
        self.memory().check(&regions)
    }

    /// Queues any kernel.
    pub(crate) fn enqueue<A: KernelArgs, K: Kernel<A>>(
        &self,
        options: LaunchOptions,
        args: A,
        origin: Origin,
    ) -> Result<Queued> {
        let entry = self.entry_with::<A, K>(options);
        // Loading a kernel takes device memory.
        let grid = self.memory().budget.making_room(|| options.resolve(self.backend(), entry))?;
        log_launch(entry);
        let (mut regions, mut parameters) = (Vec::with_capacity(16), Vec::with_capacity(16));
        args.regions(&mut |region| regions.push(region));
        args.parameters(&mut |parameter| parameters.push(parameter));
        let is_simulated = self.properties().simulated;
        // SAFETY: an unsafe kernel's caller vouched for this launch.
        let body = move || unsafe { K::run(args) };
        // The driver may have to allocate local memory for the launch's threads.
        self.memory().budget.making_room(|| {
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
            Ok(Queued { grid, work: self.using(&regions, origin, queue)?, failure })
        })
    }

    /// Prepares a launch for the simulator. `body` holds nothing but a kernel's arguments.
    fn job(&self, body: Box<dyn Fn() + '_>, regions: &[Region]) -> Job {
        Job {
            // SAFETY: arguments are plain bytes and device addresses, as a GPU would get them,
            // so they belong to no thread, and the records keep their memory until they have run.
            body: unsafe { mem::transmute::<Box<dyn Fn() + '_>, Box<dyn Fn() + Send>>(body) },
            memory: regions.iter().map(|it| it.address..it.address + it.bytes).collect(),
            containers: self.memory().containers(regions),
            reducer: self.workspace().reducer_addresses(),
            failure: Arc::default(),
        }
    }

    /// Waits for all work queued so far.
    pub fn synchronize(&self) -> Result<()> {
        self.drain(|| removable!(self.backend().synchronize(self.id())))
    }

    /// Runs `wait`, which waits for all work queued so far, and then reports any fault of it.
    pub(crate) fn drain(&self, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        self.memory().tails.drain(self.id(), wait)?;
        self.left().free_idle();
        self.backend().take_unclaimed_failure()
    }

    /// Copies to the host after all work queued so far, and waits.
    ///
    /// # Safety
    ///
    /// All ranges are valid, and no other stream writes those on the device meanwhile.
    pub(crate) unsafe fn download(&self, parts: &[Transfer]) -> Result<()> {
        // SAFETY: the caller vouches for the ranges.
        self.drain(|| unsafe { self.backend().download(Some(self.id()), parts) })
    }

    /// Runs a bulk call of several launches, with no event between them.
    pub(crate) fn as_one<T>(&self, call: impl FnOnce() -> T) -> T {
        if self.is_for_plain_calls() { call() } else { self.memory().tails.join(self.id(), call) }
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
        self.workspace().memory()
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

    pub(crate) fn echo(&self) -> &Echo {
        &self.shared.echo
    }

    pub(crate) fn leftovers(&self) -> &Leftovers {
        &self.shared.leftovers
    }

    pub(super) fn left(&self) -> &Left {
        &self.shared.left
    }

    pub(super) fn workspace(&self) -> &Workspace {
        &self.shared.workspace
    }

    /// The lock that a call holds while it queues work in scratch memory.
    pub(super) fn scratch_turn(&self) -> &Mutex<()> {
        &self.shared.scratch_turn
    }

    /// A word for each resident block of 256 threads, for launches queued while the guard is held.
    pub(crate) fn tallies(&self) -> (MutexGuard<'_, ()>, AtomicView<'_, u64>) {
        self.workspace().tallies()
    }

    /// A reducer of values of up to 8 bytes, for one resident grid of blocks of 256 threads.
    pub(crate) fn reducer(&self) -> ReducerView<'_> {
        self.workspace().reducer()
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
