//! Checks the checker, and a GPU against the same memory model. Kernels
//! declared here have no PTX, and run on the simulator alone.

mod litmus;
mod orderings;
mod program;
mod reports;
mod safe_races;
mod stress;

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    litmus::register(suite);
    orderings::register(suite);
    reports::register(suite);
    safe_races::register(suite);
    stress::register(suite);
}
