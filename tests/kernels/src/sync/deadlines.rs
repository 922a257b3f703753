//! Waits that cannot end, and slow ones that do.

use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::sync::{
    BlockLatch, CellView, GridBarrierView, GroupBarrierView, LatchView, MailboxView, MutexView,
    OnceCellView, SemaphoreView, WaitError, WatchdogView,
};
use interwarp_gpu::{AtomicView, Item, KernelArg, Output, grid, kernel};

use super::{report, words};

/// One of each primitive.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
#[allow(missing_docs, reason = "the types say it all")]
pub struct Everything<'a> {
    pub watchdog: WatchdogView<'a>,
    pub mutex: MutexView<'a, u32>,
    pub semaphore: SemaphoreView<'a>,
    pub once: OnceCellView<'a, u32>,
    pub latch: LatchView<'a>,
    pub cell: CellView<'a, u64>,
    pub mailbox: MailboxView<'a, u32>,
    pub grid: GridBarrierView<'a>,
    pub groups: GroupBarrierView<'a>,
}

/// What to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u32)]
#[allow(missing_docs, reason = "each names its wait")]
pub enum Wait {
    Condition,
    BlockLatch,
    Mutex,
    Permit,
    Once,
    Latch,
    Cell,
    Room,
    Message,
    Grid,
    Group,
}

/// Every thread waits twice, and reports how often it failed. If `in_vain`, it
/// is for something that does not come; block 0 then stays away from barriers.
#[kernel]
pub fn wait_twice(all: Everything<'_>, wait: Wait, in_vain: u32, out: Output<'_, u32>) {
    let (fair, of_block) = (in_vain == 0, BlockLatch::new(words(), in_vain.into(), all.watchdog));
    let is_absent = !fair && grid::block_rank() == 0;
    if fair {
        all.latch.count_down(1);
        all.cell.store(1, Relaxed);
    }
    let once = || -> Result<(), WaitError> {
        match wait {
            Wait::Condition => all.watchdog.wait_for(|| fair.then_some(())),
            Wait::BlockLatch => of_block.wait(),
            Wait::Mutex => all.mutex.lock().map(|guard| {
                if !fair {
                    core::mem::forget(guard)
                }
            }),
            Wait::Permit => all.semaphore.acquire().map(|permit| {
                if !fair {
                    permit.forget()
                }
            }),
            Wait::Once if fair => all.once.get_or_init(|| 1).map(drop),
            Wait::Once => all.once.wait().map(drop),
            Wait::Latch => all.latch.wait(),
            Wait::Cell => all.cell.wait_until(Relaxed, |value| value == 1).map(drop),
            Wait::Room | Wait::Message => {
                if fair || wait == Wait::Room {
                    all.mailbox.send(1)?;
                }
                if fair || wait == Wait::Message {
                    all.mailbox.receive()?;
                }
                Ok(())
            }
            Wait::Grid | Wait::Group if is_absent => Ok(()),
            Wait::Grid => all.grid.wait(),
            Wait::Group => all.groups.wait(),
        }
    };
    // The compiler cannot see the bound, so there is one copy of each wait.
    report(out, (0..2.max(in_vain)).map(|_| u32::from(once().is_err())).sum());
}

/// Makes `steps` accesses, one after another.
#[inline(always)]
fn dawdle(steps: u32, word: AtomicView<'_, u32>) {
    (0..steps).fold(0, |last, _| word.at(0).fetch_add(1 + last % 2, Relaxed, Device));
}

/// Every thread holds the lock for `steps` accesses.
#[kernel]
pub fn hold_for(mutex: MutexView<'_, u32>, steps: u32, word: AtomicView<'_, u32>) {
    if let Ok(mut count) = mutex.lock() {
        dawdle(steps, word);
        *count += 1;
    }
}

/// Block 0 comes `steps` accesses late to the first of `rounds` barriers. Each
/// thread reports those that it passed.
#[kernel]
pub fn come_late(
    barrier: GridBarrierView<'_>,
    [steps, rounds]: [u32; 2],
    word: AtomicView<'_, u32>,
    out: Output<'_, u32>,
) {
    if grid::rank() == 0 {
        dawdle(steps, word);
    }
    report(out, (0..rounds).map(|round| u32::from(barrier.wait().is_ok()) << round).sum());
}

/// After the first of three barriers, the first thread waits in vain and returns.
/// Each thread reports how many it passed.
#[kernel]
pub fn leave_at_a_latch(barrier: GridBarrierView<'_>, latch: LatchView<'_>, out: Output<'_, u32>) {
    let mut passed = 0;
    while passed < 3 && barrier.wait().is_ok() {
        passed += 1;
        if grid::rank() == 0 && latch.wait().is_err() {
            break;
        }
    }
    report(out, passed);
}
