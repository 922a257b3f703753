//! Sorts the rows of a bulk call into bins by their hashes, in the scratch memory.

mod payload;
mod scratch;

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut as pointer;

use bytemuck::Pod;
use interwarp_gpu::__private::partition::{Pass, ROWS, scatter_shared_bytes};
use interwarp_gpu::__private::{Access, Region};
use interwarp_gpu::{AtomicView, Output, View};
#[doc(hidden)]
pub use interwarp_kernels::partition::Bins;
use interwarp_kernels::partition::{partition_count, partition_offsets, partition_scatter};

pub use self::payload::Payload;
pub use self::scratch::{BulkPath, Forcing, Scratch};
use crate::buffer::absent;
use crate::{Device, LaunchOptions, Result, Stream};

/// Offsets and row numbers are 32-bit.
const MOST_ROWS: usize = 1 << 30;
/// The most bins whose sizes one block counts.
const MOST_BINS: usize = 1 << 15;

/// A way to partition rows with keys of 4, 8 or 16 bytes.
#[doc(hidden)]
#[derive(Debug)]
pub struct Partition<'a, K> {
    device: &'a Device,
    bins: Bins,
    /// The bytes of a row's payload.
    width: usize,
    /// Of a block that scatters.
    threads: u32,
    notes: Notes,
    skip: View<'a, u64>,
    _keys: PhantomData<K>,
}

/// What a [`Chunk`] holds about each row, beside its key and its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Notes {
    None,
    /// A bit that is zero, for the consumer to use. They come in whole runs of 1,024.
    Flags,
    /// Where each row of the input went. It takes one pass, and no payload.
    Destinations,
}

/// Some rows of the input, sorted by bin. Their order within a bin is not defined.
#[doc(hidden)]
#[derive(Debug)]
pub struct Chunk<'a, K> {
    /// Which they are. Row numbers count from the start of this range.
    pub rows: Range<usize>,
    pub keys: View<'a, K>,
    pub payload: Payload<'a>,
    /// The start of each bin, and then the end of the last.
    pub offsets: View<'a, u32>,
    pub notes: View<'a, u32>,
}

impl<'a, K: Pod> Partition<'a, K> {
    /// Into one bin, for the table with this seed, and payloads of `width` bytes.
    pub fn new(device: &'a Device, seed: u64, width: usize) -> Self {
        const { assert!(matches!(size_of::<K>(), 4 | 8 | 16)) };
        assert!(matches!(width, 0 | 4 | 8 | 16));
        let room = device.properties().max_shared_bytes as usize;
        let mut threads = if device.is_simulated() { 64 } else { 512 };
        while 2 * scatter_shared_bytes(threads as usize, size_of::<K>() + width) > room {
            threads /= 2;
        }
        let (bins, notes, skip) = (Bins { seed, count: 1 }, Notes::None, absent());
        Self { device, bins, width, threads, notes, skip, _keys: PhantomData }
    }

    #[must_use]
    pub(crate) fn with_notes(self, notes: Notes) -> Self {
        Self { notes, ..self }
    }

    /// Lets a kernel that is queued earlier call the work off, by making the one word
    /// of `skip` not zero. The bins are then empty, the flags zero, and the rest garbage.
    #[must_use]
    pub fn unless(self, skip: View<'a, u64>) -> Self {
        Self { skip, ..self }
    }

    /// The most bins that take one pass: 512 on an H100, or 256 for rows of 32 bytes.
    pub fn most_bins_in_one_pass(&self) -> usize {
        self.threads as usize
    }

    /// The most bins that take two: 32,768 on an H100.
    pub fn most_bins(&self) -> usize {
        let counters = self.device.properties().max_shared_bytes as usize / 4;
        (self.threads.pow(2) as usize / 2).min(counters).min(MOST_BINS)
    }

