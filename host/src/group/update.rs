//! Adds a batch to an aggregator, along the path that the plan chooses.

use std::ops::Range;

use interwarp_gpu::__private::Region;
use interwarp_gpu::atomic::Integer;
use interwarp_gpu::group::bulk::{Column, RUN};
use interwarp_gpu::{AtomicView, KernelArg, Output, View};
use interwarp_kernels::group::{
    Words, group_add, group_gather, group_merge, group_refusals, group_survey,
};

use super::plan::{Gathering, Planner};
use super::store::{Store, launch, words};
use crate::buffer::{absent, unwanted};
use crate::completion::Report;
use crate::{BulkPath, Completion, Error, LaunchOptions, Payload, Result, Stream};

/// The rows of one launch are counted in 32 bits. A partitioned chunk has no more.
const MOST_ROWS: usize = 1 << 30;

/// What comes with the keys.
#[derive(Clone, Copy)]
pub(super) enum Batch<'a> {
    /// One for each value column.
    Values(&'a [Payload<'a>]),
    Records(Words<'a>),
}

impl Store {
    fn planner(&self, column: usize, rows: usize, groups: usize) -> Planner<'_> {
        Planner::new(self.device(), self.key_bytes, self.terms[column], rows, groups)
    }

    pub fn path_for(&self, rows: usize, groups: usize) -> BulkPath {
        let planner = self.planner(0, rows, groups);
        match planner.partition::<u32>(0) {
            _ if planner.is_direct() => BulkPath::Direct,
            None => BulkPath::Shared,
            Some(partition) if partition.passes() == 1 => BulkPath::Partitioned,
            Some(_) => BulkPath::PartitionedTwice,
        }
    }

    /// Makes room for the batch's keys, and adds it.
    pub fn update_and_wait(&mut self, keys: Payload<'_>, batch: Batch<'_>) -> Result<()> {
        let (device, seed) = (self.device().clone(), self.keys().seed());
        let (distinct, new) = self.sketch.distinct(&device, seed, keys)?;
        self.reserve(keys.rows().min(new + distinct / 16 + 16))?;
        let add = |store: &Self| {
            store.update(&device.stream, keys, batch, Some(distinct), unwanted())?.wait()
        };
        let outcome = add(self);
        let Err(Error::TableFull { refused, .. }) = outcome else {
            return outcome;
        };
        if self.redo(refused, add).is_ok() {
            return Ok(());
        }
        // Most of the batch is in, and no other error may hide that.
        let numbers = self.numbers(keys).and_then(|numbers| numbers.to_vec()).unwrap_or_default();
        let rows = Vec::from_iter((0..numbers.len()).filter(|&row| numbers[row] == u32::MAX));
        Err(Error::TableFull { refused, rows })
    }

    /// Queues the batch. A call that may wait has an estimate of its `distinct` keys.
    pub fn update(
        &self,
        stream: &Stream,
        keys: Payload<'_>,
        batch: Batch<'_>,
        distinct: Option<usize>,
        refused: Output<'_, u8>,
    ) -> Result<Completion<()>> {
        let (rows, columns) = (keys.rows(), self.columns_to_change());
        let groups = distinct.unwrap_or(rows.min(self.slots() / 2));
        let options = LaunchOptions::new().items(rows);
        let mut report = Report::new(stream)?;
        // All columns refuse the same rows, so only the first one's count is read.
        let report_words = report.view();
        let count = |column: usize| report_words.slice(column.min(1)..);
        match batch {
            Batch::Records(records) => {
                launch(
                    stream,
                    options,
                    group_merge,
                    (columns[0], rows, words(keys), records, refused, count(0)),
                )?;
            }
            Batch::Values(values) => {
                let is_direct = self.planner(0, rows, groups).is_direct();
                check_regions(stream, values[1..].iter().map(|column| column.words()))?;
                check_regions(stream, (!is_direct && !refused.is_empty()).then_some(refused))?;
                for (index, (&column, &values)) in columns.iter().zip(values).enumerate() {
                    let planner = self.planner(index, rows, groups);
                    let job = Job {
                        stream,
                        column,
                        planner,
                        refused: count(index),
                        streak: report_words.slice(2..3),
                        may_wait: distinct.is_some(),
                    };
                    match self.key_bytes {
                        _ if is_direct => job.direct(keys, values, refused)?,
                        4 => job.run(keys.typed::<u32>(rows), values, self.keys().seed())?,
                        _ => job.run(keys.typed::<u64>(rows), values, self.keys().seed())?,
                    }
                }
                if !is_direct && !refused.is_empty() {
                    launch(
                        stream,
                        options,
                        group_refusals,
                        (self.keys(), words(keys), refused, count(0)),
                    )?;
                }
            }
        }
        Ok(report.complete(|[refused, ..]| match refused {
            0 => Ok(()),
            _ => Err(Error::TableFull { refused, rows: Vec::new() }),
        }))
    }
}

