//! `cargo xtask bundle`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use interwarp_build::__private::Target;
use serde_json::Value;

use crate::workspace::{Workspace, cargo, for_each_target, output};

const MAX_BYTES: u64 = 60_000_000;

#[derive(clap::Args)]
pub struct Options {
    /// The folder that holds the headers in `cuco/` and `rapids/`, to build the benchmark's peers
    #[arg(long, value_name = "DIR")]
    cuco: Option<PathBuf>,
    /// The benchmark's peers, as host/benches/peers/build.sh has built them for that machine
    #[arg(long, value_name = "DIR", conflicts_with = "cuco")]
    peers: Option<PathBuf>,
    /// PTX from `build-ptx --backend nvvm`, to run as well as that from rustc's own back end
    #[arg(long, value_name = "DIR")]
    nvvm_ptx: Option<PathBuf>,
    /// Input with known answers, laid out as .ci/check-data describes
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The Python package, as `maturin build --release` makes it in python/
    #[arg(long, value_name = "FILE")]
    wheel: Option<PathBuf>,
}

pub fn run(options: Options) -> Result<()> {
    let workspace = Workspace::load()?;
    let bundle = workspace.target_dir.join("bundle");
    if bundle.exists() {
        fs::remove_dir_all(&bundle)?;
    }

    let mut sources = vec![
        (workspace.root.join("xtask/bundle"), "."),
        (workspace.root.join(".ci/check-data"), "bin/check-data"),
        (workspace.root.join("host/benches/peers"), "peers"),
    ];
    sources.extend(options.data.map(|dir| (dir, "data")));
    if let Some(wheel) = &options.wheel {
        let name = wheel.file_name().context("a wheel is a file")?;
        copy(wheel, &bundle.join("python").join(name))?;
        let folders = ["python/tests", "python/benches", "python/examples"];
        sources.extend(folders.map(|folder| (workspace.root.join(folder), folder)));
    }
    let mut packed = vec!["bin", "tests", "ptx"];
    let headers = options.cuco.iter().flat_map(|dir| {
        [(dir.join("cuco"), "peers/include/cuco"), (dir.join("rapids"), "peers/include/rapids")]
    });
    let built = [(options.peers, "peers/built"), (options.nvvm_ptx, "ptx-nvvm")];
    for (from, to) in headers.chain(built.into_iter().filter_map(|(dir, to)| Some((dir?, to)))) {
        copy(&from, &bundle.join(to)).with_context(|| format!("cannot copy {}", from.display()))?;
        packed.push(to);
    }
    // This comes first: without a device toolchain it fails, where a build script only warns.
    write_ptx(&workspace, &bundle.join("ptx"))?;
    for (from, to) in executables()? {
        let to = bundle.join(to);
        copy(&from, &to)?;
        output(Command::new("strip").arg(&to))?;
    }
    // The headers pack well, and so does the library's PTX, which is most of each program.
    let pack = ["--create", "--xz", "--remove-files", "--file=programs.tar.xz"];
    output(
        Command::new("tar")
            .env("XZ_OPT", "-T0 --lzma2=preset=1,dict=64MiB")
            .args(pack)
            .args(packed)
            .current_dir(&bundle),
    )?;
    let mut bytes = bundle.join("programs.tar.xz").metadata()?.len();
    for (from, to) in sources {
        bytes += copy(&from, &bundle.join(to))
            .with_context(|| format!("cannot copy {}", from.display()))?;
    }
    ensure!(bytes < MAX_BYTES, "the bundle has {bytes} bytes, over its limit of {MAX_BYTES}");
    eprintln!(
        "wrote {} ({} MB); on the GPU machine, run its run.sh",
        bundle.display(),
        bytes / 1_000_000
    );
    Ok(())
}

/// Writes the PTX whose kernels the sanitizers must all see: all but the benchmark's.
fn write_ptx(workspace: &Workspace, folder: &Path) -> Result<()> {
    for kernels in workspace.kernel_crates.iter().filter(|it| it.name != "interwarp-workloads") {
        let folder = folder.join(&kernels.name);
        fs::create_dir_all(&folder)?;
        let builder = workspace.builder(kernels);
        for_each_target(|target| {
            Ok(fs::write(folder.join(target.file_name()), builder.compile(target)?)?)
        })?;
    }
    Ok(())
}

/// Builds the programs and tests that use a device, each with its place in the bundle.
fn executables() -> Result<Vec<(PathBuf, PathBuf)>> {
    let common = ["--workspace", "--release", "--message-format=json-render-diagnostics"];
    let programs = "--example=tour --example=group_by --bin=shortest-paths --bin=kmers --bin=point-cloud --bin=collatz --bench=cases";
    let tests = "--no-run --test=suite --example=group_by --bin=shortest-paths";
    let mut found = Vec::new();
    for (verb, targets, folder) in [("build", programs, "bin"), ("test", tests, "tests")] {
        let mut cargo = cargo();
        // The caller's choice may be `none`, which would leave the programs without PTX.
        cargo.env("INTERWARP_BACKEND", "rustc").arg(verb).args(common).args(targets.split(' '));
        let messages = output(&mut cargo)?;
        for line in messages.lines() {
            let message: Value = serde_json::from_str(line)?;
            if let Some(folder) = message["out_dir"].as_str() {
                ensure_ptx(Path::new(folder))?;
            }
            let (Some(path), Some(name)) =
                (message["executable"].as_str(), message["target"]["name"].as_str())
            else {
                continue;
            };
            // Cargo also builds each package's programs for its tests and benchmarks.
            let was_asked_for =
                targets.split(' ').any(|target| target.ends_with(&format!("={name}")));
            if was_asked_for && (verb == "build" || message["profile"]["test"] == true) {
                found.push((path.into(), Path::new(folder).join(name)));
            }
        }
    }
    Ok(found)
}

/// Fails if a build script wrote to `out_dir` a module that has no code.
fn ensure_ptx(out_dir: &Path) -> Result<()> {
    for path in Target::ALL.iter().map(|target| out_dir.join(target.file_name())) {
        if let Ok(text) = fs::read_to_string(&path) {
            ensure!(text.contains(".entry "), "{} has no kernels: {text}", path.display());
        }
    }
    Ok(())
}

/// Copies a file or a folder, and returns its size.
fn copy(from: &Path, to: &Path) -> Result<u64> {
    if from.is_dir() {
        let names = fs::read_dir(from)?.map(|entry| Ok(entry?.file_name()));
        return names
            .map(|name: Result<_>| name.and_then(|name| copy(&from.join(&name), &to.join(&name))))
            .sum();
    }
    fs::create_dir_all(to.parent().context("a file has a folder")?)?;
    Ok(fs::copy(from, to)?)
}
