//! Builds `core` and `compiler_builtins` for the GPU, from the toolchain's `rust-src`.
//!
//! Cargo's `-Zbuild-std` would do that too, but it resolves all the dependencies of `std`,
//! which a vendored or offline build does not have. The two crates here have none.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink as link_folder;
use std::path::Path;

// A symbolic link would need a privilege there.
#[cfg(windows)]
use junction::create as link_folder;

use crate::backend::{TRIPLE, Toolchain};
use crate::{Error, Target, tool};

/// The sources lie behind a link, so that no path of the machine changes a symbol's name.
/// `alloc` is not built. It chooses the features of `compiler_builtins`, whose names vary.
const MANIFEST: &str = r#"
package = { name = "device-sysroot", edition = "2024" }
lib.path = "lib.rs"
workspace.exclude = ["library"]
dependencies.alloc = { path = "library/alloc", features = ["compiler-builtins-mem"] }
"#;

/// Makes `folder` a sysroot for `target`, unless this compiler has done so with these flags.
pub(crate) fn prepare(toolchain: &Toolchain, target: Target, folder: &Path) -> Result<(), Error> {
    let mut flags = ["-Zforce-unstable-if-unmarked", "--cap-lints=warn"].map(String::from).to_vec();
    // Optimising would destroy what `mend` repairs, and libnvvm optimises the code later anyway.
    flags.extend(toolchain.nvvm.is_some().then(|| "-Cno-prepopulate-passes".to_owned()));
    let stamp =
        format!("{}\n{:?}\n{flags:?}\n{MANIFEST}", toolchain.version, toolchain.flags(target));
    if fs::read_to_string(folder.join("stamp")).is_ok_and(|old| old == stamp) {
        return Ok(());
    }
    // Cargo does not notice that the crates beside it were built on another `core`.
    tool::empty_folder(&folder.with_file_name(TRIPLE))?;
    tool::empty_folder(folder)?;
    let (project, libraries) =
        (folder.join("project"), folder.join("lib/rustlib").join(TRIPLE).join("lib"));
    tool::empty_folder(&libraries)?;
    write_project(toolchain, &project)?;

    let mut cargo = toolchain.cargo("build", target, &flags, &project, &project.join("target"));
    cargo.arg("--offline");
    cargo.args(["--package=compiler_builtins", "--message-format=json-render-diagnostics"]);
    let messages = tool::messages(cargo.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "3"), &project)?;
    for kind in ["rlib", "rmeta"] {
        for file in tool::artifacts(&messages, kind) {
            // rustc pairs a crate's two files by name, and cargo gives only some a hash.
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            let name = format!("{}.{kind}", stem.split('-').next().unwrap_or_default());
            fs::copy(&file, libraries.join(name)).map_err(Error::io(&file))?;
        }
    }
    fs::remove_dir_all(&project).map_err(Error::io(project))?;
    tool::write(&folder.join("stamp"), &stamp)
}

fn write_project(toolchain: &Toolchain, project: &Path) -> Result<(), Error> {
    tool::empty_folder(project)?;
    tool::write(&project.join("Cargo.toml"), MANIFEST)?;
    tool::write(&project.join("lib.rs"), "")?;
    link_folder(toolchain.library(), project.join("library")).map_err(Error::io(project))
}
