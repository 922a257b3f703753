//! Adds a batch to an aggregator, along the path that the plan chooses.

use std::ops::Range;

use interwarp_gpu::__private::Region;
use interwarp_gpu::__private::group::{
    Column, FloatMoments, IntegerMoments, Moments, NoMoments, RUN,
};
use interwarp_gpu::atomic::Integer;
use interwarp_gpu::{AtomicView, KernelArg, Output, View};
use interwarp_kernels::group::{
    group_add, group_gather, group_merge, group_refusals, group_survey,
};

use super::plan::{Gathering, Planner};
use super::store::{Store, launch, with_moments, words};
use crate::buffer::{absent, unwanted};
use crate::completion::Report;
use crate::partition::{BulkPath, Payload};
use crate::{Completion, Error, LaunchOptions, Result, Stream};

/// The rows of one launch are counted in 32 bits. A partitioned chunk has no more.
const MOST_ROWS: usize = 1 << 30;

/// What comes with the keys.
#[derive(Clone, Copy)]
pub(super) enum Batch<'a> {
    /// One for each value column, or none if the table only counts.
    Values(&'a [Payload<'a>]),
    Records(Payload<'a>),
}

impl Store {
    fn planner(&self, column: usize, rows: usize, groups: usize) -> Planner<'_> {
        Planner::new(self.device(), self.key_bytes, self.terms[column], rows, groups)
    }

    pub fn path_for(&self, rows: usize, groups: usize) -> BulkPath {
        let planner = self.planner(0, rows, groups);
        match planner.partition::<u32>(0, self.terms[0].kind.bytes()) {
            _ if planner.is_direct() => BulkPath::Direct,
            None => BulkPath::Shared,
            Some(partition) if partition.passes() == 1 => BulkPath::Partitioned,
            Some(_) => BulkPath::PartitionedTwice,
        }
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
        let mut report = Report::new(stream)?;
        let counts = report.view();
        stream.as_one(|| match batch {
            Batch::Records(records) => {
                let (column, rows) = (self.columns_to_change()[0], keys.rows());
                with_moments!(column => {
                    let args = (column, rows, words(keys), words(records), refused, counts);
                    launch(stream, LaunchOptions::new().items(rows), group_merge, args)
                })
            }
            Batch::Values(values) => {
                self.add_columns(stream, keys, values, distinct, refused, counts)
            }
        })?;
        Ok(report.complete(|[refused, ..]| match refused {
            0 => Ok(()),
            _ => Err(Error::TableFull { refused, rows: Vec::new() }),
        }))
    }

    /// Queues a pass for each column. The first of the `counts` is that of the refused rows.
    fn add_columns(
        &self,
        stream: &Stream,
        keys: Payload<'_>,
        values: &[Payload<'_>],
        distinct: Option<usize>,
        flags: Output<'_, u8>,
        counts: AtomicView<'_, u64>,
    ) -> Result<()> {
        let (rows, seed) = (keys.rows(), self.keys().seed());
        let groups = distinct.unwrap_or(rows.min(self.slots() / 2));
        let is_direct = self.planner(0, rows, groups).is_direct();
        let flags_later = !is_direct && !flags.is_empty();
        check_regions(stream, values.iter().skip(1).map(|column| column.words()))?;
        check_regions(stream, flags_later.then_some(flags))?;
        for (index, column) in self.columns_to_change().into_iter().enumerate() {
            let values = values.get(index).copied().unwrap_or(Payload::none());
            let job = Job {
                stream,
                column,
                planner: self.planner(index, rows, groups),
                // All columns refuse the same rows, so only the first one's count is read.
                refused: counts.slice(index.min(1)..),
                streak: counts.slice(2..3),
                may_wait: distinct.is_some(),
            };
            let queued = match self.key_bytes {
                _ if is_direct => job.direct(keys, values, flags),
                4 => job.run(keys.typed::<u32>(rows), values, seed),
                _ => job.run(keys.typed::<u64>(rows), values, seed),
            };
            // Such as a kernel that finds no memory to load into. A retry would count rows twice.
            if queued.is_err() && index > 0 {
                self.poison();
            }
            queued?;
        }
        if flags_later {
            let args = (self.keys(), words(keys), flags, counts);
            launch(stream, LaunchOptions::new().items(rows), group_refusals, args)?;
        }
        Ok(())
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

/// One value column's way into the table. If there are no values, the kernels get the keys
/// in their place, which no term reads.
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
        let (column, values) = (self.column, words(values.or(keys)));
        with_moments!(column => {
            let args = (column, keys.rows(), words(keys), values, flags, self.refused);
            launch(self.stream, self.planner.direct(keys.rows()), group_add, args)
        })
    }

    fn run<K: Integer>(&self, keys: View<'_, K>, values: Payload<'_>, seed: u64) -> Result<()> {
        let Some(partition) = self.planner.partition::<K>(seed, values.width()) else {
            return self.gather(self.planner.gathering(1), keys, values, absent(), absent());
        };
        if self.may_wait {
            let input_bytes = keys.len() * (size_of::<K>() + values.width());
            partition.reserve(keys.len(), self.planner.least_chunk(), input_bytes)?;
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
        let values = values.or(Payload::of(keys));
        with_moments!(column => match values.width() {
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
        })
    }
}
