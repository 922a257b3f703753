//! `group.variance.*`: the variance by key, of values that may lie far from zero.
//!
//! Each value is a fixed offset plus a multiple of 32 bits of noise, so integer sums of the noise
//! give the exact answers. peers/group_variance.cu makes the same values.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use interwarp::{Buffer, Groups, Measures, Value};
use interwarp_workloads::group::Pattern;

use super::ROWS;
use super::input::GroupInput;
use crate::measure::{Bench, Timing};

/// A type of value, and how its values are made from noise.
pub trait Noisy: Value {
    /// What one unit of noise adds to a value.
    const STEP: f64 = 1.0;

    fn of(noise: u32) -> Self;

    /// Whether `sum` is that of `count` values whose noise adds up to `noise`.
    fn is_sum(sum: Self::Sum, count: u64, noise: u64) -> bool;
}

impl Noisy for u32 {
    fn of(noise: u32) -> Self {
        noise
    }

    fn is_sum(sum: u64, _: u64, noise: u64) -> bool {
        sum == noise
    }
}

/// Timestamps in nanoseconds, within five seconds of each other.
impl Noisy for u64 {
    fn of(noise: u32) -> Self {
        1_700_000_000_000_000_000 + u64::from(noise)
    }

    fn is_sum(sum: u64, count: u64, noise: u64) -> bool {
        sum == Self::of(0).wrapping_mul(count).wrapping_add(noise)
    }
}

/// Timestamps in seconds, within 1,024 of each other.
impl Noisy for f64 {
    const STEP: f64 = 1.0 / (1 << 22) as f64;

    fn of(noise: u32) -> Self {
        1.7e9 + f64::from(noise) * Self::STEP
    }

    fn is_sum(sum: f64, count: u64, noise: u64) -> bool {
        let exact = Self::of(0) * count as f64 + noise as f64 * Self::STEP;
        (sum / exact - 1.0).abs() < 1e-11
    }
}

pub fn variance<V: Noisy, const GROUPS: usize>(bench: &Bench) -> Result<Timing> {
    let rows = GroupInput::new(&bench.device, Pattern::Shuffled, ROWS, GROUPS)?;
    let noise = rows.values.to_vec()?;
    let values = bench.generate(ROWS, |row| V::of(noise[row]))?;
    let plain = rows.time_plain(bench, &values, Measures::VARIANCE)?;
    let (timing, table) = rows.time_queued(bench, &values, Measures::VARIANCE)?;

    let groups = table.groups()?;
    rows.check_totals(groups.keys(), &[groups.columns().count()])?;
    let error = check_sample(&rows.keys, &noise, &groups)?;
    ensure!(error < 1e-6, "a variance is off by {error:.1e} of itself");
    let note =
        format!("{}; `group_by` {:.2} ms; relative error {error:.0e}", timing.note, plain.ms);
    Ok(timing.noting(note))
}

/// Checks the counts and sums of a sixteenth of the groups on the CPU, and returns the largest
/// relative error of their variances.
fn check_sample<V: Noisy>(
    keys: &Buffer<u32>,
    noise: &[u32],
    groups: &Groups<u32, V>,
) -> Result<f64> {
    let mut exact = HashMap::<u32, (u64, u64, u128)>::new();
    for (key, &noise) in keys.to_vec()?.into_iter().zip(noise).filter(|(key, _)| key % 16 == 0) {
        let (count, sum, squares) = exact.entry(key).or_default();
        *count += 1;
        *sum += u64::from(noise);
        *squares += u128::from(noise).pow(2);
    }
    let variances = groups.columns().variance().context("there is no variance")?.to_vec()?;
    let mut errors = Vec::new();
    for ((key, stats), variance) in groups.to_vec()?.into_iter().zip(variances) {
        let Some(&(count, sum, squares)) = exact.get(&key) else { continue };
        ensure!(stats.count == count && V::is_sum(stats.sum, count, sum), "a wrong count or sum");
        let spread = u128::from(count) * squares - u128::from(sum).pow(2);
        let expected = spread as f64 / (count * (count - 1)) as f64 * V::STEP.powi(2);
        errors.push((variance / expected - 1.0).abs());
    }
    ensure!(errors.len() == exact.len(), "a group is missing");
    // This order puts NaN last.
    errors.into_iter().max_by(f64::total_cmp).context("the sample is empty")
}
