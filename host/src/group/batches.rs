//! The calls that wait: they upload their input in batches, and make room for each.

use std::ops::Range;

use bytemuck::Pod;

use super::store::{Store, before_scratch};
use super::update::Batch;
use crate::buffer::unwanted;
use crate::input::Source;
use crate::partition::Payload;
use crate::{Buffer, Device, Error, Input, Result};

/// A column on the host or on the device, whose type is known only by its size.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// Those on the host need not be aligned.
    place: Place<'a>,
    width: usize,
}

#[derive(Clone, Copy)]
enum Place<'a> {
    Host(&'a [u8]),
    Device(Payload<'a>),
}

impl<'a> Rows<'a> {
    pub(super) fn of<T: Pod>(input: &'a impl Input<T>) -> Self {
        let place = match input.locate() {
            Source::Host(rows) => Place::Host(bytemuck::cast_slice(rows)),
            Source::Device(view) => Place::Device(Payload::of(view)),
        };
        Self { place, width: size_of::<T>() }
    }

    pub(super) fn len(self) -> usize {
        match self.place {
            Place::Host(bytes) => bytes.len() / self.width,
            Place::Device(column) => column.rows(),
        }
    }

    /// Some of the rows on the device, where `upload` may hold them.
    fn fetch(
        self,
        device: &Device,
        rows: Range<usize>,
        upload: &'a mut Option<Buffer<u8>>,
    ) -> Result<Payload<'a>> {
        match self.place {
            Place::Device(column) => Ok(column.slice(rows)),
            Place::Host(bytes) => {
                let bytes = &bytes[rows.start * self.width..rows.end * self.width];
                let copy = before_scratch(device, || Buffer::from_slice(device, bytes))?;
                Ok(Payload::from_bytes(upload.insert(copy).view(), self.width))
            }
        }
    }
}

/// The rows of each batch of these columns. There is at least one.
fn batches(device: &Device, columns: &[Rows<'_>]) -> impl Iterator<Item = Range<usize>> + use<> {
    let most_bytes: usize = if device.is_simulated() { 1 << 15 } else { 1 << 29 };
    let on_host = columns.iter().filter(|column| matches!(column.place, Place::Host(_)));
    let row_bytes = on_host.map(|column| column.width).sum();
    let (len, step) = (columns[0].len(), most_bytes.checked_div(row_bytes).unwrap_or(usize::MAX));
    (0..len.max(1)).step_by(step).map(move |start| start..start + step.min(len - start))
}

impl Store {
    /// Adds all rows, which `batch` labels. The columns are equally long.
    pub(super) fn add(
        &mut self,
        keys: Rows<'_>,
        others: &[Rows<'_>],
        batch: for<'a> fn(&'a [Payload<'a>]) -> Batch<'a>,
    ) -> Result<()> {
        let (device, columns) = (self.device().clone(), [&[keys], others].concat());
        for rows in batches(&device, &columns) {
            let mut uploads = Vec::from_iter(columns.iter().map(|_| None));
            let fetched = columns.iter().zip(&mut uploads);
            let fetched =
                fetched.map(|(column, upload)| column.fetch(&device, rows.clone(), upload));
            let add = |fetched: Vec<_>| self.add_batch(fetched[0], batch(&fetched[1..]));
            // Once some rows are in, the error must tell which.
            let (refused, left) = match fetched.collect::<Result<_>>().and_then(add) {
                Ok(()) => continue,
                Err(Error::TableFull { refused, rows: left }) => (refused, left),
                Err(Error::OutOfMemory { .. }) if rows.start > 0 && !self.is_disposable => {
                    (rows.len(), Vec::from_iter(0..rows.len()))
                }
                Err(error) => return Err(error),
            };
            let later = rows.end..keys.len();
            let (refused, left) = (refused + later.len(), left.iter().map(|row| rows.start + row));
            return Err(Error::TableFull { refused, rows: left.chain(later).collect() });
        }
        Ok(())
    }

    /// Makes room for the batch's keys, and adds it.
    fn add_batch(&mut self, keys: Payload<'_>, batch: Batch<'_>) -> Result<()> {
        let (device, seed) = (self.device().clone(), self.keys().seed());
        let (distinct, new) = self.sketch.distinct(&device, seed, keys)?;
        self.reserve(keys.rows().min(new + distinct / 16 + 16))?;
        self.sketch.keep();
        let add = |store: &Self| {
            store.update(&device.stream, keys, batch, Some(distinct), unwanted())?.wait()
        };
        let outcome = add(self);
        let Err(Error::TableFull { refused, .. }) = outcome else {
            return outcome;
        };
        let again = self.redo(refused, add);
        if again.is_ok() || self.is_disposable {
            return again;
        }
        // Most of the batch is in, and no other error may hide that.
        let keys = Rows { place: Place::Device(keys), width: keys.width() };
        let numbers = self.numbers(keys).and_then(|numbers| numbers.to_vec()).unwrap_or_default();
        let rows = Vec::from_iter((0..numbers.len()).filter(|&row| numbers[row] == u32::MAX));
        Err(Error::TableFull { refused, rows })
    }

    pub(super) fn numbers(&self, keys: Rows<'_>) -> Result<Buffer<u32>> {
        let device = self.device();
        // SAFETY: they are returned only if the kernel has written them all.
        let mut numbers = before_scratch(device, || unsafe { Buffer::uninit(device, keys.len()) })?;
        for rows in batches(device, &[keys]) {
            let mut upload = None;
            let keys = keys.fetch(device, rows.clone(), &mut upload)?;
            self.look_up(&device.stream, keys, numbers.output_slice(rows))?.wait()?;
        }
        Ok(numbers)
    }
}
