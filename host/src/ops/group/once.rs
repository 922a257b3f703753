//! Groups rows that all come in one call, by the cheapest way that will do.
//!
//! | Rows | Way |
//! |---|---|
//! | a few thousand | one block groups them, in one launch |
//! | many, in a great many groups | they are sorted into bins, and a block groups each bin |
//! | any others that are on the device at once | a table is sized once, by a sample or a sketch |
//! | more than one upload | a table grows as they come |
//!
//! The first two need no table, and take one value column. If an estimate proves too low, the
//! last way takes over.

use std::marker::PhantomData;

use bytemuck::Pod;
use interwarp_gpu::__private::group::{Kind, Terms};
use interwarp_gpu::group::Measures;
use interwarp_kernels::findings::Findings;
use interwarp_kernels::group::group_survey;

use super::columns::Columns;
use super::groups::Groups;
use super::kernels::compile_ahead;
use super::untyped::UntypedAggregator;
use super::update::Content;
use super::whole::{Reduced, Reduction};
use crate::column::{Column, InputColumn, Staged, is_one_batch};
use crate::engine::plan::{Gather, Plan, Whole, WholeLaunch, plan};
use crate::engine::{Call, Sketch, new_seed, sort_all};
use crate::runtime::{Device, Error, Report, Result};

/// A small call on rows from the host fetches so many rows of its results, which the host will want.
const KEPT_ROWS: usize = 2048;

/// The groups of equally long `columns`, of which the first has the keys.
pub(super) fn group<K: Pod, V: Columns>(
    device: &Device,
    columns: &[Column<'_>],
    described: &[(Kind, Measures)],
) -> Result<Groups<K, V>> {
    let terms = described.iter().map(|&(kind, measures)| Terms::new(kind, measures));
    compile_ahead(device, columns, terms);
    // The groups come out in the order of their hashes. Where seeds are fixed, another call on
    // some of them must not hash alike.
    let seed = new_seed(device) ^ !(columns[0].rows() as u64);
    let is_from_host = matches!(columns[0], Column::Host { .. });
    let once = Once { device, described, seed, is_from_host, _types: PhantomData };
    if !is_one_batch(device, columns) {
        return once.by_growing_table(columns);
    }
    let staged = Staged::new(device, columns, 0..columns[0].rows())?;
    let views = staged.views();
    match once.at_once(&views)? {
        Some(groups) => Ok(groups),
        None => once.by_growing_table(&Vec::from_iter(views.into_iter().map(Column::Device))),
    }
}

struct Once<'a, K, V> {
    device: &'a Device,
    /// The kind and the measures of each value column.
    described: &'a [(Kind, Measures)],
    seed: u64,
    is_from_host: bool,
    _types: PhantomData<(K, V)>,
}

/// More than the true number of groups, but for one estimate in a million.
///
/// Estimates vary by a few percent, and the memory pool takes up to half a millisecond to serve a
/// large size that it has not just taken back. So there are only eight sizes for each doubling.
fn with_margin(groups: usize, rows: usize) -> usize {
    let least = groups + groups / 6 + 64;
    rows.min(least.next_multiple_of(least.next_power_of_two() / 16))
}

