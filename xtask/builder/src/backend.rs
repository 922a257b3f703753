//! The two compilers and the two targets: what each needs, and its flags.

use std::env::{self, consts::EXE_EXTENSION};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Error;

pub(crate) const TRIPLE: &str = "nvptx64-nvidia-cuda";

/// The variables that name the NVVM back end's library and its rustc.
pub(crate) const NVVM_VARIABLES: [&str; 2] = ["INTERWARP_NVVM_BACKEND", "INTERWARP_NVVM_RUSTC"];

/// The oldest card that some PTX runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// The baseline.
    Sm75,
    /// Adds 128-bit atomics and `redux`.
    Sm90,
}

impl Target {
    /// The targets that a kernel crate carries.
    pub const ALL: &[Self] = &[Self::Sm75, Self::Sm90];

    /// The compute capability, as in `sm_75`.
    pub fn capability(self) -> u32 {
        match self {
            Self::Sm75 => 75,
            Self::Sm90 => 90,
        }
    }

    /// The name under which `kernel_module!` looks for it.
    pub fn file_name(self) -> String {
        format!("sm_{}.ptx", self.capability())
    }

    /// The lowest PTX version that has every instruction used, except `.b128` on the baseline.
    pub(crate) fn ptx_version(self) -> u32 {
        match self {
            Self::Sm75 => 70,
            Self::Sm90 => 83,
        }
    }

    /// libnvvm's options. Left to itself it fuses `a * b + c`, which Rust never does.
    pub(crate) fn nvvm_options(self) -> [String; 2] {
        [format!("-arch=compute_{}", self.capability()), "-fma=0".to_owned()]
    }
}

/// The compiler that turns Rust into PTX.
#[derive(Clone, Debug)]
pub struct Backend {
    rustc: PathBuf,
    nvvm: Option<PathBuf>,
}

impl Backend {
    /// rustc's own NVPTX back end, in the toolchain that cargo is using.
    pub fn rustc() -> Self {
        let rustc = env::var_os("RUSTC").map_or("rustc".into(), PathBuf::from);
        Self { rustc, nvvm: None }
    }

    /// rust-cuda's back end: the path of `librustc_codegen_nvvm.so`, and of the
    /// rustc that built it. `None` takes the path from `INTERWARP_NVVM_BACKEND`
    /// or `INTERWARP_NVVM_RUSTC`.
    pub fn nvvm(library: Option<PathBuf>, rustc: Option<PathBuf>) -> Result<Self, Error> {
        let locate = |given: Option<PathBuf>, variable: &str| {
            let missing = |problem| Error::MissingNvvm { problem };
            let path = given.or_else(|| env::var_os(variable).map(PathBuf::from));
            let path = path.ok_or_else(|| missing(format!("{variable} is not set")))?;
            if !path.is_file() {
                return Err(missing(format!("there is no file {}", path.display())));
            }
            std::path::absolute(&path).map_err(Error::io(path))
        };
        Ok(Self {
            nvvm: Some(locate(library, NVVM_VARIABLES[0])?),
            rustc: locate(rustc, NVVM_VARIABLES[1])?,
        })
    }

    pub(crate) fn name(&self) -> &'static str {
        match self.nvvm {
            Some(_) => "rustc_codegen_nvvm",
            None => "rustc-nvptx",
        }
    }

    fn ask_rustc(&self, question: &str) -> Result<String, Error> {
        let output = Command::new(&self.rustc).arg(question).output();
        let output = output.map_err(Error::io(&self.rustc))?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    /// Finds the compiler's files, and fails if a device build would miss any.
    pub(crate) fn toolchain(&self, diagnostics: Diagnostics) -> Result<Toolchain, Error> {
        let toolchain = Toolchain {
            rustc: self.rustc.clone(),
            nvvm: self.nvvm.clone(),
            version: self.ask_rustc("--version")?,
            sysroot: self.ask_rustc("--print=sysroot")?.into(),
            host: self.ask_rustc("--print=host-tuple")?,
            diagnostics,
        };
        toolchain.check_components()?;
        Ok(toolchain)
    }
}

/// How much the code can say about where it has gone wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Diagnostics {
    /// A panic only traps. The PTX then holds no path, and stays the same when lines move.
    None,
    /// A panic tells the host its file and line.
    #[default]
    Panics,
    /// Also, each instruction has its line, for NVIDIA's tools.
    Lines,
}

/// A [`Backend`] that is installed.
#[derive(Default)]
pub(crate) struct Toolchain {
    rustc: PathBuf,
    /// The path of rust-cuda's back end, if it is the one to use.
    pub nvvm: Option<PathBuf>,
    pub version: String,
    sysroot: PathBuf,
    host: String,
    pub diagnostics: Diagnostics,
}

