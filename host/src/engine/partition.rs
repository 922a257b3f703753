//! Sorts the rows of a bulk call into bins by their hashes, in the scratch memory.

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut as pointer;

use interwarp_gpu::__private::partition::ROWS;
use interwarp_gpu::{AtomicView, Output, View};
use interwarp_kernels::partition::{Bins, partition_count, partition_offsets, partition_scatter};

use super::plan::{Notes, Sorting};
use crate::column::InputColumn;
use crate::runtime::{Buffer, Device, LaunchOptions, Result, ScratchLease, Stream, absent};

/// Evaluates `$body` with `$key` as a type of the size `$bytes`, which is 4, 8 or 16.
macro_rules! with_key {
    ($bytes:expr, $key:ident => $body:expr) => {
        match $bytes {
            4 => with_key!(@as u32, $key, $body),
            8 => with_key!(@as u64, $key, $body),
            _ => with_key!(@as u128, $key, $body),
        }
    };
    (@as $type:ty, $key:ident, $body:expr) => {{
        type $key = $type;
        $body
    }};
}

/// Some rows of the input, sorted by bin. Their order within a bin is not defined.
#[derive(Debug)]
pub struct Chunk<'a> {
    /// Which rows they are. Row numbers count from the start of this range.
    pub rows: Range<usize>,
    /// Their keys.
    pub keys: InputColumn<'a>,
    /// What has travelled with each key.
    pub payload: InputColumn<'a>,
    /// The start of each bin, and then the end of the last.
    pub offsets: View<'a, u32>,
    /// The notes that the sorting asked for.
    pub notes: View<'a, u32>,
}

/// All rows of a call, sorted by bin, in memory of their own.
pub(crate) struct Binned {
    pub keys: Buffer<u32>,
    pub payload: Buffer<u32>,
    /// The start of each bin, and then the end of the last.
    pub offsets: Buffer<u32>,
}

/// Rows that are about to be sorted. It holds the scratch memory until it has queued that.
pub struct Partitioner<'a> {
    scratch: ScratchLease<'a>,
    sorting: Sorting,
    bins: Bins,
    keys: InputColumn<'a>,
    payload: InputColumn<'a>,
}

