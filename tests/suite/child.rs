//! Runs this binary again, for what a process can do only once.

use std::env;
use std::process::{Command, ExitCode};

use anyhow::{Result, bail, ensure};

use crate::harness::{REQUIRE_GPU, SEED};
use crate::{contexts, diagnostics, driver, soak, streams};

const ROLE: &str = "INTERWARP_SUITE_ROLE";

/// This binary, without the caller's settings for the harness.
pub fn suite() -> Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.env_remove(REQUIRE_GPU).env_remove(SEED);
    Ok(command)
}

/// Has `command` play a role in place of running tests, and returns what it prints.
pub fn output_of(command: &mut Command, role: &str) -> Result<String> {
    let output = command.env(ROLE, role).output()?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "the child ended with {}: {complaint}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Does nothing unless this process is a child with a role.
pub fn play_role() -> Option<ExitCode> {
    let play = |role: &str| match role {
        "open" => driver::open_and_use(),
        "empty_slice" => driver::launch_on_an_empty_slice(),
        "cached" => driver::launch_beside_a_cache(),
        "contexts" => contexts::keep_contexts(),
        "unfinished" => streams::unfinished::leave_nothing_unfinished(),
        "copies" => streams::unfinished::copy_there_and_back(),
        "blocked" => streams::unfinished::launch_beside_a_blocked_launch(),
        "soak" => soak::calls::run_on_the_simulator(),
        _ => match role.split_once(" on ") {
            Some(("print", variant)) => diagnostics::print(variant),
            Some((bug, variant)) => diagnostics::trap(bug, variant),
            None => bail!("{ROLE}={role} is no role"),
        },
    };
    let result = play(&env::var(ROLE).ok()?).inspect_err(|error| eprintln!("{error:#}"));
    Some(result.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}
