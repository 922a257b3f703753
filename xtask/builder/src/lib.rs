//! Compiles a kernel crate that uses `interwarp-gpu` to PTX, from that crate's
//! own `build.rs`:
//!
//! ```no_run
//! # #[allow(clippy::needless_doctest_main)]
//! fn main() {
//!     interwarp_build::build();
//! }
//! ```
//!
//! The crate's `lib.rs` then takes the PTX in:
//!
//! ```ignore
//! #![no_std]
//! interwarp_gpu::kernel_module!(env!("OUT_DIR"));
//! ```
//!
//! | Variable | Meaning |
//! |---|---|
//! | `INTERWARP_BACKEND` | `rustc`, the default, or `nvvm`: see [`Compiler`] |
//! | `INTERWARP_NVVM_BACKEND` | the path of `librustc_codegen_nvvm.so` |
//! | `INTERWARP_NVVM_RUSTC` | the path of the nightly rustc that built it |
//!
//! Only the package's library is built for the GPU: with the features that are
//! on, in the release profile of its own workspace. Dependencies that need `std`
//! go under `[target.'cfg(not(target_os = "cuda"))'.dependencies]`.

mod backend;
mod builder;
mod error;
mod inputs;
mod script;

pub use script::{Compiler, build, build_with};
// For xtask. Not part of the API.
#[doc(hidden)]
pub use {
    backend::{Backend, Target},
    builder::Builder,
    error::Error,
};
