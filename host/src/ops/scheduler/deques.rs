//! The owner of work-stealing deques.

use std::marker::PhantomData;

use interwarp_gpu::__private::{FromParts, Stored};
use interwarp_gpu::Item;
use interwarp_gpu::scheduler::DequesView;

use crate::runtime::{Buffer, Device, Error, Result};

/// Work-stealing deques in device memory, for a kernel with a worker loop of its
/// own. [`DequesView`] gives the guarantees. They keep their items between launches.
///
/// ```
/// let deques = interwarp::Deques::<u64>::new(&interwarp::Device::simulated(), 4, 1000)?;
/// assert_eq!(deques.view().count(), 4);
/// # Ok::<(), interwarp::Error>(())
/// ```
#[derive(Debug)]
pub struct Deques<T> {
    words: Buffer<u64>,
    count: usize,
    capacity: u32,
    _items: PhantomData<T>,
}

impl<T: Item> Deques<T> {
    /// `count` empty deques, each of which holds exactly `capacity` items, up to
    /// 2^31. An item takes its size plus 8 bytes.
    pub fn new(device: &Device, count: usize, capacity: usize) -> Result<Self> {
        let limit = 1 << 31;
        if capacity > limit {
            return Err(Error::TooLarge { what: "a deque capacity", requested: capacity, limit });
        }
        let words = DequesView::<T>::words(capacity).saturating_mul(count);
        let words = Buffer::for_container(device, words)?;
        Ok(Self { words, count, capacity: capacity as u32, _items: PhantomData })
    }

    /// The argument for a kernel. Launches on several streams may use it at once.
    pub fn view(&self) -> DequesView<'_, T> {
        // SAFETY: the words are this long, started zeroed, and have no other view.
        unsafe {
            DequesView::from_parts((self.words.shared_atomic_view(), self.count, self.capacity))
        }
    }

    /// Removes all items, and ends any poisoning.
    pub fn clear(&mut self) -> Result<()> {
        self.words.zero()
    }
}
