//! A *directory* finds an index's short keys in two reads, whatever their columns.
//!
//! The keys' records lie in the order of their ids. A table that is at most half full has a
//! slot of 32 bits for each: one more than the id, under some bits of the record's hash.

use interwarp_gpu::__private::partition::hash;
use interwarp_gpu::__private::unrolled;
use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::warp::{Lanes, lane};
use interwarp_gpu::{AtomicView, Item, KernelArg, Output, Pod, View, grid, kernel};

use super::records::{ANY, NUMBERS, ONE_STRING, ShortKeys};

/// The rows that a warp of `directory_find` takes at a time.
pub const FIND_TILE: usize = 256;

/// The dimensions of a directory.
#[derive(Clone, Copy, Item)]
#[repr(C)]
pub struct DirectoryShape {
    /// Picks the hash function.
    pub seed: u64,
    /// The number of keys.
    pub len: u32,
    /// The number of buckets, each of four slots.
    pub buckets: u32,
    /// The bits of a slot that come from the hash. They lie above those of `len`.
    pub tag_mask: u32,
}

impl DirectoryShape {
    /// The first bucket that a record tries, and its tag.
    #[inline(always)]
    fn home<const WORDS: usize>(self, record: [u64; WORDS]) -> (u32, u32) {
        let mut mixed = self.seed;
        unrolled(
            WORDS,
            #[inline(always)]
            |nth| mixed = hash(record[nth] ^ mixed ^ mixed >> 29, 0),
        );
        (
            (((mixed >> 32) * u64::from(self.buckets)) >> 32) as u32,
            (mixed >> 8) as u32 & self.tag_mask,
        )
    }

    #[inline(always)]
    fn after(self, bucket: u32) -> u32 {
        if bucket + 1 == self.buckets { 0 } else { bucket + 1 }
    }
}

/// Packs distinct keys, which all fit, and gives each a slot among the zeroed `slots`.
#[kernel(instances(directory_fill_1<1>, directory_fill_2<2>, directory_fill_4<4>, directory_fill_8<8>))]
pub fn directory_fill<const WORDS: usize>(
    keys: ShortKeys<'_>,
    shape: DirectoryShape,
    records: Output<'_, u64>,
    slots: AtomicView<'_, u32>,
) {
    for id in grid::indices(shape.len as usize) {
        let record = if keys.form() == ONE_STRING {
            keys.pack::<WORDS, ONE_STRING>(id)
        } else {
            keys.pack::<WORDS, ANY>(id)
        }
        .0;
        // SAFETY: the id is this thread's alone.
        unrolled(
            WORDS,
            #[inline(always)]
            |nth| unsafe { records.write(WORDS * id + nth, record[nth]) },
        );
        let (bucket, tag) = shape.home(record);
        let mut slot = 4 * bucket as usize;
        while slots.at(slot).compare_exchange(0, tag | (id as u32 + 1), Relaxed, Device).is_err() {
            slot = if slot + 1 == slots.len() { 0 } else { slot + 1 };
        }
    }
}

/// A directory that has been filled. Both arrays are aligned to 16 bytes.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Directory<'a> {
    /// Its dimensions.
    pub shape: DirectoryShape,
    /// The words of its records.
    pub records: View<'a, u64>,
    /// Its slots.
    pub slots: View<'a, u32>,
}

/// # Safety
///
/// The bytes are aligned for `T`, and have so many.
#[inline(always)]
unsafe fn element<T: Pod>(bytes: View<'_, impl Pod>, index: usize) -> T {
    // SAFETY: the caller vouches for it.
    unsafe { View::from_raw_parts(bytes.as_ptr().cast::<T>().add(index), 1).get_unchecked(0) }
}

