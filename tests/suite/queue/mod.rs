//! The queue, from kernels and from the host.

mod audit;
mod batches;
mod bulk;
mod contention;
pub mod linearizability;
mod progress;
mod relaxed;
mod whole_batches;
mod wraps;

pub use audit::{Cargo, run_script, step};
pub use wraps::{LAP_WRAP, start_at};

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    linearizability::register(suite);
    contention::register(suite);
    progress::register(suite);
    batches::register(suite);
    bulk::register(suite);
    relaxed::register(suite);
    whole_batches::register(suite);
    wraps::register(suite);
}
