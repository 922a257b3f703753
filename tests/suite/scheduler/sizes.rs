//! The smallest and the largest task. These kernels run on the simulator alone.

use anyhow::Result;
use interwarp::gpu::scheduler::{SchedulerView, Workers};
use interwarp::gpu::{Kernel, Pod, kernel};
use interwarp::{LaunchOptions, Scheduler};

use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    suite.simulator(1, tests![tasks_of_1_byte, tasks_of_64_bytes]);
}

fn filled<T: Pod>(byte: u8) -> T {
    bytemuck::pod_read_unaligned(&[byte; 64][..size_of::<T>()])
}

/// Every byte of a task is its height in a tree with `fanout` children to a node.
fn branch<T: Pod>(scheduler: SchedulerView<'_, T>, fanout: u32) {
    let outcome = scheduler.run(Workers::threads(), (), |task, _, context| {
        let bytes = bytemuck::bytes_of(&task);
        assert!(bytes.iter().all(|&byte| byte == bytes[0]), "a torn task");
        let height = bytes[0].checked_sub(1)?;
        let Ok(mut room) = context.reserve(fanout) else { return Some(task) };
        (0..fanout).for_each(|_| room.spawn(filled(height)));
        None
    });
    outcome.expect("no wait fails");
}

#[kernel]
fn branch_1(scheduler: SchedulerView<'_, u8>, fanout: u32) {
    branch(scheduler, fanout);
}

#[kernel]
fn branch_64(scheduler: SchedulerView<'_, [u128; 4]>, fanout: u32) {
    branch(scheduler, fanout);
}

/// The block has more warps than can have a deque of large tasks, and the run must pause.
fn check<T: Pod>(
    case: &Case,
    kernel: impl for<'a> Kernel<(SchedulerView<'a, T>, u32)> + Copy,
) -> Result<()> {
    let mut scheduler = Scheduler::with_capacity(&case.device, 0)?;
    scheduler.seed(&[filled::<T>(3)])?;
    let report =
        scheduler.run_with(LaunchOptions::new().blocks(1).block_threads(288), kernel, 9)?;
    assert_eq!(report.tasks(), 1 + 9 + 81 + 729);
    assert_ne!(report.pauses(), 0);
    Ok(())
}

fn tasks_of_1_byte(case: &Case) -> Result<()> {
    check(case, branch_1)
}

fn tasks_of_64_bytes(case: &Case) -> Result<()> {
    check(case, branch_64)
}
