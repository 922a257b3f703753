//! One pass. A block sorts a tile in shared memory, reserves a place in each bin
//! with one atomic, and writes the rows of a bin side by side.

use bytemuck::{Pod, Zeroable};

use super::{ROWS, Share, across_block};
use crate::atomic::{Relaxed, Scope};
use crate::warp::{self, Lanes};
use crate::{AtomicView, Output, Shared, View, arch, block, grid};

/// Which bits of a bin's number a pass sorts by, and what it moves.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pass {
    /// How many low bits it ignores.
    pub shift: u32,
    /// The bits by which its input is sorted already.
    pub sorted: u32,
    /// The bytes of a row's payload: 0, 4, 8 or 16. With no input, it is the row's number.
    pub width: u32,
}

// SAFETY: it is three integers.
unsafe impl Zeroable for Pass {}
// SAFETY: as above.
unsafe impl Pod for Pass {}

/// A column before and after a pass.
#[derive(Clone, Copy)]
pub struct Move<'a, T> {
    /// Before.
    pub from: View<'a, T>,
    /// After.
    pub to: Output<'a, T>,
}

impl<'a> Move<'a, u32> {
    /// The words are aligned for `T`.
    #[inline(always)]
    unsafe fn cast<T: Pod>(self) -> Move<'a, T> {
        let (Self { from, to }, words) = (self, size_of::<T>() / 4);
        // SAFETY: they cover no more bytes, and the caller vouches for the alignment.
        unsafe {
            Move {
                from: View::from_raw_parts(from.as_ptr().cast(), from.len() / words),
                to: Output::from_raw_parts(to.as_ptr().cast(), to.len() / words),
            }
        }
    }
}

/// The dynamic shared memory of [`scatter`], for rows of this many bytes.
pub fn scatter_shared_bytes(threads: usize, row_bytes: usize) -> usize {
    16 + threads * (8 + ROWS * row_bytes)
}

