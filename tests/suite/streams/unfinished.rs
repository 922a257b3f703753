//! The waits that only a GPU's back end makes. The mock driver notes whether any work has been
//! queued since the last wait, and makes a copy only when the thread that queued it waits.

use std::thread;

use anyhow::Result;
use interwarp::{Buffer, Device, LaunchOptions, Stream};
use interwarp_tour::all_zero;
use libloading::Library;

use crate::driver::{LIBRARY, Mock};
use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    suite.host(tests![
        calls_that_wait_leave_no_work_unfinished,
        large_copies_arrive_whole,
        a_launch_that_blocks_holds_up_no_other_stream
    ]);
}

fn calls_that_wait_leave_no_work_unfinished() -> Result<()> {
    let mock = Mock::build()?;
    mock.expect_of("unfinished", &[], &["followed 1", "timed Ok"])?;
    // With no event to wait for, the library must wait for the whole stream.
    mock.expect_of("unfinished", &[("cuEventCreate", 2)], &["followed 0", "timed Err(OutOfMemory"])
}

fn large_copies_arrive_whole() -> Result<()> {
    let mock = Mock::build()?;
    mock.expect_of("copies", &[], &["all arrived"])?;
    // With no pinned memory and no pool.
    mock.expect_of("copies", &[("cuMemHostAlloc", 2), ("MOCK_VERSION", 11000)], &["all arrived"])
}

/// The child's part. It has more pieces than all threads have slots.
pub fn copy_there_and_back() -> Result<()> {
    let (device, mut bytes) = (Device::open(0)?, vec![0u8; (60 << 20) + 5]);
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    for part in [&bytes[..9], &bytes] {
        assert!(Buffer::from_slice(&device, part)?.to_vec()? == part);
    }
    println!("all arrived");
    Ok(())
}

fn a_launch_that_blocks_holds_up_no_other_stream() -> Result<()> {
    Mock::build()?.expect_of("blocked", &[], &["both launched"])
}

/// The child's part. In the mock, a launch of 777 blocks returns only after one of 888, as a
/// launch does that finds the driver's queue full.
pub fn launch_beside_a_blocked_launch() -> Result<()> {
    // SAFETY: the mock has no initialisers.
    let mock = unsafe { Library::new(LIBRARY)? };
    // SAFETY: this is the function's type.
    let is_blocked = unsafe { mock.get::<extern "C" fn() -> i32>(b"mock_is_blocked")? };
    let device = Device::open(0)?;
    let launch = |blocks| {
        let (input, mut flags) = (Buffer::from_slice(&device, &[0])?, Buffer::zeroed(&device, 1)?);
        let (options, args) =
            (LaunchOptions::new().blocks(blocks), (input.view(), flags.atomic_view()));
        Stream::new(&device)?.launch_with(options, all_zero, args)?.wait()
    };
    thread::scope(|scope| {
        let blocked = scope.spawn(|| launch(777));
        while is_blocked() == 0 && !blocked.is_finished() {
            thread::yield_now();
        }
        launch(888).and(blocked.join().expect("the thread panicked"))
    })?;
    println!("both launched");
    Ok(())
}

/// The child's part.
pub fn leave_nothing_unfinished() -> Result<()> {
    // SAFETY: the mock has no initialisers.
    let mock = unsafe { Library::new(LIBRARY)? };
    // SAFETY: this is the type of both functions.
    let counter = |name: &[u8]| unsafe { mock.get::<extern "C" fn() -> i32>(name) };
    let (unfinished, follows) = (counter(b"mock_unfinished")?, counter(b"mock_follows")?);
    let device = Device::open(0)?;
    let (stream, mut flags) = (Stream::new(&device)?, Buffer::zeroed(&device, 1)?);
    let (mut other_flags, mut total) = (Buffer::zeroed(&device, 1)?, Buffer::zeroed(&device, 1)?);
    let input = Buffer::from_slice(&device, &[0])?;
    assert_eq!(unfinished(), 0, "after a copy");
    drop(stream.launch(all_zero, (input.view(), flags.atomic_view()))?);
    drop(Stream::new(&device)?.sum_async(flags.view(), total.output())?);
    drop(stream.launch(all_zero, (input.view(), other_flags.atomic_view()))?);
    assert_eq!(unfinished(), 1, "after a launch");
    drop(input);
    assert_eq!(unfinished(), 0, "after a drop");
    println!("followed {}, and timed {:?}", follows(), stream.time(|| Ok(())));
    Ok(())
}
