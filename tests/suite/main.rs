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

mod aggregate;
mod atomics;
mod block;
mod child;
mod driver;
mod errors;
mod freeze;
mod grid;
mod launches;
mod map;
mod numbers;
mod properties;
mod queue;
mod reduce;
mod simulator;
mod streams;
mod support;
mod warp;

use std::process::ExitCode;

fn main() -> ExitCode {
    if let Some(code) = child::play_role() {
        return code;
    }
    let mut suite = harness::Suite::default();
    atomics::register(&mut suite);
    warp::register(&mut suite);
    block::register(&mut suite);
    grid::register(&mut suite);
    freeze::register(&mut suite);
    queue::register(&mut suite);
    map::register(&mut suite);
    aggregate::register(&mut suite);
    reduce::register(&mut suite);
    properties::register(&mut suite);
    launches::register(&mut suite);
    streams::register(&mut suite);
    errors::register(&mut suite);
    driver::register(&mut suite);
    simulator::register(&mut suite);
    suite.run()
}
