//! The `sched.*` cases.

use crate::measure::Case;

pub const CASES: &[Case] = &[];
