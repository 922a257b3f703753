//! Exact statistics: the device sums each class's offsets, and the host joins a key's classes.

use dashu_int::IBig;
use interwarp::{Device, Measures, Result, group_by};

use crate::batch::Scale;
use crate::classes::Classes;
use crate::decimal::written;
use crate::rows::Rows;

/// The statistics of one class's offsets.
#[derive(Clone, Default)]
struct Part {
    class: usize,
    scale: Scale,
    count: u64,
    sum: IBig,
    sum_sq: IBig,
    range: [i64; 2],
}

/// The result, sorted by key.
pub struct Summaries {
    /// The name of each column of the key.
    pub names: Vec<String>,
    /// For each of those, its text in each class.
    keys: Vec<Vec<String>>,
    parts: Vec<Part>,
}

fn key<'a>(keys: &'a [Vec<String>], part: &Part) -> impl Iterator<Item = &'a str> + use<'a> {
    let class = part.class;
    keys.iter().map(move |column| column[class].as_str())
}

impl Summaries {
    pub fn new(Rows { names, classes }: Rows) -> Result<Self> {
        let Classes { device, of_rows, offsets, keys, scales } = classes;
        let part = |(class, scale)| Part { class, scale, ..Part::default() };
        let mut parts = Vec::from_iter(scales.into_iter().enumerate().map(part));
        measure(&device, &of_rows, &offsets, &mut parts)?;
        parts.sort_unstable_by(|a, b| key(&keys, a).cmp(key(&keys, b)));
        Ok(Self { names, keys, parts })
    }

    /// All text that comes from the file.
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        self.keys.iter().flatten().chain(&self.names)
    }

    /// Each key with its count, sum, sum of squares, minimum and maximum.
    pub fn iter(&self) -> impl Iterator<Item = (impl Iterator<Item = &str>, [String; 5])> {
        let parts = self.parts.chunk_by(|a, b| key(&self.keys, a).eq(key(&self.keys, b)));
        parts.map(|parts| (key(&self.keys, &parts[0]), figures(parts)))
    }
}

fn measure(device: &Device, classes: &[u32], offsets: &[i64], parts: &mut [Part]) -> Result<()> {
    let mut may_have_wrapped = false;
    for (id, stats) in group_by(device, classes, offsets, Measures::STATS)?.to_vec()? {
        let part = &mut parts[id as usize];
        (part.count, part.range) = (stats.count, [stats.min, stats.max]);
        (part.sum, part.sum_sq) = (stats.sum.into(), stats.sum_sq.into());
        let largest = u128::from(stats.max.max(-stats.min).unsigned_abs());
        may_have_wrapped |= largest.pow(2).saturating_mul(stats.count.into()) >= 1 << 63;
    }
    if may_have_wrapped {
        let sums = |power| wide_sums(device, classes, offsets, power, parts.len());
        for ((sum, sum_sq), part) in sums(1)?.into_iter().zip(sums(2)?).zip(parts) {
            (part.sum, part.sum_sq) = (sum, sum_sq);
        }
    }
    Ok(())
}

/// Each class's sum of `offset^power`, from pieces so short that no sum of them wraps.
fn wide_sums(
    device: &Device,
    classes: &[u32],
    offsets: &[i64],
    power: u32,
    class_count: usize,
) -> Result<Vec<IBig>> {
    let piece_bits = offsets.len().leading_zeros() - 1;
    let bits = offsets.iter().fold(1, |bits, offset| bits | offset.unsigned_abs()).ilog2() + 1;
    let mut sums = vec![IBig::ZERO; class_count];
    for shift in (0..power * bits).step_by(piece_bits as usize) {
        let piece = |&offset: &i64| {
            let size = u128::from(offset.unsigned_abs()).pow(power);
            offset.signum().pow(power) * (size >> shift & ((1 << piece_bits) - 1)) as i64
        };
        let pieces = Vec::from_iter(offsets.iter().map(piece));
        for (id, stats) in group_by(device, classes, &pieces, Measures::SUM)?.to_vec()? {
            sums[id as usize] += IBig::from(stats.sum) << shift as usize;
        }
    }
    Ok(sums)
}

/// Joins one key's parts, in units of the last decimal place that any of them has.
fn figures(parts: &[Part]) -> [String; 5] {
    let unit = parts.iter().fold(0, |unit, part| part.scale.exponent.min(unit));
    let (mut count, mut sum, mut sum_sq, mut ends) = (0, IBig::ZERO, IBig::ZERO, Vec::new());
    for part in parts {
        let scale = IBig::from(10).pow(part.scale.exponent.abs_diff(unit).into());
        let base = IBig::from(part.scale.base);
        let digits = &base * part.count + &part.sum;
        count += part.count;
        sum_sq += (&base * (&digits + &part.sum) + &part.sum_sq) * &scale * &scale;
        sum += digits * &scale;
        ends.extend(part.range.map(|offset| (&base + offset) * &scale));
    }
    let [min, max] = [ends.iter().min(), ends.iter().max()].map(|end| end.expect("a key has rows"));
    let places = unit.unsigned_abs().into();
    let [sum, min, max] = [&sum, min, max].map(|digits| written(digits, places));
    [count.to_string(), sum, written(&sum_sq, 2 * places), min, max]
}
