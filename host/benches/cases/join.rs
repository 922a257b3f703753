//! `join.*`: inner joins, from two columns of keys on the device to two of row numbers.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use interwarp::{Buffer, ColumnRef, Device, JoinKind, JoinRows, join};
use interwarp_workloads::group::Pattern::{self, Shuffled, Zipf};
use interwarp_workloads::keys::{check_pairs, make_right_keys};
use serde_json::json;

use crate::group::input::GroupInput;
use crate::measure::{Bench, Case, Timing};
use crate::strings::Strings;

const PEER: &str = "peer-join";
const ROWS: usize = 100_000_000;
const TOLD: &str = "the peer is told how often the keys repeat";

pub const CASES: &[Case] = &[
    Case::new("join.small", PEER, |bench| time(bench, Shuffled, ROWS, 1_000_000, 1))
        .bar(1.0)
        .differs(TOLD),
    Case::new("join.large", PEER, |bench| time(bench, Shuffled, ROWS, ROWS, 1))
        .bar(1.25)
        .differs(TOLD),
    Case::new("join.repeats", PEER, |bench| time(bench, Shuffled, ROWS, ROWS / 16, 4))
        .bar(1.3)
        .differs(TOLD),
    Case::new("join.zipf", PEER, |bench| time(bench, Zipf, ROWS, 1 << 24, 1))
        .bar(1.0)
        .differs(TOLD),
];

/// The numbers behind the keys of both sides.
struct Sides {
    left: Buffer<u32>,
    right: Buffer<u32>,
    distinct: usize,
}

impl Sides {
    /// So many left `rows`, and on the right so many `repeats` of each of the `distinct` keys.
    fn new(
        device: &Device,
        pattern: Pattern,
        rows: usize,
        distinct: usize,
        repeats: usize,
    ) -> Result<Self> {
        let GroupInput { keys: left, .. } = GroupInput::new(device, pattern, rows, distinct)?;
        let mut right = Buffer::zeroed(device, distinct * repeats)?;
        device.launch(make_right_keys, (distinct as u32, right.output()))?;
        Ok(Self { left, right, distinct })
    }

