//! Every operator and cast gives on a device what it gives on the host.

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use interwarp::__private::ptx_of;
use interwarp::Buffer;
use interwarp_test_kernels::operators::{TYPES, apply, operate};

use crate::harness::{Case, Suite, Unavailable};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            every_operation_gives_the_hosts_answer,
            wide_methods_give_the_hosts_answer,
            remainders_are_exact
        ],
    );
}

/// The ends of each integer type, shifts around each width, and halfway points of rounding.
fn integer_edges() -> Vec<u128> {
    let powers =
        [1, 3, 4, 5, 6, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64, 127].map(|bits| 1u128 << bits);
    let mut edges = Vec::from_iter(powers.iter().flat_map(|&it| [it - 1, it, it + 1]));
    for ulp in [24, 53] {
        for top in [1u128 << 62, 1 << 63, 1 << 100, 1 << 126, 1 << 127] {
            edges.extend([top + (top >> ulp), top + (top >> ulp) + 1, top + 3 * (top >> ulp)]);
        }
    }
    edges.extend([0, 0xD7FF, 0xD800, 0x10_FFFF, 0x11_0000]);
    edges.iter().flat_map(|&edge| [edge, edge.wrapping_neg()]).collect()
}

/// The special values, and those around the ends of each integer type. `bits` narrows one.
fn float_edges(bits: fn(f64) -> u128) -> Vec<u128> {
    let mut edges = vec![0.0, 0.1, 0.5, 1.0, 1.5, 7.0, 300.0, 1e9, 1e20, f64::INFINITY, f64::NAN];
    edges.extend([f64::MAX, f64::MIN_POSITIVE, 5e-324, 1e-310, 1.0 + 1.0 / 16_777_216.0]);
    edges.extend([f32::MAX, f32::MIN_POSITIVE, 1e-45, 1e-40].map(f64::from));
    let mut edges = Vec::from_iter(edges.iter().flat_map(|&edge| [bits(edge), bits(-edge)]));
    for end in [7, 8, 15, 16, 31, 32, 63, 64, 127, 128].map(|power| 2f64.powi(power)) {
        edges.extend([end, -end].iter().flat_map(|&it| [bits(it), bits(it) - 1, bits(it * 1.01)]));
    }
    edges
}

/// Every pair of edges, and as many pairs of random bits.
fn pairs(name: &str, rng: &mut Rng) -> Vec<[u128; 2]> {
    let edges = match name {
        "f32" => float_edges(|value| (value as f32).to_bits().into()),
        "f64" => float_edges(|value| value.to_bits().into()),
        _ => integer_edges(),
    };
    let mut pairs = Vec::from_iter(edges.iter().flat_map(|&a| edges.iter().map(move |&b| [a, b])));
    let mut random = || rng.u128(..) >> (rng.u32(..128) * rng.u32(..2));
    // Rust leaves open what `min` and `max` do with a signalling NaN.
    let quiet = |bits: u128| match name {
        "f32" if f32::from_bits(bits as u32).is_nan() => bits | 1 << 22,
        "f64" if f64::from_bits(bits as u64).is_nan() => bits | 1 << 51,
        _ => bits,
    };
    pairs.extend((0..pairs.len()).map(|_| [quiet(random()), quiet(random())]));
    pairs
}

/// The device's results for the type at `kind`: those of each operation on all pairs, in turn.
fn on_device(case: &Case, kind: usize, pairs: &[[u128; 2]]) -> Result<Vec<u128>> {
    let halves = Vec::from_iter(pairs.iter().map(|it| it.map(|n| [n as u64, (n >> 64) as u64])));
    let halves = Buffer::from_slice(&case.device, &halves)?;
    let mut results = Buffer::zeroed(&case.device, pairs.len() * TYPES[kind].sources.len())?;
    case.device.launch(operate, (kind as u32, halves.view(), results.output()))?;
    let join = |[low, high]: [u64; 2]| u128::from(high) << 64 | u128::from(low);
    Ok(results.to_vec()?.into_iter().map(join).collect())
}

/// Whether this is one of the methods on wide integers that `rustc_codegen_nvvm` gets wrong
/// before the builder sees its code. docs/kernels.md lists them.
fn is_wide_method(name: &str, source: &str) -> bool {
    let calls = |methods: &[&str]| methods.iter().any(|method| source.contains(method));
    let has_128 = name.ends_with("128");
    let has_64 = has_128 || name.ends_with("64") || name.ends_with("size");
    has_64 && calls(&["leading_zeros", "trailing_zeros", "count_ones"])
        || has_128 && calls(&["rotate_"])
        || name == "i128" && calls(&["overflowing_mul", "checked_mul", "saturating_mul"])
}

fn every_operation_gives_the_hosts_answer(case: &Case) -> Result<()> {
    compare(case, |name, source| !is_wide_method(name, source))
}

fn wide_methods_give_the_hosts_answer(case: &Case) -> Result<()> {
    if !case.device.is_simulated() && ptx_of(&case.device, operate)?.contains("codegen_nvvm") {
        bail!(Unavailable("rustc_codegen_nvvm is known to get them wrong".to_owned()));
    }
    compare(case, is_wide_method)
}

/// Compares the operations that `is_chosen` picks by their type's name and their source.
fn compare(case: &Case, is_chosen: impl Fn(&str, &str) -> bool) -> Result<()> {
    let (mut rng, mut faults) = (case.rng(), Vec::new());
    for (kind, operations) in TYPES.iter().enumerate() {
        let mut pairs = pairs(operations.name, &mut rng);
        // The simulator's arithmetic is the host's own, so a sample will do there.
        rng.shuffle(&mut pairs);
        pairs.truncate(case.size(20, usize::MAX));
        let results = on_device(case, kind, &pairs)?;
        for (place, results) in results.chunks(pairs.len()).enumerate() {
            let (name, source) = (operations.name, operations.sources[place]);
            if !is_chosen(name, source) {
                continue;
            }
            let wanted = pairs.iter().map(|&pair| (pair, apply(kind as u32, place as u32, pair)));
            let mut wrong = wanted.zip(results).filter(|((_, wanted), got)| wanted != *got);
            if let Some((([a, b], wanted), got)) = wrong.next() {
                faults.push(format!(
                    "{name}: `{source}` is {got:#x}, not {wanted:#x}, for a = {a:#x} and \
                     b = {b:#x}; it is wrong for {} more pairs",
                    wrong.count()
                ));
            }
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

fn remainders_are_exact(case: &Case) -> Result<()> {
    let narrow = |values: [f32; 3]| ("f32", values.map(|value| u128::from(value.to_bits())));
    let wide = |values: [f64; 3]| ("f64", values.map(|value| u128::from(value.to_bits())));
    for (name, [a, b, remainder]) in
        [narrow([1e9, 7.0, 6.0]), narrow([1.0, 0.1, 0.099_999_99]), wide([1e20, 7.0, 2.0])]
    {
        let kind = TYPES.iter().position(|it| it.name == name).unwrap();
        let place = TYPES[kind].sources.iter().position(|&source| source == "a % b").unwrap();
        assert_eq!(on_device(case, kind, &[[a, b]])?[place], remainder, "{name}");
    }
    Ok(())
}
