//! Scans, selections and sorts, in a block and across the grid.

use interwarp_gpu::scan::ScannerView;
use interwarp_gpu::{Pod, ScatterView, Shared, View, block, grid, kernel};

/// Values with an operation that does not commute.
pub trait Monoid: Pod {
    /// What leaves a value unchanged.
    const IDENTITY: Self;
    /// Does `self` and then `next`.
    fn then(self, next: Self) -> Self;
}

/// The function `x * high + low`, on 16 bits.
impl Monoid for u32 {
    const IDENTITY: Self = 1 << 16;

    #[inline(always)]
    fn then(self, next: Self) -> Self {
        let (factor, next_factor) = (self >> 16 | 1, next >> 16 | 1);
        let added = self.wrapping_mul(next_factor).wrapping_add(next);
        factor.wrapping_mul(next_factor) << 16 | added & 0xFFFF
    }
}

/// Three such functions side by side.
impl Monoid for [u32; 3] {
    const IDENTITY: Self = [u32::IDENTITY; 3];

    #[inline(always)]
    fn then(self, next: Self) -> Self {
        [self[0].then(next[0]), self[1].then(next[1]), self[2].then(next[2])]
    }
}

/// Writes the exclusive scan of `values`, and behind it their total.
#[kernel(instances(compose_4<u32>, compose_12<[u32; 3]>))]
pub fn compose<T: Monoid>(
    values: View<'_, T>,
    out: ScatterView<'_, T>,
    scanner: ScannerView<'_, T>,
) {
    let (load, store) = (|index| values.get(index), |index, value| out.set(index, value));
    let total = scanner.exclusive(values.len(), T::IDENTITY, T::then, load, store);
    if let (Some(total), 0) = (total, block::rank()) {
        out.set(values.len(), total);
    }
}

/// Writes the greatest value up to each.
#[kernel]
pub fn records(values: View<'_, u64>, out: ScatterView<'_, u64>, scanner: ScannerView<'_, u64>) {
    let load = |index| values.get(index);
    scanner.inclusive(values.len(), 0, u64::max, load, |index, value| out.set(index, value));
}

/// Copies the values that differ from the one before. The block that finishes last adds them up,
/// and writes their number and their sum to `totals`.
#[kernel]
pub fn dedup(
    values: View<'_, u64>,
    out: ScatterView<'_, u64>,
    totals: ScatterView<'_, u64>,
    scanner: ScannerView<'_, u64>,
) {
    let is_first = |index, value| index == 0 || values.get(index - 1) != value;
    let store = |place, value| out.set(place, value);
    if let Some(kept) = scanner.select(values.len(), |index| values.get(index), is_first, store) {
        let mine = (block::rank() as usize..kept).step_by(block::threads() as usize);
        let sum = block::reduce(mine.map(|place| out.get(place)).sum(), u64::wrapping_add);
        if block::rank() == 0 {
            totals.set(0, kept as u64);
            totals.set(1, sum);
        }
    }
}

/// Brings the block's `len` elements into dynamic shared memory, and writes back what `work` leaves.
#[inline(always)]
fn on_tile<T: Pod>(
    elements: ScatterView<'_, T>,
    len: usize,
    work: impl Fn(Shared<T>) -> Shared<T>,
) {
    let elements = elements.slice(grid::block_rank() * len..);
    let mine = |len| (block::rank() as usize..len).step_by(block::threads() as usize);
    let tile = Shared::<T>::dynamic().slice(..len);
    mine(len).for_each(|index| tile.set(index, elements.get(index)));
    let tile = work(tile);
    mine(tile.len()).for_each(|index| elements.set(index, tile.get(index)));
}

/// Sorts those of each block's `len` numbers that are no multiples of a half, and moves them to the front.
#[kernel]
pub fn sort_fractions(numbers: ScatterView<'_, f32>, len: usize) {
    on_tile(numbers, len, |tile| {
        let fractions = block::select(tile, |number| (2.0 * number) as i32 as f32 != 2.0 * number);
        block::sort(fractions);
        fractions
    });
}

/// Sorts each block's `len` rows by their first word.
#[kernel(instances(sort_rows_8<2>, sort_rows_12<3>))]
pub fn sort_rows<const N: usize>(rows: ScatterView<'_, [u32; N]>, len: usize) {
    on_tile(rows, len, |tile| {
        block::sort_by(tile, |a, b| a[0].cmp(&b[0]));
        tile
    });
}
