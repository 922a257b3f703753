//! What the Python package needs beyond the API, to work on columns whose types it learns at run time.

use bytemuck::Pod;
use interwarp_gpu::View;
use interwarp_kernels::keys::{limit_rows, negate, take_strided, widen_rows};

use crate::column::{ColumnRef, ColumnType, Input, RowNumber};
use crate::ops::keys::{DeviceColumn, over, written};
use crate::runtime::{Buffer, Device, Result};

/// A column of `values`, whose bytes are those of this type. `validity` has a flag for each.
pub fn column_of<T: Pod>(
    column_type: ColumnType,
    values: Buffer<T>,
    validity: Option<Buffer<u8>>,
) -> DeviceColumn {
    DeviceColumn::of(column_type.into(), values.cast(), validity)
}

/// A column of `values` that have the type of `like`, with all that Arrow says of that.
pub fn column_like<T: Pod>(like: &ColumnRef<'_>, values: Buffer<T>) -> DeviceColumn {
    DeviceColumn::of(like.full_type.clone(), values.cast(), None)
}

/// The bytes of a column's values, on the host.
pub fn bytes_of(column: &DeviceColumn) -> Result<Vec<u8>> {
    column.data.read(..column.data().len())
}

fn check_narrow<R: RowNumber>(rows: usize) -> Result<()> {
    R::check_rows(rows)
}

/// The `rows` of `column`, which has at most 2^32.
pub fn take<R: RowNumber>(
    device: &Device,
    column: &ColumnRef<'_>,
    rows: impl Input<R>,
) -> Result<DeviceColumn> {
    check_narrow::<u32>(column.len())?;
    DeviceColumn::gathered(device, column, device.narrowed(rows, column.len())?.view())
}

/// The same numbers, in 64 bits.
pub fn widened(numbers: &Buffer<u32>) -> Result<Buffer<u64>> {
    let (device, len) = (numbers.device(), numbers.len());
    written(device, len, |out| {
        device.stream.run(over(len), widen_rows, (0, numbers.view(), out))?.wait()
    })
}

/// The same numbers, but `limit` in place of any above it.
pub fn limited(numbers: &Buffer<u64>, limit: u64) -> Result<Buffer<u64>> {
    let (device, len) = (numbers.device(), numbers.len());
    written(device, len, |out| {
        device.stream.run(over(len), limit_rows, (numbers.view(), limit, out))?.wait()
    })
}

/// A 1 for each flag that is 0, and a 0 for each other.
pub fn negated(flags: &Buffer<u8>) -> Result<Buffer<u8>> {
    let (device, len) = (flags.device(), flags.len());
    written(device, len, |out| device.stream.run(over(len), negate, (flags.view(), out))?.wait())
}

/// The elements of an array, in row-major order. They have from 1 to 8 bytes, and the first is at `start`.
/// `axes` has each length, and each stride in bytes.
pub fn packed(
    device: &Device,
    bytes: View<'_, u8>,
    start: usize,
    axes: &[(usize, isize)],
    size: usize,
) -> Result<Buffer<u8>> {
    let len: usize = axes.iter().map(|&(len, _)| len).product();
    let axes = Vec::from_iter(axes.iter().rev().map(|&(len, stride)| [len, stride as usize]));
    let axes = Buffer::from_slice(device, &axes)?;
    written(device, len.saturating_mul(size), |out| {
        device.stream.run(over(len), take_strided, (bytes, start, axes.view(), size, out))?.wait()
    })
}

/// Waits for all work on the device, on whichever stream of whichever library.
pub fn wait_for_other_libraries(device: &Device) -> Result<()> {
    device.wait_for_other_libraries()
}
