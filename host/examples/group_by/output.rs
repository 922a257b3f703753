//! The result as CSV.

use std::io::{self, Write};

use csv::QuoteStyle;

use crate::summary::Summaries;

/// What will read the keys, and so what they need in order to stay text.
#[derive(Clone, Copy, Default)]
pub struct Audience {
    pub spreadsheet: bool,
    pub terminal: bool,
}

impl Audience {
    fn text(self, key: &str) -> String {
        let mut text = String::from(if self.spreadsheet { "'" } else { "" });
        for character in key.chars() {
            if self.terminal && character.is_control() {
                text.extend(character.escape_debug());
            } else {
                text.push(character);
            }
        }
        text
    }
}

/// Whether a spreadsheet may run `key` as a formula.
pub fn is_formula(key: &str) -> bool {
    key.trim_start().starts_with(['=', '+', '-', '@']) && key.parse::<f64>().is_err()
}

pub fn print(summaries: &Summaries, audience: Audience, output: impl Write) -> io::Result<()> {
    // Some spreadsheets also split at semicolons, which would bare the rest of a key.
    let quotes = if audience.spreadsheet { QuoteStyle::NonNumeric } else { QuoteStyle::Necessary };
    let mut output = csv::WriterBuilder::new().quote_style(quotes).from_writer(output);
    let mut write = |row: Vec<String>| {
        output.write_record(row).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => unreachable!("rows of equal length cannot cause {other:?}"),
        })
    };
    // A lone key's column has a name of ours, and the others have the file's.
    let name =
        |name: &String| if summaries.names.len() == 1 { name.clone() } else { audience.text(name) };
    write(
        summaries
            .names
            .iter()
            .map(name)
            .chain(["count", "sum", "sum_sq", "min", "max"].map(String::from))
            .collect(),
    )?;
    for (key, figures) in summaries.iter() {
        write(key.map(|text| audience.text(text)).chain(figures).collect())?;
    }
    output.flush()
}
