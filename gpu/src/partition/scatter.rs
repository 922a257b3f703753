//! One pass. A block sorts a tile in shared memory, reserves a place in each bin
//! with one atomic, and writes the rows of a bin side by side.

use bytemuck::{Pod, Zeroable};

use super::{ROWS, Share, across_block, shared_at};
use crate::atomic::{Relaxed, Scope};
use crate::warp::{self, Lanes};
use crate::{AtomicView, Output, View, arch, block, grid};

/// Which bits of a bin's number a pass sorts by, and what it moves.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pass {
    /// How many low bits it ignores.
    pub shift: u32,
    /// The bits by which its input is sorted already.
    pub sorted: u32,
    /// The bytes of a row's payload: 0, 4, 8 or 16. With no input, it is the row's number.
    /// With 0 and an output, that gets where each row went, in a call of one pass.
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

/// The way that each row took in a pass, by which other columns can follow it.
#[derive(Clone, Copy)]
pub struct Routes<'a> {
    /// Each row's place in its sorted tile.
    pub places: Output<'a, u16>,
    /// The new row of each such place.
    pub destinations: Output<'a, u32>,
}

/// The dynamic shared memory of [`scatter`], for rows of this many bytes.
pub fn scatter_shared_bytes(threads: usize, row_bytes: usize) -> usize {
    16 + threads * (8 + ROWS * row_bytes)
}

/// Moves this block's tile to the bins, whose next free rows `cursors` holds. A pass with no payload
/// can write the `routes`, which have a row for each key.
///
/// # Safety
///
/// The ranges of rows that the cursors hand out lie in both outputs, and do not
/// overlap. `payload` is aligned to its width. The block has [`scatter_shared_bytes`].
#[inline(always)]
pub unsafe fn scatter<K: Pod>(
    keys: Move<'_, K>,
    payload: Move<'_, u32>,
    routes: Option<Routes<'_>>,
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
    let local = |key| bin_of(key).wrapping_sub(base).min(threads - 1);

    let stage = 16 + 8 * threads;
    let key_bytes = threads * (ROWS * size_of::<K>()) as u32;
    // SAFETY: they follow each other as in `scatter_shared_bytes`. Bins are below
    // `threads`, but for one more start, and places are below the rows of a tile.
    let (used, jumps, starts, staged_keys) = unsafe {
        let words = shared_at::<u32>;
        (words(0).at(0), words(4), words(4 + 4 * threads), shared_at::<K>(stage))
    };

    starts.at(me as usize).store(0, Relaxed, Scope::Block);
    if me == 0 {
        used.store(0, Relaxed, Scope::Block);
        // What a short tile lacks goes to one more bin, behind its rows.
        starts.at(threads as usize).store(0, Relaxed, Scope::Block);
    }
    block::sync();
    let bins = each_row!(|nth| local(held[nth]).max(u32::from(!share.has(nth)) * threads));
    let ranks = each_row!(|nth| starts.at(bins[nth] as usize).fetch_add(1, Relaxed, Scope::Block));
    block::sync();

    let count = starts.at(me as usize).load(Relaxed, Scope::Block);
    let mut reserved = 0;
    if count != 0 && me < rest {
        reserved = cursors.at((base + me) as usize).fetch_add(count, Relaxed, Scope::Device);
    }
    let first = room_in_tile(count, |rows| used.fetch_add(rows, Relaxed, Scope::Block));
    starts.at(me as usize).store(first, Relaxed, Scope::Block);
    if me == 0 {
        starts.at(threads as usize).store(rows, Relaxed, Scope::Block);
    }
    block::sync();

    let start_of = |bin: u32| starts.at(bin as usize).load(Relaxed, Scope::Block);
    let places = each_row!(|nth| start_of(bins[nth]) + ranks[nth]);
    // SAFETY: each row has its own place.
    each_row!(|nth| unsafe { staged_keys.write(places[nth] as usize, held[nth]) });

    let tile = StagedTile {
        share,
        places,
        rows,
        stage: stage + key_bytes,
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
            unsafe { arch::write(keys.to.as_ptr().add(row as usize), key) };
            row as usize
        },
    };
    match pass.width {
        0 => {
            (tile.finish_staging)();
            across_block(rows, |place| {
                let row = (tile.move_key)(place) as u32;
                if let Some(routes) = routes {
                    // SAFETY: the place is this thread's alone.
                    unsafe { routes.destinations.write(start + place, row) };
                }
            });
            if let Some(routes) = routes {
                each_row!(|nth| if share.has(nth) {
                    // SAFETY: the row is this thread's alone.
                    unsafe { routes.places.write(share.row(nth), places[nth] as u16) };
                });
            }
            if !payload.to.is_empty() {
                each_row!(|nth| if share.has(nth) {
                    let jump = jumps.at(bins[nth] as usize).load(Relaxed, Scope::Block);
                    // SAFETY: the row is this thread's alone.
                    unsafe { payload.to.write(share.row(nth), jump.wrapping_add(places[nth])) };
                });
            }
        }
        4 => {
            let numbers = each_row!(|nth| share.row(nth) as u32);
            let held = if payload.from.is_empty() { numbers } else { share.load(payload.from) };
            tile.write(held, payload.to);
        }
        // SAFETY: the caller vouches for the alignment.
        8 => tile.carry::<u64>(unsafe { payload.cast() }),
        // SAFETY: as above.
        _ => tile.carry::<u128>(unsafe { payload.cast() }),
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
struct StagedTile<F, M> {
    share: Share,
    places: [u32; ROWS],
    rows: u32,
    /// Where the payload is staged.
    stage: u32,
    finish_staging: F,
    /// Writes the key at a place of the tile to its bin, and returns its new row.
    move_key: M,
}

impl<F: Fn(), M: Fn(usize) -> usize> StagedTile<F, M> {
    #[inline(always)]
    fn carry<P: Pod>(self, payload: Move<'_, P>) {
        let held = self.share.load(payload.from);
        self.write(held, payload.to);
    }

    #[inline(always)]
    fn write<P: Pod>(self, held: [P; ROWS], to: Output<'_, P>) {
        // SAFETY: there is room for a tile of this payload.
        let stage = unsafe { shared_at::<P>(self.stage) };
        // SAFETY: each row has its own place.
        each_row!(|nth| unsafe { stage.write(self.places[nth] as usize, held[nth]) });
        (self.finish_staging)();
        // SAFETY: a barrier follows the staging, and the row is this thread's alone.
        across_block(self.rows, |place| unsafe {
            let element = stage.read(place);
            arch::write(to.as_ptr().add((self.move_key)(place)), element);
        });
    }
}
