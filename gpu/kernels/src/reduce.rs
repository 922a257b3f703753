//! Reductions and votes over a buffer.

use interwarp_gpu::__private::Wide;
use interwarp_gpu::grid::{self, ReducerView};
use interwarp_gpu::warp::{self, Lanes};
use interwarp_gpu::{KernelArg, Number, Output, View, block};

use crate::family::family;

/// A comparison with one operand.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C)]
pub struct Test<T: Number> {
    /// The right-hand side.
    pub operand: T,
    /// Bits 0 to 3 say whether a value passes if it is less, equal, greater, or unordered.
    pub passes: u32,
}

impl<T: Number> Test<T> {
    #[inline(always)]
    fn on(self, value: T) -> bool {
        let (less, equal, greater) =
            (value < self.operand, value == self.operand, value > self.operand);
        let bit = |n: u32| self.passes >> n & 1 == 1;
        less & bit(0) | equal & bit(1) | greater & bit(2) | !(less | equal | greater) & bit(3)
    }
}

/// Folds the whole input, and gives one thread the result.
#[inline(always)]
fn fold<T: Number, A: Number>(
    input: View<'_, T>,
    reducer: ReducerView<'_>,
    map: impl Fn(T) -> A,
    op: impl Fn(A, A) -> A,
) -> Option<A> {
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

family! {
    /// Sums the input.
    pub fn sum<T: Number>(input: View<'_, T>, out: Output<'_, <T as Number>::Sum>, reducer: ReducerView<'_>) {
        if let Some(total) = fold(input, reducer, T::Sum::from, Wide::plus) {
            deliver(out, total);
        }
    }
    class [T::KIND, 0];
    sum_u32<u32> sum_i32<i32> sum_f32<f32> sum_u64<u64> sum_i64<i64> sum_f64<f64>
}

family! {
    /// Finds the maximum if `largest` is 1, and else the minimum.
    pub fn extreme<T: Number>(input: View<'_, T>, largest: u32, out: Output<'_, T>, reducer: ReducerView<'_>) {
        let score = |value: T| if largest == 1 { value.max_score() } else { value.min_score() };
        if let Some(best) = fold(input, reducer, score, u64::max) {
            deliver(out, if largest == 1 { T::from_max_score(best) } else { T::from_min_score(best) });
        }
    }
    class [T::KIND, 0];
    extreme_u32<u32> extreme_i32<i32> extreme_f32<f32> extreme_u64<u64> extreme_i64<i64> extreme_f64<f64>
}

family! {
    /// Counts the values that pass. `flag` gets whether any does, xor `invert`.
    pub fn count<T: Number>(
        input: View<'_, T>,
        test: Test<T>,
        out: Output<'_, u64>,
        invert: u8,
        flag: Output<'_, u8>,
        reducer: ReducerView<'_>,
    ) {
        if let Some(total) = fold(input, reducer, |value| u64::from(test.on(value)), u64::wrapping_add) {
            deliver(out, total);
            deliver(flag, u8::from(total != 0) ^ invert);
        }
    }
    class [T::KIND, 0];
    count_u32<u32> count_i32<i32> count_f32<f32> count_u64<u64> count_i64<i64> count_f64<f64>
}

/// Up to this length a warp votes on a run, which needs no barrier.
pub const WARP_RUN: usize = 2048;

family! {
    /// Gives each run of `run` values a flag: whether any passes, xor `invert`.
    /// Blocks are whole warps.
    pub fn vote<T: Number>(input: View<'_, T>, run: usize, test: Test<T>, invert: u8, flags: Output<'_, u8>) {
        let by_warp = run <= WARP_RUN;
        let (rank, size) = if by_warp { (warp::lane(), 32) } else { (block::rank(), block::threads()) };
        let (mut index, teams) = if by_warp {
            (grid::rank() / 32, grid::threads() / 32)
        } else {
            (grid::block_rank(), grid::blocks())
        };
        while index < flags.len() {
            let rest = input.slice(index * run..);
            let mut passed = false;
            let values = rest.slice(..run.min(rest.len()));
            values.visit_share(rank as usize, size as usize, |value| passed |= test.on(value));
            let any = if by_warp { Lanes::warp().any(passed) } else { block::any(passed) };
            if rank == 0 {
                // SAFETY: each flag belongs to one team, and this is its first thread.
                unsafe { flags.write(index, u8::from(any) ^ invert) };
            }
            index += teams;
        }
    }
    class [T::KIND, 0];
    vote_u32<u32> vote_i32<i32> vote_f32<f32> vote_u64<u64> vote_i64<i64> vote_f64<f64>
}
