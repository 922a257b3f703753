//! The rows of a `group.*` case: making them, timing their grouping, and checking the groups.

use anyhow::{Result, ensure};
use interwarp::gpu::View;
use interwarp::{Aggregator, Buffer, Device, Groups, Measures, Value, group_by};
use interwarp_workloads::group::{Pattern, checksum, make_rows};

use crate::measure::{Bench, RUNS, Timing};

/// The keys and values of a case, in device memory.
pub struct GroupInput {
    pub keys: Buffer<u32>,
    pub values: Buffer<u32>,
    /// The number of keys that can occur, which both sides size their tables for.
    groups: usize,
    /// The number of keys that do occur.
    distinct: usize,
}

impl GroupInput {
    pub fn new(device: &Device, pattern: Pattern, rows: usize, groups: usize) -> Result<Self> {
        let ranks = 1..=if pattern == Pattern::Zipf { groups } else { 1 };
        let shares = ranks.scan(0.0, |total, rank| {
            *total += (rank as f64).powf(-1.2);
            Some(*total)
        });
        let shares = Vec::from_iter(shares);
        let ends =
            shares.iter().map(|share| (share / shares[shares.len() - 1] * 2f64.powi(53)) as u64);
        let ends = Buffer::from_slice(device, &Vec::from_iter(ends))?;
        let mut is_drawn = Buffer::zeroed(device, ends.len())?;
        let (mut keys, mut values) = (Buffer::zeroed(device, rows)?, Buffer::zeroed(device, rows)?);
        let args = (
            pattern,
            groups as u32,
            ends.view(),
            is_drawn.atomic_view(),
            keys.output(),
            values.output(),
        );
        device.launch(make_rows, args)?;
        let distinct =
            if pattern == Pattern::Zipf { device.sum(&is_drawn)? as usize } else { groups };
        Ok(Self { keys, values, groups, distinct })
    }

    /// Checks the number of groups, and each column of `totals` that is there. They are the sums of
    /// the values to the powers 0, 1 and 2.
    pub fn check_totals(&self, keys: &Buffer<u32>, totals: &[Option<&Buffer<u64>>]) -> Result<()> {
        let sum = |keys: &Buffer<u32>, values: View<'_, u32>, power, totals: View<'_, u64>| {
            let mut total = Buffer::zeroed(keys.device(), 1)?;
            keys.device()
                .launch(checksum, (keys.view(), values, power, totals, total.atomic_view()))?;
            total.to_vec()
        };
        ensure!(keys.len() == self.distinct, "wrong number of groups");
        let values = self.values.view();
        for (power, totals) in (0..).zip(totals) {
            let Some(totals) = totals.map(Buffer::view) else { continue };
            let found = sum(keys, values.slice(..0), 0, totals)?;
            ensure!(
                found == sum(&self.keys, values, power, totals)?,
                "wrong totals of power {power}"
            );
        }
        Ok(())
    }

    /// Checks the groups of its own values.
    pub fn check(&self, groups: &Groups<u32, u32>) -> Result<()> {
        let measured = groups.columns();
        self.check_totals(groups.keys(), &[measured.count(), measured.sum(), measured.sum_sq()])
    }

    /// Times `group_by` on `values`. That leaves about the scratch memory that these rows need, for
    /// [`Self::time_queued`].
    pub fn time_plain<V: Value>(
        &self,
        bench: &Bench,
        values: &Buffer<V>,
        measures: Measures,
    ) -> Result<Timing> {
        bench.input_is_ready();
        let call = |(): &mut ()| group_by(&bench.device, &self.keys, values, measures);
        let timing = bench.measure(RUNS, &mut (), |()| Ok(()), call)?;
        // A queued call plans by the table's capacity, so it may keep a few more counters.
        let scratch = bench.device.scratch();
        scratch.reserve(scratch.bytes() + scratch.bytes() / 1000)?;
        Ok(timing)
    }

    /// Times a queued batch of `values`, on a table with the capacity that the peer gets.
    pub fn time_queued<V: Value>(
        &self,
        bench: &Bench,
        values: &Buffer<V>,
        measures: Measures,
    ) -> Result<(Timing, Aggregator<u32, V>)> {
        let mut table = Aggregator::<u32, V>::with_capacity(&bench.device, self.groups, measures)?;
        let runs = if self.keys.len() < 1_000_000 { 101 } else { RUNS };
        let timing = bench.measure(runs, &mut table, Aggregator::clear, |table| {
            table.add_async(&bench.stream, self.keys.view(), values.view(), None)
        })?;
        let note = format!("{:.0} bytes per group", table.bytes() as f64 / self.groups as f64);
        Ok((timing.noting(note), table))
    }
}
