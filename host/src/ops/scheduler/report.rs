//! The counts of a scheduler's run.

use interwarp_gpu::__private::Summary;

/// What a run did, over all its launches. [`Scheduler`](super::Scheduler) has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunReport {
    tasks: u64,
    steals: u64,
    peak_depth: u64,
    pauses: u32,
    is_cancelled: bool,
}

impl RunReport {
    pub(super) fn add(&mut self, launch: &Summary) {
        self.tasks += launch.finished;
        self.steals += launch.steals;
        self.peak_depth = self.peak_depth.max(launch.peak_depth);
        self.pauses += u32::from(launch.is_paused && launch.must_resume());
        self.is_cancelled = launch.is_cancelled;
    }

    /// The tasks that finished. A task and its continuations count once.
    pub fn tasks(self) -> u64 {
        self.tasks
    }

    /// How often a warp took tasks that another had spawned or held, up to 32 at a time.
    /// Tasks that come back from waiting for their priority do not count.
    pub fn steals(self) -> u64 {
        self.steals
    }

    /// The most tasks that a warp saw waiting in one place: its own deque, or the
    /// pool, where each chunk counts as 32.
    pub fn peak_depth(self) -> u64 {
        self.peak_depth
    }

    /// How often the storage had to grow.
    pub fn pauses(self) -> u32 {
        self.pauses
    }

    /// Whether a task cancelled the run.
    pub fn is_cancelled(self) -> bool {
        self.is_cancelled
    }
}