impl Toolchain {
    /// Names the compiler, for the first line of the PTX.
    pub fn describe(&self) -> String {
        let version = self.version.split(" (").next().unwrap_or_default();
        match self.nvvm {
            Some(_) => format!("rustc_codegen_nvvm on {version}"),
            None => format!("the NVPTX back end of {version}"),
        }
    }

    /// The sources of the standard library.
    pub fn library(&self) -> PathBuf {
        self.sysroot.join("lib/rustlib/src/rust/library")
    }

    pub fn llvm_tool(&self, name: &str) -> PathBuf {
        let folder = self.sysroot.join("lib/rustlib").join(&self.host).join("bin");
        folder.join(name).with_extension(EXE_EXTENSION)
    }

    /// What rustc needs for any crate on `target`.
    pub fn flags(&self, target: Target) -> Vec<String> {
        let panic = if self.diagnostics == Diagnostics::None { "immediate-abort" } else { "abort" };
        let mut flags = vec!["-Zunstable-options".to_owned(), format!("-Cpanic={panic}")];
        // Jump threading copies `asm!` blocks, which splits warps that could share work.
        flags.push("-Zmir-enable-passes=-JumpThreading".to_owned());
        match &self.nvvm {
            None => flags.extend([
                format!("-Ctarget-cpu=sm_{}", target.capability()),
                format!("-Ctarget-feature=+ptx{}", target.ptx_version()),
            ]),
            Some(library) => flags.extend([
                format!("-Zcodegen-backend={}", library.display()),
                format!("-Cllvm-args={} --override-libm", target.nvvm_options().join(" ")),
                "-Zcrate-attr=feature(register_tool)".into(),
                "-Zcrate-attr=register_tool(nvvm_internal)".into(),
                // libnvvm rejects some operations on vectors, and `mend` knows only scalars.
                "-Cno-vectorize-slp".into(),
                "-Cno-vectorize-loops".into(),
                // The back end cannot saturate them all, so `mend` does.
                "-Zsaturating_float_casts=false".into(),
            ]),
        }
        flags
    }

    /// A cargo that does `verb` to the library in `folder`, with more `flags` for rustc.
    pub fn cargo(
        &self,
        verb: &str,
        target: Target,
        flags: &[String],
        folder: &Path,
        build_dir: &Path,
    ) -> Command {
        let beside_rustc = self.sysroot.join("bin/cargo").with_extension(EXE_EXTENSION);
        let mut cargo =
            Command::new(if beside_rustc.is_file() { beside_rustc } else { "cargo".into() });
        // A build script inherits variables that describe the host's build, and
        // under clippy or rust-analyzer a wrapper that emits no code.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_CFG_") || text.starts_with("CARGO_FEATURE_") {
                cargo.env_remove(&name);
            }
        }
        cargo
            .env_remove("RUSTC_WRAPPER")
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .env("RUSTC", &self.rustc)
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_FEATURE_NO_F16_F128", "1")
            .env("CARGO_ENCODED_RUSTFLAGS", [&self.flags(target), flags].concat().join("\x1f"))
            .env("CARGO_PROFILE_RELEASE_LTO", "false")
            .env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1")
            .env("CARGO_PROFILE_RELEASE_DEBUG", "false")
            // The cargo that runs a build script holds the lock of any configured build folder.
            .env("CARGO_BUILD_BUILD_DIR", build_dir);
        cargo.args([verb, "--quiet", "--lib", "--release", "--target", TRIPLE]);
        cargo.arg("--manifest-path").arg(folder.join("Cargo.toml"));
        cargo.arg("--target-dir").arg(build_dir);
        cargo
    }

    fn check_components(&self) -> Result<(), Error> {
        let mut parts = vec![("rust-src", self.library().join("core"))];
        if self.nvvm.is_none() {
            parts.push(("llvm-tools", self.llvm_tool("llc")));
        }
        parts.retain(|(_, path)| !path.exists());
        if parts.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = parts.iter().map(|(name, _)| *name).collect();
        let components = names.join(" ");
        Err(Error::MissingComponents { components, folder: self.sysroot.join("lib/rustlib") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_toolchain_gets_the_install_command() {
        let error = Toolchain::default().check_components();
        let message = error.unwrap_err().to_string();
        assert!(message.contains("`rustup component add rust-src llvm-tools`"));
    }

    #[test]
    fn a_missing_nvvm_back_end_points_to_the_guide() {
        let message = Backend::nvvm(Some("absent.so".into()), None).unwrap_err().to_string();
        assert!(message.contains("there is no file absent.so"), "{message}");
        assert!(message.contains("rust-gpu.github.io/rust-cuda"), "{message}");
    }
}
