//! The `group.*` cases.

use crate::measure::Case;

pub const CASES: &[Case] = &[];
