//! The columns to which groups are written.

use bytemuck::Pod;

use super::terms::{Term, Terms};
use super::totals::Totals;
use crate::kernel::Region;
use crate::partition::across_block;
use crate::{KernelArg, Output};

/// Where one value column's results go, with 4-byte words for types that vary in size.
/// Each is empty if it is not wanted.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(missing_docs, reason = "each field is named after its measure")]
pub struct Results<'a> {
    pub keys: Output<'a, u32>,
    pub count: Output<'a, u64>,
    pub sum: Output<'a, u64>,
    pub sum_sq: Output<'a, u64>,
    pub min: Output<'a, u32>,
    pub max: Output<'a, u32>,
    pub mean: Output<'a, f64>,
    pub variance: Output<'a, f64>,
}

// SAFETY: it is `repr(C)`, and every field reports its memory.
unsafe impl KernelArg for Results<'_> {
    fn regions(&self, visit: &mut dyn FnMut(Region)) {
        [self.keys, self.min, self.max].iter().for_each(|output| output.regions(visit));
        [self.count, self.sum, self.sum_sq].iter().for_each(|output| output.regions(visit));
        [self.mean, self.variance].iter().for_each(|output| output.regions(visit));
    }
}

impl Results<'_> {
    /// Zeroes at least the first `rows` rows of each column. Every thread of one block calls it,
    /// and a barrier comes before any other write.
    #[inline(always)]
    pub(super) fn zero(self, rows: u32) {
        #[inline(always)]
        fn first<T: Pod>(output: Output<'_, T>, index: usize) {
            if index < output.len() {
                put(output, index, T::zeroed);
            }
        }
        across_block(2 * rows, |index| {
            first(self.keys, index);
            first(self.count, index);
            first(self.sum, index);
            first(self.sum_sq, index);
            first(self.min, index);
            first(self.max, index);
            first(self.mean, index);
            first(self.variance, index);
        });
    }

    /// Writes all that is wanted of one group, but for its key.
    #[inline(always)]
    pub(super) fn set(self, row: usize, terms: Terms, totals: Totals) {
        let kind = terms.kind;
        put(self.count, row, || totals.count);
        put(self.sum, row, || totals.sum);
        put(self.sum_sq, row, || totals.sum_sq);
        put_words(self.min, row, kind.bytes(), kind.extreme(Term::Min, totals.min));
        put_words(self.max, row, kind.bytes(), kind.extreme(Term::Max, totals.max));
        // The mean of integers takes moments.
        if terms.has_moments() || kind.is_float() {
            put(self.mean, row, || totals.mean(kind));
        }
        if terms.has_moments() {
            put(self.variance, row, || totals.variance(kind));
        }
    }
}

#[inline(always)]
pub(super) fn put_words(output: Output<'_, u32>, row: usize, bytes: usize, bits: u64) {
    if bytes == 4 {
        put(output, row, || bits as u32);
    } else {
        put(output, 2 * row, || bits as u32);
        put(output, 2 * row + 1, || (bits >> 32) as u32);
    }
}

#[inline(always)]
pub(super) fn put<T: Pod>(output: Output<'_, T>, index: usize, value: impl FnOnce() -> T) {
    if !output.is_empty() {
        // SAFETY: no two groups have the same row.
        unsafe { output.write(index, value()) };
    }
}
