//! The kernels of the tests of grouping and partitioning.

use interwarp_gpu::{Output, View, kernel};

/// Lets the host read a view.
#[kernel]
pub fn copy_words(from: View<'_, u32>, to: Output<'_, u32>) {
    to.mine().for_each(|word| word.set(from.get(word.index())));
}
