//! Sorts within blocks.

use interwarp_gpu::{ScatterView, View, block, grid, kernel, shared};

/// The keys that a block sorts.
pub const TILE: usize = 2048;
/// The threads of a block.
pub const THREADS: usize = 64;

shared! {
    fn tile() -> [u32; TILE];
}

/// Sorts one tile of `keys` with each block.
#[kernel]
pub fn sort_tiles(keys: View<'_, u32>, sorted: ScatterView<'_, u32>) {
    let (start, me) = (grid::block_rank() * TILE, block::rank() as usize % THREADS);
    let (keys, sorted) = (keys.slice(start..).slice(..TILE), sorted.slice(start..).slice(..TILE));
    let (tile, places) = (tile(), (0..TILE / THREADS).map(|nth| nth * THREADS + me));
    places.clone().for_each(|place| tile.set(place, keys.get(place)));
    block::sort(tile);
    places.for_each(|place| sorted.set(place, tile.get(place)));
}
