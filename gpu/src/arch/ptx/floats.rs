//! The instructions on floats. They pass as bits, since NVVM has no register class for floats.

use core::arch::asm;

use crate::arch::{Approximation, Exact, FloatInstructions};

/// Runs one instruction that works out a float from others.
macro_rules! work_out {
    ($float:ident, $reg:ident, $template:expr, $($input:expr),+) => {{
        let bits;
        // SAFETY: it touches only registers.
        unsafe {
            asm!($template, out($reg) bits, $(in($reg) $input.to_bits(),)+
                options(pure, nomem, nostack))
        };
        $float::from_bits(bits)
    }};
}

macro_rules! instructions {
    ($float:ident, $reg:ident, $sqrt:literal, [$($rounding:ident $template:literal),+], $fma:literal) => {
        impl FloatInstructions for $float {
            #[inline(always)]
            fn exact(self, function: Exact) -> Self {
                match function {
                    Exact::Sqrt => work_out!($float, $reg, $sqrt, self),
                    $(Exact::$rounding => work_out!($float, $reg, $template, self),)+
                }
            }

            #[inline(always)]
            fn fused(self, factor: Self, addend: Self) -> Self {
                work_out!($float, $reg, $fma, self, factor, addend)
            }
        }
    };
}

instructions!(
    f32,
    reg32,
    "sqrt.rn.f32 {}, {};",
    [
        Floor "cvt.rmi.f32.f32 {}, {};",
        Ceil "cvt.rpi.f32.f32 {}, {};",
        Trunc "cvt.rzi.f32.f32 {}, {};",
        RoundTiesEven "cvt.rni.f32.f32 {}, {};"
    ],
    "fma.rn.f32 {}, {}, {}, {};"
);
instructions!(
    f64,
    reg64,
    "sqrt.rn.f64 {}, {};",
    [
        Floor "cvt.rmi.f64.f64 {}, {};",
        Ceil "cvt.rpi.f64.f64 {}, {};",
        Trunc "cvt.rzi.f64.f64 {}, {};",
        RoundTiesEven "cvt.rni.f64.f64 {}, {};"
    ],
    "fma.rn.f64 {}, {}, {}, {};"
);

#[inline(always)]
pub fn approximate(function: Approximation, x: f32) -> f32 {
    match function {
        Approximation::Recip => work_out!(f32, reg32, "rcp.approx.ftz.f32 {}, {};", x),
        Approximation::Sqrt => work_out!(f32, reg32, "sqrt.approx.ftz.f32 {}, {};", x),
        Approximation::Rsqrt => work_out!(f32, reg32, "rsqrt.approx.ftz.f32 {}, {};", x),
        Approximation::Exp2 => work_out!(f32, reg32, "ex2.approx.ftz.f32 {}, {};", x),
        Approximation::Log2 => work_out!(f32, reg32, "lg2.approx.ftz.f32 {}, {};", x),
        Approximation::Sin => work_out!(f32, reg32, "sin.approx.ftz.f32 {}, {};", x),
        Approximation::Cos => work_out!(f32, reg32, "cos.approx.ftz.f32 {}, {};", x),
        Approximation::Tanh => work_out!(f32, reg32, "tanh.approx.f32 {}, {};", x),
    }
}
