//! Joins two columns of words that are sorted into the same bins of hashes, with no table in
//! global memory.
//!
//! A block takes one *task*: some build rows of a bin, and some of its probing rows. It puts the
//! build rows into a table in shared memory, in which each key has a *run* of rows, and probes that.

use interwarp_gpu::__private::partition::{ROWS, hash};
use interwarp_gpu::__private::unrolled;
use interwarp_gpu::atomic::Scope::{Block, Device};
use interwarp_gpu::atomic::{Integer, Relaxed};
use interwarp_gpu::warp::{Lanes, lane};
use interwarp_gpu::{AtomicView, KernelArg, Output, Pod, Shared, View, block, grid, kernel};

use super::pairs::take_places;

/// Where a task's build rows start and end, and then its probing rows.
pub type Task = [u32; 4];

/// Cuts each bin into tasks of at most so many build rows and probing rows. It reports their number,
/// and writes them if they fit.
#[kernel]
pub fn join_tasks(
    build_offsets: View<'_, u32>,
    probe_offsets: View<'_, u32>,
    most: [u32; 2],
    tasks: Output<'_, Task>,
    report: AtomicView<'_, u64>,
) {
    for bin in grid::indices(build_offsets.len() - 1) {
        let (build, probe) = (build_offsets.get(bin), probe_offsets.get(bin));
        let (build_end, probe_end) = (build_offsets.get(bin + 1), probe_offsets.get(bin + 1));
        let across = (build_end - build).div_ceil(most[0]);
        let count = u64::from(across) * u64::from((probe_end - probe).div_ceil(most[1]));
        let first = report.at(0).fetch_add(count, Relaxed, Device);
        for nth in 0..if first + count <= tasks.len() as u64 { count as u32 } else { 0 } {
            let (build, probe) = (build + nth % across * most[0], probe + nth / across * most[1]);
            let task =
                [build, build_end.min(build + most[0]), probe, probe_end.min(probe + most[1])];
            // SAFETY: these places are this thread's alone.
            unsafe { tasks.write(first as usize + nth as usize, task) };
        }
    }
}

/// One side of a join, sorted into bins.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct BinnedSide<'a> {
    /// The number of each row, from `first_row` on.
    pub rows: View<'a, u32>,
    /// See `rows`.
    pub first_row: usize,
    /// A bit for each row of the whole side, which is set if that has a match. It may be empty.
    pub marks: AtomicView<'a, u32>,
}

impl BinnedSide<'_> {
    #[inline(always)]
    fn mark(self, row: u32) {
        let row = self.first_row + row as usize;
        self.marks.at(row / 32).fetch_or(1 << (row % 32), Relaxed, Device);
    }
}

/// The dynamic shared memory of `join_bins`, whose block has [`ROWS`] build rows for each thread.
pub fn join_shared_bytes(threads: usize, key_bytes: usize) -> usize {
    16 + threads * ROWS * (key_bytes + 20)
}

/// In a run's word, the flag that says that some probing row has its key. Below it are the run's
/// start from bit 16 on, and its length.
const MATCHED: u32 = 1 << 31;

/// What follows the last place of a chain.
const END: u32 = u32::MAX;

/// A task's build rows. Each slot has a chain of places, and a key's first there is its *owner*.
#[derive(Clone, Copy)]
struct Table<K: 'static> {
    /// The number of slots, which is a power of two, less one.
    mask: u32,
    seed: u64,
    /// The rows that runs have taken so far.
    used: Shared<u32>,
    /// The first place of each chain, and the one after each place, or else [`END`].
    slots: Shared<u32>,
    links: Shared<u32>,
    /// The key at each place, and the run of each owner.
    keys: Shared<K>,
    runs: Shared<u32>,
    /// The row numbers, run by run.
    rows: Shared<u32>,
}

/// This thread's `nth` place in a tile. A warp reads whole lines.
#[inline(always)]
fn place(nth: usize) -> u32 {
    block::thread_index()[0] + block::shape()[0] * nth as u32
}

