//! Runs each test on each device, under each seed.

use std::cell::RefCell;
use std::env;
use std::fmt;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::process::{self, ExitCode};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use fastrand::Rng;
use interwarp::__private::open_smaller;
use interwarp::{Device, Error, Simulation};
use libtest_mimic::{Arguments, Completion, Trial};

use crate::workload;

pub const REQUIRE_GPU: &str = "INTERWARP_REQUIRE_GPU";
pub const SEED: &str = "INTERWARP_SEED";

/// Turns a livelock on the simulator into a failure.
const STEP_LIMIT: u64 = 100_000_000;
/// A kernel cannot be stopped, so one that hangs ends the process. A test also waits for
/// the kernels of those beside it.
const GPU_PATIENCE: Duration = Duration::from_secs(240);

/// Lists tests with their names. `name<A, B>` stands for `name::<A>` and `name::<B>`.
macro_rules! tests {
    ($($name:ident $(<$($type:ident),+>)?),* $(,)?) => {
        [$(tests!(@each $name $($($type)+)?)),*].concat()
    };
    (@each $name:ident) => {
        vec![(concat!(module_path!(), "::", stringify!($name)), $name as _)]
    };
    (@each $name:ident $($type:ident)+) => {
        vec![$((
            concat!(module_path!(), "::", stringify!($name), "::", stringify!($type)),
            $name::<$type> as _,
        )),+]
    };
}

type Tests<F> = Vec<(&'static str, F)>;
type DeviceTest = fn(&Case) -> Result<()>;

/// One run of a test.
pub struct Case {
    pub device: Device,
    pub seed: u64,
    /// Whether the device is forced to run the sm_75 code.
    pub baseline: bool,
    /// The settings of its simulator.
    simulation: Simulation,
}

impl Case {
    fn new(device: Device, seed: u64, baseline: bool) -> Self {
        let device = if baseline { device.baseline() } else { device };
        Self { device, seed, baseline, simulation: simulation(seed) }
    }

    fn simulated(simulation: Simulation, seed: u64, baseline: bool) -> Self {
        let device = Device::simulated_with(simulation.clone());
        Self { simulation, ..Self::new(device, seed, baseline) }
    }

    /// This case on a fresh simulator, with changed settings.
    pub fn resimulated(&self, change: impl FnOnce(Simulation) -> Simulation) -> Self {
        Self::simulated(change(self.simulation.clone()), self.seed, self.baseline)
    }

    /// This case on its own device, forced to run the sm_75 code.
    pub fn on_baseline(&self) -> Self {
        let simulation = self.simulation.clone();
        Self { simulation, ..Self::new(self.device.clone(), self.seed, true) }
    }

    /// This case on a handle that takes the simulator's ways with keys, however few those are.
    pub fn with_small_thresholds(&self) -> Self {
        let device = interwarp::__private::Forcing::with_small_thresholds(&self.device);
        Self { device, simulation: self.simulation.clone(), ..*self }
    }

    /// Picks what suits this device. Under a sanitizer, a GPU is about as slow as the simulator.
    pub fn size<T>(&self, simulator: T, gpu: T) -> T {
        if self.device.is_simulated() || workload::is_on() { simulator } else { gpu }
    }

    pub fn rng(&self) -> Rng {
        Rng::with_seed(self.seed)
    }

    /// A counter of the simulator.
    pub fn counter(&self, name: &str) -> u64 {
        self.device.counter(name).expect("the simulator has counters")
    }
}

fn simulation(seed: u64) -> Simulation {
    Simulation::new().seed(seed).step_limit(STEP_LIMIT).deferred()
}

/// The error of a test that cannot run on this machine. It is reported as ignored.
#[derive(Debug)]
pub struct Unavailable(pub String);

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unavailable {}

#[derive(Default)]
pub struct Suite {
    trials: Vec<Trial>,
    /// Whether simulator tests also get a variant under the checker.
    checking: bool,
    /// Whether GPU tests also get a variant with the shared memory of the smallest card.
    shrinking: bool,
    gpu: Arc<Gpu>,
}

impl Suite {
    /// Runs on the simulator under `seeds` seeds, and once on the GPU.
    pub fn everywhere(&mut self, seeds: u64, tests: Tests<DeviceTest>) {
        self.simulator(seeds, tests.clone());
        self.gpu(tests);
    }

    /// Runs on the simulator alone, under `seeds` seeds.
    pub fn simulator(&mut self, seeds: u64, tests: Tests<DeviceTest>) {
        for (name, test) in tests {
            for (variant, baseline) in [("sim", false), ("sim_baseline", true)] {
                // The checker below runs this very seed on the sm_75 code.
                if baseline && self.checking && seeds == 1 {
                    continue;
                }
                self.add(variant, name, move || {
                    // The two targets share most code, so each gets its own seeds.
                    let first = if baseline { seeds } else { 0 };
                    under_seeds(first..first + seeds, |seed| {
                        test(&Case::simulated(simulation(seed), seed, baseline))
                    })
                });
            }
            if self.checking {
                // The checker is slower, so it gets a quarter of the seeds, but both targets.
                self.checked((seeds / 2).max(2), vec![(name, test)]);
            }
        }
    }

    /// Runs under the checker alone, under `seeds` seeds. The odd ones run the sm_75 code.
    pub fn checked(&mut self, seeds: u64, tests: Tests<DeviceTest>) {
        for (name, test) in tests {
            self.add("checked", name, move || {
                under_seeds(0..seeds, |seed| {
                    test(&Case::simulated(simulation(seed).checked(), seed, seed % 2 == 1))
                })
            });
        }
    }

    /// Gives the simulator tests that `register` adds a variant under the checker.
    pub fn also_checked(&mut self, register: fn(&mut Self)) {
        self.checking = true;
        register(self);
        self.checking = false;
    }

    /// Gives the GPU tests that `register` adds a variant with the code and the 64 KB of shared
    /// memory of an sm_75 card.
    pub fn also_on_a_small_card(&mut self, register: fn(&mut Self)) {
        self.shrinking = !workload::is_on();
        register(self);
        self.shrinking = false;
    }

    /// Runs on the GPU alone.
    pub fn gpu(&mut self, tests: Tests<DeviceTest>) {
        self.on_gpu(false, tests);
    }

    /// Runs on the GPU while no other test uses the card, so it may take all its memory.
    pub fn whole_gpu(&mut self, tests: Tests<DeviceTest>) {
        self.on_gpu(true, tests);
    }

    fn on_gpu(&mut self, is_alone: bool, tests: Tests<DeviceTest>) {
        for (name, test) in tests {
            let small = self.shrinking.then_some(("gpu_small", true));
            for (variant, baseline) in
                [("gpu", false), ("gpu_baseline", true)].into_iter().chain(small)
            {
                let gpu = self.gpu.clone();
                self.add(variant, name, move || {
                    let (device, turn) = (gpu.open()?, &gpu.turn);
                    let device =
                        if variant == "gpu_small" { open_smaller(0, 64 << 10)? } else { device };
                    let _alone =
                        is_alone.then(|| turn.write().unwrap_or_else(PoisonError::into_inner));
                    let _shared =
                        (!is_alone).then(|| turn.read().unwrap_or_else(PoisonError::into_inner));
                    let _watchdog = watchdog(variant, name);
                    under_seeds(0..1, |seed| test(&Case::new(device.clone(), seed, baseline)))
                });
            }
        }
    }

    /// Runs once, with no device.
    pub fn host(&mut self, tests: Tests<fn() -> Result<()>>) {
        for (name, test) in tests {
            self.add("host", name, move || catching(test));
        }
    }

    fn add(
        &mut self,
        variant: &str,
        path: &str,
        run: impl FnOnce() -> Result<()> + Send + 'static,
    ) {
        let name = path.replacen(env!("CARGO_CRATE_NAME"), variant, 1);
        if workload::is_on() && !workload::has(&name) {
            return;
        }
        self.trials.push(Trial::ignorable_test(name, || match run() {
            Ok(()) => Ok(Completion::Completed),
            Err(error) => match error.downcast_ref::<Unavailable>() {
                Some(reason) => Ok(Completion::ignored_with(reason)),
                None => Err(format!("{error:#}").into()),
            },
        }));
    }

    pub fn run(self) -> ExitCode {
        // The message goes into the test's failure, and an expected panic stays quiet.
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            LAST_PANIC.with_borrow_mut(|last| match last {
                Some(message) => *message = info.to_string(),
                None => print(info),
            });
        }));
        libtest_mimic::run(&Arguments::from_args(), self.trials).exit_code()
    }
}

