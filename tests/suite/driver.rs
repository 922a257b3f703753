//! Machines whose driver or GPU is missing, old or broken. A child process loads
//! a mock `libcuda.so.1` in place of the machine's own.

use std::io::ErrorKind;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use interwarp::{Buffer, Device, GridBarrier, LaunchOptions, Watchdog};
use interwarp_tour::all_zero;
use tempfile::TempDir;

use crate::child;
use crate::harness::{REQUIRE_GPU, Suite, Unavailable};

pub fn register(suite: &mut Suite) {
    suite.host(tests![
        no_driver_is_explained_and_simulated,
        no_device_is_explained_and_simulated,
        an_old_driver_is_an_error,
        an_old_gpu_is_an_error,
        a_failing_gpu_is_an_error,
        every_status_keeps_its_code,
        a_card_with_a_display_gets_a_shorter_deadline,
        an_empty_slice_is_no_part_of_the_next_allocation,
        the_cache_makes_way_for_a_launch,
        the_target_suits_the_gpu_and_the_driver,
        the_harness_never_passes_a_test_without_its_gpu,
    ]);
}

/// The child's part: prints what happens to a small program.
pub fn open_and_use() -> Result<()> {
    let program = || {
        let device = Device::open_or_simulate(|why| println!("explained {why:?}: {why}"))?;
        println!("opened {device}");
        println!("made {:?}", Watchdog::new(&device)?);
        device.sum(&[1u32, 2])
    };
    match program() {
        Ok(sum) => println!("summed {sum}"),
        Err(error) => println!("failed {error:?}: {error}"),
    }
    Ok(())
}

/// The child's part: launches on the empty end of a buffer, which a barrier follows in memory.
pub fn launch_on_an_empty_slice() -> Result<()> {
    let device = Device::open(0)?;
    let mut out = Buffer::<u32>::zeroed(&device, 0)?;
    let input = Buffer::<i32>::zeroed(&device, 64)?;
    let _barrier = GridBarrier::new(&device)?;
    // A launch that took the barrier would be cooperative, and this grid too large for it.
    let options = LaunchOptions::new().blocks(1 << 20);
    let grid =
        device.launch_with(options, all_zero, (input.view().slice(64..), out.atomic_view()))?;
    println!("launched {grid}");
    Ok(())
}

/// The child's part: launches while the library has a freed buffer in its cache.
pub fn launch_beside_a_cache() -> Result<()> {
    let device = Device::open(0)?;
    let (input, mut out) = (Buffer::<i32>::zeroed(&device, 64)?, Buffer::zeroed(&device, 1)?);
    drop(Buffer::<u8>::zeroed(&device, 1 << 20)?);
    device.launch(all_zero, (input.view(), out.atomic_view()))?;
    println!(
        "launched with {} bytes cached",
        device.memory().held_bytes() - device.memory().used_bytes()
    );
    Ok(())
}

pub const LIBRARY: &str = "libcuda.so.1";
const SIMULATED: &str = "opened interwarp simulator";

/// A folder that holds a `libcuda.so.1`.
pub struct Mock(TempDir);

impl Mock {
    pub fn build() -> Result<Self> {
        let folder = TempDir::new()?;
        fs::write(folder.path().join("mock.c"), include_str!("mock_driver.c"))?;
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-o", LIBRARY, "mock.c"]).current_dir(&folder);
        let output = match cc.output() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!(Unavailable("no C compiler".to_owned()))
            }
            output => output?,
        };
        ensure!(output.status.success(), "cc: {}", String::from_utf8_lossy(&output.stderr));
        Ok(Self(folder))
    }

    /// The loader gives up at this file, even on a machine that has a driver.
    fn unloadable() -> Result<Self> {
        let folder = TempDir::new()?;
        fs::write(folder.path().join(LIBRARY), "")?;
        Ok(Self(folder))
    }

    fn child(&self, settings: &[(&str, u32)]) -> Result<Command> {
        let inherited = env::var_os("LD_LIBRARY_PATH");
        let inherited = inherited.iter().flat_map(env::split_paths);
        let path = env::join_paths([self.0.path().to_owned()].into_iter().chain(inherited))?;
        let mut command = child::suite()?;
        command.env("LD_LIBRARY_PATH", path);
        command.envs(settings.iter().map(|(name, value)| (name, value.to_string())));
        Ok(command)
    }

    #[track_caller]
    fn expect(&self, settings: &[(&str, u32)], phrases: &[&str]) -> Result<()> {
        self.expect_of("open", settings, phrases)
    }

    /// Asserts that a child in this `role`, with these variables, prints each of `phrases`.
    #[track_caller]
    pub fn expect_of(&self, role: &str, settings: &[(&str, u32)], phrases: &[&str]) -> Result<()> {
        let output = child::output_of(&mut self.child(settings)?, role)?;
        for phrase in phrases {
            assert!(output.contains(phrase), "{settings:?} gave no `{phrase}`, but:\n{output}");
        }
        Ok(())
    }
}

fn no_driver_is_explained_and_simulated() -> Result<()> {
    let phrases = ["explained NoDriver", "install the driver", SIMULATED, "summed 3"];
    Mock::unloadable()?.expect(&[], &phrases)?;
    // The toolkit's stub library answers every call with this status.
    Mock::build()?.expect(&[("cuInit", 34)], &phrases)
}

