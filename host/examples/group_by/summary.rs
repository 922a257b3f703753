//! Decimal statistics that do not depend on the order of the device's additions.
//!
//! The rows are grouped twice. As floats they give each key's count and range,
//! from which it gets a unit. As whole numbers of that unit they give its sums.

use interwarp::{Device, Measures, Result, Stats, group_by};

use crate::decimal::{shifted, written};
use crate::rows::Rows;

/// In units, a key's count times its largest size has at most this many digits.
const DIGITS: i16 = 17;

/// The result for one key.
pub struct Summary {
    pub key: Box<str>,
    /// Whether some values have digits below the unit.
    pub rounded: bool,
    /// The unit is ten to this power.
    unit: i16,
    floats: Stats<f64>,
    units: Stats<i64>,
}

/// The summaries, sorted by key.
pub fn by_key(device: &Device, rows: Rows) -> Result<Vec<Summary>> {
    let Rows { ids, keys, mut digits, exponents, floats } = rows;
    let mut summaries: Vec<_> = ids.keys().map(|_| Summary::blank()).collect();
    for (key, id) in ids {
        summaries[id as usize].key = key;
    }
    for ((&id, &digits), &exponent) in keys.iter().zip(&digits).zip(&exponents) {
        if digits != 0 {
            let unit = &mut summaries[id as usize].unit;
            *unit = exponent.min(*unit);
        }
    }

    for (id, stats) in group_by(device, &keys, &floats, Measures::STATS)?.to_vec()? {
        summaries[id as usize].fit(stats);
    }
    for ((&id, digits), &exponent) in keys.iter().zip(&mut digits).zip(&exponents) {
        *digits = shifted(*digits, exponent - summaries[id as usize].unit);
    }
    for (id, stats) in group_by(device, &keys, &digits, Measures::STATS)?.to_vec()? {
        summaries[id as usize].units = stats;
    }

    summaries.sort_unstable_by(|a, b| a.key.cmp(&b.key));
    Ok(summaries)
}

impl Summary {
    /// Its unit is that of the largest value allowed.
    fn blank() -> Self {
        let (floats, units) = (Stats::of(0.0), Stats::of(0));
        Self { key: Box::default(), rounded: false, unit: 100, floats, units }
    }

    /// Coarsens the unit, if need be, until [`DIGITS`] holds.
    fn fit(&mut self, floats: Stats<f64>) {
        let bound = floats.count as f64 * floats.max.max(-floats.min);
        let finest = (bound.log10().floor() + f64::from(1 - DIGITS)) as i16;
        self.rounded = finest > self.unit;
        self.unit = self.unit.max(finest);
        self.floats = floats;
    }

    pub fn count(&self) -> u64 {
        self.units.count
    }

    /// The sum, the sum of squares, the minimum and the maximum.
    pub fn figures(&self) -> [String; 4] {
        let in_units = |units: i64| written(units.into(), self.unit);
        let (sum, sum_sq) = (in_units(self.units.sum), written(self.sum_sq(), 2 * self.unit));
        if self.rounded {
            let sum_sq: f64 = sum_sq.parse().expect("it is a decimal number");
            return [
                sum,
                sum_sq.to_string(),
                self.floats.min.to_string(),
                self.floats.max.to_string(),
            ];
        }
        [sum, sum_sq, in_units(self.units.min), in_units(self.units.max)]
    }

    /// The sum of squares, in square units.
    ///
    /// The integer sum wraps, so it gives the low 64 bits. The float sum settles
    /// the others: for `n` values up to `m` it is off by `(n + 5) * n * m^2 / 2^53`
    /// at most, plus `n * m` if they were rounded, and [`DIGITS`] keeps that under 2^63.
    fn sum_sq(&self) -> i128 {
        let scale: f64 = format!("1e{}", -2 * self.unit).parse().expect("it is a number");
        let estimate = (self.floats.sum_sq * scale) as i128;
        estimate + i128::from(self.units.sum_sq.wrapping_sub(estimate as i64))
    }
}
