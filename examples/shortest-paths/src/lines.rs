//! Numbered lines, and the numbers on them.

use std::fmt;
use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;

const MAX_LINE_BYTES: usize = 1 << 20;

/// The line that an error is about, as the error's context.
#[derive(Debug)]
pub struct AtLine(pub u64);

impl fmt::Display for AtLine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}", self.0)
    }
}

/// Calls `visit` on each line with its number, and puts that number on an error that has none.
pub fn for_each(input: impl Read, mut visit: impl FnMut(u64, &str) -> Result<()>) -> Result<()> {
    let mut input = BufReader::new(DecodeReaderBytes::new(input));
    let (mut line, mut number, mut after_return) = (Vec::new(), 1u64, false);
    loop {
        let bytes = input.fill_buf()?;
        let (end, is_last) = (bytes.iter().position(|b| b"\r\n".contains(b)), bytes.is_empty());
        let ending = end.map(|end| bytes[end]);
        let text = &bytes[..end.unwrap_or(bytes.len())];
        ensure!(
            !text.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()),
            "line {number}: this is not plain text; unpack a compressed file, and save any other \
             as UTF-8"
        );
        line.extend(text);
        let used = end.map_or(bytes.len(), |end| end + 1);
        input.consume(used);
        ensure!(line.len() <= MAX_LINE_BYTES, "line {number}: it is over the limit of 1 MiB");
        let completes_crlf = after_return && line.is_empty() && ending == Some(b'\n');
        after_return = ending == Some(b'\r');
        if is_last || ending.is_some() && !completes_crlf {
            // Only comments and labels can hold more than ASCII, so nothing that counts is lost.
            // Files that were joined have byte-order marks at the starts of lines.
            visit(number, String::from_utf8_lossy(&line).trim_start_matches('\u{feff}'))
                .map_err(|e| if e.is::<AtLine>() { e } else { e.context(AtLine(number)) })?;
            line.clear();
            number += 1;
        }
        if is_last {
            return Ok(());
        }
    }
}

/// Reads a vertex number or a size, which `what` names.
pub fn whole_number(field: &str, what: &str) -> Result<u64> {
    let Some(number) = field.parse().ok().or_else(|| whole_float(field)) else {
        bail!("{} is not a {what}, which is a whole number from 0 to 2^64 - 1", shown(field));
    };
    Ok(number)
}

/// Reads a whole number that pandas or NumPy wrote as a float, such as `12.0` or `1.200e+01`.
/// It gives `None` for `1.2E+11`, which may have been rounded, and `1.000`, which may be a thousand.
fn whole_float(field: &str) -> Option<u64> {
    let (mantissa, exponent) = field.split_once(['e', 'E']).unwrap_or((field, "0"));
    let (whole, fraction) = mantissa.split_once('.')?;
    let (shifted, zeros) = fraction.split_at_checked(exponent.parse().ok()?)?;
    let is_whole = zeros.bytes().all(|digit| digit == b'0') && !field.ends_with(".000");
    format!("{whole}{shifted}").parse().ok().filter(|&number| is_whole && number < 1 << 53)
}

/// Reads a weight.
pub fn number(field: &str) -> Result<f64> {
    let Ok(number) = field.parse() else {
        bail!("the weight {} is not a number such as 3 or 0.5", shown(field));
    };
    Ok(number)
}

/// The start of a field, safe to print.
pub fn shown(field: &str) -> String {
    match field.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &field[..end]),
        None => format!("{field:?}"),
    }
}
