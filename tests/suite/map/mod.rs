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
mod updates;
mod wear;

pub use script::{Bits, step};
pub use wear::register as register_wear;

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    bulk::register(suite);
    contention::register(suite);
    custom::register(suite);
    suite.also_on_a_small_card(direct::register);
    growth::register(suite);
    history::register(suite);
    local::register(suite);
    model::register(suite);
    suite.also_on_a_small_card(paths::register);
    progress::register(suite);
    updates::register(suite);
    wear::register_races(suite);
}
