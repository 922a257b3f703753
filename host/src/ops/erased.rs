//! What the Python package needs beyond the API, to work on columns whose types it learns at run time.

use bytemuck::Pod;
use interwarp_gpu::View;
use interwarp_kernels::keys::{limit_rows, negate, take_strided, widen_rows};

use crate::column::{Bytes, ColumnRef, ColumnType, KeyColumns};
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

/// The same memory, as bytes.
pub fn into_bytes<T: Pod>(values: Buffer<T>) -> Buffer<u8> {
    values.cast()
}

/// A column with the type of `like`, and no rows.
pub fn empty_like(like: &ColumnRef<'_>) -> ColumnRef<'static> {
    let empty = ColumnRef::of_bytes(like.column_type(), 0, Bytes::Host(Vec::new().into()));
    ColumnRef { full_type: like.full_type.clone(), ..empty }
}

/// Fails unless `column`, which `what` names, has the type of `expected`.
pub fn check_same_type(
    what: &'static str,
    column: &ColumnRef<'_>,
    expected: &ColumnRef<'_>,
) -> Result<()> {
    KeyColumns(vec![empty_like(column)])
        .check_types(what, std::slice::from_ref(&expected.full_type))
}

/// Whether its values are nothing more than their [`ColumnType`], as dates are.
pub fn is_plain_number(column: &ColumnRef<'_>) -> bool {
    column.full_type.meaning.is_none()
}

/// The bytes of its values on the device, or else on the host, if those have one size and none is null.
pub fn plain_bytes<'a>(column: &'a ColumnRef<'_>) -> Option<Result<View<'a, u8>, &'a [u8]>> {
    let is_plain = column.validity.is_none() && column.data.first_bit.is_none();
    let size = column.column_type().size().filter(|_| is_plain)?;
    let range = column.rows.start * size..column.rows.end * size;
    Some(match &column.data.bytes {
        Bytes::Device(view) => Ok(view.slice(range)),
        Bytes::Host(bytes) => Err(&bytes[range]),
    })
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
