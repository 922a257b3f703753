//! The kernels of a bulk insert, as an operation of the engine.

use std::ops::Range;

use interwarp_gpu::__private::map::Mode;
use interwarp_gpu::map::Outcome;
use interwarp_gpu::{AtomicView, Output, View};
use interwarp_kernels::Exclusive;
use interwarp_kernels::map::{InsertSettings, Windows, map_build, map_insert, map_put};

use super::entries::{MapTable, new_keys, with_slots};
use super::lookup::sample_keys;
use crate::column::{InputColumn, OutputColumn, no_output, part_of};
use crate::engine::plan::{Insert, InsertLaunches, Plan, RowLaunch, plan};
use crate::engine::{self, Call, Chunk, Operation, Survey};
use crate::runtime::{Completion, Report, Result, Stream, absent, unwanted};

/// What a bulk insert did. [`HashMap`](crate::HashMap) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Insertions {
    pub(super) new_keys: usize,
}

impl Insertions {
    /// How many rows added a key. The other rows' keys were there already.
    pub fn new_keys(self) -> usize {
        self.new_keys
    }
}

/// What an insert does with a key that is there, and what it tells of each row.
#[derive(Clone, Copy)]
pub(super) struct InsertRequest<'a> {
    pub mode: Mode,
    /// For [`Mode::Fetch`], gets the value that each key then has.
    pub stored: OutputColumn<'a>,
    /// Empty, or gets what became of each row.
    pub outcomes: Output<'a, Outcome>,
}

impl InsertRequest<'_> {
    /// A request for no results.
    pub fn new(mode: Mode) -> Self {
        Self { mode, stored: no_output(), outcomes: unwanted() }
    }

    pub fn slice(self, rows: Range<usize>) -> Self {
        let (stored, outcomes) = (self.stored.slice(rows.clone()), part_of(self.outcomes, rows));
        Self { stored, outcomes, ..self }
    }
}

/// Queues the insert of equally long columns of keys and values.
pub(super) fn insert(
    table: &MapTable,
    stream: &Stream,
    [keys, values]: [InputColumn<'_>; 2],
    request: InsertRequest<'_>,
    may_wait: bool,
) -> Result<Completion<Insertions>> {
    let (device, entries, shape) = (table.device(), &table.entries, table.memory().shape);
    entries.check_aligned([keys.is_aligned(), values.is_aligned(), request.stored.is_aligned()])?;
    let workload = Insert {
        rows: keys.rows(),
        lines: shape.lines(),
        format: entries.layout.format,
        sizes: entries.sizes,
        mode: request.mode,
        has_results: request.mode == Mode::Fetch || !request.outcomes.is_empty(),
    };
    let Plan { sorting, launches } = plan(device.tuning(), workload);
    let call = Call { device, stream, salt: shape.salt(), keys, payload: values, may_wait };
    let mut report = Report::new(stream)?;
    let operation = Inserting { table, call, request, launches, counts: report.view() };
    engine::run(call, sorting, &operation)?;
    let decode = |words| new_keys(words).map(|new_keys| Insertions { new_keys });
    Ok(entries.watchdog.watch(report.complete(decode)))
}

struct Inserting<'a> {
    table: &'a MapTable,
    call: Call<'a>,
    request: InsertRequest<'a>,
    launches: InsertLaunches,
    /// Where the kernels count the new keys and the refused rows.
    counts: AtomicView<'a, u64>,
}

impl Inserting<'_> {
    /// Takes each row to the table by itself: all of them, or those that have a bit in `spills`.
    /// It does nothing if there was a survey, and that has chosen the other way.
    fn by_rows(
        &self,
        RowLaunch { options, run, is_plain }: RowLaunch,
        [keys, values]: [InputColumn<'_>; 2],
        spills: View<'_, u32>,
        survey: Option<Survey<'_>>,
    ) -> Result<()> {
        let (InsertRequest { mode, stored, outcomes }, stream) = (self.request, self.call.stream);
        let (entries, memory) = (&self.table.entries, self.table.memory());
        let (gate, open) = (Survey::verdict(survey), spills.is_empty().into());
        let settings = InsertSettings { gate, open, mode, run };
        if is_plain {
            return with_slots!(entries.layout.format, S in Packed Key Wide => {
                let args = (entries.live::<S>(memory), settings, keys, values, self.counts);
                stream.queue(options, map_insert, args)
            });
        }
        with_slots!(entries.layout.format, S => {
            let map = entries.live::<S>(memory);
            let args = (map, settings, spills, keys, values, stored, outcomes, self.counts);
            stream.queue(options, map_put, args)
        })
    }
}

impl Operation for Inserting<'_> {
    fn survey(&self, words: AtomicView<'_, u64>) -> Result<()> {
        sample_keys(self.table, self.call, self.launches.sample, words)
    }

    fn unsorted(&self, survey: Option<Survey<'_>>) -> Result<()> {
        self.by_rows(self.launches.direct, [self.call.keys, self.call.payload], absent(), survey)
    }

    fn sorted(&self, chunk: Chunk<'_>, survey: Option<Survey<'_>>) -> Result<()> {
        let Chunk { keys, payload: values, offsets, notes: spills, .. } = chunk;
        let findings = survey.expect("a sorted insert is surveyed").read(0, 2);
        let windows = Windows {
            mode: self.request.mode,
            per_bin: self.launches.windows_per_bin,
            most_rows: self.launches.most_rows_of_a_bin(keys.rows()),
            is_first: chunk.rows.start == 0,
        };
        let map = Exclusive(self.table.entries.raw(self.table.memory()));
        // SAFETY: the flags are for this call, and this launch has no other view of them.
        let flags = unsafe { AtomicView::from_raw_parts(spills.as_ptr(), spills.len()) };
        macro_rules! build {
            ($key:ty, $value:ty) => {{
                let (keys, values) = (keys.typed::<$key>(), values.typed::<$value>());
                let args = (map, keys, values, offsets, windows, findings, flags, self.counts);
                self.call.stream.queue(self.launches.windows, map_build, args)
            }};
        }
        match [keys.size(), values.size()] {
            [4, 0] => build!(u32, ()),
            [4, 4] => build!(u32, u32),
            [4, _] => build!(u32, u64),
            [_, 0] => build!(u64, ()),
            [_, 4] => build!(u64, u32),
            _ => build!(u64, u64),
        }?;
        self.by_rows(self.launches.spills, [keys, values], spills, survey)
    }
}
