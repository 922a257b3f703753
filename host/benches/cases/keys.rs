//! `keys.*`: sums of `f64`s by keys of any type, as a caller of `group_by_columns` waits for them.

use anyhow::{Context, Result, ensure};
use interwarp::{Aggregation, Buffer, ColumnGroups, ColumnRef, Measures, group_by_columns};
use interwarp_workloads::keys::{GROUPS, group_of, make_keys, make_strings, make_values};

use crate::measure::{Bench, Case, Timing};

const PEER: &str = "peer-keys";
const ROWS: usize = 100_000_000;
const TOLD: &str =
    "the peer is told the number of groups, and gives a row of each where we give its key";

pub const CASES: &[Case] = &[
    Case::new("keys.columns", PEER, |bench| time(bench, Key::Word, 4)).bar(2.0).differs(TOLD),
    Case::new("keys.composite", PEER, |bench| time(bench, Key::Composite, 1))
        .bar(1.5)
        .differs(TOLD),
    Case::new("keys.strings", PEER, |bench| time(bench, Key::String, 1)).bar(1.5).differs(TOLD),
];

enum Key {
    Word,
    Composite,
    String,
}

/// The count and the first column's sum of each group, in the order in which the groups first appear.
fn expected() -> Vec<[f64; 2]> {
    let (mut ids, mut groups) = (vec![usize::MAX; GROUPS as usize], Vec::new());
    for row in 0..ROWS {
        let id = &mut ids[group_of(row) as usize];
        if *id == usize::MAX {
            *id = groups.len();
            groups.push([0.0; 2]);
        }
        groups[*id] = [groups[*id][0] + 1.0, groups[*id][1] + (row % 1000) as f64];
    }
    groups
}

fn time(bench: &Bench, key: Key, columns: u32) -> Result<Timing> {
    let device = &bench.device;
    let (mut words, mut first) = (Buffer::zeroed(device, ROWS)?, Buffer::zeroed(device, ROWS)?);
    let (mut second, mut third) = (Buffer::zeroed(device, ROWS)?, Buffer::zeroed(device, ROWS)?);
    let mut lengths = Buffer::zeroed(device, ROWS + 1)?;
    let args = (
        words.scatter_view(),
        first.scatter_view(),
        second.scatter_view(),
        third.scatter_view(),
        lengths.scatter_view(),
    );
    device.launch(make_keys, args)?;
    let offsets = device.exclusive_sum_on_device(&lengths)?;
    let mut bytes = Buffer::zeroed(device, offsets.read(ROWS..)?[0] as usize)?;
    device.launch(make_strings, (offsets.view(), bytes.scatter_view()))?;
    let keys = match key {
        Key::Word => vec![ColumnRef::new(&words)],
        Key::Composite => {
            vec![ColumnRef::new(&first), ColumnRef::new(&second), ColumnRef::new(&third)]
        }
        Key::String => vec![ColumnRef::strings(&offsets, &bytes)?],
    };
    let values = (0..columns).map(|column| {
        let mut values = Buffer::zeroed(device, ROWS)?;
        device.launch(make_values, (column, values.output())).map(|_| values)
    });
    let (mut values, expected) = (values.collect::<Result<Vec<_>, _>>()?, expected());
    bench.input_is_ready();

    type Request = fn(Aggregation<'_>) -> Aggregation<'_>;
    // The first row's value is its column's number, unless it `is_tiny`.
    let time = |values: &[Buffer<f64>], request: Request, is_tiny: bool| {
        let check = |groups: ColumnGroups| {
            groups.columns().iter().zip(0..).try_for_each(|(results, column)| {
                let mut sums = results.sum().context("no sums")?.to_vec::<f64>()?;
                sums[0] += if is_tiny { f64::from(column) } else { 0.0 };
                let due = expected.iter().map(|[count, sum]| sum + count * f64::from(column));
                ensure!(due.eq(sums), "wrong sums");
                Ok(())
            })
        };
        let sums = || values.iter().map(|values| request(Aggregation::new(values, Measures::SUM)));
        bench.call(5, || group_by_columns(device, keys.clone(), sums()), check)
    };
    let timing = time(&values, |sums| sums, false)?;
    for column in &mut values {
        let tiny = Buffer::from_slice(device, &[1e-200])?;
        bench.stream.copy_async(tiny.view(), column.output_slice(..1))?.wait()?;
    }
    let ms = time(&values, |sums| sums.reproducible(), true)?.ms;
    Ok(timing.noting(format!("reproducible sums over 200 decades take {ms:.2} ms")))
}
