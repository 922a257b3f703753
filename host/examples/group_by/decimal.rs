//! Decimal numbers, read and written without rounding.

use anyhow::{Result, bail, ensure};
use dashu_int::IBig;

use crate::records::shown;

/// `digits * 10^exponent`, with no zeros at the end of `digits`.
#[derive(Clone, Copy, Debug)]
pub struct Decimal {
    pub digits: i128,
    pub exponent: i16,
}

impl Decimal {
    /// Reads a number such as `-12,5`, whose decimal mark is a comma.
    pub fn parse_with_comma(text: &str) -> Result<Self> {
        ensure!(
            !text.contains('.') && text.matches(',').count() <= 1,
            "the value {} does not suit --decimal-comma; write it like -1200,5",
            shown(text)
        );
        Self::parse(&text.replace(',', "."))
    }

    /// Reads a number of up to 18 digits with no exponent, as nearly all are.
    fn parse_short(text: &str) -> Option<Self> {
        let size = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let (mut digits, mut point) = (0i64, None);
        for (place, &byte) in size.iter().enumerate() {
            match byte {
                b'0'..=b'9' if place < 18 => digits = 10 * digits + i64::from(byte - b'0'),
                b'.' if point.is_none() => point = Some(place),
                _ => return None,
            }
        }
        let mut exponent = point.map_or(0, |point| (point + 1) as i16 - size.len() as i16);
        while digits % 10 == 0 && digits != 0 {
            (digits, exponent) = (digits / 10, exponent + 1);
        }
        let digits = if size.len() < text.len() { -digits } else { digits };
        (digits != 0).then_some(Self { digits: digits.into(), exponent })
    }

    /// Reads a number such as `-12.5` or `1.25e3`.
    pub fn parse(text: &str) -> Result<Self> {
        if let Some(number) = Self::parse_short(text) {
            return Ok(number);
        }
        let text = text.trim();
        ensure!(!text.is_empty(), "the value is empty");
        // The standard parser checks the syntax, but also takes NaN and infinity.
        let float =
            text.parse::<f64>().ok().filter(|_| text.contains(|c: char| c.is_ascii_digit()));
        let Some(float) = float else {
            let cure = if text.contains(',') {
                "use a decimal point or pass --decimal-comma, and use no thousands separator"
            } else {
                "write it like -12.5 or 1.25e3"
            };
            bail!("the value {} is not a finite decimal number; {cure}", shown(text));
        };
        let (mantissa, power) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let start = mantissa.trim_end_matches(['0', '.']);
        let significant = start.trim_start_matches(['+', '-', '0', '.']);
        let significant = significant.bytes().filter(u8::is_ascii_digit);
        let count = significant.clone().count();
        if count == 0 {
            return Ok(Self { digits: 0, exponent: 0 });
        }
        ensure!(count <= 38, "the value {} is over the limit of 38 digits", shown(text));
        ensure!(
            float.is_finite() && float != 0.0,
            "the value {} is outside the limits of 5e-324 to 1.79e308 in size",
            shown(text)
        );
        let digits = significant.fold(0, |digits, digit| 10 * digits + i128::from(digit - b'0'));
        let point = mantissa.find('.').unwrap_or(mantissa.len());
        let shift = point as i64 - start.len() as i64 + i64::from(point < start.len());
        let exponent = (shift + power.parse::<i64>()?).try_into()?;
        Ok(Self { digits: if float < 0.0 { -digits } else { digits }, exponent })
    }
}

/// `digits * 10^-places` in full, with no zeros after the last decimal.
pub fn written(digits: &IBig, places: usize) -> String {
    let padded = format!("{digits:+0width$}", width = places + 2);
    let (whole, fraction) = padded.split_at(padded.len() - places);
    let number = format!("{whole}.{}", fraction.trim_end_matches('0'));
    number.trim_matches(['+', '.']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_significant_digits() {
        for (text, digits, exponent) in [
            ("0.10", 1, -1),
            ("+007", 7, 0),
            ("-.05", -5, -2),
            ("1200.", 12, 2),
            ("100.00", 1, 2),
            ("10.01", 1001, -2),
            ("-0.0", 0, 0),
            ("0e99999999999999999999", 0, 0),
            ("1.25E+3", 125, 1),
            ("125e-5", 125, -5),
            ("2.500000000000000000000000000000000000000000", 25, -1),
            ("99999999999999999999999999999999999999", 10i128.pow(38) - 1, 0),
            ("5e-324", 5, -324),
            ("1.79e308", 179, 306),
        ] {
            let number = Decimal::parse(text).unwrap();
            assert_eq!((number.digits, number.exponent), (digits, exponent), "{text}");
        }
    }

    #[test]
    fn numbers_are_written_in_their_shortest_plain_form() {
        let numbers = [(0, 0), (0, 3), (-5, 2), (1200, 0), (1200, 2), (-1250, 3)];
        let texts = numbers.map(|(digits, places)| written(&digits.into(), places));
        assert_eq!(texts, ["0", "0", "-0.05", "1200", "12", "-1.25"]);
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
        assert!(message("1.00000000000000000000000000000000000001").contains("limit of 38 digits"));
        assert_eq!(message(" "), "the value is empty");
    }
}
