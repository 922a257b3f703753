//! `cargo xtask check-waits`
//!
//! The runtime marks each wait and dependency with `removable!`, and a variable picks the one
//! to remove. So this needs only the build of the suite that `cargo test` makes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::workspace::{Workspace, cargo, output};

const SOURCES: &str = "host/src";
const MARK: &str = "removable!(";
/// The calls that wait. In the runtime each must be marked, except in the back ends, which
/// define them.
const WAITS: [&str; 5] = [".synchronize(", ".follow(", ".wait_for", ".settle_for_", "work.wait("];
/// The one wait that no stream test can miss, since the simulator has no other library. On a GPU,
/// python/tests/test_frameworks.py drops a result that another stream is still reading.
const UNSIMULATED: &str = ".wait_for_other_libraries(";

pub fn run() -> Result<()> {
    let root = Workspace::load()?.root;
    let sites = sites(&root, Path::new(SOURCES))?;
    ensure!(!sites.is_empty(), "no wait is marked in {SOURCES}");
    let tests = StreamTests::build()?;
    if let Some(test) = tests.first_to_fail("")? {
        bail!("{test} fails with no wait removed");
    }
    let mut survivors = 0;
    for site in &sites {
        let test = tests.first_to_fail(site)?;
        println!("{site}: {}", test.unwrap_or("NO TEST FAILS"));
        survivors += usize::from(test.is_none());
    }
    println!("{} of {} removals fail a test", sites.len() - survivors, sites.len());
    ensure!(survivors == 0, "{survivors} waits can be removed with every stream test passing");
    Ok(())
}

/// The `path:line` of each marked wait in a file or a folder of the checkout.
fn sites(root: &Path, path: &Path) -> Result<Vec<String>> {
    if !root.join(path).is_dir() {
        return sites_in(path, &fs::read_to_string(root.join(path))?);
    }
    let entries = fs::read_dir(root.join(path))?.map(|entry| Ok(path.join(entry?.file_name())));
    let mut entries = entries.collect::<Result<Vec<_>>>()?;
    entries.sort();
    Ok(entries.iter().map(|entry| sites(root, entry)).collect::<Result<Vec<_>>>()?.concat())
}

fn sites_in(path: &Path, source: &str) -> Result<Vec<String>> {
    let is_in = |name| path.iter().any(|folder| folder == name);
    let must_mark = is_in("runtime") && !is_in("backend");
    let mut sites = Vec::new();
    for (line, number) in source.lines().zip(1..) {
        let code = line.split("//").next().unwrap_or_default();
        let site = format!("{}:{number}", path.display());
        if code.contains(MARK) {
            sites.push(site);
        } else if must_mark
            && !code.contains(UNSIMULATED)
            && WAITS.iter().any(|wait| code.contains(wait))
        {
            bail!("the wait at {site} is not marked: put it inside `{MARK}..)`, on one line");
        }
    }
    Ok(sites)
}

struct StreamTests {
    program: PathBuf,
    names: Vec<String>,
}

impl StreamTests {
    fn build() -> Result<Self> {
        let args = ["test", "--no-run", "--test=suite", "--message-format=json-render-diagnostics"];
        let messages = output(cargo().args(args))?;
        let messages = messages.lines().flat_map(serde_json::from_str::<Value>);
        let mut suites = messages.filter(|message| message["target"]["name"] == "suite");
        let program = suites.find_map(|suite| suite["executable"].as_str().map(PathBuf::from));
        let program = program.context("cargo reported no test program")?;
        // A test with several host threads could fail by luck.
        let filter = ["streams::", "--skip=gpu", "--skip=sim_baseline::", "--skip=host_threads"];
        let list = output(Command::new(&program).arg("--list").args(filter))?;
        let names = list.lines().filter_map(|line| line.strip_suffix(": test")).map(str::to_owned);
        Ok(Self { program, names: names.collect() })
    }

    /// Runs the tests without the wait at `site`, until one fails. A crash is no such failure.
    fn first_to_fail(&self, site: &str) -> Result<Option<&str>> {
        for name in &self.names {
            let mut test = Command::new(&self.program);
            // Under seed 0 no work runs before it must.
            test.env("INTERWARP_SEED", "0").env("INTERWARP_REMOVE_WAIT", site);
            let status = test.args(["--exact", name]).output()?.status;
            ensure!(
                status.code().is_some(),
                "without the wait at {site}, {name} ends with {status}"
            );
            if !status.success() {
                return Ok(Some(name));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marked_waits_are_found_and_bare_ones_refused() {
        let path = Path::new("runtime/a.rs");
        let marked = "/// stream.synchronize()\nremovable!(stream.synchronize())?;";
        assert_eq!(sites_in(path, marked).unwrap(), ["runtime/a.rs:2"]);
        let error = sites_in(path, "stream.synchronize()?;").unwrap_err();
        assert!(error.to_string().contains("runtime/a.rs:1 is not marked"), "{error}");
    }
}