/// An array that stays in registers.
#[inline(always)]
fn each<T: Pod>(mut element: impl FnMut(usize) -> T) -> [T; ROWS] {
    let mut all = [T::zeroed(); ROWS];
    unrolled(
        ROWS,
        #[inline(always)]
        |nth| all[nth] = element(nth),
    );
    all
}

/// This thread's elements of a tile, which is not empty. Places past its end repeat the last.
#[inline(always)]
fn load<T: Pod>(tile: View<'_, T>) -> [T; ROWS] {
    let last = tile.len() as u32 - 1;
    // SAFETY: so the index is in bounds.
    each(
        #[inline(always)]
        |nth| unsafe { tile.get_unchecked(place(nth).min(last) as usize) },
    )
}

/// Every index is a slot under the mask, or a place or a run's row below half the slots.
#[allow(clippy::undocumented_unsafe_blocks, reason = "that one reason serves them all")]
impl<K: Integer + PartialEq> Table<K> {
    #[inline(always)]
    fn new(seed: u64) -> Self {
        let (len, words) = (block::shape()[0] as usize * ROWS, Shared::<u32>::dynamic());
        let keys = Shared::<K>::dynamic().slice((16 + 20 * len) / size_of::<K>()..).slice(..len);
        let (slots, runs, rows) =
            (words.slice(4..), words.slice(4 + 2 * len..), words.slice(4 + 3 * len..));
        Self {
            mask: 2 * len as u32 - 1,
            seed,
            used: words,
            slots,
            links: words.slice(4 + 4 * len..),
            keys,
            runs,
            rows,
        }
    }

    /// The bins take the top bits of a hash, and this the next ones.
    #[inline(always)]
    fn home(self, key: K) -> u32 {
        (hash(key, self.seed) >> 30) as u32 & self.mask
    }

    /// Takes the first `len` places, and returns the owner of each of this thread's. The whole block
    /// calls it, and it ends with a barrier.
    #[inline(always)]
    fn build(self, keys: [K; ROWS], rows: [u32; ROWS], len: u32) -> [u32; ROWS] {
        each(
            #[inline(always)]
            |nth| unsafe {
                self.keys.set_unchecked(place(nth) as usize, keys[nth]);
                self.links.set_unchecked(place(nth) as usize, END);
                self.runs.set_unchecked(place(nth) as usize, 0);
                self.slots.set_unchecked(place(nth) as usize, END);
                self.slots.set_unchecked(place(nth + ROWS) as usize, END);
            },
        );
        if place(0) == 0 {
            self.used.set(0, 0);
        }
        block::sync();
        let homes = each(
            #[inline(always)]
            |nth| self.home(keys[nth]) as usize,
        );
        each(
            #[inline(always)]
            |nth| {
                if place(nth) < len {
                    unsafe {
                        let before =
                            self.slots.at_unchecked(homes[nth]).swap(place(nth), Relaxed, Block);
                        self.links.set_unchecked(place(nth) as usize, before);
                    }
                }
            },
        );
        block::sync();
        let owners = self.owners(keys, homes, len);
        let owners = each(
            #[inline(always)]
            |nth| if place(nth) < len { owners[nth] } else { place(nth) },
        );
        let run = |owner: u32| unsafe { self.runs.at_unchecked(owner as usize) };
        let is_owner = |nth: usize| owners[nth] == place(nth);
        let ranks = each(
            #[inline(always)]
            |nth| if is_owner(nth) { 0 } else { 1 + run(owners[nth]).fetch_add(1, Relaxed, Block) },
        );
        block::sync();

        let lengths = each(
            #[inline(always)]
            |nth| u32::from(is_owner(nth)) + run(place(nth)).load(Relaxed, Block),
        );
        let mut mine = 0;
        each(
            #[inline(always)]
            |nth| mine += lengths[nth],
        );
        let scan = Lanes::FULL.scan(mine, |a, b| a + b);
        let first =
            if lane() == 0 { self.used.at(0).fetch_add(scan.total, Relaxed, Block) } else { 0 };
        let mut start = Lanes::FULL.broadcast(first) + scan.inclusive - mine;
        each(
            #[inline(always)]
            |nth| {
                run(place(nth)).store(start << 16 | lengths[nth], Relaxed, Block);
                start += lengths[nth];
            },
        );
        block::sync();
        each(
            #[inline(always)]
            |nth| unsafe {
                let start = run(owners[nth]).load(Relaxed, Block) >> 16;
                self.rows.set_unchecked((start + ranks[nth]) as usize, rows[nth]);
            },
        );
        block::sync();
        owners
    }

