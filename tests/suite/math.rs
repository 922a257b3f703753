//! Each function of `math` keeps the error that its docs give.
//!
//! The reference is the host's C library in `f64`. For `f64` results that is itself up to an ulp
//! off, so these tests bound the difference from it.

use std::f64::consts::{FRAC_PI_2, PI};

use anyhow::{Result, ensure};
use fastrand::Rng;
use interwarp_test_kernels::math::{
    APPROXIMATIONS, F32_METHODS, F64_METHODS, apply_to_f32, apply_to_f64, approximate,
};

use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            f32_methods_keep_their_errors,
            f64_methods_keep_their_errors,
            approximations_keep_their_errors,
            approximations_take_subnormal_numbers_for_zero,
        ],
    );
}

// Rust's own versions of these lose digits near 1, or overflow early.
// SAFETY: they take and give numbers alone.
unsafe extern "C" {
    safe fn asinh(x: f64) -> f64;
    safe fn acosh(x: f64) -> f64;
    safe fn atanh(x: f64) -> f64;
}

/// The result of a method that is not exact, and its error in ulps.
fn reference(name: &str, x: f64, y: f64) -> (f64, f64) {
    match name {
        "powi" => (x.powf((y as i32).into()), f64::from(y as i32).abs() + 1.0),
        "log" => (x.ln() / y.ln(), 6.0),
        "cbrt" => (x.cbrt(), 2.0),
        "hypot" => (x.hypot(y), 4.0),
        "exp" => (x.exp(), 3.0),
        "exp2" => (x.exp2(), 3.0),
        "exp_m1" => (x.exp_m1(), 2.0),
        "ln" => (x.ln(), 2.0),
        "log2" => (x.log2(), 2.0),
        "log10" => (x.log10(), 3.0),
        "ln_1p" => (x.ln_1p(), 2.0),
        "powf" => (x.powf(y), 5.0),
        "sin" | "sin_of_both" => (x.sin(), 3.0),
        "cos" | "cos_of_both" => (x.cos(), 3.0),
        "tan" => (x.tan(), 5.0),
        "asin" => (x.asin(), 3.0),
        "acos" => (x.acos(), 3.0),
        "atan" => (x.atan(), 3.0),
        "atan2" => (x.atan2(y), 4.0),
        "sinh" => (x.sinh(), 4.0),
        "cosh" => (x.cosh(), 3.0),
        "tanh" => (x.tanh(), 3.0),
        "asinh" => (asinh(x), 4.0),
        "acosh" => (acosh(x), 5.0),
        "atanh" => (atanh(x), 4.0),
        _ => unreachable!("{name} has no reference"),
    }
}

/// The distance from the float of this type that is nearest to `x` to the next, away from zero.
macro_rules! ulp {
    ($float:ident, $x:expr) => {{
        let nearest = ($x as $float).abs().min($float::MAX.next_down());
        f64::from(nearest.next_up() - nearest)
    }};
}

/// Whether the two are the same number with the same sign, or both NaN.
fn is_same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
}

/// A number of any size up to 2^`most_exponent`, or one at which some function is hard to get right.
fn argument(rng: &mut Rng, most_exponent: i32) -> f64 {
    let magnitude = match rng.u32(..6) {
        0 => (1.0 + rng.f64()) * f64::from(rng.i32(-most_exponent - 20..most_exponent)).exp2(),
        1 => 1.0 + (rng.f64() - 0.5) * f64::from(-rng.i32(0..50)).exp2(),
        2 => f64::from(rng.u32(..200)) * if rng.bool() { 0.5 } else { FRAC_PI_2 },
        3 => rng.f64() * 800.0,
        _ => rng.f64() * f64::from(rng.i32(-2..7)).exp2(),
    };
    if rng.bool() { magnitude } else { -magnitude }
}

macro_rules! methods_keep_their_errors {
    ($test:ident, $float:ident, $names:ident, $kernel:ident) => {
        fn $test(case: &Case) -> Result<()> {
            let half = <$float>::next_down(0.5);
            let edges = [0.0, half, 0.5, 1.0, 2.5, 3.0, $float::from_bits(1), $float::MAX];
            let edges = edges.into_iter().chain([$float::INFINITY, $float::NAN]);
            let edges = Vec::from_iter(edges.flat_map(|edge| [edge, -edge]));
            let mut rows = Vec::from_iter(
                edges.iter().flat_map(|&x| edges.iter().map(move |&y| [x, y, -x * y])),
            );
            let mut rng = case.rng();
            rows.extend(
                (0..case.size(1000, 200_000))
                    .map(|_| [(); 3].map(|()| argument(&mut rng, $float::MAX_EXP) as $float)),
            );
            let (input, mut output) = (case.upload(&rows)?, case.zeroed(rows.len())?);
            let mut failures = Vec::new();
            for (position, &name) in (0..).zip($names) {
                case.device.launch($kernel, (position, input.view(), output.output()))?;
                let is_right = |[x, y, z]: [$float; 3], result: $float| {
                    let exact = match name {
                        "sqrt" => x.sqrt(),
                        "mul_add" => x.mul_add(y, z),
                        "floor" => x.floor(),
                        "ceil" => x.ceil(),
                        "trunc" => x.trunc(),
                        "fract" => x.fract(),
                        "round" => x.round(),
                        "round_ties_even" => x.round_ties_even(),
                        "div_euclid" => x.div_euclid(y),
                        "rem_euclid" => x.rem_euclid(y),
                        // The positive power has left the normal range.
                        "powi" if y <= -1.0 && !x.powi(-(y as i32).max(-i32::MAX)).is_normal() => {
                            return result.is_nan() == x.is_nan();
                        }
                        _ => {
                            let (expected, ulps) = reference(name, x.into(), y.into());
                            // Infinity counts as the float after the largest.
                            let finite = result.clamp($float::MIN, $float::MAX);
                            let ulps = if result.is_infinite() { ulps - 1.0 } else { ulps };
                            let error = (f64::from(finite) - expected).abs();
                            return is_same(result.into(), (expected as $float).into())
                                || (expected != 0.0 && error <= ulps * ulp!($float, expected));
                        }
                    };
                    is_same(result.into(), exact.into())
                };
                let mut results = rows.iter().zip(output.to_vec()?);
                if let Some((row, result)) = results.find(|&(&row, it)| !is_right(row, it)) {
                    failures.push(format!("{name} of {row:?} is {result:?}"));
                }
            }
            ensure!(failures.is_empty(), "{failures:#?}");
            Ok(())
        }
    };
}

