//! Decimal numbers, read and written without binary rounding.

use anyhow::{Result, bail, ensure};

use crate::records::shown;

/// `digits * 10^exponent`, and the nearest float.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decimal {
    /// The first 18 significant digits. If that is all of them, trailing zeros are dropped.
    pub digits: i64,
    pub exponent: i16,
    pub float: f64,
}

impl Decimal {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        ensure!(!text.is_empty(), "the value is empty");
        // The standard parser checks the syntax, but also takes NaN and infinity.
        let float =
            text.parse::<f64>().ok().filter(|_| text.contains(|c: char| c.is_ascii_digit()));
        let Some(float) = float else {
            let cure = if text.contains(',') {
                "use a decimal point, and no thousands separator"
            } else {
                "write it like -12.5 or 1.25e3"
            };
            bail!("the value {} is not a finite decimal number; {cure}", shown(text));
        };
        let (mantissa, power) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let (mut digits, mut exponent, mut complete) = (0, -(places as i64), true);
        for digit in mantissa.bytes().filter(u8::is_ascii_digit) {
            if digits < 10i64.pow(17) {
                digits = 10 * digits + i64::from(digit - b'0');
            } else {
                exponent += 1;
                complete &= digit == b'0';
            }
        }
        if digits == 0 {
            return Ok(Self { digits, exponent: 0, float: 0.0 });
        }
        ensure!(
            (1e-100..=1e100).contains(&float.abs()),
            "the value {} is outside the limits of 1e-100 to 1e100 in size",
            shown(text)
        );
        while complete && digits % 10 == 0 {
            (digits, exponent) = (digits / 10, exponent + 1);
        }
        let exponent = (exponent + power.parse::<i64>()?).try_into()?;
        Ok(Self { digits: if float < 0.0 { -digits } else { digits }, exponent, float })
    }
}

/// `digits * 10^shift`, rounded half to even. The result must fit.
pub fn shifted(digits: i64, shift: i16) -> i64 {
    let Some(factor) = 10i64.checked_pow(shift.unsigned_abs().into()) else {
        return 0;
    };
    if shift >= 0 {
        return digits * factor;
    }
    let (floor, rest) = (digits.div_euclid(factor), digits.rem_euclid(factor));
    floor + i64::from(2 * rest + (floor & 1) > factor)
}

/// `digits * 10^exponent` in full, with no zeros after the last decimal.
pub fn written(digits: i128, exponent: i16) -> String {
    if digits == 0 {
        return "0".to_owned();
    }
    let (sign, size) = (if digits < 0 { "-" } else { "" }, digits.unsigned_abs());
    let places = usize::from(exponent.unsigned_abs());
    if exponent >= 0 {
        return format!("{digits}{}", "0".repeat(places));
    }
    let padded = format!("{size:0width$}", width = places + 1);
    let (whole, fraction) = padded.split_at(padded.len() - places);
    match fraction.trim_end_matches('0') {
        "" => format!("{sign}{whole}"),
        fraction => format!("{sign}{whole}.{fraction}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_come_back_in_their_shortest_plain_form() {
        for (text, plain) in [
            ("0.10", "0.1"),
            ("+007", "7"),
            ("-.05", "-0.05"),
            ("1200.", "1200"),
            ("-0.0", "0"),
            ("0e99999999999999999999", "0"),
            ("1.25E+3", "1250"),
            ("125e-5", "0.00125"),
            ("2.500000000000000000000000", "2.5"),
            ("123456789012345678", "123456789012345678"),
        ] {
            let number = Decimal::parse(text).unwrap();
            assert_eq!(written(number.digits.into(), number.exponent), plain);
        }
    }

    #[test]
    fn other_text_is_refused() {
        let message = |text| Decimal::parse(text).unwrap_err().to_string();
        for text in ["NaN", "-inf", "Infinity", "1 000", "$5", "5%", "0x10", "1e", ".", "1.2.3"] {
            assert!(message(text).contains("is not a finite decimal number"), "{text}");
        }
        assert!(message("1,5").contains("use a decimal point"));
        assert!(message("1e999").contains("outside the limits"));
        assert!(message("1e-999").contains("outside the limits"));
        assert_eq!(message(" "), "the value is empty");
    }

    #[test]
    fn halves_round_to_even() {
        assert_eq!([15, 25, 26, -15, -25, -4].map(|n| shifted(n, -1)), [2, 2, 3, -2, -2, 0]);
        assert_eq!((shifted(7, 2), shifted(7, -40), shifted(0, 40)), (700, 0, 0));
    }
}