thread_local! {
    /// `Some` while this thread runs a test.
    static LAST_PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

fn catching(test: impl FnOnce() -> Result<()>) -> Result<()> {
    LAST_PANIC.set(Some(String::new()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(test));
    let message = LAST_PANIC.take().unwrap_or_default();
    outcome.unwrap_or_else(|_| Err(anyhow!(message)))
}

fn under_seeds(seeds: Range<u64>, test: impl Fn(u64) -> Result<()>) -> Result<()> {
    let run = |seed| catching(|| test(seed)).with_context(|| format!("with {SEED}={seed}"));
    match env::var(SEED) {
        Ok(text) => run(text.parse().with_context(|| format!("{SEED}={text} is not a number"))?),
        Err(_) => seeds.into_iter().try_for_each(run),
    }
}

/// The card that all tests share. It is closed after the last, so a sanitizer can look for leaks.
#[derive(Default)]
struct Gpu {
    device: OnceLock<interwarp::Result<Device>>,
    turn: RwLock<()>,
}

impl Gpu {
    fn open(&self) -> Result<Device> {
        let opened = self.device.get_or_init(|| {
            let opened = Device::open(0);
            match &opened {
                Ok(device) => eprintln!("GPU: {device}"),
                Err(error) => eprintln!("GPU: {error}"),
            }
            opened
        });
        match opened {
            Ok(device) => Ok(device.clone()),
            Err(why @ (Error::CudaDisabled | Error::NoDriver | Error::NoDevice { .. })) => {
                if env::var_os(REQUIRE_GPU).is_some_and(|value| value == "1") {
                    bail!("{REQUIRE_GPU}=1, but: {why}");
                }
                bail!(Unavailable("no GPU".to_owned()))
            }
            Err(error) => bail!("the GPU does not open: {error}"),
        }
    }
}

/// Ends the process unless the result is dropped in time.
fn watchdog(variant: &'static str, name: &'static str) -> mpsc::Sender<()> {
    let (alive, dropped) = mpsc::channel();
    thread::spawn(move || {
        if dropped.recv_timeout(GPU_PATIENCE) == Err(RecvTimeoutError::Timeout) {
            eprintln!("{name} on {variant} hangs, or waits for a kernel that does");
            process::abort();
        }
    });
    alive
}
