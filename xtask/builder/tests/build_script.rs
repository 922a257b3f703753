//! Drives cargo on a small kernel crate whose `build.rs` calls `build`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Completion, Trial};

const KERNEL: &str = r#"
#![no_std]
#![cfg_attr(target_os = "cuda", feature(abi_ptx))]
#[cfg(target_os = "cuda")]
mod device;
#[cfg(not(target_os = "cuda"))]
pub const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/sm_90.ptx"));
"#;

/// The host's build never reads this file, so only the build script can notice a change.
const DEVICE: &str = r#"
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
#[unsafe(no_mangle)]
extern "ptx-kernel" fn entry(out: &mut u32) { *out = helper::N + cfg!(feature = "more") as u32; }
"#;

struct Project {
    folder: PathBuf,
}

impl Project {
    fn new(name: &str) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("build script/{name}"));
        let builder = env!("CARGO_MANIFEST_DIR");
        let manifest = format!(
            "package = {{ name = '{name}', edition = '2024' }}
             features.more = []
             dependencies.helper.path = 'helper'
             build-dependencies.interwarp-build.path = '{builder}'
             [workspace]"
        );
        let project = Self { folder };
        project.write("Cargo.toml", &manifest);
        if let Ok(lock) = fs::read_to_string(Path::new(builder).join("../../Cargo.lock")) {
            project.write("Cargo.lock", &lock);
        }
        project.write("build.rs", "fn main() { interwarp_build::build(); }");
        project.write("src/lib.rs", KERNEL);
        project.write("src/device.rs", DEVICE);
        project.write("src/main.rs", &format!("fn main() {{ print!(\"{{}}\", {name}::PTX); }}"));
        project.write("helper/Cargo.toml", "package = { name = 'helper', edition = '2024' }");
        project.write("helper/src/lib.rs", "#![no_std] pub const N: u32 = 12340;");
        project
    }

    fn write(&self, file: &str, text: &str) {
        let path = self.folder.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// The PTX, which is empty if the build failed, and cargo's messages.
    fn run(&self, backend: &str, features: &str) -> (String, String) {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(&self.folder).args(["run", "--color=never", "--features", features]);
        // The workspace's own folder, where `core` may be built already.
        cargo.arg("--target-dir").arg(Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
        cargo.env("INTERWARP_BACKEND", backend).env_remove("INTERWARP_NVVM_BACKEND");
        let output = cargo.env_remove("CARGO_TERM_QUIET").output().unwrap();
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    #[track_caller]
    fn assert_ptx_has(&self, backend: &str, features: &str, text: &str) {
        let (ptx, log) = self.run(backend, features);
        assert!(ptx.contains(text), "no {text} in:\n{ptx}\n{log}");
        let (_, log) = self.run(backend, features);
        assert!(!log.contains("Compiling"), "it was built again with no change:\n{log}");
    }
}

fn main() -> ExitCode {
    let trials = vec![
        Trial::ignorable_test("the_ptx_follows_the_source_and_the_choice", || {
            Ok(the_ptx_follows_the_source_and_the_choice())
        }),
        Trial::test("a_missing_compiler_leaves_its_cure_in_the_first_line", || {
            a_missing_compiler_leaves_its_cure_in_the_first_line();
            Ok(())
        }),
        Trial::test("none_builds_no_ptx_and_leaves_the_cure", || {
            none_builds_no_ptx_and_leaves_the_cure();
            Ok(())
        }),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn the_ptx_follows_the_source_and_the_choice() -> Completion {
    let project = Project::new("followed");
    if project.run("", "").0.contains("rustup component add") {
        return Completion::ignored_with("no device toolchain");
    }
    project.assert_ptx_has("", "", "12340");
    project.write("helper/src/lib.rs", "#![no_std] pub const N: u32 = 56780;");
    project.assert_ptx_has("", "", "56780");
    project.assert_ptx_has("", "more", "56781");
    project.assert_ptx_has("nvvm", "", "INTERWARP_NVVM_BACKEND");
    project.assert_ptx_has("rustc", "", "56780");

    project.write("src/device.rs", &DEVICE.replace("helper::N", "helper::M"));
    let (ptx, log) = project.run("rustc", "");
    assert!(ptx.is_empty() && log.contains("cannot find value `M`"), "{log}");
    assert!(log.contains("--> src/device.rs:5:") && !log.contains("panicked"), "{log}");
    Completion::Completed
}

fn a_missing_compiler_leaves_its_cure_in_the_first_line() {
    let project = Project::new("missing");
    project.assert_ptx_has("nvvm", "", "// INTERWARP_NVVM_BACKEND is not set");
    let (_, log) = project.run("nvvm", "");
    assert!(log.contains("the kernels will run only on the simulator"), "{log}");
}

fn none_builds_no_ptx_and_leaves_the_cure() {
    let project = Project::new("skipped");
    project.write("src/device.rs", "a device build would fail here");
    project.assert_ptx_has("none", "", "// INTERWARP_BACKEND was `none`; unset it");
    let (_, log) = project.run("none", "");
    assert!(!log.contains("warning"), "{log}");
}
