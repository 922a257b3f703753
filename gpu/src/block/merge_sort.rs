//! A block's stable merge sort, of an array in shared memory.
//!
//! Each thread sorts a short run in its registers. Then runs are merged in pairs until one is
//! left. In every round each thread produces the same places of the array, and finds by bisection
//! where their elements start in the two runs.

use core::cmp::Ordering;

use bytemuck::Pod;

use super::{rank, sync, threads};
use crate::unroll::{MOST_TURNS, unrolled};
use crate::{Shared, arch};

/// The elements that a thread holds. An odd number spreads the threads over the banks.
const fn run_len<T>() -> usize {
    if size_of::<T>() <= 8 { 17 } else { 5 }
}

/// Sorts `tile` in place. Equal elements keep their order. For numbers, [`sort`](super::sort) is faster.
///
/// Every thread passes the same tile. The call begins and ends with a barrier, and needs no other
/// shared memory. If `compare` is no total order, some elements may take the place of others.
///
/// # Panics
///
/// If the tile has more than 16 elements for each thread of the block, or more than 4 where an
/// element has over 8 bytes.
///
/// ```
/// use interwarp_gpu::{Shared, block};
/// /// Brings the heaviest of some pairs of a weight and a name to the front.
/// fn heaviest_first(pairs: Shared<[u32; 2]>) {
///     block::sort_by(pairs, |a, b| b[0].cmp(&a[0]));
/// }
/// ```
#[inline(always)]
#[track_caller]
pub fn sort_by<T: Pod>(tile: Shared<T>, compare: impl Fn(&T, &T) -> Ordering) {
    let is_less = |a, b| compare(&a, &b).is_lt();
    let each = run_len::<T>();
    if tile.len() > (each - 1) * threads() as usize {
        arch::trap("the tile has too many elements for the block's threads to sort");
    }
    let (len, first) = (tile.len() as u32, rank() * each as u32);
    // The places that this thread lacks repeat the last element, and are never written.
    // SAFETY: only a thread that has elements reads, so the tile has a last one.
    let get = |place: u32| unsafe { tile.get_unchecked(place.min(len - 1) as usize) };
    let (is_active, mut held) = (first < len, [T::zeroed(); MOST_TURNS]);
    sync();
    if is_active {
        let mut greatest = get(first);
        unrolled(
            each,
            #[inline(always)]
            |nth| {
                let element = get(first + nth as u32);
                if is_less(greatest, element) {
                    greatest = element;
                }
                // What the thread lacks stays behind its elements, since the sort is stable.
                held[nth] = if first + (nth as u32) < len { element } else { greatest };
            },
        );
        sort_in_registers(&mut held, each, is_less);
    }
    // How many threads have the elements of one sorted run.
    let mut run_threads = 1;
    loop {
        sync();
        unrolled(
            each,
            #[inline(always)]
            |nth| {
                if first + (nth as u32) < len {
                    // SAFETY: the place is below the length.
                    unsafe { tile.set_unchecked(first as usize + nth, held[nth]) };
                }
            },
        );
        sync();
        let run = run_threads * each as u32;
        if run >= len {
            return;
        }
        if is_active {
            let start = (rank() & !(2 * run_threads - 1)) * each as u32;
            let ends = [len.min(start + run), len.min(start + 2 * run)];
            let mut next = starts_in_runs(start, ends, first, get, is_less);
            let mut heads = [get(next[0]), get(next[1])];
            unrolled(
                each,
                #[inline(always)]
                |nth| {
                    let takes_right =
                        (next[1] < ends[1]) & ((next[0] >= ends[0]) | is_less(heads[1], heads[0]));
                    held[nth] = if takes_right { heads[1] } else { heads[0] };
                    if nth + 1 < each {
                        let place = if takes_right { next[1] } else { next[0] } + 1;
                        let head = get(place);
                        next = if takes_right { [next[0], place] } else { [place, next[1]] };
                        heads = if takes_right { [heads[0], head] } else { [head, heads[1]] };
                    }
                },
            );
        }
        run_threads *= 2;
    }
}

/// An odd-even transposition sort, which swaps only neighbours, and so is stable.
#[inline(always)]
fn sort_in_registers<T: Pod>(
    held: &mut [T; MOST_TURNS],
    len: usize,
    is_less: impl Fn(T, T) -> bool,
) {
    // Each turn is an even and an odd round.
    let mut turn = 0;
    while turn < len.div_ceil(2) as u32 {
        unrolled(
            len - 1,
            #[inline(always)]
            |nth| {
                let low = 2 * (nth % (len / 2)) + nth / (len / 2);
                let (a, b) = (held[low], held[low + 1]);
                (held[low], held[low + 1]) = if is_less(b, a) { (b, a) } else { (a, b) };
            },
        );
        turn += 1;
    }
}

/// Two sorted runs lie from `start` to `ends[0]`, and from there to `ends[1]`. Returns where in each
/// the elements begin that their merge puts at `place` or later.
#[inline(always)]
fn starts_in_runs<T>(
    start: u32,
    ends: [u32; 2],
    place: u32,
    get: impl Fn(u32) -> T,
    is_less: impl Fn(T, T) -> bool,
) -> [u32; 2] {
    // The two results add up to this.
    let sum = ends[0] + place;
    let (mut low, mut high) = (start.max(sum.saturating_sub(ends[1])), place.min(ends[0]));
    while low < high {
        let middle = (low + high) / 2;
        if is_less(get(sum - 1 - middle), get(middle)) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    [low, sum - low]
}
