//! The project's build commands: `cargo xtask --help`.

mod api;
mod bench_table;
mod build_ptx;
mod bundle;
mod charts;
mod ci;
mod orderings;
mod platforms;
mod shrink;
mod waits;
mod workspace;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Fail if an item of the released API has been removed or changed
    Api(api::Options),
    /// Compile the device code to PTX
    BuildPtx(build_ptx::Options),
    /// Write target/bundle, which runs on a GPU machine with no Rust
    Bundle(bundle::Options),
    /// Rewrite the tables and charts of docs/benchmarks.md from docs/results
    BenchTable(bench_table::Options),
    /// Run every check but the tests: formatting, lints, docs, generated files, ptxas
    Ci(ci::Options),
    /// Weaken each ordering of the library in turn, and fail unless some test does
    CheckOrderings(orderings::Options),
    /// Remove each wait of the host's runtime in turn, and fail unless some test does
    CheckWaits,
}

fn main() -> std::process::ExitCode {
    let result = match Task::parse() {
        Task::Api(options) => api::run(options),
        Task::BuildPtx(options) => build_ptx::run(options),
        Task::Bundle(options) => bundle::run(options),
        Task::BenchTable(options) => bench_table::run(options),
        Task::Ci(options) => ci::run(options),
        Task::CheckOrderings(options) => orderings::run(options),
        Task::CheckWaits => waits::run(),
    };
    match result {
        Ok(()) => std::process::ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            std::process::ExitCode::FAILURE
        }
    }
}
