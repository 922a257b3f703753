//! Running sums and selections, each in one pass.

use interwarp_gpu::__private::copy;
use interwarp_gpu::__private::scan::{partition, running_sum, tile_len};
use interwarp_gpu::scan::ScannerView;
use interwarp_gpu::{KernelArg, Number, Output, Pod, Shared, View, block, kernel};

use crate::column::{InputColumn, OutputColumn};
use crate::test::Test;

/// The block size of these kernels.
pub const THREADS: u32 = 256;
/// The dynamic shared memory of a selection.
pub const STAGE_BYTES: usize = 128 * THREADS as usize;

/// A known shape turns the masks of the shuffles into constants.
#[inline(always)]
fn know_the_block() {
    assert!(matches!(block::shape(), [THREADS, 1, 1]));
}

/// Writes the sum before each element, or up to it if `is_inclusive` is 1.
///
/// An integer's sign makes no difference to a sum that wraps.
#[kernel(
    instances(running_sum_4<u32>, running_sum_8<u64>, running_sum_f32<f32>, running_sum_f64<f64>),
    unsafe(class = [size_of::<T>(), T::IS_FLOAT as usize]),
    max_block_threads = THREADS,
    min_blocks_per_sm = 2
)]
pub fn running_sums<T: Number>(
    input: View<'_, T>,
    out: Output<'_, T>,
    is_inclusive: u32,
    scanner: ScannerView<'_, T>,
) {
    know_the_block();
    assert!(input.len() == out.len());
    // SAFETY: they are equally long.
    unsafe { running_sum(scanner, input, out, is_inclusive == 1, T::wrapping_plus) };
}

/// Where a selection goes.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct Sides<'a> {
    /// Room for all rows.
    pub kept: OutputColumn<'a>,
    /// The same, or no bytes if the rows that are not kept are not wanted.
    pub others: OutputColumn<'a>,
    /// One element, for the number of rows that are kept.
    pub count: Output<'a, usize>,
}

impl Sides<'_> {
    /// Selects among `len` values. `store` gets each with the address of its row.
    #[inline(always)]
    fn fill<T: Pod>(
        self,
        scanner: ScannerView<'_, T>,
        len: usize,
        size: usize,
        load: impl Fn(usize) -> T,
        keep: impl Fn(usize, T) -> bool,
        store: impl Fn(T, *mut u8),
    ) {
        know_the_block();
        let (kept, others) = (self.kept.bytes(), self.others.bytes());
        assert!(kept.len() == len * size && (others.is_empty() || others.len() == len * size));
        assert!(Shared::<T>::dynamic().len() >= tile_len::<T>(THREADS as usize));
        let store = |is_kept, place: usize, value| {
            store(value, if is_kept { kept } else { others }.as_ptr().wrapping_add(place * size));
        };
        // SAFETY: the block and its shared memory have been checked.
        let count = unsafe { partition(scanner, len, !others.is_empty(), load, keep, store) };
        if let (Some(count), 0) = (count, block::rank()) {
            // SAFETY: one thread gets here.
            unsafe { self.count.write(0, count) };
        }
    }

    /// Selects among `values`, for whose type both sides are aligned.
    #[inline(always)]
    fn fill_with<T: Pod>(
        self,
        scanner: ScannerView<'_, T>,
        values: View<'_, T>,
        keep: impl Fn(usize, T) -> bool,
    ) {
        // SAFETY: a partition loads only below its length.
        let load = |index| unsafe { values.get_unchecked(index) };
        self.fill(
            scanner,
            values.len(),
            size_of::<T>(),
            load,
            keep,
            #[inline(always)]
            |value, to| {
                // SAFETY: the row lies in one of the sides, and is this value's alone.
                unsafe { Output::from_raw_parts(to.cast(), 1).write(0, value) }
            },
        );
    }
}

/// Keeps the numbers that pass.
#[kernel(
    instances(
        select_u32<u32>, select_i32<i32>, select_f32<f32>, select_u64<u64>, select_i64<i64>,
        select_f64<f64>,
    ),
    unsafe(class = [T::KIND]),
    max_block_threads = THREADS,
    min_blocks_per_sm = 4
)]
pub fn select_passing<T: Number>(
    values: View<'_, T>,
    test: Test,
    sides: Sides<'_>,
    scanner: ScannerView<'_, T>,
) {
    sides.fill_with(scanner, values, |_, value| test.accepts(value));
}

/// Keeps the words whose flag is not zero.
#[kernel(
    instances(select_flagged_4<u32>, select_flagged_8<u64>),
    unsafe(class = [size_of::<T>()]),
    max_block_threads = THREADS,
    min_blocks_per_sm = 4
)]
pub fn select_flagged<T: Pod>(
    values: View<'_, T>,
    flags: View<'_, u8>,
    sides: Sides<'_>,
    scanner: ScannerView<'_, T>,
) {
    assert!(flags.len() == values.len());
    // SAFETY: a partition asks only below its length.
    sides.fill_with(scanner, values, |index, _| unsafe { flags.get_unchecked(index) } != 0);
}

/// Keeps the rows of any size whose flag is not zero. It selects their numbers.
#[kernel(max_block_threads = THREADS)]
pub fn select_flagged_rows(
    values: InputColumn<'_>,
    flags: View<'_, u8>,
    sides: Sides<'_>,
    scanner: ScannerView<'_, u64>,
) {
    let size = values.size();
    assert!(flags.len() * size == values.bytes().len());
    let keep = |row, _| flags.get(row) != 0;
    sides.fill(
        scanner,
        flags.len(),
        size,
        |row| row as u64,
        keep,
        |row, to| {
            // SAFETY: both rows lie in their columns, and the second is this value's alone.
            unsafe { copy(values.bytes().as_ptr().add(row as usize * size), to, size) }
        },
    );
}
