//! The card's approximations, which take one or two instructions each.

use core::f32::consts::{LN_2, LOG2_E};

use crate::arch::{Approximation, approximate};

macro_rules! approximations {
    ($($(#[$doc:meta])* $name:ident($x:ident) = $body:expr;)*) => {$(
        $(#[$doc])*
        ///
        /// The [module](super) has an example.
        #[inline(always)]
        pub fn $name($x: f32) -> f32 {
            $body
        }
    )*};
}

approximations! {
    /// `1 / x`, within 1 ulp. A subnormal argument or result counts as zero.
    fast_recip(x) = approximate(Approximation::Recip, x);
    /// The square root, within 2 ulps. A subnormal argument counts as zero.
    fast_sqrt(x) = approximate(Approximation::Sqrt, x);
    /// 1 over the square root, within 2 ulps. A subnormal argument counts as zero.
    fast_rsqrt(x) = approximate(Approximation::Rsqrt, x);
    /// 2 to the power of `x`, within 3 ulps. A subnormal result counts as zero.
    fast_exp2(x) = approximate(Approximation::Exp2, x);
    /// e to the power of `x`, within `3 + 1.2 * |x|` ulps. A subnormal result counts as zero.
    fast_exp(x) = fast_exp2(x * LOG2_E);
    /// The logarithm to base 2, within 3 ulps or 2^-21, whichever is more. A subnormal argument
    /// counts as zero.
    fast_log2(x) = approximate(Approximation::Log2, x);
    /// The natural logarithm, within 4 ulps or 2^-21, whichever is more. A subnormal argument
    /// counts as zero.
    fast_ln(x) = fast_log2(x) * LN_2;
    /// The sine, within 2^-20 for `x` from -π to π. Beyond that, the error grows with `x`.
    fast_sin(x) = approximate(Approximation::Sin, x);
    /// The cosine, within 2^-20 for `x` from -π to π. Beyond that, the error grows with `x`.
    fast_cos(x) = approximate(Approximation::Cos, x);
    /// The hyperbolic tangent, with a relative error of at most 2^-10.
    fast_tanh(x) = approximate(Approximation::Tanh, x);
}
