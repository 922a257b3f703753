//! Running sums.

use interwarp_gpu::__private::scan::sum_tile_len;
use interwarp_gpu::{Number, Output, View};
use interwarp_kernels::scan::{THREADS, running_sums};

use crate::column::Input;
use crate::runtime::{Buffer, Completion, Device, Result, Stream, check_len};

/// Running sums. `out` is as long as `input`.
impl Stream {
    /// Queues a [`Device::inclusive_sum`].
    pub fn inclusive_sum_async<T: Number>(
        &self,
        input: View<'_, T>,
        out: Output<'_, T>,
    ) -> Result<Completion<()>> {
        self.running_sums(true, input, out)
    }

    /// Queues a [`Device::exclusive_sum`].
    pub fn exclusive_sum_async<T: Number>(
        &self,
        input: View<'_, T>,
        out: Output<'_, T>,
    ) -> Result<Completion<()>> {
        self.running_sums(false, input, out)
    }

    fn running_sums<T: Number>(
        &self,
        is_inclusive: bool,
        input: View<'_, T>,
        out: Output<'_, T>,
    ) -> Result<Completion<()>> {
        check_len("`out`", input.len(), out.len())?;
        self.scanning(
            input.len().div_ceil(sum_tile_len::<T>(THREADS as usize)),
            |options, scanner| {
                self.queue(options, running_sums, (input, out, is_inclusive.into(), scanner))
            },
        )?;
        Ok(Completion::known(self, ()))
    }
}

/// Running sums, which are also called scans or prefix sums. A [`Scanner`](crate::Scanner) lets a
/// kernel of yours scan with any other operation.
///
/// The sums have the type of the input, so integers wrap. The grouping of the terms depends on
/// timing, so the last bits of a float sum can differ between runs.
///
/// ```
/// let device = interwarp::Device::simulated();
/// assert_eq!(device.inclusive_sum(&[3, 1, 4])?, [3, 4, 8]);
/// assert_eq!(device.exclusive_sum(&[3, 1, 4])?, [0, 3, 4]);
/// # Ok::<(), interwarp::Error>(())
/// ```
impl Device {
    /// For each element, the sum of it and all before it.
    pub fn inclusive_sum<T: Number>(&self, input: impl Input<T>) -> Result<Vec<T>> {
        self.inclusive_sum_on_device(input)?.to_vec()
    }

    /// Does an [`Self::inclusive_sum`] that leaves the sums on the device.
    pub fn inclusive_sum_on_device<T: Number>(&self, input: impl Input<T>) -> Result<Buffer<T>> {
        self.running_sums(true, input)
    }

    /// For each element, the sum of all before it.
    pub fn exclusive_sum<T: Number>(&self, input: impl Input<T>) -> Result<Vec<T>> {
        self.exclusive_sum_on_device(input)?.to_vec()
    }

    /// Does an [`Self::exclusive_sum`] that leaves the sums on the device.
    pub fn exclusive_sum_on_device<T: Number>(&self, input: impl Input<T>) -> Result<Buffer<T>> {
        self.running_sums(false, input)
    }

    fn running_sums<T: Number>(
        &self,
        is_inclusive: bool,
        input: impl Input<T>,
    ) -> Result<Buffer<T>> {
        input.locate().on(self, |input| {
            // SAFETY: they are returned only if the scan has written them all.
            let mut sums = unsafe { Buffer::uninit(self, input.len())? };
            self.stream.running_sums(is_inclusive, input, sums.output())?.wait().map(|()| sums)
        })
    }
}
