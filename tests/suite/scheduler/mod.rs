//! The deque and the scheduler.

use crate::harness::Suite;

pub fn register(_: &mut Suite) {}
