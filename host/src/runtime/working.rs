//! Memory that a queued call cannot do without, and that nobody reads after it.
//!
//! Freeing memory waits for the work that uses it, and an `_async` call must not wait. So the call
//! leaves the memory with its stream. A later call there can take it at once, since it runs later,
//! and it is freed when the host has waited for the stream.

use std::mem;

use bytemuck::Pod;
use interwarp_gpu::{AtomicView, Output, View};

use super::backend::Transfer;
use super::memory::Allocation;
use super::{Result, Stream};

/// What each part of a call's memory is aligned to.
const ALIGNMENT: usize = 256;

/// One call's memory, in `N` parts that start as garbage.
pub(crate) struct WorkingMemory<'a, const N: usize> {
    stream: &'a Stream,
    allocation: Option<Allocation>,
    /// The address and the size of each.
    parts: [(usize, usize); N],
}

impl Stream {
    /// Parts of these sizes, for work that is queued while the result lives.
    pub(crate) fn working_memory<const N: usize>(
        &self,
        bytes: [usize; N],
    ) -> Result<WorkingMemory<'_, N>> {
        let total = bytes.iter().map(|bytes| bytes.next_multiple_of(ALIGNMENT)).sum();
        let allocation = match self.left().take(total) {
            Some(allocation) => allocation,
            None => {
                self.left().free_idle();
                Allocation::new(self.memory(), total)?
            }
        };
        let mut next = allocation.address;
        let parts = bytes.map(|bytes| {
            let end = next + bytes.next_multiple_of(ALIGNMENT);
            (mem::replace(&mut next, end), bytes)
        });
        Ok(WorkingMemory { stream: self, allocation: Some(allocation), parts })
    }
}

impl<const N: usize> WorkingMemory<'_, N> {
    /// A part as `len` elements, which fit it.
    pub fn part<T: Pod>(&self, index: usize, len: usize) -> Output<'_, T> {
        let (address, bytes) = self.parts[index];
        assert!(len * size_of::<T>() <= bytes);
        let address = if bytes == 0 { 0 } else { address };
        // SAFETY: the part is this long and aligned, and any bits are a `T`.
        unsafe { Output::from_raw_parts(std::ptr::with_exposed_provenance_mut(address), len) }
    }

    /// A part that holds `bytes`, which it uploads once the stream's work is over.
    pub fn filled(&self, index: usize, bytes: &[u8]) -> Result<View<'_, u8>> {
        let to = self.part::<u8>(index, bytes.len()).as_ptr();
        let (from, bytes) = (bytes.as_ptr().expose_provenance(), bytes.len());
        // SAFETY: both ranges are this long, and only this stream uses the part.
        unsafe {
            self.stream.upload(Transfer { from, to: to.addr(), bytes })?;
            Ok(View::from_raw_parts(to, bytes))
        }
    }

    /// A part as words.
    pub fn words(&self, index: usize) -> AtomicView<'_, u64> {
        let words = self.part(index, self.parts[index].1 / 8);
        // SAFETY: they are the same words.
        unsafe { AtomicView::from_raw_parts(words.as_ptr(), words.len()) }
    }

    /// A part as words, whose zeroing it queues.
    pub fn zeroed_words(&self, index: usize) -> Result<AtomicView<'_, u64>> {
        let words = self.words(index);
        self.stream.queue_zeroing(self.part::<u64>(index, words.len())).map(|()| words)
    }
}

impl<const N: usize> Drop for WorkingMemory<'_, N> {
    fn drop(&mut self) {
        self.stream.left().put(self.allocation.take());
    }
}
