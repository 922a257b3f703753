//! The safe and the unchecked ways to read and write shared memory and a scatter's view.

use interwarp_gpu::atomic::{Relaxed, Scope};
use interwarp_gpu::{
    AtomicView, Optional, Output, Pod, ScatterView, Shared, View, block, grid, kernel, shared,
};

/// Reverses each block's values in dynamic shared memory, and writes them to the `places`. The
/// block then reads those back, and swaps them between neighbours.
#[kernel(instances(
    scatter_bytes<[u8; 3]>,
    scatter_halves<[u16; 3]>,
    scatter_words<[u32; 3]>,
    scatter_longs<[u64; 2]>,
    scatter_wide<u128>
))]
pub fn scatter<T: Pod>(values: View<'_, T>, places: View<'_, u32>, out: ScatterView<'_, T>) {
    let (tile, me, rank) = (Shared::<T>::dynamic(), block::rank() as usize, grid::rank());
    tile.set(me, values.get(rank));
    block::sync();
    out.set(places.get(rank) as usize, tile.get(block::threads() as usize - 1 - me));
    block::sync();
    let neighbours = out.get(places.get(rank ^ 1) as usize);
    block::sync();
    out.set(places.get(rank) as usize, neighbours);
}

/// Passes the value at `indices[0]` through shared memory to `out`, and adds it to a total. Each
/// further index is that of the next access.
///
/// # Safety
///
/// On a GPU, the indices are in bounds.
#[kernel]
pub unsafe fn pass_on_unchecked(
    indices: [u32; 5],
    values: View<'_, u32>,
    out: ScatterView<'_, u32>,
    totals: AtomicView<'_, u32>,
) {
    let (tile, index) = (Shared::<u32>::dynamic().slice(..2), |n: usize| indices[n] as usize);
    // SAFETY: the caller vouches for the indices.
    unsafe {
        tile.set_unchecked(index(1), values.get_unchecked(index(0)));
        let value = tile.get_unchecked(index(2));
        out.set_unchecked(index(3), value);
        totals.at_unchecked(index(4)).fetch_add(value, Relaxed, Scope::Device);
    }
}

shared! {
    fn rows<const ROWS: usize, const IS_SPARE: bool>() -> [u32; 32 * ROWS];
}

/// Fills three arrays that only their const parameters tell apart, each with its length and its own
/// number, and gives each thread the first element of each.
#[kernel]
pub fn fill_generic_arrays(out: Output<'_, [u32; 3]>) {
    let fill = |array: Shared<u32>, number: u32| {
        (block::rank() as usize..array.len())
            .step_by(block::threads() as usize)
            .for_each(|index| array.set(index, array.len() as u32 + number));
    };
    fill(rows::<1, false>(), 0);
    fill(rows::<1, true>(), 1);
    fill(rows::<90, false>(), 2);
    block::sync();
    out.mine().for_each(|it| {
        it.set([rows::<1, false>().get(0), rows::<1, true>().get(0), rows::<90, false>().get(2879)])
    });
}

/// Halves each number that is there and even.
#[kernel]
pub fn halve(numbers: Output<'_, Optional<u64>>) {
    for element in numbers.mine() {
        element.set(
            element.get().get().filter(|number| number % 2 == 0).map(|number| number / 2).into(),
        );
    }
}
