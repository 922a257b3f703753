//! Compiles the host crate in each way that it can reach the driver, and for each system.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::workspace::{cargo, output};

/// `.ci/run` installs these where it can.
const OTHER_SYSTEMS: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"];

pub fn run() -> Result<()> {
    // All other checks have `cuda` with `INTERWARP_LAZY_DRIVER`, from .cargo/config.toml.
    for features in ["", "cuda", "cuda,dynamic-loading"] {
        clippy(&format!("--package=interwarp --features={features}"))?;
    }
    for target in OTHER_SYSTEMS {
        if is_installed(target)? {
            let packages = "--package=interwarp --package=interwarp-gpu --package=interwarp-build";
            clippy(&format!("{packages} --features=interwarp/dynamic-loading --target={target}"))?;
        } else {
            eprintln!("skipped: the check for {target}; run `rustup target add {target}`");
        }
    }
    Ok(())
}

fn clippy(args: &str) -> Result<()> {
    let args = format!("clippy --no-default-features {args} -- -Dwarnings");
    eprintln!("== cargo {args}");
    let status = cargo().args(args.split(' ')).env("INTERWARP_LAZY_DRIVER", "0").status()?;
    ensure!(status.success(), "`cargo {args}` failed");
    Ok(())
}

fn is_installed(target: &str) -> Result<bool> {
    let folder = output(Command::new("rustc").args(["--print=target-libdir", "--target", target]))?;
    Ok(Path::new(folder.trim_end()).is_dir())
}
