//! The grid's indices, and a device-wide reduction in one launch.
//!
//! ```
//! use interwarp_gpu::grid::{self, ReducerView};
//! use interwarp_gpu::View;
//!
//! /// The dot product, in the threads of one block.
//! fn dot(a: View<'_, f32>, b: View<'_, f32>, reducer: ReducerView<'_>) -> Option<f32> {
//!     let mine = grid::indices(a.len()).map(|i| a.get(i) * b.get(i)).sum();
//!     reducer.reduce(mine, 0.0, |x, y| x + y)
//! }
//! ```

use bytemuck::Pod;

use crate::__private::{FromParts, Stored};
use crate::atomic::{AcqRel, Relaxed, Scope::Device};
use crate::item::{set_word, word, words};
use crate::kernel::Region;
use crate::{AtomicView, KernelArg, arch, block, position, warp};

/// This block's position in the grid: `blockIdx`.
///
/// ```
/// use interwarp_gpu::grid;
/// fn is_in_last_row() -> bool {
///     grid::block_index()[1] == grid::shape()[1] - 1
/// }
/// ```
#[inline(always)]
pub fn block_index() -> [u32; 3] {
    arch::block_index()
}

/// The grid's extent in blocks: `gridDim`. [`block_index`] has an example.
#[inline(always)]
pub fn shape() -> [u32; 3] {
    arch::grid_size()
}

/// This block's number, counted along x, then y, then z.
///
/// ```
/// use interwarp_gpu::grid;
/// fn rows_of_block(rows: usize) -> impl Iterator<Item = usize> {
///     (grid::block_rank()..rows).step_by(grid::blocks())
/// }
/// ```
#[inline(always)]
pub fn block_rank() -> usize {
    position::block_rank()
}

/// The number of blocks. [`block_rank`] has an example.
#[inline(always)]
pub fn blocks() -> usize {
    position::blocks()
}

/// The multiprocessor that runs this block: `%smid`. The numbers may have gaps.
///
/// ```
/// fn shard(shards: u32) -> u32 {
///     interwarp_gpu::grid::multiprocessor() % shards
/// }
/// ```
#[inline(always)]
pub fn multiprocessor() -> u32 {
    arch::multiprocessor()
}

/// This thread's number in the grid.
///
/// ```
/// use interwarp_gpu::grid;
/// fn next_thread() -> usize {
///     (grid::rank() + 1) % grid::threads()
/// }
/// ```
#[inline(always)]
pub fn rank() -> usize {
    position::rank_in_grid()
}

/// The number of threads in the grid. [`rank`] has an example.
#[inline(always)]
pub fn threads() -> usize {
    position::grid_threads()
}

/// This thread's share of `0..len`: its rank, then steps of the grid's size. The
/// [module](self) has an example.
#[inline(always)]
pub fn indices(len: usize) -> impl Iterator<Item = usize> {
    position::share_of(len)
}

/// Where the blocks of one launch meet to reduce. The host's `Reducer` owns it;
/// the [module](self) has an example.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct ReducerView<'a> {
    /// The number of blocks that have arrived, zero between launches; then each
    /// block's total.
    words: AtomicView<'a, u32>,
}

// SAFETY: the layout is that of the words, which are all that it reaches.
unsafe impl KernelArg for ReducerView<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        self.words.exclusive_region(visit);
    }
}

impl<'a> FromParts for ReducerView<'a> {
    /// The words of the view, which start zeroed.
    type Parts = AtomicView<'a, u32>;

    unsafe fn from_parts(words: Self::Parts) -> Self {
        Self { words }
    }
}

impl Stored for ReducerView<'_> {
    fn words(blocks: usize) -> usize {
        blocks.saturating_mul(16).saturating_add(Self::FIRST_TOTAL)
    }
}

impl ReducerView<'_> {
    const FIRST_TOTAL: usize = 32;

    /// Combines the values of all threads in the order of [`rank`]. The threads
    /// of the block that arrives last get the result, and all others `None`.
    ///
    /// Every thread of the grid calls it, once per launch and reducer. No block
    /// waits for another, so the grid need not be resident. The last block sees
    /// all that any thread wrote before its call.
    ///
    /// `op` is associative, need not commute, and leaves a value unchanged by
    /// `identity`. `T` is at most 64 bytes. The grouping depends only on the
    /// launch's shape, so float results repeat exactly.
    ///
    /// # Panics
    ///
    /// If the threads of the last block pass different reducers.
    #[inline(always)]
    #[track_caller]
    pub fn reduce<T: Pod>(self, value: T, identity: T, op: impl Fn(T, T) -> T) -> Option<T> {
        let arrived = self.words.at(0);
        let cell = |block: usize, index: usize| {
            let first = Self::FIRST_TOTAL + block * words::<T>().len();
            self.words.at(first + index)
        };

        // Allocations start at multiples of 256 bytes.
        let name = (arrived.id() >> 8) as u32;

        let total = block::reduce(value, &op);
        let mut last = false;
        if block::rank() == 0 {
            for index in words::<T>() {
                cell(block_rank(), index).store(word(&total, index), Relaxed, Device);
            }
            // Releases this total to, and acquires all others from, this same add in other blocks.
            last = arrived.fetch_add(1, AcqRel, Device) as usize == blocks() - 1;
            arch::set_block_word(name);
        }
        if !block::any(last) {
            return None;
        }
        warp::assert_agreed(name, arch::block_word());
        if last {
            arrived.store(0, Relaxed, Device);
        }

        let share = blocks().div_ceil(block::threads() as usize);
        let first = block::rank() as usize * share;
        let mut mine = identity;
        for block in first..blocks().min(first + share) {
            let mut total = identity;
            for index in words::<T>() {
                set_word(&mut total, index, cell(block, index).load(Relaxed, Device));
            }
            mine = op(mine, total);
        }
        Some(block::reduce(mine, &op))
    }
}
