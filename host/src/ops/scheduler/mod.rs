//! The owner of a scheduler: seeds it, launches it, and grows it when it pauses.

mod deques;
mod pool;
mod report;

use std::mem;
use std::time::Duration;

use interwarp_gpu::__private::{Chunks, FromParts, Summary, TaskPool};
use interwarp_gpu::scheduler::SchedulerView;
use interwarp_gpu::{Item, Kernel, KernelArg, View};
use interwarp_kernels::scheduler::{scheduler_inherit, scheduler_seed};

pub use self::deques::Deques;
use self::pool::PoolMemory;
pub use self::report::RunReport;
use crate::column::Input;
use crate::ops::sync::Watchdog;
use crate::runtime::{Buffer, Device, Error, LaunchOptions, Result};

/// Runs tasks that spawn tasks, until every one has run exactly once.
///
/// The kernel takes a [`SchedulerView`] and one argument of yours, and calls
/// [`SchedulerView::run`].
///
/// ```standalone_crate
/// use interwarp::gpu::scheduler::{SchedulerView, Workers};
/// use interwarp::{Device, Scheduler};
/// # interwarp_gpu::kernel_module!();
///
/// #[interwarp_gpu::kernel]
/// fn count_down(scheduler: SchedulerView<'_, u32>, step: u32) {
///     let _ = scheduler.run(Workers::threads(), (), |number, _, context| {
///         let next = number.checked_sub(step)?;
///         let Ok(mut room) = context.reserve(1) else { return Some(number) };
///         room.spawn(next);
///         None
///     });
/// }
///
/// # fn main() -> interwarp::Result<()> {
/// let mut scheduler = Scheduler::new(&Device::simulated())?;
/// scheduler.seed(&[10, 20])?;
/// assert_eq!(scheduler.run(count_down, 5)?.tasks(), 3 + 5);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Scheduler<T> {
    pool: PoolMemory,
    /// Where tasks wait for their priority's turn. It is absent until a run has asked for it.
    deferred: PoolMemory,
    saved: Buffer<T>,
    watchdog: Watchdog,
    state: RunState,
    /// The counts of a run that has yet to end.
    report: RunReport,
}

#[derive(Clone, Copy, Debug)]
enum RunState {
    /// The pool is at rest, with this many chunks.
    Ready(u32),
    /// A run has ended, and the pool must be zeroed.
    Spent,
    /// The tasks lie in the pool and the save area, and need a larger pool.
    Paused(Summary),
    /// No larger pool could be had. The next run may want less, and starts with one that just fits.
    Cramped(Summary),
    /// A launch was cut short, and tasks may be lost.
    Poisoned,
}

impl<T: Item> Scheduler<T> {
    /// Makes a scheduler that starts with room for 2^20 waiting tasks, or 2^12 on the simulator.
    pub fn new(device: &Device) -> Result<Self> {
        Self::with_capacity(device, device.tuning().first_tasks)
    }

    /// Makes a scheduler that starts with room for at least `capacity` waiting tasks. It grows as
    /// needed, up to 2^33 tasks, so any capacity gives the same result.
    pub fn with_capacity(device: &Device, capacity: usize) -> Result<Self> {
        let pool = PoolMemory::new::<T>(device, capacity.div_ceil(TaskPool::TASKS_PER_SLOT))?;
        let (saved, watchdog) = (Buffer::from_slice(device, &[])?, Watchdog::new(device)?);
        Ok(Self {
            pool,
            deferred: PoolMemory::absent(device)?,
            saved,
            watchdog,
            state: RunState::Ready(0),
            report: RunReport::default(),
        })
    }

    /// The tasks that it has room for now, counted in whole chunks of 32.
    pub fn capacity(&self) -> usize {
        self.pool.slots as usize * TaskPool::TASKS_PER_SLOT
    }

    /// Sets how long idle warps may wait while no handler returns, in later runs. `None` is for
    /// ever, and [`Watchdog`] gives the default. Past the deadline the run fails once its handlers
    /// have returned, and the scheduler is poisoned until [`Self::clear`].
    pub fn set_deadline(&mut self, deadline: Option<Duration>) {
        self.watchdog.set_deadline(deadline);
    }

    /// Fails with [`Error::Deadline`] if idle warps have given up waiting.
    pub fn check(&self) -> Result<()> {
        self.watchdog.check()
    }

    /// Drops all tasks, and ends any poisoning.
    pub fn clear(&mut self) -> Result<()> {
        self.watchdog.reset()?;
        self.pool.words.zero()?;
        self.deferred.words.zero()?;
        (self.state, self.report) = (RunState::Ready(0), RunReport::default());
        Ok(())
    }

    /// Adds tasks for the next run.
    pub fn seed(&mut self, tasks: impl Input<T>) -> Result<()> {
        let device = self.pool.words.device().clone();
        tasks.locate().on(&device, |tasks| {
            let more = tasks.len().div_ceil(TaskPool::TASKS_PER_SLOT);
            let chunks = self.make_ready(more)?;
            append(&device, self.pool.view::<T>(&self.watchdog), chunks, tasks)?;
            self.state = RunState::Ready(chunks + more as u32);
            Ok(())
        })
    }

