//! Runs cargo for the GPU target, and turns what it builds into PTX.

use std::env;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::backend::{Diagnostics, TRIPLE, Toolchain};
use crate::inputs::Inputs;
use crate::{Backend, Error, Target, libnvvm, link, mend, ptx, sysroot, tool};

/// The device build of one kernel crate.
#[derive(Clone, Debug)]
pub struct Builder {
    folder: PathBuf,
    target_dir: PathBuf,
    backend: Backend,
    features: Option<String>,
    diagnostics: Diagnostics,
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
            diagnostics: Diagnostics::default(),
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

    /// Chooses what the code says when it goes wrong.
    #[must_use]
    pub fn diagnostics(self, diagnostics: Diagnostics) -> Self {
        Self { diagnostics, ..self }
    }

    /// Returns the PTX. Its first line names the compiler.
    pub fn compile(&self, target: Target) -> Result<String, Error> {
        self.build(target).map(|(ptx, _)| ptx)
    }

    /// Returns the PTX and what it was made from.
    pub(crate) fn build(&self, target: Target) -> Result<(String, Inputs), Error> {
        let toolchain = self.backend.toolchain(self.diagnostics)?;
        let _lock = self.lock(target)?;
        let mut cargo = self.cargo(&toolchain, "rustc", target)?;
        cargo.arg("--message-format=json-render-diagnostics");
        // The files of this crate, with these features, that cargo knows nothing of.
        let stem = format!("unit-{:x}", hash((&self.folder, &self.features, self.diagnostics)));
        let stem = self.flavour_dir(target).join(stem);
        let kind = if toolchain.nvvm.is_some() {
            let module = self.without_spaces(&stem.with_extension("ll"))?;
            cargo.args(["--crate-type=cdylib", "--"]);
            cargo.arg(format!("-Cllvm-args=--final-module-path {module}"));
            "ptx"
        } else {
            cargo.arg("--crate-type=staticlib");
            "a"
        };
        let messages = tool::messages(&mut cargo, &self.folder)?;
        self.check_features(&messages)?;
        let artifact = tool::artifacts(&messages, kind).pop();
        let artifact = artifact.ok_or_else(|| self.failure("cargo reported no output file"))?;

        let ptx = match &toolchain.nvvm {
            None => cached(&stem, &artifact, || {
                tool::empty_folder(&stem)?;
                link::link(&toolchain, target, &artifact, &self.folder, &stem)
            })?,
            Some(backend) => cached(&stem, &stem.with_extension("ll"), || {
                match mend::for_nvvm(&tool::read(&stem.with_extension("ll"))?) {
                    Some(module) => {
                        libnvvm::compile(backend, &target.nvvm_options(), &module, &self.folder)
                    }
                    None => tool::read(&artifact),
                }
            })?,
        };
        let ptx = ptx::finish(&ptx).map_err(|cause| self.failure(cause))?;
        let units = self.flavour_dir(target).join(TRIPLE);
        let inputs = Inputs::of(&artifact, &messages, &units, &self.target_dir);
        Ok((format!("// Compiled by {}\n{ptx}", toolchain.describe()), inputs))
    }

    /// The lock file and the root manifest, which choose the dependencies and the profile.
    pub(crate) fn workspace_files(&self) -> Result<[PathBuf; 2], Error> {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.args(["locate-project", "--workspace", "--message-format=plain", "--manifest-path"]);
        cargo.arg(self.vendoring_project().unwrap_or(&self.folder).join("Cargo.toml"));
        let manifest = PathBuf::from(tool::run(&mut cargo, &self.folder)?.trim_end());
        Ok([manifest.with_file_name("Cargo.lock"), manifest])
    }

    /// Runs clippy on the crate as it is built for `target`, with warnings denied.
    pub fn clippy(&self, target: Target) -> Result<(), Error> {
        let toolchain = self.backend.toolchain(self.diagnostics)?;
        let _lock = self.lock(target)?;
        let mut cargo = self.cargo(&toolchain, "clippy", target)?;
        tool::run(cargo.args(["--", "-Dwarnings"]), &self.folder).map(drop)
    }

    /// Each set of flags has its own folder, so that none evicts another.
    fn flavour_dir(&self, target: Target) -> PathBuf {
        let panics = if self.diagnostics == Diagnostics::None { "-silent" } else { "" };
        self.target_dir.join(format!("{}-{}{panics}", self.backend.name(), target.capability()))
    }

