//! Runs the programs of the toolchain, and reads cargo's messages.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::Error;

/// Returns the program's standard output. A failure is one of building the crate in `folder`.
pub(crate) fn run(command: &mut Command, folder: &Path) -> Result<String, Error> {
    let output = command.output().map_err(Error::io(command.get_program()))?;
    if !output.status.success() {
        return Err(Error::compile(folder, String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Runs a cargo that builds the crate in `folder`, and returns its JSON messages.
pub(crate) fn messages(cargo: &mut Command, folder: &Path) -> Result<Vec<Value>, Error> {
    Ok(run(cargo, folder)?.lines().flat_map(serde_json::from_str).collect())
}

/// The files with this extension that cargo says it made, in the order of their making.
pub(crate) fn artifacts(messages: &[Value], extension: &str) -> Vec<PathBuf> {
    let files = messages.iter().filter_map(|message| message["filenames"].as_array()).flatten();
    let files = files.filter_map(Value::as_str).map(PathBuf::from);
    files.filter(|file| file.extension().is_some_and(|it| it == extension)).collect()
}

pub(crate) fn read(path: &Path) -> Result<String, Error> {
    fs::read_to_string(path).map_err(Error::io(path))
}

pub(crate) fn write(path: &Path, text: &str) -> Result<(), Error> {
    fs::write(path, text).map_err(Error::io(path))
}

/// Makes `path` an empty folder.
pub(crate) fn empty_folder(path: &Path) -> Result<(), Error> {
    if path.exists() {
        fs::remove_dir_all(path).map_err(Error::io(path))?;
    }
    fs::create_dir_all(path).map_err(Error::io(path))
}
