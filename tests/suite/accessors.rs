//! Safe writes of shared memory and of any place in a buffer, and the unchecked accessors.

use std::fmt::Debug;

use anyhow::Result;
use interwarp::gpu::{Kernel, Optional, Pod, ScatterView, View};
use interwarp::{Error, FaultKind, LaunchOptions};
use interwarp_test_kernels::accessors::{fill_generic_arrays, halve, pass_on_unchecked, scatter};

use crate::harness::{Case, Suite};
use crate::support::{assert_error, assert_same, random_bits};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        2,
        tests![values_of_each_alignment_arrive_whole, unchecked_accessors_reach_their_elements],
    );
    suite
        .everywhere(1, tests![const_parameters_tell_arrays_apart, optional_values_cross_both_ways]);
    suite.simulator(1, tests![the_simulator_checks_unchecked_indices]);
}

fn arrive_whole<T: Pod + PartialEq + Debug>(
    case: &Case,
    kernel: impl for<'a> Kernel<(View<'a, T>, View<'a, u32>, ScatterView<'a, T>)>,
) -> Result<()> {
    let (mut rng, blocks, threads) = (case.rng(), case.size(2, 500), 70);
    let values = random_bits::<T>(&mut rng, blocks * threads);
    let mut places = Vec::from_iter(0..values.len() as u32);
    rng.shuffle(&mut places);
    let mut expected = values.clone();
    for (rank, &place) in places.iter().enumerate() {
        let neighbour = (rank % threads) ^ 1;
        expected[place as usize] = values[rank / threads * threads + threads - 1 - neighbour];
    }
    let (input, places) = (case.upload(&values)?, case.upload(&places)?);
    let mut out = case.zeroed(values.len())?;
    let options = LaunchOptions::new().blocks(blocks as u32).block_threads(threads as u32);
    let options = options.shared_bytes(threads * size_of::<T>());
    case.device.launch_with(options, kernel, (input.view(), places.view(), out.scatter_view()))?;
    assert_same(&out.to_vec()?, &expected, std::any::type_name::<T>());
    Ok(())
}

fn values_of_each_alignment_arrive_whole(case: &Case) -> Result<()> {
    arrive_whole::<[u8; 3]>(case, scatter)?;
    arrive_whole::<[u16; 3]>(case, scatter)?;
    arrive_whole::<[u32; 3]>(case, scatter)?;
    arrive_whole::<[u64; 2]>(case, scatter)?;
    arrive_whole::<u128>(case, scatter)
}

/// # Safety
///
/// On a GPU, each index is 0 or 1.
unsafe fn pass_on(case: &Case, indices: [u32; 5]) -> interwarp::Result<[Vec<u32>; 2]> {
    // Each view is shorter than its buffer, so only its own bound can catch an index of 2.
    let buffer = || interwarp::Buffer::from_slice(&case.device, &[10, 20, 30]);
    let (values, mut out, mut totals) = (buffer()?, buffer()?, buffer()?);
    let options = LaunchOptions::new().blocks(1).block_threads(1).shared_bytes(12);
    let (to, sums) = (out.scatter_view().slice(..2), totals.atomic_view().slice(..2));
    let args = (indices, values.view().slice(..2), to, sums);
    // SAFETY: the caller vouches for the indices.
    unsafe { case.device.launch_with(options, pass_on_unchecked(), args) }?;
    Ok([out.to_vec()?, totals.to_vec()?])
}

fn unchecked_accessors_reach_their_elements(case: &Case) -> Result<()> {
    // SAFETY: the indices are in bounds.
    assert_eq!(unsafe { pass_on(case, [1, 1, 1, 0, 1]) }?, [[20, 20, 30], [10, 40, 30]]);
    Ok(())
}

fn the_simulator_checks_unchecked_indices(case: &Case) -> Result<()> {
    for wrong in 0..5 {
        let indices = std::array::from_fn(|n| if n == wrong { 2 } else { 1 });
        // SAFETY: this is the simulator.
        let outcome = unsafe { pass_on(case, indices) };
        assert_error!(
            outcome,
            Error::Simulator { fault, .. } if fault.kind == FaultKind::OutOfBounds,
            "accessors.rs"
        );
    }
    Ok(())
}

fn const_parameters_tell_arrays_apart(case: &Case) -> Result<()> {
    let mut out = case.zeroed(100)?;
    case.device.launch(fill_generic_arrays, (out.output(),))?;
    assert_same(&out.to_vec()?, &[[32, 33, 2882]; 100], "the arrays");
    Ok(())
}

fn optional_values_cross_both_ways(case: &Case) -> Result<()> {
    let mut numbers = case.upload(&[Some(1 << 40), None, Some(3), Some(0)].map(Optional::from))?;
    case.device.launch(halve, (numbers.output(),))?;
    assert_eq!(numbers.to_vec()?, [Some(1 << 39), None, None, Some(0)].map(Optional::from));
    Ok(())
}
