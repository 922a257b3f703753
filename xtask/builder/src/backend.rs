//! The two compilers and the two targets: what each needs, and its flags.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Error;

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
    fn ptx_version(self) -> u32 {
        match self {
            Self::Sm75 => 70,
            Self::Sm90 => 83,
        }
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

    /// Names the compiler, for the first line of the PTX.
    pub(crate) fn describe(&self) -> Result<String, Error> {
        let version = self.ask_rustc("--version")?;
        let version = version.split(" (").next().unwrap_or_default();
        Ok(match self.nvvm {
            Some(_) => format!("rustc_codegen_nvvm on {version}"),
            None => format!("the NVPTX back end of {version}"),
        })
    }

    /// A cargo that compiles for `target`, once the toolchain is known to be whole.
    pub(crate) fn cargo(&self, target: Target) -> Result<Command, Error> {
        let sysroot = PathBuf::from(self.ask_rustc("--print=sysroot")?);
        self.check_components(&sysroot, &self.ask_rustc("--print=host-tuple")?)?;

        // Jump threading copies `asm!` blocks, which splits warps that could share work.
        let mut flags =
            ["-Zunstable-options", "-Cpanic=immediate-abort", "-Zmir-enable-passes=-JumpThreading"]
                .map(String::from)
                .to_vec();
        let capability = target.capability();
        match &self.nvvm {
            None => flags.extend([
                format!("-Ctarget-cpu=sm_{capability}"),
                format!("-Ctarget-feature=+ptx{}", target.ptx_version()),
                "-Clinker-flavor=llbc".into(),
            ]),
            Some(library) => flags.extend([
                format!("-Zcodegen-backend={}", library.display()),
                format!("-Cllvm-args=-arch=compute_{capability} --override-libm"),
                "-Zcrate-attr=feature(register_tool)".into(),
                "-Zcrate-attr=register_tool(nvvm_internal)".into(),
                "-Zsaturating_float_casts=false".into(),
            ]),
        }

        let beside_rustc = sysroot.join("bin/cargo");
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
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        Ok(cargo)
    }

    fn check_components(&self, sysroot: &Path, host: &str) -> Result<(), Error> {
        let mut parts = vec![("rust-src", "src/rust/library/core".to_owned())];
        if self.nvvm.is_none() {
            parts.push(("llvm-tools", format!("{host}/bin/llc")));
            parts.push((
                "llvm-bitcode-linker",
                format!("{host}/bin/self-contained/llvm-bitcode-linker"),
            ));
        }
        let folder = sysroot.join("lib/rustlib");
        parts.retain(|(_, path)| !folder.join(path).exists());
        if parts.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = parts.iter().map(|(name, _)| *name).collect();
        let components = names.join(" ");
        Err(Error::MissingComponents { components, folder })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_toolchain_gets_the_install_command() {
        let error = Backend::rustc().check_components(Path::new("no-such-sysroot"), "host");
        let message = error.unwrap_err().to_string();
        assert!(message.contains("`rustup component add rust-src llvm-tools llvm-bitcode-linker`"));
    }

    #[test]
    fn a_missing_nvvm_back_end_points_to_the_guide() {
        let message = Backend::nvvm(Some("absent.so".into()), None).unwrap_err().to_string();
        assert!(message.contains("there is no file absent.so"), "{message}");
        assert!(message.contains("rust-gpu.github.io/rust-cuda"), "{message}");
    }
}
