//! Small races, each aimed at orderings that the containers' own tests do not need.
//! `cargo xtask check-orderings` shows which.
//!
//! Each block has one thread, so that block scope is too narrow.

mod index;
mod map;
mod queue;

use interwarp::LaunchOptions;

use crate::harness::Suite;

/// As many as the simulator keeps resident.
const RIVALS: u32 = 3;

pub fn register(suite: &mut Suite) {
    index::register(suite);
    map::register(suite);
    queue::register(suite);
}

fn rivals() -> LaunchOptions {
    LaunchOptions::new().blocks(RIVALS).block_threads(1)
}
