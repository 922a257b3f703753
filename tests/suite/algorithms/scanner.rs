//! A kernel's own scans and selections.

use std::fmt::Debug;

use anyhow::Result;
use interwarp::gpu::scan::ScannerView;
use interwarp::gpu::{Kernel, ScatterView, View};
use interwarp::{Device, Error, LaunchOptions, Scanner};
use interwarp_test_kernels::scan::{Monoid, compose, dedup, records};

use super::{devices, lengths};
use crate::freeze;
use crate::harness::{Case, Suite};
use crate::support::{BLOCK_SHAPES, assert_error, assert_same, random_bits};

pub fn register(suite: &mut Suite) {
    suite.everywhere(
        2,
        tests![operations_need_not_commute, any_block_and_grid_will_do, the_last_block_sees_all],
    );
    suite.simulator(1, tests![late_tiles_are_worked_out, too_small_a_scanner_is_refused]);
    suite.simulator(1, tests![a_frozen_block_stops_no_other]);
}

trait Compose<T>: for<'a> Kernel<(View<'a, T>, ScatterView<'a, T>, ScannerView<'a, T>)> + Copy {}
impl<T, K: for<'a> Kernel<(View<'a, T>, ScatterView<'a, T>, ScannerView<'a, T>)> + Copy> Compose<T>
    for K
{
}

/// Scans each of `lens` values, all with one scanner.
fn composes<T: Monoid + PartialEq + Debug>(
    case: &Case,
    device: &Device,
    kernel: impl Compose<T>,
    options: LaunchOptions,
    lens: &[usize],
) -> Result<()> {
    // Room for blocks of one thread.
    let mut scanner = Scanner::new(device, 32 * lens.iter().max().unwrap_or(&0))?;
    for &len in lens {
        let values = random_bits::<T>(&mut case.rng(), len);
        let (input, mut out) = (case.upload(&values)?, case.zeroed(len + 1)?);
        device.launch_with(options, kernel, (input.view(), out.scatter_view(), scanner.view()))?;
        let mut expected = vec![T::IDENTITY];
        values.iter().for_each(|&value| expected.push(expected[expected.len() - 1].then(value)));
        assert_same(&out.to_vec()?, &expected, (options, len));
    }
    Ok(())
}

fn operations_need_not_commute(case: &Case) -> Result<()> {
    let threads = case.size(32, 256);
    let options = LaunchOptions::new().block_threads(threads as u32);
    for device in devices(case) {
        composes::<u32>(case, &device, compose, options, &lengths(case, 32 * threads))?;
        composes::<[u32; 3]>(case, &device, compose, options, &lengths(case, 10 * threads))?;
    }
    Ok(())
}

fn any_block_and_grid_will_do(case: &Case) -> Result<()> {
    for shape in BLOCK_SHAPES {
        let threads = shape.iter().product::<u32>() as usize;
        let len = case.size((45 * 10 * threads).min(1500), 3000 * 10 * threads.min(100));
        let grids = case.size(vec![if threads > 512 { 1 } else { 12 }], vec![1, 20_000]);
        for blocks in grids {
            let options = LaunchOptions::new().block_shape(shape).blocks(blocks);
            composes::<[u32; 3]>(case, &case.device, compose, options, &[len])?;
        }
    }
    Ok(())
}

fn the_last_block_sees_all(case: &Case) -> Result<()> {
    let (mut rng, len) = (case.rng(), case.size(5000, 3_000_000));
    let values = Vec::from_iter((0..len).map(|row| (row / 100) as u64 + rng.u64(..2)));
    let (input, mut out, mut totals) = (case.upload(&values)?, case.zeroed(len)?, case.zeroed(2)?);
    for device in devices(case) {
        let mut scanner = Scanner::new(&device, len)?;
        device.launch(records, (input.view(), out.scatter_view(), scanner.view()))?;
        let highest = values.iter().scan(0, |most, &value| {
            *most = value.max(*most);
            Some(*most)
        });
        assert_same(&out.to_vec()?, &Vec::from_iter(highest), "the records");

        device.launch(
            dedup,
            (input.view(), out.scatter_view(), totals.scatter_view(), scanner.view()),
        )?;
        let mut expected = values.clone();
        expected.dedup();
        assert_eq!(totals.to_vec()?, [expected.len() as u64, expected.iter().sum()]);
        assert_same(&out.read(..expected.len())?, &expected, "the first of each run");
    }
    Ok(())
}

fn late_tiles_are_worked_out(case: &Case) -> Result<()> {
    let [_, impatient] = devices(case);
    composes::<u32>(case, &impatient, compose, LaunchOptions::new().block_threads(2), &[9000])?;
    assert!(case.counter("scan.late_tile") > 0);
    Ok(())
}

fn too_small_a_scanner_is_refused(case: &Case) -> Result<()> {
    let (input, mut out) = (case.zeroed::<u64>(9000)?, case.zeroed(9000)?);
    let mut scanner = Scanner::new(&case.device, 100)?;
    let mut scan = |scanner: &mut Scanner<u64>, len| {
        case.device.launch(records, (input.view().slice(..len), out.scatter_view(), scanner.view()))
    };
    assert_error!(scan(&mut scanner, 9000), Error::Simulator { .. }, "made for fewer values");
    assert_error!(scan(&mut scanner, 100), Error::Poisoned);
    scanner.reset()?;
    scan(&mut scanner, 100)?;
    Ok(())
}

fn a_frozen_block_stops_no_other(case: &Case) -> Result<()> {
    let options = LaunchOptions::new().blocks(3).block_threads(2);
    freeze::sweep(case, 0..2, 7, |case| {
        composes::<[u32; 3]>(case, &case.device, compose, options, &[130])
    })
}
