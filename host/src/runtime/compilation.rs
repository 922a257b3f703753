//! Has the driver compile kernels before their first launch, on threads of their own.

use std::collections::HashSet;
use std::thread::{self, JoinHandle};
use std::{fmt, panic};

use interwarp_gpu::Kernel;

use crate::runtime::backend::Entry;
use crate::runtime::lock::lock;
use crate::runtime::memory::CallKind;
use crate::runtime::{Device, Result};

/// Kernels that the driver is compiling in the background.
///
/// The driver compiles each kernel at its first launch, which takes up to half a second unless
/// it finds the result in its cache on disk. A service can start that early. Calls need not
/// wait for the compilation: one that needs a kernel waits for that kernel alone.
///
/// Dropping it waits too, so that no thread is still in the driver when the program ends.
///
/// ```
/// use interwarp::{Aggregator, Device, HashMap, Measures};
///
/// let device = Device::simulated();
/// let maps = HashMap::<u64, f32>::precompile(&device);
/// let sums = Aggregator::<u32, f64>::precompile(&device, Measures::SUM);
/// // Read the configuration, open the sockets, and so on.
/// maps.wait()?;
/// sums.wait()?;
/// # Ok::<(), interwarp::Error>(())
/// ```
#[must_use = "dropping it waits for the compilation"]
pub struct Compilation {
    threads: Vec<JoinHandle<Result<()>>>,
}

impl Compilation {
    /// Starts a thread for each of `entries`. If one cannot start, the first launch does its work.
    pub(crate) fn start(device: &Device, entries: impl IntoIterator<Item = Entry>) -> Self {
        let start = |entry: Entry| {
            let memory = device.stream.memory().clone();
            let threads = entry.bounds.map_or(32, |bounds| bounds.max_block_threads.min(32));
            let load = move || {
                // Loading a kernel takes device memory.
                memory.budget.making_room(|| memory.backend.resident_blocks(entry, threads, 0))
            };
            thread::Builder::new().spawn(move || load().map(drop)).ok()
        };
        let mut names = HashSet::new();
        let distinct = entries.into_iter().filter(|entry| names.insert(entry.name));
        Self { threads: distinct.filter_map(start).collect() }
    }

    /// Whether [`Self::wait`] would return at once.
    pub fn is_ready(&self) -> bool {
        self.threads.iter().all(JoinHandle::is_finished)
    }

    /// Waits until all its kernels are compiled. Its error is the one that a launch would give.
    pub fn wait(mut self) -> Result<()> {
        std::iter::from_fn(|| self.threads.pop()).try_for_each(|thread| {
            thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
        })
    }
}

impl Drop for Compilation {
    fn drop(&mut self) {
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl fmt::Debug for Compilation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compilation").field("kernels", &self.threads.len()).finish()
    }
}

impl Device {
    /// Starts to compile one of your own kernels in the background. The library's containers each
    /// have a `precompile` for theirs: see [`Compilation`].
    ///
    /// ```standalone_crate
    /// # use interwarp::gpu::{Output, kernel};
    /// # interwarp::gpu::kernel_module!();
    /// #[kernel]
    /// fn ones(numbers: Output<'_, u32>) {
    ///     numbers.mine().for_each(|number| number.set(1));
    /// }
    ///
    /// # fn main() -> interwarp::Result<()> {
    /// interwarp::Device::simulated().precompile(ones).wait()
    /// # }
    /// ```
    pub fn precompile<A, K: Kernel<A>>(&self, kernel: K) -> Compilation {
        Compilation::start(self, [self.entry_of(kernel)])
    }

    pub(crate) fn entry_of<A, K: Kernel<A>>(&self, _kernel: K) -> Entry {
        self.stream.entry::<A, K>()
    }

    /// Before the first large call of a `kind`, compiles the kernels that it may need side by side.
    /// That takes as long as the slowest, where the call would take the sum of those that it needs.
    pub(crate) fn compile_ahead(
        &self,
        rows: usize,
        kind: CallKind,
        entries: impl FnOnce() -> Vec<Entry>,
    ) {
        let is_first = || lock(&self.stream.memory().compiled).insert(kind);
        let has_cores = || thread::available_parallelism().is_ok_and(|cores| cores.get() >= 4);
        if rows >= self.tuning().compile_ahead_rows && is_first() && has_cores() {
            // The launch that needs a kernel reports why it cannot be compiled.
            drop(Compilation::start(self, entries()));
        }
    }

    /// The library's kernels that lie in one module with `neighbour`, and have one of these `names`.
    /// A name ends in `!` if its launches are lean. None has launch bounds.
    pub(crate) fn entries_beside<A, K: Kernel<A>>(&self, neighbour: K, names: &str) -> Vec<Entry> {
        let neighbour = self.entry_of(neighbour);
        let all = neighbour.module.baseline.split(".visible .entry ").skip(1);
        let wanted = |name: &'static str| {
            let listed = names.split(' ').find(|listed| listed.trim_end_matches('!') == name)?;
            Some(Entry { name, is_lean: listed.ends_with('!'), ..neighbour })
        };
        all.filter_map(|text| wanted(text.split_once('(')?.0)).collect()
    }
}
