//! The sketches, from a kernel.

use interwarp_gpu::sketch::{BloomFilterView, HyperLogLogView, SketchKey};
use interwarp_gpu::{Output, View, kernel};

/// Adds each number as an `i8`, an `f32`, a `u64` and 3 bytes, and each suffix of `text`. `found`
/// gets a bit for each of those that the filter then has.
#[kernel]
pub fn sketch_each_type(
    numbers: View<'_, u64>,
    text: View<'_, u8>,
    filter: BloomFilterView<'_>,
    counter: HyperLogLogView<'_>,
    found: Output<'_, u8>,
) {
    #[inline(always)]
    fn add(filter: BloomFilterView<'_>, counter: HyperLogLogView<'_>, key: impl SketchKey) -> u8 {
        filter.insert(key);
        counter.insert(key);
        filter.contains(key).into()
    }
    for flags in found.mine() {
        let number = numbers.get(flags.index());
        let [a, b, c, ..] = number.to_le_bytes();
        let small = add(filter, counter, number as i8)
            | add(filter, counter, f32::from_bits(number as u32)) << 1;
        let large = add(filter, counter, number) << 2 | add(filter, counter, [a, b, c]) << 3;
        flags.set(small | large | add(filter, counter, text.slice(flags.index()..)) << 4);
    }
}
