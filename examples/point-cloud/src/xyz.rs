//! Reads an XYZ file, which has one point on each line.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;

use crate::cloud::Position;

const AXES: [&str; 3] = ["x", "y", "z"];

/// Reads up to `limit` positions.
pub fn read(input: impl Read, limit: usize) -> Result<Vec<Position>> {
    let (mut reader, mut number) = (Reader::default(), 0u64);
    for bytes in BufReader::new(DecodeReaderBytes::new(input)).split(b'\n') {
        // Only comments and further columns can hold more than ASCII, so nothing that counts is lost.
        let bytes = bytes?;
        let text = String::from_utf8_lossy(&bytes);
        for line in text.strip_suffix('\r').unwrap_or(&text).split('\r') {
            number += 1;
            reader.take(line).with_context(|| format!("line {number}"))?;
            ensure!(
                reader.positions.len() <= limit,
                "it has over {limit} points, which is this device's limit"
            );
        }
    }
    let (found, stated) = (reader.positions.len(), reader.stated_count);
    if let Some(stated) = stated.filter(|&stated| stated != found) {
        bail!("it begins with a count of {stated} points, but has {found}");
    }
    Ok(reader.positions)
}

#[derive(Default)]
struct Reader {
    positions: Vec<Position>,
    /// Those of x, y and z, if a header has named them.
    columns: Option<[usize; 3]>,
    stated_count: Option<usize>,
}

impl Reader {
    fn take(&mut self, line: &str) -> Result<()> {
        ensure!(
            !line.contains(|letter: char| letter.is_ascii_control() && !letter.is_whitespace()),
            "this is not plain text; unpack a compressed file, and export any other as XYZ"
        );
        // Files that were joined have byte-order marks at the starts of lines.
        let line = line.trim_start_matches('\u{feff}').trim();
        let fields = fields(line);
        let column = |axis: &str| fields.iter().position(|field| field.eq_ignore_ascii_case(axis));
        let is_first = self.positions.is_empty() && self.stated_count.is_none();
        if line.starts_with(['#', '/']) || fields.iter().all(|field| field.is_empty()) {
            return Ok(());
        }
        if let [Some(x), Some(y), Some(z)] = AXES.map(column) {
            self.columns = Some([x, y, z]);
        } else if let ([count], true) = (&fields[..], is_first)
            && let Ok(count) = count.parse()
        {
            self.stated_count = Some(count);
        } else {
            let columns = self.columns.unwrap_or([0, 1, 2]);
            let [x, y, z] =
                [0, 1, 2].map(|axis| coordinate(fields.get(columns[axis]).copied(), AXES[axis]));
            self.positions.push([x?, y?, z?]);
        }
        Ok(())
    }
}

/// The parts between semicolons, or else between commas, or else between spaces.
fn fields(line: &str) -> Vec<&str> {
    let parts: Vec<_> = match [';', ','].into_iter().find(|&separator| line.contains(separator)) {
        Some(separator) => line.split(separator).collect(),
        None => line.split_whitespace().collect(),
    };
    parts.into_iter().map(|part| part.trim().trim_matches('"')).collect()
}

fn coordinate(field: Option<&str>, axis: &str) -> Result<f64> {
    let Some(field) = field.filter(|field| !field.is_empty()) else { bail!("{axis} is missing") };
    match field.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(number),
        _ => bail!(
            "{axis} is {:?}, which is not a finite number such as -1.5; a header must name x, y and z",
            field.chars().take(40).collect::<String>()
        ),
    }
}
