//! Dense ids for keys of any type, and the calls that stand on them.

mod argsort;
mod device_column;
mod directory;
mod fingerprints;
mod id_map;
mod index;
mod insert;
mod order;
mod take;
mod unique;
mod view;
mod words;

use std::ops::Range;

use bytemuck::Pod;
use interwarp_kernels::keys::{count_up, negate};

pub use self::argsort::argsort_columns;
pub use self::device_column::DeviceColumn;
pub use self::index::Index;
pub use self::take::take;
pub(crate) use self::unique::unique_with_ids;
pub use self::unique::{Unique, UniqueOptions, is_in, is_in_on_device, unique};
pub(crate) use self::words::{Words, aligned_words, chance_of_equal_rows};
use crate::runtime::{Buffer, Device, LaunchOptions, Result};

/// Short blocks, which start in order, with a thread for each of so many rows.
pub(super) fn in_order(device: &Device, rows: usize) -> LaunchOptions {
    let threads = device.tuning().narrow_block;
    LaunchOptions::new().block_threads(threads as u32).blocks(rows.div_ceil(threads) as u32)
}

/// The threads that share so many rows.
pub(super) fn over(rows: usize) -> LaunchOptions {
    LaunchOptions::new().items(rows)
}

/// A new buffer, whose elements the caller writes before anything reads them.
pub(super) fn unwritten<T: Pod>(device: &Device, len: usize) -> Result<Buffer<T>> {
    // SAFETY: any bits are a `T`, and every use follows the work that writes it.
    unsafe { Buffer::uninit(device, len) }
}

/// A new buffer, which the work that `write` queues fills.
pub(super) fn written<T: Pod>(
    device: &Device,
    len: usize,
    write: impl FnOnce(interwarp_gpu::Output<'_, T>) -> Result<()>,
) -> Result<Buffer<T>> {
    let mut buffer = unwritten(device, len)?;
    write(buffer.output()).map(|()| buffer)
}

/// The numbers of a range, which fit 32 bits.
pub(super) fn numbers(device: &Device, range: Range<usize>) -> Result<Buffer<u32>> {
    spaced_numbers(device, range.start, 1, range.len())
}

/// `len` numbers from `first` on, which are `step` apart and fit 32 bits.
fn spaced_numbers(device: &Device, first: usize, step: usize, len: usize) -> Result<Buffer<u32>> {
    written(device, len, |out| {
        device.stream.queue(over(len), count_up, (first as u32, step as u32, out))
    })
}

/// A 1 for each flag that is 0, and a 0 for each other.
pub fn negated(flags: &Buffer<u8>) -> Result<Buffer<u8>> {
    let (device, len) = (flags.device(), flags.len());
    written(device, len, |out| device.stream.run(over(len), negate, (flags.view(), out))?.wait())
}

/// One result for each row of a call, which comes a piece at a time.
pub(super) struct Assembled<T> {
    len: usize,
    buffer: Option<Buffer<T>>,
}

impl<T: Pod> Assembled<T> {
    pub fn new(len: usize) -> Self {
        Self { len, buffer: None }
    }

    /// Takes the results of `rows`.
    pub fn put(&mut self, rows: Range<usize>, piece: Buffer<T>) -> Result<()> {
        if rows.len() == self.len {
            self.buffer = Some(piece);
            return Ok(());
        }
        let device = piece.device();
        let all = self.buffer.take().map_or_else(|| unwritten(device, self.len), Ok)?;
        device.stream.copy_async(piece.view(), self.buffer.insert(all).output_slice(rows))?.wait()
    }

    /// All results, once the work on them is over.
    pub fn finish(self, device: &Device) -> Result<Buffer<T>> {
        device.stream.synchronize()?;
        self.buffer.map_or_else(|| Buffer::zeroed(device, 0), Ok)
    }
}
