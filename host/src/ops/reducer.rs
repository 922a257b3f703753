//! The owner of the memory for a kernel's own device-wide reduction.

use interwarp_gpu::__private::{FromParts, Stored};
use interwarp_gpu::grid::ReducerView;

use crate::runtime::{Buffer, Device, Result};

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
        let words = Buffer::for_container(device, ReducerView::words(blocks))?;
        Ok(Self { words })
    }

    /// The argument for a kernel.
    pub fn view(&mut self) -> ReducerView<'_> {
        // SAFETY: the words started zeroed.
        unsafe { ReducerView::from_parts(self.words.atomic_view()) }
    }

    /// Makes it ready again after a launch that was cut short, or whose blocks
    /// did not all reduce.
    pub fn reset(&mut self) -> Result<()> {
        self.words.zero()
    }
}
