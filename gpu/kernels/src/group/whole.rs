//! Grouping with no table.

use interwarp_gpu::__private::group::{
    FloatMoments, IntegerMoments, Moments, NoMoments, Results, WholeBins, reduce_bin,
};
use interwarp_gpu::atomic::{Integer, Relaxed, Scope::Device};
use interwarp_gpu::{AtomicView, Output, Pod, View, block, grid, kernel};

/// Writes the groups of one bin with each block. With no `offsets`, all rows are one bin. Reports
/// the number of groups, and of the bins that were left. `left` gets the first row and the end
/// of as many of those as fit.
#[kernel(
    instances(
        group_whole_4_4_plain<u32, u32, NoMoments>, group_whole_4_8_plain<u32, u64, NoMoments>,
        group_whole_8_4_plain<u64, u32, NoMoments>, group_whole_8_8_plain<u64, u64, NoMoments>,
        group_whole_4_4_integer<u32, u32, IntegerMoments>,
        group_whole_4_8_integer<u32, u64, IntegerMoments>,
        group_whole_8_4_integer<u64, u32, IntegerMoments>,
        group_whole_8_8_integer<u64, u64, IntegerMoments>,
        group_whole_4_4_float<u32, u32, FloatMoments>,
        group_whole_4_8_float<u32, u64, FloatMoments>,
        group_whole_8_4_float<u64, u32, FloatMoments>,
        group_whole_8_8_float<u64, u64, FloatMoments>,
    ),
    unsafe(class = [size_of::<K>(), size_of::<W>(), M::ID])
)]
pub fn group_whole<K: Integer, W: Pod, M: Moments + 'static>(
    all: WholeBinsWith<M>,
    keys: View<'_, K>,
    values: View<'_, W>,
    offsets: View<'_, u32>,
    results: Results<'_>,
    left: Output<'_, [u32; 2]>,
    report: AtomicView<'_, u64>,
) {
    let bin = grid::block_index()[0] as usize;
    let [start, end] = match offsets.is_empty() {
        true => [0, keys.len() as u32],
        false => [offsets.get(bin), offsets.get(bin + 1)],
    };
    // SAFETY: the host gives the shared memory.
    let is_done =
        unsafe { reduce_bin::<K, W, M>(all.0, (keys, values), start..end, results, report.at(0)) };
    if !is_done && block::thread_index()[0] == 0 {
        let place = report.at(1).fetch_add(1, Relaxed, Device) as usize;
        if place < left.len() {
            // SAFETY: no other block gets this place.
            unsafe { left.write(place, [start, end]) };
        }
    }
}

/// The argument of a kernel that is compiled for the moments `M`, which its terms have.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct WholeBinsWith<M>(WholeBins, core::marker::PhantomData<M>);

// SAFETY: it holds only integers.
unsafe impl<M: Moments + 'static> interwarp_gpu::Item for WholeBinsWith<M> {}

impl<M: Moments> WholeBinsWith<M> {
    /// Wraps `all`, whose terms must have these moments.
    pub fn new(all: WholeBins) -> Self {
        assert_eq!(all.terms.moments(), M::ID);
        Self(all, core::marker::PhantomData)
    }
}
