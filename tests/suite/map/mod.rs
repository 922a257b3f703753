//! The hash map, from kernels and from the host.

mod bulk;
mod contention;
mod script;

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    bulk::register(suite);
    contention::register(suite);
}
