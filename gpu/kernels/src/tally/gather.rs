//! Adds rows to their tallies through shared memory.
//!
//! Each block takes a span of the rows with an equal share of the work, and one bin of that at a time.
//! Each id of the bin has a *cell* for every tally, or several copies of it if there is room. The ids that
//! a sample shows to be most common are *hot*, and get a cell for each lane, so that their rows do not queue.

use interwarp_gpu::__private::group::combine_at;
use interwarp_gpu::__private::{Reduction, in_place};
use interwarp_gpu::atomic::{Relaxed, Scope::Block};
use interwarp_gpu::warp::{Lanes, lane};
use interwarp_gpu::{Item, Shared, View, block, grid, kernel};

use super::ranges::Ranges;
use super::slices::{scale, slices};
use super::values::{BATCH_ROWS, Batch, RUN_ROWS, Values};
use super::{Tally, Term, Words};

/// The most tallies that one launch feeds.
pub const JOB_TALLIES: usize = 4;

/// The family of jobs whose tallies have no reference.
pub const PLAIN: u32 = 0;
/// That of the three slices of a reproducible sum.
pub const SLICES: u32 = 1;
/// That of one other tally with a reference.
pub const REFERRING: u32 = 2;

/// Tallies of one column that have the same reference, or none.
#[derive(Clone, Copy, Item)]
#[repr(C)]
pub struct Job {
    /// Those that are kept come first.
    pub tallies: [Tally; JOB_TALLIES],
    /// Their reference.
    pub reference: Tally,
    /// How they lie in shared memory.
    pub shape: CellShape,
}

/// The cells of one tally, or of a reference.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct CellShape {
    /// The most ids in a bin, which is under 2^16.
    pub ids: u32,
    /// An id has `1 << copy_bits` cells, 32 at most.
    pub copy_bits: u32,
    /// A power of two. Of the ids with the same remainder by it, one is hot.
    pub hot_ids: u32,
}

impl CellShape {
    /// The number of cells, of which the hot ones come last.
    #[inline(always)]
    pub fn cells(self) -> u32 {
        (self.ids << self.copy_bits) + 32 * self.hot_ids
    }

    /// The shared memory of so many `arrays` of them, and of the word that names each hot id.
    #[inline(always)]
    pub fn bytes(self, arrays: u32) -> u32 {
        8 * arrays * self.cells() + 4 * self.hot_ids
    }
}

/// A block's cells for one bin, in which it knows an id by its *offset* from the first.
#[derive(Clone, Copy)]
struct Cells {
    job: Job,
    /// The number of tallies, and that of each one's cells.
    tallies: u32,
    len: u32,
    first_id: u32,
    /// The offset of each hot id in the lower half of a word, and its votes in the upper.
    hot: Shared<u32>,
}

impl Cells {
    /// Elects the hot ids, with a vote from each thread for one of the rows from `start` to `end`.
    #[inline(always)]
    fn elect(self, ids: View<'_, u32>, [start, end]: [u32; 2]) {
        let (me, threads, hot_ids) =
            (block::thread_index()[0], block::shape()[0], self.job.shape.hot_ids);
        // The odd step keeps a pattern in the rows from hiding an id.
        let row = start + me * (((end - start) / threads) | 1) % (end - start);
        let (offset, votes) = (ids.get(row as usize) - self.first_id, Shared::<u32>::dynamic());
        // Ids that share a counter only make the choice worse.
        let counters = (32 * hot_ids).min(threads);
        if me < counters {
            votes.set(me as usize, 0);
        }
        if me < hot_ids {
            self.hot.set(me as usize, 0);
        }
        block::sync();
        let earlier = votes.at((offset % counters) as usize).fetch_add(1, Relaxed, Block);
        self.hot.at((offset & (hot_ids - 1)) as usize).fetch_max(
            earlier << 16 | offset,
            Relaxed,
            Block,
        );
        block::sync();
    }

    /// The cell to which this lane adds a row of `id`. A row that does not count may have any.
    #[inline(always)]
    fn of(self, id: u32) -> u32 {
        let (CellShape { ids, copy_bits, hot_ids }, lane) = (self.job.shape, lane());
        let offset = id.wrapping_sub(self.first_id).min(ids - 1);
        let class = offset & (hot_ids - 1);
        // SAFETY: each class has a word.
        let is_hot = unsafe { self.hot.get_unchecked(class as usize) } & 0xFFFF == offset;
        let own = offset << copy_bits | lane & !(u32::MAX << copy_bits);
        if is_hot { (ids << copy_bits) + 32 * class + lane } else { own }
    }

