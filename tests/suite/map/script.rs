//! Runs scripts on a map, and checks their histories.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::hash::Hash;
use std::ops::Range;

use anyhow::{Result, ensure};
use bytemuck::Pod;
use interwarp::gpu::map::MapView;
use interwarp::gpu::{Kernel, Output};
use interwarp::{Grid, HashMap};
use interwarp_test_kernels::history::{Clock, Interval};
use interwarp_test_kernels::tables::{Op, Outcome, Step, map_4_4, map_4_8, map_8_4, map_8_8};

use crate::harness::Case;
use crate::support::{assert_same, exactly, sorted};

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

bits!(u32, u64);

pub type Map<C> = HashMap<<C as SizeClass>::Key, <C as SizeClass>::Value>;
pub type Steps<C> = Vec<Step<<C as SizeClass>::Key, <C as SizeClass>::Value>>;
type Arguments<'a, K, V> = (MapView<'a, K, V>, Output<'a, Step<K, V>>, Clock<'a>);

pub trait SizeClass: Sized {
    type Key: Bits;
    type Value: Bits;

    fn kernel() -> impl for<'a> Kernel<Arguments<'a, Self::Key, Self::Value>> + Copy;

    /// Runs `steps`, and returns their outcomes and times.
    fn run(
        case: &Case,
        grid: Grid,
        map: &mut Map<Self>,
        steps: &Steps<Self>,
    ) -> Result<Steps<Self>> {
        let (mut steps, mut clock) = (case.upload(steps)?, case.zeroed(1)?);
        let args = (map.view(), steps.output(), Clock(clock.atomic_view()));
        case.device.launch_with(exactly(grid), Self::kernel(), args)?;
        Ok(steps.to_vec()?)
    }

    /// Runs `steps` on an empty map, and checks them against each other and
    /// against what the map holds afterwards.
    fn audit(case: &Case, grid: Grid, map: &mut Map<Self>, steps: &Steps<Self>) -> Result<()> {
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for step in Self::run(case, grid, map, steps)? {
            if step.op != Op::Rest {
                by_key.entry(step.key).or_default().push(step);
            }
        }
        let (mut entries, mut refused) = (Vec::new(), false);
        for (&key, steps) in &by_key {
            entries.extend(check_key(steps)?.map(|value| (key, value)));
            refused |= steps.iter().any(|step| step.outcome == Outcome::Full);
        }
        assert_same(&sorted(map.entries()?), &entries, "the entries");
        ensure!(!refused || entries.len() >= map.slots(), "it was full with slots to spare");
        Ok(())
    }
}

macro_rules! classes {
    ($($name:ident: $key:ty, $value:ty, $kernel:ident;)*) => {$(
        pub struct $name;

        impl SizeClass for $name {
            type Key = $key;
            type Value = $value;

            fn kernel() -> impl for<'a> Kernel<Arguments<'a, $key, $value>> + Copy {
                $kernel
            }
        }
    )*};
}

classes! {
    K4V4: u32, u32, map_4_4;
    K4V8: u32, u64, map_4_8;
    K8V4: u64, u32, map_8_4;
    K8V8: u64, u64, map_8_8;
}

pub fn step<K, V>(op: Op, key: K, value: V) -> Step<K, V> {
    Step { op, outcome: Outcome::None, time: Interval::default(), key, value }
}

/// Checks that the steps on one key are linearizable, and returns its value.
fn check_key<K: Bits, V: Bits>(steps: &[Step<K, V>]) -> Result<Option<V>> {
    let with = |outcome| steps.iter().filter(move |step| step.outcome == outcome);
    let winners: Vec<_> = with(Outcome::Added).collect();
    let [winner] = winners[..] else {
        ensure!(winners.is_empty(), "a key went in twice: {:?}", &winners[..2]);
        let witness = with(Outcome::Present).next();
        ensure!(witness.is_none(), "{witness:?} met a key that nobody added");
        return Ok(None);
    };
    ensure!(with(Outcome::Full).next().is_none(), "{winner:?} went in, yet was refused");
    let mut there_by = winner.time.end;
    for witness in with(Outcome::Present) {
        ensure!(winner.time.start < witness.time.end, "{witness:?} came before {winner:?}");
        let agrees = witness.op == Op::Insert || witness.value == winner.value;
        ensure!(agrees, "{witness:?} did not get the value of {winner:?}");
        there_by = there_by.min(witness.time.end);
    }
    let miss = with(Outcome::Absent).find(|miss| miss.time.start > there_by);
    ensure!(miss.is_none(), "{miss:?} missed a key that was there by {there_by}");
    Ok(Some(winner.value))
}
