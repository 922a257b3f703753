//! Reductions over a buffer.

use interwarp_gpu::__private::Wide;
use interwarp_gpu::grid::{self, ReducerView};
use interwarp_gpu::{Number, Output, View, block, kernel};

use crate::test::Test;

/// The block size of these kernels.
pub const THREADS: u32 = 256;

/// Folds the whole input, and gives one thread the result.
#[inline(always)]
fn fold<T: Number, A: Number>(
    input: View<'_, T>,
    reducer: ReducerView<'_>,
    map: impl Fn(T) -> A,
    op: impl Fn(A, A) -> A,
) -> Option<A> {
    // A known shape turns the masks of the shuffles into constants.
    assert!(matches!(block::shape(), [THREADS, 1, 1]));
    let mut mine = A::default();
    input.visit_share(grid::rank(), grid::threads(), |value| mine = op(mine, map(value)));
    reducer.reduce(mine, A::default(), op).filter(|_| block::rank() == 0)
}

/// Writes the one element of `out`, if it has one. Only one thread gets here.
#[inline(always)]
fn deliver<T: interwarp_gpu::Item>(out: Output<'_, T>, value: T) {
    if !out.is_empty() {
        // SAFETY: `fold` gives a result to one thread only.
        unsafe { out.write(0, value) };
    }
}

/// Sums the input.
#[kernel(
    instances(sum_u32<u32>, sum_i32<i32>, sum_f32<f32>, sum_u64<u64>, sum_i64<i64>, sum_f64<f64>),
    unsafe(class = [T::KIND])
)]
pub fn sum<T: Number>(input: View<'_, T>, out: Output<'_, T::Sum>, reducer: ReducerView<'_>) {
    if let Some(total) = fold(input, reducer, T::Sum::from, Wide::plus) {
        deliver(out, total);
    }
}

/// Finds the maximum if `largest` is 1, and else the minimum.
#[kernel(
    instances(
        extreme_u32<u32>, extreme_i32<i32>, extreme_f32<f32>, extreme_u64<u64>, extreme_i64<i64>,
        extreme_f64<f64>,
    ),
    unsafe(class = [T::KIND])
)]
pub fn extreme<T: Number>(
    input: View<'_, T>,
    largest: u32,
    out: Output<'_, T>,
    reducer: ReducerView<'_>,
) {
    let score = |value: T| if largest == 1 { value.max_score() } else { value.min_score() };
    if let Some(best) = fold(input, reducer, score, u64::max) {
        deliver(out, if largest == 1 { T::from_max_score(best) } else { T::from_min_score(best) });
    }
}

/// Counts the values that pass. `flag` gets whether any does, xor `invert`.
#[kernel(
    instances(
        count_u32<u32>, count_i32<i32>, count_f32<f32>, count_u64<u64>, count_i64<i64>,
        count_f64<f64>,
    ),
    unsafe(class = [T::KIND])
)]
pub fn count<T: Number>(
    input: View<'_, T>,
    test: Test,
    out: Output<'_, u64>,
    invert: u8,
    flag: Output<'_, u8>,
    reducer: ReducerView<'_>,
) {
    if let Some(total) = fold(
        input,
        reducer,
        |value| u64::from(test.passes(test.distance(value))),
        u64::wrapping_add,
    ) {
        deliver(out, total);
        deliver(flag, u8::from(total != 0) ^ invert);
    }
}