    /// Calls `visit` on each cell and its id, in one thread of the block. Spare cells get the last id.
    #[inline(always)]
    fn each(self, words: Words<'_>, mut visit: impl FnMut(u32, u32)) {
        let (CellShape { ids, copy_bits, .. }, mut cell) =
            (self.job.shape, block::thread_index()[0]);
        while cell < self.len {
            let offset = match cell.checked_sub(ids << copy_bits) {
                Some(hot_cell) => self.hot.get(hot_cell as usize / 32) & 0xFFFF,
                None => cell >> copy_bits,
            };
            visit(cell, (self.first_id as usize + offset as usize).min(words.groups - 1) as u32);
            cell += block::shape()[0];
        }
    }

    /// Zeroes the cells, and copies the references into the array after the last tally's.
    #[inline(always)]
    fn prepare<const FAMILY: u32>(self, values: Values<'_>, words: Words<'_>) {
        let all = Shared::<u64>::dynamic();
        self.each(words, |cell, id| {
            (0..self.tallies).for_each(|place| all.set((place * self.len + cell) as usize, 0));
            if FAMILY != PLAIN {
                let word = words.get(self.job.reference, id);
                let word =
                    if FAMILY == SLICES { scale(word as u32, values.slice_bits) } else { word };
                all.set((self.tallies * self.len + cell) as usize, word);
            }
        });
    }

    /// Adds the rows of a `batch`. The whole warp calls it.
    #[inline(always)]
    fn add<const FAMILY: u32>(self, values: Values<'_>, batch: Batch) {
        let cells = each!(|nth| self.of(batch.ids[nth]));
        let references = |tallies: u32| {
            // SAFETY: the kernel has checked that the arrays fit, and nobody writes this one now.
            each!(|nth| unsafe {
                Shared::<u64>::dynamic().get_unchecked((tallies * self.len + cells[nth]) as usize)
            })
        };
        let mut terms = each!(|nth| self.job.tallies[nth].term);
        if FAMILY == SLICES {
            let [top, middle, bottom] = slices(batch.bits, references(3), values.slice_bits);
            self.add_integers(0, cells, top);
            self.add_integers(self.len, cells, middle);
            self.add_integers(2 * self.len, cells, bottom);
        } else if FAMILY == REFERRING {
            let op = if terms[0].is_row() { Reduction::Max } else { Reduction::AddFloat };
            self.combine(0, op, cells, values.referring_terms(terms[0], batch, references(1)));
        } else {
            let mut start = 0;
            while start < self.tallies * self.len {
                // Otherwise the compiler works out every kind of term before the loop, and spills them.
                let (first, present) = (in_place(batch.first), in_place(batch.present));
                let batch =
                    Batch { first, present, bits: each!(|nth| in_place(batch.bits[nth])), ..batch };
                self.combine(
                    start,
                    terms[0].op(values.kind),
                    cells,
                    values.plain_terms(terms[0], batch),
                );
                // An array that is indexed at run time would leave the registers.
                (terms, start) = ([terms[1], terms[2], terms[3], Term::Count], start + self.len);
            }
        }
    }

    /// Combines each of the `parts` into its cell of the array that lies `start` cells in.
    #[inline(always)]
    fn combine(
        self,
        start: u32,
        op: Reduction,
        cells: [u32; BATCH_ROWS],
        parts: [u64; BATCH_ROWS],
    ) {
        let is_shared = self.job.shape.copy_bits < 5;
        // SAFETY: the kernel has checked that the arrays fit.
        let combine = |op, nth: usize| unsafe {
            combine_at(8 * (start + cells[nth]), op, parts[nth], is_shared)
        };
        match op {
            Reduction::Add => self.add_integers(start, cells, parts),
            Reduction::AddFloat => _ = each!(|nth| combine(Reduction::AddFloat, nth)),
            Reduction::Max => _ = each!(|nth| combine(Reduction::Max, nth)),
        }
    }

