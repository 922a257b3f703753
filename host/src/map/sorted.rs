//! The paths that sort a large batch by hash, and when they are worth it.
//!
//! A survey on the device comes first. If it finds few distinct keys it calls the
//! sorting off, and the rows go to the table directly. So the host never waits.

use bytemuck::Pod;
use interwarp_gpu::__private::Access;
use interwarp_gpu::__private::map::{Format, SURVEY_WORDS};
use interwarp_gpu::{AtomicView, Output, View};
use interwarp_kernels::map::{
    COLLECTS, InputColumn, Key, OutputColumn, Packed, Slots, Windows, map_build, map_collect,
    map_probe, map_survey, slice,
};

use super::calls::Batch;
use super::direct::Which;
use super::storage::Storage;
use crate::completion::Report;
use crate::partition::{BulkPath, Chunk, Notes, Partition, Payload};
use crate::{Error, LaunchOptions, Result, Stream};

const LINE_BYTES: usize = 128;
/// Below these sizes of the table, the direct paths are as fast on an H100.
const LEAST_BUILD_BYTES: usize = 40 << 20;
const LEAST_LOOKUP_BYTES: usize = 640 << 20;
/// A bin of a lookup stays in the L2 cache. One pass cannot cut a table of over
/// `MOST_LOOKUP_BYTES` finely enough.
const LOOKUP_BIN_BYTES: usize = 6 << 20;
const MOST_LOOKUP_BYTES: usize = 16 << 30;

/// Evaluates `$body` with `$key` and `$value` as numbers of the storage's sizes, or gives `$other`.
macro_rules! with_sizes {
    ($storage:expr, $key:ident, $value:ident => $body:expr, else $other:expr) => {
        with_sizes!(@each $storage, $key, $value, $body, $other,
            u32, (); u32, u32; u32, u64; u64, (); u64, u32; u64, u64)
    };
    (@each $storage:expr, $key:ident, $value:ident, $body:expr, $other:expr, $($k:ty, $v:ty);*) => {
        match $storage.sizes {
            _ if $storage.layout.format == Format::Tagged => $other,
            $(sizes if sizes == [size_of::<$k>(), size_of::<$v>()] => {
                #[allow(dead_code)]
                type $value = $v;
                type $key = $k;
                $body
            })*
            _ => $other,
        }
    };
}

/// The words of a report: the kernels' own, and then the survey's.
struct Plan<'a> {
    report: AtomicView<'a, u64>,
}

impl<'a> Plan<'a> {
    fn read(&self, first: usize, len: usize) -> View<'a, u64> {
        let words = self.report.slice(first..first + len);
        // SAFETY: no launch that reads these words also writes them.
        unsafe { View::from_raw_parts(words.as_ptr(), len) }
    }

    fn skip(&self) -> View<'a, u64> {
        self.read(2, 1)
    }
}

impl Storage {
    fn lines(&self) -> usize {
        self.table.shape.lines()
    }

    fn block(&self, threads: usize) -> (LaunchOptions, usize) {
        let threads = if self.device().is_simulated() { 64 } else { threads };
        (LaunchOptions::new().block_threads(threads as u32), threads)
    }

    /// The fewest rows that repay a pass over the table, if `rows` are that many.
    fn least_rows(&self, rows: usize, least_bytes: usize, per_line: usize) -> Option<usize> {
        let least = match self.device().forced_path() {
            Some(BulkPath::Direct) => return None,
            Some(_) => 1,
            None if self.lines() * LINE_BYTES < least_bytes => return None,
            None => per_line * self.lines(),
        };
        (rows >= least).then_some(least)
    }

    fn survey(&self, stream: &Stream, keys: InputColumn<'_>, plan: &Plan<'_>) -> Result<()> {
        let (options, threads) = self.block(1024);
        // A million keys on a GPU, whose sectors about fill the L2 cache.
        let few = match self.device().forced_path() {
            None | Some(BulkPath::Shared) => threads.pow(2) as u64,
            Some(_) => 0,
        };
        let room = self.device().properties().max_shared_bytes as usize - 1024;
        let options = options.blocks(1).shared_bytes(room.min(4 * SURVEY_WORDS * threads));
        let args = (self.raw_frozen(), keys, few, plan.report.slice(2..));
        stream.run(options, map_survey, args).map(drop)
    }

