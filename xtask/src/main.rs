//! The project's build commands: `cargo xtask --help`.

mod build_ptx;
mod workspace;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Compile the device code to PTX
    BuildPtx(build_ptx::Options),
}

fn main() -> std::process::ExitCode {
    let result = match Task::parse() {
        Task::BuildPtx(options) => build_ptx::run(options),
    };
    match result {
        Ok(()) => std::process::ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            std::process::ExitCode::FAILURE
        }
    }
}
