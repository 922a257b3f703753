//! Each plain call on device input of the usual size, and of ten times that.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use interwarp::{
    Aggregation, BloomFilter, Buffer, ColumnGroups, HashMap, HyperLogLog, Measures, Predicate,
    SortOrder, Unique, UniqueOptions, group_by, group_by_columns, is_in_on_device, unique,
};
use interwarp_workloads::group::Pattern::Shuffled;
use interwarp_workloads::growth::count_descents;
use interwarp_workloads::keys::make_right_keys;
use serde_json::json;

use crate::group::input::GroupInput;
use crate::join;
use crate::measure::{Bench, Timing};
use crate::strings::Strings;

const SIZES: [usize; 2] = [100_000_000, 1_000_000_000];
/// The number of distinct keys, where they repeat. It divides both sizes.
const KEYS: usize = 1_000_000;
const RUNS: usize = 3;

/// Times a call on so many rows.
type Call = fn(&Bench, usize) -> Result<Timing>;

const CALLS: &[(&str, Call)] = &[
    ("group_by", grouping),
    ("group_by_columns, strings", grouping_strings),
    ("unique, with counts", counting),
    ("is_in", membership),
    ("join, a small right side", |bench, rows| join::time(bench, Shuffled, rows, KEYS, 1)),
    ("join, equal sides", |bench, rows| join::time(bench, Shuffled, rows, rows, 1)),
    ("sort", sorting),
    ("inclusive_sum", scanning),
    ("select", selecting),
    ("HashMap::insert", map_insert),
    ("HashMap::get", map_get),
    ("BloomFilter::insert", filter_insert),
    ("BloomFilter::contains", filter_contains),
    ("HyperLogLog::insert", estimating),
];

/// Prints both times of each call, their ratio and the peaks of memory, and writes them as a JSON line.
pub fn all(bench: &Bench, mut output: impl Write) -> Result<()> {
    for (name, call) in CALLS {
        let time = |rows| {
            bench.device.memory().release()?;
            call(bench, rows).with_context(|| format!("{name}, on {rows} rows"))
        };
        let timings = [time(SIZES[0])?, time(SIZES[1])?];
        let (ms, bytes) = (timings.each_ref().map(|it| it.ms), timings.map(|it| it.bytes));
        let (ratio, gib) = (ms[1] / ms[0], bytes.map(|bytes| bytes as f64 / f64::from(1 << 30)));
        println!(
            "{name:<28}{:8.2} ms{:9.2} ms  ratio {ratio:5.1}{:8.2} GiB{:7.2} GiB",
            ms[0], ms[1], gib[0], gib[1]
        );
        let line = json!({ "call": name, "rows": SIZES, "ms": ms, "ratio": ratio, "bytes": bytes });
        writeln!(output, "{line}")?;
    }
    Ok(())
}

/// Each of the keys is equally common, and all values differ.
fn input(bench: &Bench, rows: usize) -> Result<GroupInput> {
    GroupInput::new(&bench.device, Shuffled, rows, KEYS).inspect(|_| bench.input_is_ready())
}

/// Numbers that all differ.
fn distinct(bench: &Bench, rows: usize) -> Result<Buffer<u32>> {
    let GroupInput { keys, values, .. } = input(bench, rows)?;
    drop(keys);
    bench.input_is_ready();
    Ok(values)
}

/// How many `flags` are set. There is one for each of `rows`.
fn count_set(rows: &Buffer<u32>, flags: &Buffer<u8>) -> Result<usize> {
    Ok(rows.device().select_on_device(rows, flags)?.len())
}

fn grouping(bench: &Bench, rows: usize) -> Result<Timing> {
    let input = input(bench, rows)?;
    let call = || group_by(&bench.device, &input.keys, &input.values, Measures::SUM);
    bench.call(RUNS, call, |groups| input.check(&groups))
}

fn grouping_strings(bench: &Bench, rows: usize) -> Result<Timing> {
    let (device, GroupInput { keys, values, .. }) = (&bench.device, input(bench, rows)?);
    let (strings, total) = (Strings::spelling(&keys)?, device.sum(&values)?);
    bench.input_is_ready();
    let sums = || [Aggregation::new(&values, Measures::SUM)];
    let check = |groups: ColumnGroups| {
        let sums = groups.columns()[0].sum().context("no sums")?.values::<u64>()?;
        ensure!((groups.len(), device.sum(sums)?) == (KEYS, total), "wrong groups");
        Ok(())
    };
    bench.call(RUNS, || group_by_columns(device, strings.column()?, sums()), check)
}

fn counting(bench: &Bench, rows: usize) -> Result<Timing> {
    let (device, input) = (&bench.device, input(bench, rows)?);
    let check = |found: Unique| {
        let (counts, each) = (found.counts().context("no counts")?, (rows / KEYS) as u64);
        ensure!(found.len() == KEYS && device.all(counts, Predicate::Eq(each))?, "wrong counts");
        Ok(())
    };
    bench.call(RUNS, || unique(device, &input.keys, UniqueOptions::new().with_counts()), check)
}

