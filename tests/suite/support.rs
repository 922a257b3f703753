//! Helpers for all topics.

use std::fmt::Debug;

use anyhow::Result;
use bytemuck::Pod;
use fastrand::Rng;
use interwarp::gpu::{Item, Kernel};
use interwarp::{Buffer, Grid, LaunchOptions};

use crate::harness::Case;
use crate::workload;

/// Blocks with partial warps, whole warps and the most warps, in one to three dimensions.
pub const BLOCK_SHAPES: [[u32; 3]; 11] = [
    [1, 1, 1],
    [7, 1, 1],
    [32, 1, 1],
    [33, 1, 1],
    [48, 1, 1],
    [65, 1, 1],
    [1023, 1, 1],
    [1024, 1, 1],
    [10, 7, 1],
    [5, 3, 7],
    [1, 2, 64],
];

/// Asserts that an error has this pattern, and that its message holds these words.
macro_rules! assert_error {
    ($result:expr, $pattern:pat $(if $guard:expr)? $(, $words:expr)*) => {{
        let Err(error) = $result else { panic!("`{}` succeeded", stringify!($result)) };
        assert!(matches!(&error, $pattern $(if $guard)?), "the wrong error: {error:?}");
        $(assert!(error.to_string().contains($words), "`{error}` does not say `{}`", $words);)*
    }};
}
pub(crate) use assert_error;

/// Like `assert_eq!`, but shows only the first difference.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(found: &[T], expected: &[T], what: impl Debug) {
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert_eq!(found, expected, "element {index} of {what:?}");
    }
    assert_eq!(found.len(), expected.len(), "the length of {what:?}");
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort_unstable();
    items
}

pub fn random_bits<T: Pod>(rng: &mut Rng, len: usize) -> Vec<T> {
    let mut values = vec![T::zeroed(); len];
    rng.fill(bytemuck::cast_slice_mut(&mut values));
    values
}

/// The options that give exactly `grid`.
pub fn exactly(grid: Grid) -> LaunchOptions {
    LaunchOptions::new().grid_shape(grid.shape()).block_shape(grid.block_shape())
}

pub fn block_threads(grid: Grid) -> usize {
    grid.threads() / grid.blocks()
}

impl Case {
    pub fn upload<T: Item>(&self, elements: &[T]) -> Result<Buffer<T>> {
        Ok(Buffer::from_slice(&self.device, elements)?)
    }

    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        Ok(Buffer::zeroed(&self.device, len)?)
    }

    pub fn grid<A>(&self, kernel: impl Kernel<A>, blocks: u32, threads: u32) -> Result<Grid> {
        let options = LaunchOptions::new().blocks(blocks).block_threads(threads);
        Ok(self.device.grid_for(options, kernel)?)
    }

    /// As many blocks as can be resident, or a few under a sanitizer.
    pub fn full_grid<A>(&self, kernel: impl Kernel<A>) -> Result<Grid> {
        if workload::is_on() {
            return self.grid(kernel, 2, 64);
        }
        Ok(self.device.grid_for(LaunchOptions::new(), kernel)?)
    }

    /// A few blocks of each of [`BLOCK_SHAPES`].
    pub fn shaped_grids<A>(&self, kernel: impl Kernel<A> + Copy) -> Result<Vec<Grid>> {
        let grids = BLOCK_SHAPES.iter().map(|&shape| {
            let is_large = shape.iter().product::<u32>() > 512;
            let blocks = self.size(if is_large { 1 } else { 2 }, 40);
            let options = LaunchOptions::new().block_shape(shape).blocks(blocks);
            Ok(self.device.grid_for(options, kernel)?)
        });
        grids.collect()
    }
}
