//! A loop that is sure to be unrolled, so that the arrays which it indexes stay in registers.

pub use crate::arch::unrolled;

/// The most turns of [`unrolled`]. An array of this length costs only the elements that are used.
pub const MOST_TURNS: usize = 32;

/// Returns `closure`. Only as an argument can a closure be marked `#[inline(always)]`.
#[inline(always)]
pub(crate) fn inlined<F>(closure: F) -> F {
    closure
}
