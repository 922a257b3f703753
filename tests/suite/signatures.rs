//! Kernels that are generic, unsafe or have launch bounds. host/src/misuse.md has what they refuse.

use anyhow::Result;
use interwarp::gpu::{KernelInstance, Number};
use interwarp::{Buffer, Error, LaunchOptions};
use interwarp_test_kernels::signatures::{bounded_block, invert, last_of_run, reverse};

use crate::harness::{Case, Suite};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        1,
        tests![
            each_instance_has_its_own_type_and_constant,
            types_of_one_class_share_an_instance,
            an_unsafe_kernel_runs,
            launch_bounds_limit_the_block,
        ],
    );
}

fn lasts<T: Number, const RUN: usize>(case: &Case, values: &[T]) -> Result<Vec<T::Sum>>
where
    last_of_run<T, RUN>: KernelInstance,
{
    let values = Buffer::from_slice(&case.device, values)?;
    let mut out = Buffer::zeroed(&case.device, values.len() / RUN)?;
    case.device.launch(last_of_run::<_, RUN>, (values.view(), out.output()))?;
    Ok(out.to_vec()?)
}

fn each_instance_has_its_own_type_and_constant(case: &Case) -> Result<()> {
    assert_eq!(lasts::<u32, 2>(case, &[1, 2, 3, 4, 5, 6])?, [2, 4, 6]);
    assert_eq!(lasts::<u32, 3>(case, &[1, 2, 3, 4, 5, 6])?, [3, 6]);
    assert_eq!(lasts::<f32, 3>(case, &[0.0, 1.0, -2.5])?, [-2.5]);
    Ok(())
}

fn types_of_one_class_share_an_instance(case: &Case) -> Result<()> {
    let device = &case.device;
    let (short, mut out) = (Buffer::from_slice(device, &[1i16, -2])?, Buffer::zeroed(device, 2)?);
    device.launch(reverse, (short.view(), out.output()))?;
    assert_eq!(out.to_vec()?, [-2, 1]);
    let (long, mut out) = (Buffer::from_slice(device, &[0.5f64, 9.0])?, Buffer::zeroed(device, 2)?);
    device.launch(reverse, (long.view(), out.output()))?;
    assert_eq!(out.to_vec()?, [9.0, 0.5]);
    Ok(())
}

fn an_unsafe_kernel_runs(case: &Case) -> Result<()> {
    let places = Buffer::from_slice(&case.device, &[2, 0, 1])?;
    let mut out = Buffer::zeroed(&case.device, 3)?;
    // SAFETY: no two places are equal.
    unsafe { case.device.launch(invert(), (places.view(), out.output()))? };
    assert_eq!(out.to_vec()?, [1, 2, 0]);
    Ok(())
}

fn launch_bounds_limit_the_block(case: &Case) -> Result<()> {
    let threads = |options| {
        let mut seen = Buffer::zeroed(&case.device, 1)?;
        case.device.launch_with(options, bounded_block::<48>, (seen.atomic_view(),))?;
        Ok::<_, Error>(seen.to_vec()?[0])
    };
    let options = LaunchOptions::new();
    assert_eq!(threads(options)?, 48);
    assert_eq!(threads(options.block_shape([2, 3, 8]))?, 48);
    assert_eq!(threads(options.block_threads(7))?, 7);
    let error = threads(options.block_shape([7, 7, 1])).unwrap_err();
    assert!(matches!(error, Error::InvalidLaunch { .. }), "{error}");
    assert!(error.to_string().contains("`max_block_threads = 48`"), "{error}");
    Ok(())
}
