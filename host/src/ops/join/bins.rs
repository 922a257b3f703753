//! Joins words with no table in global memory: both sides are sorted into the same bins.
//!
//! The build side stays sorted, and the probing side is sorted a chunk at a time in the scratch
//! memory. A first pass counts the pairs, and a second writes them. An inner join of one chunk
//! counts only a sample, and repeats the second pass if that has misled it.

use interwarp_gpu::__private::partition::ROWS;
use interwarp_gpu::{AtomicView, View};
use interwarp_kernels::join::Gives::{self, Itself, Nothing, Run};
use interwarp_kernels::join::{
    BinnedSide, Flagged, Joining, Pairs, Task, join_bins, join_shared_bytes, join_tasks,
};
use interwarp_kernels::key_column::Flags;

use super::rows::{count_bits, picks};
use super::{JoinKind, JoinRows};
use crate::column::{Bytes, InputColumn, KeyColumns, PlacedColumn, RowNumber};
use crate::engine::plan::Sorting;
use crate::engine::{Binned, Chunk, Partitioner, new_seed};
use crate::ops::keys::{Words, over, written};
use crate::runtime::{Buffer, Device, Error, LaunchOptions, Report, Result, absent, unwanted};

/// The most rows that are sorted at once.
const MOST_ROWS: usize = 1 << 30;
/// The most tasks for each of those that bins of equal size would have.
const MOST_SKEW: usize = 16;
/// A sample is one task among so many.
const SAMPLE_STRIDE: usize = 37;

/// Why a pass has stopped.
enum Stop {
    /// The scratch memory is too small, or both sides have a great many rows of one key.
    Unsuited,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

fn unless_unsuited<T>(outcome: Result<T, Stop>) -> Result<Option<T>> {
    match outcome {
        Ok(result) => Ok(Some(result)),
        Err(Stop::Unsuited) => Ok(None),
        Err(Stop::Failed(error)) => Err(error),
    }
}

/// How the sides are sorted and joined.
#[derive(Clone, Copy)]
struct Layout {
    sorting: Sorting,
    seed: u64,
    /// The threads of a block that joins.
    threads: usize,
}

impl Layout {
    fn new(device: &Device, key_bytes: usize, build_rows: usize) -> Self {
        let tuning = device.tuning();
        let mut threads = tuning.block(512);
        while join_shared_bytes(threads, key_bytes) > tuning.shared_bytes {
            threads /= 2;
        }
        let one_bin = Sorting::new(tuning, key_bytes, 4).expect("words can be sorted");
        // Bins are three quarters of a table on average. With very few, the rows would queue for their counters.
        let bins =
            build_rows.div_ceil(threads * ROWS * 3 / 4).max(one_bin.most_bins_in_one_pass() / 8);
        Self { sorting: one_bin.into_bins(bins), seed: new_seed(device), threads }
    }

    /// Prepares to sort `words`, at least so many at a time, with their row numbers.
    fn partitioner<'a>(
        self,
        device: &'a Device,
        words: InputColumn<'a>,
        least: usize,
    ) -> Result<Option<Partitioner<'a>>> {
        let (sorting, numbers) =
            (self.sorting.at_least(least), InputColumn::row_numbers(words.rows()));
        device.scratch().provide(sorting.needed_bytes(words.rows()))?;
        Ok(Partitioner::new(device, &device.stream, sorting, self.seed, words, numbers))
    }
}

/// One join, whose build side is sorted. If it `is_swapped`, that is the left side.
pub(super) struct BinJoin<'a> {
    device: &'a Device,
    layout: Layout,
    build: Binned,
    keys: &'a KeyColumns<'a>,
    kind: JoinKind,
    is_swapped: bool,
}

/// A sorted chunk of the probing side, with its tasks.
struct Work<'a> {
    chunk: Chunk<'a>,
    first_row: usize,
    tasks: Buffer<Task>,
}