    /// Into `count` bins, or the nearest number that is possible.
    #[must_use]
    pub fn into_bins(self, count: usize) -> Self {
        let count = count.clamp(1, self.most_bins()) as u32;
        Self { bins: Bins { count, ..self.bins }, ..self }
    }

    pub fn bins(&self) -> Bins {
        self.bins
    }

    /// The first of two passes sorts by runs of `1 << shift` bins. One pass has zero.
    fn shift(&self) -> u32 {
        let count = self.bins.count;
        if count <= self.threads { 0 } else { count.next_power_of_two().ilog2() / 2 }
    }

    pub fn passes(&self) -> usize {
        if self.shift() == 0 { 1 } else { 2 }
    }

    /// The words of the bins' cursors, their offsets, and the runs' cursors.
    fn table_words(&self) -> [usize; 3] {
        let count = self.bins.count as usize;
        [count, count + 1, count.div_ceil(1 << self.shift())]
    }

    /// The scratch memory whatever the rows, with room to align eight arrays, and for each row.
    fn costs(&self) -> (usize, usize) {
        let tables = 4 * self.table_words().iter().sum::<usize>();
        let (slack, note) = match self.notes {
            Notes::None => (0, 0),
            Notes::Flags => (128, 1),
            Notes::Destinations => (0, 4),
        };
        (tables + slack + 8 * 16, note + self.passes() * (size_of::<K>() + self.width))
    }

    /// For a call that waits: enlarges the scratch memory for `rows` rows, within its cap
    /// and 2.5 times the `input_bytes` that the user passed. It takes none that a
    /// [`Self::run`] with these `least_rows` would leave unused.
    pub fn reserve(&self, rows: usize, least_rows: usize, input_bytes: usize) -> Result<()> {
        let (fixed, per_row) = self.costs();
        let bytes = |rows: usize| fixed + per_row * rows.min(MOST_ROWS);
        let most = bytes(rows).min(input_bytes.saturating_mul(5) / 2);
        self.device.scratch().provide(bytes(least_rows.max(1).min(rows))..=most)
    }

    /// The rows that fit this much scratch memory.
    fn room(&self, bytes: usize) -> usize {
        let (fixed, per_row) = self.costs();
        (bytes.saturating_sub(fixed) / per_row).min(MOST_ROWS)
    }

    /// Whether the scratch memory is now large enough for a [`Self::run`] on `rows` rows.
    pub fn fits(&self, rows: usize, least_rows: usize) -> bool {
        self.room(self.device.scratch().bytes()) >= least_rows.max(1).min(rows)
    }

