//! The committed PTX. Each feature has a module of its own, so a change to one feature
//! rewrites only its files, and a program carries only the features that it calls.

use interwarp_gpu::__private::Module;
use interwarp_gpu::__ptx_text;

macro_rules! modules {
    ($($feature:literal),*) => {
        /// Each feature's name and PTX.
        pub const MODULES: &[(&str, &Module)] = &[$(($feature, {
            static MODULE: Module = Module {
                name: env!("CARGO_PKG_NAME"),
                baseline: __ptx_text!("../ptx/", $feature, "/sm_75.ptx"),
                sm90: __ptx_text!("../ptx/", $feature, "/sm_90.ptx"),
            };
            &MODULE
        })),*];
    };
}

modules!(
    "group",
    "join",
    "keys",
    "map",
    "partition",
    "queue",
    "reduce",
    "rows",
    "scan",
    "scheduler",
    "sketch",
    "sort",
    "table",
    "tally",
    "vote"
);

/// The PTX of the kernels in the Rust module `path`, which lies under that of a feature.
/// `#[kernel]` calls it at compile time.
pub(crate) const fn interwarp_module(path: &str) -> &'static Module {
    let path = path.as_bytes().split_at("interwarp_kernels::".len()).1;
    let mut len = 0;
    while len < path.len() && path[len] != b':' {
        len += 1;
    }
    let mut rest = MODULES;
    while let [(feature, module), others @ ..] = rest {
        if feature.as_bytes().eq_ignore_ascii_case(path.split_at(len).0) {
            return module;
        }
        rest = others;
    }
    panic!("a kernel lies outside the features that `modules!` lists")
}
