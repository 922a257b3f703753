//! Compiles a kernel crate that uses `interwarp-gpu` to PTX.
//!
//! ```no_run
//! use interwarp_build::{Builder, Target};
//!
//! let ptx = Builder::new("kernels", "target/device").compile(Target::Sm90)?;
//! # Ok::<(), interwarp_build::Error>(())
//! ```

mod backend;
mod builder;
mod error;

pub use backend::{Backend, Target};
pub use builder::Builder;
pub use error::Error;
