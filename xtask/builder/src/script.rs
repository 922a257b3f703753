//! What a kernel crate's `build.rs` calls.

use std::path::{Path, PathBuf};
use std::{env, fs, process, thread};

use crate::backend::{Diagnostics, NVVM_VARIABLES};
use crate::inputs::Inputs;
use crate::{Backend, Builder, Error, Target};

const CHOICE: &str = "INTERWARP_BACKEND";
const LINE_INFO: &str = "INTERWARP_LINE_INFO";

/// What turns Rust into PTX. [`build_with`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compiler {
    /// rustc's own NVPTX back end. It works on a stable toolchain that has the
    /// components `rust-src` and `llvm-tools`.
    Rustc,
    /// rust-cuda's `rustc_codegen_nvvm`, as named by `INTERWARP_NVVM_BACKEND`
    /// and `INTERWARP_NVVM_RUSTC`.
    Nvvm,
}

/// Compiles the calling package's library for the GPU, into `OUT_DIR`, with the
/// compiler that `INTERWARP_BACKEND` names. The [crate](crate) has an example.
///
/// If that compiler is not installed, the build goes on with a warning: the
/// kernels run on the simulator, and a launch on a GPU says what to install.
/// `INTERWARP_BACKEND=none` chooses that outcome, which is the quickest way to the simulator.
/// Any other failure prints its cause and ends the build script.
pub fn build() {
    println!("cargo::rerun-if-env-changed={CHOICE}");
    let choice = env::var_os(CHOICE).unwrap_or_default();
    build_by(parse(&choice.to_string_lossy()).unwrap_or_else(|error| fail(&error)));
}

/// Compiles the calling package's library for the GPU as [`build`] does, but with
/// `compiler`, whatever `INTERWARP_BACKEND` says.
///
/// ```no_run
/// interwarp_build::build_with(interwarp_build::Compiler::Nvvm);
/// ```
pub fn build_with(compiler: Compiler) {
    build_by(Some(compiler));
}

/// With no compiler, the modules only say how to get PTX.
fn build_by(compiler: Option<Compiler>) {
    println!("cargo::rerun-if-changed=Cargo.toml");
    // The device build runs this same script again.
    if env::var_os("CARGO_CFG_TARGET_OS").is_some_and(|os| os == "cuda") {
        return;
    }
    run(compiler).unwrap_or_else(|error| fail(&error)).watch();
}

fn fail(error: &Error) -> ! {
    eprintln!("{error}");
    process::exit(1)
}

fn parse(choice: &str) -> Result<Option<Compiler>, Error> {
    match choice {
        "" | "rustc" => Ok(Some(Compiler::Rustc)),
        "nvvm" => Ok(Some(Compiler::Nvvm)),
        "none" => Ok(None),
        _ => Err(Error::UnknownBackend { name: choice.to_owned() }),
    }
}

/// What `INTERWARP_LINE_INFO` asks for.
pub fn chosen_diagnostics() -> Diagnostics {
    if env::var_os(LINE_INFO).is_some_and(|it| it == "1") {
        Diagnostics::Lines
    } else {
        Diagnostics::Panics
    }
}

/// Writes the PTX, and returns all that it depends on.
fn run(compiler: Option<Compiler>) -> Result<Inputs, Error> {
    let from_cargo = |name| env::var_os(name).map(PathBuf::from).ok_or(Error::NotABuildScript);
    let (folder, out) = (from_cargo("CARGO_MANIFEST_DIR")?, from_cargo("OUT_DIR")?);
    let features = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
    let builder =
        Builder::new(folder, device_dir(&out)).features(features).diagnostics(chosen_diagnostics());

    let mut inputs = Inputs::default();
    inputs.variables.extend([LINE_INFO.to_owned()]);
    let backend = match compiler {
        None => Err(Error::NoBackend),
        Some(Compiler::Rustc) => Ok(Backend::rustc()),
        Some(Compiler::Nvvm) => {
            inputs.variables.extend(NVVM_VARIABLES.map(String::from));
            inputs.files.extend(NVVM_VARIABLES.iter().filter_map(env::var_os).map(PathBuf::from));
            Backend::nvvm(None, None)
        }
    };
    // A launch quotes the first line of a module that has no code.
    let cure = |why: &Error| vec![format!("// {why}\n"); Target::ALL.len()];
    let texts = match backend.and_then(|backend| compile(&builder.backend(backend), &mut inputs)) {
        Err(chosen @ Error::NoBackend) => cure(&chosen),
        Err(missing @ (Error::MissingComponents { .. } | Error::MissingNvvm { .. })) => {
            if let Error::MissingComponents { folder, .. } = &missing {
                inputs.files.insert(folder.clone());
            }
            println!("cargo::warning=the kernels will run only on the simulator: {missing}");
            cure(&missing)
        }
        result => result?,
    };
    if let Some(version) = &inputs.library {
        // `kernel_module!` compares it with the version that the host's build has.
        println!("cargo::rustc-env=INTERWARP_PTX_VERSION={version}");
    }
    for (target, text) in Target::ALL.iter().zip(texts) {
        let path = out.join(target.file_name());
        fs::write(&path, text).map_err(Error::io(path))?;
    }
    Ok(inputs)
}

/// The PTX of each target.
fn compile(builder: &Builder, inputs: &mut Inputs) -> Result<Vec<String>, Error> {
    let builds: Vec<_> = thread::scope(|scope| {
        let start = |&target| scope.spawn(move || builder.build(target));
        let threads: Vec<_> = Target::ALL.iter().map(start).collect();
        threads.into_iter().map(|thread| thread.join().expect("a build does not panic")).collect()
    });
    let mut texts = Vec::new();
    for build in builds {
        let (text, read) = build?;
        texts.push(text);
        inputs.extend(read);
    }
    inputs.files.extend(builder.workspace_files()?);
    Ok(texts)
}

/// A folder beside cargo's profiles, so that they and all kernel crates share one `core`.
fn device_dir(out_dir: &Path) -> PathBuf {
    let scripts = out_dir.ancestors().take(4).find(|folder| folder.ends_with("build"));
    let target_dir = scripts.and_then(|scripts| scripts.parent()?.parent());
    target_dir.unwrap_or(out_dir).join("device")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn profiles_share_one_device_folder() {
        for out_dir in ["t/debug/build/a-1/out", "t/release/build/b/2/out"] {
            assert_eq!(device_dir(Path::new(out_dir)), Path::new("t/device"));
        }
        assert_eq!(device_dir(Path::new("elsewhere")), Path::new("elsewhere/device"));
    }

    #[test]
    fn a_wrong_choice_lists_the_right_ones() {
        assert_eq!(parse("").unwrap(), Some(Compiler::Rustc));
        assert!(parse("nvcc").unwrap_err().to_string().contains("`rustc`, `nvvm` or `none`"));
    }
}
