//! Tasks that the scheduler may drop while they wait.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::scheduler::{Priority, SchedulerView, Workers};
use interwarp_gpu::{AtomicView, kernel};

struct OddAreNeedless;

impl Priority<u32> for OddAreNeedless {
    fn of(&self, &number: &u32) -> f64 {
        number.into()
    }

    fn is_needless(&self, number: &u32) -> bool {
        number % 2 == 1
    }
}

/// Counts how often each number runs. The lowest go first, and the odd ones are needless.
#[kernel]
pub fn run_even_numbers(scheduler: SchedulerView<'_, u32>, runs: AtomicView<'_, u32>) {
    let _ = scheduler.run_by_priority(Workers::threads(), OddAreNeedless, (), |number, _, _| {
        runs.at(number as usize).fetch_add(1, Relaxed, Device);
        None
    });
}
