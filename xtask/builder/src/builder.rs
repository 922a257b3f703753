//! Runs cargo for the GPU target.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::inputs::Inputs;
use crate::{Backend, Error, Target};

const TRIPLE: &str = "nvptx64-nvidia-cuda";

/// The device build of one kernel crate.
#[derive(Clone, Debug)]
pub struct Builder {
    folder: PathBuf,
    target_dir: PathBuf,
    backend: Backend,
    features: Option<String>,
}

impl Builder {
    /// Builds the crate in `folder` with rustc's own back end. Intermediate
    /// files go under `target_dir`.
    pub fn new(folder: impl Into<PathBuf>, target_dir: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            target_dir: target_dir.into(),
            backend: Backend::rustc(),
            features: None,
        }
    }

    /// Chooses the compiler.
    #[must_use]
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Turns on exactly these features, separated by commas, instead of the default ones.
    #[must_use]
    pub fn features(self, features: String) -> Self {
        Self { features: Some(features), ..self }
    }

    /// Returns the PTX. Its first line names the compiler.
    pub fn compile(&self, target: Target) -> Result<String, Error> {
        self.build(target).map(|(ptx, _)| ptx)
    }

    /// Returns the PTX and what it was made from.
    pub(crate) fn build(&self, target: Target) -> Result<(String, Inputs), Error> {
        let mut cargo = self.cargo("rustc", target)?;
        cargo.args(["--crate-type=cdylib", "--message-format=json-render-diagnostics"]);
        let _lock = self.lock(target)?;
        let messages = self.run(cargo)?;
        let messages: Vec<Value> = messages.lines().flat_map(serde_json::from_str).collect();
        let files = messages.iter().filter_map(|message| message["filenames"].as_array()).flatten();
        let artifact = files.filter_map(Value::as_str).rfind(|file| file.ends_with(".ptx"));
        let artifact = artifact.ok_or_else(|| self.failure("cargo reported no PTX file".into()))?;
        let ptx = fs::read_to_string(artifact).map_err(Error::io(artifact))?;
        let ptx = admit_128_bits(tidy(&ptx));
        let ptx = format!("// Compiled by {}\n{ptx}", self.backend.describe()?);
        Ok((ptx, Inputs::of(Path::new(artifact), &messages, &self.target_dir)))
    }

    /// The root manifest and the lock file, which choose the profile and the dependencies.
    pub(crate) fn workspace_files(&self) -> Result<[PathBuf; 2], Error> {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.args(["locate-project", "--workspace", "--message-format=plain", "--manifest-path"]);
        cargo.arg(self.folder.join("Cargo.toml"));
        let manifest = PathBuf::from(self.run(cargo)?.trim_end());
        Ok([manifest.with_file_name("Cargo.lock"), manifest])
    }

    /// Runs clippy on the crate as it is built for `target`, with warnings denied.
    pub fn clippy(&self, target: Target) -> Result<(), Error> {
        let mut cargo = self.cargo("clippy", target)?;
        cargo.args(["--", "-Dwarnings"]);
        self.run(cargo).map(drop)
    }

    /// Each set of flags has its own folder, so that none evicts another.
    fn flavour_dir(&self, target: Target) -> PathBuf {
        self.target_dir.join(format!("{}-{}", self.backend.name(), target.capability()))
    }

    /// Keeps a build with other features from replacing the PTX before it is read.
    fn lock(&self, target: Target) -> Result<File, Error> {
        let path = self.flavour_dir(target).with_extension("lock");
        let file = fs::create_dir_all(&self.target_dir).and_then(|()| File::create(&path));
        let file = file.map_err(Error::io(path))?;
        // As in cargo, a file system without locks is no error.
        let _ = file.lock();
        Ok(file)
    }

    fn cargo(&self, verb: &str, target: Target) -> Result<Command, Error> {
        let mut cargo = self.backend.cargo(target)?;
        cargo.args([verb, "--quiet", "--lib", "--release", "-Zbuild-std=core", "--target", TRIPLE]);
        cargo.arg("--manifest-path").arg(self.folder.join("Cargo.toml"));
        cargo.arg("--target-dir").arg(self.flavour_dir(target));
        if let Some(features) = &self.features {
            cargo.args(["--no-default-features", "--features", features]);
        }
        // The cargo that runs a build script holds the lock of any configured build folder.
        cargo.env("CARGO_BUILD_BUILD_DIR", self.flavour_dir(target));
        cargo.env("CARGO_PROFILE_RELEASE_LTO", "false");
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

/// Raises the PTX version to 8.3 if the module has `.b128`. A comment keeps the old
/// version, which the host asks for when it loads an entry that has no `.b128`.
fn admit_128_bits(ptx: String) -> String {
    let version = ptx.lines().find_map(|line| line.strip_prefix(".version "));
    let is_older = |version: &&str| version.parse().is_ok_and(|number: f64| number < 8.3);
    match version.filter(is_older) {
        Some(old) if ptx.contains(".b128") => {
            let raised = format!(".version 8.3 // {old} without 128-bit registers");
            ptx.replacen(&format!(".version {old}"), &raised, 1)
        }
        _ => ptx,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_128_bits_raise_the_version() {
        for (old, code, new) in [
            ("7.0", "ld.b128", "8.3 // 7.0 without 128-bit registers"),
            ("7.0", "ld.b64", "7.0"),
            ("10.0", "ld.b128", "10.0"),
        ] {
            let module = |version| format!(".version {version}\n{code}\n");
            assert_eq!(admit_128_bits(module(old)), module(new));
        }
    }
}
