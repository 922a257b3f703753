//! Runs scripts on the map and the aggregator.

use interwarp_gpu::group::AggregatorView;
use interwarp_gpu::map::MapView;
use interwarp_gpu::{Item, Output, Pod, kernel};

use crate::history::{Clock, Interval};

/// What a [`Step`] does.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u8)]
pub enum Op {
    /// Nothing.
    Rest,
    /// Inserts the step's value into a map, or adds it to an aggregator.
    Insert,
    /// Reads a map's value, or an aggregator's count, into the step's value.
    Get,
}

/// What became of a [`Step`].
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u8)]
pub enum Outcome {
    /// It has not run, or did nothing.
    None,
    /// Its value went in.
    Added,
    /// The key was there.
    Present,
    /// The key was not there.
    Absent,
    /// The table had no slot for the key.
    Full,
}

/// One operation, and afterwards its outcome. Thread `r` of `n` takes steps `r`,
/// `r + n` and so on.
#[derive(Clone, Copy, Debug, Item)]
#[repr(C)]
pub struct Step<K, V> {
    /// The operation.
    pub op: Op,
    /// Its outcome.
    pub outcome: Outcome,
    /// When it ran.
    pub time: Interval,
    /// The key.
    pub key: K,
    /// The value to insert, or the one found.
    pub value: V,
}

#[inline(always)]
fn run<K: Pod, V: Pod>(
    steps: Output<'_, Step<K, V>>,
    clock: Clock<'_>,
    insert: impl Fn(K, V) -> Outcome,
    get: impl Fn(K) -> Option<V>,
) {
    for element in steps.mine() {
        let mut step = element.get();
        step.time.start = clock.now();
        (step.outcome, step.value) = match step.op {
            Op::Rest => (Outcome::None, step.value),
            Op::Insert => (insert(step.key, step.value), step.value),
            Op::Get => {
                get(step.key).map_or((Outcome::Absent, step.value), |v| (Outcome::Present, v))
            }
        };
        step.time.end = clock.now();
        element.set(step);
    }
}

macro_rules! map_kernels {
    ($($name:ident: $key:ty, $value:ty;)*) => {$(
        /// Runs a script on a map of one size class.
        #[kernel]
        pub fn $name(map: MapView<'_, $key, $value>, steps: Output<'_, Step<$key, $value>>, clock: Clock<'_>) {
            let insert = |key, value| match map.insert(key, value) {
                Ok(true) => Outcome::Added,
                Ok(false) => Outcome::Present,
                Err(_) => Outcome::Full,
            };
            run(steps, clock, insert, |key| map.get(key));
        }
    )*};
}

map_kernels! {
    map_4_4: u32, u32;
    map_4_8: u32, u64;
    map_8_4: u64, u32;
    map_8_8: u64, u64;
}

/// Runs a script on an aggregator.
#[kernel]
pub fn aggregate(
    table: AggregatorView<'_, u64, u64>,
    steps: Output<'_, Step<u64, u64>>,
    clock: Clock<'_>,
) {
    let add = |key, value| table.add(key, value).map_or(Outcome::Full, |()| Outcome::Added);
    run(steps, clock, add, |key| table.get(key).map(|stats| stats.count));
}