/// What gives each chunk to a visitor, as often as it is asked to.
type Chunks<'a> = &'a dyn Fn(&mut dyn FnMut(&Work<'_>) -> Result<()>) -> Result<(), Stop>;

/// A side whose rows give some of the result by themselves, with a bit for each that has a match.
struct Marks {
    bits: Buffer<u32>,
    rows: usize,
    gives: [bool; 2],
}

impl Marks {
    fn flagged(&self) -> Flagged<'_> {
        let flags = Flags {
            bytes: InputColumn::from(self.bits.view()).bytes(),
            are_bits: true,
            first_bit: 0,
        };
        let [gives_alone, gives_matched] = self.gives;
        Flagged { rows: self.rows, flags, matches: absent(), gives_alone, gives_matched }
    }
}

/// What the first pass has found.
struct Counted {
    pairs: usize,
    /// For the probing side and the build side, the marks and the rows that they give.
    alone: [(Marks, usize); 2],
}

impl Counted {
    fn len(&self) -> usize {
        self.pairs + self.alone[0].1 + self.alone[1].1
    }
}

impl<'a> BinJoin<'a> {
    /// Sorts the `build` side, if both sides are words and the scratch memory has room.
    pub fn new(
        device: &'a Device,
        build: &KeyColumns<'_>,
        keys: &'a KeyColumns<'a>,
        kind: JoinKind,
        is_swapped: bool,
    ) -> Result<Option<Self>> {
        let rows = build.rows();
        if !(Words::serve(build) && Words::serve(keys) && (1..=MOST_ROWS).contains(&rows)) {
            return Ok(None);
        }
        let placed = PlacedColumn::new(device, &build.0[0], 0..rows)?;
        let words = Words::new(device, placed.view())?;
        let layout = Layout::new(device, words.view().size(), rows);
        let build = layout
            .partitioner(device, words.view(), rows)?
            .map(|it| it.keep(device))
            .transpose()?;
        Ok(build.map(|build| Self { device, layout, build, keys, kind, is_swapped }))
    }

    /// The number of rows, unless this way does not suit the join after all.
    pub fn count(&self) -> Result<Option<usize>> {
        unless_unsuited(
            self.counted(&|visit| self.each_chunk(|work, _| Ok(visit(work)?))).map(|it| it.len()),
        )
    }

    /// The rows, unless this way does not suit the join after all.
    pub fn all_rows<R: RowNumber>(&self) -> Result<Option<JoinRows<R>>> {
        // Several chunks are sorted once for each pass, so that only one takes memory at a time.
        let (mut of_one_chunk, mut first) = (None, Counting::new(self)?);
        let outcome = self.each_chunk(|work, is_alone| {
            if !is_alone {
                return Ok(first.add(self, work)?);
            }
            of_one_chunk = match self.by_estimate(work)? {
                None => Some(self.written(self.counted(&|visit| Ok(visit(work)?))?, &|visit| {
                    Ok(visit(work)?)
                })?),
                rows => rows,
            };
            Ok(())
        });
        let again: Chunks<'_> = &|visit| self.each_chunk(|work, _| Ok(visit(work)?));
        unless_unsuited(outcome.and_then(|()| {
            of_one_chunk.map_or_else(|| self.written(first.finish(self)?, again), Ok)
        }))
    }

    fn build_rows(&self) -> usize {
        self.build.payload.len()
    }

    /// Sorts each chunk, and tells `visit` whether it is the only one.
    fn each_chunk(
        &self,
        mut visit: impl FnMut(&Work<'_>, bool) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let (device, column) = (self.device, &self.keys.0[0]);
        // Each piece builds all tables again, so one that takes no memory of its own is as long as can be.
        let is_in_place = matches!(column.data.bytes, Bytes::Device(_))
            && column.column_type().size() == Some(self.layout.sorting.key_bytes);
        let step = if is_in_place {
            MOST_ROWS
        } else {
            self.keys.piece_rows(device)?.max(self.build_rows())
        };
        self.keys.each_piece_of(device, step, |rows, columns| {
            let words = Words::new(device, columns[0])?;
            let partitioner = self
                .layout
                .partitioner(device, words.view(), self.build_rows() / 2)?
                .ok_or(Stop::Unsuited)?;
            let (is_alone, mut outcome) =
                (rows.len() == self.keys.rows() && partitioner.is_one_chunk(), Ok(()));
            partitioner.run(&device.stream, absent(), |chunk| {
                if outcome.is_ok() {
                    outcome = self.work(chunk, rows.start).and_then(|work| visit(&work, is_alone));
                }
                Ok(())
            })?;
            outcome
        })
    }

    /// Cuts a chunk of the piece at `start` into tasks.
    fn work<'b>(&self, chunk: Chunk<'b>, start: usize) -> Result<Work<'b>, Stop> {
        let (device, Layout { sorting, threads, .. }) = (self.device, self.layout);
        let (tile, bins, rows) = (threads * ROWS, sorting.bins as usize, chunk.rows.len());
        // A task of many rows builds its table less often, and many tasks share the work more evenly.
        let most = [tile, (rows / (8 * device.tuning().multiprocessors)).clamp(threads, 4 * tile)];
        let even = (bins + rows / most[1]) * self.build_rows().div_ceil(bins * tile);
        let mut room = 2 * even;
        loop {
            let mut report = Report::new(&device.stream)?;
            let mut tasks = written(device, room, |tasks| {
                let args = (
                    self.build.offsets.view(),
                    chunk.offsets,
                    most.map(|it| it as u32),
                    tasks,
                    report.view(),
                );
                device.stream.queue(over(bins), join_tasks, args)
            })?;
            room = report.read()?;
            if room <= tasks.len() {
                tasks.truncate(room);
                return Ok(Work { first_row: start + chunk.rows.start, chunk, tasks });
            } else if room > MOST_SKEW * even {
                return Err(Stop::Unsuited);
            }
        }
    }

    /// Queues every `stride`th task. It sets the `marks` of the probing side and of the build side, unless
    /// they are empty, counts pairs in `report`, and writes those that fit `out`.
    fn queue(
        &self,
        work: &Work<'_>,
        stride: usize,
        marks: [AtomicView<'_, u32>; 2],
        out: Option<Pairs<'_>>,
        report: AtomicView<'_, u64>,
    ) -> Result<()> {
        let (Layout { sorting, seed, threads }, Work { chunk, first_row, tasks }) =
            (self.layout, work);
        if tasks.is_empty() {
            return Ok(());
        }
        let joining = Joining {
            tasks: tasks.view(),
            stride,
            seed,
            probe: BinnedSide {
                rows: chunk.payload.typed(),
                first_row: *first_row,
                marks: marks[0],
            },
            build: BinnedSide { rows: self.build.payload.view(), first_row: 0, marks: marks[1] },
        };
        let options = LaunchOptions::new()
            .block_threads(threads as u32)
            .blocks(tasks.len().div_ceil(stride) as u32);
        let options = options.shared_bytes(join_shared_bytes(threads, sorting.key_bytes));
        let build_keys = InputColumn::from_bytes(
            InputColumn::from(self.build.keys.view()).bytes(),
            sorting.key_bytes,
        );
        macro_rules! join {
            ($key:ty, $row:ty) => {{
                let [probe, build] = out
                    .map_or([unwanted(); 2], |out| [out.probe.typed::<$row>(), out.build.typed()]);
                let (build_keys, keys): (View<'_, $key>, _) =
                    (build_keys.typed(), chunk.keys.typed());
                let args = (joining, build_keys, keys, *first_row as $row, probe, build, report);
                self.device.stream.queue(options, join_bins::<$key, $row>, args)
            }};
        }
        match [sorting.key_bytes, out.map_or(4, |out| out.probe.size())] {
            [4, 4] => join!(u32, u32),
            [4, _] => join!(u32, u64),
            [_, 4] => join!(u64, u32),
            _ => join!(u64, u64),
        }
    }

    /// An inner join in one pass, with the room that a sample suggests, unless that proves far off.
    fn by_estimate<R: RowNumber>(&self, work: &Work<'_>) -> Result<Option<JoinRows<R>>> {
        let (stream, rows) = (&self.device.stream, work.chunk.rows.len());
        if self.kind != JoinKind::Inner || rows < self.device.tuning().sort_rows {
            return Ok(None);
        }
        let mut report = Report::new(stream)?;
        self.queue(work, SAMPLE_STRIDE, no_marks(), None, report.view())?;
        let [pairs, probed] = report.read::<[usize; 2]>()?;
        let share = if self.device.tuning().underestimates { 0.06 } else { 1.03 };
        // Each row is probed once for each table that its bin needs.
        let tables = self
            .build_rows()
            .div_ceil(self.layout.sorting.bins as usize * self.layout.threads * ROWS);
        let room = (share * pairs as f64 / probed.max(1) as f64 * (tables * rows) as f64) as usize
            + rows / 256;
        let mut out = match JoinRows::blank(self.device, self.kind, room) {
            Err(Error::OutOfMemory { .. }) => return Ok(None),
            out => out?,
        };
        let mut report = Report::new(stream)?;
        self.queue(work, 1, no_marks(), Some(out.room(0..room, self.is_swapped)), report.view())?;
        let len = report.read()?;
        out.truncate(len);
        Ok((len <= room && room - len <= len / 8 + rows / 128).then_some(out))
    }

    fn counted(&self, chunks: Chunks<'_>) -> Result<Counted, Stop> {
        let mut counting = Counting::new(self)?;
        chunks(&mut |work| counting.add(self, work))?;
        Ok(counting.finish(self)?)
    }

    fn written<R: RowNumber>(
        &self,
        counted: Counted,
        chunks: Chunks<'_>,
    ) -> Result<JoinRows<R>, Stop> {
        let (mut out, mut next) =
            (JoinRows::blank(self.device, self.kind, counted.len())?, counted.pairs);
        out.assume_pairs()?;
        if counted.pairs != 0 {
            let mut report = Report::new(&self.device.stream)?;
            let pairs = Some(out.room(0..counted.pairs, self.is_swapped));
            chunks(&mut |work| self.queue(work, 1, no_marks(), pairs, report.view()))?;
        }
        for ((marks, len), is_right) in
            counted.alone.iter().zip([self.is_swapped, !self.is_swapped])
        {
            if *len != 0 {
                out.pick(next, marks.flagged(), is_right)?;
                next += len;
            }
        }
        self.device.stream.synchronize()?;
        Ok(out)
    }
}

fn no_marks<'a>() -> [AtomicView<'a, u32>; 2] {
    // SAFETY: it has no elements.
    [unsafe { AtomicView::from_raw_parts(std::ptr::null_mut(), 0) }; 2]
}

/// The first pass, while it runs.
struct Counting {
    marks: [Marks; 2],
    report: Report,
}

impl Counting {
    fn new(join: &BinJoin<'_>) -> Result<Self> {
        let marks = |rows: usize, gives: [bool; 2]| -> Result<Marks> {
            let rows = if gives == [false; 2] { 0 } else { rows };
            Ok(Marks {
                bits: Buffer::zeroed_in_order(join.device, rows.div_ceil(32))?,
                rows,
                gives,
            })
        };
        let [probe, build]: [[Gives; 2]; 2] = join.kind.gives(join.is_swapped);
        let probe = marks(join.keys.rows(), probe.map(|gives| gives == Itself))?;
        let build = marks(join.build_rows(), build.map(|gives| gives != Nothing))?;
        Ok(Self { marks: [probe, build], report: Report::new(&join.device.stream)? })
    }

    fn add(&mut self, join: &BinJoin<'_>, work: &Work<'_>) -> Result<()> {
        join.queue(
            work,
            1,
            self.marks.each_mut().map(|marks| marks.bits.atomic_view()),
            None,
            self.report.view(),
        )
    }

    fn finish(self, join: &BinJoin<'_>) -> Result<Counted> {
        let pairs =
            if join.kind.gives(join.is_swapped)[0][1] == Run { self.report.read()? } else { 0 };
        let [probe, build] = self.marks.map(|marks| -> Result<_> {
            let flagged = marks.flagged();
            let len = if flagged.rows == 0 {
                0
            } else {
                picks(flagged, count_bits(join.device, flagged.flags.bytes)?)
            };
            Ok((marks, len))
        });
        Ok(Counted { pairs, alone: [probe?, build?] })
    }
}
