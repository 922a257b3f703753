//! Reads FASTA, plain or gzipped.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;

const GZIP: &[u8] = b"\x1f\x8b";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// Stands between two records, so that no window spans both.
const GAP: u8 = b'-';

/// The letters of all records, with a gap between each two. It stops at the
/// first bad byte, or as soon as there are more than `limit`.
pub fn read(input: impl Read, limit: usize) -> Result<Vec<u8>> {
    let (gzipped, input) = starts_with(input, GZIP)?;
    if gzipped { parse(Gzip(MultiGzDecoder::new(input)), limit) } else { parse(input, limit) }
}

/// Whether `input` starts with `prefix`, and all of `input`.
fn starts_with(mut input: impl Read, prefix: &[u8]) -> io::Result<(bool, impl Read)> {
    let mut start = Vec::new();
    input.by_ref().take(prefix.len() as u64).read_to_end(&mut start)?;
    Ok((start == prefix, Cursor::new(start).chain(input)))
}

/// A decoder whose errors name gzip.
struct Gzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let explain = |error| io::Error::other(format!("damaged or truncated gzip data: {error}"));
        self.0.read(buffer).map_err(explain)
    }
}

fn parse(text: impl Read, limit: usize) -> Result<Vec<u8>> {
    let (marked, mut text) = starts_with(text, BYTE_ORDER_MARK)?;
    if marked {
        text.read_exact(&mut [0; BYTE_ORDER_MARK.len()])?;
    }
    let mut text = BufReader::with_capacity(1 << 16, text);
    let mut parser = Parser::default();
    loop {
        let chunk = text.fill_buf()?;
        if chunk.is_empty() {
            return Ok(parser.letters);
        }
        parser.letters.try_reserve(chunk.len()).context("the letters do not fit in memory")?;
        let taken = chunk.iter().try_for_each(|&byte| parser.take(byte));
        taken.with_context(|| format!("line {}", parser.lines_ended + 1))?;
        ensure!(parser.letters.len() <= limit, "it is over this device's limit of {limit} letters");
        let len = chunk.len();
        text.consume(len);
    }
}

#[derive(Clone, Copy, Default)]
enum Line {
    /// Nothing but spaces so far.
    #[default]
    Blank,
    /// A header or a comment.
    Skipped,
    Sequence,
}

#[derive(Default)]
struct Parser {
    letters: Vec<u8>,
    line: Line,
    lines_ended: u64,
    in_record: bool,
    after_return: bool,
}

impl Parser {
    #[inline]
    fn take(&mut self, byte: u8) -> Result<()> {
        let after_return = std::mem::replace(&mut self.after_return, byte == b'\r');
        match (self.line, byte) {
            (_, b'\n') if after_return => {}
            (_, b'\n' | b'\r') => {
                (self.line, self.lines_ended) = (Line::Blank, self.lines_ended + 1)
            }
            (Line::Skipped, _) | (_, b' ' | b'\t') => {}
            (Line::Blank, b';') => self.line = Line::Skipped,
            (Line::Blank, b'>') => {
                if !self.letters.is_empty() {
                    self.letters.push(GAP);
                }
                (self.line, self.in_record) = (Line::Skipped, true);
            }
            (_, b'@') if !self.in_record => {
                bail!("a header starts with `@`: this is FASTQ, not FASTA")
            }
            _ if !self.in_record => {
                bail!("expected a header that starts with `>`, found {}", show(byte))
            }
            (_, b'A'..=b'Z' | b'a'..=b'z' | b'-' | b'.' | b'*') => {
                self.line = Line::Sequence;
                self.letters.push(byte);
            }
            _ => bail!("a sequence holds {}, which is neither a letter nor a gap", show(byte)),
        }
        Ok(())
    }
}

fn show(byte: u8) -> String {
    if byte.is_ascii_graphic() {
        format!("`{}`", byte as char)
    } else {
        format!("byte {byte:#04x}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_input_stops_at_the_limit() {
        let error = read(b">a\n".chain(io::repeat(b'A')), 100_000).unwrap_err();
        assert!(error.to_string().contains("limit of 100000 letters"), "{error}");
        assert_eq!(read(&b">a\nACGT\n"[..], 4).unwrap(), b"ACGT");
    }
}
