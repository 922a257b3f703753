//! The memory of one pool of tasks.

use interwarp_gpu::__private::TaskPool;
use interwarp_gpu::Item;

use crate::ops::sync::Watchdog;
use crate::runtime::{Buffer, Device, Error, Result};

#[derive(Debug)]
pub(super) struct PoolMemory {
    pub words: Buffer<u64>,
    /// A power of two, or zero if the pool is absent.
    pub slots: u32,
}

impl PoolMemory {
    /// An empty pool with room for at least so many `chunks` of tasks of type `T`.
    pub fn new<T: Item>(device: &Device, chunks: usize) -> Result<Self> {
        if chunks > TaskPool::MAX_SLOTS {
            return Err(Error::TooLarge {
                what: "a scheduler capacity",
                requested: chunks.saturating_mul(TaskPool::TASKS_PER_SLOT),
                limit: TaskPool::MAX_SLOTS * TaskPool::TASKS_PER_SLOT,
            });
        }
        let slots = chunks.next_power_of_two() as u32;
        Ok(Self { words: Buffer::for_container(device, TaskPool::words_for::<T>(slots))?, slots })
    }

    pub fn absent(device: &Device) -> Result<Self> {
        Ok(Self { words: Buffer::from_slice(device, &[])?, slots: 0 })
    }

    /// `T` is the type that it was made for.
    pub fn view<'a, T: Item>(&'a self, watchdog: &'a Watchdog) -> TaskPool<'a> {
        // SAFETY: the words were made for so many slots, and they have no other view.
        unsafe { TaskPool::new::<T>(self.words.shared_atomic_view(), self.slots, watchdog.view()) }
    }
}