/// Fails now, and not halfway through a batch, if a later launch would refuse these views.
fn check_regions(stream: &Stream, views: impl IntoIterator<Item: KernelArg>) -> Result<()> {
    let mut regions = Vec::<Region>::new();
    views.into_iter().for_each(|view| view.regions(&mut |region| regions.push(region)));
    if regions.is_empty() {
        Ok(())
    } else {
        stream.memory().using(stream.id(), false, &regions, || Ok(()))
    }
}

/// One value column's way into the table.
#[derive(Clone, Copy)]
struct Job<'a> {
    stream: &'a Stream,
    column: Column<'a>,
    planner: Planner<'a>,
    refused: AtomicView<'a, u64>,
    /// A zeroed word for the survey.
    streak: AtomicView<'a, u64>,
    may_wait: bool,
}

impl Job<'_> {
    fn direct(&self, keys: Payload<'_>, values: Payload<'_>, flags: Output<'_, u8>) -> Result<()> {
        let args = (self.column, keys.rows(), words(keys), words(values), flags, self.refused);
        launch(self.stream, LaunchOptions::new().lean().items(keys.rows()), group_add, args)
    }

    fn run<K: Integer>(&self, keys: View<'_, K>, values: Payload<'_>, seed: u64) -> Result<()> {
        let Some(partition) = self.planner.partition::<K>(seed) else {
            return self.gather(self.planner.gathering(1), keys, values, absent(), absent());
        };
        if self.may_wait {
            partition.provide(keys.len(), keys.len() * (size_of::<K>() + values.width()))?;
        }
        // The host does not wait for the survey, so it queues both ways, and one does nothing.
        let (streaks, mut survey) = (self.planner.streaks(), absent());
        if let Some((least, _)) = streaks {
            let options = LaunchOptions::new().block_threads(self.planner.threads()).blocks(1);
            drop(self.stream.run(
                options,
                group_survey,
                (keys.len(), words(Payload::of(keys)), least, self.streak),
            )?);
            // SAFETY: only that launch writes the word.
            survey = unsafe { View::from_raw_parts(self.streak.as_ptr(), 1) };
        }
        let gathering = self.planner.gathering(partition.bins().count as usize);
        let has_run = partition.unless(survey).run(
            self.stream,
            keys,
            values,
            self.planner.least_chunk(),
            |chunk| self.gather(gathering, chunk.keys, chunk.payload, chunk.offsets, survey),
        )?;
        match streaks {
            _ if !has_run => {
                self.gather(self.planner.gathering(1), keys, values, absent(), absent())
            }
            Some((_, gathering)) => self.gather(gathering, keys, values, absent(), survey),
            None => Ok(()),
        }
    }

    fn gather<K: Integer>(
        &self,
        gathering: Gathering,
        keys: View<'_, K>,
        values: Payload<'_>,
        offsets: View<'_, u32>,
        survey: View<'_, u64>,
    ) -> Result<()> {
        if keys.len() < RUN {
            // After a survey there are too many rows for this.
            return self.direct(Payload::of(keys), values, unwanted());
        } else if keys.len() > MOST_ROWS {
            let halves = [0..keys.len() / 2, keys.len() / 2..keys.len()];
            let gather = |rows: Range<usize>| {
                self.gather(
                    gathering,
                    keys.slice(rows.clone()),
                    values.slice(rows),
                    offsets,
                    survey,
                )
            };
            return halves.into_iter().try_for_each(gather);
        }
        let (Self { stream, column, refused, .. }, cache) = (*self, gathering.cache);
        let (options, rows) = (gathering.options(keys.len()), keys.len());
        match values.width() {
            4 => launch(
                stream,
                options,
                group_gather,
                (column, keys, values.typed::<u32>(rows), offsets, survey, cache, refused),
            ),
            _ => launch(
                stream,
                options,
                group_gather,
                (column, keys, values.typed::<u64>(rows), offsets, survey, cache, refused),
            ),
        }
    }
}
