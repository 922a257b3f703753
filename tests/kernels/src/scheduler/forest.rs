//! Runs a given forest of tasks, and records what ran.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::scheduler::{SchedulerView, Workers};
use interwarp_gpu::{AtomicView, Item, KernelArg, Output, View, kernel};

/// A task with padding.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C, u8)]
pub enum Job {
    /// The task of this number.
    Start(u32),
    /// The task of this number, of whose children this many have been spawned.
    Resume(u32, u32),
}

/// How the handler behaves.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct Manner {
    /// Whether a warp shares each task.
    pub are_warps: bool,
    /// Whether the oldest tasks run first.
    pub oldest_first: bool,
    /// Whether it returns a continuation after each reservation, with no need.
    pub yields: bool,
    /// The most children for one reservation.
    pub batch: u32,
    /// What each thread reserves beyond its need. It may be negative.
    pub excess: i64,
    /// The task that cancels the run.
    pub cancel_at: u32,
    /// The loads that each task makes to pass time.
    pub delay: u32,
}

/// The tasks, numbered so that each one's children are a range.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Forest<'a> {
    /// Where each task's children start, and where the last one's end.
    pub children: View<'a, u32>,
    /// Each parent writes 1 here for its children, plainly. A seed has 1 already.
    pub letters: Output<'a, u32>,
    /// Each task adds its letter here.
    pub runs: AtomicView<'a, u32>,
    /// Gets the sum of the workers' states, which count the tasks begun.
    pub begun: AtomicView<'a, u32>,
    /// How to run them.
    pub manner: Manner,
}

/// Runs the forest below the seeds.
#[kernel]
pub fn run_forest(scheduler: SchedulerView<'_, Job>, forest: Forest<'_>) {
    let Forest { children, letters, runs, begun, manner } = forest;
    let workers = if manner.are_warps { Workers::warps() } else { Workers::threads() };
    let workers = if manner.oldest_first { workers.oldest_first() } else { workers };
    let mine = scheduler.run(workers, 0, |job, mine, context| {
        let (rank, lanes) = (context.lanes().rank(), context.lanes().count());
        let (task, mut spawned) = match job {
            Job::Start(task) => (task, 0),
            Job::Resume(task, spawned) => (task, spawned),
        };
        if matches!(job, Job::Start(_)) && rank == 0 {
            // SAFETY: the parent wrote the letter before the spawn, and nobody else touches it.
            let letter = unsafe { letters.read(task as usize) };
            runs.at(task as usize).fetch_add(letter, Relaxed, Device);
            *mine += 1;
            // Each load finds the 1 that was just added.
            let mut waited = 0;
            while waited < manner.delay {
                waited += runs.at(task as usize).load(Relaxed, Device).max(1);
            }
            if task == manner.cancel_at {
                context.cancel();
            }
        }
        let (first, end) = (children.get(task as usize), children.get(task as usize + 1));
        while first + spawned < end {
            let count = manner.batch.min(end - first - spawned);
            let share = (count + lanes - 1 - rank) / lanes;
            let wanted = (i64::from(share) + manner.excess).min(u32::MAX.into()) as u32;
            let Ok(mut room) = context.reserve(wanted) else {
                return Some(Job::Resume(task, spawned));
            };
            room.spawn_many(share, |index| {
                let child = first + spawned + index * lanes + rank;
                // SAFETY: this thread alone spawns the child, which reads the letter afterwards.
                unsafe { letters.write(child as usize, 1) };
                Job::Start(child)
            });
            spawned += count;
            if manner.yields {
                return Some(Job::Resume(task, spawned));
            }
        }
        None
    });
    if let Ok(mine @ 1..) = mine {
        begun.at(0).fetch_add(mine, Relaxed, Device);
    }
}
