//! Runs cargo for the GPU target.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::{Backend, Error, Target};

const TRIPLE: &str = "nvptx64-nvidia-cuda";

/// The device build of one kernel crate. The [crate](crate) has an example.
#[derive(Clone, Debug)]
pub struct Builder {
    folder: PathBuf,
    target_dir: PathBuf,
    backend: Backend,
}

impl Builder {
    /// Builds the crate in `folder` with rustc's own back end. Intermediate
    /// files go under `target_dir`.
    pub fn new(folder: impl Into<PathBuf>, target_dir: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), target_dir: target_dir.into(), backend: Backend::rustc() }
    }

    /// Chooses the compiler.
    #[must_use]
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Returns the PTX. Its first line names the compiler.
    pub fn compile(&self, target: Target) -> Result<String, Error> {
        let mut cargo = self.cargo("rustc", target)?;
        cargo.args(["--crate-type=cdylib", "--message-format=json-render-diagnostics"]);
        let messages = self.run(cargo)?;
        let artifact = messages.lines().rev().find_map(|line| {
            let message: serde_json::Value = serde_json::from_str(line).ok()?;
            let mut files =
                message["filenames"].as_array()?.iter().filter_map(|file| file.as_str());
            files.find(|file| file.ends_with(".ptx")).map(PathBuf::from)
        });
        let artifact = artifact.ok_or_else(|| self.failure("cargo reported no PTX file".into()))?;
        let ptx = fs::read_to_string(&artifact).map_err(Error::io(artifact))?;
        Ok(format!("// Compiled by {}\n{}", self.backend.describe()?, tidy(&ptx)))
    }

    /// Runs clippy on the crate as it is built for `target`, with warnings denied.
    pub fn clippy(&self, target: Target) -> Result<(), Error> {
        let mut cargo = self.cargo("clippy", target)?;
        cargo.args(["--", "-Dwarnings"]);
        self.run(cargo).map(drop)
    }

    fn cargo(&self, verb: &str, target: Target) -> Result<Command, Error> {
        // Each set of flags has its own folder, so that none evicts another.
        let flavour = format!("{}-{}", self.backend.name(), target.capability());
        let mut cargo = self.backend.cargo(target)?;
        cargo.args([verb, "--lib", "--release", "-Zbuild-std=core", "--target", TRIPLE]);
        cargo.arg("--manifest-path").arg(self.folder.join("Cargo.toml"));
        cargo.arg("--target-dir").arg(self.target_dir.join(flavour));
        cargo.env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1");
        cargo.env("CARGO_PROFILE_RELEASE_DEBUG", "false");
        Ok(cargo)
    }

    fn run(&self, mut cargo: Command) -> Result<String, Error> {
        let output = cargo.output().map_err(Error::io(cargo.get_program()))?;
        if !output.status.success() {
            return Err(self.failure(String::from_utf8_lossy(&output.stderr).into_owned()));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn failure(&self, output: String) -> Error {
        let folder = self.folder.clone();
        Error::Compile { folder, output }
    }
}

/// Drops comments and blank lines, which are a third of the text.
fn tidy(ptx: &str) -> String {
    let code = ptx.lines().map(|line| line.split("//").next().unwrap_or_default().trim_end());
    code.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect()
}
