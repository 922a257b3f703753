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
    target_dir: PathBuf,
    /// More arguments and variables for each `cargo run`.
    flags: Vec<&'static str>,
    variables: Vec<(&'static str, String)>,
}

impl Project {
    fn new(name: &str) -> Self {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("build script/{name}"));
        let _ = fs::remove_dir_all(&folder);
        let builder = env!("CARGO_MANIFEST_DIR");
        let manifest = format!(
            "package = {{ name = '{name}', edition = '2024' }}
             features.more = []
             dependencies.helper = {{ path = 'helper', package = '{name}-helper' }}
             build-dependencies.interwarp-build.path = '{builder}'
             [workspace]"
        );
        // The workspace's own folder, where `core` may be built already.
        let target_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap().to_owned();
        let project = Self { folder, target_dir, flags: Vec::new(), variables: Vec::new() };
        project.write("Cargo.toml", &manifest);
        if let Ok(lock) = fs::read_to_string(Path::new(builder).join("../../Cargo.lock")) {
            project.write("Cargo.lock", &lock);
        }
        project.write("build.rs", "fn main() { interwarp_build::build(); }");
        project.write("src/lib.rs", KERNEL);
        project.write("src/device.rs", DEVICE);
        project.write("src/main.rs", &format!("fn main() {{ print!(\"{{}}\", {name}::PTX); }}"));
        // The projects share a target folder, in which cargo tells packages apart by name.
        let helper = format!("package = {{ name = '{name}-helper', edition = '2024' }}");
        project.write("helper/Cargo.toml", &helper);
        project.write("helper/src/lib.rs", "#![no_std] pub const N: u32 = 12340;");
        project
    }

    fn write(&self, file: &str, text: &str) {
        let path = self.folder.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn cargo(&self) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(&self.folder).envs(self.variables.iter().cloned());
        cargo
    }

    #[track_caller]
    fn prepare(&self, arguments: &[&str]) {
        let output = self.cargo().args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// The PTX, which is empty if the build failed, and cargo's messages.
    fn run(&self, backend: &str, features: &str) -> (String, String) {
        let mut cargo = self.cargo();
        cargo.args(["run", "--color=never", "--features", features]).args(&self.flags);
        cargo.arg("--target-dir").arg(&self.target_dir);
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
        with_toolchain("followed", the_ptx_follows_the_source_and_the_choice),
        with_toolchain("variables", the_ptx_follows_a_variable_in_either_layout_of_cargo),
        with_toolchain("operations", each_operation_compiles_or_is_named),
        with_toolchain("vendored", a_vendored_project_builds_offline_and_locked),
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

/// A test on a new project of this name, which is ignored without a device toolchain.
fn with_toolchain<F: FnOnce(Project) + Send + 'static>(project: &'static str, test: F) -> Trial {
    let name = std::any::type_name::<F>().rsplit("::").next().unwrap();
    Trial::ignorable_test(name, move || {
        let project = Project::new(project);
        if project.run("", "").0.contains("rustup component add") {
            return Ok(Completion::ignored_with("no device toolchain"));
        }
        test(project);
        Ok(Completion::Completed)
    })
}

fn the_ptx_follows_the_source_and_the_choice(project: Project) {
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
}

fn the_ptx_follows_a_variable_in_either_layout_of_cargo(mut project: Project) {
    // Each layout has its own variable, so that no file of the other can name it.
    for (is_new_layout, name) in [(false, "OLD"), (true, "NEW")] {
        let length = format!("env!({name:?}).len() as u32");
        project.write("src/device.rs", &DEVICE.replace("helper::N", &length));
        for len in [1111, 2222] {
            // Only the device build's cargo heeds it, since that one accepts unstable settings.
            let layout = ("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT", is_new_layout.to_string());
            project.variables = vec![layout, (name, "x".repeat(len))];
            project.assert_ptx_has("", "", &len.to_string());
        }
    }
}

/// tests/suite/operators.rs checks the results, on a GPU.
fn each_operation_compiles_or_is_named(project: Project) {
    let build = |expression: &str| {
        project.write("src/device.rs", &DEVICE.replace("helper::N", expression));
        project.run("", "")
    };
    let (ptx, log) = build("((*out as f32 % 7.0) as u128 as f64 as i128 as f32).to_bits()");
    // This instruction is the rounded quotient of the compiler's own remainder.
    assert!(ptx.contains(".entry entry") && !ptx.contains("cvt.rzi.f32.f32"), "{ptx}{log}");

    let (_, log) = build(r#"{ unsafe extern "C" { safe fn absent() -> u32; } absent() }"#);
    assert!(log.contains("nothing defines `absent` for the GPU"), "{log}");

    project.write("src/lib.rs", &KERNEL.replace("abi_ptx", "abi_ptx, core_intrinsics"));
    let (_, log) = build("core::intrinsics::expf32(*out as f32) as u32");
    assert!(log.contains("`entry` uses an operation") && log.contains("fexp"), "{log}");
    assert!(!log.contains("Stack dump"), "{log}");
}

fn a_vendored_project_builds_offline_and_locked(mut project: Project) {
    // In the shared folder, the vendored crates would evict the same ones from the registry.
    let shared = std::mem::replace(&mut project.target_dir, project.folder.join("target"));
    // Only `core` comes from there, which takes longer to build than all the rest.
    for flavour in ["device/rustc-nvptx-75", "device/rustc-nvptx-90"] {
        let [from, to] = [&shared, &project.target_dir].map(|folder| folder.join(flavour));
        fs::create_dir_all(&to).unwrap();
        std::os::unix::fs::symlink(from.join("sysroot"), to.join("sysroot")).unwrap();
    }
    project.prepare(&["vendor", "--respect-source-config"]);
    let sources = "source.crates-io.replace-with = 'vendor'\nsource.vendor.directory = 'vendor'";
    project.write(".cargo/config.toml", sources);
    // No registry was ever read in this home.
    project.variables = vec![("CARGO_HOME", project.folder.join("home").display().to_string())];
    project.flags = vec!["--offline", "--locked"];
    project.assert_ptx_has("", "more", "12341");

    // Now the kernel crate is itself a vendored dependency, without its dev-dependencies.
    let manifest = "package = { name = 'inner', version = '1.0.0', edition = '2024' }
                    features = { more = [], other = [] }
                    build-dependencies.interwarp-build = '*'
                    dev-dependencies.not-vendored = '1'";
    project.write("vendor/inner/Cargo.toml", manifest);
    project.write("vendor/inner/.cargo-checksum.json", r#"{"files": {}}"#);
    project.write("vendor/inner/src/device.rs", &DEVICE.replace("helper::N", "56780"));
    for file in ["build.rs", "src/lib.rs"] {
        let from = project.folder.join(file);
        fs::rename(from, project.folder.join("vendor/inner").join(file)).unwrap();
    }
    let manifest = format!(
        "package = {{ name = 'vendored', edition = '2024' }}
         dependencies.inner = {{ version = '1', features = ['more'] }}
         patch.crates-io.interwarp-build.path = '{}'
         [workspace]",
        env!("CARGO_MANIFEST_DIR")
    );
    project.write("Cargo.toml", &manifest);
    project.write("src/main.rs", r#"fn main() { print!("{}", inner::PTX); }"#);
    project.prepare(&["generate-lockfile", "--offline"]);
    project.assert_ptx_has("", "", "56781");
    assert!(!project.folder.join("vendor/inner/Cargo.lock").exists());
    let (_, log) = project.run("", "inner/other");
    assert!(log.contains("[more,other] on the host but [more] on the GPU"), "{log}");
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
