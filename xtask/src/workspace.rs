//! What the commands need to know about the checkout.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use anyhow::{Context, Result, ensure};
use interwarp_build::__private::{Builder, Diagnostics, Target, chosen_diagnostics};
use serde_json::Value;

pub struct Workspace {
    pub root: PathBuf,
    pub target_dir: PathBuf,
    pub kernel_crates: Vec<KernelCrate>,
}

/// A package with a `[package.metadata.interwarp]` table.
pub struct KernelCrate {
    pub name: String,
    pub folder: PathBuf,
    /// Where its committed PTX lies, if it has any.
    pub committed: Option<PathBuf>,
    /// Its cargo features, without `default`.
    features: Vec<String>,
}

impl KernelCrate {
    /// The folder of each committed module. In a crate with features, each feature has one.
    pub fn committed_modules(&self) -> Vec<(PathBuf, Option<&String>)> {
        match &self.committed {
            None => Vec::new(),
            Some(folder) if self.features.is_empty() => vec![(folder.clone(), None)],
            Some(folder) => self.features.iter().map(|it| (folder.join(it), Some(it))).collect(),
        }
    }
}

impl Workspace {
    pub fn load() -> Result<Self> {
        let metadata = output(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
        let metadata: Value = serde_json::from_str(&metadata)?;
        let packages = metadata["packages"].as_array().into_iter().flatten();
        let kernel_crates = packages.filter_map(|package| {
            let table = package["metadata"].get("interwarp")?;
            let folder = Path::new(package["manifest_path"].as_str()?).parent()?;
            let features = package["features"].as_object()?.keys();
            Some(KernelCrate {
                name: package["name"].as_str()?.to_owned(),
                folder: folder.to_owned(),
                committed: table["ptx"].as_str().map(|ptx| folder.join(ptx)),
                features: features.filter(|name| *name != "default").cloned().collect(),
            })
        });
        let path =
            |key: &str| metadata[key].as_str().map(PathBuf::from).context("bad cargo metadata");
        Ok(Self {
            root: path("workspace_root")?,
            target_dir: path("target_directory")?,
            kernel_crates: kernel_crates.collect(),
        })
    }

    pub fn builder(&self, kernels: &KernelCrate) -> Builder {
        let diagnostics =
            if kernels.committed.is_some() { Diagnostics::None } else { chosen_diagnostics() };
        Builder::new(&kernels.folder, self.target_dir.join("device")).diagnostics(diagnostics)
    }
}

/// Does `work` for all targets at once, and returns the results in the order of `Target::ALL`.
pub fn for_each_target<T: Send>(work: impl Fn(Target) -> Result<T> + Sync) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let threads: Vec<_> = Target::ALL.iter().map(|it| scope.spawn(|| work(*it))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a build does not panic")).collect()
    })
}

pub fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// Runs a command, shows its standard error, and returns its standard output.
pub fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}
