//! A count that threads wait to reach zero.

use super::site::{Extent, Primitive, primitive};
use super::watch::{For, WaitError};
use crate::atomic::{Acquire, Release};

primitive! {
    /// A gate that opens once it has been counted down, and stays open. With a
    /// count of one it is a flag.
    ///
    /// Any thread may call it. Finding it open acquires what the counts that
    /// opened it released.
    ///
    /// ```
    /// use interwarp_gpu::grid;
    /// use interwarp_gpu::sync::{LatchView, WaitError};
    ///
    /// fn start_together(ready: LatchView<'_>, prepare: impl FnOnce()) -> Result<(), WaitError> {
    ///     if grid::rank() == 0 {
    ///         prepare();
    ///         ready.count_down(1);
    ///     }
    ///     ready.wait()
    /// }
    /// ```
    LatchView, BlockLatch(count: u64)
}

/// Its one word is the count that is left, which goes on below zero.
impl<E> Primitive for LatchView<'_, E> {
    type Initial = u64;
    type State = u64;
    const WORDS: usize = 1;

    #[inline(always)]
    fn initial_word(count: &u64, _: usize) -> u64 {
        (*count).min(i64::MAX as u64)
    }

    #[inline(always)]
    fn state(words: &[u64]) -> u64 {
        (words[0] as i64).max(0) as u64
    }
}

impl<E: Extent> LatchView<'_, E> {
    /// Lowers the count. Wait-free. Counts past zero are harmless, up to 2^63 in all.
    #[inline(always)]
    #[track_caller]
    pub fn count_down(self, count: u64) {
        self.site.word(0).fetch_sub(count, Release, E::SCOPE);
    }

    #[inline(always)]
    #[track_caller]
    fn left(self) -> u64 {
        // Pairs with the release in `count_down`.
        Self::state(&[self.site.word(0).load(Acquire, E::SCOPE)])
    }

    /// Whether the count has reached zero. Wait-free.
    #[inline(always)]
    #[track_caller]
    pub fn is_open(self) -> bool {
        self.left() == 0
    }

    /// Waits until it is open. Blocking; each count is progress.
    #[inline(always)]
    #[track_caller]
    pub fn wait(self) -> Result<(), WaitError> {
        let mut wait = self.site.wait(For::Latch);
        loop {
            match self.left() {
                0 => return Ok(()),
                left => wait.pause(left)?,
            }
        }
    }
}
