//! The columns of a case, made and checked on the device.

use anyhow::{Result, ensure};
use interwarp::gpu::{Output, Pod, View};
use interwarp::{Buffer, HashMap};
use interwarp_workloads::map::rows::{Column, Part, Pattern, check_column, make_column};

use crate::measure::Bench;

/// So many rows, whose keys have this pattern.
#[derive(Clone, Copy)]
pub struct MapInput<'a> {
    pub bench: &'a Bench,
    pub pattern: Pattern,
    pub count: usize,
}

impl MapInput<'_> {
    /// Describes one column, and gives the number of its 32-bit words.
    fn column<W>(self, part: Part) -> (Column, usize) {
        let (rows, words) = (self.count as u32, size_of::<W>() / 4);
        (Column { pattern: self.pattern, part, rows, words: words as u32 }, self.count * words)
    }

    /// Queues the writing of a column into `buffer`.
    pub fn fill<W: Pod>(self, part: Part, buffer: &mut Buffer<W>) -> interwarp::Result<()> {
        let (column, words) = self.column::<W>(part);
        assert_eq!(buffer.len(), self.count);
        // SAFETY: they are the buffer's bytes, and it is borrowed.
        let words = unsafe { Output::from_raw_parts(buffer.output().as_ptr().cast(), words) };
        self.bench.stream.launch(make_column, (column, words)).map(drop)
    }

    pub fn make<W: Pod>(self, part: Part) -> Result<Buffer<W>> {
        let mut buffer = Buffer::zeroed(&self.bench.device, self.count)?;
        self.fill(part, &mut buffer)?;
        Ok(buffer)
    }

    pub fn check<W: Pod>(self, part: Part, buffer: &Buffer<W>) -> Result<()> {
        let ((column, words), mut wrong) =
            (self.column::<W>(part), Buffer::zeroed(&self.bench.device, 1)?);
        assert_eq!(buffer.len(), self.count);
        // SAFETY: they are the buffer's bytes, and it is borrowed.
        let words = unsafe { View::from_raw_parts(buffer.view().as_ptr().cast(), words) };
        self.bench.device.launch(check_column, (column, words, wrong.atomic_view()))?;
        ensure!(wrong.to_vec()? == [0], "wrong results");
        Ok(())
    }

    /// Checks that `map` holds every row.
    pub fn check_map<W: Pod>(self, map: &HashMap<W, W>) -> Result<()> {
        let (keys, mut found) = (self.make::<W>(Part::Hits)?, self.make(Part::Absent)?);
        map.get_async(&self.bench.stream, keys.view(), found.output(), None)?.wait()?;
        let is_distinct = !matches!(self.pattern, Pattern::Equal | Pattern::Zipf);
        ensure!(!is_distinct || map.len()? == self.count, "wrong number of entries");
        self.check(Part::Answers, &found)
    }
}
