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
    pub fn of(artifact: &Path, messages: &[Value], target_dir: &Path) -> Self {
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

        // Only rustc's own dep-info files list what `env!` read.
        let units = fs::read_dir(artifact.with_file_name("deps")).into_iter().flatten().flatten();
        for unit in units.map(|entry| entry.path()) {
            if unit.extension().is_some_and(|extension| extension == "d") {
                inputs.variables.extend(variables(&read(unit)).map(String::from));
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
