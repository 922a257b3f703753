//! How a run ranks its tasks.

/// The order in which [`SchedulerView::run_by_priority`](super::SchedulerView::run_by_priority)
/// runs tasks. Any closure such as `|task: &Task| task.time` is one.
///
/// Implement it for a type of your own if tasks often become needless while they wait, as they do
/// in a search. The scheduler calls both methods many times for a task, in any lanes, so they use
/// no collective.
///
/// ```
/// use interwarp_gpu::atomic::{Atomic, Relaxed, Scope::Device};
/// use interwarp_gpu::scheduler::Priority;
///
/// /// Each task is a bound on what its branch can be worth.
/// struct MostPromising<'a> {
///     best: Atomic<'a, u32>,
/// }
///
/// impl Priority<u32> for MostPromising<'_> {
///     fn of(&self, &bound: &u32) -> f64 {
///         -f64::from(bound)
///     }
///
///     fn is_needless(&self, &bound: &u32) -> bool {
///         bound <= self.best.load(Relaxed, Device)
///     }
/// }
/// ```
pub trait Priority<T> {
    /// The lower this is, the sooner the task runs. Any scale and sign will do, and NaN runs at once.
    fn of(&self, task: &T) -> f64;

    /// Whether the scheduler may drop a task that waits for its turn, which keeps the rest quick to
    /// sort out. A dropped task is neither run nor counted. The handler may still get a needless
    /// task.
    #[inline(always)]
    fn is_needless(&self, _task: &T) -> bool {
        false
    }
}

impl<T, F: Fn(&T) -> f64> Priority<T> for F {
    #[inline(always)]
    fn of(&self, task: &T) -> f64 {
        self(task)
    }
}

/// Whether a run has priorities: it is [`Unranked`] or [`ByPriority`].
pub(super) trait Ranking<T>: Priority<T> {
    const HAS_PRIORITIES: bool;
}

pub(super) struct Unranked;

impl<T> Priority<T> for Unranked {
    #[inline(always)]
    fn of(&self, _: &T) -> f64 {
        0.0
    }
}

impl<T> Ranking<T> for Unranked {
    const HAS_PRIORITIES: bool = false;
}

pub(super) struct ByPriority<P>(pub P);

impl<T, P: Priority<T>> Priority<T> for ByPriority<P> {
    #[inline(always)]
    fn of(&self, task: &T) -> f64 {
        self.0.of(task)
    }

    #[inline(always)]
    fn is_needless(&self, task: &T) -> bool {
        self.0.is_needless(task)
    }
}

impl<T, P: Priority<T>> Ranking<T> for ByPriority<P> {
    const HAS_PRIORITIES: bool = true;
}
