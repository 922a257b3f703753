//! Cuts a line into fields, leaving out its comment.

use anyhow::{Result, ensure};

use crate::lines::shown;

/// A spreadsheet saves these for cells whose formulas failed. They start no comment.
const FAILED_CELLS: [&str; 7] =
    ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"];

/// What stands between the fields of a row under a header.
#[derive(Clone, Copy, PartialEq)]
pub enum Separator {
    /// One such character, so that two together enclose an empty field.
    Character(char),
    /// Any run of spaces and tabs.
    Blanks,
}

impl Separator {
    fn is(self, character: char) -> bool {
        match self {
            Self::Character(separator) => character == separator,
            Self::Blanks => character.is_whitespace(),
        }
    }
}

/// A row's fields, without their quotes and without the empty ones at its end.
pub struct Row<'a> {
    pub fields: Vec<&'a str>,
    /// Whether a further field opens a quote that this line does not close.
    pub is_open: bool,
}

/// Cuts a row that may hold text. In a column that `is_text`, `#` and `%` start no comment.
pub fn of_row(
    line: &str,
    separator: Separator,
    is_text: impl Fn(usize) -> bool,
) -> Result<Row<'_>> {
    let is_padding = |c: char| c.is_whitespace() && separator != Separator::Character(c);
    let (mut fields, mut rest) = (Vec::new(), line);
    loop {
        let start = rest.trim_start_matches(is_padding);
        let quoted = match start.strip_prefix('"') {
            None => None,
            Some(text) => match closing_quote(text) {
                None => return Ok(Row { fields, is_open: true }),
                Some(end) => Some((&text[..end], &text[end + 1..])),
            },
        };
        let bare = quoted.map_or(start, |(_, after)| after);
        let (bare, next) = bare.split_once(|c| separator.is(c)).unwrap_or((bare, ""));
        let data = if is_text(fields.len()) { bare } else { before_comment(bare) };
        ensure!(
            quoted.is_none() || before_comment(data).trim().is_empty(),
            "field {} has a stray quote: {}",
            fields.len() + 1,
            shown(start)
        );
        fields.push(quoted.map_or(data, |(text, _)| text).trim());
        if next.is_empty() || data.len() < bare.len() {
            while fields.pop_if(|last| last.is_empty()).is_some() {}
            return Ok(Row { fields, is_open: false });
        }
        rest = next;
    }
}

/// Where the quote lies that ends a quoted field's `text`. A doubled quote ends nothing.
pub fn closing_quote(text: &str) -> Option<usize> {
    let mut quotes = text.match_indices('"').map(|(at, _)| at).peekable();
    loop {
        let at = quotes.next()?;
        if quotes.next_if_eq(&(at + 1)).is_none() {
            return Some(at);
        }
    }
}

/// Cuts a line of numbers, and takes off their quotes. Whatever ends the first
/// field separates them all: a comma, a semicolon, or spaces.
pub fn of_numbers(line: &str) -> Vec<&str> {
    let data = before_comment(line).trim();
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

/// The text up to a `#` or `%` that starts a word. One inside a word, as in `5%`, is no comment.
pub fn before_comment(text: &str) -> &str {
    let starts_word = |at: usize| !text[..at].ends_with(|c: char| !c.is_whitespace());
    let is_cell = |at: usize| FAILED_CELLS.iter().any(|cell| text[at..].starts_with(cell));
    let mut marks = text.match_indices(['#', '%']).map(|(at, _)| at);
    &text[..marks.find(|&at| starts_word(at) && !is_cell(at)).unwrap_or(text.len())]
}

fn unquote(field: &str) -> &str {
    let field = field.trim();
    field.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(field, str::trim)
}