impl<'a> Partitioner<'a> {
    /// Takes the device's scratch memory, for the table with this salt. It gives `None` if too
    /// few rows fit there, or if another library's rows are not aligned to their size.
    pub fn new(
        device: &'a Device,
        stream: &'a Stream,
        sorting: Sorting,
        salt: u64,
        keys: InputColumn<'a>,
        payload: InputColumn<'a>,
    ) -> Option<Self> {
        assert_eq!([keys.size(), payload.size()], [sorting.key_bytes, sorting.payload_bytes]);
        let is_aligned = |column: InputColumn<'_>| {
            column.bytes().as_ptr().addr().is_multiple_of(column.size().max(1))
        };
        let (scratch, bins) =
            (device.scratch().lease(stream), Bins { seed: salt, count: sorting.bins });
        let is_possible =
            sorting.fits(keys.rows(), scratch.bytes()) && is_aligned(keys) && is_aligned(payload);
        is_possible.then_some(Self { scratch, sorting, bins, keys, payload })
    }

    /// The ranges of hashes into which it sorts.
    pub fn bins(&self) -> Bins {
        self.bins
    }

    /// Queues the sorting of each chunk that fits the scratch memory, and then calls `consume`,
    /// which queues the work on it on the same stream. It neither waits nor allocates.
    ///
    /// `skip` is empty, or a word with which an earlier kernel can call the work off by making
    /// it other than zero. The bins are then empty, the flags zero, and the rest garbage.
    pub fn run(
        self,
        stream: &Stream,
        skip: View<'_, u64>,
        mut consume: impl FnMut(Chunk<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut chunks = self.sorting.chunks(self.keys.rows(), self.scratch.bytes());
        chunks.try_for_each(|rows| consume(self.sort(stream, skip, rows, None)?))
    }

    /// Whether all rows fit the scratch memory at once.
    pub(crate) fn is_one_chunk(&self) -> bool {
        self.sorting.chunks(self.keys.rows(), self.scratch.bytes()).nth(1).is_none()
    }

    /// Queues the sorting of its one chunk on the device's stream, and frees the scratch memory.
    pub(crate) fn keep(self, device: &Device) -> Result<Binned> {
        assert!(self.is_one_chunk());
        let rows = self.keys.rows();
        // SAFETY: the last pass writes the rows, and an earlier launch the offsets.
        let words = |len| unsafe { Buffer::<u32>::uninit(device, len) };
        let (keys, payload) =
            (words(rows * self.keys.size() / 4)?, words(rows * self.payload.size() / 4)?);
        let mut binned = Binned { keys, payload, offsets: words(self.bins.count as usize + 1)? };
        self.sort(&device.stream, absent(), 0..rows, Some(&mut binned))?;
        Ok(binned)
    }

    /// Queues the sorting of rows that fit the scratch memory. They end there, or else in `kept`.
    fn sort(
        &self,
        stream: &Stream,
        skip: View<'_, u64>,
        rows: Range<usize>,
        kept: Option<&mut Binned>,
    ) -> Result<Chunk<'a>> {
        let kept = kept.map(|Binned { keys, payload, offsets }| {
            [payload, keys, offsets].map(|buffer| (buffer.output().as_ptr(), buffer.len()))
        });
        let Self { sorting, bins, .. } = *self;
        let (mut keys, mut payload) =
            (self.keys.slice(rows.clone()), self.payload.slice(rows.clone()));
        let (len, shift, mut address) = (rows.len(), sorting.shift(), self.scratch.address());
        let mut take = |words: usize| {
            let start = pointer::<u32>(address);
            address += (4 * words).next_multiple_of(16);
            (start, words)
        };
        // SAFETY: these arrays lie apart in the scratch memory, which the lease keeps for this
        // call, and each launch takes one view of each.
        let output = |(start, len)| unsafe { Output::<u32>::from_raw_parts(start, len) };
        // SAFETY: as above.
        let atomic = |(start, len)| unsafe { AtomicView::<u32>::from_raw_parts(start, len) };
        // SAFETY: as above, and the launches that take these come after those that fill them.
        let view = |(start, len)| unsafe { View::<u32>::from_raw_parts(start, len) };
        let (flags, destinations) = match sorting.notes {
            Notes::None => (0, 0),
            Notes::Flags => (len.next_multiple_of(1024) / 32, 0),
            Notes::Destinations => (0, len),
        };
        assert!(destinations == 0 || (sorting.passes(), payload.size()) == (1, 0));
        let notes = take(flags + destinations);
        let [cursors, offsets, runs] = sorting.table_words().map(&mut take);
        let offsets = kept.map_or(offsets, |[.., offsets]| offsets);
        // The flags lie just before the cursors, so one call zeroes both.
        stream.queue_zeroing(output((cursors.0.wrapping_sub(flags), flags + cursors.1)))?;

        let wide = LaunchOptions::new().block_threads(sorting.counting_threads);
        let options = wide.shared_bytes(4 * cursors.1).items(len.div_ceil(ROWS));
        with_key!(keys.size(), K => {
            stream.queue(options, partition_count, (keys.typed::<K>(), atomic(cursors), bins, skip))
        })?;
        let args = (output(cursors), output(offsets), output(runs), shift);
        stream.queue(wide.blocks(1), partition_offsets, args)?;

        let options = sorting.scattering(len, sorting.threads as usize);
        for ((cursors, pass), passes) in sorting.each_pass([runs, cursors]).zip(1..) {
            let [carried, moved] = match kept {
                Some([payload, keys, _]) if passes == sorting.passes() => [payload, keys],
                _ => [payload, keys].map(|column| take(len * column.size() / 4)),
            };
            let beside = output(if destinations == 0 { carried } else { notes });
            with_key!(keys.size(), K => {
                // SAFETY: as above, and the array is aligned to 16 bytes.
                let to = unsafe { Output::<K>::from_raw_parts(moved.0.cast(), len) };
                let (from, cursors) = (keys.typed::<K>(), atomic(cursors));
                let args = (from, payload.as_words(), to, beside, cursors, bins, pass, skip);
                stream.queue(options, partition_scatter, args)
            })?;
            (keys, payload) = (keys.moved_to(view(moved)), payload.moved_to(view(carried)));
        }
        Ok(Chunk { rows, keys, payload, offsets: view(offsets), notes: view(notes) })
    }
}
