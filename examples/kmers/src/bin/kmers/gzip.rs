//! Unpacks a gzip file: any number of members, and then perhaps zeros that fill a block.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;

/// The first byte of gzip data, with which no text starts.
pub const FIRST_BYTE: u8 = 0x1f;

/// The unpacked bytes of all members. flate2's `MultiGzDecoder` would refuse the zeros.
pub struct Gzip<R> {
    /// The member that is being read, or none once the file has ended.
    member: Option<GzDecoder<R>>,
}

impl<R: BufRead> Gzip<R> {
    pub fn new(input: R) -> Self {
        Self { member: Some(GzDecoder::new(input)) }
    }

    fn unpack(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.member {
            let len = member.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            let has_next = member.get_mut().fill_buf()?.first() == Some(&FIRST_BYTE);
            if !has_next {
                skip_padding(member.get_mut())?;
            }
            let ended = self.member.take().filter(|_| has_next);
            self.member = ended.map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

impl<R: BufRead> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let explain = |error| io::Error::other(format!("damaged or truncated gzip data: {error}"));
        self.unpack(buffer).map_err(explain)
    }
}

/// Reads to the end, and fails unless every byte is zero. Zeros before more data may be a hole.
fn skip_padding(input: impl BufRead) -> io::Result<()> {
    match input.bytes().find(|byte| !matches!(byte, Ok(0))).transpose()? {
        None => Ok(()),
        Some(_) => Err(io::Error::other("what follows a member is neither gzip nor all zeros")),
    }
}