impl Directory<'_> {
    #[inline(always)]
    fn has<const WORDS: usize>(self, id: u32, record: [u64; WORDS]) -> bool {
        if WORDS == 1 {
            return self.records.get(id as usize) == record[0];
        }
        let mut difference = 0;
        unrolled(
            WORDS / 2,
            #[inline(always)]
            |nth| {
                // SAFETY: the id is below the number of records.
                let [low, high]: [u64; 2] = bytemuck::cast(unsafe {
                    element::<u128>(self.records, WORDS / 2 * id as usize + nth)
                });
                difference |= low ^ record[2 * nth] | high ^ record[2 * nth + 1];
            },
        );
        difference == 0
    }

    /// The id of `record`, or all ones.
    #[inline(always)]
    fn find<const WORDS: usize>(self, record: [u64; WORDS]) -> u32 {
        let ((mut bucket, tag), mut least) = (self.shape.home(record), 0);
        loop {
            // SAFETY: the bucket is one of the table's.
            let [a, b, c, d]: [u32; 4] =
                bytemuck::cast(unsafe { element::<u128>(self.slots, bucket as usize) });
            // A slot with another tag, or with none, gives a number that is no id.
            let id = |slot: u32| {
                Some((slot ^ tag).wrapping_sub(1)).filter(|&id| id >= least).unwrap_or(u32::MAX)
            };
            let id = id(a).min(id(b)).min(id(c).min(id(d)));
            if id < self.shape.len {
                if self.has(id, record) {
                    return id;
                }
                least = id + 1;
            } else if d == 0 {
                return u32::MAX;
            } else {
                (bucket, least) = (self.shape.after(bucket), 0);
            }
        }
    }
}

/// Writes the id of each row, or all ones, and whether it has one. Unless `missed` is empty, it
/// reports how many have none, and lists as many of those as fit, in no set order.
#[kernel(
    instances(
        directory_find_numbers_1<1, NUMBERS>, directory_find_numbers_2<2, NUMBERS>,
        directory_find_numbers_4<4, NUMBERS>, directory_find_string_2<2, ONE_STRING>,
        directory_find_string_4<4, ONE_STRING>, directory_find_string_8<8, ONE_STRING>,
        directory_find_any_2<2, ANY>, directory_find_any_4<4, ANY>, directory_find_any_8<8, ANY>,
    ),
    max_block_threads = 256,
    min_blocks_per_sm = 5
)]
pub fn directory_find<const WORDS: usize, const FORM: u8>(
    keys: ShortKeys<'_>,
    directory: Directory<'_>,
    ids: Output<'_, u32>,
    found: Output<'_, u8>,
    missed: Output<'_, u32>,
    report: AtomicView<'_, u64>,
) {
    let (rows, mut first) = (keys.first.rows, grid::rank() / 32 * FIND_TILE + lane() as usize);
    while first - (lane() as usize) < rows {
        let (mut row, mut misses) = (first, 0u32);
        while row < rows.min(first + FIND_TILE) {
            let (record, fits) = keys.pack::<WORDS, FORM>(row);
            let id = if fits { directory.find(record) } else { u32::MAX };
            // SAFETY: the row is this thread's alone.
            unsafe {
                if !ids.is_empty() {
                    ids.write(row, id);
                }
                if !found.is_empty() {
                    found.write(row, (id != u32::MAX).into());
                }
            }
            misses |= u32::from(id == u32::MAX) << ((row - first) as u32 / 32);
            row += 32;
        }
        if !missed.is_empty() && Lanes::FULL.any(misses != 0) {
            let scan = Lanes::FULL.scan(misses.count_ones(), |a, b| a + b);
            let take = || report.at(0).fetch_add(scan.total.into(), Relaxed, Device);
            let mut end = Lanes::FULL.broadcast(if lane() == 0 { take() } else { 0 }) as usize
                + scan.inclusive as usize;
            while misses != 0 && end <= missed.len() {
                // SAFETY: the warp has taken these places, and each lane has its own.
                unsafe { missed.write(end - 1, first as u32 + 32 * misses.trailing_zeros()) };
                (end, misses) = (end - 1, misses & (misses - 1));
            }
        }
        first += grid::threads() / 32 * FIND_TILE;
    }
}
