//! Brings columns to the kernels a batch at a time, so that they need not fit the device.

use std::ops::Range;
use std::{panic, thread};

use interwarp_kernels::column::InputColumn;

use super::copy::DeviceCopy;
use super::erased::Column;
use crate::runtime::{Buffer, Device, Result};

/// The rows of each batch of equally long columns. There is at least one batch, and only one
/// if kernels can read all columns in place.
fn batches(device: &Device, columns: &[Column<'_>]) -> impl Iterator<Item = Range<usize>> + use<> {
    let copied = columns.iter().filter(|column| column.in_place().is_none());
    let row_bytes = copied.map(|column| column.size()).sum();
    let step = device.tuning().upload_bytes.checked_div(row_bytes).unwrap_or(usize::MAX).max(1);
    let len = columns[0].rows();
    (0..len.max(1)).step_by(step).map(move |start| start..start + step.min(len - start))
}

/// Whether kernels get all rows of these columns at once.
pub(crate) fn is_one_batch(device: &Device, columns: &[Column<'_>]) -> bool {
    batches(device, columns).nth(1).is_none()
}

/// One batch of some columns, where kernels can read it.
pub(crate) struct Staged<'a> {
    /// Each column's part, with a copy of it unless it can be read in place.
    parts: Vec<(Column<'a>, Option<DeviceCopy<u8>>)>,
}

impl<'a> Staged<'a> {
    pub fn new(device: &Device, columns: &[Column<'a>], rows: Range<usize>) -> Result<Self> {
        Self::with(device, columns, rows, |bytes| DeviceCopy::of(device, bytes))
    }

    /// `place` makes the copy of a part that is on the host.
    fn with(
        device: &Device,
        columns: &[Column<'a>],
        rows: Range<usize>,
        place: impl Fn(&[u8]) -> Result<DeviceCopy<u8>>,
    ) -> Result<Self> {
        let parts = columns.iter().map(|column| {
            let part = column.slice(rows.clone());
            let copy = part.in_place().is_none().then(|| match part {
                Column::Host { bytes, .. } => place(bytes),
                Column::Device(column) => aligned(device, column).map(DeviceCopy::Uploaded),
            });
            Ok((part, copy.transpose()?))
        });
        Ok(Self { parts: parts.collect::<Result<_>>()? })
    }

    /// Stages `rows` while `meanwhile` runs. It gives no batch if that takes more memory or
    /// threads than there are.
    fn during<T>(
        device: &Device,
        columns: &[Column<'a>],
        rows: Range<usize>,
        meanwhile: impl FnOnce() -> T,
    ) -> (Option<Self>, T) {
        // SAFETY: the batch is returned only once each of these buffers has been filled.
        let allocate =
            |bytes: &[u8]| unsafe { Buffer::uninit(device, bytes.len()) }.map(DeviceCopy::Uploaded);
        let Ok(mut staged) = Self::with(device, columns, rows, allocate) else {
            return (None, meanwhile());
        };
        let uploads = Vec::from_iter(staged.parts.iter_mut().filter_map(|part| match part {
            (Column::Host { bytes, .. }, Some(DeviceCopy::Uploaded(buffer))) => {
                Some((*bytes, buffer))
            }
            _ => None,
        }));
        // SAFETY: the buffers are new.
        let upload =
            || uploads.into_iter().all(|(bytes, to)| unsafe { to.fill_beside(bytes) }.is_ok());
        let (is_filled, result) = thread::scope(|scope| {
            let (uploader, result) =
                (thread::Builder::new().spawn_scoped(scope, upload), meanwhile());
            let joined = uploader.map_or(Ok(false), |uploader| uploader.join());
            (joined.unwrap_or_else(|payload| panic::resume_unwind(payload)), result)
        });
        (is_filled.then_some(staged), result)
    }

    pub fn views(&self) -> Vec<InputColumn<'_>> {
        let views = self.parts.iter().flat_map(|(part, copy)| match copy {
            Some(copy) => Some(InputColumn::from_bytes(copy.view(), part.size())),
            None => part.in_place(),
        });
        views.collect()
    }
}

/// A copy of a column that is on the device, at an aligned address.
fn aligned(device: &Device, column: InputColumn<'_>) -> Result<Buffer<u8>> {
    // SAFETY: the copy writes every byte.
    let mut copy = unsafe { Buffer::uninit(device, column.bytes().len())? };
    device.stream.copy_async(column.bytes(), copy.output()).map(|_| copy)
}

/// Calls `visit` with the rows of each batch of equally long columns, and with that batch or the
/// reason why it could not be staged. The next batch goes up while `visit` runs.
pub(crate) fn each_staged<'a, E>(
    device: &Device,
    columns: &[Column<'a>],
    mut visit: impl FnMut(Range<usize>, Result<Staged<'a>>) -> Result<(), E>,
) -> Result<(), E> {
    let (mut batches, mut ready) = (batches(device, columns).peekable(), None);
    while let Some(rows) = batches.next() {
        let staged = ready.take().map_or_else(|| Staged::new(device, columns, rows.clone()), Ok);
        let outcome;
        (ready, outcome) = match batches.peek().filter(|_| staged.is_ok()) {
            Some(next) => Staged::during(device, columns, next.clone(), || visit(rows, staged)),
            None => (None, visit(rows, staged)),
        };
        outcome?;
    }
    Ok(())
}

/// Calls `visit` with the rows of each batch of one column, and a view of them.
pub(crate) fn each_batch(
    device: &Device,
    column: Column<'_>,
    mut visit: impl FnMut(Range<usize>, InputColumn<'_>) -> Result<()>,
) -> Result<()> {
    each_staged(device, &[column], |rows, staged| visit(rows, staged?.views()[0]))
}
