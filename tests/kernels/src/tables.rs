//! Scripts for the maps and the aggregator.

use interwarp_gpu::group::AggregatorView;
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
    /// A map's `insert_or_assign`.
    Assign,
    /// A map's `get_or_insert`, whose result replaces the step's value.
    GetOrInsert,
    /// A map's `contains`.
    Contains,
    /// A map's `remove`.
    Remove,
    /// A map's `update` to the [`complement`]. The old value replaces the step's.
    Update,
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
    /// A wait gave up.
    TimedOut,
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

/// `value` with every bit flipped.
#[inline(always)]
pub fn complement<V: Pod>(mut value: V) -> V {
    bytemuck::bytes_of_mut(&mut value).iter_mut().for_each(|byte| *byte = !*byte);
    value
}

/// Runs this thread's steps. `act` gives a step's outcome, and the value found if there is one.
#[inline(always)]
pub(crate) fn run<K: Pod, V: Pod>(
    steps: Output<'_, Step<K, V>>,
    clock: Clock<'_>,
    act: impl Fn(Op, K, V) -> (Outcome, Option<V>),
) {
    for element in steps.mine() {
        let mut step = element.get();
        step.time.start = clock.now();
        let (outcome, found) = act(step.op, step.key, step.value);
        (step.outcome, step.value) = (outcome, found.unwrap_or(step.value));
        step.time.end = clock.now();
        element.set(step);
    }
}

/// Runs a script on an aggregator.
#[kernel]
pub fn aggregate(
    table: AggregatorView<'_, u64, u64>,
    steps: Output<'_, Step<u64, u64>>,
    clock: Clock<'_>,
) {
    run(steps, clock, |op, key, value| match op {
        Op::Insert => (table.add(key, value).map_or(Outcome::Full, |()| Outcome::Added), None),
        Op::Get => table
            .get(key)
            .map_or((Outcome::Absent, None), |stats| (Outcome::Present, Some(stats.count))),
        _ => (Outcome::None, None),
    });
}
