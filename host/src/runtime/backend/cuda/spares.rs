//! Freed blocks of memory that are kept for the next allocation of the same size.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::runtime::lock::lock;

/// An allocation of the driver.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Block {
    pub address: usize,
    pub bytes: usize,
}

/// It calls no driver, so taking a block and giving one back cost only a lock.
pub(super) struct Spares {
    largest_block: usize,
    most_bytes: usize,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    /// The addresses of the blocks of each size.
    by_size: BTreeMap<usize, Vec<usize>>,
    bytes: usize,
}

impl Kept {
    fn into_blocks(self) -> Vec<Block> {
        let of_size = |(bytes, addresses): (_, Vec<_>)| {
            addresses.into_iter().map(move |address| Block { address, bytes })
        };
        self.by_size.into_iter().flat_map(of_size).collect()
    }
}

/// The driver gives out no less, so a block counts for at least this much.
const LEAST_BYTES: usize = 512;

impl Spares {
    pub fn new(largest_block: usize, most_bytes: usize) -> Self {
        Self { largest_block, most_bytes, kept: Mutex::default() }
    }

    /// The address of a block of exactly this size.
    pub fn take(&self, bytes: usize) -> Option<usize> {
        let kept = &mut *lock(&self.kept);
        let address = kept.by_size.get_mut(&bytes)?.pop()?;
        if kept.by_size[&bytes].is_empty() {
            kept.by_size.remove(&bytes);
        }
        kept.bytes -= bytes.max(LEAST_BYTES);
        Some(address)
    }

    /// Keeps `block` unless it is too large, and returns the blocks that must be freed. When
    /// there is no room it starts afresh, so that sizes which nobody asks for do not stay.
    #[must_use]
    pub fn keep(&self, block: Block) -> Vec<Block> {
        if block.bytes > self.largest_block {
            return vec![block];
        }
        let kept = &mut *lock(&self.kept);
        let is_full = kept.bytes + block.bytes.max(LEAST_BYTES) > self.most_bytes;
        let evicted = if is_full { std::mem::take(kept).into_blocks() } else { Vec::new() };
        kept.by_size.entry(block.bytes).or_default().push(block.address);
        kept.bytes += block.bytes.max(LEAST_BYTES);
        evicted
    }

    #[must_use]
    pub fn take_all(&self) -> Vec<Block> {
        std::mem::take(&mut *lock(&self.kept)).into_blocks()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_come_back_by_size_until_there_is_no_room() {
        let spares = Spares::new(1000, 2000);
        let [a, b, c, large] = [(1, 1000), (2, 600), (3, 1), (4, 1001)]
            .map(|(address, bytes)| Block { address, bytes });
        assert_eq!(
            [spares.keep(a), spares.keep(b), spares.keep(large)],
            [vec![], vec![], vec![large]]
        );
        assert_eq!([999, 1000, 1000].map(|bytes| spares.take(bytes)), [None, Some(1), None]);
        assert_eq!([spares.keep(a), spares.keep(c)], [vec![], vec![b, a]]);
        assert_eq!([spares.take_all(), spares.take_all()], [vec![c], vec![]]);
    }
}
