//! Applies each function of `math` to rows of arguments.

use interwarp_gpu::math::{self, Float};
use interwarp_gpu::{Output, View, kernel};

/// Makes a list of names, and a kernel that applies the function at a position in that list.
macro_rules! functions {
    ($names:ident, $kernel:ident<$float:ident>, |$x:ident, $y:ident, $z:ident| {
        $($name:ident: $result:expr,)*
    }) => {
        /// The functions of the kernel that follows.
        pub const $names: &[&str] = &[$(stringify!($name)),*];

        /// Applies the function at this position to each row.
        #[kernel]
        pub fn $kernel(position: u32, rows: View<'_, [$float; 3]>, results: Output<'_, $float>) {
            #[allow(non_camel_case_types, reason = "they are the functions' names")]
            enum Position { $($name),* }
            for element in results.mine() {
                let [$x, $y, $z] = rows.get(element.index());
                $(if position == Position::$name as u32 {
                    element.set($result);
                } else)* {
                    panic!("there is no such function");
                }
            }
        }
    };
}

/// A call such as `x.sqrt()` would be std's on the simulator.
macro_rules! methods {
    ($names:ident, $kernel:ident<$float:ident>) => {
        methods!($names, $kernel<$float>, [
            sqrt floor ceil trunc fract round round_ties_even cbrt exp exp2 exp_m1 ln log2 log10
            ln_1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
        ], [div_euclid rem_euclid log hypot powf atan2]);
    };
    ($names:ident, $kernel:ident<$float:ident>, [$($unary:ident)*], [$($binary:ident)*]) => {
        functions!($names, $kernel<$float>, |x, y, z| {
            $($unary: Float::$unary(x),)*
            $($binary: Float::$binary(x, y),)*
            mul_add: Float::mul_add(x, y, z),
            powi: Float::powi(x, y as i32),
            sin_of_both: Float::sin_cos(x).0,
            cos_of_both: Float::sin_cos(x).1,
        });
    };
}

methods!(F32_METHODS, apply_to_f32<f32>);
methods!(F64_METHODS, apply_to_f64<f64>);
functions!(APPROXIMATIONS, approximate<f32>, |x, _y, _z| {
    fast_recip: math::fast_recip(x),
    fast_sqrt: math::fast_sqrt(x),
    fast_rsqrt: math::fast_rsqrt(x),
    fast_exp2: math::fast_exp2(x),
    fast_exp: math::fast_exp(x),
    fast_log2: math::fast_log2(x),
    fast_ln: math::fast_ln(x),
    fast_sin: math::fast_sin(x),
    fast_cos: math::fast_cos(x),
    fast_tanh: math::fast_tanh(x),
});