    /// A 64-bit add would be a CAS loop, so the halves lie apart, and the low one carries.
    #[inline(always)]
    fn add_integers(self, start: u32, cells: [u32; BATCH_ROWS], parts: [u64; BATCH_ROWS]) {
        let add = |half: u32, [a, b, c, d]: [u32; BATCH_ROWS]| {
            if !Lanes::FULL.any(a | b | c | d != 0) {
                return [0; BATCH_ROWS];
            }
            let (halves, first) = (Shared::<u32>::dynamic(), (2 * start + half) as usize);
            // SAFETY: the kernel has checked that the arrays fit.
            let cell = |nth: usize| unsafe { halves.at_unchecked(first + cells[nth] as usize) };
            each!(|nth| cell(nth).fetch_add([a, b, c, d][nth], Relaxed, Block))
        };
        let lows = add(0, each!(|nth| parts[nth] as u32));
        add(self.len, each!(|nth| (parts[nth].wrapping_add(lows[nth].into()) >> 32) as u32));
    }

    /// Adds the cells to the tallies' words.
    #[inline(always)]
    fn drain(self, values: Values<'_>, words: Words<'_>) {
        let (all, halves) = (Shared::<u64>::dynamic(), Shared::<u32>::dynamic());
        self.each(words, |cell, id| {
            each!(|place| if self.job.tallies[place].is_kept() {
                let (tally, start) = (self.job.tallies[place], place as u32 * self.len);
                let op = tally.term.op(values.kind);
                let half = |half: u32| u64::from(halves.get((2 * start + half + cell) as usize));
                let total = match op {
                    Reduction::Add => half(0) | half(self.len) << 32,
                    _ => all.get((start + cell) as usize),
                };
                words.add(tally, id, op, total);
            });
        });
    }
}

/// The row at which the span of this block starts, where each bin costs as much as `weight` rows.
#[inline(always)]
fn span_start(block: u32, rows: u32, offsets: View<'_, u32>, weight: u32) -> u32 {
    let bins = offsets.len().saturating_sub(1);
    let all = u64::from(rows) + u64::from(weight) * bins as u64;
    let before = all * u64::from(block) / u64::from(grid::shape()[0]);
    if offsets.is_empty() {
        return before as u32;
    }
    let work_before = |bin: usize| u64::from(offsets.get(bin)) + u64::from(weight) * bin as u64;
    let (mut bin, mut end) = (0, bins);
    while bin + 1 < end {
        let middle = (bin + end) / 2;
        (bin, end) = if work_before(middle) <= before { (middle, end) } else { (bin, middle) };
    }
    (before - u64::from(weight) * bin as u64).min(offsets.get(bin + 1).into()) as u32
}

/// Does a `job` on rows that are sorted into `ranges`, whose `offsets` are empty if there is only
/// one. There are fewer than 2^31 rows, and blocks are whole warps along x.
#[kernel(instances(
    tally_gather_plain<PLAIN>, tally_gather_slices<SLICES>, tally_gather_referring<REFERRING>
))]
pub fn tally_gather<const FAMILY: u32>(
    ids: View<'_, u32>,
    offsets: View<'_, u32>,
    ranges: Ranges,
    values: Values<'_>,
    job: Job,
    words: Words<'_>,
) {
    let [a, b, c, d] = each!(|place| u32::from(job.tallies[place].is_kept()));
    let (tallies, len) = (a + b + c + d, job.shape.cells());
    let arrays = tallies + u32::from(job.reference.is_kept());
    let hot =
        Shared::dynamic().slice(2 * (arrays * len) as usize..).slice(..job.shape.hot_ids as usize);
    assert!(FAMILY == PLAIN || arrays == if FAMILY == SLICES { 4 } else { 2 });
    values.check(ids);

    // Half of the lanes look for each end.
    let edge = span_start(grid::block_index()[0] + lane() % 2, ids.len() as u32, offsets, len);
    let (mut start, last) = (Lanes::FULL.shuffle(edge, 0), Lanes::FULL.shuffle(edge, 1));
    while start < last {
        let bin = ranges.bin(ids.get(start as usize));
        let end = if offsets.is_empty() { last } else { last.min(offsets.get(bin as usize + 1)) };
        assert!(start < end);
        let cells = Cells { job, tallies, len, first_id: ranges.first(bin), hot };
        cells.elect(ids, [start, end]);
        cells.prepare::<FAMILY>(values, words);
        block::sync();
        let mut run =
            start / 32 * 32 + Lanes::FULL.broadcast(block::thread_index()[0] / 32) * RUN_ROWS;
        while run < end {
            // SAFETY: the check above covers the rows up to `end`.
            cells.add::<FAMILY>(values, unsafe { values.load(ids, run, [start, end]) });
            run += block::shape()[0] / 32 * RUN_ROWS;
        }
        block::sync();
        cells.drain(values, words);
        block::sync();
        start = end;
    }
}
