//! Reads FASTA, plain or gzipped.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::gzip::{self, Gzip};

/// Stands between two records, so that no window spans both.
const GAP: u8 = b'-';

pub struct Sequences {
    /// The letters of all records, with a gap between each two.
    pub letters: Vec<u8>,
    /// How many of the file's letters are not A, C, G or T.
    pub others: usize,
}

/// Reads a whole file. Fails at the first bad byte, or as soon as the letters exceed `limit`.
pub fn read(input: impl Read, limit: usize) -> Result<Sequences> {
    let mut input = BufReader::new(input);
    match input.fill_buf()? {
        [gzip::FIRST_BYTE, ..] => parse(Gzip::new(input), limit),
        _ => parse(input, limit),
    }
}

fn parse(input: impl Read, limit: usize) -> Result<Sequences> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let mut parser = Parser::default();
    let outcome = parser.take_all(BufReader::with_capacity(1 << 16, text), limit);
    outcome.with_context(|| format!("line {}", parser.lines_ended + 1))?;
    let is_base = |letter: &u8| matches!(letter.to_ascii_uppercase(), b'A' | b'C' | b'G' | b'T');
    let others = parser.letters.iter().filter(|letter| !is_base(letter)).count() - parser.gaps;
    Ok(Sequences { letters: parser.letters, others })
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
    gaps: usize,
    line: Line,
    lines_ended: u64,
    in_record: bool,
    after_return: bool,
}

impl Parser {
    fn take_all(&mut self, mut text: impl BufRead, limit: usize) -> Result<()> {
        while let chunk @ [_, ..] = text.fill_buf()? {
            self.letters.try_reserve(chunk.len()).context("the letters do not fit in memory")?;
            chunk.iter().try_for_each(|&byte| self.take(byte))?;
            ensure!(self.letters.len() <= limit, "over this device's limit of {limit} letters");
            let len = chunk.len();
            text.consume(len);
        }
        Ok(())
    }

    #[inline]
    fn take(&mut self, byte: u8) -> Result<()> {
        let after_return = std::mem::replace(&mut self.after_return, byte == b'\r');
        match (self.line, byte) {
            (_, b'\n') if after_return => {}
            (_, b'\n' | b'\r') => {
                (self.line, self.lines_ended) = (Line::Blank, self.lines_ended + 1)
            }
            (_, 0) => bail!("a zero byte shows that the file is damaged, or is not UTF-8 text"),
            (Line::Skipped, _) | (_, b' ' | b'\t') => {}
            (Line::Blank, b';') => self.line = Line::Skipped,
            (Line::Blank, b'>') => {
                if !self.letters.is_empty() {
                    self.letters.push(GAP);
                    self.gaps += 1;
                }
                (self.line, self.in_record) = (Line::Skipped, true);
            }
            (Line::Blank, b'@') => {
                bail!("a header starts with `@`: this is FASTQ, not FASTA")
            }
            _ if !self.in_record => {
                bail!(
                    "expected a header that starts with `>`, found {}; give FASTA, plain or gzipped",
                    show(byte)
                )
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
    } else if !byte.is_ascii() {
        "a character outside ASCII".to_owned()
    } else {
        format!("byte {byte:#04x}")
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn endless_input_stops_at_the_limit() {
        let error = read(b">a\n".chain(io::repeat(b'A')), 100_000).err().unwrap();
        assert!(format!("{error:#}").contains("limit of 100000 letters"), "{error}");
        assert_eq!(read(&b">a\nACGT\n"[..], 4).unwrap().letters, b"ACGT");
    }
}