    /// Queues the partitioning of each chunk that fits the scratch memory, and
    /// then calls `consume`, which queues the work on it on the same stream and
    /// leaves the scratch memory alone. It neither waits nor allocates.
    ///
    /// If there are more rows than fit, and fewer than `least_rows` fit, it does
    /// nothing and returns false. So it does for a column of another library
    /// whose elements are not aligned to their size.
    pub fn run(
        &self,
        stream: &Stream,
        keys: View<'_, K>,
        payload: Payload<'_>,
        least_rows: usize,
        mut consume: impl FnMut(Chunk<'_, K>) -> Result<()>,
    ) -> Result<bool> {
        assert_eq!(payload.width(), self.width);
        let scratch = self.device.scratch().lock();
        let (address, bytes) = scratch.extent();
        let room = self.room(bytes);
        let is_aligned = keys.as_ptr().addr().is_multiple_of(size_of::<K>())
            && payload.words().as_ptr().addr().is_multiple_of(self.width.max(1));
        if room < least_rows.max(1).min(keys.len()) || !is_aligned {
            return Ok(false);
        }
        let mut start = 0;
        while start < keys.len() {
            let left = keys.len() - start;
            let rows = start..start + left.div_ceil(left.div_ceil(room));
            start = rows.end;
            // SAFETY: the lock keeps the memory for this call, and it fits this many rows.
            consume(unsafe { self.sort(stream, address, keys, payload, rows)? })?;
        }
        Ok(true)
    }

    /// `address` starts enough scratch memory for `rows`, which nothing else uses meanwhile.
    unsafe fn sort<'s>(
        &self,
        stream: &Stream,
        mut address: usize,
        keys: View<'s, K>,
        payload: Payload<'s>,
        rows: Range<usize>,
    ) -> Result<Chunk<'s, K>> {
        let (mut keys, mut payload) = (keys.slice(rows.clone()), payload.slice(rows.clone()));
        let (bins, shift) = (self.bins, self.shift());
        let mut take = |bytes: usize| {
            address += bytes.next_multiple_of(16);
            pointer::<u32>(address - bytes.next_multiple_of(16))
        };
        // SAFETY: these arrays do not overlap, and each launch takes one view of each.
        let output = |(start, len)| unsafe { Output::<u32>::from_raw_parts(start, len) };
        // SAFETY: as above.
        let atomic = |(start, len)| unsafe { AtomicView::<u32>::from_raw_parts(start, len) };
        let (flags, destinations) = match self.notes {
            Notes::None => (0, 0),
            Notes::Flags => (rows.len().next_multiple_of(1024) / 32, 0),
            Notes::Destinations => (0, rows.len()),
        };
        assert!(destinations == 0 || (self.passes(), self.width) == (1, 0));
        let notes = (take(4 * (flags + destinations)), flags + destinations);
        let [cursors, offsets, runs] = self.table_words().map(|len| (take(4 * len), len));

        // The flags lie just before the cursors, so one call zeroes both.
        let (start, bytes) = (cursors.0.addr() - 4 * flags, 4 * (flags + cursors.1));
        let region = Region { address: start, bytes, access: Access::Exclusive };
        // SAFETY: the counts are integers, and `using` keeps other streams away.
        let zero = || unsafe { stream.zero(start, bytes) };
        stream.memory().using(stream.id(), false, &[region], zero)?;

        let wide = if self.device.is_simulated() { 64 } else { 1024 };
        let options = LaunchOptions::new().block_threads(wide);
        let counting = options.shared_bytes(4 * cursors.1).items(rows.len().div_ceil(ROWS));
        drop(stream.run(counting, partition_count, (keys, atomic(cursors), bins, self.skip))?);
        let args = (output(cursors), output(offsets), output(runs), shift);
        drop(stream.run(options.blocks(1), partition_offsets, args)?);

        let (threads, width) = (self.threads as usize, self.width as u32);
        let options = LaunchOptions::new()
            .lean()
            .block_threads(self.threads)
            .blocks(rows.len().div_ceil(threads * ROWS) as u32)
            .shared_bytes(scatter_shared_bytes(threads, size_of::<K>() + self.width));
        let first = (runs, Pass { shift, sorted: 0, width });
        let second = (cursors, Pass { shift: 0, sorted: u32::MAX << shift, width });
        for (cursors, pass) in [first, second].into_iter().take(self.passes()) {
            let words = (take(rows.len() * self.width), rows.len() * self.width / 4);
            let start = take(rows.len() * size_of::<K>()).cast();
            // SAFETY: as above.
            let moved = unsafe { Output::from_raw_parts(start, rows.len()) };
            let beside = output(if destinations == 0 { words } else { notes });
            let args =
                (keys, payload.words(), moved, beside, atomic(cursors), bins, pass, self.skip);
            drop(stream.run(options, partition_scatter, args)?);
            // SAFETY: the pass fills both, and later launches only read them.
            unsafe {
                keys = View::from_raw_parts(start, rows.len());
                payload = Payload::from_words(View::from_raw_parts(words.0, words.1), self.width);
            }
        }
        // SAFETY: as above.
        let [offsets, notes] =
            [offsets, notes].map(|(at, len)| unsafe { View::from_raw_parts(at, len) });
        Ok(Chunk { rows, keys, payload, offsets, notes })
    }
}
