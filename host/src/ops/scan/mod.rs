//! Running sums and selections, and the memory for a kernel's own.

mod scanner;
mod select;
mod sums;

use bytemuck::Pod;
use interwarp_gpu::__private::{FromParts, scan};
use interwarp_gpu::scan::ScannerView;
use interwarp_kernels::scan::THREADS;

pub use self::scanner::Scanner;
pub use self::select::Selector;
use crate::runtime::{LaunchOptions, Result, Stream};

impl Stream {
    /// Lets `queue` launch one of the library's scans, over so many tiles.
    pub(crate) fn scanning<T: Pod>(
        &self,
        tiles: usize,
        queue: impl FnOnce(LaunchOptions, ScannerView<'_, T>) -> Result<()>,
    ) -> Result<()> {
        self.as_one(|| {
            let memory = self.working_memory([8 * scan::words::<T>(tiles)])?;
            let parts = (memory.zeroed_words(0)?, self.tuning().tile_patience);
            // SAFETY: the words are zero when the launch starts.
            let scanner = unsafe { ScannerView::from_parts(parts) };
            queue(
                LaunchOptions::new().block_threads(THREADS).items(tiles * THREADS as usize),
                scanner,
            )
        })
    }
}
