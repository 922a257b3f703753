//! No wait hangs.

use std::time::Duration;

use anyhow::Result;
use interwarp::{
    Buffer, Cell, Device, Error, FaultKind, GridBarrier, GroupBarrier, Latch, LaunchOptions,
    Mailbox, Mutex, OnceCell, Semaphore, Stream, Watchdog,
};
use interwarp_test_kernels::sync::deadlines::{
    Everything, Wait, come_late, hold_for, leave_at_a_latch, wait_twice,
};

use crate::harness::{Case, Suite};
use crate::support::assert_error;

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            each_wait_gives_up_poisons_and_resets,
            a_dropped_completion_leaves_the_error_with_the_owner
        ],
    );
    suite.simulator(
        1,
        tests![the_deadline_is_on_time_without_progress, a_wait_without_a_deadline_is_a_deadlock],
    );
    suite.everywhere(1, tests![the_first_wait_to_give_up_is_named]);
    suite.gpu(tests![a_barrier_fails_once_the_first_thread_has_returned]);
    suite.everywhere(2, tests![all_blocks_agree_on_a_barrier_that_expires]);
}

macro_rules! owners {
    ($($field:ident: $type:ident $(<$item:ty>)? ($($argument:expr)?),)*) => {
        struct Owners {
            $($field: $type $(<$item>)?,)*
        }

        impl Owners {
            fn new(device: &Device, deadline: Option<Duration>) -> Result<Self> {
                let mut owners = Self { $($field: $type::new(device $(, $argument)?)?,)* };
                $(owners.$field.set_deadline(deadline);)*
                Ok(owners)
            }

            fn view(&mut self) -> Everything<'_> {
                Everything { $($field: self.$field.view(),)* }
            }

            fn poisoned(&self) -> usize {
                [$(self.$field.check()),*].iter().filter(|state| state.is_err()).count()
            }

            /// Resets the poisoned ones alone.
            fn reset(&mut self) -> Result<()> {
                $(self.$field.check().or_else(|_| self.$field.reset())?;)*
                Ok(())
            }
        }
    };
}

owners! {
    watchdog: Watchdog(),
    mutex: Mutex<u32>(0),
    semaphore: Semaphore(1),
    once: OnceCell<u32>(),
    latch: Latch(1),
    cell: Cell<u64>(0),
    mailbox: Mailbox<u32>(),
    grid: GridBarrier(),
    groups: GroupBarrier(2),
}

fn shape(blocks: u32, threads: u32) -> LaunchOptions {
    LaunchOptions::new().blocks(blocks).block_threads(threads)
}

/// A deadline that only a wait in vain reaches.
fn short(case: &Case) -> Option<Duration> {
    Some(Duration::from_micros(case.size(300, 20_000)))
}

fn each_wait_gives_up_poisons_and_resets(case: &Case) -> Result<()> {
    let (blocks, threads) = case.size((2, 2), (20, 100));
    let (all, mut out) = (blocks * threads, case.zeroed((blocks * threads) as usize)?);
    for (wait, name, failures) in [
        (Wait::Condition, "a condition", 2 * all),
        (Wait::BlockLatch, "a latch", 2 * all),
        (Wait::Mutex, "a mutex", 2 * all - 1),
        (Wait::Permit, "a semaphore's permit", 2 * all - 1),
        (Wait::Once, "a once cell's value", 2 * all),
        (Wait::Latch, "a latch", 2 * all),
        (Wait::Cell, "a cell's value", 2 * all),
        (Wait::Room, "room in a mailbox", 2 * all - 1),
        (Wait::Message, "a mailbox's message", 2 * all),
        (Wait::Grid, "a grid barrier", 2 * (all - threads)),
        (Wait::Group, "a group barrier", 2 * threads),
    ] {
        let mut owners = Owners::new(&case.device, short(case))?;
        let mut launch = |owners: &mut Owners, in_vain| {
            let args = (owners.view(), wait, in_vain, out.output());
            let outcome = case.device.launch_with(shape(blocks, threads), wait_twice, args);
            Ok::<_, Error>((outcome, out.to_vec()?.iter().sum::<u32>()))
        };
        let (outcome, failed) = launch(&mut owners, 1)?;
        assert_error!(outcome, Error::Deadline { wait, .. } if *wait == name, name, "reset");
        assert_eq!((failed, owners.poisoned()), (failures, 1), "{wait:?}");
        assert_error!(launch(&mut owners, 0)?.0, Error::Poisoned);

        owners.reset()?;
        let (outcome, failed) = launch(&mut owners, 0)?;
        assert!(outcome.is_ok() && failed == 0, "{wait:?} after the reset: {outcome:?}");
    }
    Ok(())
}

