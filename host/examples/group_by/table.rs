//! Finds the table in a file: its delimiter, and the line on which it starts.
//!
//! A *reading* is one choice of the two. The one whose first row has the user's columns is taken.
//! Only the start of the file is searched, and that is kept, so a pipe is read once.

use std::io::{BufRead, Cursor, Read};

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;

use crate::decimal::Decimal;
use crate::records::{self, MAX_RECORD_BYTES, Records};
use crate::{Options, column};

/// The delimiters that need no option.
const DELIMITERS: [u8; 4] = *b",;\t|";
/// A header under titles is found within this many lines.
const SEARCHED_LINES: usize = 100;

/// The records of a file from its header on, or from its first row of data if it has no header.
pub struct Table<R> {
    pub records: Records<R>,
    pub delimiter: u8,
    /// The line of the header, if titles that the user did not ask to skip stand above it.
    pub header_under_titles: Option<u64>,
}

/// Finds the table, or says which option would settle where it is and how it is cut.
pub fn find(input: impl Read, options: &Options) -> Result<Table<impl BufRead>> {
    let mut text = records::decode(input);
    records::skip_lines(&mut text, options.skip.unwrap_or(0))?;
    let mut sample = Vec::new();
    text.by_ref().take(2 * MAX_RECORD_BYTES as u64).read_to_end(&mut sample)?;

    let mut start = Place { text: &sample, line: options.skip.unwrap_or(0).saturating_add(1) };
    let declared = declared_delimiter(&sample);
    if declared.is_some() {
        start = start.next_line().unwrap_or(Place { text: &[], ..start });
    }
    let stated = options.delimiter.or(declared);
    let delimiters = stated.map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
    let search = Search { options, start, delimiters };
    let (place, delimiter) = match search.choose()? {
        Some(reading) => (reading.place, reading.delimiter),
        None => (start, search.delimiters[0]),
    };
    let line = place.line;
    let header_under_titles = (line > start.line).then_some(line);
    let offset = sample.len() - place.text.len();
    let text = Cursor::new(sample.split_off(offset)).chain(text);
    Ok(Table { records: Records::new(text, delimiter, line), delimiter, header_under_titles })
}

/// The delimiter that a first line such as `sep=;` gives to a spreadsheet.
fn declared_delimiter(text: &[u8]) -> Option<u8> {
    let line = text.split(|byte| b"\r\n".contains(byte)).next()?;
    let (word, rest) = line.strip_prefix(b"\"").unwrap_or(line).split_at_checked(4)?;
    let (&delimiter, rest) = rest.split_first()?;
    let is_padding = |byte: &u8| [delimiter, b'"', b' '].contains(byte);
    let is_declaration = word.eq_ignore_ascii_case(b"sep=") && rest.iter().all(is_padding);
    (is_declaration && delimiter.is_ascii() && delimiter != b'"').then_some(delimiter)
}

/// The start of a line, with all of the sample from there on.
#[derive(Clone, Copy)]
struct Place<'a> {
    text: &'a [u8],
    line: u64,
}

impl<'a> Place<'a> {
    fn next_line(mut self) -> Option<Self> {
        records::skip_lines(&mut self.text, 1).ok()?;
        (!self.text.is_empty()).then(|| Self { line: self.line + 1, ..self })
    }

    /// The first few records from here on, each with its line. A damaged one is `None`, and the last.
    fn records(self, delimiter: u8) -> impl Iterator<Item = (u64, Option<StringRecord>)> + use<'a> {
        let mut records = Some(Records::new(self.text, delimiter, self.line));
        let next = move || {
            let mut fields = StringRecord::new();
            match records.as_mut()?.read(&mut fields) {
                Ok(true) => Some((records.as_ref()?.line(), Some(fields))),
                Ok(false) => None,
                Err(_) => Some((records.take()?.line(), None)),
            }
        };
        std::iter::from_fn(next).take(SEARCHED_LINES)
    }
}

/// One way to read the file: from `place` on, cut at `delimiter`.
struct Reading<'a> {
    place: Place<'a>,
    delimiter: u8,
    /// The first row, and its line. Blank lines may lie between `place` and it.
    first: StringRecord,
    line: u64,
}

/// The search of a file's sample for the reading that has the user's columns.
struct Search<'a> {
    options: &'a Options,
    start: Place<'a>,
    delimiters: Vec<u8>,
}

