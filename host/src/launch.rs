//! The shape of a launch.

use std::fmt;

use interwarp_gpu::grid::ReducerView;

use crate::backend::{Backend, Entry};
use crate::{Buffer, Device, Error, Result};

/// What a launch should not leave to the library. By default blocks have 256
/// threads (64 on the simulator), and the grid is as many as can be resident.
///
/// ```
/// let tiles = interwarp::LaunchOptions::new().block_shape([16, 16, 1]).blocks(100);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct LaunchOptions {
    block: Option<[u32; 3]>,
    grid: Option<[u32; 3]>,
    items: Option<usize>,
}

impl LaunchOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the threads of a block, from 1 to 1024.
    #[must_use]
    pub fn block_threads(self, threads: u32) -> Self {
        self.block_shape([threads, 1, 1])
    }

    /// Sets a block's extent along x, y and z: at most 64 along z, and 1024 in all.
    #[must_use]
    pub fn block_shape(self, shape: [u32; 3]) -> Self {
        let block = Some(shape);
        Self { block, ..self }
    }

    /// Sets the number of blocks. Those past the resident ones start later.
    #[must_use]
    pub fn blocks(self, blocks: u32) -> Self {
        self.grid_shape([blocks, 1, 1])
    }

    /// Sets the grid's extent: under 2^31 along x, and under 2^16 along y and z.
    #[must_use]
    pub fn grid_shape(self, shape: [u32; 3]) -> Self {
        let grid = Some(shape);
        Self { grid, ..self }
    }

    /// Trims the default grid to the blocks that `items` threads need, or one.
    #[must_use]
    pub fn items(self, items: usize) -> Self {
        let items = Some(items);
        Self { items, ..self }
    }

    pub(crate) fn resolve(self, backend: &dyn Backend, entry: Entry) -> Result<Grid> {
        let within = |shape: [u32; 3], limits: [u32; 3]| {
            shape.iter().zip(limits).all(|(n, limit)| (1..=limit).contains(n))
        };
        let invalid = |reason| Err(Error::InvalidLaunch { reason });

        let block = self.block.unwrap_or([backend.properties().default_block, 1, 1]);
        if !within(block, [1024, 1024, 64]) || block.iter().product::<u32>() > 1024 {
            return invalid(format!(
                "a block of {block:?} must have 1 to 1024 threads, and at most 64 along z"
            ));
        }
        let threads: u32 = block.iter().product();
        let resident = backend.resident_blocks(entry, threads)?;
        if resident == 0 {
            return invalid(format!(
                "no block of {threads} threads of `{}` fits the device",
                entry.name
            ));
        }
        let needed = self.items.map_or(usize::MAX, |items| items.div_ceil(threads as usize));
        let grid = self.grid.unwrap_or([needed.clamp(1, resident as usize) as u32, 1, 1]);
        if !within(grid, [i32::MAX as u32, 65535, 65535]) {
            return invalid(format!(
                "a grid of {grid:?} must be from [1, 1, 1] to [2147483647, 65535, 65535]"
            ));
        }
        Ok(Grid { grid, block })
    }
}

/// The blocks and threads of a launch.
///
/// ```
/// fn describe(grid: interwarp::Grid) -> String {
///     format!("{grid}: {} threads", grid.threads())
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    grid: [u32; 3],
    block: [u32; 3],
}

impl Grid {
    /// The grid's extent in blocks.
    pub fn shape(self) -> [u32; 3] {
        self.grid
    }

    /// A block's extent in threads.
    pub fn block_shape(self) -> [u32; 3] {
        self.block
    }

    /// The number of blocks.
    pub fn blocks(self) -> usize {
        self.grid.iter().map(|&n| n as usize).product()
    }

    /// The number of threads in the whole grid.
    pub fn threads(self) -> usize {
        self.blocks().saturating_mul(self.block.iter().product::<u32>() as usize)
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let threads: u32 = self.block.iter().product();
        write!(f, "{} blocks of {threads} threads", self.blocks())
    }
}

/// The memory in which a kernel's blocks meet for a device-wide reduction. It
/// is ready again after each launch.
///
/// ```
/// let mut reducer = interwarp::Reducer::new(&interwarp::Device::simulated())?;
/// let argument = reducer.view();
/// # Ok::<(), interwarp::Error>(())
/// ```
#[derive(Debug)]
pub struct Reducer {
    words: Buffer<u32>,
}

impl Reducer {
    /// One for any grid that is sized from occupancy.
    pub fn new(device: &Device) -> Result<Self> {
        Self::for_blocks(device, device.properties().max_resident_blocks)
    }

    /// One for grids of up to `blocks` blocks.
    pub fn for_blocks(device: &Device, blocks: usize) -> Result<Self> {
        let words = Buffer::for_container(device, ReducerView::words_for(blocks))?;
        Ok(Self { words })
    }

    /// The argument for a kernel.
    pub fn view(&mut self) -> ReducerView<'_> {
        ReducerView::new(self.words.atomic_view())
    }
}
