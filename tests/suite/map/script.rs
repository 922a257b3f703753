//! Keys and values of each size, and scripts on maps of them.

use std::fmt::Debug;
use std::hash::Hash;
use std::ops::Range;

use anyhow::{Result, ensure};
use bytemuck::Pod;
use fastrand::Rng;
use interwarp::gpu::Output;
use interwarp::{Grid, HashMap, LaunchOptions};
use interwarp_test_kernels::history::{Clock, Interval};
use interwarp_test_kernels::map::{map_4_4, map_8_8, map_16_16, set_8};
use interwarp_test_kernels::tables::{Op, Outcome, Step};

use super::history;
use crate::harness::Case;
use crate::support::{exactly, sorted};

/// A key or a value.
pub trait Bits: Pod + Ord + Hash + Debug {
    /// The highest, the second highest, zero, one, and the signed extremes.
    const EXTREMES: [Self; 6];

    /// Keeps as many bits as fit.
    fn of(bits: u64) -> Self;

    /// Distinct for distinct numbers, with all bits in use.
    fn nth(number: usize) -> Self {
        Self::of((number as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15))
    }

    fn sequence(numbers: Range<usize>) -> Vec<Self> {
        numbers.map(Self::nth).collect()
    }

    /// A third of the time it is the highest, which a wide slot stores as zero.
    fn awkward(rng: &mut Rng) -> Self {
        if rng.u8(..3) == 0 { Self::EXTREMES[0] } else { Self::of(rng.u64(..)) }
    }
}

macro_rules! bits {
    ($($type:ty),*) => {$(
        impl Bits for $type {
            const EXTREMES: [Self; 6] = [Self::MAX, Self::MAX - 1, 0, 1, Self::MAX / 2, Self::MAX / 2 + 1];

            fn of(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}

bits!(u16, u32, u64);

/// Every element depends on the bits, so a torn value is none that was written.
impl<T: Bits, const N: usize> Bits for [T; N] {
    const EXTREMES: [Self; 6] = {
        let [a, b, c, d, e, f] = T::EXTREMES;
        [[a; N], [b; N], [c; N], [d; N], [e; N], [f; N]]
    };

    fn of(bits: u64) -> Self {
        std::array::from_fn(|index| {
            T::of(bits.rotate_right((8 * size_of::<T>() + 1) as u32 * index as u32))
        })
    }
}

impl Bits for () {
    const EXTREMES: [Self; 6] = [(); 6];

    fn of(_: u64) {}
}

pub type Map<C> = HashMap<<C as SizeClass>::Key, <C as SizeClass>::Value>;
pub type Steps<C> = Vec<Step<<C as SizeClass>::Key, <C as SizeClass>::Value>>;

pub trait SizeClass: Sized {
    type Key: Bits;
    type Value: Bits;
}

/// A class that has a kernel.
pub trait Scripted: SizeClass {
    fn grid(case: &Case, options: LaunchOptions) -> Result<Grid>;

    fn launch(
        case: &Case,
        grid: Grid,
        map: &mut Map<Self>,
        steps: Output<'_, Step<Self::Key, Self::Value>>,
        clock: Clock<'_>,
    ) -> interwarp::Result<Grid>;

    fn small_grid(case: &Case, blocks: u32, threads: u32) -> Result<Grid> {
        Self::grid(case, LaunchOptions::new().blocks(blocks).block_threads(threads))
    }

    /// Runs `steps`, and returns their outcomes and times.
    fn run(
        case: &Case,
        grid: Grid,
        map: &mut Map<Self>,
        steps: &Steps<Self>,
    ) -> Result<Steps<Self>> {
        let (mut steps, mut clock) = (case.upload(steps)?, case.zeroed(1)?);
        Self::launch(case, grid, map, steps.output(), Clock(clock.atomic_view()))?;
        Ok(steps.to_vec()?)
    }

    /// Runs `steps` on an empty map, and checks them against each other and
    /// against what the map holds afterwards.
    fn audit(case: &Case, grid: Grid, map: &mut Map<Self>, steps: &Steps<Self>) -> Result<()> {
        let steps = Self::run(case, grid, map, steps)?;
        history::check(&steps, &sorted(map.entries()?))?;
        let count = |outcome| steps.iter().filter(|step| step.outcome == outcome).count();
        let is_spent = count(Outcome::Added) >= map.slots();
        ensure!(count(Outcome::Full) == 0 || is_spent, "it was full with slots to spare");
        Ok(())
    }
}

macro_rules! classes {
    ($($name:ident: $key:ty, $value:ty $(, $kernel:ident)?;)*) => {$(
        pub struct $name;

        impl SizeClass for $name {
            type Key = $key;
            type Value = $value;
        }

        $(impl Scripted for $name {
            fn grid(case: &Case, options: LaunchOptions) -> Result<Grid> {
                Ok(case.device.grid_for(options, $kernel)?)
            }

            #[allow(clippy::useless_conversion, reason = "one kernel takes a set")]
            fn launch(
                case: &Case,
                grid: Grid,
                map: &mut Map<Self>,
                steps: Output<'_, Step<$key, $value>>,
                clock: Clock<'_>,
            ) -> interwarp::Result<Grid> {
                case.device.launch_with(exactly(grid), $kernel, (map.view().into(), steps, clock))
            }
        })?
    )*};
}

classes! {
    K4V4: u32, u32, map_4_4;
    K8V0: u64, (), set_8;
    K8V8: u64, u64, map_8_8;
    K16V16: [u64; 2], [u64; 2], map_16_16;
}

pub fn step<K, V>(op: Op, key: K, value: V) -> Step<K, V> {
    Step { op, outcome: Outcome::None, time: Interval::default(), key, value }
}

pub const OPS: [Op; 8] = [
    Op::Insert,
    Op::Assign,
    Op::Assign,
    Op::GetOrInsert,
    Op::Get,
    Op::Get,
    Op::Contains,
    Op::Remove,
];

pub fn random_step<K, V: Bits>(rng: &mut Rng, key: K) -> Step<K, V> {
    step(OPS[rng.usize(..OPS.len())], key, V::awkward(rng))
}

/// `each` random steps for each key, at most a few places apart.
pub fn random_steps<K: Copy, V: Bits>(rng: &mut Rng, keys: &[K], each: usize) -> Vec<Step<K, V>> {
    let mut steps =
        Vec::from_iter((0..keys.len() * each).map(|n| random_step(rng, keys[n / each])));
    steps.chunks_mut(16 * each).for_each(|near| rng.shuffle(near));
    steps
}
