//! `group.*`: statistics of 100 million rows by `u32` keys.

pub mod calls;
pub mod input;
mod sweep;
mod variance;

use anyhow::{Context, Result};
use interwarp::{Aggregator, Measures};
use interwarp_workloads::group::Pattern::{self, Shuffled, Zipf};

use self::input::GroupInput;
pub use self::sweep::sweep;
use self::variance::variance;
use crate::measure::{Bench, Case, RUNS, Timing};

pub const CASES: &[Case] = &[
    Case::new("group.sum.16", "peer-group", |bench| sums(bench, Shuffled, 16))
        .bar(2.25)
        .differs(WIDE_SUMS),
    Case::new("group.sum.1k", "peer-group", |bench| sums(bench, Shuffled, 1 << 10))
        .bar(3.55)
        .differs(WIDE_SUMS),
    Case::new("group.sum.32k", "peer-group", |bench| sums(bench, Shuffled, 1 << 15))
        .bar(2.65)
        .differs(WIDE_SUMS),
    Case::new("group.sum.1m", "peer-group", |bench| sums(bench, Shuffled, 1 << 20))
        .bar(2.1)
        .differs(WIDE_SUMS),
    Case::new("group.sum.32m", "peer-group", |bench| sums(bench, Shuffled, 1 << 25))
        .bar(0.88)
        .differs(WIDE_SUMS),
    Case::new("group.sum.zipf", "peer-group", |bench| sums(bench, Zipf, 1 << 20))
        .bar(2.1)
        .differs(WIDE_SUMS),
    Case::new("group.stats.1m", "peer-group_stats", stats).bar(1.9).differs(TABLE),
    Case::new("group.variance.u32.1k", MOMENTS, variance::<u32, 1024>).differs(NO_SUMS),
    Case::new("group.variance.u32.1m", MOMENTS, variance::<u32, 1_048_576>).differs(NO_SUMS),
    Case::new("group.variance.u64.1k", MOMENTS, variance::<u64, 1024>).differs(NO_SUMS),
    Case::new("group.variance.u64.1m", MOMENTS, variance::<u64, 1_048_576>).differs(NO_SUMS),
    Case::new("group.variance.f64.1k", MOMENTS, variance::<f64, 1024>).differs(NO_SUMS),
    Case::new("group.variance.f64.1m", MOMENTS, variance::<f64, 1_048_576>).differs(NO_SUMS),
];

const MOMENTS: &str = "peer-group_variance";
const WIDE_SUMS: &str = "our sums have 64 bits, and the peer's may wrap at 32; a sort also orders the groups and packs them";
const TABLE: &str = "our groups stay in a table; a sort also orders them and packs them";
const NO_SUMS: &str = "ours also keeps both sums; the sort also orders the groups and packs them";

const ROWS: usize = 100_000_000;

fn sums(bench: &Bench, pattern: Pattern, groups: usize) -> Result<Timing> {
    case(bench, pattern, groups, Measures::SUM)
}

fn stats(bench: &Bench) -> Result<Timing> {
    case(bench, Shuffled, 1 << 20, Measures::COUNT | Measures::SUM | Measures::SUM_SQ)
}

/// Times `add_async` on `u32` values. The note has the times of the calls that wait, which get no
/// capacity.
fn case(bench: &Bench, pattern: Pattern, groups: usize, measures: Measures) -> Result<Timing> {
    let rows = GroupInput::new(&bench.device, pattern, ROWS, groups)?;
    let plain = rows.time_plain(bench, &rows.values, measures)?;
    let (timing, table) = rows.time_queued(bench, &rows.values, measures)?;
    rows.check(&table.groups()?)?;

    let mut grown = Aggregator::new(&bench.device, measures)?;
    let add = bench.measure(RUNS, &mut grown, Aggregator::clear, |table| {
        table.add(&rows.keys, &rows.values)
    })?;
    rows.check(&grown.groups()?).context("`add`")?;
    let note = format!("{}; `add` {:.2} ms, `group_by` {:.2} ms", timing.note, add.ms, plain.ms);
    Ok(timing.noting(note))
}
