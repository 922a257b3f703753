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

const RUNTIME: &str = "host/src/runtime";
const MARK: &str = "removable!(";
/// The calls that wait. Above the back ends, which define them, each must be marked.
const WAITS: [&str; 5] = [".synchronize(", ".follow(", ".wait_for", ".settle_for_", "work.wait("];

pub fn run() -> Result<()> {
    let root = Workspace::load()?.root;
    let sites = sites(&root, Path::new(RUNTIME))?;
    ensure!(!sites.is_empty(), "no wait is marked in {RUNTIME}");
    let suite = build_suite()?;
    if let Some(test) = first_to_fail(&suite, "")? {
        bail!("{test} fails with no wait removed");
    }
    let mut survivors = 0;
    for site in &sites {
        let test = first_to_fail(&suite, site)?;
        println!("{site}: {}", test.as_deref().unwrap_or("NO TEST FAILS"));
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
    let is_backend = path.iter().any(|folder| folder == "backend");
    let mut sites = Vec::new();
    for (line, number) in source.lines().zip(1..) {
        let code = line.split("//").next().unwrap_or_default();
        let site = format!("{}:{number}", path.display());
        if code.contains(MARK) {
            sites.push(site);
        } else if !is_backend && WAITS.iter().any(|wait| code.contains(wait)) {
            bail!("the wait at {site} is not marked: put it inside `{MARK}..)`, on one line");
        }
    }
    Ok(sites)
}

fn build_suite() -> Result<PathBuf> {
    let args = ["test", "--no-run", "--test=suite", "--message-format=json-render-diagnostics"];
    let messages = output(cargo().args(args))?;
    let messages = messages.lines().flat_map(serde_json::from_str::<Value>);
    let mut suites = messages.filter(|message| message["target"]["name"] == "suite");
    let program = suites.find_map(|suite| suite["executable"].as_str().map(PathBuf::from));
    program.context("cargo reported no test program")
}

/// Runs the stream tests without the wait at `site`, and names one that fails.
fn first_to_fail(suite: &Path, site: &str) -> Result<Option<String>> {
    let mut tests = Command::new(suite);
    // Under seed 0 no work runs before it must. Only host threads could vary the outcome.
    tests.env("INTERWARP_SEED", "0").env("INTERWARP_REMOVE_WAIT", site).arg("streams::");
    tests.args(["--skip=host_threads", "--skip=gpu", "--skip=sim_baseline::"]);
    let run = tests.output().with_context(|| format!("cannot run {}", suite.display()))?;
    let report = String::from_utf8_lossy(&run.stdout);
    let failed =
        report.lines().filter_map(|line| line.strip_prefix("---- ")?.strip_suffix(" ----"));
    let failed = failed.min().map(str::to_owned);
    ensure!(
        failed.is_some() || run.status.success(),
        "without the wait at {site} no test fails, but the suite ends with {}",
        run.status
    );
    Ok(failed)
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