    /// The owner of each of this thread's keys among the first `len` of a tile, or [`END`]. The whole
    /// warp calls it.
    #[inline(always)]
    fn owners(self, keys: [K; ROWS], homes: [usize; ROWS], len: u32) -> [u32; ROWS] {
        let after = |at: u32, key: K| {
            let index = (at & self.mask >> 1) as usize;
            let (found, next) =
                unsafe { (self.keys.get_unchecked(index), self.links.get_unchecked(index)) };
            if at == END || found == key { at } else { next }
        };
        let firsts = each(
            #[inline(always)]
            |nth| unsafe { self.slots.get_unchecked(homes[nth]) },
        );
        let mut places = each(
            #[inline(always)]
            |nth| if place(nth) < len { firsts[nth] } else { END },
        );
        // Most keys are first in their chains, so all rows take the first step together.
        let mut moved = 0u32;
        each(
            #[inline(always)]
            |nth| {
                let next = after(places[nth], keys[nth]);
                (moved, places[nth]) = (moved | u32::from(next != places[nth]) << nth, next);
            },
        );
        each(
            #[inline(always)]
            |nth| {
                let mut has_moved = moved >> nth & 1 != 0;
                while has_moved {
                    let next = after(places[nth], keys[nth]);
                    (has_moved, places[nth]) = (next != places[nth], next);
                }
                Lanes::FULL.sync();
            },
        );
        places
    }

    /// The word of the run of `owner`, or zero for [`END`]. If it `marks`, that run becomes [`MATCHED`].
    #[inline(always)]
    fn run_of(self, owner: u32, marks: bool) -> u32 {
        let run = unsafe { self.runs.at_unchecked((owner & self.mask >> 1) as usize) };
        let word = match marks {
            true if owner == END => 0,
            true => run.fetch_or(MATCHED, Relaxed, Block),
            false => run.load(Relaxed, Block),
        };
        if owner == END { 0 } else { word & !MATCHED }
    }

    /// Writes a pair of each lane's `row` with each row of its `run`, from `next` on, and moves that
    /// on. The whole warp calls it.
    ///
    /// # Safety
    ///
    /// Those places are the warp's alone, and lie in both sides.
    #[inline(always)]
    unsafe fn write<R: Pod + From<u32>>(self, row: R, run: u32, sides: &mut [*mut R; 2]) {
        const LONG: u32 = 16;
        let put = |sides: [*mut R; 2], nth: u32, row: R, from: u32| unsafe {
            let other = self.rows.get_unchecked(from as usize);
            Output::from_raw_parts(sides[0].add(nth as usize), 1).write(0, row);
            Output::from_raw_parts(sides[1].add(nth as usize), 1).write(0, other.into());
        };
        let after = |[a, b]: [*mut R; 2], len: u32| {
            [a.wrapping_add(len as usize), b.wrapping_add(len as usize)]
        };
        let (start, len, mut turn) = (run >> 16, run & 0xFFFF, 0);
        // The lanes write one row of each short run at a time, side by side.
        loop {
            let is_busy = turn < len && len < LONG;
            let busy = Lanes::FULL.ballot(is_busy);
            if is_busy {
                put(*sides, busy.below_me().count(), row, start + turn);
            }
            (*sides, turn) = (after(*sides, busy.count()), turn + 1);
            if !Lanes::FULL.any(turn < len || len >= LONG) {
                return;
            } else if busy.count() == 0 {
                break;
            }
        }
        let mut long = Lanes::FULL.ballot(len >= LONG).bits();
        while long != 0 {
            let owner = long.trailing_zeros();
            let (row, run, mut nth) =
                (Lanes::FULL.shuffle(row, owner), Lanes::FULL.shuffle(run, owner), lane());
            while nth < run & 0xFFFF {
                put(*sides, nth, row, (run >> 16) + nth);
                nth += 32;
            }
            (*sides, long) = (after(*sides, run & 0xFFFF), long & (long - 1));
        }
    }
}