    /// Runs all tasks on as many blocks as can be resident, and waits for them.
    ///
    /// # Errors
    ///
    /// Those of [`Device::launch`]. If it cannot grow, it gives [`Error::OutOfMemory`], and
    /// keeps its counts and the tasks that are left, for another call.
    pub fn run<A: KernelArg>(
        &mut self,
        kernel: impl for<'a> Kernel<(SchedulerView<'a, T>, A)> + Copy,
        argument: A,
    ) -> Result<RunReport> {
        self.run_with(LaunchOptions::new(), kernel, argument)
    }

    /// Runs all tasks on a chosen block or grid, which need not be resident. It fails as
    /// [`Self::run`] does.
    pub fn run_with<A: KernelArg>(
        &mut self,
        options: LaunchOptions,
        kernel: impl for<'a> Kernel<(SchedulerView<'a, T>, A)> + Copy,
        argument: A,
    ) -> Result<RunReport> {
        let device = self.pool.words.device().clone();
        let grid = device.grid_for::<(SchedulerView<'_, T>, A), _>(options, kernel)?;
        // Blocks that start late find no work, but on the simulator they test that.
        let blocks = device.properties().max_resident_blocks.clamp(64, TaskPool::MAX_BLOCKS);
        let blocks = blocks.min(grid.blocks());
        while self.make_ready(0)? != 0 {
            let pools = [&self.pool, &self.deferred].map(|pool| pool.view::<T>(&self.watchdog));
            let threads = grid.block_shape().iter().product();
            let held = blocks * pools[0].tasks_per_block::<T>(threads);
            if self.saved.len() < held {
                // SAFETY: only the tasks that warps have saved are read.
                self.saved = unsafe { Buffer::uninit(&device, held)? };
            }
            // SAFETY: the pool is at rest, and its tasks came from values of `T`.
            let view = unsafe { SchedulerView::from_parts((pools, self.saved.output(), blocks)) };
            let launched = device.launch_with(options, kernel, (view, argument));
            self.take_stock(launched.map(drop))?;
            if let RunState::Spent = self.state {
                break;
            }
        }
        Ok(mem::take(&mut self.report))
    }

    fn summary(&self) -> Result<Summary> {
        let mut summary = Summary::new(&self.pool.words.read(..Summary::WORDS)?);
        if summary.is_paused && self.deferred.slots != 0 {
            summary.add_deferred(&self.deferred.words.read(..Summary::WORDS)?);
        }
        Ok(summary)
    }

    /// Sets the state from what a launch has left, even one that failed.
    fn take_stock(&mut self, launched: Result<()>) -> Result<()> {
        let before = mem::replace(&mut self.state, RunState::Poisoned);
        let summary = match self.summary() {
            Ok(summary) => summary,
            Err(error) => return launched.and(Err(error)),
        };
        if !summary.has_run {
            self.state = before;
            let reason = "the kernel returned without calling `SchedulerView::run`".to_owned();
            return launched.and(Err(Error::InvalidLaunch { reason }));
        }
        let is_whole = match launched {
            // A wait of the user's own does not harm the run.
            Err(Error::Deadline { .. }) => self.watchdog.check().is_ok(),
            _ => launched.is_ok(),
        };
        if is_whole {
            self.report.add(&summary);
            self.state =
                if summary.must_resume() { RunState::Paused(summary) } else { RunState::Spent };
        }
        launched
    }

    /// Brings the pool to rest, with room for `more` chunks. Returns the chunks that
    /// it has. If it fails, the tasks stay where they were.
    fn make_ready(&mut self, more: usize) -> Result<u32> {
        let slots = self.pool.slots as usize;
        let (left, least) = match self.state {
            RunState::Ready(chunks) if chunks as usize + more <= slots => return Ok(chunks),
            RunState::Ready(count) => {
                let left = [Chunks { first: 0, count }, Chunks::default()];
                (Summary { left, ..Summary::default() }, slots + 1)
            }
            RunState::Paused(summary) => {
                self.state = RunState::Cramped(Summary { wanted: 0, ..summary });
                (summary, slots + usize::from(summary.is_paused))
            }
            RunState::Cramped(summary) => (summary, 1),
            RunState::Poisoned => return Err(Error::Poisoned),
            RunState::Spent => return self.clear().and_then(|()| self.make_ready(more)),
        };
        let chunks = left.chunks() + left.saved.div_ceil(TaskPool::TASKS_PER_SLOT);
        let (device, needed) = (self.pool.words.device(), (chunks + more + left.wanted).max(least));
        let pool = PoolMemory::new::<T>(device, needed)?;
        let deferred = match left.needs_second_pool || self.deferred.slots != 0 {
            true => PoolMemory::new::<T>(device, needed)?,
            false => PoolMemory::absent(device)?,
        };
        // Deferred tasks join the others, and the next launch sorts them out again.
        let (new, mut held) = (pool.view::<T>(&self.watchdog), 0);
        for (old, Chunks { first, count }) in
            [&self.pool, &self.deferred].into_iter().zip(left.left)
        {
            if count != 0 {
                let options = LaunchOptions::new().items(count as usize * TaskPool::TASKS_PER_SLOT);
                let args = (new, held, old.view::<T>(&self.watchdog), first, count);
                device.stream.run(options, scheduler_inherit, args)?.wait()?;
                held += count;
            }
        }
        append(device, new, held, self.saved.view().slice(..left.saved))?;
        (self.pool, self.deferred, self.state) = (pool, deferred, RunState::Ready(chunks as u32));
        Ok(chunks as u32)
    }
}

/// The words of its pool, for tests that look inside.
pub fn scheduler_words<T>(scheduler: &Scheduler<T>) -> View<'_, u64> {
    scheduler.pool.words.view()
}

/// Adds `tasks` to a pool at rest, which has `chunks` and room for them.
fn append<T: Item>(
    device: &Device,
    pool: TaskPool<'_>,
    chunks: u32,
    tasks: View<'_, T>,
) -> Result<()> {
    // SAFETY: it is the same memory, and the kernel copies padding without reading it.
    let bytes =
        unsafe { View::from_raw_parts(tasks.as_ptr().cast(), tasks.len() * size_of::<T>()) };
    let options = LaunchOptions::new().items(tasks.len());
    device.stream.run(options, scheduler_seed, (pool, chunks, bytes))?.wait()
}
