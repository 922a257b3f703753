//! Brings columns to the kernels a batch at a time, so that they need not fit the device.

use std::ops::Range;

use interwarp_kernels::column::InputColumn;
use interwarp_kernels::copy::copy_bytes;

use super::erased::Column;
use crate::runtime::{Buffer, Device, LaunchOptions, Result};

/// The rows of each batch of equally long columns. There is at least one batch, and only one
/// if kernels can read all columns in place.
pub(crate) fn batches(
    device: &Device,
    columns: &[Column<'_>],
) -> impl Iterator<Item = Range<usize>> + use<> {
    let copied = columns.iter().filter(|column| column.in_place().is_none());
    let row_bytes = copied.map(|column| column.size()).sum();
    let step = device.tuning().upload_bytes.checked_div(row_bytes).unwrap_or(usize::MAX).max(1);
    let len = columns[0].rows();
    (0..len.max(1)).step_by(step).map(move |start| start..start + step.min(len - start))
}

/// One batch of some columns, where kernels can read it.
pub(crate) struct Staged<'a> {
    /// Each column's part, with a copy of it unless it can be read in place.
    parts: Vec<(Column<'a>, Option<Buffer<u8>>)>,
}

impl<'a> Staged<'a> {
    pub fn new(device: &Device, columns: &[Column<'a>], rows: Range<usize>) -> Result<Self> {
        let parts = columns.iter().map(|column| {
            let part = column.slice(rows.clone());
            let copy = part.in_place().is_none().then(|| copy_of(device, part));
            Ok((part, copy.transpose()?))
        });
        Ok(Self { parts: parts.collect::<Result<_>>()? })
    }

    pub fn views(&self) -> Vec<InputColumn<'_>> {
        let views = self.parts.iter().flat_map(|(part, copy)| match copy {
            Some(copy) => Some(InputColumn::from_bytes(copy.view(), part.size())),
            None => part.in_place(),
        });
        views.collect()
    }
}

fn copy_of(device: &Device, column: Column<'_>) -> Result<Buffer<u8>> {
    match column {
        Column::Host { bytes, .. } => Buffer::from_slice(device, bytes),
        Column::Device(column) => {
            let bytes = column.bytes();
            // SAFETY: the kernel writes every byte.
            let mut copy = unsafe { Buffer::uninit(device, bytes.len())? };
            let options = LaunchOptions::new().items(bytes.len());
            device.stream.queue(options, copy_bytes, (bytes, copy.output()))?;
            Ok(copy)
        }
    }
}

/// Calls `visit` with the rows of each batch of one column, and a view of them.
pub(crate) fn each_batch(
    device: &Device,
    column: Column<'_>,
    mut visit: impl FnMut(Range<usize>, InputColumn<'_>) -> Result<()>,
) -> Result<()> {
    batches(device, &[column])
        .try_for_each(|rows| visit(rows.clone(), Staged::new(device, &[column], rows)?.views()[0]))
}
