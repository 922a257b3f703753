//! Machines whose driver or GPU is missing, old or broken. A child process loads
//! a mock `libcuda.so.1` in place of the machine's own.

use std::io::ErrorKind;
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use interwarp::Device;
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
        the_target_suits_the_gpu_and_the_driver,
        the_harness_never_passes_a_test_without_its_gpu,
    ]);
}

/// The child's part: prints what happens to a small program.
pub fn open_and_use() -> Result<()> {
    let program = || {
        let device = Device::open_or_simulate(|why| println!("explained {why:?}: {why}"))?;
        println!("opened {device}");
        device.sum(&[1u32, 2])
    };
    match program() {
        Ok(sum) => println!("summed {sum}"),
        Err(error) => println!("failed {error:?}: {error}"),
    }
    Ok(())
}

const LIBRARY: &str = "libcuda.so.1";
const SIMULATED: &str = "opened interwarp simulator";

/// A folder that holds a `libcuda.so.1`.
struct Mock(TempDir);

impl Mock {
    fn build() -> Result<Self> {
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
        let output = child::output_of(&mut self.child(settings)?, "open")?;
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
    Mock::build()?.expect(&[("MOCK_INIT_STATUS", 34)], &phrases)
}

fn no_device_is_explained_and_simulated() -> Result<()> {
    let phrases = ["explained NoDevice", "CUDA_VISIBLE_DEVICES", SIMULATED, "summed 3"];
    let mock = Mock::build()?;
    mock.expect(&[("MOCK_INIT_STATUS", 100)], &phrases)?;
    mock.expect(&[("MOCK_DEVICES", 0)], &phrases)
}

fn an_old_driver_is_an_error() -> Result<()> {
    let mock = Mock::build()?;
    mock.expect(&[("MOCK_VERSION", 10020)], &["failed DriverTooOld", "CUDA 10.2", "update it"])?;
    // This one opens, but then finds the PTX too new.
    let settings = [("MOCK_VERSION", 11040), ("MOCK_LOAD_STATUS", 222)];
    mock.expect(&settings, &["opened Mock GPU", "failed DriverTooOld", "CUDA 11.4", "PTX"])
}

fn an_old_gpu_is_an_error() -> Result<()> {
    let phrases = ["failed GpuTooOld", "Mock GPU has compute capability 7.0", "7.5"];
    Mock::build()?.expect(&[("MOCK_CAPABILITY", 70)], &phrases)
}

fn a_failing_gpu_is_an_error() -> Result<()> {
    let mock = Mock::build()?;
    mock.expect(
        &[("MOCK_INIT_STATUS", 803)],
        &["failed Driver", "cuInit", "CUDA_ERROR_MOCK", "803"],
    )?;
    mock.expect(&[("MOCK_ALLOC_STATUS", 2)], &["failed OutOfMemory"])?;
    mock.expect(&[("MOCK_LOAD_STATUS", 218)], &["opened Mock GPU", "failed Driver", "218"])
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
    assert_eq!(verdict(&[("MOCK_INIT_STATUS", 803)])?, (false, false));
    Ok(())
}
