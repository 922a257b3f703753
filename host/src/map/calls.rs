//! Queues the bulk calls, whatever the types.

use std::ops::Range;

use bytemuck::Pod;
use interwarp_gpu::__private::Access;
use interwarp_gpu::__private::map::{Format, Mode};
use interwarp_gpu::Output;
use interwarp_gpu::map::Outcome;
use interwarp_kernels::map::{InputColumn, OutputColumn, map_export, map_remove, slice};

use super::Insertions;
use super::direct::Which;
use super::storage::{Storage, with_slots};
use crate::buffer::{optional, unwanted};
use crate::completion::Report;
use crate::error::check_len;
use crate::table::{self, Table};
use crate::{Buffer, Completion, Error, Input, Result, Stream};

/// The column of values that a call does without.
pub(super) fn no_values<'a>() -> OutputColumn<'a> {
    unwanted::<()>().into()
}

/// The rows of an insert, and where its results for each go.
#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    pub mode: Mode,
    pub keys: InputColumn<'a>,
    pub values: InputColumn<'a>,
    pub stored: OutputColumn<'a>,
    pub outcomes: Output<'a, Outcome>,
}

impl<'a> Batch<'a> {
    /// With no results for each row.
    pub fn new(
        mode: Mode,
        keys: impl Into<InputColumn<'a>>,
        values: impl Into<InputColumn<'a>>,
    ) -> Self {
        Self {
            mode,
            keys: keys.into(),
            values: values.into(),
            stored: no_values(),
            outcomes: unwanted(),
        }
    }

    pub fn has_results(self) -> bool {
        self.mode == Mode::Fetch || !self.outcomes.is_empty()
    }

    fn slice(self, rows: Range<usize>) -> Self {
        let (keys, values) = (self.keys.slice(rows.clone()), self.values.slice(rows.clone()));
        let (stored, outcomes) = (self.stored.slice(rows.clone()), slice(self.outcomes, rows));
        Self { keys, values, stored, outcomes, ..self }
    }
}

impl Storage {
    /// Only another library's memory can fail this, and only with a type of low alignment.
    fn check_aligned(&self, are_aligned: &[bool]) -> Result<()> {
        if self.layout.format == Format::Tagged || !are_aligned.contains(&false) {
            return Ok(());
        }
        let reason = "keys and values of 4 or 8 bytes must be aligned to their size".to_owned();
        Err(Error::InvalidLaunch { reason })
    }

    /// Makes room for the rows piece by piece, inserts them, and waits. A piece is at most
    /// seven times the new keys so far, so the table follows the keys rather than the rows.
    pub fn put_and_wait(&mut self, batch: Batch<'_>) -> Result<Insertions> {
        let (stream, rows) = (self.device().stream.clone(), batch.keys.rows());
        let least = if self.device().is_simulated() { 1 << 10 } else { 1 << 20 };
        let (mut done, mut new_keys) = (0, 0);
        while done < rows {
            let census = self.census()?;
            let room = self.capacity().saturating_sub(census.used);
            let piece = (rows - done).min(room.max(census.len / 4).max(7 * new_keys).max(least));
            self.make_room(census, piece)?;
            let piece = batch.slice(done..done + piece);
            if !piece.has_results() {
                self.provide_for_build(piece.keys.rows())?;
            }
            new_keys += self.queue(&stream, piece)?.wait()?.new_keys;
            done += piece.keys.rows();
        }
        Ok(Insertions { new_keys })
    }

    /// The same for inserts, with the outcome of each row.
    pub fn outcomes_of(
        &mut self,
        keys: InputColumn<'_>,
        values: InputColumn<'_>,
    ) -> Result<Vec<Outcome>> {
        let mut outcomes = Buffer::zeroed(self.device(), keys.rows())?;
        self.put_and_wait(Batch {
            outcomes: outcomes.output(),
            ..Batch::new(Mode::Insert, keys, values)
        })?;
        outcomes.to_vec()
    }

    pub fn put(
        &mut self,
        stream: &Stream,
        batch: Batch<'_>,
        outcomes: Option<Output<'_, Outcome>>,
    ) -> Result<Completion<Insertions>> {
        let outcomes = optional("`outcomes`", batch.keys.rows(), outcomes)?;
        self.queue(stream, Batch { outcomes, ..batch })
    }

    fn queue(&mut self, stream: &Stream, batch: Batch<'_>) -> Result<Completion<Insertions>> {
        let Batch { keys, values, stored, .. } = batch;
        self.check_aligned(&[keys.is_aligned(), values.is_aligned(), stored.is_aligned()])?;
        let mut report = Report::new(stream)?;
        if batch.has_results() || !self.build(stream, batch, &mut report)? {
            self.put_directly(stream, batch, Which::all(), report.view())?;
        }
        let decode = |words| table::new_keys(words).map(|new_keys| Insertions { new_keys });
        Ok(self.watched(stream, report.complete(decode)))
    }

    pub fn get(
        &self,
        stream: &Stream,
        keys: InputColumn<'_>,
        values: OutputColumn<'_>,
        found: Option<Output<'_, u8>>,
    ) -> Result<Completion<()>> {
        self.check_aligned(&[keys.is_aligned(), values.is_aligned()])?;
        let found = optional("`found`", keys.rows(), found)?;
        if self.look_up_sorted(stream, keys, values, found)? {
            return Ok(Completion::known(stream, ()));
        }
        self.look_up_directly(stream, keys, values, found)
    }

    pub fn contains<K: Pod>(&self, keys: impl Input<K>) -> Result<Vec<bool>> {
        let device = self.device();
        keys.locate().on(device, |keys| {
            let mut found = Buffer::zeroed(device, keys.len())?;
            self.provide_for_lookup(keys.len())?;
            self.get(&device.stream, keys.into(), no_values(), Some(found.output()))?.wait()?;
            Ok(found.to_vec()?.into_iter().map(|flag| flag != 0).collect())
        })
    }

    pub fn remove(
        &mut self,
        stream: &Stream,
        keys: InputColumn<'_>,
        removed: Option<Output<'_, u8>>,
    ) -> Result<Completion<usize>> {
        self.check_aligned(&[keys.is_aligned()])?;
        let removed = optional("`removed`", keys.rows(), removed)?;
        let mut report = Report::new(stream)?;
        with_slots!(self, S => {
            let args = (self.live::<S>(), keys, removed, report.view());
            Table::launch(stream, Access::Exclusive, keys.rows(), map_remove, args)?;
        });
        Ok(report.complete(|[removed, ..]| Ok(removed)))
    }

    pub fn export(
        &self,
        stream: &Stream,
        keys: OutputColumn<'_>,
        values: OutputColumn<'_>,
    ) -> Result<Completion<usize>> {
        self.check_aligned(&[keys.is_aligned(), values.is_aligned()])?;
        let mut report = Report::new(stream)?;
        with_slots!(self, S => {
            let args = (self.frozen::<S>(), keys, values, report.view());
            Table::launch(stream, Access::Read, self.slots(), map_export, args)?;
        });
        Ok(report.complete(table::exported))
    }

    pub fn entries<K: Pod, V: Pod>(&self) -> Result<Vec<(K, V)>> {
        let (device, len) = (self.device(), self.census()?.len);
        let mut keys = Buffer::<K>::zeroed(device, len)?;
        let mut values = Buffer::<V>::zeroed(device, len)?;
        let export = self.export(&device.stream, keys.output().into(), values.output().into())?;
        check_len("the export", len, export.wait()?)?;
        Ok(keys.to_vec()?.into_iter().zip(values.to_vec()?).collect())
    }
}