/// Moves this block's tile to the bins, whose next free rows `cursors` holds.
///
/// # Safety
///
/// The ranges of rows that the cursors hand out do not overlap. `payload` is
/// aligned to its width, or to 8 bytes.
#[inline(always)]
pub unsafe fn scatter<K: Pod>(
    keys: Move<'_, K>,
    payload: Move<'_, u32>,
    cursors: AtomicView<'_, u32>,
    pass: Pass,
    bin_of: impl Fn(K) -> u32,
) {
    let (me, threads) = (block::thread_index()[0], block::shape()[0]);
    let start = grid::block_index()[0] as usize * Share::tile();
    let rows = (keys.from.len() - start).min(Share::tile()) as u32;
    let share = Share::new(start, keys.from.len());
    let held = share.load(keys.from);

    // Each thread looks after one bin of a window. If there are more, the last
    // thread's stands for all the rest, whose rows reserve their own places.
    let bin_of = |key| bin_of(key) >> pass.shift;
    let base = bin_of(keys.from.get(start)) & pass.sorted;
    let rest = if cursors.len() as u32 - base > threads { threads - 1 } else { threads };
    let local = |key| (bin_of(key) - base).min(threads - 1);

    let words = Shared::<u32>::dynamic();
    let part = |first: u32, len: u32| words.slice(first as usize..(first + len) as usize);
    let (used, starts, jumps) = (words.at(0), part(4, threads), part(4 + threads, threads));
    let key_words = threads * (ROWS * size_of::<K>() / 4) as u32;
    let staged_keys = part(4 + 2 * threads, key_words).cast::<K>();
    let staged_payload = words.slice((4 + 2 * threads + key_words) as usize..);

    starts.at(me as usize).store(0, Relaxed, Scope::Block);
    if me == 0 {
        used.store(0, Relaxed, Scope::Block);
    }
    block::sync();
    let mut places = [0; ROWS];
    for nth in 0..ROWS {
        if share.has(nth) {
            let bin = local(held[nth]);
            places[nth] = bin << 16 | starts.at(bin as usize).fetch_add(1, Relaxed, Scope::Block);
        }
    }
    block::sync();

    let count = starts.at(me as usize).load(Relaxed, Scope::Block);
    let mut reserved = 0;
    if count != 0 && me < rest {
        reserved = cursors.at((base + me) as usize).fetch_add(count, Relaxed, Scope::Device);
    }
    let first = room_in_tile(count, |rows| used.fetch_add(rows, Relaxed, Scope::Block));
    starts.at(me as usize).store(first, Relaxed, Scope::Block);
    block::sync();

    for nth in 0..ROWS {
        if share.has(nth) {
            let first = starts.at((places[nth] >> 16) as usize).load(Relaxed, Scope::Block);
            places[nth] = first + (places[nth] & 0xFFFF);
            // SAFETY: each row has its own place.
            unsafe { staged_keys.write(places[nth] as usize, held[nth]) };
        }
    }

    let tile = Tile {
        share,
        places,
        rows,
        finish_staging: || {
            jumps.at(me as usize).store(reserved.wrapping_sub(first), Relaxed, Scope::Block);
            block::sync();
        },
        move_key: |place: usize| {
            // SAFETY: the barrier above follows the staging.
            let key = unsafe { staged_keys.read(place) };
            let bin = bin_of(key);
            let row = if bin - base < rest {
                let jump = jumps.at((bin - base) as usize).load(Relaxed, Scope::Block);
                jump.wrapping_add(place as u32)
            } else {
                arch::count("partition.stray");
                cursors.at(bin as usize).fetch_add(1, Relaxed, Scope::Device)
            };
            // SAFETY: a cursor gave this row to this thread alone.
            unsafe { keys.to.write(row as usize, key) };
            row as usize
        },
    };
    match pass.width {
        0 => {
            (tile.finish_staging)();
            across_block(rows, |place| _ = (tile.move_key)(place));
        }
        4 => {
            let mut held = [0; ROWS];
            if payload.from.is_empty() {
                (0..ROWS).for_each(|nth| held[nth] = share.row(nth) as u32);
            } else {
                held = share.load(payload.from);
            }
            tile.write(held, staged_payload, payload.to);
        }
        // SAFETY: the caller vouches for the alignment.
        8 => tile.carry::<u64>(unsafe { payload.cast() }, staged_payload),
        // SAFETY: as above.
        _ => tile.carry::<[u64; 2]>(unsafe { payload.cast() }, staged_payload),
    }
}

/// Where this thread's `count` rows start. The warp takes room for all of its own at once.
#[inline(always)]
fn room_in_tile(count: u32, take: impl FnOnce(u32) -> u32) -> u32 {
    let scan = Lanes::FULL.scan(count, |a, b| a + b);
    let first = if warp::lane() == 0 { take(scan.total) } else { 0 };
    Lanes::FULL.broadcast(first) + scan.inclusive - count
}

/// The part of a pass that depends on the payload's width.
struct Tile<F, M> {
    share: Share,
    places: [u32; ROWS],
    rows: u32,
    finish_staging: F,
    /// Writes the key at a place of the tile to its bin, and returns its new row.
    move_key: M,
}

impl<F: Fn(), M: Fn(usize) -> usize> Tile<F, M> {
    #[inline(always)]
    fn carry<P: Pod>(self, payload: Move<'_, P>, stage: Shared<u32>) {
        let held = self.share.load(payload.from);
        self.write(held, stage, payload.to);
    }

    #[inline(always)]
    fn write<P: Pod>(self, held: [P; ROWS], stage: Shared<u32>, to: Output<'_, P>) {
        let stage = stage.cast::<P>();
        for nth in 0..ROWS {
            if self.share.has(nth) {
                // SAFETY: each row has its own place.
                unsafe { stage.write(self.places[nth] as usize, held[nth]) };
            }
        }
        (self.finish_staging)();
        // SAFETY: a barrier follows the staging, and the row is this thread's alone.
        across_block(self.rows, |at| unsafe { to.write((self.move_key)(at), stage.read(at)) });
    }
}
