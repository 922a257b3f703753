//! The working memory that calls have left with a stream, for later calls there to take.

use std::mem;
use std::sync::{Arc, Mutex};

use super::budget::Reclaimable;
use super::lock::lock;
use super::memory::{Allocation, DeviceMemory};

/// The allocations that a stream's calls have left.
#[derive(Default)]
pub(super) struct Left(Mutex<Vec<Allocation>>);

impl Left {
    pub fn new(memory: &DeviceMemory) -> Arc<Self> {
        let left = Arc::<Self>::default();
        memory.budget.register(Arc::<Self>::downgrade(&left));
        left
    }

    /// Frees those whose work is over.
    pub fn free_idle(&self) {
        // The check fails only in a spoilt context, where nothing runs any more.
        lock(&self.0).retain(|allocation| matches!(allocation.is_idle(), Ok(false)));
    }

    /// Keeps an allocation, whose work may still run.
    pub fn put(&self, allocation: Option<Allocation>) {
        lock(&self.0).extend(allocation);
    }

    /// Takes the smallest one of at least this size.
    pub fn take(&self, bytes: usize) -> Option<Allocation> {
        let all = &mut *lock(&self.0);
        let fitting = (0..all.len()).filter(|&index| all[index].bytes() >= bytes);
        fitting.min_by_key(|&index| all[index].bytes()).map(|index| all.swap_remove(index))
    }
}

impl Reclaimable for Left {
    fn reclaim(&self) -> bool {
        let all = mem::take(&mut *lock(&self.0));
        !all.is_empty()
    }
}
