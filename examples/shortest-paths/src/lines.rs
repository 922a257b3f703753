//! Numbered lines, and the fields and numbers on them.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;

const MAX_LINE_BYTES: usize = 1 << 20;
/// A spreadsheet saves these for cells whose formulas failed. They start no comment.
const FAILED_CELLS: [&str; 7] =
    ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"];

/// Calls `visit` on each line with its number, and puts that number on its error.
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
            // Only comments can hold more than ASCII, so nothing that counts is lost.
            // Files that were joined have byte-order marks at the starts of lines.
            visit(number, String::from_utf8_lossy(&line).trim_start_matches('\u{feff}'))
                .with_context(|| format!("line {number}"))?;
            line.clear();
            number += 1;
        }
        if is_last {
            return Ok(());
        }
    }
}

/// The fields before any comment, without their quotes. Whatever ends the first
/// field separates them all: a comma, a semicolon, or spaces.
pub fn fields(line: &str) -> Vec<&str> {
    // A mark inside a field, as in `5%`, starts no comment.
    let starts_word = |at: usize| !line[..at].ends_with(|c: char| !c.is_whitespace());
    let is_cell = |at: usize| FAILED_CELLS.iter().any(|cell| line[at..].starts_with(cell));
    let mut marks = line.match_indices(['#', '%']).map(|(at, _)| at);
    let comment = marks.find(|&at| starts_word(at) && !is_cell(at));
    let data = &line[..comment.unwrap_or(line.len())];
    let rest = match data.strip_prefix('"').and_then(|rest| rest.split_once('"')) {
        Some((_, rest)) => rest,
        None => data.trim_start_matches(|c: char| !(c.is_whitespace() || c == ',' || c == ';')),
    };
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
