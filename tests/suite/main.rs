//! The test suite. It uses the public API alone, and needs no source tree to run.
//!
//! A test's name starts with where it runs: `sim`, `sim_baseline`, `gpu`,
//! `gpu_baseline`, or `host` if it needs no device of the harness.
//!
//! | Variable | Effect |
//! |---|---|
//! | `INTERWARP_REQUIRE_GPU=1` | a missing GPU fails the GPU tests, which are otherwise ignored |
//! | `INTERWARP_SEED=n` | every test runs under this seed alone |

#[macro_use]
mod harness;

mod block;
mod freeze;
mod map;
mod queue;
mod support;
mod warp;

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut suite = harness::Suite::default();
    warp::register(&mut suite);
    block::register(&mut suite);
    freeze::register(&mut suite);
    queue::register(&mut suite);
    map::register(&mut suite);
    suite.run()
}
