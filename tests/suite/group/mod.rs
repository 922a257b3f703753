//! The aggregator, `group_by`, and the partitioning behind the bulk calls.

mod errors;
mod growth;
mod kernels;
mod once;
mod partition;
mod paths;
mod results;
pub mod variance;

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use fastrand::Rng;
use interwarp::__private::{BulkPath, Forcing};
use interwarp::{Buffer, Device, Groups, Measured, Stats, Value};

use crate::harness::{Case, Suite};
use crate::map::Bits;
use crate::numbers::{Sample, stats_of};

pub fn register(suite: &mut Suite) {
    partition::register(suite);
    suite.also_on_a_small_card(paths::register);
    suite.also_on_a_small_card(once::register);
    results::register(suite);
    variance::register(suite);
    growth::register(suite);
    errors::register(suite);
    kernels::register(suite);
}

const PATHS: [BulkPath; 4] =
    [BulkPath::Direct, BulkPath::Shared, BulkPath::Partitioned, BulkPath::PartitionedTwice];

/// A handle whose tables take `path`, with scratch memory for `rows` rows.
fn forcing(case: &Case, path: BulkPath, rows: usize) -> Result<Device> {
    let device = case.device.forcing(path);
    device.scratch().reserve(32 * rows + (1 << 20))?;
    Ok(device)
}

/// `rows` keys out of `distinct` and the extreme ones. The first are hot, and the last rare.
fn skewed<K: Bits>(rng: &mut Rng, rows: usize, distinct: usize) -> Vec<K> {
    let keys = [K::EXTREMES.to_vec(), K::sequence(0..distinct)].concat();
    (0..rows).map(|_| keys[(rng.f64().powi(3) * keys.len() as f64) as usize]).collect()
}

type Rows<K, V> = Vec<(K, Stats<V>)>;

fn reference<K: Bits, V: Sample>(keys: &[K], values: &[V]) -> Rows<K, V> {
    let mut groups = BTreeMap::<K, Vec<V>>::new();
    for (&key, &value) in keys.iter().zip(values) {
        groups.entry(key).or_default().push(value);
    }
    groups.into_iter().filter_map(|(key, values)| Some((key, stats_of(&values)?))).collect()
}

fn by_key<K: Bits, V: Value>(groups: Groups<K, V>) -> Result<Rows<K, V>> {
    let mut rows = groups.to_vec()?;
    rows.sort_unstable_by_key(|&(key, _)| key);
    Ok(rows)
}

/// A column that must have been measured.
fn read<T: bytemuck::Pod>(column: Option<&Buffer<T>>) -> Result<Vec<T>> {
    Ok(column.context("it was not measured")?.to_vec()?)
}

/// Each key and its statistics, from the separate columns, in the order of the keys.
fn rows_of<K: Bits, V: Value>(keys: &Buffer<K>, measured: &Measured<V>) -> Result<Rows<K, V>> {
    let (count, sum, sum_sq) =
        (read(measured.count())?, read(measured.sum())?, read(measured.sum_sq())?);
    let (min, max) = (read(measured.min())?, read(measured.max())?);
    let stats = |n: usize| Stats {
        count: count[n],
        sum: sum[n],
        sum_sq: sum_sq[n],
        min: min[n],
        max: max[n],
    };
    let mut rows = Vec::from_iter(keys.to_vec()?.into_iter().zip((0..).map(stats)));
    rows.sort_unstable_by_key(|&(key, _)| key);
    Ok(rows)
}
