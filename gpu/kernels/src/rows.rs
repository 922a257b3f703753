//! Moves rows to or from the places that a column of row numbers names.
//!
//! A row is `width` words, and each thread moves single words, so that wide rows are read and
//! written side by side.

use interwarp_gpu::__private::{MOST_TURNS, unrolled};
use interwarp_gpu::atomic::{Relaxed, Scope::Device};
use interwarp_gpu::{AtomicView, KernelArg, Output, Pod, View, grid, kernel};

use crate::column::InputColumn;

/// The words that a thread has in flight.
const DEPTH: usize = 4;

/// Row numbers, and where to report one that is out of range.
#[derive(Clone, Copy, KernelArg)]
#[repr(C)]
pub struct RowNumbers<'a> {
    /// Unsigned numbers of 4 or 8 bytes.
    pub numbers: InputColumn<'a>,
    /// What each must be below.
    pub limit: usize,
    /// The complement of the index of the first that is not, and then the limit.
    pub report: AtomicView<'a, u64>,
}

impl RowNumbers<'_> {
    #[inline(always)]
    fn get(self, index: usize) -> usize {
        self.numbers.bits(index) as usize
    }

    /// Reports the `row` at `index` if it is out of range, and says whether it is in range.
    #[inline(always)]
    fn check(self, index: usize, row: usize) -> bool {
        if row >= self.limit && self.report.at(0).load(Relaxed, Device) < !index as u64 {
            self.report.at(0).fetch_max(!index as u64, Relaxed, Device);
            self.report.at(1).store(self.limit as u64, Relaxed, Device);
        }
        row < self.limit
    }
}

/// The row of the word at `index`, and its place in that.
#[inline(always)]
fn row_and_place(index: usize, width: usize) -> (usize, usize) {
    if width == 1 { (index, 0) } else { (index / width, index % width) }
}

/// Fills each row of `out` with the row of `values` that its number names.
#[kernel(
    instances(gather_1<u8>, gather_2<u16>, gather_4<u32>, gather_8<u64>, gather_16<u128>),
    unsafe(class = [size_of::<W>()])
)]
pub fn gather_rows<W: Pod>(
    values: View<'_, W>,
    width: usize,
    rows: RowNumbers<'_>,
    out: Output<'_, W>,
) {
    let (mut first, step) = (grid::rank(), grid::threads());
    while first < out.len() {
        // A thread past the end reads the last word again, so no branch lies between the loads.
        let (mut sources, mut words) = ([(0, 0, 0); MOST_TURNS], [W::zeroed(); MOST_TURNS]);
        unrolled(
            DEPTH,
            #[inline(always)]
            |nth| {
                let (index, place) = row_and_place((first + nth * step).min(out.len() - 1), width);
                sources[nth] = (index, rows.get(index), place);
            },
        );
        unrolled(
            DEPTH,
            #[inline(always)]
            |nth| {
                let (index, row, place) = sources[nth];
                if rows.check(index, row) {
                    words[nth] = values.get(row * width + place);
                }
            },
        );
        unrolled(
            DEPTH,
            #[inline(always)]
            |nth| {
                if first + nth * step < out.len() {
                    // SAFETY: the word is this thread's alone.
                    unsafe { out.write(first + nth * step, words[nth]) };
                }
            },
        );
        first += DEPTH * step;
    }
}

/// Checks row numbers whose limit fits 32 bits, and writes them as that.
#[kernel]
pub fn narrow_rows(rows: RowNumbers<'_>, narrow: Output<'_, u32>) {
    for element in narrow.mine() {
        let row = rows.get(element.index());
        rows.check(element.index(), row);
        element.set(row as u32);
    }
}

/// Checks the row numbers ahead of a scatter. Unless `winners` is empty, each row that is named
/// gets there the index of one of the numbers that name it.
#[kernel]
pub fn check_rows(rows: RowNumbers<'_>, winners: AtomicView<'_, u64>) {
    for index in grid::indices(rows.numbers.rows()) {
        let row = rows.get(index);
        if rows.check(index, row) && !winners.is_empty() {
            winners.at(row).store(index as u64, Relaxed, Device);
        }
    }
}

/// Writes each row of `values` to the row of `out` that its number names, unless the check has
/// failed. Only rows of one word of 4 or 8 bytes, which one store writes, need no `winners`.
#[kernel(
    instances(scatter_1<u8>, scatter_2<u16>, scatter_4<u32>, scatter_8<u64>, scatter_16<u128>),
    unsafe(class = [size_of::<W>()])
)]
pub fn scatter_rows<W: Pod>(
    values: View<'_, W>,
    width: usize,
    rows: RowNumbers<'_>,
    winners: View<'_, u64>,
    out: Output<'_, W>,
) {
    if rows.report.at(0).load(Relaxed, Device) != 0 {
        return;
    }
    for word in grid::indices(values.len()) {
        let ((index, place), value) = (row_and_place(word, width), values.get(word));
        let row = rows.get(index);
        if !winners.is_empty() && winners.get(row) != index as u64 {
            continue;
        }
        let (to, bytes) = (row * width + place, bytemuck::bytes_of(&value));
        // SAFETY: all stores to words of 4 or 8 bytes are atomic, and any other word has one winner.
        unsafe {
            match size_of::<W>() {
                4 => store::<u32>(out, to, bytemuck::pod_read_unaligned(bytes)),
                8 => store::<u64>(out, to, bytemuck::pod_read_unaligned(bytes)),
                _ => out.write(to, value),
            }
        }
    }
}

/// # Safety
///
/// The elements of `out` are laid out as `A` is, and the launch accesses them only in this way.
#[inline(always)]
unsafe fn store<A: interwarp_gpu::atomic::Addable>(
    out: Output<'_, impl Pod>,
    index: usize,
    value: A,
) {
    // SAFETY: the caller vouches for the view.
    let words = unsafe { AtomicView::<A>::from_raw_parts(out.as_ptr().cast(), out.len()) };
    words.at(index).store(value, Relaxed, Device);
}
