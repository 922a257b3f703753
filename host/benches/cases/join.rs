//! `join.*`: inner joins, from two columns of keys on the device to two of row numbers.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use interwarp::{Buffer, JoinKind, JoinRows, join};
use interwarp_workloads::group::Pattern::{self, Shuffled, Zipf};
use interwarp_workloads::keys::{check_pairs, make_right_keys};
use serde_json::json;

use crate::group::input::GroupInput;
use crate::measure::{Bench, Case, Timing};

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

/// Joins so many left `rows` with so many `repeats` of each of the `distinct` keys.
fn time(
    bench: &Bench,
    pattern: Pattern,
    rows: usize,
    distinct: usize,
    repeats: usize,
) -> Result<Timing> {
    let device = &bench.device;
    let GroupInput { keys: left, .. } = GroupInput::new(device, pattern, rows, distinct)?;
    let mut right = Buffer::zeroed(device, distinct * repeats)?;
    device.launch(make_right_keys, (distinct as u32, right.output()))?;
    bench.input_is_ready();
    let check = |pairs: JoinRows<u32>| {
        let (mut sums, others) =
            (Buffer::zeroed(device, 3)?, pairs.right().context("no right rows")?);
        let args = (
            pairs.left().view(),
            others.view(),
            left.view(),
            right.view(),
            distinct as u32,
            sums.atomic_view(),
        );
        device.launch(check_pairs, args)?;
        let expected = [0, rows * (rows - 1) / 2 * repeats, repeats * (repeats - 1) / 2 * rows];
        ensure!(
            pairs.len() == rows * repeats && sums.to_vec()? == expected.map(|sum| sum as u64),
            "wrong pairs"
        );
        Ok(())
    };
    bench.call(5, || join(device, &left, &right, JoinKind::Inner), check)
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
    for (series, points) in points {
        for (x, pattern, rows, distinct, repeats) in points {
            let ms = time(bench, pattern, rows, distinct, repeats)
                .with_context(|| format!("{series}: {x}"))?
                .ms;
            let items = rows + (distinct + rows) * repeats;
            writeln!(
                output,
                "{}",
                json!({ "series": series, "x": x, "ours_ms": ms, "peer_ms": null, "items": items })
            )?;
            bench.device.memory().release()?;
        }
    }
    Ok(())
}
