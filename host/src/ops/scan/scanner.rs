//! The owner of the memory for a kernel's own device-wide scan or selection.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use interwarp_gpu::__private::{FromParts, scan};
use interwarp_gpu::scan::ScannerView;

use crate::runtime::{Buffer, Device, Result};

/// The memory through which a kernel's blocks exchange their totals, when they scan or select
/// values of type `T` together. You can reuse it for one launch after another.
///
/// ```standalone_crate
/// use interwarp::gpu::scan::ScannerView;
/// use interwarp::gpu::{ScatterView, View, kernel};
/// use interwarp::{Buffer, Device, Scanner};
/// # interwarp::gpu::kernel_module!();
///
/// #[kernel]
/// fn records(prices: View<'_, u32>, highest: ScatterView<'_, u32>, scanner: ScannerView<'_, u32>) {
///     let price = |day| prices.get(day);
///     scanner.inclusive(prices.len(), 0, u32::max, price, |day, record| highest.set(day, record));
/// }
///
/// # fn main() -> interwarp::Result<()> {
/// let device = Device::simulated();
/// let prices = Buffer::from_slice(&device, &[3, 1, 4, 1, 5])?;
/// let (mut highest, mut scanner) = (Buffer::zeroed(&device, 5)?, Scanner::new(&device, 5)?);
/// device.launch(records, (prices.view(), highest.scatter_view(), scanner.view()))?;
/// assert_eq!(highest.to_vec()?, [3, 3, 4, 4, 5]);
/// # Ok(())
/// # }
/// ```
pub struct Scanner<T> {
    words: Buffer<u64>,
    _values: PhantomData<T>,
}

impl<T: Pod> Scanner<T> {
    /// Creates a scanner for up to `len` values. It takes under 1% of their size if a value has 4
    /// or 8 bytes, and under 4% if it has 64.
    ///
    /// This assumes blocks of at least 32 threads. For smaller blocks of `n` threads, multiply
    /// `len` by `32 / n`.
    pub fn new(device: &Device, len: usize) -> Result<Self> {
        let words = scan::words::<T>(len.div_ceil(scan::tile_len::<T>(32)));
        Ok(Self { words: Buffer::for_container(device, words)?, _values: PhantomData })
    }

    /// A view to pass to a kernel.
    pub fn view(&mut self) -> ScannerView<'_, T> {
        let patience = self.words.device().tuning().tile_patience;
        // SAFETY: the words started zeroed, and each launch leaves them so.
        unsafe { ScannerView::from_parts((self.words.atomic_view(), patience)) }
    }

    /// Makes it usable again after a launch that failed, or in which some blocks did not take part
    /// in the scan.
    pub fn reset(&mut self) -> Result<()> {
        self.words.zero()
    }
}

impl<T> fmt::Debug for Scanner<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scanner").finish_non_exhaustive()
    }
}