/// What all blocks of `join_bins` share.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Joining<'a> {
    /// Block `n` takes the task `n * stride`.
    pub tasks: View<'a, Task>,
    /// See `tasks`.
    pub stride: usize,
    /// What the hash mixes into a key.
    pub seed: u64,
    /// The side that is in the tables.
    pub build: BinnedSide<'a>,
    /// The other side.
    pub probe: BinnedSide<'a>,
}

/// Counts pairs in the first word of `report`, and writes them from there on while there is room.
/// The second word counts the probing rows of a sample. A block has a power of two of threads, from 32 to 512.
#[kernel(
    instances(
        join_bins_4_4<u32, u32>, join_bins_4_8<u32, u64>, join_bins_8_4<u64, u32>, join_bins_8_8<u64, u64>
    ),
    max_block_threads = 512,
    min_blocks_per_sm = 2
)]
pub fn join_bins<K: Integer + PartialEq, R: Pod + From<u32> + core::ops::Add<Output = R>>(
    joining: Joining<'_>,
    build_keys: View<'_, K>,
    probe_keys: View<'_, K>,
    first_row: R,
    probe_rows: Output<'_, R>,
    build_rows: Output<'_, R>,
    report: AtomicView<'_, u64>,
) {
    let Joining { tasks, stride, seed, build, probe } = joining;
    let [start, end, mut next, last] = tasks.get(grid::block_index()[0] as usize * stride);
    let (own, table) = (start as usize..end as usize, Table::<K>::new(seed));
    let owners = table.build(
        load(build_keys.slice(own.clone())),
        load(build.rows.slice(own.clone())),
        end - start,
    );
    if stride != 1 && place(0) == 0 {
        report.at(1).fetch_add((last - next).into(), Relaxed, Device);
    }
    let room = probe_rows.len().min(build_rows.len());
    while next < last {
        let tile = next as usize..last as usize;
        let (keys, rows) = (load(probe_keys.slice(tile.clone())), load(probe.rows.slice(tile)));
        let found = table.owners(
            keys,
            each(
                #[inline(always)]
                |nth| table.home(keys[nth]) as usize,
            ),
            last - next,
        );
        let (runs, mut mine) = (
            each(
                #[inline(always)]
                |nth| table.run_of(found[nth], !build.marks.is_empty()),
            ),
            0,
        );
        each(
            #[inline(always)]
            |nth| mine += runs[nth] & 0xFFFF,
        );
        let count = Lanes::FULL.sum(mine);
        let first = take_places(report, count);
        if first + count as usize <= room {
            let mut sides =
                [probe_rows.as_ptr().wrapping_add(first), build_rows.as_ptr().wrapping_add(first)];
            // SAFETY: the warp has taken these places, and they lie in both sides.
            each(
                #[inline(always)]
                |nth| unsafe { table.write(first_row + rows[nth].into(), runs[nth], &mut sides) },
            );
        }
        if !probe.marks.is_empty() {
            each(
                #[inline(always)]
                |nth| {
                    if runs[nth] != 0 {
                        probe.mark(rows[nth])
                    }
                },
            );
        }
        next += block::shape()[0] * ROWS as u32;
    }
    if !build.marks.is_empty() {
        block::sync();
        each(
            #[inline(always)]
            |nth| {
                if place(nth) < end - start && table.runs.get(owners[nth] as usize) & MATCHED != 0 {
                    build.mark(build.rows.get(own.start + place(nth) as usize));
                }
            },
        );
    }
}