impl<K: Pod, V: Columns> Once<'_, K, V> {
    /// The groups of rows that are all on the device, or `None` if an estimate was too low.
    fn at_once(&self, columns: &[InputColumn<'_>]) -> Result<Option<Groups<K, V>>> {
        let (device, keys, rows) = (self.device, columns[0], columns[0].rows());
        let (tuning, stream, (kind, measures)) =
            (device.tuning(), &device.stream, self.described[0]);
        let payload = columns.get(1).copied().unwrap_or(InputColumn::without_bytes(rows));
        let call = Call { device, stream, salt: self.seed, keys, payload, may_wait: true };
        let (key_bytes, value_bytes, terms) =
            (keys.size(), payload.size(), Terms::new(kind, measures));
        let gather =
            |groups: usize| Gather { rows, groups: groups.max(1), key_bytes, value_bytes, terms };
        let is_one_column = self.described.len() == 1;

        if is_one_column && rows <= tuning.one_block_rows && tuning.forced_path.is_none() {
            // Floats queue at their cells, so it pays to try with fewer keys and more copies first.
            for groups in kind.is_float().then_some(rows / 4).into_iter().chain([rows]) {
                let (launch, mut results) =
                    (plan(tuning, Whole(gather(groups))).launches, self.results(rows)?);
                let kept = if self.is_from_host { KEPT_ROWS } else { 0 };
                if let Some(len) =
                    reduction(call, launch, terms, &mut results).in_one_block(kept)?
                {
                    return Ok(Some(results.truncated(len)));
                }
            }
        }
        let mut can_lie_unsorted = false;
        if rows >= tuning.sort_rows {
            let launches = plan(tuning, gather(rows)).launches;
            let (mut report, echo) = (Report::new(stream)?, stream.echo().view().slice(..0));
            let findings = Findings { words: report.view(), echo, ticket: 0 };
            stream.queue(
                launches.survey,
                group_survey,
                (keys, launches.surveyed.cache.slots, findings),
            )?;
            let [verdict, groups, ..] = report.complete(Ok).wait()?;
            if groups != 0 {
                // The rows that the sample stands for, but did not meet, may all have other keys.
                return self.by_table(columns, groups, 2 * groups + rows / tuning.wide_block);
            }
            can_lie_unsorted = verdict != 0;
        }
        let (groups, _) = Sketch::default().estimate(device, self.seed, keys)?;
        if is_one_column
            && !can_lie_unsorted
            && let Plan { sorting: Some(sorting), launches } = plan(tuning, Whole(gather(groups)))
        {
            let mut results = self.results(with_margin(groups, rows))?;
            let reduction = reduction(call, launches, terms, &mut results);
            if let Some(reduced) = sort_all(call, sorting, |chunk| reduction.in_bins(chunk))? {
                let finish = |reduced| self.with_rows_left(results, reduced, value_bytes);
                return Ok(reduced.map(finish).transpose()?.flatten());
            }
        }
        self.by_table(columns, groups, rows.min(groups + groups / 16 + 16))
    }

    /// Results with `room` rows, none of which is written yet.
    fn results(&self, room: usize) -> Result<Groups<K, V>> {
        let measures = Vec::from_iter(self.described.iter().map(|&(_, measures)| measures));
        // SAFETY: they are cut down to the rows that kernels have written before they are returned.
        unsafe { Groups::uninit(self.device, &measures, room) }
    }

    fn table(&self, capacity: usize) -> Result<UntypedAggregator> {
        let Self { device, described, seed, .. } = *self;
        let mut table = UntypedAggregator::new(device, capacity, seed, size_of::<K>(), described)?;
        table.is_private = true;
        Ok(table)
    }

    /// Copies a table's groups to `results`, or to larger ones if they do not fit.
    fn export(&self, table: &UntypedAggregator, mut results: Groups<K, V>) -> Result<Groups<K, V>> {
        let room = results.len();
        match table.export(&self.device.stream, &results.outputs(), room)?.wait() {
            Err(Error::LengthMismatch { expected, .. }) => {
                drop(results);
                self.export(table, self.results(expected)?)
            }
            len => Ok(results.truncated(len?)),
        }
    }

    /// Puts rows in about `groups` groups through a table that does not grow.
    fn by_table(
        &self,
        columns: &[InputColumn<'_>],
        groups: usize,
        capacity: usize,
    ) -> Result<Option<Groups<K, V>>> {
        let mut table = self.table(capacity)?;
        let added = table.queue(columns, groups)?;
        let results = self.export(&table, self.results(with_margin(groups, columns[0].rows()))?);
        match added.wait() {
            Err(Error::TableFull { .. }) => Ok(None),
            added => added.and(results.map(Some)),
        }
    }

    fn by_growing_table(&self, columns: &[Column<'_>]) -> Result<Groups<K, V>> {
        let mut table = self.table(0)?;
        table.fill(columns, Content::Values).map_err(|stop| stop.error)?;
        self.export(&table, self.results(table.table.census()?.len)?)
    }

    /// Completes `results` with the groups of the rows that were left, if there is room for them.
    fn with_rows_left(
        &self,
        mut results: Groups<K, V>,
        Reduced { groups, left }: Reduced,
        value_bytes: usize,
    ) -> Result<Option<Groups<K, V>>> {
        let Some([keys, values]) = left else { return Ok(Some(results.truncated(groups))) };
        let mut columns =
            vec![Column::Device(InputColumn::from_bytes(keys.view(), size_of::<K>()))];
        if value_bytes != 0 {
            columns.push(Column::Device(InputColumn::from_bytes(values.view(), value_bytes)));
        }
        let (mut table, room) = (self.table(0)?, results.len());
        table.fill(&columns, Content::Values).map_err(|stop| stop.error)?;
        table.number_from(groups)?;
        match table.export(&self.device.stream, &results.outputs(), room)?.wait() {
            Err(Error::LengthMismatch { .. }) => Ok(None),
            len => Ok(Some(results.truncated(len?))),
        }
    }
}

fn reduction<'a, K: Pod, V: Columns>(
    call: Call<'a>,
    launch: WholeLaunch,
    terms: Terms,
    results: &'a mut Groups<K, V>,
) -> Reduction<'a> {
    let room = results.len();
    Reduction { call, launch, terms, results: results.outputs()[0], room }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::with_margin;

    #[test]
    fn close_estimates_get_the_same_few_sizes() {
        for groups in [0, 1, 1000, 1_000_000, 1 << 25, 100_000_000] {
            let room = |percent| with_margin(groups * percent / 100, usize::MAX);
            assert!(BTreeSet::from_iter((95..=105).map(room)).len() <= 3, "{groups} groups");
            assert!((groups + groups / 6..=groups * 4 / 3 + 72).contains(&room(100)));
            assert_eq!(with_margin(groups, groups), groups);
        }
    }
}
