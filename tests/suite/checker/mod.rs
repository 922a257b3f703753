//! Checks the checker. These kernels have no PTX, and run on the simulator alone.

mod litmus;
mod program;
mod reports;

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    litmus::register(suite);
    reports::register(suite);
}