/// The set has half of the keys.
fn membership(bench: &Bench, rows: usize) -> Result<Timing> {
    let (device, mut set) = (&bench.device, Buffer::zeroed(&bench.device, KEYS / 2)?);
    device.launch(make_right_keys, (set.len() as u32, set.output()))?;
    let input = input(bench, rows)?;
    let check = |found: Buffer<u8>| {
        ensure!(count_set(&input.keys, &found)? == rows / 2, "wrong flags");
        Ok(())
    };
    bench.call(RUNS, || is_in_on_device(device, &input.keys, &set), check)
}

fn sorting(bench: &Bench, rows: usize) -> Result<Timing> {
    let (device, keys) = (&bench.device, distinct(bench, rows)?);
    let check = |sorted: Buffer<u32>| {
        let mut descents = Buffer::zeroed(device, 1)?;
        device.launch(count_descents, (sorted.view(), descents.atomic_view()))?;
        ensure!(descents.to_vec()? == [0], "the keys are out of order");
        ensure!(device.sum(&sorted)? == device.sum(&keys)?, "the keys have changed");
        Ok(())
    };
    bench.call(RUNS, || device.sort_on_device(&keys, SortOrder::Ascending), check)
}

fn scanning(bench: &Bench, rows: usize) -> Result<Timing> {
    let (device, terms) = (&bench.device, distinct(bench, rows)?);
    let check = |sums: Buffer<u32>| {
        ensure!(sums.read(rows - 1..)? == [device.sum(&terms)? as u32], "wrong total");
        Ok(())
    };
    bench.call(RUNS, || device.inclusive_sum_on_device(&terms), check)
}

fn selecting(bench: &Bench, rows: usize) -> Result<Timing> {
    const LOWER_HALF: Predicate<u32> = Predicate::Lt(1 << 31);
    let (device, numbers) = (&bench.device, distinct(bench, rows)?);
    let check = |kept: Buffer<u32>| {
        let due = device.count(&numbers, LOWER_HALF)?;
        ensure!(kept.len() == due && device.all(&kept, LOWER_HALF)?, "wrong elements");
        Ok(())
    };
    bench.call(RUNS, || device.select_on_device(&numbers, LOWER_HALF), check)
}

/// A new map from each of `keys` to itself.
fn map_of(keys: &Buffer<u32>) -> interwarp::Result<HashMap<u32, u32>> {
    let mut map = HashMap::with_capacity(keys.device(), 0)?;
    map.insert(keys, keys).map(|_| map)
}

fn map_insert(bench: &Bench, rows: usize) -> Result<Timing> {
    let keys = distinct(bench, rows)?;
    let check = |map: HashMap<u32, u32>| {
        ensure!(map.len()? == rows, "wrong number of entries");
        Ok(())
    };
    bench.call(RUNS, || map_of(&keys), check)
}

fn map_get(bench: &Bench, rows: usize) -> Result<Timing> {
    let (device, keys) = (&bench.device, distinct(bench, rows)?);
    let map = map_of(&keys)?;
    bench.input_is_ready();
    let check = |(values, found): (Buffer<u32>, Buffer<u8>)| {
        ensure!(count_set(&keys, &found)? == rows, "a key is missing");
        ensure!(device.sum(&values)? == device.sum(&keys)?, "wrong values");
        Ok(())
    };
    bench.call(RUNS, || map.get_on_device(&keys), check)
}

/// A new filter with room for `keys`, which it holds.
fn filter_of(keys: &Buffer<u32>) -> interwarp::Result<BloomFilter> {
    let mut filter = BloomFilter::with_capacity(keys.device(), keys.len(), 0.01)?;
    filter.insert(keys).map(|()| filter)
}

fn check_all_found(keys: &Buffer<u32>, found: Buffer<u8>) -> Result<()> {
    ensure!(count_set(keys, &found)? == keys.len(), "a key is missing");
    Ok(())
}

fn filter_insert(bench: &Bench, rows: usize) -> Result<Timing> {
    let keys = distinct(bench, rows)?;
    let check = |filter: BloomFilter| check_all_found(&keys, filter.contains_on_device(&keys)?);
    bench.call(RUNS, || filter_of(&keys), check)
}

fn filter_contains(bench: &Bench, rows: usize) -> Result<Timing> {
    let keys = distinct(bench, rows)?;
    let filter = filter_of(&keys)?;
    bench.input_is_ready();
    bench.call(RUNS, || filter.contains_on_device(&keys), |found| check_all_found(&keys, found))
}

fn estimating(bench: &Bench, rows: usize) -> Result<Timing> {
    let keys = distinct(bench, rows)?;
    let call = || {
        let mut sketch = HyperLogLog::new(&bench.device, 13)?;
        sketch.insert(&keys).map(|()| sketch)
    };
    let check = |sketch: HyperLogLog| {
        ensure!((sketch.estimate()? / rows as f64 - 1.0).abs() < 0.06, "wrong estimate");
        Ok(())
    };
    bench.call(RUNS, call, check)
}
