//! CSV records with their line numbers.
//!
//! The `csv` crate splits them. It accepts any quoting, and its line numbers
//! lag after CRLF and blank lines, so both are taken from the record's raw text.

use std::io::{self, Read};

use anyhow::{Context, Result, bail};
use csv::{ByteRecord, StringRecord};

const MAX_RECORD_BYTES: usize = 1 << 20;

/// Calls `visit` on each record that is not blank, and puts its first line's
/// number on any error. Spaces outside quotes are gone from the fields.
pub fn for_each(
    input: impl Read,
    delimiter: u8,
    mut visit: impl FnMut(&StringRecord) -> Result<()>,
) -> Result<()> {
    let input = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input);
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(Recorder { input, bytes: Vec::new(), taken: 0 });
    let (mut split, mut fields) = (ByteRecord::new(), StringRecord::new());
    let mut lines = LineCounter { line: 1, after_cr: false };
    loop {
        let start = reader.position().byte();
        if !reader.read_byte_record(&mut split).with_context(|| format!("line {}", lines.line))? {
            return Ok(());
        }
        let len = reader.position().byte() - start;
        let raw = reader.get_mut().next_bytes(len as usize);
        let (breaks, raw) = raw.split_at(raw.iter().take_while(|b| b"\r\n".contains(b)).count());
        lines.pass(breaks);
        clean(raw, &split, &mut fields)
            .and_then(|()| if fields.as_slice().is_empty() { Ok(()) } else { visit(&fields) })
            .with_context(|| format!("line {}", lines.line))?;
        lines.pass(raw);
    }
}

/// Fills `fields` from `raw`, cut where `split` says.
fn clean(raw: &[u8], split: &ByteRecord, fields: &mut StringRecord) -> Result<()> {
    let Ok(mut rest) = str::from_utf8(raw) else {
        bail!("the text is not UTF-8; save the file as UTF-8");
    };
    fields.clear();
    for field in split {
        let mut len = field.len();
        if rest.starts_with('"') {
            len += 2 + field.iter().filter(|&&byte| byte == b'"').count();
        }
        let written = rest.get(..len).unwrap_or(rest).trim();
        match written.strip_prefix('"').map(unquote) {
            None => fields.push_field(written),
            Some(Some(text)) => fields.push_field(&text),
            Some(None) => bail!(
                "field {} has a stray or unclosed quote: {}; start a quoted field right after \
                 the delimiter, and double the quotes inside it",
                fields.len() + 1,
                shown(written)
            ),
        }
        rest = rest.get(len + 1..).unwrap_or_default();
    }
    Ok(())
}

/// Decodes what follows an opening quote.
fn unquote(text: &str) -> Option<String> {
    let text = text.strip_suffix('"')?;
    text.split("\"\"").all(|piece| !piece.contains('"')).then(|| text.replace("\"\"", "\""))
}

/// The start of a field, safe to print.
pub fn shown(field: &str) -> String {
    match field.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &field[..end]),
        None => format!("{field:?}"),
    }
}

/// Keeps what it reads until that is taken.
struct Recorder<R> {
    input: R,
    bytes: Vec<u8>,
    taken: usize,
}

impl<R> Recorder<R> {
    fn next_bytes(&mut self, len: usize) -> &[u8] {
        self.taken += len;
        &self.bytes[self.taken - len..self.taken]
    }
}

impl<R: Read> Read for Recorder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.drain(..std::mem::take(&mut self.taken));
        if self.bytes.len() > MAX_RECORD_BYTES {
            let message = "a row from here on is over the limit of 1 MiB; is a quote unclosed?";
            return Err(io::Error::other(message));
        }
        let len = self.input.read(buffer)?;
        self.bytes.extend(&buffer[..len]);
        Ok(len)
    }
}

/// Counts LF, CRLF and CR as one line break each.
struct LineCounter {
    line: u64,
    after_cr: bool,
}

impl LineCounter {
    fn pass(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.line += u64::from(byte == b'\r' || byte == b'\n' && !self.after_cr);
            self.after_cr = byte == b'\r';
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The records up to one that starts with `bad`, or the error.
    fn read(text: impl AsRef<[u8]>) -> String {
        let mut seen = String::new();
        let outcome = for_each(text.as_ref(), b',', |fields| {
            anyhow::ensure!(&fields[0] != "bad", "bad");
            seen += &format!("<{}>", fields.iter().collect::<Vec<_>>().join("|"));
            Ok(())
        });
        outcome.map_or_else(|error| format!("{error:#}"), |()| seen)
    }

    #[test]
    fn records_read_alike_however_they_are_saved() {
        for text in [
            "é,1\nb,2\n",
            "\u{feff}\"é\",\"1\"\r\n\r\n\"b\",\"2\"",
            "\n é , 1 \n  \n,\n\"b\" , \"2\" \n\n",
            "é,1\rb,2\r",
        ] {
            assert_eq!(read(text), "<é|1><b|2>", "{text:?}");
        }
        let utf16 = "\u{feff}é,1\r\n".encode_utf16().flat_map(u16::to_le_bytes);
        assert_eq!(read(utf16.collect::<Vec<_>>()), "<é|1>");
    }

    #[test]
    fn quotes_keep_their_text() {
        assert_eq!(read("\" a,\n\"\"b\"\" \",5\" pipe,\"\""), "< a,\n\"b\" |5\" pipe|>");
    }

    #[test]
    fn line_numbers_count_blank_lines_and_breaks_in_quotes() {
        for end in ["\n", "\r\n", "\r"] {
            assert_eq!(read(["", "a", "\"b", "c\"", "", "", "bad"].join(end)), "line 7: bad");
        }
        assert_eq!(read("a,1\r\n".repeat(10_000) + "bad"), "line 10001: bad");
    }

    #[test]
    fn damage_is_reported() {
        for row in ["1,\"a\n2,b\n", "1,\"Big\" Al\n", "1, \"a,b\"\n", "1,\"a\n2,\"b\"\n", "1,\""] {
            assert!(read(format!("x\n{row}")).starts_with("line 2: field 2 has a stray"), "{row}");
        }
        assert_eq!(read(b"a\ncaf\xe9"), "line 2: the text is not UTF-8; save the file as UTF-8");
        assert!(read("a".repeat(2 << 20)).contains("over the limit of 1 MiB"));
    }
}
