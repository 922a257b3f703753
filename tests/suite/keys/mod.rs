//! Keys of any type: the index, `unique`, `is_in`, group-by and the joins, each against a model on the host.

mod aggregate;
mod arrow;
mod errors;
mod hazards;
mod index;
mod join;
mod kernels;
mod shards;
pub mod table;
mod take;
mod tallies;
pub mod views;
mod ways;

use interwarp::__private::Forcing;
use interwarp::Device;

use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    aggregate::register(suite);
    arrow::register(suite);
    errors::register(suite);
    hazards::register(suite);
    index::register(suite);
    join::register(suite);
    kernels::register(suite);
    shards::register(suite);
    take::register(suite);
    tallies::register(suite);
    ways::register(suite);
}

/// The case's device, on which every other `turn` has hashes that collide.
fn device(case: &Case, turn: usize) -> Device {
    if (case.seed as usize + turn).is_multiple_of(2) {
        case.device.colliding()
    } else {
        case.device.clone()
    }
}
