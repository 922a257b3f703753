//! The hash maps and sets, from kernels and from the host.

mod bulk;
mod contention;
mod custom;
mod direct;
mod growth;
mod history;
mod local;
mod model;
mod paths;
mod progress;
mod script;

pub use script::{Bits, step};

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    bulk::register(suite);
    contention::register(suite);
    custom::register(suite);
    direct::register(suite);
    growth::register(suite);
    history::register(suite);
    local::register(suite);
    model::register(suite);
    paths::register(suite);
    progress::register(suite);
}
