//! `cargo xtask build-ptx`

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use interwarp_build::__private::{Backend, Builder, Target};

use crate::shrink;
use crate::workspace::{Workspace, for_each_target};

#[derive(clap::Args, Default)]
pub struct Options {
    /// Write nothing, and fail if the committed PTX is stale
    #[arg(long, conflicts_with_all = ["out", "backend"])]
    check: bool,
    /// Build only this kernel crate
    #[arg(long, short, value_name = "NAME")]
    package: Option<String>,
    /// The compiler. Only rustc's own back end writes the committed PTX
    #[arg(long, value_enum, default_value_t)]
    backend: Compiler,
    /// The path of librustc_codegen_nvvm.so [default: $INTERWARP_NVVM_BACKEND]
    #[arg(long, value_name = "FILE")]
    nvvm_backend: Option<PathBuf>,
    /// The rustc that built it [default: $INTERWARP_NVVM_RUSTC]
    #[arg(long, value_name = "FILE")]
    nvvm_rustc: Option<PathBuf>,
    /// Write every kernel crate's PTX to a folder for INTERWARP_PTX_DIR [default for nvvm: target/ptx-nvvm]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Options {
    pub fn checking() -> Self {
        Self { check: true, ..Self::default() }
    }
}

#[derive(clap::ValueEnum, Clone, Copy, Default)]
enum Compiler {
    #[default]
    Rustc,
    Nvvm,
}

pub fn run(options: Options) -> Result<()> {
    let workspace = Workspace::load()?;
    let (backend, out) = match options.backend {
        Compiler::Rustc => (Backend::rustc(), options.out),
        Compiler::Nvvm => (
            Backend::nvvm(options.nvvm_backend, options.nvvm_rustc)?,
            options.out.or(Some(workspace.target_dir.join("ptx-nvvm"))),
        ),
    };
    let mut crates: Vec<_> = workspace.kernel_crates.iter().collect();
    if let Some(name) = &options.package {
        crates.retain(|kernels| kernels.name == *name);
        ensure!(!crates.is_empty(), "there is no kernel crate named {name}");
    }
    let mut stale = Vec::new();
    let mut builds = Vec::new();
    for kernels in crates {
        let builder = workspace.builder(kernels).backend(backend.clone());
        if let Some(out) = &out {
            builds.push((builder, out.join(&kernels.name)));
            continue;
        }
        ensure!(
            options.package.is_none() || kernels.committed.is_some(),
            "{} has no committed PTX, and builds its own; to see that, add `--out DIR`",
            kernels.name
        );
        for (folder, feature) in kernels.committed_modules() {
            builds.push((
                feature.cloned().into_iter().fold(builder.clone(), Builder::features),
                folder,
            ));
        }
    }
    for (builder, folder) in builds {
        let mut modules = for_each_target(|target| Ok(builder.compile(target)?))?;
        if out.is_none() {
            modules[1] = shrink::without_shared_entries(&modules[1], &modules[0]);
        }
        for (target, ptx) in Target::ALL.iter().zip(modules) {
            let path = folder.join(target.file_name());
            let shown = path.strip_prefix(&workspace.root).unwrap_or(&path).display();
            if fs::read_to_string(&path).is_ok_and(|old| old == ptx) {
                eprintln!("{shown} is up to date");
            } else if options.check {
                stale.push(shown.to_string());
            } else {
                fs::create_dir_all(&folder)
                    .and_then(|()| fs::write(&path, &ptx))
                    .with_context(|| format!("cannot write {shown}"))?;
                eprintln!("wrote {shown} ({} KB)", ptx.len() / 1000);
            }
        }
    }
    ensure!(stale.is_empty(), "stale PTX: {}; run `cargo xtask build-ptx`", stale.join(", "));
    Ok(())
}
