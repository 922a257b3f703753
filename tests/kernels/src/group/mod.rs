//! The kernels of the tests of grouping and partitioning.

use interwarp_gpu::group::{AggregatorView, Partial, Stats};
use interwarp_gpu::{Item, Number, Output, View, grid, kernel};

/// Lets the host read a view.
#[kernel]
pub fn copy_words(from: View<'_, u32>, to: Output<'_, u32>) {
    to.mine().for_each(|word| word.set(from.get(word.index())));
}

/// Counts each key, and notes its count just after, or zero if it is refused.
#[kernel]
pub fn count_keys(table: AggregatorView<'_, u32, ()>, keys: View<'_, u32>, seen: Output<'_, u64>) {
    for count in seen.mine() {
        let key = keys.get(count.index());
        count.set(table.add(key).ok().and_then(|()| table.get(key)).unwrap_or(0));
    }
}

/// How a kernel hands its values to an aggregator.
#[derive(Clone, Copy, Debug, PartialEq, Item)]
#[repr(u32)]
pub enum Handover {
    /// One by one, with `add`.
    Add,
    /// One by one, each as a `Stats`.
    Stats,
    /// Two at a time, as one `Partial`.
    Partial,
}

#[inline(always)]
fn hand_over<V: Number>(table: AggregatorView<'_, u32, V>, values: View<'_, V>, way: Handover) {
    for row in grid::indices(values.len()) {
        let (value, next) = (values.get(row), row + 1);
        let outcome = match way {
            Handover::Add => table.add(0, value),
            Handover::Stats => table.merge(0, Stats::of(value)),
            Handover::Partial if row % 2 == 1 => Ok(()),
            Handover::Partial => {
                let next = (next < values.len()).then(|| Partial::of(values.get(next)));
                table.merge_partial(0, Partial::of(value).merged(next.unwrap_or_default()))
            }
        };
        assert!(outcome.is_ok());
    }
}

/// Counts each float under the key 0.
#[kernel]
pub fn hand_over_floats(table: AggregatorView<'_, u32, f64>, values: View<'_, f64>, way: Handover) {
    hand_over(table, values, way);
}

/// Counts each integer under the key 0.
#[kernel]
pub fn hand_over_integers(
    table: AggregatorView<'_, u32, i64>,
    values: View<'_, i64>,
    way: Handover,
) {
    hand_over(table, values, way);
}