    /// Times the join of `keys`, which stand for its numbers. If the left side `has_nulls`, those are
    /// the rows 0, 8, 16 and so on.
    fn time(
        &self,
        bench: &Bench,
        keys: [Vec<ColumnRef<'_>>; 2],
        has_nulls: bool,
    ) -> Result<Timing> {
        let (Self { left, right, distinct }, device) = (self, &bench.device);
        let (rows, repeats) = (left.len(), right.len() / distinct);
        let nulls = if has_nulls { rows.div_ceil(8) } else { 0 };
        let sum_below = |end: usize| end * end.saturating_sub(1) / 2;
        let (matched, lefts) = (rows - nulls, sum_below(rows) - 8 * sum_below(nulls));
        let expected = [0, lefts * repeats, sum_below(repeats) * matched].map(|sum| sum as u64);
        bench.input_is_ready();
        let check = |pairs: JoinRows<u32>| {
            let (mut sums, others) =
                (Buffer::zeroed(device, 3)?, pairs.right().context("no right rows")?);
            let args = (
                pairs.left().view(),
                others.view(),
                left.view(),
                right.view(),
                *distinct as u32,
                sums.atomic_view(),
            );
            device.launch(check_pairs, args)?;
            ensure!(pairs.len() == matched * repeats && sums.to_vec()? == expected, "wrong pairs");
            Ok(())
        };
        bench.call(5, || join(device, keys[0].clone(), keys[1].clone(), JoinKind::Inner), check)
    }

    /// The numbers themselves as keys.
    fn numbers(&self) -> [Vec<ColumnRef<'_>>; 2] {
        [&self.left, &self.right].map(|side| vec![ColumnRef::new(side)])
    }
}

/// Joins so many left `rows` with so many `repeats` of each of the `distinct` keys.
pub fn time(
    bench: &Bench,
    pattern: Pattern,
    rows: usize,
    distinct: usize,
    repeats: usize,
) -> Result<Timing> {
    let sides = Sides::new(&bench.device, pattern, rows, distinct, repeats)?;
    sides.time(bench, sides.numbers(), false)
}

/// Times a join of keys that are not plain words.
type OtherKeys = fn(&Bench, &Sides) -> Result<Timing>;

fn with_strings(bench: &Bench, sides: &Sides) -> Result<Timing> {
    let (left, right) = (Strings::spelling(&sides.left)?, Strings::spelling(&sides.right)?);
    sides.time(bench, [vec![left.column()?], vec![right.column()?]], false)
}

/// The right side has a bitmap too, but no null.
fn with_nulls(bench: &Bench, sides: &Sides) -> Result<Timing> {
    let bitmap =
        |side: &Buffer<u32>, byte| Buffer::filled(&bench.device, side.len().div_ceil(8), byte);
    let bitmaps = [bitmap(&sides.left, 0xFEu8)?, bitmap(&sides.right, 0xFF)?];
    let left = ColumnRef::new(&sides.left).with_validity(&bitmaps[0], 0)?;
    let right = ColumnRef::new(&sides.right).with_validity(&bitmaps[1], 0)?;
    sides.time(bench, [vec![left], vec![right]], true)
}

/// The second column is a copy of the first.
fn with_two_columns(bench: &Bench, sides: &Sides) -> Result<Timing> {
    let copy = |side: &Buffer<u32>| Buffer::from_view(&bench.device, side.view());
    let (copies, mut keys) = ([copy(&sides.left)?, copy(&sides.right)?], sides.numbers());
    keys.iter_mut().zip(&copies).for_each(|(keys, copy)| keys.push(ColumnRef::new(copy)));
    sides.time(bench, keys, false)
}

/// Writes a JSON line for each point. Its `items` are the rows of both sides and of the result.
pub fn sweep(bench: &Bench, mut output: impl Write) -> Result<()> {
    let doubling = |from: usize, to: usize| {
        std::iter::successors(Some(from), |x| Some(2 * x)).take_while(move |&x| x <= to)
    };
    let sizes = || [1000, 10_000, 100_000].into_iter().chain(doubling(1_000_000, 1_024_000_000));
    let points = [
        (
            "left rows, and as many right ones",
            Vec::from_iter(sizes().map(|x| (x, Shuffled, x, x, 1))),
        ),
        ("left rows, and 1,000 right ones", sizes().map(|x| (x, Shuffled, x, 1000, 1)).collect()),
        (
            "right rows, and 10^8 left ones",
            doubling(1000, ROWS).map(|x| (x, Shuffled, ROWS, x, 1)).collect(),
        ),
        (
            "right rows, and 10^8 Zipf left ones",
            doubling(1000, ROWS).map(|x| (x, Zipf, ROWS, x, 1)).collect(),
        ),
        (
            "repeats among 2^24 right rows, for 2^28 pairs",
            doubling(1, 1 << 24).map(|x| (x, Shuffled, (1 << 28) / x, (1 << 24) / x, x)).collect(),
        ),
    ];
    let mut record = |series: &str, x: usize, items: usize, timing: Result<Timing>| {
        let ms = timing.with_context(|| format!("{series}: {x}"))?.ms;
        let line =
            json!({ "series": series, "x": x, "ours_ms": ms, "peer_ms": null, "items": items });
        writeln!(output, "{line}")?;
        anyhow::Ok(bench.device.memory().release()?)
    };
    for (series, points) in points {
        for (x, pattern, rows, distinct, repeats) in points {
            let items = rows + (distinct + rows) * repeats;
            record(series, x, items, time(bench, pattern, rows, distinct, repeats))?;
        }
    }
    let other_keys: [(&str, OtherKeys, usize); 3] = [
        ("right strings, and 10^8 left ones", with_strings, ROWS),
        ("right rows, and 10^8 left ones with nulls", with_nulls, ROWS / 8 * 7),
        ("right rows of two columns, and 10^8 left ones", with_two_columns, ROWS),
    ];
    for (series, time, pairs) in other_keys {
        for x in [1000, 100_000].into_iter().chain(doubling(ROWS >> 8, ROWS)) {
            let timing = time(bench, &Sides::new(&bench.device, Shuffled, ROWS, x, 1)?);
            record(series, x, ROWS + x + pairs, timing)?;
        }
    }
    Ok(())
}
