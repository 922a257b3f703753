//! The memory behind the owners of the primitives that are a few words each.

use interwarp_gpu::__private::{Primitive, Sited, many};
use interwarp_gpu::sync::Many;

use super::watchdog::Watchdog;
use crate::runtime::{Buffer, Device, Error, Result, check_len};

/// Primitives of one kind in a row.
#[derive(Debug)]
pub(super) struct Primitives {
    words: Buffer<u64>,
    /// The words that each starts with.
    initial: Vec<u64>,
    pub watchdog: Watchdog,
}

impl Primitives {
    pub fn new<P: Primitive>(device: &Device, len: usize, initial: P::Initial) -> Result<Self> {
        let limit = isize::MAX as usize / 8 / P::WORDS;
        if len > limit {
            return Err(Error::TooLarge { what: "a number of primitives", requested: len, limit });
        }
        let mut all = Self {
            words: Buffer::for_container(device, len * P::WORDS)?,
            initial: Vec::new(),
            watchdog: Watchdog::new(device)?,
        };
        all.reset_to::<P>(initial).map(|()| all)
    }

    pub fn reset_to<P: Primitive>(&mut self, initial: P::Initial) -> Result<()> {
        self.initial = (0..P::WORDS).map(|index| P::initial_word(&initial, index)).collect();
        self.reset()
    }

    pub fn reset(&mut self) -> Result<()> {
        self.words.copy_from(&self.initial.repeat(self.words.len() / self.initial.len()))?;
        self.watchdog.reset()
    }

    /// # Safety
    ///
    /// They were made as `P`.
    pub unsafe fn views<'a, P: Sited<'a>>(&'a mut self) -> Many<P> {
        let words = self.words.atomic_view();
        // SAFETY: a buffer is global memory, aligned to 256 bytes.
        unsafe { many(words.as_ptr(), words.len(), self.watchdog.view()) }
    }

    pub fn first_state<P: Primitive>(&self) -> Result<P::State> {
        check_len("the row", 1, self.words.len().min(1))?;
        Ok(P::state(&self.words.read(..P::WORDS)?))
    }

    pub fn states<P: Primitive>(&self) -> Result<Vec<P::State>> {
        Ok(self.words.to_vec()?.chunks(P::WORDS).map(P::state).collect())
    }
}
