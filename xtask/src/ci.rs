//! `cargo xtask ci`

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use interwarp_build::Target;

use crate::workspace::{Workspace, cargo, output};
use crate::{bench_table, build_ptx};

const MAX_PTX_BYTES: u64 = 4_000_000;

#[derive(clap::Args)]
pub struct Options {
    /// NVIDIA's PTX assembler
    #[arg(long, value_name = "FILE", default_value = "ptxas")]
    ptxas: PathBuf,
}

pub fn run(options: Options) -> Result<()> {
    let workspace = Workspace::load()?;
    for args in [
        "fmt --all --check",
        "clippy --workspace --all-targets -- -Dwarnings",
        "clippy --package=interwarp --no-default-features -- -Dwarnings",
        "doc --workspace --no-deps --lib",
    ] {
        eprintln!("== cargo {args}");
        let mut cargo = cargo();
        let status = cargo.args(args.split(' ')).env("RUSTDOCFLAGS", "-Dwarnings").status()?;
        ensure!(status.success(), "`cargo {args}` failed");
    }

    eprintln!("== generated files");
    build_ptx::run(build_ptx::Options::checking())?;
    bench_table::run(bench_table::Options::checking())?;

    let scratch = workspace.target_dir.join("assembled");
    fs::create_dir_all(&scratch)?;
    let mut committed = 0;
    for kernels in &workspace.kernel_crates {
        for &target in Target::ALL {
            eprintln!("== clippy and ptxas: {}, sm_{}", kernels.name, target.capability());
            let builder = workspace.builder(kernels);
            builder.clippy(target)?;
            let ptx = match &kernels.committed {
                Some(folder) => {
                    let path = folder.join(target.file_name());
                    committed += path.metadata()?.len();
                    path
                }
                None => {
                    let path = scratch.join("module.ptx");
                    fs::write(&path, builder.compile(target)?)?;
                    path
                }
            };
            let mut ptxas = Command::new(&options.ptxas);
            ptxas.arg(format!("-arch=sm_{}", target.capability())).arg(ptx);
            output(ptxas.arg("-o").arg(scratch.join("module.cubin")))?;
        }
    }
    ensure!(
        committed < MAX_PTX_BYTES,
        "the committed PTX has {committed} bytes, over {MAX_PTX_BYTES}"
    );
    Ok(())
}