    /// The bins of a build, the windows of each, and the fewest rows of a chunk.
    fn build_bins<K: Pod>(&self, rows: usize) -> Option<(Partition<'_, K>, usize, usize)> {
        let least = self.least_rows(rows, LEAST_BUILD_BYTES, 2)?;
        let device = self.device();
        let partition = Partition::<K>::new(device, self.table.shape.salt(), self.sizes[1]);
        // In lines. Two blocks to a multiprocessor are best, as one inserts while the other
        // copies, but that gains less than reading a bin once more costs.
        let whole = (device.properties().max_shared_bytes as usize - 2048) / LINE_BYTES;
        let whole = if device.is_simulated() { 12 } else { whole };
        let best = whole / 2 - whole / 128;
        let one_pass = partition.most_bins_in_one_pass();
        let bins = match device.forced_path() {
            Some(BulkPath::PartitionedTwice) => self.lines().div_ceil(best).max(one_pass + 1),
            Some(BulkPath::Partitioned) => self.lines().div_ceil(2 * whole).min(one_pass),
            _ if self.lines() <= one_pass * whole => self.lines().div_ceil(best).min(one_pass),
            _ => self.lines().div_ceil(best),
        };
        let partition = partition.into_bins(bins).with_notes(Notes::Flags);
        let per_bin = self.lines().div_ceil(partition.bins().count as usize * whole);
        // Each window reads its whole bin.
        if per_bin > 4 && device.forced_path().is_none() {
            return None;
        }
        Some((partition, per_bin, least))
    }

    /// For an insert that waits: enlarges the scratch memory, if the insert would use it.
    pub fn provide_for_build(&self, rows: usize) -> Result<()> {
        let input_bytes = rows * (self.sizes[0] + self.sizes[1]);
        with_sizes!(self, K, V => {
            self.build_bins::<K>(rows).map_or(Ok(()), |(bins, _, least)| bins.reserve(rows, least, input_bytes))
        }, else Ok(()))
    }

    /// Queues an insert that wants no result for each row, unless it should go directly.
    pub fn build(&self, stream: &Stream, batch: Batch<'_>, report: &mut Report) -> Result<bool> {
        let plan = Plan { report: report.view() };
        with_sizes!(self, K, V => self.build_as::<K, V>(stream, batch, &plan), else Ok(false))
    }

