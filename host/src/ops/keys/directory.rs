//! A table that is built for one long piece, and finds an index's short keys faster than its map.

use interwarp_gpu::Output;
use interwarp_kernels::key_column::KeyColumn;
use interwarp_kernels::keys::{
    self, DirectoryShape, FIND_TILE, ShortKeys, directory_fill, directory_find, directory_measure,
};

use super::{over, written};
use crate::engine::new_seed;
use crate::runtime::{Buffer, Device, Report, Result, unwanted};

/// The bytes of the longest record.
const MOST_BYTES: usize = 64;

/// Evaluates `$body` with the constant `$words` as the words of a record of `$bytes`.
macro_rules! with_words {
    ($bytes:expr, $words:ident => $body:expr) => {
        match $bytes {
            ..=8 => with_words!(@as 1, $words, $body),
            9..=16 => with_words!(@as 2, $words, $body),
            17..=32 => with_words!(@as 4, $words, $body),
            _ => with_words!(@as 8, $words, $body),
        }
    };
    (@as $count:literal, $words:ident, $body:expr) => {{
        const $words: usize = $count;
        $body
    }};
}

pub(super) struct Directory {
    /// The bytes of the longest key in a record.
    bytes: usize,
    tagged: u32,
    shape: DirectoryShape,
    records: Buffer<u64>,
    slots: Buffer<u32>,
}

fn short_keys<'a>(columns: &[KeyColumn<'a>], tagged: u32) -> ShortKeys<'a> {
    let [first, second, third, fourth] = [0, 1, 2, 3].map(|nth| columns[nth % columns.len()]);
    ShortKeys { first, second, third, fourth, columns: columns.len() as u32, tagged }
}

impl Directory {
    /// Whether a piece is long enough for one, and has few enough columns.
    pub fn may_serve(device: &Device, columns: &[KeyColumn<'_>]) -> bool {
        columns.len() <= 4 && columns[0].rows >= device.tuning().directory_rows
    }

    /// A directory of the `stored` keys, if they are short, and few enough beside the rows of `columns`.
    pub fn new(
        device: &Device,
        stored: &[KeyColumn<'_>],
        columns: &[KeyColumn<'_>],
    ) -> Result<Option<Self>> {
        let (stream, len) = (&device.stream, stored[0].rows);
        if !Self::may_serve(device, columns) || 2 * len > columns[0].rows {
            return Ok(None);
        }
        let has_strings = |column: &KeyColumn<'_>| column.offsets.size() != 0;
        let needs_tag =
            |column: &KeyColumn<'_>| has_strings(column) || !column.validity.bytes.is_empty();
        let pairs = stored.iter().zip(columns);
        let tagged =
            pairs.rfold(0, |bits, (a, b)| bits << 1 | u32::from(needs_tag(a) || needs_tag(b)));
        let keys = short_keys(stored, tagged);
        let mut bytes =
            stored.iter().map(|column| column.size).sum::<usize>() + tagged.count_ones() as usize;
        if stored.iter().any(has_strings) {
            let mut report = Report::new(stream)?;
            stream.queue(over(len), directory_measure, (keys, report.view()))?;
            bytes = report.read()?;
        }
        if bytes > MOST_BYTES {
            return Ok(None);
        }
        let tag_mask =
            if device.tuning().fingerprint_bits < 64 { 0 } else { u32::MAX << (len.ilog2() + 1) };
        // Where the cache has room, a sparser table spares the warps their longer probes.
        let buckets = (len / 2 + 1).max((4 * len).min(device.tuning().cached_bytes / 128));
        let shape = DirectoryShape {
            seed: new_seed(device),
            len: len as u32,
            buckets: buckets as u32,
            tag_mask,
        };
        let mut slots = Buffer::zeroed_in_order(device, 4 * buckets)?;
        let records = with_words!(bytes, WORDS => written(device, WORDS * len, |records| {
            stream.queue(over(len), directory_fill::<WORDS>, (keys, shape, records, slots.atomic_view()))
        }))?;
        Ok(Some(Self { bytes, tagged, shape, records, slots }))
    }

    /// An id and a flag for each row. Unless it `wants_ids`, there are none.
    pub fn look_up(
        &self,
        columns: &[KeyColumn<'_>],
        wants_ids: bool,
    ) -> Result<(Buffer<u32>, Buffer<u8>)> {
        let mut found = written(self.slots.device(), columns[0].rows, |_| Ok(()))?;
        let (ids, _) = self.find(columns, wants_ids, found.output(), unwanted())?;
        Ok((ids, found))
    }

    /// An id for each row that is found, and the other rows in no set order, unless those are many.
    pub fn look_up_most(
        &self,
        columns: &[KeyColumn<'_>],
        wants_ids: bool,
    ) -> Result<Option<(Buffer<u32>, Buffer<u32>)>> {
        let mut missed = written(self.slots.device(), columns[0].rows / 4, |_| Ok(()))?;
        let (ids, report) = self.find(columns, wants_ids, unwanted(), missed.output())?;
        let misses = report.read()?;
        missed.truncate(misses);
        Ok((misses == missed.len()).then_some((ids, missed)))
    }

    fn find(
        &self,
        columns: &[KeyColumn<'_>],
        wants_ids: bool,
        found: Output<'_, u8>,
        missed: Output<'_, u32>,
    ) -> Result<(Buffer<u32>, Report)> {
        let (device, rows, keys) =
            (self.slots.device(), columns[0].rows, short_keys(columns, self.tagged));
        let directory = keys::Directory {
            shape: self.shape,
            records: self.records.view(),
            slots: self.slots.view(),
        };
        let (options, mut report) =
            (over(32 * rows.div_ceil(FIND_TILE)), Report::new(&device.stream)?);
        let ids = written(device, if wants_ids { rows } else { 0 }, |ids| {
            let args = (keys, directory, ids, found, missed, report.view());
            with_words!(self.bytes, WORDS => device.stream.queue(options, directory_find::<WORDS>, args))
        })?;
        Ok((ids, report))
    }
}
