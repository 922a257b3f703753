//! The test suite. It uses the public API alone, and needs no source tree to run.
//!
//! A test's name starts with where it runs: `sim`, `sim_baseline`, `checked`,
//! `gpu`, `gpu_baseline`, or `host` if it needs no device of the harness.
//!
//! | Variable | Effect |
//! |---|---|
//! | `INTERWARP_REQUIRE_GPU=1` | a missing GPU fails the GPU tests, which are otherwise ignored |
//! | `INTERWARP_SEED=n` | every test runs under this seed alone |
//! | `INTERWARP_WORKLOAD=1` | only [the sanitizers' workload](workload) runs |
//!
//! With the arguments `--soak SECONDS` or `--soak-calls SECONDS` it runs [a soak](soak) instead.

#[macro_use]
mod harness;

mod accessors;
mod algorithms;
mod allocations;
mod api;
mod atomics;
mod block;
mod checker;
mod child;
mod columns;
mod compiling;
mod contexts;
mod diagnostics;
mod driver;
mod errors;
mod freeze;
mod fuzz;
mod grid;
mod group;
mod growth;
mod hazards;
mod keys;
mod launches;
mod lifetimes;
mod limits;
mod map;
mod math;
mod memory;
mod numbers;
mod operators;
mod properties;
mod queue;
mod recipes;
mod reduce;
mod scheduler;
mod signatures;
mod simulator;
mod sketch;
mod soak;
mod streams;
mod support;
mod sync;
mod teams;
mod unwinding;
mod warp;
mod workload;
mod wraps;

use std::process::ExitCode;

interwarp_gpu::kernel_module!();

fn main() -> ExitCode {
    if let Some(code) = child::play_role() {
        return code;
    }
    if let Some(code) = soak::run_if_asked() {
        return code;
    }
    let mut suite = harness::Suite::default();
    atomics::register(&mut suite);
    suite.also_checked(accessors::register);
    warp::register(&mut suite);
    suite.also_checked(block::register);
    suite.also_checked(grid::register);
    suite.also_checked(sync::register);
    suite.also_checked(hazards::register);
    freeze::register(&mut suite);
    suite.also_checked(queue::register);
    suite.also_checked(map::register);
    map::register_wear(&mut suite);
    suite.also_checked(group::register);
    columns::register(&mut suite);
    scheduler::register(&mut suite);
    suite.also_checked(algorithms::register);
    suite.also_checked(keys::register);
    keys::views::register(&mut suite);
    suite.also_checked(sketch::register);
    reduce::register(&mut suite);
    operators::register(&mut suite);
    math::register(&mut suite);
    signatures::register(&mut suite);
    properties::register(&mut suite);
    launches::register(&mut suite);
    compiling::register(&mut suite);
    api::register(&mut suite);
    streams::register(&mut suite);
    lifetimes::register(&mut suite);
    allocations::register(&mut suite);
    growth::register(&mut suite);
    fuzz::register(&mut suite);
    memory::register(&mut suite);
    diagnostics::register(&mut suite);
    errors::register(&mut suite);
    limits::register(&mut suite);
    wraps::register(&mut suite);
    soak::register(&mut suite);
    workload::register(&mut suite);
    driver::register(&mut suite);
    contexts::register(&mut suite);
    recipes::register(&mut suite);
    simulator::register(&mut suite);
    suite.also_checked(teams::register);
    suite.also_checked(unwinding::register);
    checker::register(&mut suite);
    suite.run()
}
