//! What a kernel that goes wrong tells its author, and printing.

use anyhow::{Result, bail};
use interwarp::{Buffer, Device, Error, LaunchOptions, Simulation, for_each_seed};
use interwarp_test_kernels::faults::{Bug, SOURCE, announce, misbehave, pass_unordered};

use crate::child;
use crate::harness::{Case, Suite};
use crate::support::assert_error;

pub fn register(suite: &mut Suite) {
    suite.gpu(tests![a_trap_says_where_it_was]);
    suite.everywhere(1, tests![kernels_print_as_the_host_does]);
    suite.simulator(1, tests![a_fault_has_its_file_and_line]);
    suite.host(tests![a_failure_names_the_stale_load]);
}

/// The number of the first line of the kernels' file that has `text`.
fn line_of(text: &str) -> u32 {
    SOURCE.lines().position(|line| line.contains(text)).expect("the file has it") as u32 + 1
}

/// The device of a child's role, by the name of its variant.
fn device(variant: &str) -> Result<Device> {
    let device = if variant.starts_with("sim") { Device::simulated() } else { Device::open(0)? };
    Ok(if variant.ends_with("baseline") { device.baseline() } else { device })
}

/// What a child prints that plays `role` on a device like the case's.
fn output_of(case: &Case, role: &str) -> Result<String> {
    let kind = if case.device.is_simulated() { "sim" } else { "gpu" };
    let target = if case.baseline { "_baseline" } else { "" };
    child::output_of(&mut child::suite()?, &format!("{role} on {kind}{target}"))
}

/// The child's part: a trap ends its process's use of the GPU.
pub fn trap(bug: &str, variant: &str) -> Result<()> {
    let Some(bug) = BUGS.iter().map(|it| it.0).find(|known| format!("{known:?}") == bug) else {
        bail!("{bug} is no bug");
    };
    let device = device(variant)?;
    let mut words = Buffer::zeroed(&device, 1)?;
    let options = LaunchOptions::new().grid_shape([3, 2, 1]).block_shape([40, 2, 1]);
    let launch = device.launch_with(options, misbehave, (bug, 5, 43, words.atomic_view()));
    assert_error!(words.to_vec(), Error::KernelFailed { .. });
    drop((words, device));
    println!("{}", launch.expect_err("the kernel traps"));
    Ok(())
}

const BUGS: [(Bug, &str); 5] = [
    (Bug::Panic, ": a kernel's own message"),
    (Bug::GlobalOverrun, ": index out of bounds"),
    (Bug::SharedOverrun, ": index out of bounds"),
    (Bug::ArrayOverrun, " ("),
    (Bug::UnequalSides, " ("),
];

fn a_trap_says_where_it_was(case: &Case) -> Result<()> {
    for (bug, message) in BUGS {
        let (error, line) =
            (output_of(case, &format!("{bug:?}"))?, line_of(&format!("Bug::{bug:?} =>")));
        let place = format!("faults.rs:{line}, in block [2, 1, 0], thread [3, 1, 0]{message}");
        assert!(
            error.starts_with("the kernel `misbehave` panicked at") && error.contains(&place),
            "{error}"
        );
    }
    Ok(())
}

fn a_fault_has_its_file_and_line(case: &Case) -> Result<()> {
    let bugs = BUGS.iter().map(|it| it.0).chain([Bug::WaitForEver, Bug::ForeignShuffle]);
    for bug in bugs {
        let (mut words, line) = (case.zeroed(1)?, line_of(&format!("Bug::{bug:?} =>")));
        let options = LaunchOptions::new().blocks(1).block_threads(1);
        assert_error!(
            case.device.launch_with(options, misbehave, (bug, 0, 0, words.atomic_view())),
            Error::Simulator { fault, .. }
                if fault.line == Some(line) && fault.file.as_ref().is_some_and(|it| it.ends_with("faults.rs")),
            &format!("faults.rs:{line}")
        );
    }
    Ok(())
}

const NUMBER: f64 = -1234.5678e-7;

/// The child's part: only its standard output shows what a kernel prints.
pub fn print(variant: &str) -> Result<()> {
    let options = LaunchOptions::new().blocks(1).block_threads(64);
    device(variant)?.launch_with(options, announce, (NUMBER, Bug::Livelock, 600))?;
    Ok(())
}

fn kernels_print_as_the_host_does(case: &Case) -> Result<()> {
    let expected = format!(
        "block 0 has {NUMBER}, -0.00, {:e} and 0x0258\n\
         Livelock is 100%s größer than Some((-1, 'x')), {NUMBER:.30}\n{}\n\n",
        1.0 / NUMBER,
        "-".repeat(600)
    );
    assert_eq!(output_of(case, "print")?, expected);
    Ok(())
}

fn a_failure_names_the_stale_load() -> Result<()> {
    for asserts in [true, false] {
        let outcome = for_each_seed(Simulation::new().checked(), 0..100, |device| {
            let mut words = Buffer::zeroed(device, 3)?;
            let options = LaunchOptions::new().blocks(2).block_threads(1);
            device.launch_with(options, pass_unordered, (asserts, words.atomic_view()))?;
            assert_eq!(words.to_vec()?, [1, 7, 7]);
            Ok(())
        });
        let text = outcome.expect_err("some seed gives a stale value").to_string();
        let notes = Vec::from_iter(text.lines().filter(|line| line.starts_with("  note: ")));
        let [note] = notes[..] else { bail!("{text}") };
        let (load, store) =
            note.split_once(" read the stale value 0, and missed the store of 7 ").expect(note);
        assert!(load.contains(&format!("faults.rs:{}:", line_of("the stale load"))), "{note}");
        assert!(store.contains(&format!("faults.rs:{}:", line_of("the missed store"))), "{note}");
        assert!(
            load.ends_with("block 1, thread 0") && store.ends_with("block 0, thread 0"),
            "{note}"
        );
    }
    Ok(())
}
