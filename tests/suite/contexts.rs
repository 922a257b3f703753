//! No call changes the thread's current CUDA context. The checks run in a child process,
//! since they open and close the device, on the machine's driver or on the mock.

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::null_mut;

use anyhow::Result;
use interwarp::{Buffer, Device, GridBarrier, HashMap, Stream};
use interwarp_tour::all_zero;
use libloading::Library;

use crate::child;
use crate::driver::{LIBRARY, Mock};
use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    suite.host(tests![every_call_keeps_the_callers_context_on_the_mock]);
    suite.gpu(tests![every_call_keeps_the_callers_context]);
}

fn every_call_keeps_the_callers_context_on_the_mock() -> Result<()> {
    Mock::build()?.expect_of("contexts", &[], &["kept", "retained 0"])
}

fn every_call_keeps_the_callers_context(_: &Case) -> Result<()> {
    assert_eq!(child::output_of(&mut child::suite()?, "contexts")?.trim(), "kept");
    Ok(())
}

type Context = *mut c_void;

/// The driver, as another library in the same process sees it.
struct Driver(Library);

impl Driver {
    /// Calls `name`, which takes a place for a context and returns a status.
    fn context_from(&self, name: &str) -> Result<Context> {
        let mut context = null_mut();
        // SAFETY: each function that is named here takes these arguments, or only the first.
        let status = unsafe {
            let function = self
                .0
                .get::<unsafe extern "C" fn(*mut Context, u32, i32) -> u32>(name.as_bytes())?;
            function(&mut context, 0, 0)
        };
        assert_eq!(status, 0, "{name} failed");
        Ok(context)
    }

    fn current(&self) -> Result<Context> {
        self.context_from("cuCtxGetCurrent")
    }
}

/// The child's part: uses a device with no current context, and then with one of its own.
pub fn keep_contexts() -> Result<()> {
    // SAFETY: the driver's initialisers have no preconditions, and this is `cuInit`'s type.
    let driver = unsafe {
        let library = Library::new(LIBRARY)?;
        assert_eq!(library.get::<unsafe extern "C" fn(u32) -> u32>(b"cuInit")?(0), 0);
        Driver(library)
    };
    use_a_device(&driver, null_mut())?;
    let own = driver.context_from("cuCtxCreate_v2")?;
    use_a_device(&driver, own)?;
    assert_eq!(driver.context_from("cuCtxPopCurrent_v2")?, own);
    assert!(driver.current()?.is_null(), "a context was left on the thread's stack");
    println!("kept");
    // SAFETY: only the mock has this function, and it has this type.
    if let Ok(retained) = unsafe { driver.0.get::<extern "C" fn() -> i32>(b"mock_retained") } {
        println!("retained {}", retained());
    }
    Ok(())
}

fn use_a_device(driver: &Driver, callers: Context) -> Result<()> {
    macro_rules! keeping {
        ($call:expr) => {{
            let result = $call;
            assert_eq!(driver.current()?, callers, "after `{}`", stringify!($call));
            result
        }};
    }
    keeping!(Device::open(4096).unwrap_err());
    let device = keeping!(Device::open(0)?);
    keeping!(drop(Device::open(0)?));
    let (first, second) = keeping!((Stream::new(&device)?, Stream::new(&device)?));
    let input = keeping!(Buffer::from_slice(&device, &[1i32, 2])?);
    let (mut out, mut total) = keeping!((Buffer::zeroed(&device, 2)?, Buffer::zeroed(&device, 1)?));
    keeping!(Buffer::<u8>::zeroed(&device, 1 << 50).unwrap_err());
    let mut map = keeping!(HashMap::<i32, i32>::with_capacity(&device, 9)?);
    let barrier = keeping!(GridBarrier::new(&device)?);
    keeping!(map.insert(&input, &input)?);
    keeping!(device.sum(&input)?);
    let write = keeping!(first.launch(all_zero, (input.view(), out.atomic_view()))?);
    let read = keeping!(second.sum_async(out.view(), total.output())?);
    keeping!(read.is_ready()?);
    keeping!(total.to_vec()?);
    keeping!((write.wait()?, read.wait()?));

    // The closure is the caller's code, so it runs in the caller's context too.
    let (inside, _) = keeping!(first.time(|| Ok(driver.current()))?);
    assert_eq!(inside?, callers, "inside `Stream::time`");
    let panics = || first.time::<()>(|| panic::resume_unwind(Box::new(())));
    keeping!(panic::catch_unwind(AssertUnwindSafe(panics)).unwrap_err());

    keeping!(drop(first.launch(all_zero, (input.view(), out.atomic_view()))?));
    keeping!(drop((input, out, total)));
    keeping!(drop((map, barrier)));
    keeping!(drop(device));
    keeping!(drop((first, second)));
    Ok(())
}
