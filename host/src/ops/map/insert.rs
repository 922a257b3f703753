//! The kernels of a bulk insert, as an operation of the engine.

use std::cell::Cell;
use std::ops::Range;

use interwarp_gpu::__private::map::{Format, Mode};
use interwarp_gpu::map::Outcome;
use interwarp_gpu::{AtomicView, Output, View};
use interwarp_kernels::Exclusive;
use interwarp_kernels::findings::Findings;
use interwarp_kernels::map::{InsertSettings, Windows, map_build, map_insert, map_put};

use super::entries::{MapTable, new_keys, with_slots};
use super::lookup::{look_up, sample_keys};
use crate::column::{InputColumn, OutputColumn, no_output, part_of};
use crate::engine::plan::{Insert, InsertLaunches, Plan, RowLaunch, plan};
use crate::engine::{self, Call, Chunk, Operation, Piece, Survey};
use crate::runtime::{Completion, Error, Report, Result, Stream, absent, unwanted};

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
pub(super) fn insert_async(
    table: &MapTable,
    stream: &Stream,
    columns: [InputColumn<'_>; 2],
    request: InsertRequest<'_>,
) -> Result<Completion<Insertions>> {
    let report = queue(table, stream, columns, request, None)?;
    let decode = |words| new_keys(words).map(|new_keys| Insertions { new_keys });
    Ok(table.entries.watchdog.watch(report.complete(decode)))
}

/// Inserts a piece of a plain call, waits, and returns the number of its new keys. Those also go to
/// the `total`, even if other rows are refused.
pub(super) fn insert_piece(
    table: &MapTable,
    piece: &Piece<'_>,
    request: InsertRequest<'_>,
    total: &mut usize,
) -> Result<usize> {
    let (columns, stream) = ([piece.columns[0], piece.columns[1]], table.memory().stream());
    let report = queue(table, stream, columns, request.slice(piece.rows.clone()), Some(piece))?;
    let [new, refused, ..] = table.entries.watchdog.watch(report.complete(Ok)).wait()?;
    *total += new;
    if refused > 0 { Err(Error::TableFull { refused, rows: Vec::new() }) } else { Ok(new) }
}

/// Queues the kernels, which count the new keys and the refused rows in the report. Only a plain
/// call has a `piece`.
fn queue(
    table: &MapTable,
    stream: &Stream,
    [keys, values]: [InputColumn<'_>; 2],
    request: InsertRequest<'_>,
    piece: Option<&Piece<'_>>,
) -> Result<Report> {
    let (device, entries, shape) = (table.device(), &table.entries, table.memory().shape);
    entries.check_aligned([keys.is_aligned(), values.is_aligned(), request.stored.is_aligned()])?;
    let format = entries.layout.format;
    // A longer entry keeps its slot after a removal, and comes back to it.
    let reuses = table.has_erased() && format != Format::Tagged;
    if reuses && format == Format::Wide && stream.is_baseline() && request.mode == Mode::Fetch {
        // The baseline splits these slots, so one launch cannot both reuse them and fetch from them.
        stream.check(request.stored)?;
        let inserts =
            InsertRequest { outcomes: request.outcomes, ..InsertRequest::new(Mode::Insert) };
        let report = queue(table, stream, [keys, values], inserts, piece)?;
        return look_up(table, stream, keys, request.stored, unwanted(), false).map(|_| report);
    }
    let room = piece.map(|piece| piece.room).unwrap_or_default();
    let workload = Insert {
        rows: keys.rows(),
        lines: shape.lines(),
        format,
        sizes: entries.sizes,
        mode: request.mode,
        has_results: request.mode == Mode::Fetch || !request.outcomes.is_empty(),
        reuses,
        distinct: room.distinct,
    };
    let Plan { sorting, launches } = plan(device.tuning(), workload);
    let may_wait = piece.is_some();
    let call = Call { device, stream, salt: shape.salt(), keys, payload: values, may_wait };
    let mut report = Report::new(stream)?;
    let operation = Inserting {
        table,
        call,
        request,
        launches,
        counts: report.view(),
        reuses,
        is_retry: piece.is_some_and(|piece| piece.is_retry) && !request.outcomes.is_empty(),
        is_unwritten: room.is_unwritten.into(),
    };
    engine::run(call, sorting, &operation)?;
    Ok(report)
}

struct Inserting<'a> {
    table: &'a MapTable,
    call: Call<'a>,
    request: InsertRequest<'a>,
    launches: InsertLaunches,
    /// Where the kernels count the new keys and the refused rows.
    counts: AtomicView<'a, u64>,
    /// Whether rows that go directly take the slots of removed keys.
    reuses: bool,
    /// Whether the outcomes tell which rows are still to go in.
    is_retry: bool,
    /// Whether the table is new, and no launch that writes its lines has been queued yet.
    is_unwritten: Cell<bool>,
}

impl Inserting<'_> {
    /// Zeroes the lines of a new table, before a launch that will not write them all.
    fn write_lines(&self) -> Result<()> {
        let memory = self.table.memory();
        if self.is_unwritten.take() {
            memory.queue_zeroing(memory.shape.line_words())
        } else {
            Ok(())
        }
    }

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
        let Self { reuses, is_retry, .. } = *self;
        let settings = InsertSettings { gate, open, mode, run, reuses, is_retry };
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
    fn survey(&self, findings: Findings<'_>) -> Result<()> {
        self.write_lines()?;
        sample_keys(self.table, self.call, self.launches.sample, findings)
    }

    fn unsorted(&self, survey: Option<Survey<'_>>) -> Result<()> {
        self.write_lines()?;
        self.by_rows(self.launches.direct, [self.call.keys, self.call.payload], absent(), survey)
    }

    fn sorted(&self, chunk: Chunk<'_>, survey: Option<Survey<'_>>) -> Result<()> {
        let Chunk { keys, payload: values, offsets, notes: spills, .. } = chunk;
        let findings = survey.map_or(absent(), |survey| survey.read(0, 2));
        let windows = Windows {
            mode: self.request.mode,
            per_bin: self.launches.windows_per_bin,
            most_rows: self.launches.most_rows_of_a_bin(keys.rows()),
            is_first: survey.is_some() && chunk.rows.start == 0,
            is_unwritten: self.is_unwritten.take(),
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
