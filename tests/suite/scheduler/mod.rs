//! The deque and the scheduler.

mod deques;
mod endings;
pub mod forest;
mod handlers;
mod hazard;
mod loops;
mod priorities;
mod runs;
mod sizes;

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    suite.also_checked(deques::register);
    suite.also_checked(runs::register);
    suite.also_checked(endings::register);
    suite.also_checked(sizes::register);
    suite.also_checked(handlers::register);
    suite.also_checked(loops::register);
    suite.also_checked(priorities::register);
    hazard::register(suite);
}