    /// Keeps other builds from changing the flavour's files while this one uses them.
    fn lock(&self, target: Target) -> Result<File, Error> {
        let path = self.flavour_dir(target).with_extension("lock");
        let file = fs::create_dir_all(&self.target_dir).and_then(|()| File::create(&path));
        let file = file.map_err(Error::io(path))?;
        // As in cargo, a file system without locks is no error.
        let _ = file.lock();
        Ok(file)
    }

    /// A cargo for the crate's library, once `core` is built for it.
    fn cargo(&self, toolchain: &Toolchain, verb: &str, target: Target) -> Result<Command, Error> {
        let build_dir = self.flavour_dir(target);
        let sysroot = build_dir.join("sysroot");
        sysroot::prepare(toolchain, target, &sysroot)?;
        let flags = [format!("--sysroot={}", sysroot.display())];
        let project = self.vendoring_project();
        let folder = project.unwrap_or(&self.folder);
        let mut cargo = toolchain.cargo(verb, target, &flags, folder, &build_dir);
        if self.diagnostics == Diagnostics::Lines {
            let lines =
                if toolchain.nvvm.is_some() { "line-tables-only" } else { "line-directives-only" };
            cargo.env("CARGO_PROFILE_RELEASE_DEBUG", lines);
        }
        if project.is_some() {
            // Only a build script builds a vendored crate, and cargo tells it its package.
            let [name, version] = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION"]
                .map(|variable| env::var(variable).map_err(|_| Error::NotABuildScript));
            cargo.arg("--locked").arg(format!("--package={}@{}", name?, version?));
        } else if let Some(features) = &self.features {
            cargo.args(["--no-default-features", "--features", features]);
        }
        Ok(cargo)
    }

    /// The project into which `cargo vendor` copied the crate, if it did. Such a crate cannot
    /// be built by itself: its lock file is read-only, and its dev-dependencies are missing.
    fn vendoring_project(&self) -> Option<&Path> {
        let mut above = self.folder.ancestors().skip(1);
        let project = above.find(|folder| folder.join("Cargo.lock").is_file());
        project.filter(|_| self.folder.join(".cargo-checksum.json").is_file())
    }

    /// Fails if a vendored crate got other features than on the host. Cargo lets only the
    /// project's manifests choose those.
    fn check_features(&self, messages: &[Value]) -> Result<(), Error> {
        let (Some(wanted), Some(_)) = (&self.features, self.vendoring_project()) else {
            return Ok(());
        };
        let built = messages.iter().rev().find_map(|message| message["features"].as_array());
        let built = Vec::from_iter(built.into_iter().flatten().flat_map(Value::as_str)).join(",");
        if built == *wanted {
            return Ok(());
        }
        Err(self.failure(format!(
            "it is vendored, and has the features [{wanted}] on the host but [{built}] on the \
             GPU. Turn them on where the project's Cargo.toml names the dependency."
        )))
    }

    /// `path` for one of LLVM's arguments, which rustc splits at spaces.
    fn without_spaces(&self, path: &Path) -> Result<String, Error> {
        let is_whole = |path: &&Path| !path.to_string_lossy().contains(char::is_whitespace);
        // Cargo runs rustc in the workspace's root, unless the crate is vendored.
        let root = self.workspace_files()?[0].with_file_name("");
        let relative = path.strip_prefix(root).ok().filter(|_| self.vendoring_project().is_none());
        let whole = [path].into_iter().chain(relative).find(is_whole);
        let cure = "NVVM cannot write under a path with spaces; set CARGO_TARGET_DIR to another";
        whole.map(|path| path.display().to_string()).ok_or_else(|| self.failure(cure))
    }

    fn failure(&self, cause: impl Into<String>) -> Error {
        Error::compile(&self.folder, cause)
    }
}

/// The PTX that `make` gives, which is kept under `stem` for as long as `input` stays the same.
fn cached(
    stem: &Path,
    input: &Path,
    make: impl FnOnce() -> Result<String, Error>,
) -> Result<String, Error> {
    let steps = [include_str!("link.rs"), include_str!("mend.rs"), include_str!("backend.rs")];
    let key = format!("// {:x}\n", hash((fs::read(input).map_err(Error::io(input))?, steps)));
    let (path, unfinished) = (stem.with_extension("ptx"), stem.with_extension("part"));
    if let Some(ptx) = fs::read_to_string(&path).ok().filter(|ptx| ptx.starts_with(&key)) {
        return Ok(ptx);
    }
    let ptx = key + &make()?;
    tool::write(&unfinished, &ptx)?;
    fs::rename(unfinished, &path).map_err(Error::io(path))?;
    Ok(ptx)
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
