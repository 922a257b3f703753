//! `group.*`: statistics of `u32` values by `u32` keys. Our sums are 64-bit.

mod sweep;

use anyhow::{Context, Result, ensure};
use interwarp::gpu::View;
use interwarp::{Aggregator, Buffer, Device, Groups, Measures, group_by};
use interwarp_workloads::group::{Pattern, checksum, make_rows};

pub use self::sweep::sweep;
use crate::measure::{Bench, Case, RUNS, Timing};

pub const CASES: &[Case] = &[
    ("group.sum.16", "peer-group", 1.5, |bench| case(bench, Pattern::Shuffled, 16, Measures::SUM)),
    ("group.sum.1k", "peer-group", 1.5, |bench| {
        case(bench, Pattern::Shuffled, 1 << 10, Measures::SUM)
    }),
    ("group.sum.32k", "peer-group", 1.5, |bench| {
        case(bench, Pattern::Shuffled, 1 << 15, Measures::SUM)
    }),
    ("group.sum.1m", "peer-group", 1.5, |bench| {
        case(bench, Pattern::Shuffled, 1 << 20, Measures::SUM)
    }),
    ("group.sum.32m", "peer-group", 1.5, |bench| {
        case(bench, Pattern::Shuffled, 1 << 25, Measures::SUM)
    }),
    ("group.sum.zipf", "peer-group", 1.5, |bench| {
        case(bench, Pattern::Zipf, 1 << 20, Measures::SUM)
    }),
    ("group.stats.1m", "peer-group", 3.0, |bench| {
        case(bench, Pattern::Shuffled, 1 << 20, Measures::COUNT | Measures::SUM | Measures::SUM_SQ)
    }),
];

const ROWS: usize = 100_000_000;

struct Rows {
    keys: Buffer<u32>,
    values: Buffer<u32>,
    /// The keys that can occur, which both sides size their tables for, and those that do.
    groups: usize,
    distinct: usize,
}

impl Rows {
    fn new(device: &Device, pattern: Pattern, rows: usize, groups: usize) -> Result<Self> {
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

    fn check(&self, groups: &Groups<u32, u32>) -> Result<()> {
        let sum = |keys: &Buffer<u32>, values: View<'_, u32>, power, totals: View<'_, u64>| {
            let mut total = Buffer::zeroed(keys.device(), 1)?;
            keys.device()
                .launch(checksum, (keys.view(), values, power, totals, total.atomic_view()))?;
            total.to_vec()
        };
        ensure!(groups.len() == self.distinct, "wrong number of groups");
        let (measured, values) = (groups.columns(), self.values.view());
        for (power, totals) in (0..).zip([measured.count(), measured.sum(), measured.sum_sq()]) {
            let Some(totals) = totals.map(Buffer::view) else { continue };
            let found = sum(groups.keys(), values.slice(..0), 0, totals)?;
            ensure!(
                found == sum(&self.keys, values, power, totals)?,
                "wrong totals of power {power}"
            );
        }
        Ok(())
    }

    /// Times a queued batch on a table with the capacity that the peer gets.
    fn time(&self, bench: &Bench, measures: Measures) -> Result<(f64, Aggregator<u32, u32>)> {
        let mut table = Aggregator::with_capacity(&bench.device, self.groups, measures)?;
        bench.device.scratch().reserve(self.keys.len() * 8 * 5 / 2)?;
        let runs = if self.keys.len() < 1_000_000 { 101 } else { RUNS };
        let ms = bench.median(runs, &mut table, Aggregator::clear, |table| {
            table.add_async(&bench.stream, self.keys.view(), self.values.view(), None)
        })?;
        self.check(&table.groups()?)?;
        Ok((ms, table))
    }
}

/// The note has the times of the calls that wait, and get no capacity.
fn case(bench: &Bench, pattern: Pattern, groups: usize, measures: Measures) -> Result<Timing> {
    let (device, rows) = (&bench.device, Rows::new(&bench.device, pattern, ROWS, groups)?);
    let (ms, table) = rows.time(bench, measures)?;
    let bytes = table.bytes() as f64 / groups as f64;

    let mut grown = Aggregator::new(device, measures)?;
    let add = bench
        .median(RUNS, &mut grown, Aggregator::clear, |table| table.add(&rows.keys, &rows.values))?;
    rows.check(&grown.groups()?).context("`add`")?;
    let whole = bench.median(
        RUNS,
        &mut (),
        |()| Ok(()),
        |()| group_by(device, &rows.keys, &rows.values, measures),
    )?;
    device.scratch().release();
    let note = format!(
        "64-bit sums, {bytes:.0} bytes per group; `add` {add:.2} ms, `group_by` {whole:.2} ms"
    );
    Ok(Timing { ms, note })
}
