//! The waits that only a GPU's back end makes. The mock driver notes whether any work has been
//! queued since the last wait.

use anyhow::Result;
use interwarp::{Buffer, Device, Stream};
use interwarp_tour::all_zero;
use libloading::Library;

use crate::driver::{LIBRARY, Mock};
use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    suite.host(tests![calls_that_wait_leave_no_work_unfinished]);
}

fn calls_that_wait_leave_no_work_unfinished() -> Result<()> {
    let mock = Mock::build()?;
    mock.expect_of("unfinished", &[], &["followed 1", "timed Ok"])?;
    // With no event to wait for, the library must wait for the whole stream.
    mock.expect_of("unfinished", &[("cuEventCreate", 2)], &["followed 0", "timed Err(OutOfMemory"])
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
