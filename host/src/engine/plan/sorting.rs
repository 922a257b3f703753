//! The plan for sorting rows into bins: its passes, its scratch memory and its chunks.

use std::ops::{Range, RangeInclusive};

use interwarp_gpu::__private::partition::{Pass, ROWS, scatter_shared_bytes};

use crate::runtime::{LaunchOptions, Tuning};

/// The most rows of a chunk, for offsets and row numbers are 32-bit.
const MOST_ROWS: usize = 1 << 30;
/// The most bins whose sizes one block counts.
const MOST_BINS: usize = 1 << 15;

/// What a sorted chunk holds about each row, beside its key and its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Notes {
    None,
    /// A bit that is zero, for the operation to use. They come in whole runs of 1,024.
    Flags,
    /// Where each row of the input went. It takes one pass, and no payload.
    Destinations,
}

/// A way to sort rows into equal ranges of their hashes.
#[derive(Clone, Copy, Debug)]
pub struct Sorting {
    pub(crate) key_bytes: usize,
    pub(crate) payload_bytes: usize,
    pub(crate) bins: u32,
    /// The threads of a block that scatters rows, and of one that counts them.
    pub(crate) threads: u32,
    pub(crate) counting_threads: u32,
    most_bins: usize,
    pub(crate) notes: Notes,
    /// The fewest rows that are worth sorting at a time.
    least_rows: usize,
    /// Whether the operation first surveys the keys, and may then call the sorting off.
    pub(crate) is_surveyed: bool,
}

impl Sorting {
    /// Sorts into one bin. Keys must have 4, 8 or 16 bytes, and so must payloads that have any.
    pub fn new(tuning: &Tuning, key_bytes: usize, payload_bytes: usize) -> Option<Self> {
        if !matches!((key_bytes, payload_bytes), (4 | 8 | 16, 0 | 4 | 8 | 16)) {
            return None;
        }
        let mut threads = tuning.block(512);
        while 2 * scatter_shared_bytes(threads, key_bytes + payload_bytes) > tuning.shared_bytes {
            threads /= 2;
        }
        Some(Self {
            key_bytes,
            payload_bytes,
            bins: 1,
            threads: threads as u32,
            counting_threads: tuning.wide_block as u32,
            most_bins: (threads.pow(2) / 2).min(tuning.shared_bytes / 4).min(MOST_BINS),
            notes: Notes::None,
            least_rows: 1,
            is_surveyed: false,
        })
    }

    /// The most bins that take one pass: 512 on an H100, or 256 for rows of 32 bytes.
    pub fn most_bins_in_one_pass(self) -> usize {
        self.threads as usize
    }

    /// The most bins that take two passes: 32,768 on an H100.
    pub fn most_bins(self) -> usize {
        self.most_bins
    }

    /// Sorts into `count` bins, or the nearest number that is possible.
    #[must_use]
    pub fn into_bins(self, count: usize) -> Self {
        Self { bins: count.clamp(1, self.most_bins) as u32, ..self }
    }

    /// Sorts into `count` bins. If they are over [`Self::most_bins`], the caller counts them in rounds.
    #[must_use]
    pub(crate) fn into_exactly(self, count: usize) -> Self {
        Self { bins: count as u32, ..self }
    }

    /// Sorts no chunk of fewer than `rows` rows, unless that is the whole input.
    #[must_use]
    pub fn at_least(self, rows: usize) -> Self {
        Self { least_rows: rows.max(1), ..self }
    }

    #[must_use]
    pub(crate) fn with_notes(self, notes: Notes) -> Self {
        Self { notes, ..self }
    }

    #[must_use]
    pub(crate) fn surveyed(self, is_surveyed: bool) -> Self {
        Self { is_surveyed, ..self }
    }

    /// The first of two passes sorts by runs of `1 << shift` bins. One pass has zero.
    pub(crate) fn shift(self) -> u32 {
        if self.bins <= self.threads { 0 } else { self.bins.next_power_of_two().ilog2() / 2 }
    }

    pub(crate) fn passes(self) -> usize {
        if self.shift() == 0 { 1 } else { 2 }
    }

    /// What each pass does. The first takes the cursors of the runs, and a second those of the bins.
    pub(crate) fn each_pass<C>(self, [runs, bins]: [C; 2]) -> impl Iterator<Item = (C, Pass)> {
        let (shift, width) = (self.shift(), self.payload_bytes as u32);
        let first = (runs, Pass { shift, sorted: 0, width });
        let second = (bins, Pass { shift: 0, sorted: u32::MAX << shift, width });
        [first, second].into_iter().take(self.passes())
    }

    /// The launch of a pass over so many `rows`, in blocks of so many `threads`.
    pub(crate) fn scattering(self, rows: usize, threads: usize) -> LaunchOptions {
        LaunchOptions::new()
            .lean()
            .block_threads(threads as u32)
            .blocks(rows.div_ceil(threads * ROWS) as u32)
            .shared_bytes(scatter_shared_bytes(threads, self.key_bytes + self.payload_bytes))
    }

    /// The words of the bins' cursors, their offsets, and the runs' cursors.
    pub(crate) fn table_words(self) -> [usize; 3] {
        let count = self.bins as usize;
        [count, count + 1, count.div_ceil(1 << self.shift())]
    }

    /// The scratch memory whatever the rows, with room to align eight arrays, and for each row.
    fn costs(self) -> (usize, usize) {
        let tables = 4 * self.table_words().iter().sum::<usize>();
        let (slack, note) = match self.notes {
            Notes::None => (0, 0),
            Notes::Flags => (128, 1),
            Notes::Destinations => (0, 4),
        };
        (tables + slack + 8 * 16, note + self.passes() * (self.key_bytes + self.payload_bytes))
    }

    /// The scratch memory that the least chunk of `rows` rows takes, and that all of them do.
    pub fn needed_bytes(self, rows: usize) -> RangeInclusive<usize> {
        let (fixed, per_row) = self.costs();
        let bytes = |rows: usize| fixed + per_row * rows.min(MOST_ROWS);
        bytes(self.least_rows.min(rows))..=bytes(rows)
    }

    /// The sizes of scratch memory that a call on `rows` rows should allocate. They stay within
    /// 2.5 times its input.
    pub fn useful_bytes(self, rows: usize) -> RangeInclusive<usize> {
        let (least, most) = self.needed_bytes(rows).into_inner();
        least..=most.min(rows * (self.key_bytes + self.payload_bytes) * 5 / 2)
    }

    /// The rows that fit this much scratch memory.
    fn room(self, bytes: usize) -> usize {
        let (fixed, per_row) = self.costs();
        (bytes.saturating_sub(fixed) / per_row).min(MOST_ROWS)
    }

    /// Whether this much scratch memory is enough to sort `rows` rows.
    pub(crate) fn fits(self, rows: usize, bytes: usize) -> bool {
        self.room(bytes) >= self.least_rows.min(rows)
    }

    /// Cuts `rows` rows into about equal chunks, for scratch memory that [fits](Self::fits).
    pub(crate) fn chunks(self, rows: usize, bytes: usize) -> impl Iterator<Item = Range<usize>> {
        let (room, mut start) = (self.room(bytes), 0);
        std::iter::from_fn(move || {
            let left = Some(rows - start).filter(|&left| left != 0)?;
            let chunk = start..start + left.div_ceil(left.div_ceil(room));
            start = chunk.end;
            Some(chunk)
        })
    }
}
