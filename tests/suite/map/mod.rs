//! The hash map, from kernels and from the host.

mod bulk;
mod contention;
mod script;

pub use script::{Bits, K4V4, K8V8, Map, SizeClass, step};

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    bulk::register(suite);
    contention::register(suite);
}
