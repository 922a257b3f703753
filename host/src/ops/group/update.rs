//! The kernels that add rows to an aggregator, as an operation of the engine.

use interwarp_gpu::__private::group::{RUN, ValueColumn};
use interwarp_gpu::{AtomicView, Output, View};
use interwarp_kernels::Exclusive;
use interwarp_kernels::findings::Findings;
use interwarp_kernels::group::{
    group_add, group_gather, group_merge, group_refusals, group_survey,
};

use super::entries::{GroupTable, keys_in, with_moments};
use crate::column::{InputColumn, check_aligned};
use crate::engine::plan::{Gather, GatherLaunches, Gathering, Plan, plan};
use crate::engine::{self, Call, Chunk, Operation, Survey};
use crate::runtime::{Completion, Error, LaunchOptions, Report, Result, Stream, absent, unwanted};

/// The most rows of one launch, which counts them in 32 bits. A sorted chunk has no more.
const MOST_ROWS: usize = 1 << 30;

/// What the columns after the keys hold.
#[derive(Clone, Copy)]
pub(super) enum Content {
    /// One value for each of the table's value columns, or none if the table only counts.
    Values,
    /// One `Stats` or `Partial`.
    Records,
}

/// Queues the adding of `columns`, of which the first has the keys. Only a plain call has an
/// estimate of its `distinct` keys, and may wait. `flags` is empty, or tells which rows were refused.
pub(super) fn update(
    table: &GroupTable,
    stream: &Stream,
    columns: &[InputColumn<'_>],
    content: Content,
    distinct: Option<usize>,
    flags: Output<'_, u8>,
) -> Result<Completion<()>> {
    check_aligned(columns.iter().map(|column| column.is_aligned()))?;
    let mut report = Report::new(stream)?;
    let (keys, counts) = (columns[0], report.view());
    match content {
        Content::Values => add_values(table, stream, columns, distinct, flags, counts)?,
        Content::Records => {
            let column = table.entries.columns(table.memory())[0];
            let options = LaunchOptions::new().items(keys.rows());
            with_moments!(column => {
                stream.queue(options, group_merge, (column, keys, columns[1], flags, counts))
            })?;
        }
    }
    Ok(report.complete(|[refused, ..]| match refused {
        0 => Ok(()),
        _ => Err(Error::TableFull { refused, rows: Vec::new() }),
    }))
}

/// The plan for `rows` rows in about `groups` groups, with values of `value_bytes` for one column.
pub(super) fn plan_for(
    table: &GroupTable,
    column: usize,
    [rows, groups, value_bytes]: [usize; 3],
) -> Plan<GatherLaunches> {
    let (key_bytes, terms) = (table.entries.key_bytes, table.entries.terms[column]);
    plan(
        table.device().tuning(),
        Gather { rows, groups: groups.max(1), key_bytes, value_bytes, terms },
    )
}

/// Queues a pass for each value column. The first of the `counts` is that of the refused rows.
fn add_values(
    table: &GroupTable,
    stream: &Stream,
    columns: &[InputColumn<'_>],
    distinct: Option<usize>,
    flags: Output<'_, u8>,
    counts: AtomicView<'_, u64>,
) -> Result<()> {
    let (keys, rows, memory) = (columns[0], columns[0].rows(), table.memory());
    let groups = distinct.unwrap_or(rows.min(table.slots() / 2));
    // What a later launch would refuse must fail now, and not halfway through the rows.
    columns.iter().skip(2).try_for_each(|&values| stream.check(values))?;
    stream.check(flags)?;
    let mut were_flagged = true;
    for (index, column) in table.entries.columns(memory).into_iter().enumerate() {
        let payload = columns.get(1 + index).copied().unwrap_or(InputColumn::without_bytes(rows));
        let Plan { sorting, launches } = plan_for(table, index, [rows, groups, payload.size()]);
        let (device, salt) = (table.device(), memory.shape.salt());
        let call = Call { device, stream, salt, keys, payload, may_wait: distinct.is_some() };
        were_flagged = launches.unsorted.is_none();
        // All columns refuse the same rows, so only the first one's count is read.
        let refused = counts.slice(index.min(1)..);
        let queued =
            engine::run(call, sorting, &Updating { column, call, launches, flags, refused });
        // Such as a kernel that finds no memory to load into. A retry would count rows twice.
        if queued.is_err() && index > 0 {
            table.poison();
        }
        queued?;
    }
    if flags.is_empty() || were_flagged {
        return Ok(());
    }
    let args = (Exclusive(keys_in(memory)), keys, flags, counts);
    stream.queue(LaunchOptions::new().items(rows), group_refusals, args)
}

/// One value column's way into the table.
struct Updating<'a> {
    column: ValueColumn<'a>,
    call: Call<'a>,
    launches: GatherLaunches,
    /// Where a direct launch on all rows flags those that are refused.
    flags: Output<'a, u8>,
    refused: AtomicView<'a, u64>,
}

impl Updating<'_> {
    fn directly(&self, [keys, values]: [InputColumn<'_>; 2], flags: Output<'_, u8>) -> Result<()> {
        let (column, options) = (self.column, self.launches.direct);
        with_moments!(column => {
            self.call.stream.queue(options, group_add, (column, keys, values, flags, self.refused))
        })
    }

    /// Gathers rows in shared memory. `offsets` is empty, or bounds their bins.
    fn gather(
        &self,
        gathering: Gathering,
        columns @ [keys, values]: [InputColumn<'_>; 2],
        offsets: View<'_, u32>,
        survey: Option<Survey<'_>>,
    ) -> Result<()> {
        let rows = keys.rows();
        if rows < RUN {
            // After a survey there are too many rows for this.
            return self.directly(columns, unwanted());
        } else if rows > MOST_ROWS {
            return [0..rows / 2, rows / 2..rows].into_iter().try_for_each(|half| {
                self.gather(gathering, columns.map(|it| it.slice(half.clone())), offsets, survey)
            });
        }
        let (column, verdict) = (self.column, Survey::verdict(survey));
        macro_rules! gather {
            ($key:ty, $value:ty) => {
                with_moments!(column => {
                    let (keys, values) = (keys.typed::<$key>(), values.typed::<$value>());
                    let args = (column, keys, values, offsets, verdict, gathering.cache, self.refused);
                    self.call.stream.queue(gathering.options(rows), group_gather, args)
                })
            };
        }
        match [keys.size(), values.size()] {
            [4, 4] => gather!(u32, u32),
            [4, _] => gather!(u32, u64),
            [_, 4] => gather!(u64, u32),
            _ => gather!(u64, u64),
        }
    }
}

/// The columns that kernels read. If there are no values, they get the keys in their place,
/// which no term looks at.
pub(super) fn columns<'a>(keys: InputColumn<'a>, values: InputColumn<'a>) -> [InputColumn<'a>; 2] {
    [keys, if values.size() == 0 { keys } else { values }]
}

impl Operation for Updating<'_> {
    fn survey(&self, findings: Findings<'_>) -> Result<()> {
        let args = (self.call.keys, self.launches.surveyed.cache.slots, findings);
        self.call.stream.queue(self.launches.survey, group_survey, args)
    }

    fn unsorted(&self, survey: Option<Survey<'_>>) -> Result<()> {
        let columns = columns(self.call.keys, self.call.payload);
        match survey.map_or(self.launches.unsorted, |_| Some(self.launches.surveyed)) {
            Some(gathering) => self.gather(gathering, columns, absent(), survey),
            None => self.directly(columns, self.flags),
        }
    }

    fn sorted(&self, chunk: Chunk<'_>, survey: Option<Survey<'_>>) -> Result<()> {
        self.gather(self.launches.sorted, columns(chunk.keys, chunk.payload), chunk.offsets, survey)
    }
}
