//! `cargo xtask ci`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Result, ensure};

use crate::workspace::{Workspace, cargo, for_each_target, output};
use crate::{api, bench_table, build_ptx, platforms};

#[derive(clap::Args)]
pub struct Options {
    /// NVIDIA's PTX assembler
    #[arg(long, value_name = "FILE", default_value = "ptxas")]
    ptxas: PathBuf,
}

pub fn run(options: Options) -> Result<()> {
    // The two have target folders of their own, and each alone leaves a core idle at times.
    thread::scope(|scope| {
        let device = scope.spawn(|| check_device_code(&options.ptxas));
        check_host_code().and(device.join().expect("a check does not panic"))
    })
}

fn check_host_code() -> Result<()> {
    for args in [
        "fmt --all --check",
        "clippy --workspace --all-targets -- -Dwarnings",
        "doc --workspace --no-deps --lib",
    ] {
        eprintln!("== cargo {args}");
        let mut cargo = cargo();
        let status = cargo.args(args.split(' ')).env("RUSTDOCFLAGS", "-Dwarnings").status()?;
        ensure!(status.success(), "`cargo {args}` failed");
    }

    platforms::run()?;

    eprintln!("== the released API");
    api::run(api::Options::default())?;

    eprintln!("== generated files");
    bench_table::run(bench_table::Options::checking())
}

fn check_device_code(ptxas: &Path) -> Result<()> {
    eprintln!("== the committed PTX");
    build_ptx::run(build_ptx::Options::checking())?;

    let workspace = Workspace::load()?;
    let scratch = workspace.target_dir.join("assembled");
    fs::create_dir_all(&scratch)?;
    for_each_target(|target| {
        let arch = format!("sm_{}", target.capability());
        for kernels in &workspace.kernel_crates {
            eprintln!("== clippy and ptxas: {}, {arch}", kernels.name);
            let builder = workspace.builder(kernels);
            builder.clippy(target)?;
            let mut folders =
                Vec::from_iter(kernels.committed_modules().into_iter().map(|it| it.0));
            if folders.is_empty() {
                fs::write(scratch.join(target.file_name()), builder.compile(target)?)?;
                folders.push(scratch.clone());
            }
            for folder in folders {
                let mut ptxas = Command::new(ptxas);
                // This checks that it assembles; optimising would take minutes.
                ptxas.args(["-O0", "-arch", &arch]).arg(folder.join(target.file_name()));
                output(ptxas.arg("-o").arg(scratch.join(format!("{arch}.cubin"))))?;
            }
        }
        Ok(())
    })?;
    Ok(())
}
