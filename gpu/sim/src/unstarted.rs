//! The blocks that have yet to start.

use std::collections::BTreeMap;

use fastrand::Rng;

/// Hands out the indices below a count in a random order, in memory that grows
/// only with the number handed out: a lazy Fisher-Yates shuffle.
pub(crate) struct Unstarted {
    pub left: u64,
    moved: BTreeMap<u64, u64>,
}

impl Unstarted {
    pub fn new(left: u64) -> Self {
        let moved = BTreeMap::new();
        Self { left, moved }
    }

    /// Ends the report of a wait that these blocks might have satisfied.
    pub fn hint(&self, resident: usize) -> String {
        match self.left {
            0 => String::new(),
            left => format!(
                "; {left} of the grid's blocks cannot start until one of the {resident} resident \
                 ones ends, so no thread may wait for them"
            ),
        }
    }

    pub fn next(&mut self, rng: &mut Rng) -> Option<u64> {
        self.left = self.left.checked_sub(1)?;
        let pick = rng.u64(..=self.left);
        let last = self.moved.remove(&self.left).unwrap_or(self.left);
        if pick == self.left {
            return Some(last);
        }
        Some(self.moved.insert(pick, last).unwrap_or(pick))
    }
}