methods_keep_their_errors!(f32_methods_keep_their_errors, f32, F32_METHODS, apply_to_f32);
methods_keep_their_errors!(f64_methods_keep_their_errors, f64, F64_METHODS, apply_to_f64);

/// The result of an approximation and its greatest error, where its docs give one.
fn approximation(name: &str, x: f64) -> Option<(f64, f64)> {
    let within = |exact: f64, ulps: f64, least: f64| {
        (!(exact as f32).is_subnormal()).then(|| (exact, least.max(ulps * ulp!(f32, exact))))
    };
    match name {
        "fast_recip" => within(x.recip(), 1.0, 0.0),
        "fast_sqrt" => within(x.sqrt(), 2.0, 0.0),
        "fast_rsqrt" => within(x.sqrt().recip(), 2.0, 0.0),
        "fast_exp2" => within(x.exp2(), 3.0, 0.0),
        "fast_exp" => within(x.exp(), 3.0 + 1.2 * x.abs().min(128.0), 0.0),
        "fast_log2" => within(x.log2(), 3.0, (-21.0f64).exp2()),
        "fast_ln" => within(x.ln(), 4.0, (-21.0f64).exp2()),
        "fast_sin" => (x.abs() <= PI).then(|| (x.sin(), (-20.0f64).exp2())),
        "fast_cos" => (x.abs() <= PI).then(|| (x.cos(), (-20.0f64).exp2())),
        "fast_tanh" => Some((x.tanh(), x.tanh().abs() / 1024.0)),
        _ => unreachable!("{name} has no reference"),
    }
}

/// What the approximation of this name makes of each argument.
fn approximated(case: &Case, name: &str, arguments: &[f32]) -> Result<Vec<f32>> {
    let position = APPROXIMATIONS.iter().position(|&it| it == name).expect("it is listed") as u32;
    let input = case.upload(&Vec::from_iter(arguments.iter().map(|&x| [x; 3])))?;
    let mut output = case.zeroed(arguments.len())?;
    case.device.launch(approximate, (position, input.view(), output.output()))?;
    Ok(output.to_vec()?)
}

fn approximations_keep_their_errors(case: &Case) -> Result<()> {
    let (mut rng, mut failures) = (case.rng(), Vec::new());
    let random = (0..case.size(1000, 1_000_000)).map(|_| argument(&mut rng, f32::MAX_EXP) as f32);
    let edges = [0.0, -0.0, 1.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    let arguments = Vec::from_iter(random.chain(edges).filter(|x| !x.is_subnormal()));
    for name in APPROXIMATIONS {
        let is_right = |x: f32, result: f64| {
            approximation(name, x.into()).is_none_or(|(exact, error)| {
                is_same(result, (exact as f32).into()) || (result - exact).abs() <= error
            })
        };
        let mut results = arguments.iter().zip(approximated(case, name, &arguments)?);
        if let Some((x, result)) = results.find(|&(&x, result)| !is_right(x, result.into())) {
            failures.push(format!("{name} of {x:?} is {result:?}"));
        }
    }
    ensure!(failures.is_empty(), "{failures:#?}");
    Ok(())
}

fn approximations_take_subnormal_numbers_for_zero(case: &Case) -> Result<()> {
    let (tiny, infinity) = (f32::MIN_POSITIVE / 2.0, f32::INFINITY);
    for (name, x, expected) in [
        ("fast_recip", tiny, infinity),
        ("fast_recip", f32::MAX, 0.0),
        ("fast_sqrt", tiny, 0.0),
        ("fast_rsqrt", tiny, infinity),
        ("fast_exp2", -130.0, 0.0),
        ("fast_exp", -90.0, 0.0),
        ("fast_log2", tiny, -infinity),
        ("fast_ln", tiny, -infinity),
    ] {
        assert_eq!(approximated(case, name, &[x])?, [expected], "{name}");
    }
    Ok(())
}