fn a_dropped_completion_leaves_the_error_with_the_owner(case: &Case) -> Result<()> {
    let (stream, mut out) = (Stream::new(&case.device)?, case.zeroed(2)?);
    let mut owners = Owners::new(&case.device, short(case))?;
    let args = (owners.view(), Wait::Latch, 1, out.output());
    drop(stream.launch_with(shape(2, 1), wait_twice, args)?);
    let last = stream.launch_with(shape(2, 1), wait_twice, args)?;
    assert_error!(owners.latch.check(), Error::Deadline { wait: "a latch", .. });
    owners.latch.reset()?;
    assert_eq!(owners.poisoned(), 0);
    drop(owners);
    assert_error!(last.wait(), Error::Deadline { wait: "a latch", .. });
    Ok(())
}

/// The simulator's clock counts steps, so this is no timed test.
fn the_deadline_is_on_time_without_progress(case: &Case) -> Result<()> {
    let hold = |threads, steps, deadline| {
        let (mut mutex, mut word) =
            (Mutex::new(&case.device, 0)?, Buffer::zeroed(&case.device, 1)?);
        mutex.set_deadline(deadline);
        case.device.launch_with(
            shape(1, threads),
            hold_for,
            (mutex.view(), steps, word.atomic_view()),
        )?;
        mutex.get()
    };
    assert_eq!(hold(40, 1000, short(case))?, 40);
    // Waiters far back sleep for longer than this deadline.
    assert_eq!(hold(1024, 10, Some(Duration::from_micros(200)))?, 1024);
    assert_error!(hold(2, 50_000, short(case)), Error::Deadline { .. });
    assert_eq!(hold(2, 50_000, None)?, 2);
    Ok(())
}

fn a_wait_without_a_deadline_is_a_deadlock(case: &Case) -> Result<()> {
    let (mut owners, mut out) = (Owners::new(&case.device, None)?, case.zeroed(2)?);
    let args = (owners.view(), Wait::Latch, 1, out.output());
    assert_error!(
        case.device.launch_with(shape(2, 1), wait_twice, args),
        Error::Simulator { fault, .. } if fault.kind == FaultKind::Deadlock,
        "deadlines.rs"
    );
    assert_error!(case.device.launch_with(shape(2, 1), wait_twice, args), Error::Poisoned);
    Ok(())
}

/// A search for the lateness at which the deadline passes makes the last block
/// arrive just as the others give up.
fn all_blocks_agree_on_a_barrier_that_expires(case: &Case) -> Result<()> {
    let (blocks, mut word) = (case.size(3, 100), case.zeroed(1)?);
    let (mut barrier, mut out) = (GridBarrier::new(&case.device)?, case.zeroed(blocks)?);
    barrier.set_deadline(Some(Duration::from_micros(case.size(1, 200))));
    let (mut steps, mut outcomes) = (100, [0, 0]);
    for _ in 0..case.size(60, 300) {
        let args = (barrier.view(), [steps, 3], word.atomic_view(), out.output());
        let outcome = case.device.launch_with(shape(blocks as u32, 1), come_late, args);
        let passed = out.to_vec()?;
        assert_eq!(passed, vec![passed[0]; blocks]);
        assert!(
            matches!(
                (&outcome, passed[0]),
                (Ok(_), 7) | (Err(Error::Deadline { .. }), 0 | 1 | 3 | 7)
            ),
            "{outcome:?}"
        );
        outcomes[usize::from(outcome.is_ok())] += 1;
        steps = if outcome.is_ok() { steps + steps / 4 + 1 } else { steps - steps / 8 };
        barrier.reset()?;
    }
    assert!(outcomes[0] > 0 && outcomes[1] > 0, "{outcomes:?}");
    Ok(())
}

/// Returns the launch's result, and how many barriers each thread passed.
fn leave(case: &Case, blocks: u32, threads: u32) -> Result<(interwarp::Result<()>, Vec<u32>)> {
    let (mut barrier, mut latch) = (GridBarrier::new(&case.device)?, Latch::new(&case.device, 1)?);
    latch.set_deadline(short(case));
    barrier.set_deadline(short(case).map(|deadline| 5 * deadline));
    let mut out = case.zeroed((blocks * threads) as usize)?;
    let args = (barrier.view(), latch.view(), out.output());
    let outcome = case.device.launch_with(shape(blocks, threads), leave_at_a_latch, args);
    assert!(barrier.check().is_err() && latch.check().is_err());
    Ok((outcome.map(drop), out.to_vec()?))
}

fn the_first_wait_to_give_up_is_named(case: &Case) -> Result<()> {
    assert_error!(leave(case, 2, 1)?.0, Error::Deadline { wait: "a latch", .. });
    Ok(())
}

/// The simulator refuses such a kernel, but the card lets the other threads go on.
fn a_barrier_fails_once_the_first_thread_has_returned(case: &Case) -> Result<()> {
    assert_eq!(leave(case, 2, 64)?.1, [1; 128]);
    Ok(())
}