impl<'a> Search<'a> {
    /// The only reading that has the columns. If none has, it is the nearest, whose error says most.
    fn choose(&self) -> Result<Option<Reading<'a>>> {
        let mut headed = self.places().map(|place| self.with_columns(place));
        let Some(mut readings) = headed.find(|readings| !readings.is_empty()) else {
            return Ok(self.nearest());
        };
        let fits = |reading: &Reading<'a>| {
            self.data(reading).next().is_none_or(|(_, row)| self.is_data(row.as_ref(), reading))
        };
        if readings.iter().any(fits) {
            readings.retain(fits);
        } else {
            readings.truncate(1);
        }
        let reading = readings.remove(0);
        let at_line = || format!("line {}", reading.line);
        self.check_delimiter(&reading, &readings).with_context(at_line)?;
        self.check_above(&reading).with_context(at_line)?;
        self.check_below(&reading, headed.flatten()).with_context(at_line)?;
        Ok(Some(reading))
    }

    /// Where the table may start. Only a column's name can tell a header from a title.
    fn places(&self) -> impl Iterator<Item = Place<'a>> + use<'a> {
        let Options { no_header, skip, .. } = self.options;
        let may_have_titles =
            !no_header && skip.is_none() && self.options.columns().any(column::is_name);
        let places = std::iter::successors(Some(self.start), |place| place.next_line());
        places.take(if may_have_titles { SEARCHED_LINES } else { 1 })
    }

    /// The readings from `place`, without those that cut its first row as an earlier one does.
    fn readings(&self, place: Place<'a>) -> Vec<Reading<'a>> {
        let mut readings = Vec::<Reading>::new();
        for &delimiter in &self.delimiters {
            let Some((line, Some(first))) = place.records(delimiter).next() else { continue };
            // In `a,<tab>b` the tab only aligns.
            let is_padding = self.delimiters.len() > 1
                && delimiter == b'\t'
                && first.iter().rev().skip(1).all(|field| field.ends_with([',', ';']));
            let is_new = readings.iter().all(|reading| reading.first != first);
            if is_new && !is_padding && (line == place.line || place.line == self.start.line) {
                readings.push(Reading { place, delimiter, first, line });
            }
        }
        readings
    }

    /// The readings from `place` whose first row has both columns.
    fn with_columns(&self, place: Place<'a>) -> Vec<Reading<'a>> {
        let is_under_titles = place.line > self.start.line;
        let mut readings = self.readings(place);
        readings.retain(|Reading { first, .. }| {
            column::has_both(first, self.options)
                && (!is_under_titles || column::is_surely_header(first, self.options))
        });
        readings
    }

    /// A reading that lacks a column: the first that has the other's name, or else the widest.
    fn nearest(&self) -> Option<Reading<'a>> {
        let has_one_name = |Reading { first, .. }: &Reading| {
            column::has_a_name(first, self.options) && !column::has_both(first, self.options)
        };
        let named = self.places().flat_map(|place| self.readings(place)).find(has_one_name);
        let widest = || self.readings(self.start).into_iter().rev().max_by_key(|r| r.first.len());
        // A row that commas cannot cut has an error of its own, which one wide field would hide.
        named.or_else(|| widest().filter(|reading| reading.first.len() > 1))
    }

    /// The first few rows of data in `reading`, each with its line.
    fn data(&self, reading: &Reading<'a>) -> impl Iterator<Item = (u64, Option<StringRecord>)> {
        reading.place.records(reading.delimiter).skip(usize::from(!self.options.no_header))
    }

    /// Whether a row has the width of `reading` and, with either decimal mark, a number for a value.
    fn is_data(&self, row: Option<&StringRecord>, reading: &Reading) -> bool {
        let value = column::value(&reading.first, self.options);
        row.zip(value).is_some_and(|(row, value)| {
            row.len() == reading.first.len()
                && Decimal::parse(&row[value].replace(',', ".")).is_ok()
        })
    }

    /// Refuses a reading that has `rivals` on its line, or that seems to cut numbers in two.
    fn check_delimiter(&self, reading: &Reading, rivals: &[Reading]) -> Result<()> {
        let is_assumed_comma = self.delimiters.len() > 1 && reading.delimiter == b',';
        ensure!(
            !is_assumed_comma || !is_cut_at_decimal_comma(&reading.first),
            "this looks like decimal commas between semicolons or tabs; set --delimiter"
        );
        if let Some(rival) = rivals.first() {
            let [one, other] = [reading, rival].map(|reading| match reading.delimiter {
                b'\t' => "tab".to_owned(),
                delimiter => format!("'{}'", delimiter as char),
            });
            bail!(
                "it has both columns whether it is cut at {one} or at {other}; pass --delimiter \
                 {one} or --delimiter {other}"
            );
        }
        Ok(())
    }

    /// Refuses a header that has only data right above it, as sorting a file's lines leaves it.
    fn check_above(&self, reading: &Reading) -> Result<()> {
        let records = self.start.records(reading.delimiter);
        let above = Vec::from_iter(records.take_while(|&(line, _)| line < reading.line));
        let is_amid_data = above.last().is_some_and(|&(line, _)| line + 1 == reading.line)
            && above.iter().all(|(_, row)| self.is_data(row.as_ref(), reading));
        ensure!(
            !is_amid_data,
            "this is the header, but the rows above it look like data; move it to the top, or pass \
             --skip {} if they are titles",
            reading.line - 1
        );
        Ok(())
    }

    /// Refuses a header if another, among `later`, follows a row that does not fit under it.
    fn check_below(
        &self,
        reading: &Reading<'a>,
        mut later: impl Iterator<Item = Reading<'a>>,
    ) -> Result<()> {
        let misfit = self.data(reading).find(|(_, row)| !self.is_data(row.as_ref(), reading));
        let Some((end, _)) = misfit else { return Ok(()) };
        if let Some(rival) = later.find(|rival| rival.line >= end && rival.first != reading.first) {
            bail!(
                "both this line and line {} have the columns; pass --skip {} if that one is the \
                 header, or else remove it",
                rival.line,
                rival.line - 1
            );
        }
        Ok(())
    }
}

/// Cut at its comma, `Oslo;1,5` would pass for the key `Oslo;1` with the value 5.
fn is_cut_at_decimal_comma(record: &StringRecord) -> bool {
    let mut neighbours = record.iter().zip(record.iter().skip(1));
    record.as_slice().contains([';', '\t'])
        && neighbours.any(|(a, b)| a.ends_with(char::is_numeric) && b.starts_with(char::is_numeric))
}
