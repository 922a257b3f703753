//! What can go wrong in a device build.

use std::io;
use std::path::{Path, PathBuf};

/// Why there is no PTX. Each message names the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The Rust toolchain lacks parts that a device build needs.
    #[error(
        "the device toolchain is incomplete; install it with `rustup component add {components}`"
    )]
    #[non_exhaustive]
    MissingComponents {
        /// Their names, separated by spaces.
        components: String,
        /// Where they would be installed.
        folder: PathBuf,
    },
    /// The NVVM back end was asked for, but is not where it was said to be.
    #[error(
        "{problem}. The NVVM back end needs rust-cuda's librustc_codegen_nvvm.so, named by \
         INTERWARP_NVVM_BACKEND, and the nightly rustc that built it, named by \
         INTERWARP_NVVM_RUSTC. To install them, see \
         https://rust-gpu.github.io/rust-cuda/guide/getting_started.html"
    )]
    #[non_exhaustive]
    MissingNvvm {
        /// What is missing.
        problem: String,
    },
    /// The user asked for no PTX.
    #[error("INTERWARP_BACKEND was `none`; unset it, and build again")]
    NoBackend,
    /// `INTERWARP_BACKEND` names no compiler.
    #[error("INTERWARP_BACKEND is `{name}`, but must be `rustc`, `nvvm` or `none`")]
    #[non_exhaustive]
    UnknownBackend {
        /// Its value.
        name: String,
    },
    /// Cargo's variables for build scripts are not set.
    #[error("interwarp-build must be called from a kernel crate's build.rs")]
    NotABuildScript,
    /// The compiler rejected the crate.
    #[error("the device build of {} failed:\n\n{output}", folder.display())]
    #[non_exhaustive]
    Compile {
        /// The crate's folder.
        folder: PathBuf,
        /// The compiler's messages.
        output: String,
    },
    /// A program could not be run, or a file could not be read or written.
    #[error("cannot use {}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The program or file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
}

impl Error {
    pub(crate) fn compile(folder: &Path, output: impl Into<String>) -> Self {
        Self::Compile { folder: folder.to_owned(), output: output.into() }
    }

    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        let path = path.into();
        |source| Self::Io { path, source }
    }
}