fn no_device_is_explained_and_simulated() -> Result<()> {
    let phrases = ["explained NoDevice", "CUDA_VISIBLE_DEVICES", SIMULATED, "summed 3"];
    let mock = Mock::build()?;
    mock.expect(&[("cuInit", 100)], &phrases)?;
    mock.expect(&[("MOCK_DEVICES", 0)], &phrases)
}

fn an_old_driver_is_an_error() -> Result<()> {
    let mock = Mock::build()?;
    mock.expect(&[("MOCK_VERSION", 10020)], &["failed DriverTooOld", "CUDA 10.2", "update it"])?;
    // This one opens, but then finds the PTX too new.
    let settings = [("MOCK_VERSION", 11040), ("cuModuleLoadDataEx", 222)];
    mock.expect(&settings, &["opened Mock GPU", "failed DriverTooOld", "CUDA 11.4", "PTX"])
}

fn an_old_gpu_is_an_error() -> Result<()> {
    let phrases = ["failed GpuTooOld", "Mock GPU has compute capability 7.0", "7.5"];
    Mock::build()?.expect(&[("MOCK_CAPABILITY", 70)], &phrases)
}

fn a_failing_gpu_is_an_error() -> Result<()> {
    let mock = Mock::build()?;
    mock.expect(&[("cuInit", 803)], &["failed Driver", "cuInit", "CUDA_ERROR_MOCK", "803"])?;
    mock.expect(&[("cuMemAllocFromPoolAsync", 2)], &["failed OutOfMemory"])?;
    mock.expect(&[("cuMemAlloc_v2", 2), ("MOCK_VERSION", 11000)], &["failed OutOfMemory"])?;
    mock.expect(&[("cuModuleLoadDataEx", 218)], &["opened Mock GPU", "failed Driver", "218"])
}

/// cust's enums lack the last three codes, and have no way to say that 2 is out of memory.
fn every_status_keeps_its_code() -> Result<()> {
    let mock = Mock::build()?;
    for call in [
        "cuInit",
        "cuDriverGetVersion",
        "cuDeviceGetCount",
        "cuDeviceGet",
        "cuDeviceGetName",
        "cuDeviceGetAttribute",
        "cuDevicePrimaryCtxRetain",
        "cuStreamCreate",
        "cuMemPoolCreate",
        "cuMemcpyAsync",
        "cuMemsetD8Async",
        "cuModuleGetFunction",
        "cuLaunchKernel",
        "cuStreamSynchronize",
    ] {
        mock.expect(&[(call, 2)], &["failed OutOfMemory"])?;
        for code in [46, 805, 810] {
            let message = format!("failed in {call} with CUDA_ERROR_MOCK (code {code})");
            mock.expect(&[(call, code)], &["failed Driver", &message])?;
        }
    }
    Ok(())
}

fn a_card_with_a_display_gets_a_shorter_deadline() -> Result<()> {
    let mock = Mock::build()?;
    mock.expect(&[], &["deadline: Some(10s)"])?;
    mock.expect(&[("MOCK_DISPLAY", 1)], &["deadline: Some(1s)"])?;
    mock.expect(&[("cuStreamSynchronize", 702)], &["failed KernelTimedOut", "display"])
}

fn an_empty_slice_is_no_part_of_the_next_allocation() -> Result<()> {
    Mock::build()?.expect_of("empty_slice", &[], &["launched 1048576 blocks"])
}

fn the_cache_makes_way_for_a_launch() -> Result<()> {
    Mock::build()?.expect_of("cached", &[("MOCK_FULL", 1)], &["launched with 0 bytes cached"])
}

fn the_target_suits_the_gpu_and_the_driver() -> Result<()> {
    let mock = Mock::build()?;
    for (capability, version, target) in [
        (75, 11000, "sm_75"),
        (89, 13000, "sm_75"),
        (90, 12020, "sm_75"),
        (90, 12030, "sm_90"),
        (120, 13000, "sm_90"),
    ] {
        let settings = [("MOCK_CAPABILITY", capability), ("MOCK_VERSION", version)];
        mock.expect(&settings, &[&format!("opened Mock GPU ({target} code")])?;
    }
    Ok(())
}

fn the_harness_never_passes_a_test_without_its_gpu() -> Result<()> {
    let mock = Mock::build()?;
    let verdict = |settings: &[(&str, u32)]| -> Result<(bool, bool)> {
        let test = ["--exact", "gpu::block::ones_sum_to_the_block_size"];
        let output = mock.child(settings)?.args(test).output()?;
        let ignored = String::from_utf8(output.stdout)?.contains("0 passed; 0 failed; 1 ignored");
        Ok((output.status.success(), ignored))
    };
    assert_eq!(verdict(&[("MOCK_DEVICES", 0)])?, (true, true));
    assert_eq!(verdict(&[("MOCK_DEVICES", 0), (REQUIRE_GPU, 1)])?, (false, false));
    assert_eq!(verdict(&[("cuInit", 803)])?, (false, false));
    Ok(())
}
