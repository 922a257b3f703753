//! A map in one block's shared memory.

use bytemuck::Pod;

use super::raw::RawMap;
use super::shape::salt;
use super::slot::LINE_WORDS;
use super::table::Table;
use super::{Bitwise, InsertError, KeyOps, Map, MapView};
use crate::__private::FromParts;
use crate::sync::WatchdogView;
use crate::{Shared, block};

/// A map in shared memory, for the threads of one block. [`Map`] has its calls.
///
/// ```
/// use interwarp_gpu::map::{BlockMap, InsertError, MapView};
/// use interwarp_gpu::shared;
///
/// shared! {
///     fn words() -> [u64; BlockMap::<u32, u32>::words_for(2048)];
/// }
///
/// /// Troubles the global map only once for each distinct key of the block.
/// fn record(global: MapView<'_, u32, u32>, key: u32, row: u32) -> Result<(), InsertError> {
///     let local = global.block_local(words());
///     let mine = local.insert(key, row).or_else(|_| global.insert(key, row));
///     local.flush(global).and(mine.map(drop))
/// }
/// # fn main() {}
/// ```
pub type BlockMap<'a, K, V, O = Bitwise> = Map<'a, Shared<u64>, K, V, O>;

impl<'a, K: Pod, V: Pod, O: KeyOps<K>> BlockMap<'a, K, V, O> {
    /// The words that each line takes, with its entries.
    const LINE: usize = LINE_WORDS * (1 + Self::LAYOUT.entry_words());

    /// The words of shared memory that give at least `slots` slots.
    pub const fn words_for(slots: usize) -> usize {
        LINE_WORDS + Self::LINE * if slots == 0 { 1 } else { slots.div_ceil(LINE_WORDS) }
    }

    /// Makes an empty map in `words`, whatever they held. Every thread of the block
    /// calls it with the same arguments, and it is a barrier.
    ///
    /// It panics if the threads pass different words or seeds, or if there are fewer
    /// words than [`Self::words_for`] one slot.
    #[inline(always)]
    #[track_caller]
    pub fn new(words: Shared<u64>, ops: O, seed: u64, watchdog: WatchdogView<'a>) -> Self {
        assert!(words.len() >= Self::words_for(1), "too little shared memory for a map");
        let table =
            Table { words, lines: (words.len() - LINE_WORDS) / Self::LINE, salt: salt(seed) };
        // SAFETY: the lines were counted for this layout.
        let map = unsafe { Self::from_parts((RawMap { table, watchdog }, ops)) };
        map.clear();
        map
    }

    /// Removes all entries. Every thread of the block calls it, and it is a barrier. It
    /// panics if they hold different maps.
    #[inline(always)]
    #[track_caller]
    pub fn clear(self) {
        let words = self.raw.table.words;
        block::agree_on_words(words, self.raw.table.salt);
        for word in (block::rank() as usize..words.len()).step_by(block::threads() as usize) {
            // SAFETY: the barriers on both sides part this from every other access.
            unsafe { words.write(word, 0) };
        }
        block::sync();
    }

    /// Moves the entries into `global`, whose own values stay. Those that it refuses
    /// stay here. Every thread of the block calls it and gets the same result, and it
    /// is a barrier. It waits as [`Self::insert`] does.
    #[inline(always)]
    #[track_caller]
    pub fn flush(self, global: MapView<'_, K, V, O>) -> Result<(), InsertError> {
        self.flush_with(|key, value| global.insert(key, value).map(drop))
    }

    /// Hands each entry to `put` in one thread, and keeps only those that it refuses. `put` could
    /// assign the value, or add it to an aggregator. Every thread of the block calls this and gets
    /// the same result, and it is a barrier.
    #[inline(always)]
    #[track_caller]
    pub fn flush_with(
        self,
        mut put: impl FnMut(K, V) -> Result<(), InsertError>,
    ) -> Result<(), InsertError> {
        block::sync();
        let mut worst = 0u32;
        self.visit_share(
            block::rank() as usize,
            block::threads() as usize,
            |key, value| match put(key, value) {
                Ok(()) => _ = self.remove(key),
                Err(error) => worst = worst.max(1 + error as u32),
            },
        );
        match block::reduce(worst, u32::max) {
            0 => self.clear(),
            worst if worst == 1 + InsertError::Full as u32 => return Err(InsertError::Full),
            _ => return Err(InsertError::TimedOut),
        }
        Ok(())
    }
}

impl<'a, K: Pod, V: Pod, O: KeyOps<K>> MapView<'a, K, V, O> {
    /// A [`BlockMap::new`] with this map's equality and deadline, and a seed that
    /// follows from its own.
    #[inline(always)]
    #[track_caller]
    pub fn block_local(self, words: Shared<u64>) -> BlockMap<'a, K, V, O> {
        BlockMap::new(words, self.ops, self.raw.table.salt, self.raw.watchdog)
    }
}
