//! Reproducible sums of floats, which are made of integers, whose order does not matter.
//!
//! The binary digits of all floats are cut at the same fixed places, into *slices*. A group sums each
//! of three slices by itself, from the one that holds the first digit of its largest value, whose
//! number is the group's *level*. Digits below those are dropped. When a larger value raises the level,
//! whole sums drop out, so the result is as if that value had come first.

use interwarp_gpu::__private::in_place;

use super::values::BATCH_ROWS;

/// The level of a group that has an infinity or a NaN. Its top slice counts the values that are NaN
/// or positive infinity, and its middle slice those that are NaN or negative infinity.
const NOT_FINITE: u32 = 0x7FF;

/// The width of a slice, which leaves room for the sum of so many rows.
pub fn slice_bits(rows: usize) -> u32 {
    rows.max(1).leading_zeros() - 1
}

/// The stored exponent of an `f64`. The subnormal ones have that of the least normal ones.
#[inline(always)]
pub(super) fn exponent(bits: u64) -> u32 {
    ((bits >> 52) as u32 & NOT_FINITE).max(1)
}

/// The level of a group with this greatest `exponent`.
#[inline(always)]
pub(super) fn level(exponent: u32, width: u32) -> u32 {
    if exponent == NOT_FINITE { NOT_FINITE } else { (exponent + 51) / width }
}

/// What [`slices`] takes for a group with this `level`: the upper words of two powers of two, whose
/// product brings the end of the top slice to the binary point. It is zero if the group is not finite.
#[inline(always)]
pub(super) fn scale(level: u32, width: u32) -> u64 {
    let exponent = 1074 - (level * width) as i32;
    let factors = || power(exponent / 2).to_bits() | power(exponent - exponent / 2).to_bits() >> 32;
    if level == NOT_FINITE { 0 } else { factors() }
}

/// The three slices of each of these `f64`s, from the top down and with the float's sign.
#[inline(always)]
pub(super) fn slices(
    bits: [u64; BATCH_ROWS],
    scales: [u64; BATCH_ROWS],
    width: u32,
) -> [[u64; BATCH_ROWS]; 3] {
    let (float, step) = (f64::from_bits, power(width as i32));
    let is_finite = |nth: usize| scales[nth] as u32 != 0;
    // Every step is exact, but for digits far below the bottom slice.
    let mut rests = each!(|nth| {
        let value = if is_finite(nth) { float(bits[nth]) } else { 0.0 };
        value * float(scales[nth] >> 32 << 32) * float(scales[nth] << 32)
    });
    let mut next = || {
        // SAFETY: each is finite, and under two to the power `width`.
        let wholes = each!(|nth| unsafe { rests[nth].to_int_unchecked::<i64>() });
        rests = each!(|nth| (rests[nth] - wholes[nth] as f64) * step);
        each!(|nth| wholes[nth] as u64)
    };
    let [mut top, mut middle, bottom] = [next(), next(), next()];
    if !(is_finite(0) & is_finite(1) & is_finite(2) & is_finite(3)) {
        each!(|nth| {
            let value = float(in_place(bits[nth]));
            top[nth] |= u64::from(value.is_nan() || value == f64::INFINITY);
            middle[nth] |= u64::from(value.is_nan() || value == f64::NEG_INFINITY);
        });
    }
    [top, middle, bottom]
}

/// Two to the power `exponent`, which gives a normal number.
#[inline(always)]
fn power(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The total of a group's three sums.
#[inline(always)]
pub(super) fn joined([top, middle, bottom]: [i64; 3], level: u32, width: u32) -> f64 {
    if level == NOT_FINITE {
        let infinity = |count: i64| if count == 0 { 0.0 } else { f64::INFINITY };
        return if top != 0 && middle != 0 { f64::NAN } else { infinity(top) - infinity(middle) };
    }
    // With one sign, the slices cannot cancel after they are rounded.
    let sign = if top + ((middle + (bottom >> width)) >> width) < 0 { -1 } else { 1 };
    let middle = sign * middle + ((sign * bottom) >> width);
    let top = sign * top + (middle >> width);
    let (step, rest) = (power(-(width as i32)), |sum: i64| (sum & ((1 << width) - 1)) as f64);
    let size = top as f64 + (rest(middle) + rest(sign * bottom) * step) * step;
    let scale = (level * width) as i32 - 1074;
    sign as f64 * size * power(scale / 2) * power(scale - scale / 2)
}
