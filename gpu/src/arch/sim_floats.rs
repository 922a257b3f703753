//! The simulator's twin of the instructions on floats.

extern crate std;

use crate::arch::{Approximation, Exact, FloatInstructions};

macro_rules! instructions {
    ($($float:ident)*) => {$(
        impl FloatInstructions for $float {
            fn exact(self, function: Exact) -> Self {
                match function {
                    Exact::Sqrt => self.sqrt(),
                    Exact::Floor => self.floor(),
                    Exact::Ceil => self.ceil(),
                    Exact::Trunc => self.trunc(),
                    Exact::RoundTiesEven => self.round_ties_even(),
                }
            }

            fn fused(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    )*};
}

instructions!(f32 f64);

/// It is more accurate than the card, but treats subnormal numbers as the card does.
pub fn approximate(function: Approximation, x: f32) -> f32 {
    let flushed = |x: f32| if x.is_subnormal() { 0.0f32.copysign(x) } else { x };
    let wide = f64::from(flushed(x));
    flushed(match function {
        Approximation::Recip => wide.recip(),
        Approximation::Sqrt => wide.sqrt(),
        Approximation::Rsqrt => wide.sqrt().recip(),
        Approximation::Exp2 => wide.exp2(),
        Approximation::Log2 => wide.log2(),
        Approximation::Sin => wide.sin(),
        Approximation::Cos => wide.cos(),
        Approximation::Tanh => return x.tanh(),
    } as f32)
}
