//! What a device build read, so that cargo can tell when to repeat it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

#[derive(Default)]
pub(crate) struct Inputs {
    pub files: BTreeSet<PathBuf>,
    pub variables: BTreeSet<String>,
    /// The version of `interwarp-gpu`, if it used that.
    pub library: Option<String>,
}

impl Inputs {
    /// The inputs of `artifact`, from its dep-info files and cargo's `messages`.
    /// Cargo built for the GPU under `units`, which lies in `target_dir`.
    pub fn of(artifact: &Path, messages: &[Value], units: &Path, target_dir: &Path) -> Self {
        let read = |path: PathBuf| fs::read_to_string(path).unwrap_or_default();
        let mut inputs = Self::default();
        inputs.files.extend(prerequisites(&read(artifact.with_extension("d"))));
        inputs.library = messages.iter().find_map(library_version).map(String::from);
        // The lock file stands for all packages but those named by a path.
        let is_local =
            |unit: &&Value| unit["package_id"].as_str().is_some_and(|id| id.starts_with("path+"));
        let manifests =
            messages.iter().filter(is_local).filter_map(|unit| unit["manifest_path"].as_str());
        inputs.files.extend(manifests.map(PathBuf::from));
        // What the build itself wrote would always look new.
        inputs.files.retain(|file| !file.starts_with(target_dir) && file.exists());

        // Only rustc's own dep-info files list what `env!` read. Each is named after its crate,
        // but the folder depends on the version of cargo.
        let names = messages.iter().filter_map(|unit| unit["target"]["name"].as_str());
        let names = BTreeSet::from_iter(names);
        for file in dep_info_files(units) {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            if stem.split('-').next().is_some_and(|name| names.contains(name)) {
                inputs.variables.extend(variables(&read(file)).map(String::from));
            }
        }
        inputs
    }

    pub fn extend(&mut self, other: Self) {
        self.files.extend(other.files);
        self.variables.extend(other.variables);
        self.library = other.library;
    }

    /// Asks cargo to run the build script again when any of them changes.
    pub fn watch(&self) {
        for file in &self.files {
            println!("cargo::rerun-if-changed={}", file.display());
        }
        for variable in &self.variables {
            println!("cargo::rerun-if-env-changed={variable}");
        }
    }
}

/// All the dep-info files under `folder`.
fn dep_info_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.extend(dep_info_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "d") {
            files.push(path);
        }
    }
    files
}

/// The version at the end of a unit's package id, if the unit is `interwarp-gpu`.
fn library_version(unit: &Value) -> Option<&str> {
    let id = unit["package_id"].as_str().filter(|_| unit["target"]["name"] == "interwarp_gpu")?;
    id.rsplit(['#', '@']).next()
}

/// The right side of a Makefile rule, where a backslash keeps a space in a path.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let (_, paths) = rule.lines().next().and_then(|line| line.split_once(": ")).unwrap_or_default();
    paths.replace("\\ ", "\0").split(' ').map(|path| path.replace('\0', " ").into()).collect()
}

/// The variables in rustc's dep-info, without those that cargo sets itself.
fn variables(dep_info: &str) -> impl Iterator<Item = &str> {
    let names =
        dep_info.lines().filter_map(|line| line.strip_prefix("# env-dep:")?.split('=').next());
    names.filter(|name| !name.starts_with("CARGO_") && *name != "OUT_DIR")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_paths_with_spaces() {
        let paths = prerequisites("/a\\ b/k.ptx: /a\\ b/lib.rs /c.rs\n");
        assert_eq!(paths, [Path::new("/a b/lib.rs"), Path::new("/c.rs")]);
    }

    #[test]
    fn finds_the_version_of_the_library() {
        let unit = |name, id| serde_json::json!({ "package_id": id, "target": { "name": name } });
        for id in ["path+file:///a/gpu#interwarp-gpu@0.1.7", "path+file:///interwarp-gpu#0.1.7"] {
            assert_eq!(library_version(&unit("interwarp_gpu", id)), Some("0.1.7"));
            assert_eq!(library_version(&unit("core", id)), None);
        }
    }

    #[test]
    fn reads_set_and_unset_variables() {
        let dep_info = "k: lib.rs\n# env-dep:TILE=8\n# env-dep:CARGO_PKG_NAME=k\n# env-dep:FAST\n";
        assert_eq!(variables(dep_info).collect::<Vec<_>>(), ["TILE", "FAST"]);
    }
}
