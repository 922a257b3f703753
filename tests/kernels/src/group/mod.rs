//! The kernels of the tests of grouping and partitioning.

use interwarp_gpu::group::AggregatorView;
use interwarp_gpu::{Output, View, kernel};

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
