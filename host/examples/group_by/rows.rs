//! Reads the table's rows, on several threads.
//!
//! Each thread parses a *chunk* of whole lines. A chunk that ends inside quotes gives an error, so all
//! chunks before the first error were cut between rows. From there on one thread reads the file, and
//! finds the true error if there is one.

use std::io::{self, BufRead, Cursor, Read};
use std::thread;

use anyhow::{Context, Result, ensure};
use csv::StringRecord;

use crate::batch::{Batch, Layout};
use crate::classes::{Classes, Classifier};
use crate::decimal::Decimal;
use crate::records::{MAX_RECORD_BYTES, Records};
use crate::{Options, column, note, table};

/// About the size of a chunk, and of a batch.
const CHUNK_BYTES: usize = if cfg!(test) { 3000 } else { 16 << 20 };
const MOST_THREADS: usize = 8;

pub struct Rows {
    /// The name of each column of the key.
    pub names: Vec<String>,
    pub classes: Classes,
}

impl Rows {
    pub fn read(input: impl Read, options: &Options) -> Result<Self> {
        let table::Table { mut records, delimiter, header_under_titles } =
            table::find(input, options)?;
        let (mut first, mut classifier) = (StringRecord::new(), Classifier::default());
        let mut names = Vec::from_iter(
            options.keys.iter().map(|key| format!("column_{}", key.trim().trim_start_matches('@'))),
        );
        let start = start(&mut records, &mut first, options)
            .with_context(|| format!("line {}", records.line()))?;
        ensure!(start.is_some() || options.no_header, "the file is empty, so it has no header");
        if let Some((layout, batch)) = start {
            if !options.no_header {
                names = layout.keys.iter().map(|&key| first[key].to_owned()).collect();
            }
            let (text, line) = records.rest()?;
            Reader { layout: &layout, delimiter, classifier: &mut classifier }
                .in_chunks(batch, text, line)?;
        }
        if let Some(line) = header_under_titles {
            note(format_args!("note: the header is on line {line}; the lines above are skipped"));
        }
        classifier
            .doubts
            .notes(delimiter)
            .iter()
            .for_each(|text| note(format_args!("note: {text}")));
        if let [name] = &mut names[..] {
            *name = "key".to_owned();
        }
        Ok(Self { names, classes: classifier.finish()? })
    }
}

/// Reads the `first` record, if there is one. The batch has it unless it is the header.
fn start(
    records: &mut Records<impl BufRead>,
    first: &mut StringRecord,
    options: &Options,
) -> Result<Option<(Layout, Batch)>> {
    if !records.read(first)? {
        return Ok(None);
    }
    let (keys, value) = column::choose(first, options)?;
    // A row of data can equal a header whose value is a number.
    let header =
        (!options.no_header && Decimal::parse(&first[value]).is_err()).then(|| first.clone());
    let layout =
        Layout { width: first.len(), keys, value, header, decimal_comma: options.decimal_comma };
    let mut batch = Batch::new(&layout);
    if options.no_header {
        batch.push(&layout, first)?;
    }
    Ok(Some((layout, batch)))
}

/// The next chunk, and whether that ends with a line or with the file.
fn chunk(text: &mut impl BufRead) -> io::Result<(Vec<u8>, bool)> {
    let mut bytes = Vec::with_capacity(CHUNK_BYTES + MAX_RECORD_BYTES);
    text.take(CHUNK_BYTES as u64).read_to_end(&mut bytes)?;
    let is_whole =
        text.take(MAX_RECORD_BYTES as u64).read_until(b'\n', &mut bytes)? < MAX_RECORD_BYTES;
    Ok((bytes, is_whole))
}

struct Reader<'a> {
    layout: &'a Layout,
    delimiter: u8,
    classifier: &'a mut Classifier,
}

impl Reader<'_> {
    /// Adds the rows of `text`, which starts on `line`, to those of the `first` batch.
    fn in_chunks(self, first: Batch, mut text: impl BufRead, mut line: u64) -> Result<()> {
        let (layout, delimiter, mut first) = (self.layout, self.delimiter, Some(first));
        let threads = thread::available_parallelism()?.get().min(MOST_THREADS);
        let parse = |chunk: &[u8]| {
            let (mut batch, records) = (Batch::new(layout), Records::new(chunk, delimiter, 0));
            records.for_each(|fields| batch.push(layout, fields)).ok().map(|lines| (batch, lines))
        };
        while !text.fill_buf()?.is_empty() {
            let parsed = thread::scope(|scope| -> Result<Vec<_>> {
                let mut workers = Vec::new();
                while workers.len() < threads && !text.fill_buf()?.is_empty() {
                    let (bytes, is_whole) = chunk(&mut text)?;
                    workers.push(
                        scope.spawn(move || (is_whole.then(|| parse(&bytes)).flatten(), bytes)),
                    );
                }
                Ok(workers
                    .into_iter()
                    .map(|worker| worker.join().expect("parsing does not panic"))
                    .collect())
            })?;
            let mut parsed = parsed.into_iter();
            while let Some((outcome, bytes)) = parsed.next() {
                let Some((batch, lines)) = outcome else {
                    let unread = Vec::from_iter(
                        bytes.into_iter().chain(parsed.flat_map(|(_, bytes)| bytes)),
                    );
                    let batch = first.unwrap_or_else(|| Batch::new(layout));
                    return self.in_order(batch, Cursor::new(unread).chain(text), line);
                };
                first
                    .take()
                    .into_iter()
                    .chain([batch])
                    .try_for_each(|batch| self.classifier.add(batch))?;
                line += lines;
            }
        }
        first.map_or(Ok(()), |batch| self.classifier.add(batch))
    }

    fn in_order(self, mut batch: Batch, text: impl BufRead, line: u64) -> Result<()> {
        Records::new(text, self.delimiter, line).for_each(|fields| {
            if batch.bytes() >= CHUNK_BYTES {
                self.classifier.add(std::mem::replace(&mut batch, Batch::new(self.layout)))?;
            }
            batch.push(self.layout, fields)
        })?;
        self.classifier.add(batch)
    }
}