    fn build_as<K: Pod, V: Pod>(
        &self,
        stream: &Stream,
        batch: Batch<'_>,
        plan: &Plan<'_>,
    ) -> Result<bool> {
        let Some((partition, per_bin, least)) = self.build_bins::<K>(batch.keys.rows()) else {
            return Ok(false);
        };
        let (bins, counts) = (partition.bins().count as usize, plan.report.slice(..2));
        let window_bytes = self.lines().div_ceil(bins * per_bin) * LINE_BYTES;
        let is_alone =
            2 * window_bytes > self.device().properties().max_shared_bytes as usize - 4096;
        let threads = if is_alone { 1024 } else { 512 };
        let options =
            self.block(threads).0.blocks((bins * per_bin) as u32).shared_bytes(window_bytes);
        let insert = |chunk: Chunk<'_, K>| {
            let (keys, flags) = (chunk.keys, chunk.notes);
            let values = chunk.payload.typed::<V>(keys.len());
            let most_rows = (4 * keys.len() / bins).max(window_bytes / 4).min(keys.len()) as u32;
            let is_first = chunk.rows.start == 0;
            let windows =
                Windows { mode: batch.mode, per_bin: per_bin as u32, most_rows, is_first };
            // SAFETY: the flags are for this call, and this launch has no other view of them.
            let spills = unsafe { AtomicView::from_raw_parts(flags.as_ptr(), flags.len()) };
            let args =
                (self.raw(), keys, values, chunk.offsets, windows, plan.read(2, 2), spills, counts);
            stream.submit::<_, map_build<_, _>>(options, args, |regions| {
                regions[0].access = Access::Exclusive
            })?;
            let spilled = Batch { keys: keys.into(), values: values.into(), ..batch };
            self.put_directly(
                stream,
                spilled,
                Which::flagged(flags).only_if(plan.skip(), false),
                counts,
            )
        };
        let (partition, values) =
            (partition.unless(plan.skip()), Payload::of(batch.values.typed::<V>()));
        if !partition.fits(batch.keys.rows(), least) {
            return Ok(false);
        }
        stream.as_one(|| {
            self.survey(stream, batch.keys, plan)?;
            // It goes first, so that it runs while the host queues the launches that it calls off.
            self.put_directly(stream, batch, Which::all().only_if(plan.skip(), true), counts)?;
            if !partition.run(stream, batch.keys.typed(), values, least, insert)? {
                self.put_directly(stream, batch, Which::all().only_if(plan.skip(), false), counts)?;
            }
            Ok(true)
        })
    }

    /// The bins of a lookup, and the fewest rows of a chunk. A result takes the place of its
    /// key. Keys of 8 bytes cost more to sort than that saves.
    fn lookup_bins(&self, rows: usize) -> Option<(Partition<'_, u32>, usize)> {
        let least = self.least_rows(rows, LEAST_LOOKUP_BYTES, 4)?;
        if !matches!(self.sizes, [4, 0 | 4]) || self.lines() * LINE_BYTES > MOST_LOOKUP_BYTES {
            return None;
        }
        let partition = Partition::new(self.device(), self.table.shape.salt(), 0);
        let bin_lines =
            if self.device().is_simulated() { 4 } else { LOOKUP_BIN_BYTES / LINE_BYTES };
        let bins = self.lines().div_ceil(bin_lines).min(partition.most_bins_in_one_pass());
        Some((partition.into_bins(bins).with_notes(Notes::Destinations), least))
    }

    /// For a lookup that waits: enlarges the scratch memory, if the lookup would use it.
    pub fn provide_for_lookup(&self, rows: usize) -> Result<()> {
        self.lookup_bins(rows).map_or(Ok(()), |(bins, least)| bins.reserve(rows, least, 4 * rows))
    }

    /// Queues a lookup, unless it should go directly.
    pub fn look_up_sorted(
        &self,
        stream: &Stream,
        keys: InputColumn<'_>,
        values: OutputColumn<'_>,
        found: Output<'_, u8>,
    ) -> Result<bool> {
        match self.layout.format {
            Format::Key => self.look_up_as::<Key>(stream, keys, values, found),
            Format::Packed => self.look_up_as::<Packed>(stream, keys, values, found),
            _ => Ok(false),
        }
    }

    fn look_up_as<S: Slots>(
        &self,
        stream: &Stream,
        keys: InputColumn<'_>,
        values: OutputColumn<'_>,
        found: Output<'_, u8>,
    ) -> Result<bool> {
        let bins = self.lookup_bins(keys.rows());
        let Some((partition, least)) = bins.filter(|(bins, least)| bins.fits(keys.rows(), *least))
        else {
            return Ok(false);
        };
        let mut report = match Report::new(stream) {
            Err(Error::TooManyPending { .. }) => return Ok(false),
            report => report?,
        };
        let plan = Plan { report: report.view() };
        let (all, bins) = (keys.typed(), partition.bins().count);
        let look_up = |chunk: Chunk<'_, u32>| {
            let rows = chunk.keys.len();
            let (options, threads) = self.block(256);
            let blocks = rows.div_ceil(threads * COLLECTS);
            // SAFETY: the sorted keys are for this call, and this launch has no other view of them.
            let results = unsafe { Output::from_raw_parts(chunk.keys.as_ptr(), rows) };
            let args = (self.frozen::<S>(), results, plan.skip(), plan.report.slice(..1));
            drop(stream.run(options.blocks(blocks as u32), map_probe, args)?);

            // A block should fetch several results from each bin.
            let (options, threads) = self.block(if bins > 256 { 512 } else { 256 });
            let options = options.blocks(rows.div_ceil(threads * COLLECTS) as u32);
            let (values, found) =
                (values.slice(chunk.rows.clone()), slice(found, chunk.rows.clone()));
            let (keys, clash) = (keys.slice(chunk.rows), plan.read(0, 1));
            let args = (
                self.frozen::<S>(),
                keys,
                chunk.keys,
                chunk.notes,
                values,
                found,
                plan.skip(),
                clash,
            );
            stream.run(options, map_collect, args).map(drop)
        };
        stream.as_one(|| {
            self.survey(stream, keys, &plan)?;
            partition.unless(plan.skip()).run(stream, all, Payload::none(), least, look_up)
        })
    }
}
