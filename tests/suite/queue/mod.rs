//! The queue, from kernels and from the host.

mod audit;
mod bulk;
mod contention;
mod linearizability;
mod progress;

pub use audit::{Cargo, run_script, step};

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    linearizability::register(suite);
    contention::register(suite);
    progress::register(suite);
    bulk::register(suite);
}
