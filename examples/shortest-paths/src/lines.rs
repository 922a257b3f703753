//! Numbered lines, and the fields and numbers on them.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;

const MAX_LINE_BYTES: usize = 1 << 20;

/// Calls `visit` on each line, trimmed, and puts the line's number on its error.
pub fn for_each(input: impl Read, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let mut input = BufReader::new(DecodeReaderBytes::new(input));
    let (mut bytes, mut number) = (Vec::new(), 1u64);
    while input.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut bytes)? > 0 {
        ensure!(bytes.len() <= MAX_LINE_BYTES, "line {number}: it is over the limit of 1 MiB");
        // Only comments can hold more than ASCII, so nothing that counts is lost.
        for line in String::from_utf8_lossy(&bytes).trim_end().split('\r') {
            visit(line.trim()).with_context(|| format!("line {number}"))?;
            number += 1;
        }
        bytes.clear();
    }
    Ok(())
}

/// The fields before any comment, without their quotes. Whatever ends the first
/// field separates them all: a comma, a semicolon, or spaces.
pub fn fields(line: &str) -> Vec<&str> {
    let data = line.split(['#', '%']).next().unwrap_or_default();
    let rest = data.trim_start_matches(|c: char| !(c.is_whitespace() || c == ',' || c == ';'));
    let mut fields: Vec<_> = match rest.trim_start().chars().next() {
        Some(separator @ (',' | ';')) => data.split(separator).map(unquote).collect(),
        _ => data.split_whitespace().map(unquote).collect(),
    };
    while fields.pop_if(|last| last.is_empty()).is_some() {}
    fields
}

fn unquote(field: &str) -> &str {
    let field = field.trim();
    field.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(field, str::trim)
}

/// Reads a vertex number or a size, which `what` names.
pub fn whole_number(field: &str, what: &str) -> Result<u64> {
    let Ok(number) = field.parse() else {
        bail!("{} is not a {what}, which is a whole number from 0 to 2^64 - 1", shown(field));
    };
    Ok(number)
}

/// The search ignores weights, but one that is no number shows a damaged line.
pub fn check_weight(field: &str) -> Result<()> {
    let valid = field.parse::<f64>().is_ok();
    ensure!(valid, "the weight {} is not a number such as 3 or 0.5", shown(field));
    Ok(())
}

/// The start of a field, safe to print.
pub fn shown(field: &str) -> String {
    match field.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &field[..end]),
        None => format!("{field:?}"),
    }
}
