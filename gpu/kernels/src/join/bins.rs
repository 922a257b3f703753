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

/// The dynamic shared memory of [`join_bins`], whose block has [`ROWS`] build rows for each thread.
pub fn join_shared_bytes(threads: usize, key_bytes: usize) -> usize {
    16 + threads * ROWS * (key_bytes + 16)
}

/// In a run's word, the flag that says that some probing row has its key. Below it are the run's
/// start from bit 16 on, and its length.
const MATCHED: u32 = 1 << 31;

/// A task's build rows. The first row of a key to claim a slot is that key's *owner*.
#[derive(Clone, Copy)]
struct Table<K: 'static> {
    /// The number of slots, which is a power of two, less one.
    mask: u32,
    seed: u64,
    /// The rows that runs have taken so far.
    used: Shared<u32>,
    /// Zero, or one more than the place of an owner.
    slots: Shared<u32>,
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
        let keys = Shared::<K>::dynamic().slice((16 + 16 * len) / size_of::<K>()..).slice(..len);
        let (slots, runs, rows) =
            (words.slice(4..), words.slice(4 + 2 * len..), words.slice(4 + 3 * len..));
        Self { mask: 2 * len as u32 - 1, seed, used: words, slots, keys, runs, rows }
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
                self.runs.set_unchecked(place(nth) as usize, 0);
                self.slots.set_unchecked(place(nth) as usize, 0);
                self.slots.set_unchecked(place(nth + ROWS) as usize, 0);
            },
        );
        if place(0) == 0 {
            self.used.set(0, 0);
        }
        block::sync();
        let owners = each(
            #[inline(always)]
            |nth| if place(nth) < len { self.claim(keys[nth], place(nth)) } else { place(nth) },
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

    /// The owner of `key`, which is at the place `mine`. At most half the slots are ever taken.
    #[inline(always)]
    fn claim(self, key: K, mine: u32) -> u32 {
        let mut slot = self.home(key);
        loop {
            match unsafe { self.slots.at_unchecked(slot as usize) }.compare_exchange(
                0,
                mine + 1,
                Relaxed,
                Block,
            ) {
                Ok(_) => return mine,
                Err(other) if unsafe { self.keys.get_unchecked(other as usize - 1) } == key => {
                    return other - 1;
                }
                Err(_) => slot = (slot + 1) & self.mask,
            }
        }
    }

    /// The word of the run of `key`, or zero. If it `marks`, that run becomes [`MATCHED`].
    #[inline(always)]
    fn find(self, key: K, marks: bool) -> u32 {
        let (mut slot, mut owner);
        slot = self.home(key);
        while {
            owner = unsafe { self.slots.get_unchecked(slot as usize) };
            owner != 0 && unsafe { self.keys.get_unchecked(owner as usize - 1) } != key
        } {
            slot = (slot + 1) & self.mask;
        }
        if owner == 0 {
            return 0;
        }
        let run = unsafe { self.runs.at_unchecked(owner as usize - 1) };
        let word = run.load(Relaxed, Block);
        if marks {
            run.store(word | MATCHED, Relaxed, Block);
        }
        word & !MATCHED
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
            if busy.count() == 0 {
                break;
            } else if is_busy {
                put(*sides, busy.below_me().count(), row, start + turn);
            }
            (*sides, turn) = (after(*sides, busy.count()), turn + 1);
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

/// What all blocks of [`join_bins`] share.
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
        let mut mine = 0;
        let runs = each(
            #[inline(always)]
            |nth| {
                let run = if next + place(nth) < last {
                    table.find(keys[nth], !build.marks.is_empty())
                } else {
                    0
                };
                mine += run & 0xFFFF;
                run
            },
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
